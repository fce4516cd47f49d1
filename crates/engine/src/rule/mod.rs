//! What equal means for one pair of columns.
//!
//! A value is first *read* (text may be converted to the other side's type), then *normalized* (padding is trimmed, and
//! stand-ins for NULL become NULL), and then either judged against the other side's or turned into key bytes.

mod array_text;
mod cause;
mod choose;
mod convert;
mod epoch;
mod fit;
#[cfg(test)]
mod fuzz;
mod json;
mod json_tokens;
mod judge;
mod key;
mod notation;
mod numbers;
mod probe;
mod rows;
mod time_form;
mod time_text;

#[cfg(test)]
mod tests;

use bigdecimal::BigDecimal;
use jiff::tz::TimeZone;
use rowproof_model::{Date, DateTime, RowBuf, Side, Sides, Value, unpadded};

pub(crate) use cause::{Cause, epoch_advice, unseen_rounding};
pub(crate) use choose::Allowances;
use convert::Conversion;
pub use epoch::EpochUnit;
pub(crate) use fit::is_same_as_stored;
pub(crate) use json::sorted_json;
pub(crate) use judge::{Judgement, Leniency};
pub(crate) use key::{push_plain, write_plain_key};
pub(crate) use probe::is_searchable;
pub(crate) use rows::RowRules;
pub(crate) use time_form::TimeForm;
pub(crate) use time_text::moment as parse_moment;

/// A distance within which numbers count as equal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tolerance {
    pub distance: BigDecimal,
    /// A tolerance that names no column leaves integers and decimals exact.
    pub floats_only: bool,
}

/// How numbers are spelled in a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum KeyNumbers {
    #[default]
    Exact,
    Double,
    Single,
}

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// For the plan: "as UUIDs".
    description: &'static str,
    conversions: Sides<Option<Conversion>>,
    /// The sides whose text may be the other side's bytes in hex.
    spells_hex: Sides<bool>,
    /// The sides whose text loses its trailing spaces.
    trims: Sides<bool>,
    empty_is_null: bool,
    zero_date_is_null: bool,
    /// Whether a value may have been cut or rounded to fit a narrower float or a coarser time.
    rounds: bool,
    /// Whether floats of two widths must have the very same value.
    exact: bool,
    /// The sides whose numbers may be floats printed with more digits than they need, and the least number of digits.
    printed_digits: Sides<Option<usize>>,
    tolerance: Option<Tolerance>,
    /// The sides whose numbers are integers, which a float must equal exactly.
    whole: Sides<bool>,
    key_numbers: KeyNumbers,
    /// Whether a loose column's floats may be compared with decimals. Key bytes cannot make those equal.
    mixes_numbers: bool,
    /// Whether a float may meet a decimal, or a float of another width.
    mixes_widths: bool,
    /// The nanoseconds between neighbouring times that each side can hold.
    ticks: Sides<i64>,
    /// Whether the values are compared as dates and times.
    of_moments: bool,
    /// The unit in which numbers count from 1970.
    epoch: Option<EpochUnit>,
    /// The sides that store times as such numbers, according to their declared types.
    holds_counts: Sides<bool>,
    /// How the target stores times. Set only for a repair.
    time_form: TimeForm,
    /// The zone of times that have none, if they are compared with instants and are not in UTC.
    zone: Option<TimeZone>,
    /// Whether both columns hold the same kind of value, to the same precision.
    alike: bool,
}

impl Rule {
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Whether only identical values are equal, so that the servers order and group keys as we do.
    pub(crate) fn is_verbatim(&self) -> bool {
        self.alike && self.skips_normalizing()
    }

    /// Whether values are judged as the connectors give them.
    pub(crate) fn is_as_stored(&self) -> bool {
        self.conversions.all(Option::is_none) && self.skips_normalizing()
    }

    fn skips_normalizing(&self) -> bool {
        let maps_nulls = self.empty_is_null || self.zero_date_is_null;
        !maps_nulls && !self.trims.any(|&trims| trims) && self.zone.is_none()
    }

