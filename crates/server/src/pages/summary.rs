//! What the pages say of one table in a comparison or a repair: its verdict and its counts.

use maud::Markup;
use rowproof_formats::count::{self, Count};
use rowproof_model::{Action, Error, Explanation, Mismatch, RepairedTable, Result, Verdict};
use rowproof_store::{State, Store, StoredRun, StoredTable};

use super::outcome;
use super::parts::badge;

/// Each number with its title.
type Counts = Vec<(&'static str, Count)>;

pub(super) struct TableSummary<'a> {
    pub run: &'a StoredRun,
    pub table: &'a StoredTable,
    /// Absent until the run has finished the table.
    pub verdict: Option<Verdict>,
    pub counts: Counts,
    /// Whether the run has reported all the rows that it looks for.
    pub is_whole: bool,
    pub mismatches: Vec<Mismatch>,
    pub explanations: Vec<Explanation>,
    pub notes: Vec<String>,
    pub errors: Vec<Error>,
}

impl<'a> TableSummary<'a> {
    pub fn of(store: &Store, run: &'a StoredRun, table: &'a StoredTable) -> Result<Self> {
        if let Some(action) = run.header.action {
            let result = store.repaired(table)?;
            let verdict = result.as_ref().map(|result| result.verdict);
            let result = result.unwrap_or_else(|| RepairedTable::new(table.subject.clone(), Verdict::Failed));
            return Ok(TableSummary {
                run,
                table,
                verdict,
                counts: written(&result, action),
                is_whole: result.verdict != Verdict::Failed,
                mismatches: Vec::new(),
                explanations: Vec::new(),
                notes: result.notes,
                errors: result.errors,
            });
        }
        let (result, is_over) = (store.compared(table)?, table.has_result());
        Ok(TableSummary {
            run,
            table,
            verdict: is_over.then_some(result.verdict),
            counts: count::numbers(&result, run.start.mode),
            is_whole: count::is_whole(&result),
            mismatches: result.mismatches().to_vec(),
            explanations: result.explanations,
            notes: if is_over { result.notes } else { Vec::new() },
            errors: result.errors,
        })
    }

    pub fn name(&self) -> &str {
        self.table.subject.name()
    }

    /// The CSS class of its badge, and the words on it.
    pub fn outcome(&self) -> (&'static str, &'static str) {
        let run = self.run;
        match self.verdict {
            // Only the watch's own page tells how old its proof is.
            Some(Verdict::Identical) if run.is_watch() => ("idle", "nothing open"),
            Some(verdict) => {
                let absence = count::absence(&self.table.subject, verdict);
                (verdict.word(), absence.unwrap_or(outcome::words(run, verdict)))
            }
            None => (if run.state == State::Running { "running" } else { "failed" }, "not finished"),
        }
    }

    pub fn badge(&self) -> Markup {
        let (css_class, words) = self.outcome();
        badge(css_class, words)
    }

    pub fn count(&self, title: &str) -> Count {
        self.counts.iter().find(|(own, _)| *own == title).map_or(Count::Blank, |(_, count)| *count)
    }
}

fn written(result: &RepairedTable, action: Action) -> Counts {
    let [insert, update, delete] = match action {
        Action::Apply => ["inserted", "updated", "deleted"],
        _ => ["to insert", "to update", "to delete"],
    };
    let counts = [
        (insert, result.done.missing),
        (update, result.done.changed),
        (delete, result.done.extra),
        ("reloaded", result.reloaded.unwrap_or(0)),
        ("not writable", result.failed.total()),
        ("skipped", result.skipped),
        ("unsettled", result.unsettled),
    ];
    counts.map(|(title, count)| (title, Count::of(count, result.verdict != Verdict::Failed))).into()
}
