//! Clues in two dates or times. An instant counts as its time in UTC, and text as the time that it spells.

use std::cmp::Reverse;

use rowproof_model::{Date, DateTime, NANOS_PER_DAY, NANOS_PER_SECOND, Sides, Time, Type, Value};

use super::change::{Change, Clues, width};
use crate::rule::parse_moment;

pub(super) const SECOND: i128 = NANOS_PER_SECOND as i128;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = NANOS_PER_DAY as i128;

/// What times are rounded to, from the coarsest. A position here is a `Clues::closeness`.
pub(super) const TICKS: [i128; 13] =
    [DAY, HOUR, MINUTE, SECOND, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];

/// The first and last days of common types, as year, month and day.
const FIRST_DAYS: [(i32, u8, u8); 7] =
    [(1, 1, 1), (1000, 1, 1), (1677, 9, 21), (1753, 1, 1), (1900, 1, 1), (1901, 12, 13), (1970, 1, 1)];
const LAST_DAYS: [(i32, u8, u8); 7] =
    [(2038, 1, 19), (2079, 6, 6), (2106, 2, 7), (2149, 6, 6), (2262, 4, 11), (2299, 12, 31), (9999, 12, 31)];

/// 838:59:59, the longest time of day that some engines hold.
const LONGEST_TIME: i128 = 839 * HOUR - SECOND;

fn moment(value: Value<'_>) -> Option<DateTime> {
    match value {
        Value::Text(text @ [b'0'..=b'9', _, _, _, b'-', ..]) => {
            parse_moment(str::from_utf8(text).ok()?)?.as_date_time()
        }
        other => other.as_date_time(),
    }
}

fn since_1970(moment: DateTime) -> Option<i128> {
    Some(i128::from(moment.date.days()?) * DAY + i128::from(moment.nanos))
}

/// Both values in nanoseconds since 1970, if they are on the calendar.
pub(super) fn instants(values: Sides<Value<'_>>) -> Option<Sides<i128>> {
    Some(Sides { source: since_1970(moment(values.source)?)?, target: since_1970(moment(values.target)?)? })
}

/// How far the target's time is behind the source's.
pub(super) fn lag(values: Sides<Value<'_>>) -> Option<i128> {
    instants(values).map(|times| times.source - times.target)
}

/// Whether two times that are about `shift` apart differ by a fraction of a second as well.
pub(super) fn is_inexact(values: Sides<Value<'_>>, shift: i128) -> bool {
    let times = instants(values).or_else(|| times_of_day(values));
    times.is_some_and(|times| (times.target - times.source - shift) % SECOND != 0)
}

fn times_of_day(values: Sides<Value<'_>>) -> Option<Sides<i128>> {
    let (Value::Time(Time(source)), Value::Time(Time(target))) = (values.source, values.target) else {
        return None;
    };
    Some(Sides { source: source.into(), target: target.into() })
}

/// `declared` is the target's type.
pub(super) fn observe(values: Sides<Value<'_>>, declared: Option<&Type>, clues: &mut Clues) {
    if let Some(times) = times_of_day(values) {
        find_rounding(times, clues);
        if times.target.abs() / SECOND * SECOND == LONGEST_TIME && times.source / times.target >= 1 {
            clues.plain(Change::ClampedDuration);
        }
        // A clock goes round, so 02:00 and 19:00 are 7 hours apart.
        let is_clock = times.all(|time| (0..DAY).contains(time));
        let shift = shift(times);
        let shift = if is_clock { (shift + DAY / 2).rem_euclid(DAY) - DAY / 2 } else { shift };
        return clues.weigh(Change::Shifted(shift), false, 0, 0);
    }
    let (Some(source), Some(target)) = (moment(values.source), moment(values.target)) else { return };
    find_overflow(Sides { source, target }, declared, clues);
    let (Some(source), Some(target)) = (since_1970(source), since_1970(target)) else { return };
    let times = Sides { source, target };
    find_rounding(times, clues);
    if source != target && (source - target) % (SECOND << 32) == 0 {
        clues.plain(Change::WrappedMoment);
    }
    // The same time can differ only as text, or because `--time-zone` reads one side in another zone.
    let is_instant = values.map(|value| matches!(value, Value::Instant(_)));
    if source != target || is_instant.source != is_instant.target {
        clues.weigh(Change::Shifted(shift(times)), false, 0, 0);
    }
}

/// The position in `TICKS` of the coarsest that divides `time`.
fn precision(time: i128) -> usize {
    let within_day = time.rem_euclid(DAY) as i64;
    TICKS.iter().position(|&tick| within_day % tick as i64 == 0).unwrap_or_default()
}

/// How much later the target is. If that is whole minutes but for digits that one side lacks, it is those minutes.
fn shift(times: Sides<i128>) -> i128 {
    let exact = times.target - times.source;
    let minutes = (exact + MINUTE / 2).div_euclid(MINUTE) * MINUTE;
    let tick = TICKS[precision(times.source).min(precision(times.target))].min(SECOND);
    if minutes != 0 && (exact - minutes).abs() < tick { minutes } else { exact }
}

fn find_rounding(times: Sides<i128>, clues: &mut Clues) {
    let gap = (times.source - times.target).abs();
    let Some(closeness) = TICKS.iter().rposition(|&tick| gap < tick).filter(|_| gap > 0) else { return };
    clues.closeness = Some(closeness as i8);
    let last_place = TICKS[precision(times.source)];
    for &tick in TICKS.get(precision(times.target)..=closeness).unwrap_or_default() {
        // Few days or hours are near enough to be a random value's.
        let bits = if tick >= HOUR { 5 } else { 14 };
        let near_bits = if gap > last_place { width((tick / last_place / 2) as u128) } else { 0 };
        for (cut, holds) in [(false, 2 * gap <= tick), (true, times.target < times.source)] {
            if holds {
                clues.weigh(Change::Ticks { cut, tick: Reverse(tick as i64) }, false, bits, near_bits);
            }
        }
    }
}

fn find_overflow(Sides { source, target }: Sides<DateTime>, declared: Option<&Type>, clues: &mut Clues) {
    let Date { year, month, day } = target.date;
    if target.date == Date::ZERO {
        // A 32-bit count of seconds, where zero stands for any time that it cannot hold.
        let is_beyond = since_1970(source).is_some_and(|time| !(SECOND..SECOND << 31).contains(&time));
        if is_beyond && matches!(declared, Some(Type::Instant { .. })) {
            clues.plain(Change::ClampedMoment(year));
        }
        return;
    }
    let is_first = source.date < target.date && FIRST_DAYS.contains(&(year, month, day));
    let is_last = source.date > target.date && LAST_DAYS.contains(&(year, month, day));
    if (is_first && source.date != Date::ZERO) || is_last {
        let is_last_second = since_1970(target).is_some_and(|time| time / SECOND == i32::MAX.into());
        clues.weigh(Change::ClampedMoment(year), is_last_second || source.date.is_infinite(), 12, 0);
    }
}
