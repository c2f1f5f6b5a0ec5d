"""Writes one/d and other/d, which differ only in protected data, and permitted/d, which has none."""

import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

CITIES = ["Oslo", "Bonn", "a city with a long name"]


def rows(seed: int, with_hidden: bool) -> list[dict[str, object]]:
    chance, made = random.Random(seed), []
    for number in range(300):
        word = f"{chance.random():.6f}".replace(".", ".,"[seed % 2])
        shown = {"id": number, "City": CITIES[number % 3], "n": number % 7 or None, "phone": f"{word}{number % 4:04}"}
        made.append(shown | {"secret": word})
        for _ in range(chance.randrange(3) if with_hidden else 0):
            made.append(shown | {"id": -chance.randrange(1, 99), "City": f"hidden city {word}", "secret": "hidden"})
    return made


def write(directory: Path, seed: int | None) -> None:
    directory.mkdir(parents=True)
    for name in ["text", "lines", "columns", "filtered", "coded"]:
        records = rows(seed or 0, bool(seed) and name in ["filtered", "coded"])
        if not seed:
            records = [record | {"phone": "***" + str(record["phone"])[-4:]} for record in records]
        table = pa.Table.from_pylist(records).drop_columns([] if seed else ["secret"])
        if name == "text":
            # Ambiguous, unless the protected columns were to settle it.
            pyarrow.csv.write_csv(table.append_column("amount", [["1,234"] * len(table)]), directory / "text.csv")
        elif name == "lines":
            (directory / "lines.jsonl").write_text("\n".join(map(json.dumps, table.to_pylist())))
        else:
            if name == "coded":
                table = table.set_column(1, "City", table["City"].dictionary_encode())
            group = len(table) if name == "coded" else 100
            pyarrow.parquet.write_table(table, directory / f"{name}.parquet", row_group_size=group)
    # These twins differ in the size of their values, and in how many are NULL.
    size = 1 + 3000 * ((seed or 1) - 1)
    sized = pa.table({"id": range(400), "memo": [None if n % (size + 1) else f"{n}" * size for n in range(400)]})
    pyarrow.csv.write_csv(sized, directory / "sized_text.csv")
    pyarrow.parquet.write_table(sized, directory / "sized_columns.parquet", compression="none")
    (directory / "vault.csv").write_text(f"secret\n{seed}\n")
    (directory / "broken.jsonl").write_text(f'{{"secret": no{seed}}}\n')
    (directory / "link.csv").symlink_to("text.csv")
    (directory / "twin.parquet").hardlink_to(directory / "filtered.parquet")


for folder, secrets in [("one", 1), ("other", 2), ("permitted", None)]:
    write(Path(folder, "d"), secrets)
print("null")
