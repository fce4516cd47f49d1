//! Changing a target. Columns are positions in `Table::columns`.
//!
//! A value that is written is of its column's kind (`Value::Text` for enums, bits and other types), or anything
//! for a loose column. It is stored exactly, or the write is an error: never cut, rounded or replaced.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Batch, Column, Error, Read, Result, RowBuf, RowSource, Table, TableName, Value, worded};

worded! {
    /// What becomes of a table's triggers while it is repaired.
    pub enum Triggers {
        /// They run.
        Fire = "fire",
        /// They do not, and are as they were for everyone else. Foreign keys are still enforced.
        Skip = "skip",
    }
}

/// What a write to a table has to respect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Constraints {
    /// The columns that each unique or exclusion constraint or index reads, the primary key among them. Partial,
    /// prefix and expression indexes count too, by the columns that they are known to read.
    pub unique: Vec<Vec<usize>>,
    /// Every foreign key that points to this table, from any schema and from itself. Those that point to a
    /// partition of it, or to a table that it is a partition of, count too.
    pub referrers: Vec<Reference>,
    /// Whether a row that points to itself counts as its own child, and so cannot be deleted as it is.
    pub rows_hold_themselves: bool,
    /// The names of the triggers and rules that a write would set off.
    pub triggers: Vec<String>,
    /// Why `Triggers::Skip` cannot be had here, if it cannot.
    pub cannot_skip_triggers: Option<String>,
    /// Why the table cannot be written safely, if it cannot: "its engine, MyISAM, has no transactions".
    pub unwritable: Option<String>,
    /// Why one of several equal rows cannot be singled out, so that writes need `Edited::key`, if that is so.
    pub needs_key: Option<String>,
    pub hazards: Vec<Hazard>,
    /// For each column whose default is known, a `Read::filter` for the rows in which it holds just that. A
    /// default that differs from row to row is left out.
    pub defaults: Vec<(usize, String)>,
    pub violations: Vec<Violation>,
    /// Set by an undo, and never by a connector: `Writer::apply` is to write past the constraints that
    /// `Violation::can_be_waived`. Unique constraints hold as ever.
    pub are_waived: bool,
}

/// A way in which a stored row may break a constraint, because that was added later or was not enforced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    /// To follow "breaks": "the foreign key `owner`".
    pub constraint: String,
    /// A `Read::filter` for such rows.
    pub rows: String,
    /// The columns on which it depends.
    pub columns: Vec<usize>,
    /// Whether `Writer::apply` can store such a row.
    pub can_be_waived: bool,
}

/// Deletes and updates that an undo could not take back exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hazard {
    /// A `Read::filter` for the rows that it is about. `None` means all.
    pub rows: Option<String>,
    /// An update counts only if it writes one of these.
    pub columns: Vec<usize>,
    /// Whether other tables may lose rows or values by it. Then no option allows it.
    pub reaches_other_tables: bool,
    /// Why such a row is not written, and what to do.
    pub reason: Error,
}

/// A foreign key, seen from the table that it points to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub child: TableName,
    /// The child's column names, matching `columns` one for one.
    pub child_columns: Vec<String>,
    pub columns: Vec<usize>,
    /// Whether deleting a row, or changing its `columns`, changes the child's rows instead of failing.
    pub acts_on_delete: bool,
    pub acts_on_update: bool,
}

/// Some of a row's columns, and their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fields {
    pub columns: Vec<usize>,
    pub values: RowBuf,
}

impl Fields {
    pub fn iter(&self) -> impl Iterator<Item = (usize, Value<'_>)> {
        self.columns.iter().copied().zip(self.values.as_row().values())
    }

    pub fn get(&self, column: usize) -> Option<Value<'_>> {
        self.iter().find(|(at, _)| *at == column).map(|(_, value)| value)
    }
}

impl<'a> FromIterator<(usize, Value<'a>)> for Fields {
    fn from_iter<I: IntoIterator<Item = (usize, Value<'a>)>>(pairs: I) -> Self {
        let mut fields = Fields::default();
        for (column, value) in pairs {
            fields.columns.push(column);
            fields.values.push(value);
        }
        fields
    }
}

/// A change to exactly one row: an insert has no `before`, a delete has no `after`, and an update has both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// What the row holds, byte for byte. Of several rows that hold it, any one is meant.
    pub before: Option<Fields>,
    /// What is written, identity columns and a zero in an auto-increment column included, but never a generated
    /// column. An update leaves every other column as it is, even one that the engine would stamp with the time.
    pub after: Option<Fields>,
    /// How many rows hold `before`, or for an insert `after`, just ahead of this edit. Where a table has no
    /// key, this is what keeps a script from doing its work twice.
    pub copies: u64,
}

/// The table that edits are for.
#[derive(Clone, Copy, Debug)]
pub struct Edited<'a> {
    pub table: &'a Table,
    pub constraints: &'a Constraints,
    /// The columns of a NOT NULL unique index that every edit's `before`, and every insert's `after`, includes.
    pub key: Option<&'a [usize]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteOptions {
    pub triggers: Triggers,
    /// The longest wait for a lock, after which a call fails with `ErrorKind::Cancelled`.
    pub lock_timeout: Duration,
    pub logging: crate::Logging,
}

