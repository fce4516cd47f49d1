//! A run's results, as every output format and the store take them.
//!
//! Results are stored under the names of their fields, so a new field needs `#[serde(default)]`. The store keeps
//! the skipped ones in columns of their own.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Audit, DateTime, Error, Explanation, Failure, Mismatch, RepairResult, Result, Row, RowBuf, Sides,
    TableStructure, Value,
};

/// Defines an enum whose variants each have one word, used in output and on the command line alike.
#[macro_export]
macro_rules! worded {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            /// Every variant.
            pub const ALL: &'static [$name] = &[$($name::$variant),+];

            /// The word for it in output and on the command line.
            pub fn word(self) -> &'static str {
                match self { $($name::$variant => $word,)+ }
            }

            /// The variant that has this word.
            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.word() == word)
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.word())
            }
        }
    };
}

worded! {
    /// What is asked of a comparison.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Mode {
        /// Every missing, extra and changed row.
        #[default]
        Rows = "rows",
        /// A verdict for each table, and no rows.
        Checksum = "checksum",
        /// Missing and extra keys; other columns are not read.
        Keys = "keys",
        /// Row counts alone.
        Count = "count",
        /// Everything but the rows: columns, keys, indexes, views, triggers, routines and sequences.
        Structure = "structure",
    }
}

worded! {
    /// How differences are found. It never changes the answer.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Method {
        /// Chosen for each table from the engines, its size and the link's speed.
        #[default]
        Auto = "auto",
        /// Every row is fetched.
        Stream = "stream",
        /// The servers hash blocks of rows, and only the blocks that differ are fetched.
        Digest = "digest",
    }
}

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
    pub fn row(&self) -> Row<'_> {
        self.rows.source.as_ref().or(self.rows.target.as_ref()).map(RowBuf::as_row).unwrap_or_default()
    }

    pub fn key(&self) -> impl Iterator<Item = (&Heading, Value<'_>)> {
        self.subject.key().iter().zip(self.row().values())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableResult {
    #[serde(skip)]
    pub subject: Arc<Subject>,
    pub verdict: Verdict,
    /// Absent where the table was not read to its end.
    pub rows: Sides<Option<u64>>,
    /// The differences that were reported, unsettled ones aside.
    pub found: ByKind<u64>,
    pub in_flight: u64,
    pub unsettled: u64,
    /// The furthest that the target was seen to be behind, where a fence was waited for.
    pub lag: Option<Duration>,
    /// Never `Method::Auto`.
    pub method: Method,
    /// Every filter, exclusion and allowance that shaped the result.
    pub notes: Vec<String>,
    /// Why rows differ: the changed rows column by column, then the missing rows, then the extra ones. Within each of
    /// those the commonest cause is first, and `Reason::Unexplained` is last.
    #[serde(default)]
    pub explanations: Vec<Explanation>,
    /// Present if the table's structure was compared.
    #[serde(default)]
    pub structure: Option<TableStructure>,
    /// Why it failed.
    pub errors: Vec<Error>,
}

impl TableResult {
    pub fn failed(subject: Arc<Subject>, errors: Vec<Error>) -> Self {
        TableResult { errors, ..TableResult::new(subject, Verdict::Failed) }
    }

    /// A result with nothing counted.
    pub fn new(subject: Arc<Subject>, verdict: Verdict) -> Self {
        TableResult {
            subject,
            verdict,
            rows: Sides::default(),
            found: ByKind::default(),
            in_flight: 0,
            unsettled: 0,
            lag: None,
            method: Method::Stream,
            notes: Vec::new(),
            explanations: Vec::new(),
            structure: None,
            errors: Vec::new(),
        }
    }

    pub fn mismatches(&self) -> &[Mismatch] {
        self.structure.as_ref().map_or(&[], |structure| &structure.mismatches)
    }

    /// The verdict on its rows alone.
    pub fn rows_verdict(&self) -> Verdict {
        self.structure.as_ref().map_or(self.verdict, |structure| structure.rows_verdict)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStart {
    pub id: String,
    pub started: DateTime,
    /// Without passwords.
    pub addresses: Sides<String>,
    pub mode: Mode,
    /// The run whose keys alone are looked at.
    #[serde(default)]
    pub from: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub id: String,
    pub verdict: Verdict,
    pub elapsed: Duration,
    /// In the plan's order.
    #[serde(skip)]
    pub tables: Vec<TableResult>,
    /// Whether differences were found on a replica, and were not rechecked.
    pub may_be_in_flight: bool,
    /// What shaped the result outside any one table.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What was left out, in a few words for each kind of thing. Empty if that is not known.
    #[serde(default)]
    pub not_compared: Vec<String>,
    /// The differences in structure that belong to no table.
    #[serde(default)]
    pub mismatches: Vec<Mismatch>,
    #[serde(default)]
    pub audit: Audit,
    /// Present if a stored run is shown only in part: the filter and what passed it, as a sentence. The verdicts and
    /// the counts are still the whole run's.
    #[serde(skip)]
    pub filter: Option<String>,
    /// What went wrong outside any one table.
    pub errors: Vec<Error>,
}

impl RunResult {
    /// Each table's name and its differences in structure, and last those of no table.
    pub fn mismatches_by_table(&self) -> impl Iterator<Item = (Option<&str>, &[Mismatch])> {
        let tables = self.tables.iter().map(|table| (Some(table.subject.name()), table.mismatches()));
        tables.chain([(None, self.mismatches.as_slice())])
    }

    /// Every difference in structure, with its table's name if it has a table.
    pub fn all_mismatches(&self) -> impl Iterator<Item = (Option<&str>, &Mismatch)> {
        self.mismatches_by_table().flat_map(|(table, all)| all.iter().map(move |one| (table, one)))
    }

    /// Every reason why the run failed.
    pub fn all_errors(&self) -> impl Iterator<Item = &Error> {
        self.tables.iter().flat_map(|table| &table.errors).chain(&self.errors)
    }
}

/// Receives a run's results as they are found. An error from any method ends the run as failed.
pub trait Reporter: Send {
    /// The reporter that this one stands in front of. It hears all that this one has no method for.
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        None
    }

    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.start(start))
    }

    /// Called before any row is read.
    fn planned(&mut self, choices: &crate::Choices) {
        self.inner().into_iter().for_each(|inner| inner.planned(choices));
    }

    fn difference(&mut self, difference: &Difference) -> Result<()>;

    /// Called once for each table, after the last of its differences.
    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.table(table))
    }

    /// Called when work pauses, and often: a chance to pass on what is buffered.
    fn flush(&mut self) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.flush())
    }

    /// Called last, also when the run has failed.
    fn finish(&mut self, run: &RunResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.finish(run))
    }

    /// Called in a repair for each change that cannot be made. `difference` is called for each planned change.
    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.failure(failure))
    }

    /// Takes the place of `table` and `finish` in a repair.
    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.repaired(run))
    }
}

/// A count with its thousands marked: `1,203,115`.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

impl fmt::Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(f, "{}", self.0),
            thousands => write!(f, "{},{:03}", Grouped(thousands), self.0 % 1000),
        }
    }
}

/// `1 row`, `1,200 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", Grouped(count), if count == 1 { "" } else { "s" })
}
