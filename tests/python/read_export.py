"""Prints a Parquet file's or a workbook's cells as JSON, as other libraries than sqlmoat's read them."""

import json
import sys

import openpyxl
import pyarrow.parquet as pq


def main(path: str) -> None:
    if path.endswith(".xlsx"):
        sheet = openpyxl.load_workbook(path).worksheets[0]
        rows = [[f"{cell.data_type} {cell.value}" for cell in row] for row in sheet.iter_rows()]
    else:
        table = pq.read_table(path)
        rows = [
            [f"{field.name} {field.type}" for field in table.schema],
            *([*row.values()] for row in table.to_pylist()),
        ]
    json.dump(rows, sys.stdout, default=str)


if __name__ == "__main__":
    main(sys.argv[1])
