"""Keeps the conformance suite's table `t` as files. Each line of input is a folder, a format and SQL, between tabs."""

import sys
from pathlib import Path

import duckdb
import openpyxl
import pyarrow.feather
from deltalake import write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog


def write(database, folder, kind):
    rows = database.sql("FROM t").to_arrow_table()
    if kind == "delta":
        write_deltalake(folder / "t", rows)
    elif kind == "iceberg":
        catalog = InMemoryCatalog("tests", warehouse=str(folder))
        catalog.create_namespace("tests")
        table = catalog.create_table("tests.t", rows.schema, location=str(folder / "t"))
        table.append(rows)
        (folder / "t/metadata/version-hint.text").write_text(Path(table.metadata_location).name)
    elif kind == "arrow":
        pyarrow.feather.write_feather(rows, folder / "t.arrow", chunksize=30)
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [rows.column_names, *database.sql("FROM t").fetchall()]:
            book.active.append(row)
        book.save(folder / "t.xlsx")
    else:
        database.sql(f"COPY t TO '{folder}/t.{kind}'")


for line in sys.stdin:
    folder, kind, sql = line.split("\t")
    with duckdb.connect() as database:
        database.execute(sql)
        write(database, Path(folder), kind)
    print("written", flush=True)
