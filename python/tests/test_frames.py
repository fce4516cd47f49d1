"""Frames as sides."""

from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import duckdb
import pandas
import polars
import pyarrow
import pytest

import rowproofdb

ORDERS = {"id": [1, 2, 3], "status": ["paid", "paid", "open"], "total": [6.0, 7.5, None]}


def relation(table):
    return duckdb.connect().from_arrow(table)


FRAMES = {
    "pandas": pandas.DataFrame,
    "pandas with a named index": lambda rows: pandas.DataFrame(rows).set_index("id"),
    "pandas with its index as a column too": lambda rows: pandas.DataFrame(rows).set_index("id", drop=False),
    "pandas with two levels": lambda rows: pandas.DataFrame(rows).set_index(["status", "id"]),
    "pandas out of order": lambda rows: pandas.DataFrame(rows).iloc[[2, 0, 1]],
    "polars": polars.DataFrame,
    "duckdb": lambda rows: relation(pyarrow.table(rows)),
    "reader": lambda rows: pyarrow.table(rows).to_reader(max_chunksize=2),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_frame_is_either_side_and_takes_the_tables_name(shop, scratch, make):
    database = shop("sqlite").url
    rowproofdb.assert_identical(database, make(ORDERS), "orders")

    report = rowproofdb.compare(make({**ORDERS, "status": ["paid", "lost", "open"]}), database, "orders")
    assert [(it.table, it.key, it.columns) for it in report.differences()] == [
        ("orders", {"id": 2}, ["status"])
    ]
    assert str(scratch) not in str(report)


def test_a_frame_pairs_with_a_table_of_any_name_or_with_another_frame(shop):
    database, frame = shop("postgres"), pyarrow.table(ORDERS)
    database.run("CREATE SCHEMA sales", 'CREATE TABLE sales."../Odd.name" AS SELECT * FROM orders')
    database.run("CREATE TABLE sales.orders AS SELECT * FROM orders WHERE id < 3")
    rowproofdb.assert_identical(frame, database.url, 'sales."../Odd.name"', key="id")
    rowproofdb.assert_identical(database.url, frame, "orders=mine")
    assert rowproofdb.compare(frame, database.url, "sales.orders").tables[0].missing == 1
    assert rowproofdb.compare(database.url, frame, "sales.orders").tables[0].extra == 1
    rowproofdb.assert_identical(frame, polars.DataFrame(ORDERS), key="id")
    for tables in (None, "*", ["orders", "sales.orders"]):
        with pytest.raises(rowproofdb.Error, match="a frame is one table"):
            rowproofdb.compare(frame, database.url, tables)


def test_an_index_that_holds_values_is_never_dropped():
    def daily(day):
        return pandas.DataFrame({"n": [1]}, index=[datetime(2026, 3, day)])

    with pytest.raises(rowproofdb.Error, match="index holds values"):
        rowproofdb.compare(daily(1), daily(2))
    assert rowproofdb.compare(daily(1).rename_axis("day"), daily(2).rename_axis("day")).verdict == "different"
    with pytest.raises(rowproofdb.Error, match="both called `n`"):
        rowproofdb.compare(daily(1).rename_axis("n"), daily(1).rename_axis("n"))


def objects(*cells):
    return pandas.DataFrame({"v": pandas.Series(cells, dtype=object)})


NOON = datetime(2026, 3, 1, 12)

CHANGED_BY_ARROW = {
    "a time among dates": objects(NOON.date(), NOON),
    "a time among categories": objects(NOON.date(), NOON).astype("category"),
    "a time in a list of dates": objects([NOON.date(), NOON]),
    "a zone on some times": objects(NOON, NOON.replace(tzinfo=timezone.utc)),
    "a number among times": objects(NOON, 5),
    "nanoseconds": objects(pandas.Timestamp(1)),
    "a time of day's zone": objects(time(12, tzinfo=timezone.utc)),
    "text among bytes": objects("a", b"b"),
    "structs with other keys": objects({"a": NOON}, {"b": NOON}),
    "periods": pandas.DataFrame({"v": pandas.period_range("2026-03", periods=1, freq="M")}),
    "Polars' objects": polars.DataFrame({"v": polars.Series([UUID(int=7)], dtype=polars.Object)}),
}


@pytest.mark.parametrize("frame", CHANGED_BY_ARROW.values(), ids=CHANGED_BY_ARROW)
def test_a_column_that_arrow_would_change_is_refused(frame):
    with pytest.raises(rowproofdb.Error, match=r"column `v` holds .* which Arrow would change"):
        rowproofdb.compare(frame, frame)


def test_duckdbs_own_types_are_taken_only_without_loss():
    for value, text in [("[(2::uhugeint ** 127)::uhugeint]", None), ("'101'::bit", "101")]:
        connection, query = duckdb.connect(), f"SELECT {value} AS v"
        with pytest.raises(rowproofdb.Error, match="arrow_lossless_conversion"):
            rowproofdb.compare(connection.sql(query), objects(text))
        connection.execute("SET arrow_lossless_conversion = true")
        rowproofdb.assert_identical(connection.sql(query), objects(text or [Decimal(2**127)]))


def test_the_objects_that_a_driver_gives_are_compared_and_written_as_they_are(shop):
    source, target = shop("postgres"), shop("postgres")
    create = "CREATE TABLE t (id integer PRIMARY KEY, doc jsonb, days date[], n numeric, at timestamptz)"
    target.run(create)
    source.run(
        create,
        """INSERT INTO t VALUES (1, '{"a": 1}', '{2026-03-01,NULL}', 1.5, '2026-10-25 01:30Z'),
        (2, '[{"b": "é"}, 2]', '{}', 3, '2026-03-01 12:00Z'), (3, NULL, NULL, NULL, NULL)""",
    )
    repeated = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    rows = [
        (1, {"a": 1}, [date(2026, 3, 1), None], Decimal("1.5"), repeated),
        (2, [{"b": "é"}, 2], [], 3, NOON.replace(tzinfo=timezone.utc)),
        (3, float("nan"), None, pandas.NA, pandas.NaT),
    ]
    frame = pandas.DataFrame(rows[::-1], columns=["id", "doc", "days", "n", "at"], dtype=object)
    report = rowproofdb.assert_identical(frame, source.url, "t")
    with pytest.raises(rowproofdb.Error, match="a frame is not kept"):
        rowproofdb.repair(frame, source.url, "t", from_=report.id)
    rowproofdb.repair(frame, target.url, "t", apply=True)
    assert target.run("SELECT * FROM t ORDER BY id") == source.run("SELECT * FROM t ORDER BY id")
    assert frame["doc"][2] == {"a": 1}


def test_a_stream_that_was_read_or_that_breaks_gives_no_verdict():
    table = pyarrow.table(ORDERS)
    empty, spent = table.slice(0, 0), table.to_reader()
    spent.read_all()
    with pytest.raises(rowproofdb.Error, match="gave no rows"):
        rowproofdb.compare(spent, empty)
    rowproofdb.assert_identical(empty, empty)

    def batches():
        yield from table.to_batches()
        raise RuntimeError("the producer broke")

    with pytest.raises(rowproofdb.Error, match="the producer broke"):
        rowproofdb.compare(pyarrow.RecordBatchReader.from_batches(table.schema, batches()), table)
    with pytest.raises(rowproofdb.Error, match="cannot save the DataFrame"):
        rowproofdb.compare(pandas.DataFrame({"a": [1, "one"]}), table)


def test_a_repair_deletes_nothing_for_a_frame_that_may_lack_rows(shop):
    database, table = shop("sqlite"), pyarrow.table(ORDERS)
    before, begun = database.run("SELECT * FROM orders"), table.to_reader(max_chunksize=1)
    begun.read_next_batch()
    other = table.to_reader(max_chunksize=1)
    other.read_next_batch()
    for source, reason in [
        (begun, "partly read"),
        (relation(other), "partly read"),
        (table.slice(0, 0), "is empty"),
    ]:
        with pytest.raises(rowproofdb.Error, match=reason):
            rowproofdb.repair(source, database.url, "orders", apply=True)
    rowproofdb.repair(begun, database.url, "orders", apply=True, only=["missing", "changed"])
    assert database.run("SELECT * FROM orders") == before
    with pytest.raises(rowproofdb.Error, match="a frame cannot be repaired"):
        rowproofdb.repair(database.url, table, "orders", apply=True)
