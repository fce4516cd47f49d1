//! Noticing a change to the catalog that was made and undone between two inspections, such as a name that was swapped
//! and swapped back. All that is left of it is a new version of the catalog's row.
//!
//! A GRANT or a REVOKE makes a new version too, and should not cost a comparison. So a version is *excused* if the row's
//! harmless fields have changed with it. That could hide an undone change, so the excuse holds only if the log has no
//! write from that time which such a change could have disguised.

use std::collections::{HashMap, HashSet};

use rowproof_model::Result;

use super::line::Change;
use crate::catalog::Fields;

/// The transactions that last wrote rows of the catalog. VACUUM and ANALYZE leave them alone.
#[derive(Default)]
pub struct RowVersions {
    rows: HashMap<String, RowVersion>,
    /// The rows whose versions were excused since `begin`. Many tables share a schema's.
    excused: HashSet<String>,
}

struct RowVersion {
    stamped: u32,
    last: u32,
    harmless: String,
}

impl RowVersions {
    pub fn begin(&mut self) {
        self.excused.clear();
    }

    /// `fields` has a row's id, its version and its harmless fields next. Returns the version for the stamp, and
    /// whether a newer one has just been excused.
    pub fn next(&mut self, fields: &mut Fields<'_>) -> Result<(u32, bool)> {
        let (id, last, harmless): (String, _, String) = (fields.value()?, fields.value()?, fields.value()?);
        let stamped = match self.rows.get(&id) {
            Some(known) if known.last == last => known.stamped,
            Some(known) if known.harmless != harmless => {
                self.excused.insert(id.clone());
                known.stamped
            }
            _ => last,
        };
        let is_excused = self.excused.contains(&id);
        self.rows.insert(id, RowVersion { stamped, last, harmless });
        Ok((stamped, is_excused))
    }
}

/// What may have been changed and changed back.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// An UPDATE or a DELETE may then have been logged without its old key.
    ReplicaIdentity,
    /// A write may then have been logged under another schema.
    SchemaName,
}

/// Here and below, a relation's name is as `table_key` gives it.
pub type Excuse = (Vec<u8>, Doubt);

/// A relation, and whether the write replaced or removed a row.
type Write = (Vec<u8>, bool);

#[derive(Default)]
pub struct Excuses {
    /// Each with where the log ended when it was made, since the reader may be behind the catalog.
    open: Vec<(Excuse, u64)>,
    uncommitted: HashSet<Write>,
    /// Those that the last inspection may not have seen, each with the end of its last commit.
    committed: HashMap<Write, u64>,
}

impl Excuses {
    pub fn add(&mut self, excuses: Vec<Excuse>, log_end: u64) {
        self.open.extend(excuses.into_iter().map(|excuse| (excuse, log_end)));
    }

    pub fn write(&mut self, relation: Vec<u8>, change: Change<'_>) {
        self.uncommitted.insert((relation, matches!(change, Change::Update(_) | Change::Delete(_))));
    }

    pub fn commit(&mut self, end: u64) {
        self.committed.extend(self.uncommitted.drain().map(|write| (write, end)));
    }

    /// Returns the relations whose excuses do not hold. The catalog has just been inspected, after `visible` was.
    pub fn settle(&mut self, read: u64, visible: u64) -> Vec<Vec<u8>> {
        let (mut namesakes, mut refuted) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (relation, _) in self.committed.keys() {
            namesakes.entry(without_schema(relation)).or_default().push(relation);
        }
        for ((relation, doubt), log_end) in std::mem::take(&mut self.open) {
            let is_refuted = match doubt {
                Doubt::ReplicaIdentity => self.committed.contains_key(&(relation.clone(), true)),
                Doubt::SchemaName => namesakes
                    .get(&without_schema(&relation))
                    .is_some_and(|written| written.iter().any(|other| **other != relation)),
            };
            if is_refuted {
                refuted.push(relation);
            } else if read < log_end {
                self.open.push(((relation, doubt), log_end));
            }
        }
        self.committed.retain(|_, end| *end > visible);
        refuted
    }
}

fn without_schema(relation: &[u8]) -> Vec<u8> {
    relation.iter().copied().skip_while(|byte| *byte != 0).collect()
}
