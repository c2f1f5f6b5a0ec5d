"""TPC-H's orders on every engine. The servers end with the stack that they are started on."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack
from pathlib import Path

import duckdb
from ports import free_port

TOOLS = Path(os.environ["BENCH"]).parent / "tests"
COLUMNS = (
    "o_orderkey BIGINT PRIMARY KEY, o_custkey BIGINT, o_orderstatus TEXT, o_totalprice DECIMAL(15,2), o_orderdate DATE, "
    "o_orderpriority TEXT, o_clerk TEXT, o_shippriority INTEGER, o_comment TEXT"
)


def run(*command: object, user: str | None = None) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL, user=user, cwd="/")


def helper(stack: ExitStack, *command: object) -> str:
    """Starts one of the tests' mocks, and returns its first line."""
    process = subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    stack.callback(process.kill)
    assert process.stdout
    return process.stdout.readline().strip()


def postgresql(stack: ExitStack, directory: Path, text: Path) -> str:
    user, port, home = "postgres" if os.geteuid() == 0 else None, free_port(), directory / "postgresql"
    directory.chmod(0o755)
    home.mkdir()
    if user:
        shutil.chown(home, user)
    run(
        TOOLS.resolve().joinpath("postgresql/initdb").resolve(), "--no-sync", "--auth=trust", "-Ubench", home, user=user
    )
    control = [(TOOLS / "postgresql/pg_ctl").resolve(), "-D", home, "-l", home / "log"]
    run(*control, "-o", f"-p {port} -k {home} -c fsync=off", "start", user=user)
    stack.callback(run, *control, "stop", "-m", "immediate", user=user)
    url = f"postgresql://bench@127.0.0.1:{port}/postgres"
    load = [
        f"CREATE TABLE orders({COLUMNS.replace('BIGINT P', 'INTEGER P')})",
        f"\\copy orders FROM {text} CSV HEADER",
        "ANALYZE",
    ]
    run(TOOLS / "postgresql/psql", url, *(f"--command={step}" for step in load))
    return url


def prepare(stack: ExitStack, directory: Path, scale: float) -> dict[str, str]:
    """The target for each engine."""
    for kind in ("csv", "parquet"):
        run(TOOLS / "bin/tpchgen-cli", kind, "-s", scale, "--tables", "orders", "--output-dir", directory / kind)
    text, parquet = directory / "csv/orders.csv", directory / "parquet/orders.parquet"
    with sqlite3.connect(directory / "t.db") as db, text.open() as file:
        db.execute(f"CREATE TABLE orders({COLUMNS.replace('BIGINT', 'INTEGER')})")
        next(rows := csv.reader(file))
        db.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    copy = f"CREATE TABLE orders AS FROM '{parquet}'"
    with duckdb.connect(directory / "t.duckdb") as duck:
        duck.execute(copy)
    merge = f"CREATE TABLE orders ENGINE = MergeTree ORDER BY o_orderkey SETTINGS allow_nullable_key = 1 AS SELECT * FROM file('{parquet}')"
    chdb = f"chdb://{directory}/chdb"
    run(
        os.environ["SQLMOAT"],
        "call",
        "execute_statement",
        json.dumps({"sql": merge}),
        chdb,
        "--allow-writes",
        "--allow-dir",
        parquet.parent,
    )

    flight = helper(stack, TOOLS / "bin/python", "-Wignore", "tests/python/gizmosql_mock.py", "--init", copy)
    for script in Path("tests/node").glob("sqlpad*.ts"):
        shutil.copy(script, TOOLS)
    connection = {"id": "t", "name": "t", "driver": "sqlite", "filename": str(directory / "t.db")}
    sqlpad = helper(stack, TOOLS / "bin/node", TOOLS / "sqlpad.ts", json.dumps({"connections": [connection]}))
    return {
        "SQLite": str(directory / "t.db"),
        "CSV": str(text.parent),
        "Parquet": str(parquet.parent),
        "DuckDB": str(directory / "t.duckdb"),
        "chDB": chdb,
        "PostgreSQL": postgresql(stack, directory, text),
        "Flight SQL": f"grpc://agent:hunter2@127.0.0.1:{json.loads(flight)['port']}",
        "SQLPad": f"sqlpad+http://127.0.0.1:{sqlpad}",
    }
