"""A frame with the same values in Arrow's types.

Each library's own conversion changes some values without a word. Two unequal frames could then pass for identical, and
a repair could write what the frame does not hold. So such a column is converted here, or refused.
"""

from __future__ import annotations

import json
import re
import sys
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from ._errors import Error

__tracebackhide__ = True

# pyarrow converts a column that holds just one of these exactly, or not at all.
PLAIN = {bool, bytes, date, Decimal, float, int, str}

JSON = {"ARROW:extension:name": "arrow.json", "ARROW:extension:metadata": ""}

# By default DuckDB gives these as a signed number, its own bytes, and a time without the zone.
LOSSY_IN_DUCKDB = re.compile(r"(?:^|\(| )(UHUGEINT|BIT|TIME WITH TIME ZONE)(?=$|[,)\[])")


def is_of(frame: object, library: str, name: str = "DataFrame") -> bool:
    # Whoever has one of a library's objects has imported it.
    return isinstance(frame, getattr(sys.modules.get(library), name, ()))


def reader(arrow: Any, frame: Any) -> Any:
    """`arrow` is pyarrow, and the result its `RecordBatchReader`."""
    if is_of(frame, "polars"):
        for name, kind in frame.schema.items():
            # Its stream would hold their addresses in memory.
            if kind == sys.modules["polars"].Object:
                raise _changed(name, "Python objects", "convert them to one of Polars' own types")
    stream = _of_pandas(arrow, frame) if is_of(frame, "pandas") else frame
    batches = arrow.RecordBatchReader.from_stream(stream)
    for field in batches.schema:
        # Arrow has only a period's number, which says neither its date nor its length.
        if "pandas.period" in f"{field.type} {field.metadata}":
            raise _changed(field.name, "periods", "convert it with dt.to_timestamp() or astype(str)")
    if is_of(frame, "duckdb", "DuckDBPyRelation"):
        for field, kind in zip(batches.schema, frame.types):
            lossy = LOSSY_IN_DUCKDB.search(str(kind))
            if lossy and "arrow.opaque" not in f"{field.type} {field.metadata}":
                raise _changed(field.name, lossy[1], "first run SET arrow_lossless_conversion = true")
    return batches


def _changed(column: object, what: str, help: str) -> Error:
    return Error(f"the frame's column `{column}` holds {what}, which Arrow would change", help)


def _of_pandas(arrow: Any, frame: Any) -> Any:
    columns, documents = _with_index(frame), []
    for at, (name, column) in enumerate(list(columns.items())):
        is_categorical = column.dtype == "category"
        objects = column.cat.categories if is_categorical else column
        if objects.dtype != object:
            continue
        cells = objects.dropna().tolist()
        types = set(map(type, cells))
        if len(types) <= 1 and types <= PLAIN:
            continue
        if not is_categorical and (texts := _as_json(column)):
            columns.isetitem(at, texts)
            documents.append(at)
        elif not all(map(_is_same, cells, arrow.array(cells, from_pandas=True).to_pylist())):
            found = ", ".join(sorted(kind.__name__ for kind in types))
            help = "give the column one type, as with pandas.to_datetime() or astype(str)"
            raise _changed(name, f"objects ({found})", help)
    table = arrow.Table.from_pandas(columns, preserve_index=False)
    for at in documents:
        table = table.set_column(at, table.field(at).with_metadata(JSON), table.column(at))
    return table


def _with_index(frame: Any) -> Any:
    """A copy with its named index as columns. pandas' own stream would drop one that counts evenly."""
    pandas = sys.modules["pandas"]
    index, columns = frame.index, frame.reset_index(drop=True)
    for level, name in reversed(list(enumerate(index.names))):
        values = index.get_level_values(level)
        if name is None:
            # Whole numbers without a name are the rows' positions. Anything else is data.
            if len(values) > 0 and not pandas.api.types.is_integer_dtype(values):
                help = 'name it with rename_axis("name"), or leave it out with reset_index(drop=True)'
                raise Error("the frame's index holds values, and has no name", help)
        elif name not in columns:
            columns.insert(0, name, values)
        elif not values.equals(pandas.Index(columns[name])):
            raise Error(f"the frame's index and a column are both called `{name}`", "rename one of them")
    return columns


def _as_json(column: Any) -> list[str | None] | None:
    """Drivers give JSON as dicts, and pyarrow would give each of them the keys of all the others."""
    if not any(map(_has_dict, column)):
        return None
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
    try:
        return [None if is_null else encode(cell) for cell, is_null in zip(column, column.isna())]
    except (TypeError, ValueError):
        # They hold what JSON cannot, such as dates, and may still be one of Arrow's structs.
        return None


def _has_dict(cell: object) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, list) and any(map(_has_dict, cell)))


def _is_same(given: Any, saved: Any) -> bool:
    if saved is None:
        return sys.modules["pandas"].isna(given) is True
    if isinstance(saved, list):
        is_sequence = not isinstance(given, str | bytes) and len(given) == len(saved)
        return is_sequence and all(map(_is_same, given, saved))
    if isinstance(saved, dict):
        has_same_keys = isinstance(given, dict) and given.keys() == saved.keys()
        return has_same_keys and all(_is_same(given[key], saved[key]) for key in saved)
    if isinstance(given, datetime) and isinstance(saved, datetime) and given.tzinfo and saved.tzinfo:
        # In the hour that clocks repeat, no time equals one in another zone.
        return not (given < saved or given > saved)
    if isinstance(given, memoryview):
        given = bytes(given)
    return bool(given == saved)
