"""Writes one small table in each binary format, with other libraries than those that sqlmoat reads with."""

import datetime
import decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

DAYS = [datetime.date(2024, 3, 4), datetime.date(2024, 3, 14)]
TABLE = pa.table({"Zip": ["01234", "56789"], "Amount": [1.5, None], "Day": DAYS})


def main() -> None:
    Path("data").mkdir()
    pq.write_table(TABLE, "data/parquet.parquet")
    for name, writer in [("file.arrow", pa.ipc.new_file), ("stream.arrows", pa.ipc.new_stream)]:
        with writer(f"data/{name}", TABLE.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(TABLE)
    for name, codec in [("gzip.csv.gz", "gzip"), ("zstd.tsv.zst", "zstd")]:
        with pa.output_stream(f"data/{name}", compression=codec) as file:
            text = "Zip,Amount,Day\n01234,1.5,2024-03-04\n56789,,2024-03-14\n"
            file.write(text.replace(",", "\t" if "tsv" in name else ",").encode())

    book = openpyxl.Workbook()
    sheet = book.create_sheet("Q1 sales", 0)
    for row in [["Sales report"], [], TABLE.column_names, *(list(row.values()) for row in TABLE.to_pylist())]:
        sheet.append([None, *row])
    book["Sheet"].append(["other"])
    book.create_sheet("Private").sheet_state = "hidden"
    book.save("data/book.xlsx")

    # The second year has a wider type and a new column.
    years = {
        "2023": pa.table({"N": pa.array([1], pa.int32())}),
        "2024": pa.table({"N": [2**40], "Price": [decimal.Decimal("1.50")]}),
        "__HIVE_DEFAULT_PARTITION__": pa.table({"N": [3]}),
    }
    for year, table in years.items():
        Path(f"data/events/year={year}/place=a%2Fb").mkdir(parents=True)
        pq.write_table(table, f"data/events/year={year}/place=a%2Fb/part-0.parquet")
    Path("data/events/_SUCCESS").touch()


if __name__ == "__main__":
    main()
