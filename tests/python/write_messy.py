"""Writes workbooks, archives and Parquet files as people save them, into `data`."""

import bz2
import datetime
import gzip
import lzma
import zipfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook
from openpyxl.worksheet.table import Table
from openpyxl.worksheet.worksheet import Worksheet

DATA = Path("data")
CSV = b"item,n\npan,1\npot,2\n"


def sheet_of(rows: list[list[object]]) -> Worksheet:
    sheet = Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def save(sheet: Worksheet, name: str) -> None:
    sheet.parent.save(DATA / name)


def write_workbooks() -> None:
    sheet = sheet_of([["region", "town", "rent"], ["North", "Aby", 10], [None, "Bby", None], ["South", "Cby", 5]])
    sheet.merge_cells("A2:A3")
    sheet.merge_cells("C2:C3")
    save(sheet, "merged.xlsx")

    sheet = sheet_of([["region", "Men", None, "Women"], [None, "n", "share", "n", "share"], ["North", 1, 0.5, 2, 0.5]])
    for cells in ["A1:A2", "B1:C1", "D1:E1"]:
        sheet.merge_cells(cells)
    save(sheet, "groups.xlsx")

    save(sheet_of([["n", "twice"], [1, "=A2*2"]]), "formulas.xlsx")
    save(sheet_of([["version", "text"], ["3.1", 'a\\"b\nc'], ["3.10", "\\n"]]), "versions.xlsm")
    save(sheet_of([["typed", "real"], ["1,5", 1.234]]), "commas.xlsx")
    save(sheet_of([["spent"], [datetime.timedelta(hours=36)], [datetime.timedelta(minutes=30)]]), "hours.xlsx")

    sheet = sheet_of([["item", "n"], *[["pan", 1]] * 2000, ["pot", 1, "ask Ann"]])
    sheet["XFD1500"] = "x"
    save(sheet, "stray.xlsx")
    for name, mark in [("marked.xlsx", "x"), ("unmarked.xlsx", None)]:
        save(sheet_of([[None, "id", "city"], [None, 1, "Aby"], [mark, 2, "Bro"]]), name)

    sheet = sheet_of([["item", "n", None, "town", "desks"], ["pan", 1, None, "Aby", 7], ["pot", 2], ["All", 3]])
    sheet.add_table(Table(displayName="Stock", ref="A1:B4", totalsRowCount=1))
    sheet.add_table(Table(displayName="Offices", ref="D1:E2"))
    save(sheet, "tables.xlsx")

    empty = sheet_of([])
    for month, header, n in [("Jan", "Amount", 1), ("Feb", "amount", 2)]:
        sheet = empty.parent.create_sheet(month)
        sheet.append(["item", header])
        sheet.append(["pan", n])
    save(empty, "months.xlsx")


def write_archive(name: str, members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(DATA / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, contents in members.items():
            archive.writestr(member, contents)


def write_archives() -> None:
    (DATA / "bzip.csv.bz2").write_bytes(bz2.compress(CSV))
    (DATA / "xz.csv.xz").write_bytes(lzma.compress(CSV))
    (DATA / "misnamed.csv").write_bytes(gzip.compress(CSV))
    write_archive("zipped.zip", {"README.txt": b"Words.", "__MACOSX/._a.csv": b"\0", "a.csv": CSV})
    write_archive("records.zip", {"a.json": b'[{"item": "pan", "n": 1}, {"item": "pot", "n": 2}]'})
    write_archive("several.zip", {"a.csv": CSV, "b.csv": b"x\n9\n"})
    write_archive("bomb.zip", {"a.csv": b"\n" * (65 << 20)})


def write_parquet() -> None:
    until = pa.array([datetime.date(9999, 12, 31)]).cast(pa.timestamp("us"))
    pq.write_table(pa.table({"until": until}), DATA / "spark.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(pa.table({"x": [1.0, float("nan")]}), DATA / "spark_nan.parquet")
    values = "INTERVAL '14 months' AS wait, '00000000-0000-0000-0000-000000000001'::UUID AS id"
    duckdb.connect().execute(f"COPY (SELECT {values}) TO '{DATA}/typed.parquet'")
    (DATA / "mixed").mkdir()
    pq.write_table(pa.table({"n": [2**53 + 1]}), DATA / "mixed/a.parquet")
    pq.write_table(pa.table({"N": [0.5]}), DATA / "mixed/b.parquet")


DATA.mkdir()
write_parquet()
write_workbooks()
write_archives()
