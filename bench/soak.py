"""100,000 mixed calls, good and bad, on one stdio server. Each answer is checked, and so is what the server holds."""

import os
import random
import subprocess
import tempfile
from pathlib import Path

from client import Server, Session

CALLS = 100_000
DATA = Path(os.environ["BENCH"], "data")
LOOKUP = "SELECT id FROM flights WHERE id = <n> LIMIT 1"
# How often, the tool, its arguments, and a part of the right answer.
MIX: list[tuple[int, str, dict[str, object], str]] = [
    (400, "run_query", {"sql": LOOKUP}, "|<n>|"),
    (80, "run_query", {"sql": "SELECT * FROM flights WHERE id >= <n> LIMIT 600", "format": "json"}, "[[<n>,"),
    (80, "run_query", {"sql": LOOKUP, "connection": "files"}, "|<n>|"),
    (60, "run_query", {"sql": LOOKUP, "connection": "duck"}, "|<n>|"),
    (80, "run_query", {"sql": "SELECT carier FROM flights"}, "Did you mean carrier"),
    (40, "run_query", {"sql": "SELECT * FROM nowhere<n>", "connection": "files"}, "Not found"),
    (80, "run_query", {"sql": "DELETE FROM flights"}, "Refused"),
    (40, "run_query", {"sql": "SELECT (((<n>"}, "SQL error"),
    (40, "run_query", {"query": 1}, "Unknown argument"),
    (80, "list_tables", {"search": "delay"}, "flights("),
    (5, "describe_table", {"table": "flights10", "connection": "files"}, "tailnum"),
    (5, "plot_query", {"sql": "SELECT id, distance FROM flights WHERE id >= <n> LIMIT 50"}, "50 points"),
    (1, "run_query", {"sql": LOOKUP, "save_as": "s"}, "saved"),
    (2, "export_query", {"sql": LOOKUP, "path": "<call>.csv"}, "Wrote 1 row"),
]


def held(session: Session) -> str:
    return f"{session.resident_mib():.0f} MiB, {len(os.listdir(f'/proc/{session.pid}/fd'))} files"


with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as scratch:
    targets = [f"{DATA}/flights.db", f"{DATA}/files", f"duck={DATA}/flights.duckdb", "--export-dir", out]
    env = {"TMPDIR": scratch, "LD_LIBRARY_PATH": os.environ["DRIVERS"]}
    session, chance = Session(Server("sqlmoat", [os.environ["SQLMOAT"], *targets], "", env=env)), random.Random(1)
    wrong, states = 0, []
    for call, (_, tool, arguments, part) in enumerate(chance.choices(MIX, [weight for weight, *_ in MIX], k=CALLS), 1):
        number = str(chance.randrange(1, 330_000))
        filled = {
            key: str(value).replace("<n>", number).replace("<call>", str(call)) for key, value in arguments.items()
        }
        result = session.request("tools/call", {"name": tool, "arguments": filled})[2]
        wrong += part.replace("<n>", number) not in result["content"][0]["text"]
        if call in (CALLS // 10, CALLS // 2, CALLS):
            states.append(held(session))
    workers = subprocess.getoutput(f"pgrep -P {session.pid}").split()
    session.close()
    left = os.listdir(scratch) + [pid for pid in workers if Path("/proc", pid, "exe").exists()]
    print(f"Wrong answers: {wrong}. Held after a tenth, half and all: {'; '.join(states)}. Left behind: {left}")
