"""manifest.py VERSION BINARY: prints the manifest of the Claude Desktop bundle for this platform.

Each field of its settings screen is a variable.
"""

import json
import re
import subprocess
import sys

BINARY = "sqlmoat.exe" if sys.platform == "win32" else "sqlmoat"
HELP = subprocess.run([sys.argv[2], "--help"], check=True, capture_output=True, encoding="utf-8").stdout


def field(kind: str, title: str, description: str, **more: object) -> dict[str, object]:
    return {"type": kind, "title": title, "description": description, "required": False, **more}


def limit(flag: str, title: str) -> dict[str, object]:
    """The binary's help has the description, the range and the default of each limit."""
    found = re.search(rf"--{flag} <\w+>\s+(.+), from (\S+) to (\S+) \[default: (\S+)\]", HELP)
    if not found:
        sys.exit(f"sqlmoat --help gives no range and default for --{flag}")
    least, most, default = (json.loads(number) for number in found.groups()[1:])
    return field("number", title, found[1], default=default, min=least, max=most)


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
    "max_rows": limit("max-rows", "Rows"),
    "max_cell_chars": limit("max-cell-chars", "Characters"),
    "max_result_bytes": limit("max-result-bytes", "Bytes"),
    "timeout": limit("timeout", "Seconds"),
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
