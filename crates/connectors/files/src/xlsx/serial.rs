//! Dates and times, which a sheet stores as a double that counts days.

use rowproof_model::{Date, DateTime, NANOS_PER_DAY, Time, Value};

/// In days since 1970.
const DECEMBER_30_1899: i64 = -25_569;
pub(super) const JANUARY_1_1904: i64 = -24_107;
/// 29 February 1900, which Excel takes for a day.
pub(super) const FALSE_LEAP_DAY: i64 = 60;
/// Beyond the year 9999, a spreadsheet shows no date.
const MOST_DAYS: f64 = 2_958_466.0;
/// What some writers print of a double.
const SHORT_DIGITS: i32 = 15;

/// A date, a timestamp, or a time if there is no whole day in it. `None` where the calendar has no such day.
pub(super) fn moment(serial: f64, is_1904: bool) -> Option<Value<'static>> {
    let (days, nanos) = days_and_nanos(serial)?;
    let first = match days {
        0 => return Some(Value::Time(Time(nanos))),
        _ if is_1904 => JANUARY_1_1904,
        FALSE_LEAP_DAY => return None,
        1..FALSE_LEAP_DAY => DECEMBER_30_1899 + 1,
        _ => DECEMBER_30_1899,
    };
    let date = Date::from_days(first + days);
    Some(if nanos == 0 { Value::Date(date) } else { Value::Timestamp(DateTime { date, nanos }) })
}

/// For a format such as `[h]:mm`, which counts on past midnight.
pub(super) fn duration(serial: f64) -> Option<Value<'static>> {
    let (days, nanos) = days_and_nanos(serial)?;
    Some(Value::Time(Time(days.checked_mul(NANOS_PER_DAY)?.checked_add(nanos)?)))
}

/// A double seldom holds a time exactly. It stands for a whole millisecond if it is as near to one as its writer could
/// come, and otherwise for the nearest microsecond.
fn days_and_nanos(serial: f64) -> Option<(i64, i64)> {
    let size = Some(serial.abs()).filter(|&size| size < MOST_DAYS)?;
    let is_short = format!("{serial:.*e}", SHORT_DIGITS as usize - 1).parse() == Ok(serial);
    let last_digit = if is_short { 10f64.powi(size.max(1.0).log10() as i32 + 1 - SHORT_DIGITS) } else { 0.0 };
    let slack = (last_digit / 2.0 + 1.5 * (size.next_up() - size)) * NANOS_PER_DAY as f64;
    let nanos = (serial - serial.floor()) * NANOS_PER_DAY as f64;
    let nearest = |unit: f64| (nanos / unit).round() * unit;
    let nanos = nearest(if (nearest(1e6) - nanos).abs() <= slack { 1e6 } else { 1e3 }) as i64;
    Some((serial.floor() as i64 + nanos / NANOS_PER_DAY, nanos % NANOS_PER_DAY))
}
