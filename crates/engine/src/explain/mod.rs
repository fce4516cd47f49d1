//! Saying why a table's rows differ.
//!
//! This stage sees only the differences as they are reported, and never a database. So a merge of shards can explain
//! them, and `Claims` can later pick out the stored ones that each explanation counted. Nothing here fails a run.

mod changed;

use std::path::Path;
use std::sync::Arc;

use rowproof_model::{Difference, Explanation, Kind, Persistence, Subject};

pub(crate) use changed::ColumnFacts;
use changed::{ChangedRows, Picker};

/// Hears one table's differences, from any thread and in any order.
pub(crate) struct Explainer {
    changed: ChangedRows,
}

impl Explainer {
    /// `columns` are those of `subject`.
    pub(crate) fn new(subject: &Arc<Subject>, columns: Vec<ColumnFacts>, temp_dir: &Path) -> Self {
        Explainer { changed: ChangedRows::new(subject, columns, temp_dir) }
    }

    pub(crate) fn add(&self, difference: &Difference) {
        if difference.kind == Kind::Changed && difference.persistence != Persistence::Unsettled {
            self.changed.add(difference);
        }
    }

    /// Called once, after the last difference. `paired` counts the rows that both sides have.
    pub(crate) fn finish(&self, paired: u64) -> Vec<Explanation> {
        self.changed.finish(paired)
    }
}

/// The claims of one table's explanations, read back so that its stored differences can be checked against them.
pub struct Claims {
    changed: Picker,
}

impl Claims {
    /// Takes all of the table's explanations, because a row belongs to the first claim that holds for it.
    pub fn of(explanations: &[Explanation]) -> Self {
        Claims { changed: Picker::of(explanations) }
    }

    /// The positions of the explanations that counted `difference`. A changed row has one for each changed column.
    pub fn counting(&self, difference: &Difference) -> Vec<usize> {
        match difference.kind {
            Kind::Changed if difference.persistence != Persistence::Unsettled => {
                self.changed.counting(difference)
            }
            _ => Vec::new(),
        }
    }
}
