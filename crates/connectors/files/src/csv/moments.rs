//! Dates and times as people and spreadsheets spell them. What is not read here, such as a zero date or a year
//! BC, stays text, which the comparison reads as databases print it.

use rowproof_model::{Date, DateTime, NANOS_PER_SECOND, Time, Value};
use serde::{Deserialize, Serialize};

const MONTHS: &str = "january february march april may june july august september october november december";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub const ALL: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

    pub fn named(word: &str) -> Option<DateOrder> {
        ["dmy", "mdy", "ymd"].iter().position(|name| *name == word).map(|at| DateOrder::ALL[at])
    }

    pub fn words(self) -> &'static str {
        match self {
            DateOrder::Dmy => "day first",
            DateOrder::Mdy => "month first",
            DateOrder::Ymd => "year first",
        }
    }
}

#[derive(Clone, Copy)]
enum Part {
    Digits { value: i32, count: usize },
    Month(i32),
}

/// A date's three parts in the order of their writing, and what follows them.
#[derive(Clone, Copy)]
pub(crate) struct Spelled {
    parts: [Part; 3],
    nanos: Option<i64>,
    /// In nanoseconds ahead of UTC.
    offset: Option<i64>,
}

impl Spelled {
    pub fn parse(text: &[u8]) -> Option<Spelled> {
        let mut rest = Rest(text);
        let parts = match rest.part()? {
            Part::Digits { value, count: 8 } => {
                [(value / 10_000, 4), (value / 100 % 100, 2), (value % 100, 2)]
                    .map(|(value, count)| Part::Digits { value, count })
            }
            first => [first, rest.next_part()?, rest.next_part()?],
        };
        let mut spelled = Spelled { parts, nanos: None, offset: None };
        if !rest.0.is_empty() {
            rest.eat(&[", ", " ", "T"]).then_some(())?;
            spelled.nanos = Some(rest.clock()?);
        }
        if !rest.0.is_empty() {
            spelled.offset = Some(rest.zone()?);
        }
        rest.0.is_empty().then_some(spelled)
    }

    /// The order, where the spelling leaves only one.
    pub fn own_order(&self) -> Option<DateOrder> {
        match self.parts {
            [Part::Digits { count: 4, .. }, ..] => Some(DateOrder::Ymd),
            [Part::Month(_), ..] => Some(DateOrder::Mdy),
            [_, Part::Month(_), Part::Digits { count: 4, .. }] => Some(DateOrder::Dmy),
            _ => None,
        }
    }

    pub fn has_short_year(&self) -> bool {
        !self.parts.iter().any(|part| matches!(part, Part::Digits { count: 4, .. }))
    }

    pub fn has_time(&self) -> bool {
        self.nanos.is_some()
    }

    pub fn has_zone(&self) -> bool {
        self.offset.is_some()
    }

    /// Two digits stand for one of the hundred years from `first_year`.
    pub fn read(&self, order: DateOrder, first_year: i32) -> Option<Value<'static>> {
        let [year, month, day] = match (order, self.parts) {
            (DateOrder::Dmy, [day, month, year])
            | (DateOrder::Mdy, [month, day, year])
            | (DateOrder::Ymd, [year, month, day]) => [year, month, day],
        };
        let year = match year {
            Part::Digits { value, count: 4 } => value,
            Part::Digits { value, count: 2 } => first_year + (value - first_year).rem_euclid(100),
            _ => return None,
        };
        let (Part::Month(month) | Part::Digits { value: month, count: 1..=2 }) = month else { return None };
        let Part::Digits { value: day, count: 1..=2 } = day else { return None };
        let date = Date { year, month: month as u8, day: day as u8 };
        let is_real = (1..=12).contains(&month) && ((1..=28).contains(&day) || date.days().is_some());
        match (self.nanos.map(|nanos| DateTime { date, nanos }), self.offset) {
            _ if !is_real => None,
            (None, _) => Some(Value::Date(date)),
            (Some(local), None) => Some(Value::Timestamp(local)),
            (Some(local), Some(offset)) => local.plus(-offset).map(Value::Instant),
        }
    }
}

