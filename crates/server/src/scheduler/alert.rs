//! What a job's webhook is told: a new verdict, a run that is stuck, or a file that is broken.
//!
//! Error messages are not sent, since they may quote rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rowproof_model::Verdict;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::definition::Definition;
use super::job::Job;
use super::round::Round;
use super::watch_alert::Sighting;
use crate::standing::Standing;

/// With more unsent alerts than this, the oldest are dropped.
const MAX_ALERTS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Alert {
    pub body: Value,
    pub failures: u32,
    pub due: Timestamp,
}

pub(super) struct Target<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    pub standing: Standing,
    pub run: Option<&'a str>,
}

impl Job {
    /// Tells of a round of `ran` if some target's verdict has changed.
    pub(super) fn tell_of_round(&mut self, ran: &Definition, round: &Round, now: Timestamp) {
        let targets = Vec::from_iter(round.targets.iter().map(|(name, outcome)| Target {
            name,
            verdict: outcome.verdict,
            standing: Standing::of_verdict(outcome.verdict, ran.extent),
            run: outcome.run.as_deref(),
        }));
        // Trouble that was told of a target that has gone, or was only assumed for a broken file, needs its all-clear.
        let has_gone = |(name, told): (&String, &Verdict)| {
            *told != Verdict::Identical && !round.targets.contains_key(name)
        };
        let is_all_news = self.state.verdicts.iter().any(has_gone);
        let is_news = |target: &&Target<'_>| {
            let told = self.told(target.name);
            let last = self.state.remembered.get(target.name).and_then(|all| all.last());
            // The same trouble is news if the job now compares something else.
            let is_other = last
                .zip(ran.checks.get(target.name))
                .is_some_and(|(last, check)| last.question != check.question);
            is_all_news || told != target.verdict || (is_other && target.verdict != Verdict::Identical)
        };
        let changes = Vec::from_iter(targets.iter().filter(is_news).map(|target| target.name));
        self.tell_of_verdicts(&targets, &changes, now);
    }

    /// A new target is expected to be identical.
    pub(super) fn told(&self, target: &str) -> Verdict {
        self.state.verdicts.get(target).copied().unwrap_or(Verdict::Identical)
    }

    /// `changed` names the targets whose verdicts are news.
    pub(super) fn tell_of_verdicts(&mut self, targets: &[Target<'_>], changed: &[&str], now: Timestamp) {
        let changes = targets.iter().filter(|it| changed.contains(&it.name));
        let changes =
            Vec::from_iter(changes.map(|it| format!("{}: {}", it.name, it.standing.words()))).join(", ");
        let has_failed = targets.iter().any(|target| target.verdict == Verdict::Failed);
        self.state.told_trouble.take_if(|told| *told == Standing::Stuck && !has_failed);
        self.tell(targets, (!changes.is_empty()).then(|| format!("has a new verdict ({changes})")), now);
    }

    /// Tells once that the job is stuck or broken. That counts as a failure, so the next sound verdict is told too.
    pub(super) fn tell_of(&mut self, trouble: Standing, now: Timestamp) {
        if self.state.told_trouble >= Some(trouble) {
            return;
        }
        self.state.told_trouble = Some(trouble);
        let names = self.definition.targets.clone();
        let target = |name| Target { name, verdict: Verdict::Failed, standing: trouble, run: None };
        let words = match trouble {
            Standing::Stuck => "is stuck: its run makes no progress",
            _ => "is broken: it cannot start until its file is mended",
        };
        self.tell(&Vec::from_iter(names.iter().map(String::as_str).map(target)), Some(words.to_owned()), now);
    }

    pub(super) fn queue_watch_alert(&mut self, seen: &BTreeMap<String, Sighting>, now: Timestamp) {
        if self.definition.webhook.is_some() {
            let alert =
                self.state.told_of_watch.update(&self.definition.name, self.definition.extent, seen, now);
            self.queue(alert);
        }
    }

    /// Without `news`, it only notes the verdicts.
    fn tell(&mut self, targets: &[Target<'_>], news: Option<String>, now: Timestamp) {
        if self.definition.webhook.is_none() {
            return;
        }
        let verdicts = targets.iter().map(|target| (target.name.to_owned(), target.verdict)).collect();
        let (job, before) = (&self.definition.name, std::mem::replace(&mut self.state.verdicts, verdicts));
        let each = targets.iter().map(|Target { name, verdict, standing, run }| {
            json!({ "name": name, "verdict": verdict, "standing": standing, "previous": before.get(*name), "run": run })
        });
        let body = news.map(|news| {
            json!({
                "version": 1, "id": format!("{job}@{now}"), "time": now, "job": job,
                "verdict": targets.iter().map(|target| target.verdict).max(),
                "standing": targets.iter().map(|target| target.standing).max(),
                "previous": before.values().max(), "targets": Vec::from_iter(each),
                "text": format!("rowproof job {job} {news}"),
            })
        });
        self.queue(body.map(|body| Alert { body, failures: 0, due: now }));
    }

    fn queue(&mut self, alert: Option<Alert>) {
        let alerts = &mut self.state.alerts;
        alerts.extend(alert);
        alerts.drain(..alerts.len().saturating_sub(MAX_ALERTS));
    }
}
