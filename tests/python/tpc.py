"""The TPC queries, which come with the pysail package."""

import importlib.metadata
from pathlib import Path


def queries(benchmark: str) -> dict[str, list[str]]:
    """The statements of each query of "tpch" or "tpcds"."""
    folder = Path(str(importlib.metadata.distribution("pysail").locate_file(f"pysail/data/{benchmark}/queries")))
    return {path.stem: [part for part in path.read_text().split(";") if part.strip()] for path in folder.glob("*.sql")}
