//! Recognising differences that an option would explain, so that reports and refusals can name the option.

use rowproof_model::{Column, RowBuf, Side, Sides, Type, Value, counted};
use serde::{Deserialize, Serialize};

use super::judge::{cut_moment, cut_time};
use super::numbers::Numeric;
use super::time_form::{as_time, is_count};
use super::{Judgement, KeyNumbers, Rule};

/// Shards' result files hold the names of the variants, so they are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Cause {
    /// One value is the other, cut or rounded. It is counted only in runs that explain no rows.
    Rounded,
    /// A key that the other side's column could only hold rounded.
    KeyTooPrecise,
    /// A number stands where the other side has a time.
    NumberForTime,
}

impl Cause {
    /// `rows` is absent where differences are not counted.
    pub(crate) fn note(self, column: &str, rows: Option<u64>) -> String {
        let rows = rows.map_or("some rows".to_owned(), |rows| counted(rows, "row"));
        match self {
            Cause::Rounded => {
                format!(
                    "`{column}` differs in {rows} only by rounding: --allow-rounding {column} accepts that"
                )
            }
            Cause::KeyTooPrecise => format!(
                "`{column}` is too precise for the other side's column in {rows} without a partner: \
                 --allow-rounding {column} pairs rows at the lesser precision"
            ),
            Cause::NumberForTime => {
                format!("`{column}` has a number for a time in {rows}: {}", epoch_advice(column))
            }
        }
    }
}

/// For a checksum run, which may find that a table differs without reading a rounded value.
pub(crate) fn unseen_rounding(column: &str) -> String {
    format!(
        "`{column}` may differ only by rounding, which --allow-rounding {column} accepts: --mode rows tells"
    )
}

pub(crate) fn epoch_advice(column: &str) -> String {
    format!("if the numbers count from 1970, name their unit with --epoch {column}=days|s|ms|us|ns")
}

impl Rule {
    /// Whether `--allow-rounding` could change what is equal.
    pub(crate) fn could_round(&self) -> bool {
        !self.rounds && (self.mixes_widths || self.mixes_numbers || self.ticks.source != self.ticks.target)
    }

    /// For two values that differ.
    pub(crate) fn cause_of_change(
        &self,
        values: Sides<Value<'_>>,
        spare: &mut Sides<RowBuf>,
    ) -> Option<Cause> {
        if self.alike {
            return None;
        }
        // Judging times that are stored as text is slow, and needless where both sides are equally precise.
        let may_round = !self.of_moments || self.could_round();
        if may_round && self.judge_as(values, spare, true) != Judgement::Different {
            return Some(Cause::Rounded);
        }
        let counts = |side: Side| is_count(values[side]) && as_time(values[side.other()]).is_some();
        (self.epoch.is_none() && Side::BOTH.into_iter().any(counts)).then_some(Cause::NumberForTime)
    }

    /// For a value in the key of a row that only `side` has.
    pub(crate) fn cause_of_absence(&self, side: Side, value: Value<'_>, spare: &mut RowBuf) -> Option<Cause> {
        match () {
            () if self.alike => None,
            () if self.of_moments && self.epoch.is_none() && is_count(value) => Some(Cause::NumberForTime),
            () => self.needs_rounding(side, self.read(side, value, spare)).then_some(Cause::KeyTooPrecise),
        }
    }

    /// The option under which the source's `value`, which does not fit the target, could be written.
    pub(crate) fn remedy(&self, name: &str, value: Value<'_>) -> Option<String> {
        if self.lacks_epoch(value, None) {
            return Some(epoch_advice(name));
        }
        self.needs_rounding(Side::Source, self.read(Side::Source, value, &mut RowBuf::new()))
            .then(|| format!("widen the column, or let it round with --allow-rounding {name}"))
    }

    /// Whether the target's column cannot hold the source's `value` exactly, and so may hold a rounded copy.
    pub(crate) fn is_copied_with_loss(&self, columns: Sides<&Column>, value: Value<'_>) -> bool {
        let is_integer = |column: &Column| matches!(column.kind, Type::Integer { .. });
        let is_numeric = |column: &Column| {
            is_integer(column) || matches!(column.kind, Type::Decimal { .. } | Type::Float32 | Type::Float64)
        };
        // An integer that is out of range has no near neighbour to be stored as.
        let loses_digits = is_numeric(columns.target)
            && is_count(value)
            && !(is_integer(columns.target) && value.as_i128().is_some());
        (loses_digits || self.remedy("", value).is_some())
            && self.fit(columns, value, true, &|_| None).is_err()
    }

    /// Whether the other side's column can hold `value`, which has been read, only under `--allow-rounding`.
    fn needs_rounding(&self, side: Side, value: Value<'_>) -> bool {
        let tick = self.ticks[side.other()];
        match (value, Numeric::of(value)) {
            _ if self.rounds => false,
            (Value::Array(array), _) => array.elements.values().any(|item| self.needs_rounding(side, item)),
            (Value::Time(time), _) => cut_time(time, tick) != time,
            (_, Some(_)) if self.key_numbers == KeyNumbers::Exact && !self.mixes_numbers => false,
            (_, Some(number)) => {
                number.nearest(self.key_numbers == KeyNumbers::Single).is_some_and(|float| {
                    let numbers = Sides::from_fn(|holder| if holder == side { number } else { float });
                    self.judge_numbers(numbers, false) != self.judge_numbers(numbers, true)
                })
            }
            _ => self.moment(value, true).is_some_and(|moment| cut_moment(moment, tick) != moment),
        }
    }
}
