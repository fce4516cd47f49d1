use rowproof_model::{Advice, Column, Date, Number, Order, Result, RowBuf, Type, Value};

use super::Filter;
use crate::file::Extent;

fn column(name: &str, kind: Type) -> Column {
    Column { name: name.to_owned(), loose: kind == Type::Other, kind, ..Column::default() }
}

/// Each of `values` of a column `c`, as `1` if it passes, `0` if not, and `E` for an error.
fn passing(sql: &str, kind: Type, advice: &Advice, values: &[Value<'_>]) -> Result<String> {
    let filter = Filter::new(sql, &[column("c", kind)], advice)?;
    let mark = |&value: &Value<'_>| match filter.passes(RowBuf::from_iter([value]).as_row()) {
        Ok(passes) => char::from(b'0' + u8::from(passes)),
        Err(_) => 'E',
    };
    Ok(values.iter().map(mark).collect())
}

#[track_caller]
fn check(kind: Type, advice: &Advice, values: &[Value<'_>], cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        match passing(sql, kind.clone(), advice, values) {
            Ok(marks) => assert_eq!(marks, *expected, "{sql}"),
            Err(error) => assert!(
                expected.len() > values.len() && error.to_string().contains(expected),
                "{sql}: {error}"
            ),
        }
    }
}

fn facing(partner: Column) -> Advice {
    Advice { partners: vec![partner], shares_filter: true, faces_database: true, ..Advice::default() }
}

#[test]
fn null_is_neither_equal_nor_unequal() {
    let values = [Value::integer(1), Value::integer(2), Value::Null];
    let cases = [
        ("c = 1", "100"),
        ("NOT c = 1", "010"),
        ("2 > `C` -- a comment", "100"),
        ("c != '1'", "010"),
        ("c IN (3, 2, NULL)", "010"),
        ("c NOT IN (2, 0)", "100"),
        ("c NOT IN (2, NULL)", "000"),
        ("c = NULL OR NOT (c <> NULL)", "000"),
        ("c IS NULL OR c = 1 AND c = 2", "001"),
        ("NOT (c > 5 AND NULL)", "110"),
        ("c NOT BETWEEN -1 AND 1.5 AND 1 = 1", "010"),
        ("(c = 1) IS NOT TRUE", "011"),
        ("(c = 1) IS FALSE", "010"),
        ("c AND \"c\" IS NOT NULL AND c <= c", "110"),
    ];
    check(Type::signed(32), &Advice::default(), &values, &cases);
}

#[test]
fn anything_else_is_refused_where_it_starts() {
    let deep = "(".repeat(100_000);
    let cases = [
        ("c LIKE 'a%'", "`LIKE`"),
        ("c + 1 = 2", "`+`"),
        ("abs(c) = 2", "`abs`"),
        ("c IN (SELECT 1)", "`SELECT`"),
        ("c = '1'::int", "`::`"),
        ("c = 1; DROP TABLE t", "`;`"),
        ("c = '1''", "`'1''`"),
        ("c = 1 AND", "ends too soon"),
        ("c = 1x", "not a number"),
        ("c = 'true'", "not a number"),
        ("c = \"paid\"", "no such column"),
        ("'c' = 'd'", "needs a column"),
        (&deep, "nested too deeply"),
    ];
    check(Type::signed(32), &Advice::default(), &[], &cases);
    check(
        Type::Json,
        &Advice::default(),
        &[Value::Null],
        &[("c IS NULL", "1"), ("c = '{}'", "only test for NULL")],
    );
}

