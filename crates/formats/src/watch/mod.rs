//! Where a watch's events go, and how every report reads its status.

use std::io::Write;
use std::sync::Arc;

use rowproof_model::{
    DateTime, Difference, Error, Result, RunStart, Subject, TableStatus, Verdict, WatchReporter, WatchStatus,
};

use crate::Format;
use crate::jsonl::WatchJsonl;
use crate::text::WatchText;

/// A watch's report, which has no verdict at its end.
pub trait WatchOutput: WatchReporter {
    /// Called last. `errors` is empty if the watch was stopped.
    fn ended(&mut self, errors: &[Error]) -> Result<()>;
}

/// What `show` gives of a stored watch, besides its open differences. The lists are oldest first.
#[derive(Clone, Default)]
pub struct PastWatch {
    pub is_running: bool,
    pub status: Option<WatchStatus>,
    pub resolved: Vec<(DateTime, Difference)>,
    /// Each with its tables, and its reason.
    pub gaps: Vec<(DateTime, Vec<Arc<Subject>>, String)>,
}

/// Writes the start of a watch's report. Text is written with its colours, and lists `most` of a table's differences
/// in a minute.
pub fn watch_output<'a>(
    format: Format,
    out: impl Write + Send + 'a,
    start: &RunStart,
    most: usize,
    is_stored: bool,
) -> Result<Box<dyn WatchOutput + 'a>> {
    format.check_lines("a watch")?;
    Ok(match format {
        Format::Text => Box::new(WatchText::new(out, start, most, is_stored)?),
        _ => Box::new(WatchJsonl::new(out, start)?),
    })
}

/// It holds as of `proven_as_of`, however long ago that was.
pub fn verdict(status: &WatchStatus) -> Verdict {
    status.tables.iter().map(TableStatus::verdict).max().unwrap_or(Verdict::Inconclusive)
}

/// The time of the oldest proof, if every table that both sides have has one.
pub fn proven_as_of(status: &WatchStatus) -> Option<DateTime> {
    let paired = status.tables.iter().filter(|table| table.only_on.is_none());
    paired.map(|table| table.proven.as_ref().map(|proven| proven.at)).min().flatten()
}

#[cfg(test)]
mod tests;
