//! The causes that span a row's columns: swaps, and rows that missed an update.

use fastrand::Rng;

use super::*;
use Reason::{Stale, SwappedColumns, TimeShift, TimeZone, Unexplained, Whitespace};

#[test]
fn swapped_columns_are_found_and_can_be_paired_the_other_way() {
    let headings = [("first", "text"), ("last", "text")];
    let swapped =
        |n| vec![pair(format!("Ann {n}"), format!("Lee {n}")), pair(format!("Lee {n}"), format!("Ann {n}"))];
    let mut rows: Vec<_> = (0..10).map(swapped).collect();
    let found = explain(&headings, &rows);
    assert_eq!(counts(&found), [(1, SwappedColumns, 10), (2, SwappedColumns, 10)]);
    assert_eq!(found[0].text, "swapped with `last`");
    assert_eq!(explain_under(scope(found[1].option.as_ref().unwrap()), &headings, &rows), []);
    rows.extend((0..30).map(|n| vec![pair(n, n), pair(-n, -n)]));
    assert_eq!(explain(&headings, &rows)[0].option, None, "it would make most rows differ");
}

#[test]
fn values_that_moved_along_by_one_column_are_found() {
    let value = |n: i64, column: i64| n * 1009 + column % 3 * 77_777;
    let row = |n| (0..3).map(|column| pair(value(n, column), value(n, column + 1))).collect();
    let found = explain(&["a", "b", "c"].map(|name| (name, "bigint")), &Vec::from_iter((1..20).map(row)));
    let texts = ["b", "c", "a"].map(|name| format!("the target holds the source's `{name}`"));
    assert_eq!(Vec::from_iter(found.into_iter().map(|one| one.text)), texts);
}

/// `row` takes a row's number and its time, and gives the target's time, status and note.
fn orders(mut row: impl FnMut(i64, i64) -> (i64, &'static str, &'static str)) -> Vec<(usize, Reason, u64)> {
    let rows = (0..120).map(|n| {
        let at = NEW_YEAR + n * 3 * DAY + n * 17;
        let (held, status, note) = row(n, at);
        vec![
            pair(time(at), time(held)),
            pair(["paid", "sent", "void"][n as usize % 3], status),
            pair("ok", note),
        ]
    });
    let same_unless_new = |mut row: Vec<Pair>| {
        if row[1][1].is_empty() {
            row[1][1] = row[1][0].clone();
        }
        row
    };
    let headings = [("updated_at", "timestamp"), ("status", "text"), ("note", "text")];
    counts(&explain(&headings, &Vec::from_iter(rows.map(same_unless_new))))
}

#[test]
fn a_row_is_stale_if_its_clock_is_older_and_another_column_changed() {
    let random = &mut Rng::with_seed(1);
    let stale = [(1, Stale, 24), (2, Stale, 24)];
    assert_eq!(
        orders(|n, at| if n % 5 == 0 { (at - random.i64(1..DAY), "new", "ok") } else { (at, "", "ok") }),
        stale
    );
    assert_eq!(orders(|n, at| if n % 5 == 0 { (at - 3600, "new", "ok") } else { (at, "", "ok") }), stale);
    assert_eq!(orders(|n, at| if n % 5 == 0 { (NEW_YEAR - 5, "new", "ok") } else { (at, "", "ok") }), stale);
    let padded = orders(|n, at| if n % 5 == 0 { (at - DAY, "new", "ok ") } else { (at, "", "ok") });
    assert_eq!(padded, [stale[0], stale[1], (3, Whitespace, 24)]);
}

#[test]
fn a_clock_that_is_wrong_for_another_reason_makes_no_row_stale() {
    let random = &mut Rng::with_seed(1);
    let status = |n: i64| if n % 10 == 0 { ["a", "b", "c", "d"][n as usize / 10 % 4] } else { "" };
    assert_eq!(orders(|n, at| (at - 25_200, status(n), "ok")), [(1, TimeShift, 120), (2, Unexplained, 12)]);
    let zoned = orders(|n, at| (at + offset("America/Denver", at), status(n), "ok"));
    assert_eq!(zoned, [(1, TimeZone, 120), (2, Unexplained, 12)]);
    let noise = [(1, Unexplained, 120), (2, Unexplained, 12)];
    assert_eq!(orders(|n, at| (at + random.i64(-DAY..DAY), status(n), "ok")), noise);
    assert_eq!(orders(|n, at| (at - random.i64(1..DAY), status(n), "ok")), noise);
}

#[test]
fn times_that_moved_with_the_clock_make_no_row_stale() {
    let row = |n: i64| {
        let moved = |at: i64| pair(time(at), time(at - if n % 4 == 0 { 3 * DAY } else { 0 }));
        vec![moved(NEW_YEAR + n * 1000), moved(NEW_YEAR + n * 7000)]
    };
    let headings = [("created_at", "timestamp"), ("updated_at", "timestamp")];
    let found = explain(&headings, &Vec::from_iter((0..40).map(row)));
    assert_eq!(counts(&found), [(1, TimeShift, 10), (2, TimeShift, 10)]);
}

#[test]
fn rows_that_were_all_renumbered_have_no_other_cause() {
    // A row's neighbour is an hour older, which is no shift of its time.
    let values = |n: i64| [time(NEW_YEAR + n * 3600), format!("order {n}")];
    let row = |n| values(n).into_iter().zip(values(n - 1)).map(Pair::from).collect();
    let mut tables = tables(&[("at", "timestamp"), ("name", "text")], &Vec::from_iter((0..=40).map(row)));
    tables.source.rows.pop();
    tables.target.rows.remove(0);
    let (run, differences) = World::new(tables, Sides::default()).compare(&Request::default());
    let found = &run.tables[0].explanations;
    assert_eq!(
        counts(found),
        [(1, 39), (2, 39), (0, 1), (0, 1)].map(|(at, rows)| (at, Reason::Rekeyed, rows))
    );
    let (claims, mut picked) = (Claims::of(found), [0; 4]);
    differences.iter().flat_map(|one| claims.counting(one)).for_each(|at| picked[at] += 1);
    assert_eq!(picked, [39, 39, 1, 1]);
}