#[test]
fn numbers_are_exact_and_floats_are_compared_as_floats() {
    let (alone, mut spares) = (Advice::default(), [const { String::new() }; 4]);
    let digits =
        ["-100000000000000000000.5", "0.00000000000000000001", "9007199254740993", "18446744073709551615"];
    let numbers = digits.iter().zip(&mut spares).map(|(text, spare)| Number::parse(text.as_bytes(), spare));
    let cases = [
        ("c > 9007199254740992", "0011"),
        ("c > 18446744073709551614.9", "0001"),
        ("c < -1e20", "1000"),
        ("c < -100000000000000000000.51", "0000"),
        ("c BETWEEN 0 AND 0.00000000000000000002", "0100"),
    ];
    let numbers = Vec::from_iter(numbers.flatten().map(Value::Number));
    check(Type::Decimal { limits: None }, &alone, &numbers, &cases);
    let floats = [0.1, -0.0, f64::INFINITY, f64::NAN].map(Value::Float64);
    check(Type::Float64, &alone, &floats, &[("c IN (0.1, 0)", "1100"), ("c > 1e308", "0011")]);
    let singles = [0.1, 0.25].map(Value::Float32);
    check(Type::Float32, &alone, &singles, &[("c < 0.25", "10"), ("c = 0.1", "single precision")]);
}

#[test]
fn times_are_in_utc_and_dates_have_no_time_of_day() {
    let (alone, day) = (Advice::default(), Date { year: 2024, month: 3, day: 1 });
    let instants = [0, 1].map(|nanos| Value::Instant(day.midnight().plus(nanos).unwrap()));
    let cases = [
        ("c > DATE '2024-03-01'", "01"),
        ("c = '2024-03-01T00:00:00Z'", "10"),
        ("c < TIMESTAMP '2024-03-01 00:00:00.000000001'", "10"),
        ("c > '2024-03-01 00:00:00+02'", "not a date"),
        ("c > '01/03/2024'", "not a date"),
        ("c > '2024-02-30'", "not a date"),
        ("c > 20240301", "not a date"),
    ];
    check(Type::Instant { digits: 9 }, &alone, &instants, &cases);
    let cases = [("c >= '2024-03-01 00:00:00'", "1"), ("c >= '2024-03-01 12:00:00'", "time of day")];
    check(Type::Date, &alone, &[Value::Date(day)], &cases);
    let as_text = facing(Column { loose: true, ..column("c", Type::Timestamp { digits: 6 }) });
    let cases = [("c >= '2024-03-01'", "11"), ("c > '2024-03-01'", "compared as text")];
    check(Type::Instant { digits: 9 }, &as_text, &instants, &cases);
    check(Type::signed(64), &facing(column("c", Type::Date)), &[], &[("c > 5", "on the other side")]);
}

#[test]
fn text_is_refused_where_a_database_may_collate_it_otherwise() {
    let values = ["paid", "Paid", "paid ", "páid", "open"].map(Value::text);
    let exact = [("c = 'paid'", "10000"), ("c < 'p'", "01001"), ("c = 1", "is not text")];
    check(Type::TEXT, &Advice::default(), &values, &exact);
    check(
        Type::TEXT,
        &facing(Column { order: Order::Canonical, ..column("c", Type::TEXT) }),
        &values,
        &exact,
    );
    let collated = [
        ("c = 'paid'", "1EEE0"),
        ("c NOT IN ('paid', 'Paid')", "00EE1"),
        ("c = 'paid' OR c IS NOT NULL", "11111"),
        ("c COLLATE \"C\" = 'paid'", "10000"),
        ("c < 'p' COLLATE utf8mb4_0900_bin", "01001"),
        ("c < 'p'", "another order"),
        ("c = 'a\\b'", "backslash"),
        ("c = 'a' COLLATE nocase", "`nocase`"),
    ];
    check(Type::TEXT, &facing(column("c", Type::TEXT)), &values, &collated);
}

#[test]
fn a_column_without_a_type_is_read_as_its_partner_or_as_the_literal() {
    let values = ["9", "010", "2024-03-01", "true"].map(Value::text);
    let cases = [
        ("c > 9", "01E0"),
        ("c", "11E1"),
        ("c >= '2024-03-01'", "EE1E"),
        ("c = '10'", "0000"),
        ("c > '9'", "has no type"),
    ];
    check(Type::Other, &Advice::default(), &values, &cases);
    check(Type::Other, &facing(column("c", Type::signed(32))), &values, &[("c = '10'", "01E0")]);
    check(Type::Other, &facing(column("c", Type::TEXT)), &values, &[("c = 10", "is not text")]);
}

