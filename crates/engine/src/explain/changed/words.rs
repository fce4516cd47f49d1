//! Saying a claim in words.

use std::cmp::Reverse;

use bigdecimal::BigDecimal;
use rowproof_model::{Grouped, Side, Subject, Type, Value, counted};

use super::change::Change;
use super::claim::Claim;
use super::column::ColumnFacts;
use super::count::Count;
use super::record::only_value;
use super::times::{DAY, HOUR, MINUTE, SECOND};
use super::zones::ZoneShift;

/// The most characters of a value that are quoted.
const LONGEST_QUOTE: usize = 60;

/// The text, and the same without any row's value.
pub(super) fn describe(count: &Count, facts: &ColumnFacts, subject: &Subject) -> (String, String) {
    let held = count.sample.values.target.as_ref().map_or(Value::Null, |row| only_value(row.as_row()));
    let name = |at: usize| subject.columns.get(at).map_or("", |heading| heading.name.as_str());
    let rounded = if count.is_inexact { ", and one side is rounded" } else { "" };
    let text = match &count.claim {
        Claim::Unexplained => "no common cause".to_owned(),
        Claim::Rekeyed => "the target has the row under another key".to_owned(),
        Claim::Stale(stale) => format!("the target's row is an older version, by `{}`", name(stale.clock)),
        Claim::Zone(zone) => format!("{}{rounded}", zone_shift(zone, count)),
        Claim::Change(Change::Shifted(0)) => {
            "the same time in UTC, though not in the zone that was given".to_owned()
        }
        Claim::Change(Change::Shifted(shift)) => {
            format!("the target is {} {}{rounded}", duration(shift.abs()), direction(*shift))
        }
        Claim::Change(Change::Swapped(other)) => format!("swapped with `{}`", name(*other)),
        Claim::Change(Change::MovedFrom(other)) => {
            format!("the target holds the source's `{}`", name(*other))
        }
        Claim::Change(change) => describe_change(*change, facts),
    };
    let quoting = match count.claim {
        Claim::Change(Change::Constant(_)) => format!("replaced by {}", quote(held)),
        Claim::Change(Change::NullAs(_)) => format!("NULL became {}", quote(held)),
        Claim::Change(Change::ClampedToNines) => {
            format!("{text}, ±{}", held.to_string().trim_start_matches('-'))
        }
        Claim::Change(Change::ClampedMoment(1..)) => {
            let date = held.as_date_time().map(|moment| moment.date.to_string());
            format!("{text}, {}", date.unwrap_or_else(|| held.to_string().chars().take(10).collect()))
        }
        _ => text.clone(),
    };
    (quoting, text)
}

fn describe_change(change: Change, facts: &ColumnFacts) -> String {
    let how = |cut: bool| if cut { "cut" } else { "rounded" };
    let integer = |bits: u8, signed: bool| {
        format!("{} {bits}-bit integer", if signed { "a signed" } else { "an unsigned" })
    };
    let text = match change {
        Change::EmptyAsNull => "empty values became NULL",
        Change::ZeroDateAsNull => "zero dates became NULL",
        Change::NullAs(_) => "NULL became one value",
        Change::Constant(_) => "replaced by one value",
        Change::TrailingSpaces => "differs only in trailing spaces",
        Change::LineEndings => "differs only in line endings",
        Change::Whitespace => "differs only in white space",
        Change::UpperCased => "changed to upper case",
        Change::LowerCased => "changed to lower case",
        Change::Case => "differs only in case",
        Change::Composed => "the same text, in Unicode's composed form (NFC)",
        Change::Decomposed => "the same text, in Unicode's decomposed form (NFD)",
        Change::Canonical => "the same text, in another Unicode form",
        Change::Compatible => "the same text under Unicode's compatibility forms (NFKC)",
        Change::FourByteDropped => "4-byte characters, such as emoji, were dropped",
        Change::Dropped => "characters outside ASCII were dropped",
        Change::Unaccented => "letters lost their accents",
        Change::CutAtFourByte => "cut at the first 4-byte character",
        Change::Float { single: true } => "rounded to a single-precision float",
        Change::Float { single: false } => "rounded to a double-precision float",
        Change::ClampedToNines => "clamped to the column's limit",
        Change::ClampedFloat => "beyond the range of a single-precision float",
        Change::ClampedMoment(0) => "out of range, and stored as the zero date",
        Change::ClampedMoment(_) => "clamped to the limit of a type",
        Change::ClampedDuration => "clamped to the longest time that the type holds",
        Change::WrappedMoment => "wrapped round, as a 32-bit count of seconds does",
        Change::Scaled { digits: -1, exponent: 0, .. } => "the sign is reversed",
        Change::Mojibake { garbled, twice, written, read } => {
            let twice = if twice { ", twice" } else { "" };
            let side = if garbled == Side::Source { ", in the source" } else { "" };
            return format!("{written} that was read as {read}{twice}{side}");
        }
        Change::FourByteMarked(mark) => {
            return format!("4-byte characters, such as emoji, became {}", spell(mark));
        }
        Change::Marked(mark) => return format!("characters outside ASCII became {}", spell(mark)),
        Change::CutToCharacters(length) => return format!("cut to {}", counted(length, "character")),
        Change::CutToBytes(length) => return format!("cut to {}", counted(length, "byte")),
        Change::Narrowed => return format!("differs only by rounding to {}", narrower(facts)),
        Change::Places { cut, places: 0 } => return format!("{} to whole numbers", how(cut)),
        Change::Places { cut, places: places @ ..0 } => {
            let unit = 10u64.saturating_pow(places.unsigned_abs().into());
            return format!("{} to multiples of {}", how(cut), Grouped(unit));
        }
        Change::Places { cut, places } => {
            return format!("{} to {}", how(cut), counted(places.unsigned_abs().into(), "decimal place"));
        }
        Change::Digits(digits) => return format!("rounded to {digits} significant digits"),
        Change::Ticks { cut, tick: Reverse(tick) } => {
            return format!("{} to {}", how(cut), ticks(tick.into()));
        }
        Change::Clamped { bits, signed } => {
            return format!("clamped to the range of {}", integer(bits, signed));
        }
        Change::Wrapped { bits: Reverse(bits), signed } => {
            return format!("wrapped round to the range of {}", integer(bits, signed));
        }
        Change::Scaled { divided, digits, exponent } => {
            let factor = BigDecimal::from((digits, -i64::from(exponent))).to_plain_string();
            let factor = factor.parse().map_or(factor, |whole| Grouped(whole).to_string());
            return format!("{} by {factor}", if divided { "divided" } else { "multiplied" });
        }
        Change::Shifted(_) | Change::Swapped(_) | Change::MovedFrom(_) => "",
    };
    text.to_owned()
}

