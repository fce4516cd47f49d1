//! What lists of stored runs say that a run found or wrote.

use rowproof_model::{Action, Grouped, Mode, PastRun, Verdict, counted};

/// `None` where a zero would wrongly claim that nothing differs: the run listed no rows, did not finish, or may have
/// reloaded a table without comparing it.
pub fn differences(run: &PastRun) -> Option<u64> {
    let is_clean = run.verdict == Some(Verdict::Identical) && run.command != "refresh";
    let lists_all = matches!(run.start.mode, Mode::Rows | Mode::Keys | Mode::Structure);
    (lists_all && (run.differences > 0 || is_clean)).then_some(run.differences)
}

/// As `differences`, without the tables that only one side has.
pub fn differences_in_shared_tables(run: &PastRun) -> Option<u64> {
    let one_sided = if run.action.is_none() { run.one_sided.source + run.one_sided.target } else { 0 };
    let count = differences(run)?.saturating_sub(one_sided);
    (count > 0 || one_sided == 0).then_some(count)
}

/// "1 missing table" and "2 extra tables", where there are any.
pub fn one_sided(run: &PastRun) -> impl Iterator<Item = String> {
    let counts = [(run.one_sided.source, "missing table"), (run.one_sided.target, "extra table")];
    counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun))
}

/// What an applied repair did: "3 rows written, 1 not".
pub fn written(rows: u64, unwritable: u64) -> String {
    let but = if unwritable > 0 { format!(", {} not", Grouped(unwritable)) } else { String::new() };
    format!("{} written{but}", counted(rows, "row"))
}

/// What `reported` counts, in a run with this action.
pub fn noun(action: Option<Action>) -> &'static str {
    match action {
        None => "difference",
        Some(Action::Preview | Action::Script) => "planned change",
        Some(Action::Apply) => "attempted change",
    }
}
