"""What an agent pays: the tokens of a first answer beside the SQLite peers, and the time of a search of 5,000 tables."""

import json
import os
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from client import Server, Session

BENCH = Path(os.environ["BENCH"])
TABLES = ["airlines", "airports", "flights", "planes", "weather"]
# The calls by which each gives every table with its columns.
SCHEMA: dict[str, list[tuple[str, dict[str, object]]]] = {
    "sqlmoat": [("list_tables", {})],
    "Toolbox": [("list_tables", {})],
    "DBHub": [("search_objects", {"object_type": "table", "detail_level": "full"})],
    "mcp-server-sqlite": [("read_query", {"query": "SELECT sql FROM sqlite_master"})],
}


def tokens(directory: Path, texts: list[str]) -> list[int]:
    paths = [directory / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    counted = subprocess.check_output([BENCH / "../tests/bin/node", "tokens.ts", *paths], cwd=directory)
    return [int(count) for count in json.loads(counted)]


def first_answer(directory: Path) -> Iterator[str]:
    suite = Path("bench/sqlite.toml").read_text().replace("flights.db", "nyc.db")
    yield "| Tokens | Tools and instructions | Schema | 100 rows | All |\n| --- | --- | --- | --- | --- |"
    for name, fields in tomllib.loads(string.Template(suite).substitute(os.environ))["servers"].items():
        with closing(Session(Server(name=name, **fields))) as session:
            tools = json.dumps(session.request("tools/list", {})[2]["tools"], separators=(",", ":"))
            schema = "\n".join(session.call(*call)[2] for call in SCHEMA[name])
            assert all(table in schema for table in [*TABLES, "wind_gust"]), schema
            rows = session.query("SELECT * FROM flights LIMIT 100")[2]
            counts = tokens(directory, [tools + session.greeting.get("instructions", ""), schema, rows])
            yield f"| {name} | {' | '.join(f'{count:,}' for count in [*counts, sum(counts)])} |"


def search(directory: Path) -> str:
    subprocess.run([sys.executable, "tests/python/write_catalog.py", directory / "big.db"], check=True)
    lines = Path("tests/agent/questions.txt").read_text().splitlines()
    with closing(Session(Server("sqlmoat", [os.environ["SQLMOAT"], str(directory / "big.db")], ""))) as session:
        calls = [session.call("list_tables", {"search": line.split(" = ")[0]}) for line in lines if " = " in line]
    first, *later = [(answered - sent) * 1000 for sent, answered, _ in calls]
    return (
        f"Search (ms): first {first:.0f}; later ones, median {statistics.median(later):.0f}, slowest {max(later):.0f}"
    )


with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "node_modules").symlink_to(BENCH / "../tests/node_modules")
    shutil.copy("tests/node/tokens.ts", scratch)
    print(*first_answer(Path(scratch)), "", search(Path(scratch)), sep="\n")
