//! The count of differences that lists of stored runs show.

use rowproof_model::{Mode, PastRun, Verdict};

/// `None` where a zero would wrongly claim that nothing differs: the run listed no rows, did not finish, or may have
/// reloaded a table without comparing it.
pub fn differences(run: &PastRun) -> Option<u64> {
    let is_clean = run.verdict == Some(Verdict::Identical) && run.command != "refresh";
    let lists_all = matches!(run.start.mode, Mode::Rows | Mode::Keys | Mode::Structure);
    (lists_all && (run.differences > 0 || is_clean)).then_some(run.differences)
}
