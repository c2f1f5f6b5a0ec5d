"""Prints the licences of the crates in the binary for a platform, and in the components."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NOTICES = ("license", "licence", "copying", "notice", "unlicense")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, capture_output=True, encoding="utf-8").stdout


def linked(package: str, target: str) -> set[tuple[str, ...]]:
    tree = cargo(
        "tree", "--package", package, "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none"
    )
    return {tuple(line.split()[:2]) for line in tree.splitlines()}


def main(platform: str) -> None:
    components = (
        linked(f"sqlmoat-{part}", "wasm32-wasip2") for part in ("guest", "provider", "stdio", "http", "tools")
    )
    # The font is cut down by a build script, and so is no dependency of the code.
    used, holders = linked("sqlmoat", platform).union(*components, {("dejavu", "v2.37.0")}), defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            # Bundled C and fonts keep their licences further down.
            paths = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            texts = {
                path.read_bytes().strip() for path in paths if path.is_file() and path.name.lower().startswith(NOTICES)
            }
            for text in sorted(texts) or [b"These crates come with no text of their licence."]:
                holders[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
    holders[Path("engines/duckdb/LICENSE-DUCKDB").read_bytes().strip()].append("DuckDB (MIT)")
    for text, crates in holders.items():
        sys.stdout.buffer.write("\n".join(["=" * 80, *crates, "=" * 80, ""]).encode() + text + b"\n\n")


if __name__ == "__main__":
    main(sys.argv[1])