/// Only a spelling that starts as `2024-03-01` does.
#[inline]
pub(crate) fn iso_moment(text: &[u8]) -> Option<Value<'static>> {
    let (&[a, b, c, d, b'-', e, f, b'-', g, h], rest) = text.split_first_chunk::<10>()? else { return None };
    let digits = [a, b, c, d, e, f, g, h].map(|digit| digit.wrapping_sub(b'0'));
    if digits.iter().any(|&digit| digit > 9) {
        return None;
    }
    let [century, year, month, day] = [0, 2, 4, 6].map(|at| digits[at] * 10 + digits[at + 1]);
    let date = Date { year: i32::from(century) * 100 + i32::from(year), month, day };
    if rest.is_empty() && (1..=12).contains(&month) && (1..=28).contains(&day) {
        return Some(Value::Date(date));
    }
    if rest.is_empty() {
        date.days().map(|_| Value::Date(date))
    } else {
        Spelled::parse(text)?.read(DateOrder::Ymd, 0)
    }
}

/// A time of day, on either clock.
pub(crate) fn time(text: &[u8]) -> Option<Time> {
    let mut rest = Rest(text);
    rest.clock().filter(|_| rest.0.is_empty()).map(Time)
}

/// The text that is still to be read.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline]
    fn eat(&mut self, choices: &[&str]) -> bool {
        let after = |choice: &&str| {
            let (start, rest) = self.0.split_at_checked(choice.len())?;
            start.eq_ignore_ascii_case(choice.as_bytes()).then_some(rest)
        };
        choices.iter().find_map(after).map(|rest| self.0 = rest).is_some()
    }

    /// Their value and their count.
    #[inline]
    fn digits(&mut self, most: usize) -> Option<(i32, usize)> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        (count > 0)
            .then(|| (digits.iter().fold(0, |value, digit| value * 10 + i32::from(digit - b'0')), count))
    }

    fn sixtieths(&mut self) -> Option<i64> {
        self.digits(2).filter(|&(value, count)| count == 2 && value < 60).map(|(value, _)| value.into())
    }

    #[inline]
    fn part(&mut self) -> Option<Part> {
        if let Some((value, count)) = self.digits(8) {
            return Some(Part::Digits { value, count });
        }
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        self.0 = rest;
        let is_named = |month: &str| {
            word.len() >= 3
                && month.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        MONTHS.split(' ').position(is_named).map(|at| Part::Month(at as i32 + 1))
    }

    #[inline]
    fn next_part(&mut self) -> Option<Part> {
        self.eat(&["-", "/", ". ", ".", ", ", " "]).then(|| self.part())?
    }

    fn clock(&mut self) -> Option<i64> {
        let hour = i64::from(self.digits(2)?.0);
        let (minute, mut nanos) = (self.eat(&[":"]).then(|| self.sixtieths())??, 0);
        if self.eat(&[":"]) {
            nanos = self.sixtieths()? * NANOS_PER_SECOND;
            if self.eat(&[".", ","]) {
                let (value, count) = self.digits(9)?;
                nanos += i64::from(value) * 10i64.pow(9 - count as u32);
            }
        }
        let hour = match () {
            () if self.eat(&[" AM", "AM", "\u{202f}AM"]) => (1..=12).contains(&hour).then_some(hour % 12)?,
            () if self.eat(&[" PM", "PM", "\u{202f}PM"]) => {
                (1..=12).contains(&hour).then_some(hour % 12 + 12)?
            }
            () => (hour < 24).then_some(hour)?,
        };
        Some((hour * 60 + minute) * 60 * NANOS_PER_SECOND + nanos)
    }

    fn zone(&mut self) -> Option<i64> {
        self.eat(&[" "]);
        if self.eat(&["Z", "UTC", "GMT"]) {
            return Some(0);
        }
        let sign = if self.eat(&["-"]) { -1 } else { self.eat(&["+"]).then_some(1)? };
        let hours = self.sixtieths().filter(|&hours| hours < 24)?;
        let minutes = if self.eat(&[":"]) || !self.0.is_empty() { self.sixtieths()? } else { 0 };
        Some(sign * (hours * 60 + minutes) * 60 * NANOS_PER_SECOND)
    }
}
