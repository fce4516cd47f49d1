"""Addresses, paths and SQLAlchemy's objects."""

import traceback
import uuid
from pathlib import Path

import pytest
import sqlalchemy
from sqlalchemy import create_engine, event

import rowproofdb

PASSWORD = "p@ss w+rd/${HOME}?#%41&é"


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_an_odd_password_logs_in_and_is_kept_nowhere(shop, tmp_path, engine):
    database, copy, user = shop(engine), shop("sqlite"), f"python_{uuid.uuid4().hex[:12]}"
    if engine == "postgres":
        accounts, secret, grant = [user], "PASSWORD", "orders"
    else:
        accounts, secret, grant = (
            [f"{user}@'%'", f"{user}@localhost"],
            "IDENTIFIED BY",
            f"{database.url.database}.*",
        )
    for account in accounts:
        database.run(f"CREATE USER {account} {secret} '{PASSWORD}'", f"GRANT SELECT ON {grant} TO {account}")
    try:
        url = database.url.set(username=user, password=PASSWORD)
        nameless = url._replace(username=None, password=None)
        Path("secret").write_text(PASSWORD)
        sides = [
            url,
            url.render_as_string(hide_password=False),
            create_engine(nameless, connect_args={"user": user, "password": PASSWORD, "connect_timeout": 20}),
            rowproofdb.Endpoint(url._replace(password=None), password_command="cat secret"),
        ]
        reports = [rowproofdb.assert_identical(side, copy.url, "orders") for side in sides]
        with pytest.raises(rowproofdb.Error) as raised:
            rowproofdb.compare(url.set(password=PASSWORD + "x"), copy.url, reconnect_for=0)
    finally:
        database.run(*[f"DROP OWNED BY {user}"] * (engine == "postgres"), f"DROP USER {', '.join(accounts)}")
    shown = [*reports, *traceback.format_exception(raised.value), raised.value, rowproofdb.Endpoint(sides[1])]
    kept = [path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert kept
    for text in [*map(str, shown), *map(repr, shown), *map(repr, kept)]:
        assert "p@ss" not in text and "p%40ss" not in text


def test_an_engines_connect_args_choose_the_tables(shop):
    database, copy = shop("postgres"), shop("sqlite")
    database.run("CREATE SCHEMA other", "CREATE TABLE other.orders (LIKE orders)")
    options = {"options": "-c search_path=other"}
    for side in (create_engine(database.url, connect_args=options), database.url.update_query_dict(options)):
        assert rowproofdb.compare(side, copy.url, "orders").tables[0].source_rows == 0


def test_an_engine_that_may_lead_elsewhere_is_refused(shop):
    database = shop("postgres")
    listening, rewriting = create_engine(database.url), create_engine(database.url)
    event.listen(listening, "connect", lambda connection, _: connection.execute("SET search_path = other"))
    event.listen(rewriting, "do_connect", lambda _, __, ___, keywords: keywords.update(dbname="other"))
    for side, reason in [
        (listening, "has a listener"),
        (rewriting, "do_connect"),
        (create_engine(database.url, creator=lambda: None), "a creator"),
        (create_engine(database.url, connect_args={"ssl": object()}), "an object as `ssl`"),
        (database.engine.execution_options(schema_translate_map={None: "other"}), "schema_translate_map"),
    ]:
        with pytest.raises(rowproofdb.Error, match=reason):
            rowproofdb.compare(side, database.url)
    with database.engine.connect() as connection, pytest.raises(rowproofdb.Error, match="uncommitted"):
        rowproofdb.compare(connection, database.url)


def test_a_file_is_found_however_it_is_named(shop, monkeypatch):
    source, target = shop("sqlite"), shop("sqlite")
    Path(target.url.database).rename("-")
    rowproofdb.assert_identical(source.address, Path("-"))
    Path("-").rename("my shop?.db")
    engine = create_engine(sqlalchemy.URL.create("sqlite", database="my shop?.db"))
    rowproofdb.assert_identical(source.url, sqlalchemy.make_url("sqlite:///file:my shop%253F.db?uri=true"))
    monkeypatch.chdir("/")
    rowproofdb.assert_identical(source.url, engine)


@pytest.mark.parametrize(
    ("side", "reason"),
    [
        ("sqlite://", "in memory"),
        ("sqlite:///:memory:", "in memory"),
        (create_engine("sqlite://"), "in memory"),
        (sqlalchemy.make_url("sqlite:///file:shared?mode=memory&uri=true"), "in memory"),
        (sqlalchemy.make_url("mssql+pyodbc://me@127.0.0.1/shop"), "odbc:"),
        ("-", "standard input"),
        ([{"id": 1}], "of type list"),
    ],
)
def test_what_cannot_be_a_side_is_refused(side, reason):
    with pytest.raises(rowproofdb.Error, match=reason):
        rowproofdb.compare(side, "shop.db")
