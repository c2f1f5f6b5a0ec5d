"""Prints the manifest of the Claude Desktop bundle for this platform. Each field of its settings screen is a variable."""

import json
import sys

BINARY = "sqlmoat.exe" if sys.platform == "win32" else "sqlmoat"


def field(kind: str, title: str, description: str, **more: object) -> dict[str, object]:
    return {"type": kind, "title": title, "description": description, "required": False, **more}


def server(number: int) -> dict[str, dict[str, object]]:
    key, title = f"server_{number}", f"Database server {number}"
    return {
        key: field("string", title, "Its URL, such as postgresql://me@example.com/shop, mysql://... or grpc+tls://..."),
        f"{key}_username": field(
            "string", f"{title}: user", "For Flight SQL only. Leave it empty to sign in with a token"
        ),
        f"{key}_password": field("string", f"{title}: password", "Or the token", sensitive=True),
        f"{key}_skip_verify": field(
            "boolean", f"{title}: trust any certificate", "For a Flight SQL test server only", default=False
        ),
    }


TARGETS = {
    "files": field(
        "file",
        "Files",
        "SQLite, DuckDB, CSV, Parquet, JSON or xlsx. With nothing set, a sample shop",
        multiple=True,
        default=[],
    ),
    "folders": field("directory", "Folders", "Each data file in them is a table", multiple=True, default=[]),
}
VARIABLES = {
    **server(1),
    **server(2),
    **server(3),
    "block": field("string", "Hidden columns", "For a single source: customers.email, audit_log.*"),
    "export_dir": field("directory", "Export folder", "Where Claude may add files"),
    "allow_writes": field(
        "string", "Allow writes", "false, true, or ask to approve each one yourself", default="false"
    ),
    "max_rows": field("number", "Rows", "The most in one result", default=500, min=1, max=1_000_000),
    "max_cell_chars": field("number", "Characters", "The most in one cell", default=200, min=1, max=16_000_000),
    "max_result_bytes": field("number", "Bytes", "The most in one result", default=48_000, min=500, max=16_000_000),
    "timeout": field("number", "Seconds", "How long one call may run", default=30, min=1, max=86_400),
}
START = {
    "command": f"${{__dirname}}/{BINARY}",
    "args": [f"${{user_config.{key}}}" for key in TARGETS],
    "env": {f"SQLMOAT_{key.upper()}": f"${{user_config.{key}}}" for key in VARIABLES},
}
MANIFEST = {
    "manifest_version": "0.3",
    "name": "sqlmoat",
    "version": sys.argv[1],
    "description": "Query databases and data files with SQL, from a sandbox. Read-only unless you say otherwise.",
    "author": {"name": "The sqlmoat project"},
    "license": "Apache-2.0",
    "server": {"type": "binary", "entry_point": BINARY, "mcp_config": START},
    "tools_generated": True,
    "compatibility": {"platforms": [sys.platform]},
    "user_config": TARGETS | VARIABLES,
}
print(json.dumps(MANIFEST, indent=2))
