"""Writes one table into the given folder, as openpyxl, pyarrow, DuckDB and Python's json module write it."""

import json
import os
import sys
from datetime import date, datetime, time
from decimal import Decimal

import duckdb
import openpyxl
import pyarrow as pa
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pyarrow import feather

os.chdir(sys.argv[1])
NAMES = ["id", "zip", "price", "ratio", "paid", "day", "placed", "opens"]
ROWS = [
    [1, "02134", Decimal("19.99"), 0.1, True, date(2024, 2, 29), datetime(2024, 2, 29, 23, 59, 59, 999000), time(8, 20)],
    [2, 'é\n"x"', Decimal("-0.01"), 1e-300, False, date(1999, 12, 31), datetime(2000, 1, 1), time(0, 0)],
    [3, None, None, None, None, None, None, None],
]


def fill(sheet, rows):
    for row in [NAMES, *rows]:
        sheet.append(row)


book = openpyxl.Workbook()
fill(book.active, ROWS)
book.create_sheet("Empty")
book.save("plain.xlsx")
book.epoch = CALENDAR_MAC_1904
book.active.insert_rows(1, 2)
book.active.insert_cols(1)
book.active["B1"] = "Orders"
book.active.merge_cells("B1:D1")
book.active.row_dimensions[5].hidden = True
book.save("titled.xlsx")

os.mkdir("books")
book = openpyxl.Workbook()
book.active.title = "t"
fill(book.active, ROWS)
fill(book.create_sheet("short"), ROWS[:2])
book["short"].sheet_state = "hidden"
book.save("books/two.xlsx")

table = pa.table(dict(zip(NAMES, zip(*ROWS))))
feather.write_feather(table, "lz4.feather", chunksize=2)
coded = table.set_column(1, "zip", table["zip"].dictionary_encode())
with pa.ipc.new_stream("zstd.arrows", coded.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
    writer.write_table(coded, max_chunksize=1)

rows = duckdb.from_arrow(table).create_view("t")
for name in ["duck.jsonl.gz", "duck.csv", "duck.parquet"]:
    duckdb.sql(f"COPY t TO '{name}'")
duckdb.sql("COPY t TO 'array.json' (ARRAY true)")
with open("sparse.ndjson", "w") as file:
    for row in reversed(ROWS):
        print(json.dumps({name: value for name, value in zip(NAMES, row) if value is not None}, default=str), file=file)
