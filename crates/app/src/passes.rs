//! The option `passes`: checksums for all tables, row passes for those that differ, and what they mean.

use std::time::Duration;

use rowproof_model::{Diagnosis, Error, Mode, RunResult, TableResult, Trend, Verdict};
use rowproof_store::Command;

use crate::suggestion::{Suggestions, names_columns};
use crate::{Action, Attempt, Listener, Outcome, Resolved, compare, stored};

const USUAL_DELAY: Duration = Duration::from_secs(5);

/// Each pass is a run of its own.
pub fn run(mut resolved: Resolved, passes: u32, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let (suggestions, delay) =
        (Suggestions::of(&resolved), resolved.job.options.pass_delay.unwrap_or(USUAL_DELAY));
    let mut pass = |resolved: &Resolved, title: String, delay: Duration, is_last: bool| {
        let context = resolved.open(listener)?;
        context.clock.sleep(delay, &context.stop);
        let mut report = resolved.job.options.report(Command::Compare);
        (report.title, report.sampling.most) = (Some(title), if is_last { report.sampling.most } else { 0 });
        compare::once(resolved, &context, report, listener)
    };
    resolved.request.strategy.mode = Mode::Checksum;
    let checksums = pass(&resolved, "Checksums".to_owned(), Duration::ZERO, false)?;
    let (suspects, others): (Vec<&TableResult>, Vec<_>) = (checksums.tables.iter())
        .partition(|table| table.verdict != Verdict::Identical && table.subject.names.all(Option::is_some));
    if suspects.is_empty() {
        return Outcome::of_comparison(checksums);
    }
    // The row passes may leave out a table that one side lacks, and then their verdict is not the job's.
    if others.iter().any(|table| table.verdict != Verdict::Identical) {
        resolved.question = None;
    }
    resolved.request.strategy.mode = Mode::Rows;
    let request = &resolved.request;
    if !names_columns(request) && request.per_table.is_empty() && request.only_tables.is_empty() {
        resolved.request.tables = suspects.iter().flat_map(|table| table.subject.selectors()).collect();
    }
    let mut runs = Vec::new();
    for number in 1..=passes {
        let delay = if number == 1 { Duration::ZERO } else { delay };
        runs.push(pass(&resolved, format!("\nRow pass {number} of {passes}"), delay, number == passes)?);
    }
    let trends = trends(&runs)?;
    let mut outcome = Outcome::of_comparison(runs.pop().unwrap_or_else(|| checksums.clone()))?;
    let reading = |table: &TableResult| {
        trends.iter().find(|trend| trend.subject.names == table.subject.names).map(|trend| trend.reading)
    };
    let lost: Vec<_> =
        outcome.compared.iter().filter(|table| reading(table) == Some(Diagnosis::Lost)).collect();
    listener.trends(&trends, &fixes(&suggestions, &lost), resolved.job.options.printed_format())?;
    // Rows that still differ are not identical, even if they seem to be in flight.
    let standing = |table: &TableResult| match reading(table) {
        Some(Diagnosis::InFlight) => table.verdict.min(Verdict::Inconclusive),
        _ => table.verdict,
    };
    let verdicts = outcome.compared.iter().map(standing).chain(others.iter().map(|table| table.verdict));
    outcome.verdict = verdicts.max().unwrap_or(outcome.verdict);
    // A table that the checksums settled has no later result.
    let is_settled =
        |table: &&TableResult| outcome.compared.iter().all(|it| it.subject.names != table.subject.names);
    let settled: Vec<_> = others.into_iter().filter(is_settled).cloned().collect();
    outcome.compared.extend(settled);
    Ok(outcome)
}

fn trends(runs: &[RunResult]) -> Result<Vec<Trend>, Error> {
    let store = stored::store()?;
    store
        .trends_among(&runs.iter().rev().map(|run| store.find(Some(&run.id))).collect::<Result<Vec<_>, _>>()?)
}

/// A table that is mostly wrong is quicker to reload than to repair.
fn fixes(suggestions: &Suggestions, lost: &[&TableResult]) -> Vec<String> {
    let is_mostly_wrong =
        |table: &&TableResult| table.found.total() > table.rows.source.unwrap_or(0).max(2000) / 2;
    let (reload, mend): (Vec<&TableResult>, Vec<_>) = lost.iter().copied().partition(is_mostly_wrong);
    [(Action::Repair, mend), (Action::Refresh, reload)]
        .into_iter()
        .filter(|(_, tables)| !tables.is_empty() && suggestions.can_fix())
        .map(|(action, tables)| suggestions.command(action, &tables, &Default::default()))
        .collect()
}
