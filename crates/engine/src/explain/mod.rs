//! Saying why a table's rows differ.
//!
//! This stage works from the differences as they are reported, and from a `Survey` of the matching rows that a shard can
//! keep. So a merge of shards can explain them with no database, and `Claims` can later pick out the stored ones that each
//! explanation counted. Nothing here fails a run.

mod changed;
mod sized;
mod unpaired;

use std::sync::Arc;

use parking_lot::Mutex;
use rowproof_model::{Difference, Explanation, Kind, Persistence, Sides, Subject};

use crate::scan::Reader;
use crate::{Stop, Strategy};
pub(crate) use changed::ColumnFacts;
use changed::{ChangedRows, Picker};
use unpaired::{Entries, UnpairedRows};
pub(crate) use unpaired::{Matching, Survey, Whole};

/// Hears one table's differences, from any thread and in any order.
pub(crate) struct Explainer {
    changed: ChangedRows,
    unpaired: Mutex<UnpairedRows>,
}

impl Explainer {
    /// `columns` are those of `subject`.
    pub(crate) fn new(
        subject: &Arc<Subject>,
        columns: Vec<ColumnFacts>,
        strategy: &Strategy,
        stop: Arc<Stop>,
    ) -> Self {
        Explainer {
            changed: ChangedRows::new(subject, columns, strategy),
            unpaired: Mutex::new(UnpairedRows::new(subject, strategy, stop)),
        }
    }

    pub(crate) fn add(&self, difference: &Difference) {
        self.add_all(std::slice::from_ref(difference));
    }

    /// Most of the work is done before any lock is taken.
    pub(crate) fn add_all(&self, differences: &[Difference]) {
        let settled = || differences.iter().filter(|it| it.persistence != Persistence::Unsettled);
        self.changed.add(settled().filter(|it| it.kind == Kind::Changed));
        let entries = Entries::of(settled());
        self.unpaired.lock().add(&entries);
    }

    /// For a shard's part of a table, after its last difference. `rows` are those that the shard compared.
    pub(crate) fn survey(&self, reader: &Reader<'_>, rows: Sides<u64>) -> Survey {
        self.unpaired.lock().survey(reader, rows)
    }

    /// Called once, after the last difference. `paired` counts the rows that both sides have.
    pub(crate) fn finish(&self, paired: u64, whole: Option<Whole<'_>>) -> Vec<Explanation> {
        let mut unpaired = self.unpaired.lock();
        let of_unpaired = unpaired.finish(whole);
        [self.changed.finish(paired, unpaired.are_changed_rows_rekeyed()), of_unpaired].concat()
    }
}

/// The claims of one table's explanations, read back so that its stored differences can be checked against them.
pub struct Claims {
    changed: Picker,
    unpaired: unpaired::Picker,
}

impl Claims {
    /// Takes all of the table's explanations, because a row belongs to the first claim that holds for it.
    pub fn of(explanations: &[Explanation]) -> Self {
        Claims { changed: Picker::of(explanations), unpaired: unpaired::Picker::of(explanations) }
    }

    /// The positions of the explanations that counted `difference`. A changed row has one for each changed column.
    pub fn counting(&self, difference: &Difference) -> Vec<usize> {
        match difference.kind {
            _ if difference.persistence == Persistence::Unsettled => Vec::new(),
            Kind::Changed => self.changed.counting(difference),
            Kind::Missing | Kind::Extra => Vec::from_iter(self.unpaired.counting(difference)),
        }
    }
}
