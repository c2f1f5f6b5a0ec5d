"""npm_packages.py VERSION BINARY STAGE: lays out the launcher and this platform's package, and prints server.json."""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

VERSION, BINARY, STAGE = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
DESCRIPTION = "Lets an untrusted agent query SQL databases and data files, from a sandbox"
# Those that the release workflow builds, as Node names them.
PLATFORMS = ["darwin-arm64", "linux-arm64", "linux-x64", "win32-x64"]
PROCESSORS = {"aarch64": "arm64", "amd64": "x64", "arm64": "arm64", "x86_64": "x64"}
# The MCP registry gives each GitHub account a namespace.
OWNER = os.environ.get("GITHUB_REPOSITORY_OWNER")
MCP_NAME = f"io.github.{OWNER}/sqlmoat" if OWNER else "localhost/sqlmoat"


def lay_out(name: str, files: list[Path], **fields: object) -> None:
    folder = STAGE / name
    folder.mkdir(parents=True)
    for file in [*files, Path("LICENSE")]:
        shutil.copy(file, folder)
    common = {"name": name, "version": VERSION, "description": DESCRIPTION, "license": "Apache-2.0"}
    (folder / "package.json").write_text(json.dumps(common | fields, indent=2))


def server_json() -> dict[str, object]:
    target = {
        "type": "positional",
        "valueHint": "target",
        "description": "A database's file or URL, or a folder of data files",
        "isRepeated": True,
    }
    variables = [
        {"name": "SQLMOAT_BLOCK", "description": "Columns to withhold, such as customers.email, audit_log.*"},
        {"name": "SQLMOAT_ALLOW_WRITES", "default": "false", "choices": ["false", "ask", "true"]},
    ]
    package = {
        "registryType": "npm",
        "identifier": "sqlmoat",
        "version": VERSION,
        "transport": {"type": "stdio"},
        "packageArguments": [target],
        "environmentVariables": variables,
    }
    return {
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        "name": MCP_NAME,
        "description": DESCRIPTION,
        "version": VERSION,
        "packages": [package],
    }


processor = PROCESSORS[platform.machine().lower()]
own = f"{sys.platform}-{processor}"
lay_out(f"sqlmoat-{own}", [BINARY, Path("dist/THIRD-PARTY-LICENSES")], os=[sys.platform], cpu=[processor])
lay_out(
    "sqlmoat",
    [Path("packaging/npm/sqlmoat.js"), Path("README.md")],
    type="module",
    bin="sqlmoat.js",
    mcpName=MCP_NAME,
    optionalDependencies={f"sqlmoat-{name}": VERSION for name in sorted({*PLATFORMS, own})},
)
print(json.dumps(server_json(), indent=2))
