"""Writes TPC-H data into parquet/ and csv/, and prints each query with DuckDB's answer as JSON."""

import json
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import tpc


def as_one_statement(statements: list[str]) -> str:
    """Query 15 makes a view, uses it and drops it. WITH does the same without writing."""
    if len(statements) == 1:
        return statements[0]
    view = re.search(r"create .*?view\s+(.*?)\s+as\s(.*)", statements[0], re.IGNORECASE | re.DOTALL)
    assert view
    return f"WITH {view[1]} AS ({view[2]}) {statements[1]}"


def main(scale: str) -> None:
    for data_format in ["parquet", "csv"]:
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, data_format, "-s", scale, "--output-dir", data_format], check=True)
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for path in Path("parquet").iterdir():
        db.read_parquet(str(path)).create_view(path.stem)
    queries = {name: as_one_statement(statements) for name, statements in tpc.queries("tpch").items()}
    json.dump([[name, sql, db.sql(sql).fetchall()] for name, sql in queries.items()], sys.stdout, default=str)


if __name__ == "__main__":
    main(sys.argv[1])