/// A sequence or auto-increment counter, and the column that it feeds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// To follow "the sequence". A counter has no name of its own, and is "of column `id`".
    pub name: String,
    pub column: usize,
    /// The value that it would hand out next, and whether its values rise.
    pub next: i128,
    pub ascending: bool,
    /// How far short of `next` the values may lie that the server has cached, and may hand out first.
    pub cached: i128,
    /// Whether this user may not read it, so that `next` is not known.
    pub is_hidden: bool,
    pub native: String,
}

/// A sequence that is an object of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SequenceObject {
    pub name: TableName,
    /// Whether `Repairable::sequences` gives it for some table.
    pub feeds_column: bool,
    /// Its `column` means nothing, and `Script::advance` takes it with any table.
    pub state: Sequence,
}

/// What a read-only connection knows about writing. It needs no privilege beyond SELECT.
pub trait Repairable {
    /// One for each of `tables`, from a few queries however many there are.
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>>;

    /// For each of `tables`, the sequences that feed it.
    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>>;

    /// Those of the whole database, but for extensions' own.
    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>>;

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>>;
}

/// SQL for the engine's own client. It needs no server.
pub trait Script: Send + Sync {
    /// Why `column` cannot hold `value`, which is not NULL, as far as can be told without trying: a length in
    /// bytes, a character set, a label, a range of dates, NaN. To follow the column's name: "has no label 'x'".
    fn objection(&self, column: &Column, value: Value<'_>) -> Option<String>;

    /// What the database calls itself in SQL, even after a restart. A copy of its server may say the same.
    fn identity(&self) -> Option<&str>;

    /// From now on, `header` fails on any other database, and what follows it changes nothing there. With
    /// `has_twin`, another server has the same `identity`, and must be told apart even if a restart then counts as a
    /// move. Returns the statements that `header` gains, each for `Writer::execute`.
    fn confine(&mut self, has_twin: bool) -> Result<Vec<String>>;

    /// The queries by which a server is recognised before a write, where one that fails counts as "no".
    fn probes(&self) -> Vec<&'static str>;

    /// Sets everything that the statements depend on (character set, time zone, SQL mode, lock timeout), and
    /// makes the client stop at the first error where it can.
    fn header(&self) -> String;

    /// Opens a transaction that writes `tables`, with deferrable constraints deferred.
    fn begin(&self, tables: &[Edited<'_>]) -> String;

    /// One statement that makes the edit if the table is as the edit says, and otherwise changes nothing. So it
    /// does no harm when run twice. It also changes nothing if a referential action would reach another row.
    fn edit(&self, table: Edited<'_>, edit: &Edit) -> Result<String>;

    fn commit(&self, tables: &[Edited<'_>]) -> String;

    /// Moves the sequence so that `last` counts as used, unless it is past that already.
    fn advance(&self, table: &Table, sequence: &Sequence, last: i128) -> String;

    /// What follows WHERE to select the rows that hold `key`: `name=value AND ...`, or a longer form where `=`
    /// would select others too.
    fn condition(&self, table: &Table, key: &Fields) -> Result<String>;

    /// All that it knows, in a form from which another rowproof of this version can make the same script.
    fn packed(&self) -> Result<Vec<u8>>;

    /// The name that `name` stands for when it is written without quotes.
    fn folded(&self, name: &str) -> String;

    /// Creates `name` with the columns of `like`, which may be another engine's, and `key` as its primary key
    /// unless that is empty. Each type is the closest that holds every value, and tells apart the same keys.
    fn create_table(&self, name: &TableName, like: &Table, key: &[usize]) -> Result<String>;

    /// Creates the schema `name`, which the database lacks, or fails if that is left to the user.
    fn create_schema(&self, name: &str) -> Result<String>;

    /// Takes back `create_table`. It is only for a table that the caller has just created, and left empty.
    fn drop_table(&self, name: &TableName) -> String;
}

/// A session that may write. An error leaves the transaction to be rolled back, and dropping the writer does so.
pub trait Writer: Send {
    /// As `Script::begin`. Each statement of the transaction sees the latest committed rows.
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()>;

    /// Gives `take` each batch of rows in turn, within the transaction and seeing its writes. With `lock`, no one
    /// else can change the rows, or come to refer to them, until it ends. Without, it takes bounded memory.
    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()>;

    /// As `scan`, for a result that fits in memory.
    fn read(&mut self, read: &Read<'_>, lock: bool) -> Result<Batch> {
        let mut all = Batch::default();
        self.scan(read, lock, &mut |batch| batch.rows().for_each(|row| all.push_row(row)))?;
        Ok(all)
    }

    /// Makes edits of one kind, none of which depends on another unless they are copies of one row, in few
    /// round trips. Inserts of the same columns keep their order, and so may refer to earlier ones.
    ///
    /// The caller has locked the rows, has seen that they hold `before`, and has seen that no
    /// referential action would reach others. It is an error unless each edit touches exactly one row.
    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()>;

    /// Removes every row of `tables` within the transaction, by the quickest way that can be rolled back. They
    /// come children first, and no other table refers to them.
    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()>;

    /// Inserts rows of `columns` by the engine's bulk path, in bounded memory. An error of `rows` is returned as it
    /// is. Returns how many rows were stored.
    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64>;

    /// Checks the deferred constraints first. After `ErrorKind::Disconnected`, it may or may not have happened.
    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;

    /// Runs what `Script::edit`, `advance`, `create_schema`, `create_table` or `drop_table` gave, outside any transaction.
    fn execute(&mut self, sql: &str) -> Result<()>;

    fn canceller(&self) -> std::sync::Arc<dyn crate::Cancel>;
}
