//! Dates and times, including those that no calendar has: zero dates, 30 February and the infinities.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

/// Days from 1 March of year 0 to 1970-01-01. Counting years from March puts the leap day last.
const DAYS_TO_EPOCH: i64 = 719_468;
const DAYS_PER_400_YEARS: i64 = 146_097;

/// A date as the database holds it, in the proleptic Gregorian calendar. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Date {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

impl Date {
    pub const ZERO: Date = Date { year: 0, month: 0, day: 0 };
    pub const INFINITY: Date = Date { year: i32::MAX, month: 0, day: 0 };
    pub const NEGATIVE_INFINITY: Date = Date { year: i32::MIN, month: 0, day: 0 };

    /// The date `days` after 1970-01-01, for any `days` within a billion years.
    #[inline(always)]
    pub fn from_days(days: i64) -> Date {
        let days = days.saturating_add(DAYS_TO_EPOCH);
        let (era, day) = (days.div_euclid(DAYS_PER_400_YEARS), days.rem_euclid(DAYS_PER_400_YEARS) as u32);
        let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
        let day = day - (365 * year + year / 4 - year / 100);
        let from_march = (5 * day + 2) / 153;
        let next_year = from_march >= 10;
        Date {
            year: (era * 400 + i64::from(year) + i64::from(next_year)) as i32,
            month: if next_year { from_march - 9 } else { from_march + 3 } as u8,
            day: (day - (153 * from_march + 2) / 5 + 1) as u8,
        }
    }

    /// Days since 1970-01-01, or `None` for a date that is not on the calendar.
    pub fn days(self) -> Option<i64> {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
        let day = (153 * ((i64::from(self.month) + 9) % 12) + 2) / 5 + i64::from(self.day) - 1;
        let days = era * DAYS_PER_400_YEARS + 365 * year + year / 4 - year / 100 + day - DAYS_TO_EPOCH;
        (Date::from_days(days) == self).then_some(days)
    }

    pub fn is_infinite(self) -> bool {
        self == Date::INFINITY || self == Date::NEGATIVE_INFINITY
    }

    pub fn midnight(self) -> DateTime {
        DateTime { date: self, nanos: 0 }
    }
}

/// A date and a time of day. The infinities are those of `Date`, at midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DateTime {
    pub date: Date,
    /// Since midnight.
    pub nanos: i64,
}

impl DateTime {
    /// The moment `nanos` later. `None` if that leaves a day that is not on the calendar.
    pub fn plus(self, nanos: i64) -> Option<DateTime> {
        let nanos = self.nanos.checked_add(nanos)?;
        let date = match nanos.div_euclid(NANOS_PER_DAY) {
            0 => self.date,
            days => Date::from_days(self.date.days()? + days),
        };
        Some(DateTime { date, nanos: nanos.rem_euclid(NANOS_PER_DAY) })
    }

    /// The time that has passed since `earlier`. Zero if that is later, as when a clock was set back.
    pub fn since(self, earlier: DateTime) -> Duration {
        let days = self.date.days().zip(earlier.date.days()).map_or(0, |(later, earlier)| later - earlier);
        let nanos =
            days.saturating_mul(NANOS_PER_DAY).saturating_add(self.nanos.saturating_sub(earlier.nanos));
        Duration::from_nanos(nanos.try_into().unwrap_or(0))
    }

    /// Without its fraction of a second.
    pub fn cut_to_second(self) -> DateTime {
        DateTime { nanos: self.nanos - self.nanos % NANOS_PER_SECOND, ..self }
    }
}

/// A time of day in nanoseconds. Some engines let it be negative, or longer than a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

/// A length of time whose three parts do not convert into each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// ISO 8601. Years outside 0 to 9999 carry a sign.
impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Date { year, month, day } = *self;
        match *self {
            Date::INFINITY => f.write_str("infinity"),
            Date::NEGATIVE_INFINITY => f.write_str("-infinity"),
            _ if (0..=9999).contains(&year) => write!(f, "{year:04}-{month:02}-{day:02}"),
            _ => write!(f, "{year:+05}-{month:02}-{day:02}"),
        }
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.date.is_infinite() {
            self.date.fmt(f)
        } else {
            write!(f, "{}T{}", self.date, Time(self.nanos))
        }
    }
}

/// `HH:MM:SS`, with a fraction that has no trailing zeros.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, nanos) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        let seconds = nanos / 1_000_000_000;
        write!(f, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        write_fraction(f, nanos % 1_000_000_000)
    }
}

/// An ISO 8601 duration that keeps the three parts apart: `P1M2DT3.5S`.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("P")?;
        for (count, unit) in [(self.months, 'M'), (self.days, 'D')] {
            if count != 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        if self.micros == 0 && *self != Interval::default() {
            return Ok(());
        }
        let (sign, micros) = (if self.micros < 0 { "-" } else { "" }, self.micros.unsigned_abs());
        write!(f, "T{sign}{}", micros / 1_000_000)?;
        write_fraction(f, micros % 1_000_000 * 1000)?;
        f.write_str("S")
    }
}

fn write_fraction(f: &mut fmt::Formatter<'_>, mut nanos: u64) -> fmt::Result {
    if nanos == 0 {
        return Ok(());
    }
    let mut width = 9;
    while nanos.is_multiple_of(10) {
        nanos /= 10;
        width -= 1;
    }
    write!(f, ".{nanos:0width$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_dates_convert_both_ways() {
        for (days, text) in
            [(0, "1970-01-01"), (11_016, "2000-02-29"), (-719_528, "0000-01-01"), (-719_529, "-0001-12-31")]
        {
            assert_eq!(Date::from_days(days).to_string(), text);
        }
        for days in (-3_000_000..3_000_000).step_by(97) {
            assert_eq!(Date::from_days(days).days(), Some(days));
        }
    }

    #[test]
    fn dates_off_the_calendar_have_no_day_number() {
        let leap = Date { year: 1900, month: 2, day: 29 };
        for date in [Date::ZERO, Date::INFINITY, Date::NEGATIVE_INFINITY, leap, Date { month: 13, ..leap }] {
            assert_eq!(date.days(), None, "{date}");
        }
    }

    #[test]
    fn the_time_between_two_moments_crosses_midnight_and_is_never_negative() {
        let earlier = DateTime { date: Date { year: 2024, month: 2, day: 29 }, nanos: NANOS_PER_DAY - 1 };
        let later = earlier.plus(1_500_000_000).unwrap();
        assert_eq!(
            (later.since(earlier), earlier.since(later)),
            (Duration::from_millis(1500), Duration::ZERO)
        );
        assert_eq!(later.cut_to_second().to_string(), "2024-03-01T00:00:01");
    }

    #[test]
    fn times_print_without_trailing_zeros() {
        assert_eq!(Time(-3_020_399_500_000_000).to_string(), "-838:59:59.5");
        assert_eq!(Interval { months: 1, days: -2, micros: -1500 }.to_string(), "P1M-2DT-0.0015S");
        assert_eq!(Interval::default().to_string(), "PT0S");
    }
}
