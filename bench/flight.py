"""Times a call through sqlmoat beside the same query through adbc-driver-flightsql, on ROAPI over loopback."""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import adbc_driver_flightsql
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement
from client import Server, Session
from ports import free_port

ROUNDS = 500
ROWS = 2000
QUERIES = {
    "One row": ("SELECT * FROM flights WHERE id = {n}", 1),
    "500 rows": ("SELECT * FROM flights WHERE id >= {n} LIMIT 500", 500),
}


def start_roapi(data: Path) -> tuple[subprocess.Popen[bytes], str]:
    # A small table, so that the server's own time does not hide the difference.
    with (data / "files/flights.csv").open() as file:
        (data / "few.csv").write_text("".join(next(file) for _ in range(ROWS + 1)))
    port = free_port()
    addresses = ["-a", "127.0.0.1:0", "-p", "127.0.0.1:0", "--addr-flight-sql", f"127.0.0.1:{port}"]
    command = [str(Path(sys.executable).with_name("roapi")), *addresses, "-t", f"flights={data / 'few.csv'}"]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(2)
    return server, f"grpc://127.0.0.1:{port}"


def through_adbc(connection: AdbcConnection, sql: str, rows: int) -> float:
    """By the driver's shortest path, which does not prepare the statement."""
    began = time.perf_counter()
    with AdbcStatement(connection) as statement:
        statement.set_sql_query(sql)
        table = pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
    assert table.num_rows == rows
    return time.perf_counter() - began


def through_sqlmoat(session: Session, sql: str, rows: int) -> float:
    sent, answered, text = session.query(sql)
    assert text.splitlines()[-1].startswith(f"{rows} row")
    return answered - sent


def main() -> None:
    server, url = start_roapi(Path(os.environ["BENCH"], "data"))
    try:
        session = Session(Server("sqlmoat", [os.environ["SQLMOAT"], url, "--max-result-bytes", "1000000"], "run_query"))
        connection, chance = AdbcConnection(adbc_driver_flightsql.connect(url)), random.Random(1)
        print("| ms | sqlmoat | ADBC | Difference |\n| --- | --- | --- | --- |")
        for name, (template, rows) in QUERIES.items():
            queries = [template.format(n=chance.randint(1, ROWS - 500)) for _ in range(ROUNDS)]
            times = [(through_sqlmoat(session, sql, rows), through_adbc(connection, sql, rows)) for sql in queries]
            ours, theirs = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours - theirs:+.2f} |")
        session.close()
    finally:
        server.kill()


if __name__ == "__main__":
    main()
