//! The text in which drivers give times, UUIDs and bytes. `None` is for text of any other form.

use rowproof_model::{Date, DateTime, Interval, NANOS_PER_SECOND, Time};

fn skip(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// One to eighteen digits.
fn digits(text: &mut &[u8]) -> Option<i64> {
    let (digits, rest) = text.split_at(text.iter().take(18).take_while(|byte| byte.is_ascii_digit()).count());
    *text = rest;
    (!digits.is_empty()).then(|| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
}

fn part(text: &mut &[u8], separator: &[u8], most: u8) -> Option<u8> {
    skip(text, separator).then(|| u8::try_from(digits(text)?).ok().filter(|part| *part <= most))?
}

fn sign(text: &mut &[u8]) -> i64 {
    if !skip(text, b"+") && skip(text, b"-") { -1 } else { 1 }
}

/// `H:MM:SS[.F]`, in nanoseconds.
fn clock(text: &mut &[u8]) -> Option<i128> {
    let (hours, minutes, seconds) = (digits(text)?, part(text, b":", 59)?, part(text, b":", 61)?);
    let mut nanos = 0;
    if skip(text, b".") {
        let before = text.len();
        let fraction = i128::from(digits(text)?) * 1_000_000_000;
        let unit = 10i128.pow((before - text.len()) as u32);
        nanos = (fraction % unit == 0).then_some(fraction / unit)?;
    }
    Some((i128::from(hours) * 3600 + i128::from(minutes) * 60 + i128::from(seconds)) * 1_000_000_000 + nanos)
}

pub(super) fn time(mut text: &[u8]) -> Option<Time> {
    let nanos = sign(&mut text).checked_mul(clock(&mut text)?.try_into().ok()?)?;
    text.is_empty().then_some(Time(nanos))
}

/// A date, with or without a time. One with an offset is moved to UTC.
pub(super) fn moment(text: &[u8]) -> Option<DateTime> {
    let (mut text, is_bc) = match text.trim_ascii() {
        b"infinity" => return Some(Date::INFINITY.midnight()),
        b"-infinity" => return Some(Date::NEGATIVE_INFINITY.midnight()),
        text => text.strip_suffix(b" BC").map_or((text, false), |text| (text, true)),
    };
    let text = &mut text;
    let is_negative = sign(text) < 0;
    // A shorter year may be a day, in a format of the session's own.
    text.get(..4).filter(|year| year.iter().all(u8::is_ascii_digit))?;
    let year = i32::try_from(digits(text)?).ok()?;
    let year = if is_bc || is_negative { 1 - year } else { year };
    let date = Date { year, month: part(text, b"-", 12)?, day: part(text, b"-", 31)? };
    let has_time = skip(text, b" ") || skip(text, b"T");
    let moment = DateTime { date, nanos: if has_time { clock(text)?.try_into().ok()? } else { 0 } };
    if matches!(*text, b"" | b"Z") { Some(moment) } else { moment.plus(-offset(text.trim_ascii_start())?) }
}

fn offset(mut text: &[u8]) -> Option<i64> {
    text.first().filter(|first| b"+-".contains(first))?;
    let (sign, mut seconds) = (sign(&mut text), i64::from(part(&mut text, b"", 23)?) * 3600);
    for unit in [60, 1] {
        seconds += if text.is_empty() { 0 } else { i64::from(part(&mut text, b":", 59)?) * unit };
    }
    text.is_empty().then_some(sign * seconds * NANOS_PER_SECOND)
}

/// PostgreSQL's `1 year -2 mons +3 days 04:05:06.5`. DuckDB writes `months`.
pub(super) fn interval(mut text: &[u8]) -> Option<Interval> {
    match text {
        b"infinity" => return Some(Interval { months: i32::MAX, days: i32::MAX, micros: i64::MAX }),
        b"-infinity" => return Some(Interval { months: i32::MIN, days: i32::MIN, micros: i64::MIN }),
        _ => {}
    }
    let (text, mut months, mut days, mut micros) = (&mut text, 0i128, 0, 0);
    while !text.is_empty() {
        let sign = i128::from(sign(text));
        if text.contains(&b' ') {
            let count = sign * i128::from(digits(text)?);
            match [&b" year"[..], b" mon", b" day"].iter().position(|unit| skip(text, unit))? {
                0 => months += 12 * count,
                1 => months += count,
                _ => days += count,
            }
            skip(text, b"th");
            skip(text, b"s");
            skip(text, b" ");
        } else {
            micros = sign * clock(text)? / 1000;
        }
    }
    Some(Interval {
        months: months.try_into().ok()?,
        days: days.try_into().ok()?,
        micros: micros.try_into().ok()?,
    })
}

/// Hyphens and braces are passed over.
pub(super) fn hex(text: &[u8]) -> Option<Vec<u8>> {
    hex::decode(Vec::from_iter(text.iter().copied().filter(|byte| !b"-{}".contains(byte)))).ok()
}
