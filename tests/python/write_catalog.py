"""Writes a SQLite file of 5,000 tables: those of agent/schema.txt, among copies and tables made of the same words."""

import random
import re
import sqlite3
import sys
from pathlib import Path

TABLES = 5000
PREFIXES = ["stg", "tmp", "raw", "etl", "rpt", "bak", "old", "dm", "int", "x"]
SUFFIXES = ["log", "archive", "v2", "export", "snapshot", "map", "hist", "2019", "2021", "daily", "queue", "cfg"]
USUAL = ["id", "name", "status", "created_at", "updated_at", "batch_id", "amount", "type", "code", "description"]

lines = (Path(__file__).parent / "../agent/schema.txt").read_text().splitlines()[1:]
tables = {name: columns.split() for name, columns in (line.split(": ") for line in lines)}
real, chance = list(tables), random.Random(1)
words = sorted({word.lower() for line in lines for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", line)})
for name in real:
    for copy in (f"{chance.choice(PREFIXES)}_{name}", f"{name}_{chance.choice(SUFFIXES)}"):
        tables[copy] = [column.split(">")[0] for column in tables[name]] if chance.random() < 0.4 else USUAL
while len(tables) < TABLES:
    name = "_".join([chance.choice(PREFIXES), *chance.sample(words, chance.randint(1, 2)), chance.choice(SUFFIXES)])
    own = {"_".join(chance.sample(words, 2)) for _ in range(chance.randint(3, 14))}
    tables.setdefault(name, sorted(own.union(chance.sample(USUAL, 4))))

with sqlite3.connect(sys.argv[1]) as db:
    db.execute("BEGIN")
    for name in chance.sample(sorted(tables), TABLES):
        columns = (
            column.replace(">", " INTEGER REFERENCES ") + " TEXT" * (">" not in column) for column in tables[name]
        )
        db.execute(f"CREATE TABLE {name}({', '.join(columns)})")
