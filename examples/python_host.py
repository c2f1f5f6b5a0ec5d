"""A second host for sqlmoat's guest, on Python's wasmtime. It grants one SQLite file, read-only, and serves the tools.

pip install wasmtime pyarrow mcp
python python_host.py sqlmoat-guest.wasm shop.db
"""

import asyncio
import base64
import json
import secrets
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Linker, Record, ResourceAny, ResourceHost, ResourceType, Variant

MAX_ROWS, MAX_WHOLE, TIMEOUT_SECONDS = 500, 100_000, 30
CONNECTION, ROWS = 1, 2
READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary(), bytearray: pa.binary()}


def record(**fields: object) -> Record:
    made = Record()
    vars(made).update({name.replace("_", "-"): value for name, value in fields.items()})
    return made


def text(raw: bytes) -> str | bytearray:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return bytearray(raw)


def column(cells: list[Any]) -> pa.Array:
    """SQLite's cells may differ in type, and then the column is a union."""
    kinds = [kind for kind in TYPES if any(type(cell) is kind for cell in cells)]
    members = [pa.array([cell if type(cell) is kind else None for cell in cells], TYPES[kind]) for kind in kinds]
    if len(kinds) < 2 and bytearray not in kinds:
        return members[0] if members else pa.nulls(len(cells))
    ids = pa.array([0 if cell is None else kinds.index(type(cell)) for cell in cells], pa.int8())
    return pa.UnionArray.from_sparse(ids, members, ["invalid-text" if kind is bytearray else "" for kind in kinds])


class Sqlite:
    """The `sqlite` capability. It trusts nothing that the guest sends."""

    def __init__(self, path: Path) -> None:
        self.uri = f"{path.resolve(strict=True).as_uri()}?mode=ro"
        self.began = time.monotonic()
        self.batches: list[bytes] = []

    def query(self, sql: str, params: list[Any], limit: int, trusted: bool) -> tuple[list[str], list[Any]]:
        with closing(sqlite3.connect(self.uri, uri=True)) as db:
            db.text_factory = text
            db.set_progress_handler(lambda: time.monotonic() > self.began + TIMEOUT_SECONDS, 10_000)
            db.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if trusted or action in READS else sqlite3.SQLITE_DENY
            )
            # In backticks a misspelt name is an error. In double quotes SQLite would take it for a string.
            db.execute("EXPLAIN " * (not sql.lstrip().upper().startswith("EXPLAIN")) + sql.replace('"', "`"), params)
            cursor = db.execute(sql, params)
            return [name for name, *_ in cursor.description or []], cursor.fetchmany(limit)

    def read(self, _: object, statement: Any, limit: int | None) -> object:  # noqa: ANN401
        if any(value.tag not in ("null", "boolean", "integer", "real", "text") for value in statement.params):
            return Variant("not-granted", "this host takes plain parameters")
        try:
            names, rows = self.query(
                statement.sql,
                [value.payload for value in statement.params],
                min(limit, MAX_ROWS + 1) if limit else MAX_WHOLE + 1,
                False,
            )
        except sqlite3.Error as error:
            return Variant("timeout") if str(error) == "interrupted" else Variant("invalid", str(error))
        if len(rows) > MAX_WHOLE:
            return Variant("too-large", f"this host reads {MAX_WHOLE} rows at most")
        batch = pa.RecordBatch.from_arrays([column([row[at] for row in rows]) for at in range(len(names))], names)
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        # The guest reads one result at a time.
        self.batches = [sink.getvalue().to_pybytes()]
        return ResourceHost.own(0, ROWS)

    def tables(self) -> list[Any]:
        sql = "SELECT name, type = 'view' FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name"
        scope = record(catalog=None, schema=None)
        return [
            record(name=record(scope=scope, name=name), view=bool(view))
            for name, view in self.query(sql, [], 10**6, True)[1]
        ]

    def words(self, entry: Any) -> Record:  # noqa: ANN401
        columns = "\t".join(column.name for column in self.describe(entry.name.name).columns)
        return record(entry=entry, comment="", columns=columns, column_comments="", foreign_keys=[])

    def describe(self, wanted: str) -> Any:  # noqa: ANN401
        entry = next((entry for entry in self.tables() if entry.name.name.lower() == wanted.lower()), None)
        if entry is None:
            return Variant("not-found", f"there is no table {wanted}")
        _, rows = self.query(
            'SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info(?)', [wanted], 10**6, True
        )
        plain = {"generated": False, "protection": None, "comment": None}
        columns = [
            record(name=name, data_type=Variant("declared", kind), nullable=not needed, default=default, **plain)
            for name, kind, needed, default, _ in rows
        ]
        unknown: dict[str, object] = {"row_estimate": None, "ddl": None, "comment": None}
        unknown |= {"foreign_keys": [], "constraints": [], "indexes": [], "metrics": [], "notes": []}
        return record(entry=entry, columns=columns, primary_key=[row[0] for row in rows if row[4]], **unknown)


