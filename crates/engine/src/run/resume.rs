//! Resuming a run from its checkpoints.

use std::time::Duration;

use rowproof_model::{Checkpoints, Error, ErrorKind, Reporter, Result, RunResult, RunStart};

use super::checkpoint::SavedRange;
use super::fingerprint::{Continued, Fingerprint};
use super::seal::seal;
use crate::plan::{Entry, Plan};
use crate::{Context, Request};

/// An unfinished run whose plan is still what it was.
pub struct Resumption<'a> {
    context: &'a Context,
    request: &'a Request,
    checkpoints: &'a dyn Checkpoints,
    start: RunStart,
    began: Duration,
    plan: Plan,
    continued: Vec<Continued>,
}

impl<'a> Resumption<'a> {
    /// Makes the plan again, and checks it against the saved one. It changes no checkpoint.
    pub fn check(
        context: &'a Context,
        request: &'a Request,
        checkpoints: &'a dyn Checkpoints,
        start: RunStart,
    ) -> Result<Self, Vec<Error>> {
        let read = |saved: Vec<u8>| Fingerprint::read::<()>(&saved).map(|(fingerprint, ())| fingerprint);
        let saved = checkpoints.plan().and_then(|saved| saved.map(read).transpose());
        saved.iter().flatten().for_each(|saved| saved.keep_versions(context));
        let (began, plan) = (context.clock.elapsed(), Plan::make(context, request)?);
        let find = |saved: Fingerprint| saved.continue_in(request, &plan);
        // A run that saved no plan has read nothing.
        match saved.and_then(|saved| saved.map_or(Ok(Vec::new()), find)) {
            Ok(continued) => Ok(Resumption { context, request, checkpoints, start, began, plan, continued }),
            Err(error) => {
                let refusal = error
                    .context(format!("cannot resume run {}", start.id))
                    .with_kind(ErrorKind::NotResumable);
                Err(std::iter::once(refusal).chain(plan.problems().cloned()).collect())
            }
        }
    }

    /// Gives each range a copy of its differences, and drops the ranges whose differences are not all stored. It must
    /// come before `run`, and before the stored differences are deleted to make way for those that `run` reports.
    pub fn copy_differences(&self) -> Result<()> {
        let checkpoints = self.checkpoints;
        for &Continued { saved_number: table, .. } in &self.continued {
            let ranges = self.saved_ranges(table)?;
            if ranges.iter().any(|(range, _)| range.lacks_copy()) {
                let copy = |(range, _): (SavedRange, bool)| range.with_copy(checkpoints, table).transpose();
                let kept = ranges.into_iter().filter_map(copy).collect::<Result<Vec<_>>>()?;
                forget(checkpoints, table)?;
                kept.iter().try_for_each(|range| range.commit(checkpoints, table))?;
            }
        }
        Ok(())
    }

    /// Each with whether it is of the current version.
    fn saved_ranges(&self, table: usize) -> Result<Vec<(SavedRange, bool)>> {
        let so_far = [self.start.started, self.context.clock.now()];
        self.checkpoints.ranges(table)?.iter().map(|sealed| SavedRange::migrate(sealed, so_far)).collect()
    }

    /// Reads only what the checkpoints do not cover, and reports all that an unbroken run would have.
    pub fn run(mut self, reporter: &mut dyn Reporter) -> RunResult {
        let (context, request, checkpoints) = (self.context, self.request, self.checkpoints);
        let start = (self.start.clone(), self.began);
        let plan = || self.carry_over().map(|()| self.plan).map_err(Vec::from);
        super::carry_out(context, request, start, plan, Some(checkpoints), reporter)
    }

    /// Saves today's plan, and keeps only the ranges that are still valid, under today's table numbers. Ranges are
    /// deleted before the plan is saved, so a kill at any point can only lose progress.
    fn carry_over(&mut self) -> Result<()> {
        if !self.plan.can_run(&self.request.strategy) {
            return Ok(());
        }
        let (checkpoints, mut moved) = (self.checkpoints, Vec::new());
        for Continued { saved_number, number, why_stale } in &self.continued {
            let ranges = self.saved_ranges(*saved_number)?;
            let is_current = ranges.iter().all(|(_, is_current)| *is_current);
            if ranges.is_empty() || (is_current && why_stale.is_none() && number == saved_number) {
                continue;
            }
            forget(checkpoints, *saved_number)?;
            match (why_stale, self.plan.entries.get_mut(*number)) {
                (Some(why_stale), Some(Entry::Compare(table))) => {
                    table.notes.push(format!("read again from the start on resuming: {why_stale}"));
                }
                _ => moved.extend(ranges.into_iter().map(|(range, _)| (*number, range))),
            }
        }
        save_plan(self.request, &self.plan, checkpoints)?;
        moved.iter().try_for_each(|(table, range)| range.commit(checkpoints, *table))
    }
}

/// Deletes a table's ranges, and checks that they are gone: a store that has failed ignores writes.
fn forget(checkpoints: &dyn Checkpoints, table: usize) -> Result<()> {
    checkpoints.forget(table)?;
    if checkpoints.ranges(table)?.is_empty() {
        return Ok(());
    }
    Err(Error::new("cannot drop the checkpoints that no longer hold")
        .with_help("make the run store writable, or start a new run without --resume"))
}

pub(super) fn save_plan(request: &Request, plan: &Plan, checkpoints: &dyn Checkpoints) -> Result<()> {
    if !plan.can_run(&request.strategy) {
        return Ok(());
    }
    checkpoints.save_plan(&seal(&Fingerprint::of(request, plan))?)
}