    /// Whether values with different key bytes may still be equal.
    pub(crate) fn is_lenient(&self) -> bool {
        self.tolerance.is_some() || self.cuts_times() || self.mixes_numbers || self.spells_hex.any(|&hex| hex)
    }

    /// Whether a time in a key is cut to the coarser side's precision.
    pub(crate) fn cuts_times(&self) -> bool {
        self.rounds && self.ticks.source != self.ticks.target
    }

    /// Whether the same digits on both sides can mean different things.
    pub(crate) fn shifts_times(&self) -> bool {
        self.zone.is_some()
    }

    pub(crate) fn has_epoch(&self) -> bool {
        self.epoch.is_some()
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.tolerance.is_some()
    }

    pub(crate) fn reads_notation(&self) -> bool {
        matches!(self.conversions.source, Some(Conversion::Notation(_)))
    }

    /// The allowances that took effect, apart from a tolerance.
    pub(crate) fn allowances(&self) -> Allowances {
        Allowances {
            trim: self.trims.all(|&trims| trims),
            empty_is_null: self.empty_is_null,
            zero_date_is_null: self.zero_date_is_null,
            rounding: self.rounds,
            exact: self.exact,
            epoch: self.epoch,
            tolerance: None,
            zone: self.zone.clone(),
        }
    }

    /// What the table's notes must say about the column, each to follow its name.
    pub(crate) fn notes(&self, in_key: bool) -> Vec<String> {
        let tolerance = self
            .tolerance
            .as_ref()
            .map(|tolerance| format!("may differ by {}", tolerance.distance.to_plain_string()));
        let trimmed =
            self.trims.all(|&trims| trims).then(|| "is compared without trailing spaces".to_owned());
        let cut = (in_key && self.cuts_times())
            .then(|| "is in the key, and is cut to the coarser side's precision".to_owned());
        let epoch = self.epoch.map(|unit| format!("counts {unit} from 1970, where it is a number"));
        [tolerance, trimmed, cut, epoch].into_iter().flatten().collect()
    }

    pub(crate) fn converts(&self, side: Side) -> bool {
        self.conversions[side].is_some()
    }

    /// The value as reports show it: converted to the other side's type, if it is text that parses as one.
    #[inline]
    pub(crate) fn read<'a>(&self, side: Side, value: Value<'a>, spare: &'a mut RowBuf) -> Value<'a> {
        let Some(conversion) = &self.conversions[side] else { return value };
        spare.clear();
        if conversion.apply(value, spare) { spare.as_row().get(0).unwrap_or(value) } else { value }
    }

    #[inline]
    fn normalize<'a>(&self, side: Side, value: Value<'a>) -> Value<'a> {
        match self.trim(side, value) {
            Value::Text([]) if self.empty_is_null => Value::Null,
            Value::Date(Date::ZERO) | Value::Timestamp(ZERO) | Value::Instant(ZERO)
                if self.zero_date_is_null =>
            {
                Value::Null
            }
            other => other,
        }
    }

    #[inline]
    pub(crate) fn trim<'a>(&self, side: Side, value: Value<'a>) -> Value<'a> {
        match value {
            Value::Text(text) if self.trims[side] => Value::Text(unpadded(text)),
            other => other,
        }
    }

    /// What a clock in the rule's zone showed at `instant`.
    fn local(&self, instant: DateTime) -> DateTime {
        self.zone.as_ref().and_then(|zone| instant.plus(offset_at(zone, instant)?)).unwrap_or(instant)
    }
}

const ZERO: DateTime = DateTime { date: Date::ZERO, nanos: 0 };

/// In nanoseconds.
fn offset_at(zone: &TimeZone, instant: DateTime) -> Option<i64> {
    use rowproof_model::NANOS_PER_SECOND;
    let second = instant.date.days()? * 86_400 + instant.nanos / NANOS_PER_SECOND;
    let second = second.clamp(jiff::Timestamp::MIN.as_second(), jiff::Timestamp::MAX.as_second());
    Some(i64::from(zone.to_offset(jiff::Timestamp::from_second(second).ok()?).seconds()) * NANOS_PER_SECOND)
}
