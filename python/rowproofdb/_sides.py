"""What can stand for a source or a target, and its address."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any, Protocol

from . import _sqlalchemy
from ._errors import Error

__tracebackhide__ = True


class ArrowStream(Protocol):
    """A frame of pandas, Polars, DuckDB, pyarrow or the like."""

    def __arrow_c_stream__(self) -> Any: ...


class Url(Protocol):
    """SQLAlchemy's URL."""

    def render_as_string(self, hide_password: bool = ...) -> str: ...


class Engine(Protocol):
    """SQLAlchemy's engine, whether or not it is asynchronous."""

    @property
    def url(self) -> Url: ...


Address = str | os.PathLike[str] | Url | Engine


@dataclass(frozen=True)
class Endpoint:
    """A side that needs more than its address."""

    address: Address = field(repr=False)
    via: str | None = field(default=None, repr=False, kw_only=True)
    """A shell command that starts `rowproof agent` on the host where the address is opened."""
    password_command: str | None = field(default=None, repr=False, kw_only=True)
    """A shell command that prints the password, for each new connection."""


Side = Address | Endpoint | ArrowStream


def endpoint(side: object) -> dict[str, str | None]:
    if not isinstance(side, Endpoint):
        return {"address": address(side)}
    return {"address": address(side.address), "via": side.via, "password_command": side.password_command}


def address(side: object) -> str:
    if isinstance(side, os.PathLike):
        # So that a file's name cannot be taken for another kind of address.
        return os.path.join(os.curdir, os.fsdecode(side))
    if isinstance(side, str):
        if re.fullmatch(r"sqlite(\+\w+)?://|(sqlite(\+\w+)?:(///)?)?:memory:", side):
            raise _sqlalchemy.in_memory()
        return side
    found = _sqlalchemy.address(side)
    if found is None:
        raise Error(
            f"a side cannot be of type {type(side).__name__}",
            "give an address, a path, a SQLAlchemy URL or engine, or a frame that has __arrow_c_stream__",
        )
    return found
