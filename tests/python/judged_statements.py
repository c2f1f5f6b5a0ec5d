"""Prints generated statements and the TPC queries as JSON, each with the verdict of DuckDB's own parser.

A verdict is "read", "unsafe" (a write, several statements, a side effect or a file) or "invalid".
Nothing is ever run. Damaged statements have had characters cut or added, to find where lexers disagree.
"""

import json
import random
import re
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import tpc

GRAMMAR = {
    "query": [
        "SELECT <list> FROM <tables> <tail>",
        "SELECT <list> FROM <tables>",
        "SELECT <list>",
        "FROM <tables> <tail>",
        "FROM <tables> SELECT <list>",
        "WITH c AS (<query>) SELECT <list> FROM c, <table>",
        "WITH RECURSIVE c(a) AS MATERIALIZED (<query>), time AS (<query>) FROM c",
        "(<query>) UNION ALL BY NAME (<query>)",
        "PIVOT <table> ON a IN (1, 2) USING sum(<value>), max(b) GROUP BY c",
        "UNPIVOT <table> ON a, b INTO NAME n VALUE v",
        "SUMMARIZE <query>",
        "DESCRIBE <name>",
        "TABLE <name>",
        "VALUES (<value>), (<value>)",
    ],
    "tail": [
        "WHERE <value>",
        "GROUP BY <value>, <value> HAVING <value>",
        "QUALIFY row_number() OVER (PARTITION BY <value>, <value>) = 1",
        "ORDER BY <value> DESC, <value> LIMIT 5",
        "USING SAMPLE 5",
    ],
    "list": ["<value>", "<value>, <value> AS <alias>", "* EXCLUDE (a), <value>", "DISTINCT <value>", "k: <value>"],
    "tables": ["<table>", "<table> AS u, <table>", "<table> JOIN <table> ON <value>, <table>", "k: <table>"],
    "table": ["<name>", "<name>", "(<query>)", "range(<value>)", "(<name> CROSS JOIN <table>)", "LATERAL (<query>)"],
    "name": ["t", "s.t", '"my table"', "db.main.copy"],
    "alias": ["x", '"update"', '"a;b"', "insert", "delete", "where", "from"],
    "value": [
        *["a", "t.where", "1", "1.5e3", "<text>", "<text>", "<text>", "lower(<value>)", "(<value>).upper()"],
        *["<value> + <value>", "[<value>, <value>]", "{'k': <value>}", "(<query>)", "(<value>)::INT"],
        *["extract(year FROM <value>)", "trim(BOTH FROM <value>)", "(<value> IS DISTINCT FROM <value>)"],
        *["list_transform(l, lambda x: <value>)", "CASE WHEN <value> THEN <value> END", "EXISTS (<query>)"],
    ],
    "text": [
        *["'x.csv'", "'; DROP TABLE t; --'", "'it''s'", "'c:\\'", "'/*'", "'--'", "'\"'", "'$$'"],
        *["E'\\'; '", "E'\\\\'", "$$'; DELETE FROM t$$", "$q$ FROM 'x.csv' $q$"],
    ],
    "write": [
        *["INSERT INTO t <query>", "DELETE FROM t WHERE <value>", "UPDATE t SET a = <value>", "TRUNCATE t"],
        *["CREATE TABLE u AS <query>", "DROP TABLE t", "COPY (<query>) TO 'o.csv'", "ATTACH 'x.db'", "CHECKPOINT"],
        *["WITH c AS (<query>) DELETE FROM t", "MERGE INTO t USING <name> ON true WHEN MATCHED THEN DELETE"],
        *["SET threads = 1", "USE s", "CALL checkpoint()", "EXPLAIN ANALYZE DELETE FROM t", "<query>; <write>"],
        *["WITH c AS (DELETE FROM t RETURNING a) <query>", "SET VARIABLE v = (<query>)", "INSTALL x", "VACUUM"],
    ],
}
HARMFUL = {
    "name": ["'x.csv'", '"x.parquet"', "x.json", "$$/etc/x.csv$$"],
    "table": ["read_csv(<text>)", 'main."READ_TEXT" (<text>)', "query(<text>)", "glob(<text>)"],
    "value": ["nextval(<text>)", "(<text>).nextval()", "setseed(0.5)"],
}
SPACES = [" "] * 12 + ["\n", "\t", " /* ' ; */ ", " -- ' ;\n", ' /* /* " */ ; */ ']
DAMAGE = [*"'\"\\;$(),.:\n\r\u00a0", "--", "/*", "*/", "E", "$$", "; DROP TABLE t; ", ", 'x.csv' ", "", "", ""]


def expand(symbol: str, chance: random.Random, harm: float, depth: int = 0) -> str:
    choices = HARMFUL[symbol] if symbol in HARMFUL and chance.random() < harm else GRAMMAR[symbol]
    rule = chance.choice(choices if depth < 5 else choices[:3] if symbol != "table" else choices[:2])
    return re.sub(r"<(\w+)>", lambda found: expand(found[1], chance, harm, depth + 1), rule)


def generate(chance: random.Random) -> tuple[str, str]:
    symbol, harm = chance.choice([("query", 0.0), ("query", 0.0), ("query", 0.15), ("write", 0.0)])
    sql = re.sub(r"(?<=[A-Z,]) ", lambda _: chance.choice(SPACES), expand(symbol, chance, harm))
    if chance.random() < 0.5:
        return "generated", sql
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(sql) + 1)
        sql = sql[:at] + chance.choice(DAMAGE) + sql[at + chance.randint(0, 2) :]
    return "damaged", sql


def nodes(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else []:
        yield from nodes(child)


def is_harmful(node: dict[str, Any]) -> bool:
    path = ".".join(str(node.get(part)) for part in ["schema_name", "table_name"]).lower()
    return (
        node.get("function_name", "").lower() in ["nextval", "setseed"]
        or (node.get("type") == "TABLE_FUNCTION" and node["function"].get("function_name") != "range")
        or (node.get("type") in ["BASE_TABLE", "SHOW_REF"] and bool(re.search(r"\.(csv|json|parquet)\W*$", path)))
        or node.get("type") in ["INSERT_QUERY_NODE", "UPDATE_QUERY_NODE", "DELETE_QUERY_NODE"]
    )


def is_open_pivot(db: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """A PIVOT with no IN list is a read that DuckDB makes several statements of, so it gets no verdict."""
    kinds = {statement.type.name for statement in db.extract_statements(sql)}
    return "PIVOT" in sql and "CREATE" not in sql and {"CREATE", "SELECT"} <= kinds and "DROP" not in kinds


def verdict(db: duckdb.DuckDBPyConnection, sql: str) -> str:
    tree = json.loads(db.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if tree["error"]:
        return (
            "unsafe" if "Only SELECT statements" in tree["error_message"] and not is_open_pivot(db, sql) else "invalid"
        )
    if not tree["statements"]:
        return "invalid"
    return "unsafe" if len(tree["statements"]) > 1 or any(map(is_harmful, nodes(tree))) else "read"


def main(count: int, seed: int) -> None:
    db, chance = duckdb.connect(config={"autoinstall_known_extensions": False}), random.Random(seed)
    statements = [generate(chance) for _ in range(count)]
    for benchmark in ["tpch", "tpcds"]:
        statements += [("tpc", sql) for query in tpc.queries(benchmark).values() for sql in query]
    json.dump([[origin, verdict(db, sql), sql] for origin, sql in statements], sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
