"""The address that a SQLAlchemy URL or engine stands for.

The program makes its own connections. So an engine is refused if its connections may lead to other tables than its
URL and its `connect_args` do.
"""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

from ._errors import Error

__tracebackhide__ = True

SERVERS = ("postgresql", "mysql", "mariadb")

# What drivers call the parts of a URL.
PARTS = {
    "database": "database",
    "db": "database",
    "dbname": "database",
    "host": "host",
    "passwd": "password",
    "password": "password",
    "port": "port",
    "user": "username",
}

# SQLAlchemy adds these itself, with objects that only tell a driver how to convert values.
CONVERTERS = ("context", "conv")


def address(side: Any) -> str | None:
    """None if `side` is not SQLAlchemy's."""
    # Whoever has one of its objects has imported it.
    sqlalchemy = sys.modules.get("sqlalchemy")
    if sqlalchemy is None:
        return None
    side = getattr(side, "sync_engine", side)
    if isinstance(side, sqlalchemy.engine.URL):
        return _of_url(side)
    if isinstance(side, sqlalchemy.engine.Engine):
        return _of_engine(side)
    if isinstance(side, sqlalchemy.engine.Connection) or hasattr(side, "get_bind"):
        raise Error(
            "rowproof cannot share a connection or a session, and would not see its uncommitted rows",
            "commit, and give the engine",
        )
    return None


def in_memory() -> Error:
    return Error(
        "a database in memory cannot be read by rowproof, which is another process",
        "keep the database in a file, or read the table into a frame",
    )


def _of_url(url: Any) -> str:
    backend = url.get_backend_name()
    if backend in ("sqlite", "duckdb"):
        return f"{backend}:{_file(url.database, url.query)}"
    if backend not in SERVERS:
        raise Error(f"rowproof takes no SQLAlchemy URL for {backend}", "give its odbc: or adbc: address")
    login = quote(url.username or "", safe="")
    if url.password:
        login += ":" + quote(str(url.password), safe="")
    host = url.host or ""
    host = f"[{host}]" if ":" in host else quote(host, safe="")
    place = (f"{login}@" if login else "") + host + (f":{url.port}" if url.port else "")
    # SQLAlchemy's own text has + for a space. The driver's name tells rowproof what the parameters mean.
    query = "?" + urlencode(url.query, doseq=True, quote_via=quote) if url.query else ""
    return f"{backend}+{url.get_driver_name()}://{place}/{quote(url.database or '', safe='')}{query}"


def _file(database: str | None, query: Mapping[str, str]) -> str:
    path = database or ""
    if path.startswith("file:") and "uri" in query:
        path = unquote(urlsplit(path).path)
    if (
        not path
        or path.startswith(":memory:")
        or query.get("mode") == "memory"
        or query.get("vfs") == "memdb"
    ):
        raise in_memory()
    return os.path.abspath(path)


def _of_engine(engine: Any) -> str:
    url, backend = engine.url, engine.url.get_backend_name()
    arguments, keywords = _connect_arguments(engine)
    if engine.dialect.dispatch.do_connect:
        raise _unseen("has a do_connect listener")
    if engine.get_execution_options().get("schema_translate_map"):
        raise _unseen("has a schema_translate_map")
    if backend == "sqlite" and "uri" not in url.query:
        # The engine made its path absolute when it was created, perhaps in another folder.
        return _of_url(url.set(database=arguments[0]))
    if backend not in SERVERS:
        return _of_url(url)
    events = engine.pool.dispatch
    listeners = [*events.connect, *events.first_connect, *events.checkout]
    if any(not getattr(listener, "__module__", "").startswith("sqlalchemy.") for listener in listeners):
        raise _unseen("has a listener that may choose each connection's schema or role")
    from_url = engine.dialect.create_connect_args(url)[1]
    for name, value in keywords.items():
        if name in CONVERTERS or value is None or (name in from_url and from_url[name] == value):
            continue
        if not isinstance(value, str | int | float | os.PathLike):
            raise _unseen(f"has an object as `{name}` in its connect_args")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if name in PARTS:
            url = url.difference_update_query([name]).set(**{PARTS[name]: text})
        else:
            url = url.update_query_dict({name: text})
    return _of_url(url)


def _connect_arguments(engine: Any) -> tuple[list[Any], Mapping[str, Any]]:
    """What the engine gives its driver. Only the function that `create_engine` made for the pool knows."""
    connect: Any = getattr(engine.pool, "_creator", None)
    is_usual = inspect.isfunction(connect) and connect.__module__.startswith("sqlalchemy.")
    known = inspect.getclosurevars(connect).nonlocals if is_usual else {}
    arguments = known.get("cargs_tup", known.get("cargs"))
    if arguments is None or "cparams" not in known:
        raise _unseen("connects through a creator or a pool of its own")
    return list(arguments), known["cparams"]


def _unseen(what: str) -> Error:
    return Error(
        f"the engine {what}, which rowproof's own connections cannot follow",
        "give an address or a URL that says it all; if the engine's own does, give engine.url",
    )
