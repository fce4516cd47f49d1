"""Comparisons, their options and their reports."""

import pickle
import tracemalloc
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest

import rowproofdb


def test_a_report_gives_the_verdict_the_counts_and_the_rows(shop):
    source, target = shop("postgres"), shop("mariadb")
    assert rowproofdb.assert_identical(source.address, target.address).verdict == "identical"

    target.run("DELETE FROM orders WHERE id = 1", "UPDATE orders SET total = 7.49 WHERE id = 2")
    report = rowproofdb.compare(source.address, target.address, tables=["orders"], exclude=["status"])
    [table] = report.tables
    assert (report.verdict, table.source_rows, table.missing, table.changed) == ("different", 3, 1, 1)
    assert {cause.kind for cause in table.explanations} == {"missing", "changed"}
    assert any("status" in part for part in report.not_compared)
    missing, changed = sorted(report.differences(), key=lambda difference: difference.key["id"])
    assert (missing.kind, repr(missing.source), missing.target) == (
        "missing",
        "{'id': 1, 'total': Decimal('6.00')}",
        None,
    )
    assert (changed.columns, changed.target["total"]) == (["total"], Decimal("7.49"))
    assert list(report.differences("orders", "changed")) == [changed]
    assert not report.differences(kind="extra")
    for mistake in ({"table": "order"}, {"kind": "lost"}):
        with pytest.raises(rowproofdb.Error):
            report.differences(**mistake)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(report)


VALUES = {
    "postgres": [
        ("bigint", "-9223372036854775808", -(2**63)),
        (
            "numeric",
            "123456789012345678901234567890.000000001",
            Decimal("123456789012345678901234567890.000000001"),
        ),
        ("double precision", "0.1", 0.1),
        ("double precision", "-Infinity", float("-inf")),
        ("real", "0.1", 0.10000000149011612),
        ("boolean", "true", True),
        ("text", "0x00 \u2028\n", "0x00 \u2028\n"),
        ("bytea", "\\x00ff", b"\0\xff"),
        ("date", "2026-03-01", date(2026, 3, 1)),
        ("date", "infinity", "infinity"),
        ("time", "23:59:01.5", time(23, 59, 1, 500_000)),
        ("timestamp", "2026-03-01 02:00:00.25", datetime(2026, 3, 1, 2, 0, 0, 250_000)),
        ("timestamp", "12026-03-01 00:00", "+12026-03-01T00:00:00"),
        ("timestamptz", "2026-03-01 03:00+01", datetime(2026, 3, 1, 2, tzinfo=timezone.utc)),
        ("interval", "2 days -0.5 seconds", timedelta(days=2, seconds=-0.5)),
        ("interval", "1 month", "P1M"),
        ("uuid", str(UUID(int=7)), UUID(int=7)),
        ("jsonb", '{"a": 1.10}', '{"a": 1.10}'),
        ("date[]", "{{2026-03-01,NULL}}", [[date(2026, 3, 1), None]]),
    ],
    "mariadb": [
        ("bigint unsigned", "18446744073709551615", 2**64 - 1),
        ("time", "-838:59:59", -timedelta(hours=838, minutes=59, seconds=59)),
        ("date", "0000-00-00", "0000-00-00"),
    ],
}


@pytest.mark.parametrize("engine", VALUES)
def test_values_are_exact_and_of_pythons_types(shop, engine):
    source, target, cases = shop(engine), shop(engine), VALUES[engine]
    columns = ", ".join(f"c{at} {kind}" for at, (kind, _, _) in enumerate(cases))
    create = f"CREATE TABLE edge (id integer PRIMARY KEY, {columns})"
    target.run(create)
    literals = ", ".join(f"'{literal}'" for _, literal, _ in cases)
    lenient = ["SET sql_mode = ''"] if engine == "mariadb" else []
    source.run(*lenient, create, f"INSERT INTO edge VALUES (1, {literals})")

    differences = rowproofdb.compare(source.url, target.url, "edge").differences()
    [difference], expected = differences, [1, *(value for _, _, value in cases)]
    assert list(map(repr, difference.source.values())) == list(map(repr, expected))
    assert len(differences.to_pandas()) == len(differences.to_polars()) == 1


def test_differences_become_frames_without_losing_a_digit(shop):
    source, target = shop("sqlite"), shop("sqlite")
    create = "CREATE TABLE big (id integer PRIMARY KEY, n integer, mixed, price, wide)"
    source.run(
        create,
        "INSERT INTO big VALUES (1, 9007199254740993, 0.5, 6, 0.5), (2, NULL, x'ff', 7.5, 9007199254740993)",
    )
    target.run(create)
    report = rowproofdb.compare(source.url, target.url)

    table = report.differences().to_arrow().sort_by("key.id")
    assert table.column_names[:6] == ["table", "kind", "columns", "key.id", "source.n", "target.n"]
    assert table["source.mixed"].to_pylist() == ["0.5", "0xff"]
    assert table["source.price"].to_pylist() == [6, 7.5]
    assert table["source.wide"].to_pylist() == ["0.5", "9007199254740993"]
    assert report.differences().to_pandas()["source.n"].dropna().tolist() == [9007199254740993]
    assert report.differences().to_polars()["source.n"].drop_nulls().to_list() == [9007199254740993]
    assert report.differences("orders").to_pandas().shape == (0, 3)


