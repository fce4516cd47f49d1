//! The summary of a run's tables: a verdict and counts for each, in a comparison or a repair.

use std::cmp::Reverse;

use maud::{Markup, PreEscaped, html};
use rowproof_formats::report::html::explanations_table;
use rowproof_formats::text::visible;
use rowproof_model::{
    Action, Error, Explanation, Grouped, Kind, Mismatch, Mode, RepairedTable, Result, TableResult, Verdict,
};
use rowproof_store::{State, Store, StoredRun, StoredTable};

use super::outcome;
use super::parts::{self, badge, table_path};

/// The columns that are left out unless some table has something in them.
const OPTIONAL_COLUMNS: [&str; 6] =
    ["in flight", "unsettled", "structure", "reloaded", "not writable", "skipped"];

/// Each number's title, and the number if it is known.
type Counts = Vec<(&'static str, Option<u64>)>;

pub(super) struct TableSummary<'a> {
    pub table: &'a StoredTable,
    /// Absent until the run has finished the table.
    pub verdict: Option<Verdict>,
    counts: Counts,
    pub mismatches: Vec<Mismatch>,
    explanations: Vec<Explanation>,
    pub notes: Vec<String>,
    pub errors: Vec<Error>,
}

impl<'a> TableSummary<'a> {
    pub fn of(store: &Store, run: &StoredRun, table: &'a StoredTable) -> Result<Self> {
        if let Some(action) = run.header.action {
            let result = store.repaired(table)?;
            let verdict = result.as_ref().map(|result| result.verdict);
            let result = result.unwrap_or_else(|| RepairedTable::new(table.subject.clone(), Verdict::Failed));
            let counts = written(&result, action);
            let (mismatches, explanations, notes, errors) =
                (Vec::new(), Vec::new(), result.notes, result.errors);
            return Ok(TableSummary { table, verdict, counts, mismatches, explanations, notes, errors });
        }
        let result = store.compared(table)?;
        let counts = compared(&result, run);
        if !table.has_result() {
            let (mismatches, explanations, notes, errors) = Default::default();
            return Ok(TableSummary {
                table,
                verdict: None,
                counts,
                mismatches,
                explanations,
                notes,
                errors,
            });
        }
        Ok(TableSummary {
            table,
            verdict: Some(result.verdict),
            counts,
            mismatches: result.mismatches().to_vec(),
            explanations: result.explanations,
            notes: result.notes,
            errors: result.errors,
        })
    }

    pub fn badge(&self, run: &StoredRun) -> Markup {
        match self.verdict {
            // Only the watch's own page tells how old its proof is.
            Some(Verdict::Identical) if run.is_watch() => badge("idle", "nothing open"),
            Some(verdict) => badge(verdict.word(), outcome::words(run, verdict)),
            None => badge(if run.state == State::Running { "running" } else { "failed" }, "not finished"),
        }
    }

    pub fn causes(&self) -> Markup {
        PreEscaped(explanations_table(&self.table.subject, &self.explanations, true))
    }

    pub fn count_phrase(&self, run: &StoredRun) -> String {
        let found = self.table.reported + self.mismatches.len() as u64;
        outcome::count_phrase(run, self.verdict.unwrap_or(Verdict::Failed), found)
    }

    /// The count under a title, if it is known.
    pub fn count(&self, title: &str) -> Option<u64> {
        self.counts.iter().find(|(own, _)| *own == title)?.1
    }
}

/// A count of 0 is shown only where the table was read to its end.
fn compared(result: &TableResult, run: &StoredRun) -> Counts {
    let is_proven = run.header.watch.is_some() && result.subject.names.all(Option::is_some);
    let is_whole = result.verdict != Verdict::Failed
        && (result.rows.all(Option::is_some) || run.start.from.is_some() || is_proven);
    let kinds: &[Kind] = match run.start.mode {
        Mode::Rows => Kind::ALL,
        Mode::Keys => &[Kind::Missing, Kind::Extra],
        _ => &[],
    };
    let found = kinds.iter().map(|&kind| (kind.word(), result.found[kind]));
    let found = found.chain([("in flight", result.in_flight), ("unsettled", result.unsettled)]);
    let rows = [("source rows", result.rows.source), ("target rows", result.rows.target)];
    let mismatches = result.structure.as_ref().map(|structure| structure.mismatches.len() as u64);
    rows.into_iter()
        .filter(|_| run.start.mode != Mode::Structure)
        .chain(found.map(|(title, count)| (title, (is_whole || count > 0).then_some(count))))
        .chain([("structure", mismatches)])
        .collect()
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
    counts
        .map(|(title, count)| (title, (result.verdict != Verdict::Failed || count > 0).then_some(count)))
        .into()
}

pub(super) fn section(run: &StoredRun, summaries: &[TableSummary<'_>]) -> Markup {
    let Some(first) = summaries.first() else { return Markup::default() };
    let is_used = |title: &&str| {
        !OPTIONAL_COLUMNS.contains(title) || summaries.iter().any(|summary| summary.count(title) > Some(0))
    };
    let titles: Vec<&str> = first.counts.iter().map(|(title, _)| *title).filter(is_used).collect();
    let mut summaries: Vec<_> = summaries.iter().collect();
    // The worst come first, but not while the run is going, when rows would move at each refresh.
    if run.state != State::Running {
        summaries.sort_by_key(|summary| Reverse(summary.verdict.unwrap_or(Verdict::Failed)));
    }
    html! {
        section id="tables" {
            h2 { "Tables" }
            table.summary {
                thead { tr { th { "table" } th { "verdict" } @for title in &titles { th.n { (title) } } } }
                tbody { @for summary in &summaries { (row(run, summary, &titles)) } }
            }
            p.faint {
                @if run.header.action.is_none() { "A missing row is only in the source, and an extra row only in the target. " }
                "A dash is a count that is not known."
            }
            @for error in summaries.iter().flat_map(|summary| &summary.errors) { (parts::error(error)) }
        }
    }
}

fn row(run: &StoredRun, summary: &TableSummary<'_>, titles: &[&str]) -> Markup {
    let subject = &summary.table.subject;
    html! {
        tr id={ "table-" (subject.number) } {
            th { a href=(table_path(run, subject)) { (visible(subject.name())) } }
            td { (summary.badge(run)) @if summary.verdict.is_none() { " " small { (summary.count_phrase(run)) } } }
            @for title in titles {
                @let count = summary.count(title);
                td.n.faint[count <= Some(0)] data-title=(title) {
                    @match count { Some(count) => { (Grouped(count)) } None => { "–" } }
                }
            }
        }
    }
}

pub(super) fn causes(run: &StoredRun, summaries: &[TableSummary<'_>]) -> Markup {
    let explained: Vec<_> = summaries.iter().filter(|summary| !summary.explanations.is_empty()).collect();
    html! {
        @if !explained.is_empty() {
            section id="causes" {
                h2 { "Causes" }
                @for summary in explained {
                    @let subject = &summary.table.subject;
                    h3 { a href=(table_path(run, subject)) { (visible(subject.name())) } }
                    (summary.causes())
                }
            }
        }
    }
}

pub(super) fn notes(summaries: &[TableSummary<'_>]) -> Markup {
    html! {
        dl.scope {
            @for summary in summaries.iter().filter(|summary| !summary.notes.is_empty()) {
                div { dt { (visible(summary.table.subject.name())) } dd { (parts::notes(&summary.notes)) } }
            }
        }
    }
}
