//! Taking the suspects through the same rechecks as `--live`, and keeping their verdicts in the records.
//!
//! A verdict may be out of date by the time it is kept, and *in flight* does not always rest on equal rows. So after
//! every verdict the key is marked again, and the judge has the last word.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Persistence, Result};

use super::board::Tick;
use super::marks::{Marks, Origin};
use super::reading::nothing_found;
use super::records::Record;
use super::steps::Steps;
use super::suspects::{Part, Waiting};
use crate::live::{RecheckListener, RecheckResult, Rechecker, Suspect};
use crate::plan::TablePlan;
use crate::run::difference_of;
use crate::scan::Reader;

struct Unheard;

impl RecheckListener for Unheard {
    fn settled(&self, _suspect: Suspect, _settled: RecheckResult) {}

    fn saw_lag(&self, _table: usize, _lag: Duration) {}
}

impl Steps<'_> {
    pub(super) fn recheck(&self) -> Result<bool> {
        let watch = self.watch;
        let (batch, mut parts) = watch.take_due()?;
        if parts.is_empty() {
            return Ok(false);
        }
        let (mut suspects, mut tickets) = (Vec::new(), HashMap::new());
        for (at, part) in parts.iter_mut().enumerate() {
            for Waiting { ticket, mut suspect, .. } in std::mem::take(&mut part.waiting) {
                let Some(record) =
                    watch.record(part.id, &suspect.lookup.key)?.filter(|it| it.ticket == Some(ticket))
                else {
                    self.follower.release(&part.plan.subject.selector, &suspect.lookup.key);
                    continue;
                };
                suspect.table = at;
                suspect.lookup.absorb(&record.lookup);
                suspect.lookup.left_filter &= !part.plan.is_logged;
                tickets.insert((at, record.lookup.key), ticket);
                suspects.push(suspect);
            }
        }

        let (context, strategy) = (&watch.context, &watch.request.strategy);
        let readers =
            Vec::from_iter(parts.iter().map(|it| Reader::new(context, strategy, &it.plan, &watch.throttle)));
        let rechecker = Rechecker::new(context, &watch.live, &strategy.temp_dir, &readers, &Unheard, false)
            .with_follower(Arc::clone(&self.follower));
        for (at, part) in parts.iter().enumerate() {
            rechecker.state_of(at).is_flickering = part.is_flickering;
        }
        let outcome = if suspects.is_empty() { Ok(Vec::new()) } else { rechecker.recheck(suspects) };
        context.stop.check()?;
        let (mut results, failure) = (BTreeMap::<usize, Vec<_>>::new(), outcome.as_ref().err().cloned());
        for (suspect, result) in outcome.unwrap_or_default() {
            let ticket =
                tickets.get(&(suspect.table, suspect.lookup.key.clone())).copied().unwrap_or_default();
            results.entry(suspect.table).or_default().push((ticket, suspect, result));
        }

        for (at, part) in parts.iter().enumerate() {
            let error = failure.as_ref().or(readers[at].halted());
            match error {
                None => self.keep_verdicts(part, results.remove(&at).unwrap_or_default())?,
                Some(_) => self.start_again(part, tickets.iter().filter(|((table, _), _)| *table == at))?,
            }
            watch.end_part(part.id, batch, rechecker.state_of(at).is_flickering, error);
        }
        Ok(true)
    }

    /// After an error, which leaves what the suspects have seen so far of no use.
    fn start_again<'t>(
        &self,
        part: &Part,
        tickets: impl Iterator<Item = (&'t (usize, Vec<u8>), &'t Tick)>,
    ) -> Result<()> {
        let mut tickets = Vec::from_iter(tickets.map(|((_, key), &ticket)| (key, ticket)));
        tickets.sort_unstable();
        let nothing = nothing_found();
        let dropped = |(key, ticket): (&Vec<u8>, Tick)| {
            (ticket, Suspect::new(0, &part.plan, &nothing.with_key(key)), Some(RecheckResult::Dropped))
        };
        self.keep_verdicts(part, tickets.into_iter().map(dropped).collect())
    }

    fn keep_verdicts(&self, part: &Part, results: Vec<(Tick, Suspect, Option<RecheckResult>)>) -> Result<()> {
        let (watch, mut reporter) = (self.watch, self.reporter.lock());
        let tick = watch.board.lock().next_tick();
        let (mut update, mut again, mut marks) = (watch.begin_update(part.id), Vec::new(), Marks::default());
        for (ticket, suspect, result) in results {
            let Some(result) = result else {
                again.push((ticket, suspect));
                continue;
            };
            self.follower.release(&part.plan.subject.selector, &suspect.lookup.key);
            let old = watch.record(part.id, &suspect.lookup.key)?.filter(|old| old.ticket == Some(ticket));
            let Some((old, update)) = old.zip(update.as_mut()) else { continue };
            let mut new = Record { ticket: None, ..old.clone() };
            new.lookup.absorb(&suspect.lookup);
            self.apply(&mut new, result, &part.plan, tick);
            watch.replace_record(update, Some(&old), Some(&new))?;
            marks.lookups.push(new.lookup);
        }
        update.map_or(Ok(()), |update| watch.finish_update(update, &mut **reporter))?;
        watch.add_marks(&mut watch.board.lock(), Origin::Watch, [(part.id, marks)])?;
        watch.queue_suspects(part.id, again.into_iter())
    }

    fn apply(&self, record: &mut Record, result: RecheckResult, plan: &TablePlan, tick: Tick) {
        match result {
            RecheckResult::Dropped => {}
            RecheckResult::InFlight => {
                let lookup = std::mem::take(&mut record.lookup);
                *record = Record {
                    lookup,
                    doubted_since: Some(tick),
                    is_absence_checked: true,
                    ..Record::default()
                };
            }
            RecheckResult::Wrong { mut judged, evidence, .. } => {
                judged.retain(|judged| !judged.faults.is_empty());
                if judged.is_empty() {
                    record.is_unsettled = record.open.is_empty();
                    return;
                }
                let now = self.watch.context.clock.now();
                let findings = judged.iter().map(|judged| judged.finding.with_key(&record.lookup.key));
                let open = findings
                    .map(|found| difference_of(plan, found, Persistence::Persistent, Some(evidence), now));
                let mut faults =
                    Vec::from_iter(judged.iter().flat_map(|judged| judged.faults.iter().copied()));
                faults.sort_unstable();
                if faults != record.faults {
                    (record.open, record.faults) = (open.collect(), faults);
                }
                (record.doubted_since, record.is_unsettled) = (None, false);
            }
        }
    }
}
