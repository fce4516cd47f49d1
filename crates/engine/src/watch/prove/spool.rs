//! Holding a comparison's report back until it is known to be the proof.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rowproof_model::{Difference, Error, Evidence, Persistence, Reporter, Result, TableResult};

use crate::queue::Queue;

pub(super) struct Spool {
    /// Each with its table's number and its `order`, which are not serialized with it.
    differences: Queue<(usize, Vec<u8>, Difference)>,
    pub tables: Vec<TableResult>,
    /// The numbers of the tables that have a fence.
    pub fenced: HashSet<usize>,
    /// Those that belong to no table.
    pub errors: Vec<Error>,
}

impl Spool {
    pub(super) fn new(folder: &Path) -> Self {
        Spool {
            differences: Queue::new(folder),
            tables: Vec::new(),
            fenced: HashSet::new(),
            errors: Vec::new(),
        }
    }

    pub(super) fn replay(&mut self, reporter: &mut dyn Reporter) -> Result<()> {
        self.tables.sort_by_key(|table| table.subject.number);
        let subjects: HashMap<_, _> = self.tables.iter().map(|it| (it.subject.number, &it.subject)).collect();
        while let Some((number, order, mut difference)) = self.differences.pop()? {
            let subject = Arc::clone(subjects.get(&number).ok_or_else(Error::interrupted)?);
            // A proof leaves the rechecks out only where it knows what they would show.
            if difference.persistence == Persistence::Unknown {
                let evidence = if self.fenced.contains(&number) { Evidence::Fence } else { Evidence::Timer };
                (difference.persistence, difference.evidence) = (Persistence::Persistent, Some(evidence));
            }
            reporter.difference(&Difference { subject, order, ..difference })?;
        }
        self.tables.iter().try_for_each(|table| reporter.table(table))
    }
}

impl Reporter for Spool {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.differences.push(&(difference.subject.number, difference.order.clone(), difference.clone()))
    }
}
