//! Stopping a run in time.

use std::time::Duration;

use jiff::civil::Time;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use rowproof_engine::{Stop, ticking};
use rowproof_model::{Error, ErrorKind};

/// When a comparison stops, so that it can be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// This long after the job started.
    After(Duration),
    /// When the local clocks next show this time.
    TimeOfDay(Time),
    At(Timestamp),
}

impl Deadline {
    /// The same as a moment, which several runs can share. A time of day counts from when the job was `due`, so a
    /// try that starts after it does not take tomorrow's.
    pub(crate) fn fixed(self, started: &ZonedDateTime, due: &ZonedDateTime) -> Deadline {
        Deadline::At(self.moment(started, due))
    }

    fn moment(self, started: &ZonedDateTime, due: &ZonedDateTime) -> Timestamp {
        let moment = match self {
            Deadline::After(allowed) => started.timestamp().checked_add(allowed).ok(),
            Deadline::TimeOfDay(time) => (0..2).find_map(|days| {
                let day = due.date().checked_add(days.days()).ok()?;
                let moment =
                    day.to_datetime(time).to_zoned_datetime(due.time_zone().clone()).ok()?.timestamp();
                (moment >= due.timestamp()).then_some(moment)
            }),
            Deadline::At(moment) => Some(moment),
        };
        moment.unwrap_or(Timestamp::MAX)
    }
}

pub fn passed() -> Error {
    Error::new("stopped at --deadline, before the run finished").with_kind(ErrorKind::DeadlinePassed)
}

/// What `work` gives, and whether it had to be stopped.
pub fn watch<T>(deadline: Option<Deadline>, stop: &Stop, work: impl FnOnce() -> T) -> (T, bool) {
    watch_with(deadline, || stop.request(), work)
}

/// As `watch`, where `stop` makes `work` return.
pub fn watch_with<T>(
    deadline: Option<Deadline>,
    stop: impl Fn() + Sync,
    work: impl FnOnce() -> T,
) -> (T, bool) {
    let Some(deadline) = deadline else { return (work(), false) };
    let now = ZonedDateTime::now();
    let left = now.timestamp().duration_until(deadline.moment(&now, &now)).try_into().unwrap_or_default();
    let expire = || {
        stop();
        Some(())
    };
    let (value, expired) = ticking(left, expire, work);
    (value, expired.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_try_keeps_its_rounds_time_of_day() {
        let at = |hour| {
            jiff::civil::date(2026, 1, 1)
                .at(hour, 0, 0, 0)
                .to_zoned_datetime(jiff::tz::TimeZone::UTC)
                .unwrap()
        };
        let end = |hour| Deadline::TimeOfDay(Time::constant(6, 0, 0, 0)).moment(&at(hour), &at(2));
        assert_eq!([5, 7].map(end), [at(6).timestamp(); 2]);
    }

    #[test]
    fn a_time_of_day_is_the_next_one_also_when_the_clocks_change() {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = jiff::civil::date(2026, 3, 28).at(22, 0, 0, 0).to_zoned_datetime(zone).unwrap();
        let minutes = |text| {
            let options: crate::Options =
                serde_json::from_value(serde_json::json!({ "deadline": text })).ok()?;
            Some(now.timestamp().duration_until(options.deadline?.moment(&now, &now)).as_mins())
        };
        assert_eq!(
            ["23:30", "6:00", "06:00:00", "24:00"].map(minutes),
            [Some(90), Some(420), Some(420), None]
        );
    }
}
