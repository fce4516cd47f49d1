"""The rows that differ. They stay in a temporary file, and are read from it one at a time."""

from __future__ import annotations

import importlib
import json
import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ._columns import table_of
from ._values import value

Kind = Literal["missing", "extra", "changed"]

CHUNK_BYTES = 1 << 18


@dataclass(frozen=True, slots=True)
class Difference:
    """A row that differs. In a repair, a change that was planned."""

    table: str
    """The source's name for the table."""
    target_table: str | None
    kind: Kind
    key: dict[str, Any]
    columns: list[str]
    """The columns that are unequal, in a changed row."""
    source: dict[str, Any] | None
    """The row's compared values, or None if this side lacks it."""
    target: dict[str, Any] | None
    """The same, also under the source's names for the columns."""
    persistence: Literal["unknown", "persistent", "unsettled"]
    """What a recheck showed, under the option `live`."""


@dataclass(frozen=True, slots=True)
class Failure:
    """A row that a repair could not write."""

    table: str
    kind: Kind
    key: dict[str, Any]
    reason: str
    help: str | None


class Heading(NamedTuple):
    table: str
    target_table: str | None
    columns: list[str]
    key_length: int

    def row(self, values: list[Any] | None) -> dict[str, Any] | None:
        return None if values is None else dict(zip(self.columns, map(value, values), strict=False))

    def key(self, values: list[Any]) -> dict[str, Any]:
        return self.row(values[: self.key_length]) or {}


class RowFile:
    """It loses its name when the call ends, and its space is freed with the last report that uses it."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
        weakref.finalize(self, os.close, self._descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a report cannot leave its process: pass on its verdict, its tables or its text")

    def records(self, spans: Sequence[range], wanted: str) -> Iterator[tuple[Heading, list[Any]]]:
        heading = Heading("", None, [], 0)
        for span in spans:
            for line in self._lines(span):
                kind, *fields = json.loads(line)
                if kind == "table":
                    heading = Heading(*fields)
                elif kind == wanted:
                    yield heading, fields

    def _lines(self, span: range) -> Iterator[bytes]:
        # Each reader has its own position, so that several can be under way at once.
        position = span.start
        begun: list[bytes] = []
        while position < span.stop:
            chunk = os.pread(self._descriptor, min(CHUNK_BYTES, span.stop - position), position)
            if not chunk:
                raise EOFError("the temporary file of differences has been cut short")
            position += len(chunk)
            *ended, rest = chunk.split(b"\n")
            if ended:
                ended[0], begun = b"".join([*begun, ended[0]]), []
                yield from ended
            begun.append(rest)


class Differences:
    """Differences in no fixed order. They can be gone through any number of times."""

    def __init__(self, file: RowFile, spans: Sequence[range], table: str | None, kind: Kind | None) -> None:
        self._file, self._spans, self._table, self._kind = file, spans, table, kind

    def __iter__(self) -> Iterator[Difference]:
        for heading, (kind, columns, source, target, persistence) in self._file.records(
            self._spans, "difference"
        ):
            if self._table in (None, heading.table, heading.target_table) and self._kind in (None, kind):
                yield Difference(
                    heading.table,
                    heading.target_table,
                    kind,
                    heading.key(target if source is None else source),
                    [heading.columns[at] for at in columns],
                    heading.row(source),
                    heading.row(target),
                    persistence,
                )

    def __bool__(self) -> bool:
        return any(True for _ in self)

    def to_arrow(self) -> Any:
        """All of them in memory, as a `pyarrow.Table` with one row for each.

        Its columns are `table`, `kind` and `columns`, then `key.NAME` for the key, and `source.NAME` and
        `target.NAME` for the rest. A column whose values share no exact Arrow type is text.
        """
        return table_of(self)

    def to_pandas(self) -> Any:
        """`to_arrow` as a `pandas.DataFrame`. It keeps Arrow's types, in which a NULL turns no integer to a float."""
        return self.to_arrow().to_pandas(types_mapper=importlib.import_module("pandas").ArrowDtype)

    def to_polars(self) -> Any:
        """`to_arrow` as a `polars.DataFrame`."""
        return importlib.import_module("polars").from_arrow(self.to_arrow())
