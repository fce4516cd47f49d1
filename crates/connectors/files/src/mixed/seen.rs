//! Which kinds of value a column holds.

use rowproof_model::{Type, Value};

use super::Cell;
use crate::csv::evidence::Content;

const TEXT: u8 = 1;
/// Those that fit 64 bits, and are written without a point.
const INTEGERS: u8 = 1 << 1;
const DECIMALS: u8 = 1 << 2;
const BOOLEANS: u8 = 1 << 3;
const DATES: u8 = 1 << 4;
const TIMESTAMPS: u8 = 1 << 5;
const TIMES: u8 = 1 << 6;
const NESTED: u8 = 1 << 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen(u8);

impl Seen {
    #[inline]
    pub fn see(&mut self, cell: Cell<'_>) {
        self.0 |= match cell {
            Cell::Null => 0,
            Cell::Text(_) => TEXT,
            Cell::Number(text) if str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_ok()) => {
                INTEGERS
            }
            Cell::Nested(_) => NESTED,
            Cell::Other(Value::Bool(_)) => BOOLEANS,
            Cell::Other(Value::Date(_)) => DATES,
            Cell::Other(Value::Timestamp(_)) => TIMESTAMPS,
            Cell::Other(Value::Time(_)) => TIMES,
            Cell::Number(_) | Cell::Rounded(_) | Cell::Other(_) => DECIMALS,
        };
    }

    pub fn add(&mut self, other: Seen) {
        self.0 |= other.0;
    }

    pub fn is_nothing(self) -> bool {
        self.0 == 0
    }

    pub fn has_nested(self) -> bool {
        self.0 & NESTED != 0
    }

    pub fn has_dates(self) -> bool {
        self.0 & (DATES | TIMESTAMPS) != 0
    }

    /// The type that all the values have, with its name for people, unless they are strings.
    pub(super) fn one_type(self) -> Option<(Type, &'static str)> {
        let are = |kinds: u8| self.0 != 0 && self.0 & !kinds == 0;
        Some(match () {
            () if are(INTEGERS) => (Type::signed(64), "whole numbers"),
            () if are(INTEGERS | DECIMALS) => (Type::Decimal { limits: None }, "numbers"),
            () if are(BOOLEANS) => (Type::Boolean, "booleans"),
            () if are(DATES) => (Type::Date, "dates"),
            () if are(DATES | TIMESTAMPS) => (Type::Timestamp { digits: 6 }, "dates with times"),
            () if are(TIMES) => (Type::Time { digits: 6 }, "times"),
            () if are(NESTED) => (Type::Json, "arrays or objects"),
            () => return None,
        })
    }

    pub(super) fn content(self) -> Content {
        match self.one_type() {
            Some(_) => Content::OneType,
            None if self.0 & !TEXT == 0 => Content::Text,
            None => Content::Mixed,
        }
    }
}
