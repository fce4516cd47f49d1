"""A frame as a side. The program reads it from a file in Arrow's stream format."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any

from ._errors import Error

__tracebackhide__ = True

# Each of the program's threads holds one batch.
BATCH_ROWS = 65_536


def pyarrow() -> Any:
    try:
        return importlib.import_module("pyarrow")
    except ImportError:
        raise Error("frames need pyarrow", "pip install pyarrow") from None


def is_frame(side: object) -> bool:
    # pandas has had the interface only since 2.2.
    return hasattr(type(side), "__arrow_c_stream__") or _is_pandas(side)


def _is_pandas(side: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(side, pandas.DataFrame)


def path_for(folder: Path, side: str, table: str) -> Path:
    """Reports call a file's table by the file's name. `table` may be `schema.name`, or a pair of those."""
    own = table.split("=")[0 if side == "source" else -1]
    name = re.sub(r"[^\w -]", "", own.split(".")[-1]).encode()[:200].decode(errors="ignore")
    (folder / side).mkdir()
    return folder / side / f"{name or 'frame'}.arrows"


def save(frame: Any, path: Path, repair: Mapping[str, Any] | None) -> None:
    """`repair` holds the options of the repair whose source this is.

    A stream can be read only once, and does not say whether someone has read from it before. Only an object that
    knows its length can show that all of its rows were saved.
    """
    may_delete = repair is not None and "extra" in str(repair.get("only", "extra"))
    if may_delete and not isinstance(frame, Sized):
        raise _may_be_partial()
    rows = _write(frame, path)
    # Counting may run a query again, so it is done only where the answer matters.
    if (rows == 0 or may_delete) and _length(frame) != rows:
        if rows > 0:
            raise _may_be_partial()
        raise Error(
            "the stream gave no rows, as one that has already been read would",
            "make a new one; if it may really be empty, give its read_all() or a frame",
        )
    if rows == 0 and may_delete and not (repair or {}).get("force"):
        raise Error(
            "the frame is empty, so the repair would delete every row", "if that is meant, add force=True"
        )


def _length(frame: Any) -> int | None:
    try:
        return len(frame)
    except Exception:  # noqa: BLE001
        # A stream has no length, and a query over one may fail in any way when it is run again.
        return None


def _may_be_partial() -> Error:
    return Error(
        "the source is a stream that may have been partly read, and a repair would delete the rows that it lacks",
        'give a frame or an Arrow table, or repair with only=["missing", "changed"]',
    )


def _write(frame: Any, path: Path) -> int:
    arrow, rows = pyarrow(), 0
    try:
        reader = arrow.RecordBatchReader.from_stream(_with_index(frame))
        # Each slice of a column of views would be written with all of the column's text.
        is_divisible = "_view" not in str(reader.schema.types)
        with path.open("xb") as file:
            writer = arrow.ipc.new_stream(file, reader.schema)
            for batch in reader:
                step = BATCH_ROWS if is_divisible else max(batch.num_rows, 1)
                for start in range(0, batch.num_rows, step):
                    writer.write_batch(batch.slice(start, step))
                rows += batch.num_rows
            # This writes the end marker, without which the program refuses the file.
            writer.close()
    except (arrow.ArrowException, OSError, OverflowError, ValueError) as error:
        help = "it must be a table whose columns each have one type, and the temporary folder must have room"
        raise Error(f"cannot save the {type(frame).__name__} for rowproof: {error}", help) from error
    return rows


def _with_index(frame: Any) -> Any:
    """A pandas frame with its named index as columns. pandas' own stream would drop one that counts evenly."""
    if not _is_pandas(frame):
        return frame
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
    return pyarrow().Table.from_pandas(columns, preserve_index=False)