def test_differences_are_read_in_bounded_memory(shop):
    source, target = shop("sqlite"), shop("sqlite")
    source.run(
        "WITH RECURSIVE n(id) AS (SELECT 10 UNION ALL SELECT id + 1 FROM n WHERE id < 4009) "
        "INSERT INTO orders SELECT id, hex(zeroblob(2000)), 1 FROM n"
    )
    tracemalloc.start()
    try:
        differences = rowproofdb.compare(source.url, target.url, no_store=True).differences()
        size = sum(len(one.source["status"]) for one, other in zip(differences, differences) if one == other)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == 16_000_000 and peak < 4_000_000


def test_a_failed_assertion_and_a_notebook_show_the_report(drifted):
    with pytest.raises(AssertionError) as raised:
        rowproofdb.assert_identical(*(side.url for side in drifted))
    text = str(raised.value)
    assert "source 'paid'  target '<b>late</b>'" in text and "missing  id=1" in text
    assert "\x1b" not in text
    assert str(pickle.loads(pickle.dumps(raised.value))) == text
    assert [entry.name for entry in raised.traceback.filter(raised)] == [raised.traceback[0].name]
    page = raised.value.report._repr_html_()
    assert "&lt;b&gt;late&lt;/b&gt;" in page and "<b>" not in page


def test_no_difference_in_rows_is_not_enough_to_pass(shop):
    source, target = shop("sqlite"), shop("sqlite")
    source.run("CREATE TABLE lost (id integer)")
    with pytest.raises(rowproofdb.NotIdentical) as raised:
        rowproofdb.assert_identical(source.url, target.url)
    assert not raised.value.report.differences()


def test_options_take_pythons_values_and_keep_text_as_it_is(drifted):
    source, target = (side.url for side in drifted)
    drifted[1].run("UPDATE orders SET total = 7.5000001, status = 'paid' WHERE id = 2")
    where = "-- a comment\nid IN (2, 3) AND status <> '${HOME}\\'"
    common = {"max_query_time": timedelta(seconds=30), "exclude": [], "key": ("id",), "threads": None}
    report = rowproofdb.compare(source, target, where=where, output=Path("-r.html"), **common)
    assert [difference.key for difference in report.differences()] == [{"id": 2}]
    assert "${HOME}" in Path("-r.html").read_text()
    rowproofdb.assert_identical(source, target, {"orders": {"where": where, "tolerance": {"total": 1e-6}}})
    again = rowproofdb.compare(source, target, from_=report.id, redact=True)
    assert [difference.source["status"] for difference in again.differences()] == ["#"]


def test_only_the_last_pass_gives_differences(drifted):
    for side in drifted:
        side.run("CREATE TABLE same (id integer)")
    report = rowproofdb.compare(*(side.url for side in drifted), passes=2, pass_delay=0)
    assert [(table.table, table.verdict) for table in report.tables] == [
        ("orders", "different"),
        ("same", "identical"),
    ]
    assert len(list(report.differences())) == 3


@pytest.mark.parametrize(
    ("mistake", "message", "help"),
    [
        ({"exlude": ["a"]}, "`exlude` is not an option", "`exclude`"),
        ({"table": "orders"}, "`table` is not an option", "`tables`"),
        ({"tables": []}, "`tables` is empty", "leave it out"),
        ({"columns": []}, "`columns` is empty", "leave it out"),
        ({"mode": "row"}, "`mode` cannot take", "rows"),
        ({"force": True}, "a comparison takes no --force", "leave it out"),
        ({"tables": "order"}, "order", "orders"),
    ],
)
def test_a_mistake_is_an_error_with_its_help(drifted, mistake, message, help):
    with pytest.raises(rowproofdb.Error) as raised:
        rowproofdb.compare(*(side.url for side in drifted), **mistake)
    error = pickle.loads(pickle.dumps(raised.value))
    assert message in error.message and help in error.help
    assert str(error) == f"{error.message}\nhelp: {error.help}"


def test_structure_gives_what_the_target_lost(shop):
    source, target = shop("postgres"), shop("postgres")
    source.run("CREATE INDEX by_status ON orders (status)")
    report = rowproofdb.structure(source.url, target.url)
    [lost] = report.structure
    assert (report.verdict, lost.object, lost.kind, lost.name) == (
        "different",
        "index",
        "missing",
        "by_status",
    )
    target.run(lost.statement)
    assert rowproofdb.structure(source.url, target.url).verdict == "identical"


def test_a_job_file_runs_each_of_its_targets(drifted, shop):
    (source, drifting), good = drifted, shop("sqlite")
    for side in (source, drifting, good):
        side.run("CREATE TABLE same (id integer)")
    Path("job.toml").write_text(f"""
        source = "{source.url.database}"
        target = [{{ name = "bad", address = "{drifting.url.database}" }}, {{ name = "good", address = "{good.url.database}" }}]
        variables = {{ least = 0 }}
        defaults = {{ where = "id > ${{least}}" }}
    """)
    report = rowproofdb.run("job.toml", variables={"least": 2})
    assert (report.verdict, report.id) == ("different", None)
    found = {name: [it.key for it in own.differences()] for name, own in report.targets.items()}
    assert found == {"bad": [{"id": 4}], "good": []}
    assert [table.table for table in rowproofdb.run("job.toml", "same", target="bad").tables] == ["same"]
    with pytest.raises(rowproofdb.Error, match="cannot be laid over"):
        rowproofdb.run("job.toml", where="id = 3")

    Path(drifting.url.database).unlink()
    with pytest.raises(rowproofdb.Error, match=r"^bad: ") as raised:
        rowproofdb.run("job.toml")
    assert raised.value.report.targets["good"].verdict == "identical"
