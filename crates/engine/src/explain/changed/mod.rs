//! The causes of changed columns.
//!
//! Each changed row becomes a small `record` of its clues: every `Change` that would turn a source's value into the
//! target's. The records wait in a `spool`. When the table ends, `search` accepts the claims that have enough
//! `evidence`, and `count` checks each record against them. No step depends on the order of the records.

mod change;
mod claim;
mod column;
mod count;
mod encodings;
mod evidence;
mod frequent;
mod numbers;
mod options;
mod picker;
mod record;
mod sample;
mod search;
mod spool;
mod stand_ins;
mod text;
mod times;
mod words;
mod zones;

use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rowproof_model::{Difference, Explanation, Subject};

use claim::Accepted;
pub(crate) use column::ColumnFacts;
use column::Columns;
use count::Counts;
pub(super) use picker::Picker;
use record::Record;
use spool::Spool;

pub(super) struct ChangedRows {
    subject: Arc<Subject>,
    columns: Columns,
    state: Mutex<State>,
}

enum State {
    /// With a flag for each column, which is set if it has changed in any row.
    Spooling(Spool, Vec<bool>),
    /// The spool filled up. The claims were chosen from what it held, and later rows are checked as they come.
    Counting(Counts),
    /// Finished, or the spool could not be read back.
    Closed,
}

impl ChangedRows {
    pub(super) fn new(subject: &Arc<Subject>, columns: Vec<ColumnFacts>, temp_dir: &Path) -> Self {
        let state = Mutex::new(State::Spooling(Spool::new(temp_dir), vec![false; columns.len()]));
        ChangedRows { subject: Arc::clone(subject), columns: Columns::new(columns), state }
    }

    pub(super) fn add(&self, difference: &Difference) {
        let record = Record::of(difference, &self.columns);
        let bytes = record.to_bytes();
        let state = &mut *self.state.lock();
        match state {
            State::Spooling(spool, changed) => {
                record.cells.iter().for_each(|cell| changed[cell.column] = true);
                spool.push(&bytes);
                if spool.is_full() {
                    let accepted = search::accept(spool, changed, &self.columns, 0);
                    *state = self.count(spool, accepted).map_or(State::Closed, State::Counting);
                }
            }
            State::Counting(counts) => counts.add(&record, &self.columns, &self.subject),
            State::Closed => {}
        }
    }

    /// If the rows `are_rekeyed`, each was paired with a stranger, and what their values have in common is no cause.
    pub(super) fn finish(&self, paired: u64, are_rekeyed: bool) -> Vec<Explanation> {
        let counts = match std::mem::replace(&mut *self.state.lock(), State::Closed) {
            State::Spooling(mut spool, changed) => {
                let accepted = match are_rekeyed {
                    true => Ok(Accepted { are_rekeyed, ..Accepted::default() }),
                    false => search::accept(&mut spool, &changed, &self.columns, paired),
                };
                self.count(&mut spool, accepted)
            }
            State::Counting(counts) => Some(counts),
            State::Closed => None,
        };
        counts.map(|counts| counts.explanations(&self.columns, &self.subject, paired)).unwrap_or_default()
    }

    fn count(&self, spool: &mut Spool, accepted: io::Result<Accepted>) -> Option<Counts> {
        let counted = accepted.and_then(|accepted| {
            let mut counts = Counts::new(accepted);
            spool.each(|_, bytes| {
                counts.add(&Record::from_bytes(bytes)?, &self.columns, &self.subject);
                Ok(())
            })?;
            Ok(counts)
        });
        let name = self.subject.name();
        counted
            .inspect_err(|error| tracing::warn!("{name}: its changed rows are not explained: {error}"))
            .ok()
    }
}
