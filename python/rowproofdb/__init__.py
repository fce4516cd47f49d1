"""Proves that two copies of a table hold the same rows, shows where they don't, and repairs the copy.

    report = rowproofdb.compare("postgres://db1/shop", "mysql://db2/shop", tables=["orders"])
    for difference in report.differences():
        print(difference.kind, difference.key)

The work is done by the `rowproof` program, which is installed with this package. Its log goes to the logger
`rowproofdb`.
"""

from ._commands import assert_identical, compare, repair, run, structure, undo
from ._errors import Error, NotIdentical
from ._options import Options, TableOptions
from ._program import VERSION as __version__
from ._report import Explanation, RepairedTable, Report, StructureDifference, Table, Verdict, Writes
from ._rows import Difference, Differences, Failure
from ._sides import Endpoint

__all__ = [
    "Difference",
    "Differences",
    "Endpoint",
    "Error",
    "Explanation",
    "Failure",
    "NotIdentical",
    "Options",
    "RepairedTable",
    "Report",
    "StructureDifference",
    "Table",
    "TableOptions",
    "Verdict",
    "Writes",
    "__version__",
    "assert_identical",
    "compare",
    "repair",
    "run",
    "structure",
    "undo",
]
