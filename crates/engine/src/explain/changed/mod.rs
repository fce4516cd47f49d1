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
use std::sync::Arc;

use parking_lot::Mutex;
use rowproof_model::{Difference, Explanation, Subject};

use claim::Accepted;
pub(crate) use column::ColumnFacts;
use column::Columns;
use count::Counts;
pub(super) use picker::Picker;
use record::Record;
use spool::{Records, Spool};

use crate::Strategy;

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
    pub(super) fn new(subject: &Arc<Subject>, columns: Vec<ColumnFacts>, strategy: &Strategy) -> Self {
        let state = Mutex::new(State::Spooling(Spool::new(strategy), vec![false; columns.len()]));
        ChangedRows { subject: Arc::clone(subject), columns: Columns::new(columns), state }
    }

    pub(super) fn add<'a>(&self, differences: impl Iterator<Item = &'a Difference>) {
        let (mut records, mut has_changed) = (Records::default(), vec![false; self.columns.len()]);
        let mut record = Record::default();
        for difference in differences {
            record.describe(difference, &self.columns);
            record.cells.iter().for_each(|cell| has_changed[cell.column] = true);
            records.push(&record);
        }
        if records.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        match &mut *state {
            State::Spooling(spool, changed) => {
                changed
                    .iter_mut()
                    .zip(has_changed)
                    .for_each(|(changed, has_changed)| *changed |= has_changed);
                spool.extend(&records);
                if spool.is_full() {
                    let accepted = search::accept(spool, changed, &self.columns, 0);
                    *state = self.count(spool, accepted).map_or(State::Closed, State::Counting);
                }
            }
            State::Counting(counts) => {
                // Other threads need not wait while these are checked.
                let mut own = counts.blank();
                drop(state);
                records.each(|record| own.add(record, &self.columns, &self.subject));
                if let State::Counting(counts) = &mut *self.state.lock() {
                    counts.absorb(own);
                }
            }
            State::Closed => {}
        }
    }

    /// If the rows `are_rekeyed`, each was paired with a stranger, and what their values have in common is no cause.
    pub(super) fn finish(&self, paired: u64, are_rekeyed: bool) -> Vec<Explanation> {
        let counts = match std::mem::replace(&mut *self.state.lock(), State::Closed) {
            State::Spooling(spool, changed) => {
                let accepted = match are_rekeyed {
                    true => Ok(Accepted { are_rekeyed, ..Accepted::default() }),
                    false => search::accept(&spool, &changed, &self.columns, paired),
                };
                self.count(&spool, accepted)
            }
            State::Counting(counts) => Some(counts),
            State::Closed => None,
        };
        counts.map(|counts| counts.explanations(&self.columns, &self.subject, paired)).unwrap_or_default()
    }

    fn count(&self, spool: &Spool, accepted: io::Result<Accepted>) -> Option<Counts> {
        let counted = accepted.and_then(|accepted| {
            let add = |counts: &mut Counts, _, record: &Record<'_>| {
                counts.add(record, &self.columns, &self.subject)
            };
            spool.sum(|_| true, || Counts::new(accepted.clone()), add, Counts::absorb)
        });
        let name = self.subject.name();
        counted
            .inspect_err(|error| tracing::warn!("{name}: its changed rows are not explained: {error}"))
            .ok()
    }
}
