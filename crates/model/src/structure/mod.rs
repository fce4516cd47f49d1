//! What a database holds besides rows, described by meaning, in words that every engine shares.
//!
//! Names are spelled as their catalog spells them, and a reference to a column is spelled as that column is. The
//! names of constraints and indexes, and every field called `text` or `declared`, are for people: they differ between
//! faithful copies.

mod column;
mod constraint;
mod expression;
mod mend;
mod object;

use serde::{Deserialize, Serialize};

pub use column::{Affinity, Collation, Column, ColumnType, Identity, Repertoire, Values};
pub use constraint::{Check, Deferral, ForeignKey, Index, IndexRole, KeyPart, Method, OnChange, State};
pub use expression::{Expression, Term};
pub use mend::{Change, Mend};
pub use object::{Definition, Routine, Sequence, Trigger, View};

use crate::{Result, TableName, worded};

/// Reading a database's structure. It needs no privilege beyond SELECT, writes nothing, and works on a replica.
pub trait Structures {
    /// All that `schemas` hold, but for what extensions own, from a few queries however many tables there are. A
    /// schema that does not exist holds nothing. What this user or this driver cannot see is in `Structure::unread`.
    fn structure(&mut self, schemas: &[String]) -> Result<Structure>;

    /// For each of `mends`, the statements that make the change here, each ended by `;`. `None` where that is not
    /// plain, as when the engine has no such thing or the table would have to be rebuilt. It runs none of them.
    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Structure {
    /// The engine's name, for people too. Where two structures have the same, their `Definition`s, `Term::Native`s
    /// and other engines' own words can be compared.
    pub dialect: String,
    /// Stored tables, partitions among them, and no views.
    pub tables: Vec<Table>,
    pub views: Vec<View>,
    /// Those of one table are in the order that decides which fires first.
    pub triggers: Vec<Trigger>,
    pub routines: Vec<Routine>,
    /// Those in the schemas, and any other that feeds one of `tables`.
    pub sequences: Vec<Sequence>,
    pub unread: Vec<Unread>,
    /// Whether the catalog shows `?` for each character beyond U+FFFF. Then a `?` in a label, a `Definition` or a
    /// `Term::Native` may stand for any of those.
    pub is_blurred: bool,
    /// The collation that tells all texts apart, in an engine whose usual ones do not.
    pub exact_collation: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// In the table's order.
    pub columns: Vec<Column>,
    /// The primary key, unique and exclusion constraints, and all other indexes. A constraint and the index behind
    /// it are one.
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Those of its columns' domains too. A check that only stands in for a type, as for JSON, is in the type instead.
    pub checks: Vec<Check>,
    pub partitioning: Option<Partitioning>,
    /// The table of which it is a partition. It lists what it has from that table as well as its own.
    pub partition_of: Option<TableName>,
    /// Present if its rows may not outlast a crash or a restart.
    pub volatility: Option<Volatility>,
}

/// A way of storing a table that loses its rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volatility {
    /// The engine's own word, for people: `UNLOGGED`.
    pub name: String,
    /// Whether it drops each row as it is written.
    pub keeps_nothing: bool,
}

/// How a table's rows are divided among partitions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partitioning {
    /// The method and the key, in the engine's own words: `RANGE (placed_at)`.
    pub key: String,
    /// Each partition's bounds, in the engine's own words and without its name. Sorted.
    pub bounds: Vec<String>,
    /// Whether every row is known to have a partition. Otherwise the table may refuse one.
    pub takes_every_row: bool,
}

worded! {
    /// The kinds of thing that a structure is made of.
    pub enum Object {
        Column = "column",
        Default = "default",
        PrimaryKey = "primary_key",
        Unique = "unique",
        ForeignKey = "foreign_key",
        Check = "check",
        Index = "index",
        View = "view",
        Trigger = "trigger",
        Routine = "routine",
        Sequence = "sequence",
    }
}

/// Says that a list may be short: more objects of a kind may exist than were read. Those that are listed do exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub object: Object,
    pub schema: String,
    /// `None` for the whole schema and each of its tables.
    pub table: Option<String>,
    /// To follow "because": "this user lacks the TRIGGER privilege".
    pub reason: String,
}
