"""Runs SQL on a DuckDB file, as another program would. With `crash`, it leaves its log unmerged."""

import os
import sys

import duckdb

database = duckdb.connect(sys.argv[1])
database.execute(sys.argv[2])
if sys.argv[3:] == ["crash"]:
    os._exit(0)
database.close()
