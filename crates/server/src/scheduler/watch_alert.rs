//! When a watch's webhook is told of it, and what.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rowproof_model::counted;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::alert::Alert;
use crate::standing::{Extent, Standing};
use crate::watch::WatchState;

/// A job may send a burst of this many alerts, and after that one for each `PACE`.
const BURST: i32 = 5;
const PACE: SignedDuration = SignedDuration::from_mins(10);

/// How one target's watch stands.
pub(super) struct Sighting {
    pub state: WatchState,
    pub run: Option<String>,
    pub open: u64,
    pub proven_as_of: Option<Timestamp>,
}

/// What the webhook has been told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Told {
    /// Each target's state, and the fewest differences that it has had open since.
    targets: BTreeMap<String, (WatchState, u64)>,
    /// When a whole burst may be sent again.
    rested: Option<Timestamp>,
}

impl Told {
    /// The webhook has heard of a failure in another way, and is owed the watch's next state.
    pub fn note_failure(&mut self, targets: &[String]) {
        self.targets = targets.iter().map(|target| (target.clone(), (WatchState::Failed, 0))).collect();
    }

    /// An alert that must wait is not queued, so the next one tells how things stand by then.
    pub fn update(
        &mut self,
        job: &str,
        extent: Extent,
        seen: &BTreeMap<String, Sighting>,
        now: Timestamp,
    ) -> Option<Alert> {
        self.targets.retain(|target, _| seen.contains_key(target));
        for (target, (_, open)) in &mut self.targets {
            let proven = seen.get(target).filter(|it| it.proven_as_of.is_some());
            *open = proven.map_or(*open, |it| it.open.min(*open));
        }
        // The upper limit is for a clock that was put back.
        let owed = self.rested.map_or(SignedDuration::ZERO, |rested| rested.duration_since(now));
        let owed = owed.clamp(SignedDuration::ZERO, PACE * BURST);
        self.rested = self.rested.min(now.checked_add(owed).ok());
        let is_news = |(target, it): &(&String, &Sighting)| {
            // A new target is expected to be identical.
            let (state, open) = self.targets.get(*target).copied().unwrap_or((WatchState::Identical, 0));
            // More of the same never uses up the burst, which a failure may need.
            !matches!(it.state, WatchState::Unproven | WatchState::Stopped)
                && (it.state != state || (it.open > open && owed.is_zero()))
        };
        let news = Vec::from_iter(seen.iter().filter(is_news));
        if news.is_empty() || owed > PACE * (BURST - 1) {
            return None;
        }
        let was = |target: &String| self.targets.get(target).map(|(state, _)| *state);
        let changes = news.iter().map(|(target, it)| format!("{target}: {}", words(it, was(target))));
        let targets = seen.iter().map(|(target, it)| {
            json!({
                "name": target, "verdict": it.state.verdict(), "previous": was(target).map(WatchState::verdict),
                "run": it.run, "state": it.state, "differences": it.open, "proven_as_of": it.proven_as_of,
                "standing": Standing::of_watch(it.state, extent),
            })
        });
        let body = json!({
            "version": 1, "id": format!("{job}@{now}"), "time": now, "job": job,
            "verdict": seen.values().map(|it| it.state.verdict()).max(),
            "standing": seen.values().map(|it| Standing::of_watch(it.state, extent)).max(),
            "previous": self.targets.values().map(|(state, _)| state.verdict()).max(),
            "targets": Vec::from_iter(targets),
            "text": format!("rowproof watch {job} ({})", Vec::from_iter(changes).join("; ")),
        });
        self.targets.extend(news.into_iter().map(|(target, it)| (target.clone(), (it.state, it.open))));
        self.rested = now.checked_add(owed + PACE).ok();
        Some(Alert { body, failures: 0, due: now })
    }
}

/// No error message is among them, since one may quote a row.
fn words(seen: &Sighting, before: Option<WatchState>) -> String {
    let open = counted(seen.open, "open difference");
    let trouble = match seen.state {
        WatchState::Different if seen.open > 0 => return open,
        WatchState::Different => "a table is on one side only",
        WatchState::Failed => "the watch has failed",
        WatchState::Stale => "the proof has stopped advancing",
        _ if before == Some(WatchState::Different) => "all differences are resolved",
        _ => "proven again, with no differences",
    };
    if seen.open > 0 { format!("{trouble}, with {open}") } else { trouble.to_owned() }
}

#[cfg(test)]
mod tests {
    use WatchState::{Different, Failed, Identical, Stale, Stopped, Unproven};

    use super::*;

    /// The alerts' minutes and texts, for a watch that is seen once a minute.
    fn alerts(states: impl IntoIterator<Item = (WatchState, u64)>) -> Vec<String> {
        let mut told = Told::default();
        let alert = |(minute, (state, open)): (i64, _)| {
            let now = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
            let seen = Sighting { state, run: None, open, proven_as_of: (state != Unproven).then_some(now) };
            let alert = told.update("shop", Extent::default(), &[("east".to_owned(), seen)].into(), now)?;
            Some(format!("{minute} {}", alert.body["text"].as_str()?.strip_prefix("rowproof watch shop ")?))
        };
        (0..).zip(states).filter_map(alert).collect()
    }

    #[test]
    fn each_turn_is_told_and_a_restart_is_none() {
        let start =
            [(Unproven, 0), (Identical, 0), (Different, 2), (Stopped, 2), (Unproven, 0), (Different, 2)];
        let rest = [(Identical, 0), (Stale, 0), (Failed, 1), (Unproven, 0), (Identical, 0)];
        let expected = [
            "2 (east: 2 open differences)",
            "6 (east: all differences are resolved)",
            "7 (east: the proof has stopped advancing)",
            "8 (east: the watch has failed, with 1 open difference)",
            "10 (east: proven again, with no differences)",
        ];
        assert_eq!(alerts(start.into_iter().chain(rest)), expected);
    }

    #[test]
    fn a_watch_that_flaps_is_held_to_a_pace_and_its_last_state_is_told() {
        let flapping = (0..60).map(|minute| if minute % 2 == 0 { (Different, 1) } else { (Identical, 0) });
        let told = alerts(flapping.chain([(Failed, 0); 11]));
        assert!(told.len() <= 12 && told.last().unwrap().contains("failed"), "{told:?}");
    }

    #[test]
    fn further_differences_are_told_without_delaying_a_failure() {
        let told = alerts((1..=15).map(|open| (Different, open)).chain([(Failed, 0)]));
        let expected = [
            "0 (east: 1 open difference)",
            "10 (east: 11 open differences)",
            "15 (east: the watch has failed)",
        ];
        assert_eq!(told, expected);
    }
}
