"""Writes the tables of the lake tests into a folder: `python write.py FOLDER`.

lakes/NAME    a table
rows/NAME     the rows that it must hold, as plain Parquet, made here without reading the table
half/NAME     every other one of those
cases/NAME    a table that a test takes by itself
"""

import os
import sys
from pathlib import Path

import delta_tables
import iceberg_tables
from common import Output, Sail

out = Output(Path(sys.argv[1]))
sail = Sail()
delta_tables.write(out, sail)
iceberg_tables.write(out, sail)
# Sail's threads would keep the process.
os._exit(0)
