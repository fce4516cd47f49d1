//! A job's `schedule`, and the times that it names.

use std::str::FromStr;

use croner::Cron;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, tz::TimeZone};
use rowproof_model::Error;

/// The most that a time zone moves its clocks at once.
const MAX_CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(3);

/// `every 15m`, or five cron fields and a time zone.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(super) text: String,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    Every(SignedDuration),
    Cron(Box<Cron>, TimeZone),
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |cause: String| {
            Error::new(format!("cannot read the schedule: {cause}"))
                .with_help("write it like \"every 15m\" or \"30 2 * * * Europe/Berlin\"")
        };
        let rule = match text.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["every", length @ ..] => match interval(&length.join(" ")) {
                Some(length) if length.as_secs() >= 1 => Rule::Every(length),
                _ => return Err(wrong("it needs a length of at least 1s, in d, h, m or s".into())),
            },
            [fields @ .., zone] if fields.len() == 5 => Rule::Cron(
                Box::new(Cron::from_str(&fields.join(" ")).map_err(|error| wrong(error.to_string()))?),
                TimeZone::get(zone).map_err(|error| wrong(error.to_string()))?,
            ),
            _ => return Err(wrong("it needs five cron fields and a time zone".into())),
        };
        let schedule = Schedule { text: text.trim().to_owned(), rule };
        schedule
            .next(Timestamp::now())
            .map(|_| schedule)
            .ok_or_else(|| wrong("no such time will come".into()))
    }
}

fn interval(text: &str) -> Option<SignedDuration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

impl Schedule {
    /// The first time for a job that has not run on this schedule. An interval starts at once.
    pub fn first(&self, now: Timestamp) -> Option<Timestamp> {
        if matches!(self.rule, Rule::Every(_)) { Some(now) } else { self.next(now) }
    }

    /// The first time later than `after`. A time that the clocks skip comes once, later by the length of the gap. One
    /// that they repeat comes only the first time, unless the schedule names every hour.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Every(length) => after.checked_add(*length).ok(),
            Rule::Cron(cron, zone) => {
                let is_hourly = self.text.split_whitespace().nth(1) == Some("*");
                // croner searches wall-clock times, starting before any change of the clocks that could matter.
                let start = zone.to_datetime(after.checked_sub(MAX_CLOCK_CHANGE).ok()?);
                let walls =
                    std::iter::successors(Some(start), |wall| cron.find_next_occurrence(wall, false).ok());
                let mut soonest: Option<Timestamp> = None;
                for wall in walls.skip(1) {
                    let wall = zone.to_ambiguous_timestamp(wall);
                    let (usual, again) = (wall.compatible().ok()?, wall.later().ok().filter(|_| is_hourly));
                    if soonest.is_some_and(|soonest| usual.duration_since(soonest) > MAX_CLOCK_CHANGE) {
                        break;
                    }
                    soonest = [Some(usual), again, soonest]
                        .into_iter()
                        .flatten()
                        .filter(|time| *time > after)
                        .min();
                }
                soonest
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_two(schedule: &str, after: &str) -> [String; 2] {
        let schedule: Schedule = schedule.parse().unwrap();
        let first = schedule.next(after.parse().unwrap()).unwrap();
        [first, schedule.next(first).unwrap()].map(|time| time.to_string())
    }

    #[test]
    fn a_skipped_time_comes_once() {
        let times = next_two("30 2 * * * Europe/Berlin", "2026-03-29T01:10:00Z");
        assert_eq!(times, ["2026-03-29T01:30:00Z", "2026-03-30T00:30:00Z"]);
    }

    #[test]
    fn a_repeated_time_comes_once() {
        let times = next_two("30 2 * * * Europe/Berlin", "2026-10-24T12:00:00Z");
        assert_eq!(times, ["2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"]);
    }

    #[test]
    fn an_interval_counts_from_the_last_time() {
        let times = next_two("every 15m", "2026-01-01T00:01:00Z");
        assert_eq!(times, ["2026-01-01T00:16:00Z", "2026-01-01T00:31:00Z"]);
    }

    #[test]
    fn mistakes_are_refused() {
        for text in [
            "",
            "every",
            "every 0s",
            "every -5m",
            "* * * * *",
            "61 * * * * UTC",
            "0 0 * * * Nowhere",
            "0 0 30 2 * UTC",
        ] {
            assert!(text.parse::<Schedule>().unwrap_err().help().unwrap().contains("every 15m"), "{text}");
        }
    }
}
