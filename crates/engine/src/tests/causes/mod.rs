//! The causes of changed columns: planted ones are counted exactly, random damage has none, and options do as they say.

mod examples;
mod mixtures;
mod noise;
mod rows;

use rowproof_model::{
    Column, DateTime, Difference, Explanation, Index, Kind, NANOS_PER_SECOND, Reason, RowBuf, RunResult,
    Sides, Table, TableName, Time, Type, Value,
};

use super::World;
use super::memory::{SCHEMA, Stored};
use super::pairings::Storing;
use crate::explain::Claims;
use crate::rule::parse_moment;
use crate::{Request, Scope};

/// In place of a value's text.
const NULL: &str = "∅";

/// The texts of a source's value and the target's.
type Pair = [String; 2];

/// A column's name, and its type on each side: `real`, or `decimal>real`.
type Heading = (&'static str, &'static str);

fn pair(source: impl ToString, target: impl ToString) -> Pair {
    [source.to_string(), target.to_string()]
}

/// So many seconds after 1970.
fn time(seconds: i64) -> String {
    let start = DateTime { date: rowproof_model::Date::from_days(0), nanos: 0 };
    start.plus(seconds * NANOS_PER_SECOND).unwrap().to_string()
}

/// The first second of 2024, and the seconds in a day.
const NEW_YEAR: i64 = 1_704_067_200;
const DAY: i64 = 86_400;

fn offset(zone: &str, seconds: i64) -> i64 {
    let zone = jiff::tz::TimeZone::get(zone).unwrap();
    zone.to_offset(jiff::Timestamp::from_second(seconds).unwrap()).seconds().into()
}

fn kind(name: &str) -> Type {
    match name {
        "text" => Type::TEXT,
        "varchar(5)" => Type::Text { padded: false, max_chars: Some(5) },
        "char(5)" => Type::Text { padded: true, max_chars: Some(5) },
        "bytes" => Type::Bytes,
        "json" => Type::Json,
        "bigint" => Type::signed(64),
        "tinyint" => Type::signed(8),
        "unsigned" => Type::unsigned(16),
        "decimal" => Type::Decimal { limits: None },
        "decimal(5,2)" => Type::Decimal { limits: Some((5, 2)) },
        "real" => Type::Float32,
        "double" => Type::Float64,
        "date" => Type::Date,
        "time" => Type::Time { digits: 6 },
        "timestamp" => Type::Timestamp { digits: 6 },
        "timestamp(0)" => Type::Timestamp { digits: 0 },
        "instant" => Type::Instant { digits: 6 },
        other => panic!("{other}"),
    }
}

fn push(kind: &Type, text: &str, row: &mut RowBuf) {
    let moment = || parse_moment(text).unwrap().as_date_time().unwrap();
    row.push(match kind {
        _ if text == NULL => Value::Null,
        Type::Integer { .. } | Type::Decimal { .. } => {
            return assert!(row.push_number(text.as_bytes()), "{text}");
        }
        Type::Text { .. } => match text.strip_prefix("0x") {
            Some(digits) => return row.push(Value::Text(&hex::decode(digits).unwrap())),
            None => Value::text(text),
        },
        Type::Json => Value::Json(text.as_bytes()),
        Type::Float32 => Value::Float32(text.parse().unwrap()),
        Type::Float64 => Value::Float64(text.parse().unwrap()),
        Type::Date => Value::Date(moment().date),
        Type::Time { .. } => Value::Time(Time(text.parse::<i64>().unwrap() * NANOS_PER_SECOND)),
        Type::Timestamp { .. } => Value::Timestamp(moment()),
        Type::Instant { .. } => Value::Instant(moment()),
        _ => Value::Bytes(text.as_bytes()),
    });
}

