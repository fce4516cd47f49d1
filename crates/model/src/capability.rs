//! What a connection may do besides reading. `Repairable`, `Structures`, `Replication`, `Positions` and `ChangeLogs`
//! are capabilities too, and stand beside their types.

use serde::{Deserialize, Serialize};

use crate::{Batch, Column, Deletion, Error, Origin, Outline, Read, Result, Table, TableName};

/// What the listings do not show. For an engine that has inheritance, extensions or a limit on names, or that hides
/// tables from a user.
pub trait Outlines {
    fn outline(&mut self) -> Result<Outline>;

    /// The problem, if this user's privileges do not show that `tables` lists all of `schema`. Without a schema,
    /// it is about `schemas` and all their tables.
    fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>>;
}

/// For files, which cannot tell everything about themselves.
pub trait Advisable {
    /// The table as it is read from now on, if it is in a file of text. Such a table has no columns until then.
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>>;
}

/// The user's own SQL. An engine that has views must offer it, for `origins`.
pub trait Queries {
    /// A view called `name` whose rows are those of the user's `query`. It has no identity. Reads no rows.
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table>;

    /// A nullable, generated column called `name` whose value is the user's `expression` over one row of
    /// `table`. One that needs other rows of it, as an aggregate does, is an error.
    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column>;

    /// A `Read::filter` for the rows that `column` does not show to be deleted.
    fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String>;

    /// Where `reads` take their rows from, through views, functions and the user's SQL, erring towards more. It
    /// may leave out the stored tables that they name, and those tables' relatives. Reads no rows.
    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>>;

    /// Runs the user's one read-only query, and returns the first column of its first row as the engine prints
    /// it, with times in ISO order and UTC. `None` for NULL or no row.
    fn ask(&mut self, sql: &str) -> Result<Option<String>>;
}

/// For a server, where a small table costs more in round trips and fixed work than in rows.
pub trait Pipelines {
    /// The rows of each of `reads`, which are `Output::Rows` over `Range::All`, as `Connection::scan` would give them.
    /// It takes few round trips, and does not wait long for one table while it holds a lock on another. It fails as a
    /// whole, also once the rows exceed `max_bytes`; a scan of each then tells which is at fault.
    fn read_together(&mut self, reads: &[Read<'_>], max_bytes: usize) -> Result<Vec<Fetched>>;
}

/// All the rows of one read.
#[derive(Default)]
pub struct Fetched {
    pub rows: Batch,
    /// Whether the server showed that the table was, while it was read, still as it had been described.
    pub is_as_described: bool,
}

/// Showing that a table has not been written.
pub trait WriteMarks {
    /// `None` if it cannot show that `table` holds still.
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>>;
}

/// Writes the `as_` methods of a `Connection`: `capabilities! { offers Queries, Repairable; lacks Outlines, ...; }`.
/// The compiler insists that each capability is named. A connection that is not `Repairable` writes `as_repairable`
/// itself, to give its reason.
#[macro_export]
macro_rules! capabilities {
    (offers $($offered:ident),*; lacks $($lacked:ident),*;) => {
        $($crate::capabilities!($offered: |it| Some(it));)*
        $($crate::capabilities!($lacked: |_it| None);)*
    };
    (Outlines: $($answer:tt)*) => { $crate::capabilities!(as_outlines -> Outlines $($answer)*); };
    (Advisable: $($answer:tt)*) => { $crate::capabilities!(as_advisable -> Advisable $($answer)*); };
    (Queries: $($answer:tt)*) => { $crate::capabilities!(as_queries -> Queries $($answer)*); };
    (Pipelines: $($answer:tt)*) => { $crate::capabilities!(as_pipelines -> Pipelines $($answer)*); };
    (WriteMarks: $($answer:tt)*) => { $crate::capabilities!(as_write_marks -> WriteMarks $($answer)*); };
    (Structures: $($answer:tt)*) => { $crate::capabilities!(as_structures -> Structures $($answer)*); };
    (Replication: $($answer:tt)*) => { $crate::capabilities!(as_replication -> Replication $($answer)*); };
    (Positions: $($answer:tt)*) => { $crate::capabilities!(as_positions -> Positions $($answer)*); };
    (ChangeLogs: $($answer:tt)*) => { $crate::capabilities!(as_change_logs -> ChangeLogs $($answer)*); };
    (Repairable: |$it:ident| Some($same:ident)) => {
        fn as_repairable(&mut self) -> $crate::Result<&mut dyn $crate::Repairable> {
            Ok(self)
        }
    };
    ($method:ident -> $capability:ident |$it:ident| $answer:expr) => {
        fn $method(&mut self) -> Option<&mut dyn $crate::$capability> {
            let $it = self;
            $answer
        }
    };
}

/// What a file of text cannot tell about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// The user's `KEY=VALUE` settings.
    pub settings: Vec<String>,
    /// The other side's columns, under the names that they would have on this one.
    pub partners: Vec<Column>,
    /// The names of columns that are not compared.
    pub ignored: Vec<String>,
    pub has_key: bool,
    /// The columns that the user has named. A line that holds one of them is a header.
    pub named: Vec<String>,
    /// Whether row values must stay out of the output, and so a line that may be a row.
    pub redact: bool,
    /// Whether the other side is given the same filter, and so must select the same rows by it.
    #[serde(default)]
    pub shares_filter: bool,
    /// Whether the other side is a database, which reads a filter by rules of its own.
    #[serde(default)]
    pub faces_database: bool,
    /// The `Table::VERSION_ID`s that this side's tables had in the plan that is being continued. A table that finds its
    /// own among them goes back to that version.
    #[serde(default)]
    pub planned_versions: Vec<String>,
}

/// A moment in a table's life, by which to tell later that it has not been written since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteMark {
    /// If two marks of a table have the same, no write to it became visible between them. Writes to other tables
    /// may change it too.
    pub state: String,
    /// A `Read::filter` that passes at least the rows which were inserted or updated after the mark.
    pub newer_rows: Option<String>,
}
