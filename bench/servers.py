"""Starts PostgreSQL or MySQL with the flights loaded, and runs that engine's suite on it.

Every client signs in over TCP as an ordinary account with a password, and without TLS.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ports import free_port, wait_until_listening

BENCH = Path(os.environ["BENCH"])
TOOLS = BENCH.parent / "tests"
# Neither server runs as root.
USER = "nobody" if os.geteuid() == 0 else None


def run(*command: object, user: str | None = None) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL, user=user, cwd="/")


def serve(stack: ExitStack, port: int, *command: object) -> None:
    server = subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL, user=USER, cwd="/")
    stack.callback(server.wait)
    stack.callback(server.terminate)
    wait_until_listening(server, port)


def write_flights(path: Path) -> str:
    """Writes them with tabs, and \\N for NULL, as both servers read by default. Returns the SQL that makes the table."""
    db = sqlite3.connect(f"file:{BENCH / 'data/flights.db'}?mode=ro", uri=True)
    with path.open("w") as file:
        for row in db.execute("SELECT * FROM flights"):
            print(*("\\N" if cell is None else cell for cell in row), sep="\t", file=file)
    return str(db.execute("SELECT sql FROM sqlite_schema WHERE name = 'flights'").fetchone()[0])


def other_tables(start: int, end: int) -> list[str]:
    return [f"CREATE TABLE other_{number} (id INT, amount INT)" for number in range(start, end)]


def postgresql(stack: ExitStack, home: Path, port: int, others: int) -> None:
    programs, create = (TOOLS / "postgresql-18").resolve(), write_flights(home / "flights.tsv")
    access = ["--auth-local=trust", "--auth-host=scram-sha-256", "--username=postgres"]
    run(programs / "initdb", "--no-sync", "--encoding=UTF8", *access, home / "data", user=USER)
    control = [programs / "pg_ctl", "-D", home / "data", "-l", home / "log"]
    run(*control, "-o", f"-h 127.0.0.1 -p {port} -k {home}", "start", user=USER)
    stack.callback(run, *control, "stop", "-m", "immediate", user=USER)
    steps = [
        "CREATE DATABASE bench",
        "\\connect bench",
        create,
        f"\\copy flights FROM {home / 'flights.tsv'}",
        "VACUUM ANALYZE",
        "CREATE USER bench PASSWORD 'bench'; GRANT SELECT ON flights TO bench",
    ]
    for start in range(0, others, 500):
        steps.append(";".join(other_tables(start, min(start + 500, others))))
    client = [programs / "psql", "-X", "-vON_ERROR_STOP=1", "-h", home, "-p", port, "-Upostgres"]
    run(*client, *(f"--command={step}" for step in steps))


def mysql(stack: ExitStack, home: Path, port: int, others: int) -> None:
    programs, create = (TOOLS / "mysql").resolve(), write_flights(home / "flights.tsv")
    server = [programs / "mysqld", "--no-defaults", f"--datadir={home / 'data'}", f"--log-error={home / 'log'}"]
    run(*server, "--initialize-insecure", user=USER)
    socket = f"--socket={home / 'socket'}"
    network = [f"--port={port}", "--bind-address=127.0.0.1", "--mysqlx=OFF", "--tls-version="]
    serve(stack, port, *server, socket, *network, f"--secure-file-priv={home}")
    steps = [
        "CREATE DATABASE bench; USE bench",
        create,
        f"LOAD DATA INFILE '{home / 'flights.tsv'}' INTO TABLE flights",
        "ANALYZE TABLE flights",
        "CREATE USER bench IDENTIFIED BY 'bench'; GRANT SELECT ON bench.* TO bench",
    ]
    run(programs / "mysql", "--no-defaults", socket, "-uroot", "-e", "; ".join(steps))
    for start in range(0, others, 500):
        tables = other_tables(start, min(start + 500, others))
        run(programs / "mysql", "--no-defaults", socket, "-uroot", "bench", "-e", ";".join(tables))


def main() -> None:
    engines = {"postgresql": postgresql, "mysql": mysql}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*engines, *(f"policy-{engine}" for engine in engines)])
    parser.add_argument("--other-tables", type=int, default=0, help="add this many empty tables")
    options, for_the_suite = parser.parse_known_args()
    with ExitStack() as stack:
        home, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        if USER:
            shutil.chown(home, USER)
        engine = options.suite.removeprefix("policy-")
        engines[engine](stack, home, port, options.other_tables)
        url, rules = f"{engine}://bench:bench@127.0.0.1:{port}/bench", home / "rows.toml"
        rules.write_text(f'[connections.data]\nurl = "{url}"\nrows = {{ flights = "year = 2013" }}\n')
        here, suite = Path(__file__).parent, engine if options.suite == engine else "policy-server"
        command = [sys.executable, str(here / "run.py"), str(here / f"{suite}.toml"), *for_the_suite]
        settings = {"DATABASE_PORT": str(port), "DATABASE_URL": url, "FILTERED": str(rules)}
        subprocess.run(command, check=True, env=os.environ | settings)


if __name__ == "__main__":
    main()
