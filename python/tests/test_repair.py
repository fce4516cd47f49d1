"""Repairs, and taking them back."""

import pandas
import pytest

import rowproofdb

ROWS = "SELECT id, status FROM orders ORDER BY id"


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "sqlite"])
def test_a_repair_writes_only_when_told_and_can_be_undone(shop, engine):
    target = shop(engine)
    before, frame = target.run(ROWS), pandas.DataFrame({"id": [2, 3, 4], "status": ["sent", "open", "new"]})
    frame["total"] = [7.5, None, 1]

    preview = rowproofdb.repair(frame, target.engine, "orders")
    assert {(it.kind, it.key["id"]) for it in preview.differences()} == {
        ("extra", 1),
        ("changed", 2),
        ("missing", 4),
    }
    with pytest.raises(rowproofdb.Error, match="True or False"):
        rowproofdb.repair(frame, target.engine, "orders", apply="false")
    assert (preview.verdict, preview.repairs[0].action, target.run(ROWS)) == ("different", "preview", before)

    report = rowproofdb.repair(frame, target.engine, "orders", apply=True)
    assert (report.verdict, report.repairs[0].changed.done) == ("identical", 1)
    assert target.run(ROWS) == [(2, "sent"), (3, "open"), (4, "new")]

    assert rowproofdb.undo(report, target=target.engine).verdict == "identical"
    assert target.run(ROWS) == before


def test_a_row_that_cannot_be_written_is_given_with_its_reason(shop):
    source, target = shop("sqlite"), shop("postgres")
    source.run("INSERT INTO orders VALUES (7, 'a status that is too long to fit', 1)")
    report = rowproofdb.repair(source.url, target.url, apply=True)
    [failure] = report.failures()
    assert (report.verdict, failure.key) == ("different", {"id": 7})
    assert "status" in failure.reason and failure.help
