"""Arguments as the JSON that the program reads. It checks the options' values itself."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from ._errors import Error
from ._options import Options
from ._sides import address

__tracebackhide__ = True

# An empty list of these leaves nothing out and allows nothing. The program refuses any other, since `only=[]` or
# `columns=[]` would come to mean all.
MAY_BE_EMPTY = {"allow_rounding", "exclude", "exclude_table", "ignore", "map", "tolerance", "trim"}


def options(given: Mapping[str, Any]) -> dict[str, Any]:
    written = {}
    for name, value in given.items():
        # `from` is a keyword, so its argument is `from_`.
        if name not in Options.__annotations__ and f"{name}_" not in Options.__annotations__:
            near = difflib.get_close_matches(name, [*Options.__annotations__, "tables"], n=1)
            help = f"did you mean `{near[0]}`?" if near else "see rowproofdb.Options for all of them"
            raise Error(f"`{name}` is not an option", help)
        if value is None:
            continue
        value = address(value) if name == "diff_db" else _value(name, value)
        if not (name in MAY_BE_EMPTY and value in ([], {})):
            written[name.removesuffix("_")] = value
    return written


def table_names(tables: str | Iterable[str] | None) -> list[str]:
    if tables is None:
        return []
    names = [tables] if isinstance(tables, str) else list(tables)
    if not names:
        raise Error("`tables` is empty", "name some, or leave it out for every table")
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise Error("`tables` holds something other than a name", 'write tables=["orders", "customers"]')
    return names


def variables(given: Mapping[str, object]) -> list[str]:
    return [f"{name}={_text(name, value)}" for name, value in given.items()]


def _value(name: str, value: object) -> object:
    if isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): _text(name, item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_text(name, item) for item in value]
    return _text(name, value)


def _text(name: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, date | time):
        return str(value)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        # Without an exponent.
        return format(Decimal(str(value)), "f")
    raise Error(f"`{name}` cannot take a value of type {type(value).__name__}", "give text or a number")
