"""Differences as the columns of an Arrow table."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from uuid import UUID

from ._frames import pyarrow

if TYPE_CHECKING:
    from ._rows import Difference


def table_of(differences: Iterable[Difference]) -> Any:
    arrow = pyarrow()
    columns: dict[str, list[Any]] = {"table": [], "kind": [], "columns": []}
    for count, difference in enumerate(differences):
        cells: dict[str, Any] = {"table": difference.table, "kind": difference.kind}
        cells["columns"] = difference.columns
        cells.update((f"key.{name}", cell) for name, cell in difference.key.items())
        source, target = difference.source or {}, difference.target or {}
        for name in source or target:
            if name not in difference.key or name in difference.columns:
                cells[f"source.{name}"], cells[f"target.{name}"] = source.get(name), target.get(name)
        for name in cells:
            if name not in columns:
                columns[name] = [None] * count
        for name, column in columns.items():
            column.append(cells.get(name))
    types = {"table": arrow.string(), "kind": arrow.string(), "columns": arrow.list_(arrow.string())}
    return arrow.table(
        {
            name: arrow.array(cells, types[name]) if name in types else _array(cells)
            for name, cells in columns.items()
        }
    )


def _array(cells: list[Any]) -> Any:
    """pyarrow would make one type of several without a word, such as a date of a timestamp."""
    arrow, leaves = pyarrow(), list(_leaves(cells))
    types = {(type(leaf), isinstance(leaf, datetime) and leaf.tzinfo) for leaf in leaves}
    try:
        if types <= {(int, False), (Decimal, False)}:
            fits = all(isinstance(leaf, int) and -(2**63) <= leaf < 2**63 for leaf in leaves)
            array = arrow.array(cells if fits else _decimals(cells))
            # Polars has no wider decimal than Arrow's narrower one.
            if "decimal256" not in str(array.type):
                return array
        elif types == {(int, False), (float, False)}:
            # SQLite keeps 6.0 as an integer. pyarrow refuses one that a float cannot hold.
            return arrow.array(cells)
        elif len(types) == 1 and not isinstance(leaves[0], UUID):
            return arrow.array(cells)
    except (arrow.ArrowException, OverflowError):
        pass
    return arrow.array([_text(cell) for cell in cells], arrow.string())


def _leaves(cells: list[Any]) -> Iterator[Any]:
    for cell in cells:
        if isinstance(cell, list):
            yield from _leaves(cell)
        elif cell is not None:
            yield cell


def _decimals(cell: Any) -> Any:
    if isinstance(cell, list):
        return [_decimals(element) for element in cell]
    return None if cell is None else Decimal(cell)


def _text(cell: Any) -> str | None:
    if isinstance(cell, list):
        return json.dumps(cell, default=_text, ensure_ascii=False)
    if isinstance(cell, bytes):
        return "0x" + cell.hex()
    return None if cell is None else format(cell, "f") if isinstance(cell, Decimal) else str(cell)