fn spell(mark: char) -> String {
    if matches!(mark, '?' | '¿') { format!("'{mark}'") } else { format!("U+{:04X}", u32::from(mark)) }
}

fn quote(value: Value<'_>) -> String {
    let text = match value {
        Value::Timestamp(_) | Value::Instant(_) => value.to_string().replace('T', " "),
        _ => value.to_string(),
    };
    let (start, rest) =
        text.split_at(text.char_indices().nth(LONGEST_QUOTE).map_or(text.len(), |(at, _)| at));
    let more = if rest.is_empty() { "" } else { "…" };
    if matches!(value, Value::Text(_)) { format!("'{start}{more}'") } else { format!("{start}{more}") }
}

/// What the narrower of the two columns holds.
fn narrower(facts: &ColumnFacts) -> String {
    let declared = || Side::BOTH.into_iter().filter_map(|side| facts.declared(side));
    let tick = |kind: &Type| match *kind {
        Type::Date => Some(DAY),
        Type::Time { digits } | Type::Timestamp { digits } | Type::Instant { digits } => {
            Some(10i128.pow(9u32.saturating_sub(digits.into())))
        }
        _ => None,
    };
    match declared().filter_map(tick).collect::<Vec<_>>()[..] {
        [source, target] => ticks(source.max(target)),
        _ if declared().any(|kind| *kind == Type::Float32) => "a single-precision float".to_owned(),
        _ => "the narrower type".to_owned(),
    }
}

fn ticks(tick: i128) -> String {
    match tick {
        DAY => "whole days".to_owned(),
        HOUR => "whole hours".to_owned(),
        MINUTE => "whole minutes".to_owned(),
        SECOND => "whole seconds".to_owned(),
        1_000_000 => "milliseconds".to_owned(),
        1000 => "microseconds".to_owned(),
        _ => format!("{} of a second", counted(9 - u64::from(tick.max(1).ilog10().min(9)), "decimal place")),
    }
}

fn direction(shift: i128) -> &'static str {
    if shift < 0 { "earlier" } else { "later" }
}

/// `5 hours 30 minutes`.
fn duration(nanos: i128) -> String {
    let whole = [(nanos / DAY, "day"), (nanos % DAY / HOUR, "hour"), (nanos % HOUR / MINUTE, "minute")];
    let whole =
        whole.into_iter().filter(|(count, _)| *count > 0).map(|(count, unit)| counted(count as u64, unit));
    let seconds = Some(nanos % MINUTE).filter(|&rest| rest > 0).map(|rest| {
        let seconds = BigDecimal::from((rest as i64, 9)).normalized().to_plain_string();
        format!("{seconds} second{}", if rest == SECOND { "" } else { "s" })
    });
    whole.chain(seconds).collect::<Vec<_>>().join(" ")
}

/// `the target is 7 or 6 hours earlier, as America/Denver is from UTC`.
fn zone_shift(ZoneShift { zone, local }: &ZoneShift, count: &Count) -> String {
    let mut shifts: Vec<i128> = count.shifts.iter().copied().collect();
    let (mut ahead, mut behind) = (zone.name.as_str(), "UTC");
    if *local == Side::Source {
        // So that standard time still comes first.
        shifts.reverse();
        (ahead, behind) = (behind, ahead);
    }
    let amount = |shifts: &[i128]| {
        let hours: Vec<_> =
            shifts.iter().map(|shift| (shift.abs() as f64 / HOUR as f64).to_string()).collect();
        let (unit, last) =
            (if hours == ["1"] { "hour" } else { "hours" }, shifts.last().copied().unwrap_or(0));
        format!("{} {unit} {}", hours.join(" or "), direction(last))
    };
    let amounts: Vec<_> = shifts.chunk_by(|one, next| (*one < 0) == (*next < 0)).map(amount).collect();
    format!("the target is {}, as {ahead} is from {behind}", amounts.join(" or "))
}
