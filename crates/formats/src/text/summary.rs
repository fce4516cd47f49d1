//! The words and numbers in which every report sums up a comparison.

use std::sync::Arc;

use rowproof_model::{Grouped, Mode, RunResult, TableResult, Verdict, counted};

use super::visible;
use super::watch::proof::still_written;
use crate::audit::to_the_second;
use crate::count::{self, Count};

/// The titles of the numbers that are worth showing, and those numbers for each of `tables`.
pub(crate) fn counts<'a>(
    run: &RunResult,
    mode: Mode,
    tables: impl IntoIterator<Item = &'a TableResult>,
) -> (Vec<&'static str>, Vec<Vec<Count>>) {
    let any = |test: fn(&TableResult) -> bool| run.tables.iter().any(test);
    // A proof counts no rows of a table that the logs kept current.
    let has_sizes = run.proof.is_none() || any(|table| table.rows.any(Option::is_some));
    let has_rechecks = any(|table| table.in_flight + table.unsettled > 0);
    let has_structure = mode == Mode::Structure || any(|table| table.structure.is_some());
    let shown = |table: &TableResult| {
        count::numbers(table, mode).into_iter().filter(|(title, _)| match *title {
            "source rows" | "target rows" => has_sizes,
            "in flight" | "unsettled" => has_rechecks,
            "structure" => has_structure,
            _ => true,
        })
    };
    let titles = shown(&TableResult::new(Arc::default(), Verdict::Failed)).map(|(title, _)| title).collect();
    (titles, tables.into_iter().map(|table| shown(table).map(|(_, count)| count).collect()).collect())
}

/// A table's verdict, as summaries give it.
pub(crate) fn table_words(table: &TableResult, mode: Mode) -> &'static str {
    count::absence(&table.subject, table.verdict).unwrap_or(verdict_words(table.verdict, mode))
}

/// "Identical" would claim too much where values were not compared.
pub fn verdict_words(verdict: Verdict, mode: Mode) -> &'static str {
    match (verdict, mode) {
        (Verdict::Identical, Mode::Count) => "same count",
        (Verdict::Identical, Mode::Keys) => "same keys",
        (Verdict::Identical, Mode::Structure) => "same structure",
        _ => verdict.word(),
    }
}

/// The line that goes beside a verdict, if it is known what was left out.
pub fn not_compared_line(omitted: &[String]) -> Option<String> {
    (!omitted.is_empty()).then(|| format!("not compared: {}", visible(&omitted.join(", "))))
}

pub fn sentence(run: &RunResult, mode: Mode, from: Option<&str>) -> String {
    let finding = finding(run, mode, from);
    if let Some(at) = run.status_at {
        return format!("{finding}, by the watch's status at {} UTC", to_the_second(at));
    }
    let is_clean = run.verdict == Verdict::Identical && mode == Mode::Rows;
    match still_written(run) {
        Some(written) => format!("{finding}, {} {written}", if is_clean { "but" } else { "and" }),
        None => finding,
    }
}

fn finding(run: &RunResult, mode: Mode, from: Option<&str>) -> String {
    if let Some(filter) = &run.filter {
        return format!("{filter}. The whole run's verdict: {}", verdict_words(run.verdict, mode));
    }
    let with = |verdict| run.tables.iter().filter(|table| table.verdict == verdict).count() as u64;
    let tables = counted(run.tables.len() as u64, "table");
    let of_all = |count: u64, one: &str, many: &str| {
        format!("{} of {tables} {}", Grouped(count), if count == 1 { one } else { many })
    };
    match (run.verdict, run.tables.len()) {
        (Verdict::Failed, 0) => "The run failed, and no table was compared".to_owned(),
        (Verdict::Failed, _) => format!(
            "The run failed, with {} of {tables} compared",
            Grouped(run.tables.len() as u64 - with(Verdict::Failed))
        ),
        (Verdict::Identical, _) if let Some(from) = from => {
            format!("No key of run {from} differs now, but only those keys were compared")
        }
        (Verdict::Identical, _) if mode == Mode::Count => {
            "The row counts are equal, but only counts were compared".to_owned()
        }
        (Verdict::Identical, _) if mode == Mode::Keys => {
            "The keys are the same, but only keys were compared".to_owned()
        }
        (Verdict::Identical, _) if mode == Mode::Structure => {
            "The structure is the same, but no rows were compared".to_owned()
        }
        (Verdict::Different, _) if !run.mismatches.is_empty() => {
            let others = counted(run.mismatches.len() as u64, "difference") + " outside the tables";
            match with(Verdict::Different) {
                0 => format!("The structure has {others}"),
                count => format!("{}, and the structure has {others}", of_all(count, "differs", "differ")),
            }
        }
        (Verdict::Identical, 0) => "The structure is the same, and there is no table".to_owned(),
        (Verdict::Identical, 1) => "The table is identical".to_owned(),
        (Verdict::Identical, _) => format!("All {tables} are identical"),
        (Verdict::Different, 1) => "The table differs".to_owned(),
        (Verdict::Different, _) => of_all(with(Verdict::Different), "differs", "differ"),
        (Verdict::Inconclusive, _) if run.status_at.is_some() => {
            of_all(with(Verdict::Inconclusive), "is not proven", "are not proven")
        }
        (Verdict::Inconclusive, _) => {
            of_all(with(Verdict::Inconclusive), "has unsettled rows", "have unsettled rows")
        }
    }
}
