"""Makes a table of one Parquet file, which it links and does not rewrite: `python lake.py delta|iceberg FILE FOLDER`."""

import sys
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import convert_to_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

kind, file, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).absolute()
folder.mkdir(parents=True)
link = folder / file.name
link.hardlink_to(file)
if kind == "delta":
    convert_to_deltalake(folder)
else:
    catalog = InMemoryCatalog("bench", warehouse=str(folder))
    catalog.create_namespace("bench")
    table = catalog.create_table("bench.lineitem", pq.read_schema(file), location=str(folder))
    table.add_files([str(link)])
    (folder / "metadata/version-hint.text").write_text(Path(table.metadata_location).name)