def imports(sqlite: Sqlite, name: str) -> dict[str, dict[str, Any]]:
    """What the guest calls when only SQLite is granted. Every other import traps."""
    lists = {key: list[str]() for key in ["allowed", "directories", "hosts", "rules", "safe", "redactions"]}
    grant = record(name=name, engine="sqlite", product="SQLite", writable=False, sso=False, **lists)
    caps = record(
        max_rows=MAX_ROWS,
        max_cell_chars=200,
        max_result_bytes=48_000,
        timeout_ms=TIMEOUT_SECONDS * 1000,
        max_sql_depth=400,
    )
    return {
        "settings": {
            "grants": lambda: [grant],
            "presented": lambda: "native",
            "builtin-tools": lambda: True,
            "caps": lambda: caps,
        },
        "wasi:random/insecure-seed@0.2.6": {"insecure-seed": lambda: (secrets.randbits(64), secrets.randbits(64))},
        "wasi:cli/environment@0.2.6": {"get-environment": list},
        "published": {"publications": list, "find-tool": lambda _: None},
        "diagnostics": {"failed": lambda _: None},
        "export-directory": {"granted": lambda: False},
        "progress": {"elapsed-ms": lambda: int((time.monotonic() - sqlite.began) * 1000), "hurry": lambda _: None},
        "sqlite": {"open": lambda _: ResourceHost.own(0, CONNECTION)},
        "database": {
            "[method]connection.traits": lambda _: record(dialect="sqlite"),
            "[method]connection.about": lambda _: [record(name="engine", value=f"SQLite {sqlite3.sqlite_version}")],
            "[method]connection.read": sqlite.read,
            "[method]connection.tables": lambda _: sqlite.tables(),
            "[method]connection.words": lambda _: [sqlite.words(entry) for entry in sqlite.tables()],
            "[method]connection.words-edition": lambda _: None,
            "[method]connection.describe": lambda _, names, depth: [sqlite.describe(table.name) for table in names],
            "[method]rows.next": lambda _: sqlite.batches.pop() if sqlite.batches else None,
            "[method]rows.notes": lambda _: [],
        },
    }


def invoke(function: Callable[..., object], store: Store, *arguments: object) -> object:
    # A borrowed handle must be given back.
    return function(*(given.to_host(store) if isinstance(given, ResourceAny) else given for given in arguments))


async def main(wasm: str, database: Path) -> None:
    config = Config()
    config.cache = True
    engine, sqlite = Engine(config), Sqlite(database)
    component, linker = Component.from_file(engine, wasm), Linker(engine)
    with linker.root() as root:
        for interface, functions in imports(sqlite, database.stem).items():
            with root.add_instance(interface if ":" in interface else f"sqlmoat:core/{interface}@0.2.0") as instance:
                for name, kind in [("connection", CONNECTION), ("rows", ROWS)] if interface == "database" else []:
                    instance.add_resource(name, ResourceType.host(kind), lambda *_: None)
                for name, function in functions.items():
                    instance.add_func(name, partial(invoke, function))
    linker.define_unknown_imports_as_traps(component)

    def call(export: str, *arguments: str) -> Any:  # noqa: ANN401
        """A new instance for each call, so that a trap fails that call alone."""
        sqlite.began, store = time.monotonic(), Store(engine)
        store.set_limits(memory_size=128 << 20)
        guest: Any = linker.instantiate(store, component)
        server = guest.get_export_index(store, "sqlmoat:core/server@0.2.0")
        return guest.get_func(store, guest.get_export_index(store, export, server))(store, *arguments)

    offer = call("get-offer")

    async def list_tools(*_: object) -> types.ListToolsResult:
        schemas = [(tool, json.loads(getattr(tool, "input-schema"))) for tool in offer.tools]
        return types.ListToolsResult(
            tools=[
                types.Tool(name=tool.name, description=tool.description, input_schema=schema)
                for tool, schema in schemas
            ]
        )

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        result = call("call-tool", request.name, json.dumps(request.arguments or {}))
        if isinstance(result, Variant):
            return types.CallToolResult(content=[types.TextContent(text=str(result.payload))], is_error=True)
        blocks: list[types.ContentBlock] = [types.TextContent(text=text) for text in result.texts]
        if result.picture:
            blocks.append(types.ImageContent(data=base64.b64encode(result.picture).decode(), mime_type="image/png"))
        return types.CallToolResult(
            content=blocks,
            structured_content=json.loads(result.structured or "null"),
            is_error=getattr(result, "is-error"),
        )

    server = Server("sqlmoat", instructions=offer.instructions, on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
