"""Databases on the real servers that `cargo xtask test` names, each with the same three orders."""

import os
import tempfile
import uuid

import pytest
import sqlalchemy

SERVERS = {
    "postgres": ("ROWPROOF_TEST_POSTGRES", "postgresql+psycopg", "postgres"),
    "mariadb": ("ROWPROOF_TEST_MARIADB", "mysql+pymysql", None),
}

ORDERS = [
    "CREATE TABLE orders (id integer PRIMARY KEY, status varchar(20), total decimal(10, 2))",
    "INSERT INTO orders VALUES (1, 'paid', 6), (2, 'paid', 7.5), (3, 'open', NULL)",
]


class Database:
    def __init__(self, url):
        self.url = url
        self.address = url.render_as_string(hide_password=False)
        self.engine = sqlalchemy.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
        )

    def __repr__(self):
        return repr(self.url)

    def run(self, *statements):
        """Gives the last one's rows."""
        with self.engine.connect() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder. No test may leave anything in it."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROWPROOF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def shop(tmp_path):
    """Makes a database of an engine."""
    drops = []

    def make(engine):
        name = f"python_{uuid.uuid4().hex[:12]}"
        if engine == "sqlite":
            database = Database(sqlalchemy.URL.create("sqlite", database=str(tmp_path / f"{name}.db")))
        else:
            variable, driver, first = SERVERS[engine]
            server = Database(
                sqlalchemy.make_url(os.environ[variable]).set(drivername=driver, database=first)
            )
            server.run(f"CREATE DATABASE {name}")
            drops.append(
                (server, f"DROP DATABASE {name}" + (" WITH (FORCE)" if engine == "postgres" else ""))
            )
            database = Database(server.url.set(database=name))
        database.run(*ORDERS)
        return database

    yield make
    for server, statement in drops:
        server.run(statement)


@pytest.fixture
def drifted(shop):
    """Two SQLite databases. The second lacks order 1, has changed order 2, and has an extra order 4."""
    source, target = shop("sqlite"), shop("sqlite")
    target.run(
        "DELETE FROM orders WHERE id = 1",
        "UPDATE orders SET status = '<b>late</b>' WHERE id = 2",
        "INSERT INTO orders VALUES (4, 'new', 1)",
    )
    return source, target
