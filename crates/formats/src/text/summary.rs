//! The words and numbers in which every report sums up a comparison.

use rowproof_model::{Grouped, Mode, RunResult, TableResult, Verdict, counted};

use super::visible;
use super::watch::proof::still_written;

/// The titles of the numbers that are worth showing, and those numbers for each table.
pub(crate) fn counts(
    run: &RunResult,
    mode: Mode,
    is_from_earlier: bool,
) -> (Vec<&'static str>, Vec<Vec<String>>) {
    let (tables, is_proof) = (&run.tables, run.proof.is_some());
    // A proof counts no rows of a table that the logs kept current.
    let is_uncounted = is_proof && tables.iter().all(|table| table.rows.all(Option::is_none));
    let rechecked = tables.iter().any(|table| table.in_flight + table.unsettled > 0);
    let counts: &[&str] = match mode {
        Mode::Rows => &["missing", "extra", "changed"],
        Mode::Keys => &["missing", "extra"],
        _ => &[],
    };
    let rechecks: &[&str] = if rechecked { &["in flight", "unsettled"] } else { &[] };
    let sizes: &[&str] =
        if mode == Mode::Structure || is_uncounted { &[] } else { &["source rows", "target rows"] };
    let has_structure = mode == Mode::Structure || tables.iter().any(|table| table.structure.is_some());
    let structure: &[&str] = if has_structure { &["structure"] } else { &[] };
    let numbers = |table: &TableResult| {
        let was_read = table.rows.source.is_some()
            || table.found.total() > 0
            || (is_from_earlier && table.verdict < Verdict::Different)
            || (is_proof && table.verdict != Verdict::Failed && table.subject.names.all(Option::is_some));
        let found =
            [table.found.missing, table.found.extra, table.found.changed].into_iter().take(counts.len());
        let numbers = found.chain([table.in_flight, table.unsettled].into_iter().take(rechecks.len()));
        let numbers = [table.rows.source, table.rows.target]
            .into_iter()
            .take(sizes.len())
            .chain(numbers.map(|number| was_read.then_some(number)))
            .chain(has_structure.then(|| table.structure.as_ref().map(|it| it.mismatches.len() as u64)));
        numbers.map(|number| number.map_or("-".to_owned(), |number| Grouped(number).to_string())).collect()
    };
    ([sizes, counts, rechecks, structure].concat(), tables.iter().map(numbers).collect())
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
        (Verdict::Inconclusive, _) => {
            of_all(with(Verdict::Inconclusive), "has unsettled rows", "have unsettled rows")
        }
    }
}
