//! A row that differs, the table that it is in, and the verdicts. They are stored as those in `report` are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{DateTime, Row, RowBuf, Sides, Value, worded};

worded! {
    /// How a row differs.
    pub enum Kind {
        /// Only in the source.
        Missing = "missing",
        /// Only in the target.
        Extra = "extra",
        /// The same key, with other values.
        Changed = "changed",
    }
}

worded! {
    /// The result for a table or a run, from best to worst.
    #[derive(Default)]
    pub enum Verdict {
        /// Everything that was asked for was compared, and is equal.
        Identical = "identical",
        /// The only rows that differ are unsettled.
        Inconclusive = "inconclusive",
        /// There are differences.
        Different = "different",
        /// The comparison did not finish.
        #[default]
        Failed = "failed",
    }
}

worded! {
    /// What rechecking a difference showed.
    pub enum Persistence {
        /// It was not rechecked.
        Unknown = "unknown",
        /// It was rechecked, and is still wrong.
        Persistent = "persistent",
        /// The rechecks ran out before it could be judged.
        Unsettled = "unsettled",
    }
}

worded! {
    /// What a recheck waited for.
    pub enum Evidence {
        /// The target had applied everything that the source had done.
        Fence = "fence",
        /// Time passed.
        Timer = "timer",
    }
}

/// One count for each kind of difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByKind<T> {
    pub missing: T,
    pub extra: T,
    pub changed: T,
}

impl<T> std::ops::Index<Kind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Missing => &self.missing,
            Kind::Extra => &self.extra,
            Kind::Changed => &self.changed,
        }
    }
}

impl<T> std::ops::IndexMut<Kind> for ByKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Missing => &mut self.missing,
            Kind::Extra => &mut self.extra,
            Kind::Changed => &mut self.changed,
        }
    }
}

impl ByKind<u64> {
    pub fn total(&self) -> u64 {
        self.missing.saturating_add(self.extra).saturating_add(self.changed)
    }
}

/// A pair of tables with their compared columns, as reports name them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// Its place among the run's tables.
    pub number: usize,
    /// Absent on a side that has no such table.
    pub names: Sides<Option<String>>,
    /// The TABLE argument that selects exactly this pair.
    pub selector: String,
    /// The TABLE arguments for its child tables in the run. Without them, it would stand for their rows too.
    #[serde(default, rename = "heirs")]
    pub descendants: Vec<String>,
    /// The compared columns in the order of a difference's rows: the key, then the rest.
    pub columns: Vec<Heading>,
    pub key_len: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    /// The source's name for it.
    pub name: String,
    /// The decimal places that each side declares, for showing `6.00` as the database would.
    pub scales: Sides<usize>,
}

impl Subject {
    /// The source's name, or the target's if only the target has the table.
    pub fn name(&self) -> &str {
        self.names.source.as_deref().or(self.names.target.as_deref()).unwrap_or_default()
    }

    /// The TABLE arguments with which another run would compare the same rows of it.
    pub fn selectors(&self) -> impl Iterator<Item = String> {
        std::iter::once(&self.selector).chain(&self.descendants).cloned()
    }

    #[inline]
    pub fn key(&self) -> &[Heading] {
        self.columns.get(..self.key_len).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    #[serde(skip)]
    pub subject: Arc<Subject>,
    pub kind: Kind,
    /// The key in its canonical form. A table's differences sort by it.
    #[serde(skip)]
    pub order: Vec<u8>,
    /// The values of `Subject::columns`, on each side that has the row.
    pub rows: Sides<Option<RowBuf>>,
    /// The positions of the columns that differ, in a changed row.
    pub columns: Vec<usize>,
    /// The key as a side holds it, where `rows` shows it converted.
    #[serde(default)]
    pub held_keys: Sides<Option<RowBuf>>,
    /// Whether both sides have the key, and either has it more than once.
    #[serde(default)]
    pub key_repeats: bool,
    /// Whether it is a further copy of a row that both sides have.
    #[serde(default)]
    pub is_copy: bool,
    /// The range of keys that it lies in, counted from 1, if the table was compared in several.
    #[serde(default)]
    pub block: Option<u32>,
    pub persistence: Persistence,
    pub evidence: Option<Evidence>,
    pub checked: DateTime,
}

impl Difference {
    /// The source's row, or the target's if the source has none.
    #[inline]
    pub fn row(&self) -> Row<'_> {
        self.rows.source.as_ref().or(self.rows.target.as_ref()).map(RowBuf::as_row).unwrap_or_default()
    }

    #[inline]
    pub fn key(&self) -> impl Iterator<Item = (&Heading, Value<'_>)> {
        self.subject.key().iter().zip(self.row().values())
    }
}
