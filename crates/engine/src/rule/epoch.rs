//! Times that are stored as a count from 1970, in a unit that the user names.

use std::str::FromStr;

use rowproof_model::{Date, DateTime, NANOS_PER_DAY, Number, RowBuf, Type, Value, worded};

use super::numbers::Numeric;

/// Further from 1970 than any engine's dates go.
const MAX_DAYS: u64 = 1 << 32;

worded! {
    /// The unit of a time that is stored as a number since 1970.
    pub enum EpochUnit {
        Days = "days",
        Seconds = "s",
        Millis = "ms",
        Micros = "us",
        Nanos = "ns",
    }
}

impl EpochUnit {
    fn nanos(self) -> i64 {
        match self {
            Self::Days => NANOS_PER_DAY,
            Self::Seconds => 1_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1000,
            Self::Nanos => 1,
        }
    }

    /// The nanoseconds between neighbouring times that a column of such counts can hold.
    pub(super) fn tick(self, kind: &Type) -> i64 {
        let places = match *kind {
            _ if self == Self::Days => 0,
            Type::Decimal { limits: Some((_, scale)) } => scale.clamp(0, 9).unsigned_abs(),
            Type::Decimal { limits: None } | Type::Float32 | Type::Float64 => 9,
            _ => 0,
        };
        (self.nanos() / 10i64.pow(places)).max(1)
    }

    /// The time that a number, or the text of one, stands for: a date for whole days, and otherwise an instant.
    pub(super) fn moment(self, count: Value<'_>) -> Option<Value<'static>> {
        let mut spare = String::new();
        let count = match count {
            Value::Number(number) => number,
            Value::Text(text) => Number::parse(text, &mut spare)?,
            Value::Float32(_) | Value::Float64(_) => {
                Number::parse(Numeric::of(count)?.digits(true).as_bytes(), &mut spare)?
            }
            _ => return None,
        };
        let units = match count.as_scaled() {
            Some((units, _)) => i128::from(units),
            None => count.to_string().replace('.', "").parse().ok()?,
        };
        let one = 10i128.checked_pow(count.scale().try_into().ok()?)?;
        let nanos = units.checked_mul(self.nanos().into()).filter(|nanos| nanos % one == 0)? / one;
        let days = i64::try_from(nanos.div_euclid(NANOS_PER_DAY.into())).ok()?;
        let date = (days.unsigned_abs() < MAX_DAYS).then(|| Date::from_days(days))?;
        Some(match nanos.rem_euclid(NANOS_PER_DAY.into()) as i64 {
            0 if self == Self::Days => Value::Date(date),
            nanos => Value::Instant(DateTime { date, nanos }),
        })
    }

    /// A row of the one number that stands for `moment`. Days are counted whole.
    pub(super) fn count(self, moment: DateTime) -> Option<RowBuf> {
        let (days, mut row) = (i128::from(moment.date.days()?), RowBuf::new());
        let nanos = days * i128::from(NANOS_PER_DAY) + i128::from(moment.nanos);
        match self {
            Self::Days => row.push_decimal(days, 0),
            _ => row.push_decimal(nanos, self.nanos().ilog10() as _),
        }
        Some(row)
    }
}

impl FromStr for EpochUnit {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Self::from_word(word).ok_or_else(|| "the unit is one of days, s, ms, us and ns".to_owned())
    }
}