fn random_filter(random: &mut fastrand::Rng, depth: u32) -> String {
    let (name, [one, other]) = (["a", "b"][random.usize(..2)], [(); 2].map(|()| random.i64(0..6)));
    let mut inner = || random_filter(&mut random.fork(), depth - 1);
    let inner = (depth > 0).then(|| (inner(), inner()));
    match (random.u8(..5), inner) {
        (0, Some((left, right))) => format!("({left}) AND ({right})"),
        (1, Some((left, right))) => format!("({left}) OR ({right})"),
        (2, Some((left, _))) => format!("NOT ({left})"),
        (3, Some((left, _))) => format!("({left}) IS NOT TRUE"),
        (0, _) => format!("{name} IS NULL"),
        (1, _) => format!("{name} IN ({one}, {other}{})", if random.bool() { ", NULL" } else { "" }),
        _ => format!("{name} {} {one}", ["=", "<>", "<", "<=", ">", ">="][random.usize(..6)]),
    }
}

#[test]
fn rows_are_skipped_only_if_none_passes() {
    let (mut random, mut skipped) = (fastrand::Rng::with_seed(1), 0);
    let columns = ["a", "b"].map(|name| column(name, Type::signed(32)));
    for _ in 0..3000 {
        let sql = random_filter(&mut random, 3);
        let filter = Filter::new(&sql, &columns, &Advice::default()).unwrap();
        let rows = [(); 3].map(|()| [(); 2].map(|()| Some(random.i64(-2..6)).filter(|&value| value >= 0)));
        let rows = &rows[random.usize(..3)..];
        let extent = |at: usize| {
            let values = rows.iter().filter_map(|row| row[at]);
            let bounds = values.clone().min().zip(values.max());
            Some(Extent {
                has_nulls: rows.iter().any(|row| row[at].is_none()),
                has_values: bounds.is_some(),
                bounds: bounds
                    .map(|(least, greatest)| [least, greatest].map(Value::integer).into_iter().collect()),
            })
        };
        if !filter.may_pass(extent) {
            skipped += 1;
            for row in rows {
                let tested = filter.columns.iter().map(|&at| row[at].map_or(Value::Null, Value::integer));
                assert!(!filter.passes(RowBuf::from_iter(tested).as_row()).unwrap(), "{sql} of {rows:?}");
            }
        }
    }
    assert!(skipped > 800, "{skipped}");
}

/// A filter that is accepted judges any value, and a piece that it skips has no row that passes.
#[test]
fn fuzzed_filters() {
    let samples = [
        "n NOT BETWEEN -1 AND 1.5e2 OR (\"f\" IN (0.25, NULL)) IS NOT TRUE -- c",
        "NOT (t COLLATE \"C\" < 'it''s é' AND `o` IS NULL) /* c */",
        "d >= DATE '2024-03-01' AND i < TIMESTAMP '2024-03-01 00:00:00.5' AND o > 9",
    ];
    let kinds =
        [Type::signed(64), Type::Float64, Type::TEXT, Type::Date, Type::Instant { digits: 9 }, Type::Other];
    let columns = Vec::from_iter(
        ["n", "f", "t", "d", "i", "o"].into_iter().zip(kinds).map(|(name, kind)| column(name, kind)),
    );
    let day = Date { year: 2024, month: 3, day: 1 };
    let values = [
        Value::integer(1),
        Value::Float64(0.25),
        Value::text("é"),
        Value::Date(day),
        Value::Instant(day.midnight()),
        Value::text("10"),
    ];
    let words = "( ) ' \" ` [ ] , -- /* */ NOT AND OR IN IS NULL TRUE BETWEEN COLLATE <> <= 1e999999999 -0. .5 n f t d i o";
    rowproof_testkit::fuzz::text(2000, &samples, words, |sql| {
        let Ok(filter) = Filter::new(sql, &columns, &Advice::default()) else { return false };
        let row = RowBuf::from_iter(filter.columns.iter().map(|&at| values[at]));
        let extent = |at: usize| {
            let bounds = (columns[at].kind != Type::Other).then(|| RowBuf::from_iter([values[at]; 2]));
            Some(Extent { has_nulls: false, has_values: true, bounds })
        };
        assert!(filter.may_pass(extent) || !filter.passes(row.as_row()).unwrap_or(false));
        true
    });
}
