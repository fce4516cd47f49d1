"""A frame as a side. The program reads it from a file in Arrow's stream format."""

from __future__ import annotations

import importlib
import re
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any

from . import _exact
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
    return hasattr(type(side), "__arrow_c_stream__") or _exact.is_of(side, "pandas")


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
        reader = _exact.reader(arrow, frame)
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
    except (arrow.ArrowException, OSError, OverflowError, TypeError, ValueError) as error:
        help = "it must be a table whose columns each have one type, and the temporary folder must have room"
        raise Error(f"cannot save the {type(frame).__name__} for rowproof: {error}", help) from error
    return rows
