//! The differences in structure that a job gives back.

use rowproof_model::Mismatch;

use crate::{Kind, Object, Report};

/// One difference in structure.
#[derive(Clone, Copy, Debug)]
pub struct StructureDifference<'a> {
    table: Option<&'a str>,
    mismatch: &'a Mismatch,
}

impl Report {
    /// The differences in structure, table by table. There are none unless the job asked for the structure.
    pub fn structure(&self) -> impl Iterator<Item = StructureDifference<'_>> {
        let tables = self.0.compared.iter().map(|table| (Some(table.subject.name()), table.mismatches()));
        let all = tables.chain([(None, self.0.mismatches.as_slice())]);
        all.flat_map(|(table, all)| all.iter().map(move |mismatch| StructureDifference { table, mismatch }))
    }
}

impl<'a> StructureDifference<'a> {
    /// The source's name for the table. A view, a routine and a sequence that feeds no column have none.
    pub fn table(&self) -> Option<&'a str> {
        self.table
    }

    /// The kind of object that differs.
    pub fn object(&self) -> Object {
        self.mismatch.object
    }

    /// Whether the object is missing, extra or changed.
    pub fn kind(&self) -> Kind {
        self.mismatch.kind
    }

    /// The source's name for the object, or the target's if it is extra. A default goes by its column's name.
    pub fn name(&self) -> &'a str {
        &self.mismatch.name
    }

    /// What the source has, for people, unless the object is extra.
    pub fn source(&self) -> Option<&'a str> {
        self.mismatch.definitions.source.as_deref()
    }

    /// What the target has, for people, unless the object is missing.
    pub fn target(&self) -> Option<&'a str> {
        self.mismatch.definitions.target.as_deref()
    }

    /// What the difference means, where the two definitions leave that to be worked out.
    pub fn reason(&self) -> Option<&'a str> {
        self.mismatch.reason.as_deref()
    }

    /// The target's SQL that would mend it, where that is plain. rowproof never runs it.
    pub fn statement(&self) -> Option<&'a str> {
        self.mismatch.statement.as_deref()
    }
}