/// Each row has a pair for each heading, and gets its position as its key.
fn tables(headings: &[Heading], rows: &[Vec<Pair>]) -> Sides<Stored> {
    Sides { source: 0, target: 1 }.map(|side| {
        let column = |&(name, kinds): &Heading| {
            let (source, target) = kinds.split_once('>').unwrap_or((kinds, kinds));
            let mut column =
                Column { kind: kind([source, target][side]), ..Storing::Text.column(name.to_owned(), true) };
            if source != target {
                column.digest_forms = [].into();
            }
            column
        };
        let columns: Vec<_> = headings.iter().map(column).collect();
        let row = |(id, pairs): (usize, &Vec<Pair>)| {
            let mut row = RowBuf::from_iter([Value::integer(id as i64)]);
            columns.iter().zip(pairs).for_each(|(column, pair)| push(&column.kind, &pair[side], &mut row));
            row
        };
        let rows: Vec<_> = rows.iter().enumerate().map(row).collect();
        let table = Table {
            name: TableName { schema: SCHEMA.to_owned(), name: "t".to_owned() },
            columns: [Storing::Integer.column("id".to_owned(), false)].into_iter().chain(columns).collect(),
            indexes: vec![Index { columns: vec![0], primary: true, unique: true, sequential: true }],
            rows: Some(rows.len() as u64),
            ..Table::default()
        };
        Stored { table, rows }
    })
}

/// The explanations, after checking that each one's claim picks its count of differences, the first being its sample, and
/// that together they pick each changed value once.
#[track_caller]
fn checked((mut run, mut differences): (RunResult, Vec<Difference>)) -> Vec<Explanation> {
    assert_eq!(run.all_errors().next(), None);
    let stored = serde_json::to_string(&run.tables.remove(0).explanations).unwrap();
    let explanations: Vec<Explanation> = serde_json::from_str(&stored).unwrap();
    let (claims, mut picked) = (Claims::of(&explanations), vec![Vec::new(); explanations.len()]);
    differences.sort_by(|one, other| one.order.cmp(&other.order));
    for difference in &differences {
        let counting = claims.counting(difference);
        let columns: Vec<_> = counting.iter().filter_map(|&at| explanations[at].column).collect();
        assert_eq!((difference.kind, &columns), (Kind::Changed, &difference.columns));
        counting.into_iter().for_each(|at| picked[at].push(difference.row().split_at(1).0));
    }
    for (explanation, keys) in explanations.iter().zip(picked) {
        let sample = explanation.sample.as_ref().unwrap().key.as_row();
        assert_eq!((explanation.rows, Some(&sample)), (keys.len() as u64, keys.first()), "{explanation:?}");
    }
    explanations
}

#[track_caller]
fn explain_under(scope: Scope, headings: &[Heading], rows: &[Vec<Pair>]) -> Vec<Explanation> {
    let world = World::new(tables(headings, rows), Sides::default());
    checked(world.compare(&Request { scope, ..Request::default() }))
}

#[track_caller]
fn explain(headings: &[Heading], rows: &[Vec<Pair>]) -> Vec<Explanation> {
    explain_under(Scope::default(), headings, rows)
}

/// Each explanation's column, cause and count.
fn counts(explanations: &[Explanation]) -> Vec<(usize, Reason, u64)> {
    explanations.iter().map(|one| (one.column.unwrap(), one.cause, one.rows)).collect()
}

/// The scope that `options` ask for.
fn scope(options: &str) -> Scope {
    let mut scope = Scope::default();
    for option in options.split("--").skip(1).map(str::trim) {
        let (flag, value) = option.split_once([' ', '=']).unwrap_or((option, ""));
        let [left, right] = value.split_once('=').map_or([value, ""], Into::into).map(str::to_owned);
        match flag {
            "trim" => scope.trim.push(left),
            "allow-rounding" => scope.allow_rounding.push(left),
            "time-zone" => scope.time_zone = Some(left),
            "tolerance" => scope.tolerances.push((Some(left), right)),
            "map" => scope.renamed.push(Sides { source: left, target: right }),
            "empty-is-null" => scope.empty_is_null = true,
            "zero-date-is-null" => scope.zero_date_is_null = true,
            other => panic!("{other}"),
        }
    }
    scope
}
