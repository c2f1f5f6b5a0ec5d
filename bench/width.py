"""Times every tool on every engine, and a query through each interface and profile, on 150,000 rows and on ten times that."""

import asyncio
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from client import Server, Session
from http_client import Caller
from ports import free_port, wait_until_listening
from width_sources import TOOLS, prepare

SQLMOAT = os.environ["SQLMOAT"]
OPTIONS = ["--max-result-bytes", "1000000", "--timeout", "120"]
ROWS = "SELECT * FROM orders WHERE o_orderkey > <n> LIMIT 500"
LOOKUP = "SELECT * FROM orders WHERE o_orderkey = <n>"
GROUPED = "SELECT o_orderpriority, count(*) AS n FROM orders WHERE o_custkey <> <n> GROUP BY 1"
WHOLE = "SELECT * FROM orders"
CALLS: dict[str, tuple[str, dict[str, object]]] = {
    "Lookup": ("run_query", {"sql": LOOKUP}),
    **{
        f"500 rows, {form}": ("run_query", {"sql": ROWS, "format": form})
        for form in ("markdown", "csv", "json", "jsonl")
    },
    "Grouped": ("run_query", {"sql": GROUPED}),
    "`list_tables`": ("list_tables", {}),
    "Search": ("list_tables", {"search": "order clerk"}),
    "`describe_table`": ("describe_table", {"table": "orders"}),
    "With `stats`": ("describe_table", {"table": "orders", "stats": True}),
    "`explain_query`": ("explain_query", {"sql": GROUPED}),
    "`plot_query`, grouped": ("plot_query", {"sql": GROUPED}),
    "`server_info`": ("server_info", {}),
    "Save all": ("run_query", {"sql": WHOLE, "save_as": "all", "max_rows": 1}),
    **{f"Export all, {form}": ("export_query", {"sql": WHOLE, "path": f"<n>.{form}"}) for form in ("csv", "parquet")},
    "Export 25,000, xlsx": ("export_query", {"sql": f"{WHOLE} LIMIT 25000", "path": "<n>.xlsx"}),
    "Update a row": ("execute_statement", {"sql": "UPDATE orders SET o_shippriority = 0 WHERE o_orderkey = <n>"}),
}
POLICY = "block = ['orders.o_comment']\nmask.'orders.o_clerk' = 'last4'\nrows.orders = \"o_orderstatus <> 'P'\"\n"
TYPES = "files.'*'.types = { o_orderkey = 'integer', o_custkey = 'integer' }"
PROFILES: dict[str, tuple[str, str, dict[str, object]]] = {
    "SQLite": ("sql-explorer", "run_query", {}),
    "DuckDB": ("duckdb", "query", {}),
    "chDB": ("chdb", "query", {}),
    "Flight SQL": ("gizmosql", "run_query", {}),
    "SQLPad": ("sqlpad", "run_sql", {"connectionId": "t"}),
}
chance = random.Random(1)


def median_ms(once: Callable[[dict[str, object]], float], arguments: dict[str, object]) -> str:
    """Of up to 15 calls after the first, or the first alone if it is slow. A dash is for a refusal."""
    times: list[float] = []
    with suppress(RuntimeError):
        while len(times) < 16 and sum(times) < 0.6:
            times.append(once(json.loads(json.dumps(arguments).replace("<n>", str(chance.randrange(15_000) * 32 + 1)))))
    millis = statistics.median(times[1:] or times or [0]) * 1000
    return "-" if not times else f"{millis:,.0f}" if millis >= 10 else f"{millis:.1f}"


def over_stdio(session: Session, tool: str, arguments: dict[str, object]) -> float:
    sent, answered, _ = session.call(tool, arguments)
    return answered - sent


def from_shell(target: str, arguments: dict[str, object]) -> float:
    began = time.perf_counter()
    subprocess.run(
        [SQLMOAT, "call", "run_query", json.dumps(arguments), target, *OPTIONS], check=True, capture_output=True
    )
    return time.perf_counter() - began


def over_http(target: str) -> str:
    port, loop = free_port(), asyncio.new_event_loop()
    command = [SQLMOAT, target, *OPTIONS, "--transport", "http", "--no-auth", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        wait_until_listening(server, port)
        caller = Caller(port, "none", "run_query")
        figure = median_ms(
            lambda arguments: loop.run_until_complete(caller.query(str(arguments["sql"])))[0], {"sql": ROWS}
        )
        server.terminate()
    return figure


def measure(engine: str, target: str, directory: Path) -> Iterator[tuple[str, str]]:
    def serve(*arguments: str) -> closing[Session]:
        return closing(Session(Server(engine, [SQLMOAT, *arguments, *OPTIONS], "")))

    writes = "--allow-sql-writes" if engine == "SQLPad" else "--allow-writes"
    with tempfile.TemporaryDirectory() as out, serve(target, "--export-dir", out, writes) as session:
        session.call("run_query", {"sql": ROWS.replace("<n>", "1")})
        for name, (tool, arguments) in CALLS.items():
            yield name, median_ms(partial(over_stdio, session, tool), arguments)
    config = directory / "policy.toml"
    config.write_text(f"[connections.t]\nurl = '{target}'\n{POLICY}{TYPES * (engine == 'CSV')}")
    with serve("--config", str(config)) as session:
        for name in ("Lookup", "500 rows, markdown", "Grouped", "With `stats`"):
            yield f"Policy: {name}", median_ms(partial(over_stdio, session, CALLS[name][0]), CALLS[name][1])
    yield "HTTP: 500 rows", over_http(target)
    yield "`call`: 500 rows", median_ms(partial(from_shell, target), {"sql": ROWS})
    if engine in PROFILES:
        profile, tool, more = PROFILES[engine]
        with serve(target, "--profile", profile) as session:
            yield "Its profile: 500 rows", median_ms(partial(over_stdio, session, tool), {"sql": ROWS} | more)


def main() -> None:
    os.environ.update(LD_LIBRARY_PATH=str(TOOLS / "drivers"), SQLPAD_SERVICE_TOKEN="editor")
    figures: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for scale in (0.1, 1):
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            targets = prepare(stack, directory, scale)
            for engine, target in targets.items():
                for name, figure in measure(engine, target, directory):
                    figures[name][engine].append(figure)
    print(f"| ms | {' | '.join(targets)} |\n|{' --- |' * (len(targets) + 1)}")
    for name, by_engine in figures.items():
        print(f"| {name} | {' | '.join(' / '.join(by_engine[engine]).replace('- / -', '-') for engine in targets)} |")


if __name__ == "__main__":
    main()
