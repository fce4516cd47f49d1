//! Whether two values are equal under a rule.

use rowproof_model::{DateTime, NANOS_PER_DAY, RowBuf, Side, Sides, Time, Value};

use super::numbers::Numeric;
use super::{Rule, convert, json};

/// Why values that are not the same count as equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Leniency {
    NarrowerFloat,
    CoarserTime,
    Tolerance,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Judgement {
    Equal,
    Lenient(Leniency),
    Different,
}

impl From<bool> for Judgement {
    fn from(equal: bool) -> Self {
        if equal { Judgement::Equal } else { Judgement::Different }
    }
}

impl Rule {
    pub(crate) fn judge(&self, values: Sides<Value<'_>>, spare: &mut Sides<RowBuf>) -> Judgement {
        self.judge_as(values, spare, self.rounds)
    }

    /// Like `judge`, with `rounds` in place of the rule's own setting.
    pub(super) fn judge_as(
        &self,
        values: Sides<Value<'_>>,
        spare: &mut Sides<RowBuf>,
        rounds: bool,
    ) -> Judgement {
        let source = self.normalize(Side::Source, self.read(Side::Source, values.source, &mut spare.source));
        let target = self.normalize(Side::Target, self.read(Side::Target, values.target, &mut spare.target));
        self.judge_read(Sides { source, target }, rounds)
    }

    /// Whether two values are equal, as reports show them.
    pub(crate) fn accepts_shown(&self, values: Sides<Value<'_>>) -> bool {
        let values = Sides::from_fn(|side| self.normalize(side, values[side]));
        self.judge_read(values, self.rounds) != Judgement::Different
    }

    fn judge_read(&self, values: Sides<Value<'_>>, rounds: bool) -> Judgement {
        if let (Some(source), Some(target)) = (Numeric::of(values.source), Numeric::of(values.target)) {
            return self.judge_numbers(Sides { source, target }, rounds);
        }
        let both_instants = values.all(|value| matches!(value, Value::Instant(_)));
        if let Sides { source: Some(source), target: Some(target) } =
            values.map(|value| self.moment(value, !both_instants))
        {
            return self.judge_times(Sides { source, target }, rounds, cut_moment, round_moment);
        }
        match (values.source, values.target) {
            (Value::Time(source), Value::Time(target)) => {
                self.judge_times(Sides { source, target }, rounds, cut_time, round_time)
            }
            (Value::Bytes(source), Value::Bytes(target)) if source != target => {
                let bytes = Sides { source, target };
                let spells = |side: Side| {
                    self.spells_hex[side]
                        && convert::parse_hex(bytes[side]).as_deref() == Some(bytes[side.other()])
                };
                Side::BOTH.into_iter().any(spells).into()
            }
            (Value::Text(source), Value::Text(target)) => {
                (source == target || self.adds_srid(Sides { source, target })).into()
            }
            (Value::Json(source), Value::Json(target)) => json::equal(source, target).into(),
            // The text did not parse, and a JSON column may hold the same faulty document.
            (Value::Json(json), Value::Text(text)) | (Value::Text(text), Value::Json(json)) => {
                (json == text).into()
            }
            (Value::Array(source), Value::Array(target)) => {
                let same_shape = source.lower_bound == target.lower_bound
                    && source.elements.cells().count() == target.elements.cells().count();
                let pairs = source.elements.values().zip(target.elements.values());
                let each = pairs.map(|(source, target)| {
                    let values = Sides { source, target };
                    self.judge_read(Sides::from_fn(|side| self.trim(side, values[side])), rounds)
                });
                each.fold(same_shape.into(), Judgement::max)
            }
            (source, target) => (source == target).into(),
        }
    }

    /// A date, timestamp or instant as a date and time: an instant in the rule's zone if `localise`.
    pub(super) fn moment(&self, value: Value<'_>, localise: bool) -> Option<DateTime> {
        match value {
            Value::Date(date) => Some(date.midnight()),
            Value::Instant(instant) if localise => Some(self.local(instant)),
            Value::Timestamp(moment) | Value::Instant(moment) => Some(moment),
            _ => None,
        }
    }

    fn judge_times<T: Copy + Eq>(
        &self,
        times: Sides<T>,
        rounds: bool,
        cut: fn(T, i64) -> T,
        round: fn(T, i64) -> Option<T>,
    ) -> Judgement {
        if times.source == times.target || !rounds || self.ticks.source == self.ticks.target {
            return (times.source == times.target).into();
        }
        let coarser = if self.ticks.source > self.ticks.target { Side::Source } else { Side::Target };
        let (coarse, fine, tick) = (times[coarser], times[coarser.other()], self.ticks[coarser]);
        if cut(fine, tick) == coarse || round(fine, tick) == Some(coarse) {
            Judgement::Lenient(Leniency::CoarserTime)
        } else {
            Judgement::Different
        }
    }
}

pub(super) fn cut_moment(moment: DateTime, tick: i64) -> DateTime {
    DateTime { nanos: moment.nanos - moment.nanos % tick, ..moment }
}

/// No engine rounds an afternoon up to the next date, so a date is only ever a cut time.
fn round_moment(moment: DateTime, tick: i64) -> Option<DateTime> {
    moment.plus(tick / 2).filter(|_| tick < NANOS_PER_DAY).map(|moment| cut_moment(moment, tick))
}

pub(super) fn cut_time(Time(nanos): Time, tick: i64) -> Time {
    Time(nanos - nanos % tick)
}

fn round_time(Time(nanos): Time, tick: i64) -> Option<Time> {
    nanos.checked_add(nanos.signum() * (tick / 2)).map(|nanos| cut_time(Time(nanos), tick))
}
