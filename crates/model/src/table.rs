//! What a catalog says about a table, in words that every engine shares.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{DigestForm, Notation, RowBuf};

/// A table's name, spelled as its catalog spells it. MySQL's databases are schemas; SQLite's is `main`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableKind {
    /// Holds rows of its own, or through its partitions.
    #[default]
    Table,
    /// Its rows are also read through its parent, so it is compared only when named.
    Partition,
    /// A view, materialized view, foreign or virtual table: compared only when named, and never written.
    View,
}

/// One line of a schema's listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableEntry {
    pub name: TableName,
    pub kind: TableKind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    pub kind: TableKind,
    /// Equal for two descriptions exactly when they are of the same table on the same running server (or in
    /// the same file), whatever address, user or pooler led to it. A replica's or a clone's differs.
    pub identity: String,
    /// Ids of what stores its rows. At least one is gone after the table is dropped and made again, or another
    /// takes its name; all outlast a restart. A new partition adds one. Empty where the engine gives none.
    pub incarnation: BTreeSet<String>,
    /// Every column that holds user data, hidden and generated ones too, in the table's order.
    pub columns: Vec<Column>,
    /// The valid, whole-table, ordered indexes on plain, whole columns, the primary key among them.
    pub indexes: Vec<Index>,
    /// A cheap estimate, which may be stale. `None` where there is no basis for one, as for a view.
    pub rows: Option<u64>,
    /// A cheap estimate of the rows' size, without indexes.
    pub bytes: Option<u64>,
    /// Present if the table can be read by `Range::Storage`.
    pub storage: Option<Storage>,
    /// Whether row-level security applies to this user, and so may hide rows.
    pub row_security: bool,
    /// Set by the plan, for a table that others inherit from.
    pub inheritance: Inheritance,
    /// Why it is only compared, and never written. To follow "because".
    pub unwritable: Option<String>,
    /// Whether its rows are in plain files, which hold still and cost no server anything to read.
    pub is_file: bool,
    /// How it is read, where the connector had a choice. For the report.
    pub notes: Vec<String>,
    /// The user's query, which is read under `name` in place of any such table.
    pub query: Option<String>,
    /// For the connector's own use; nothing else reads it.
    pub native: String,
}

impl Table {
    /// Starts an id of `incarnation` that names a file on one machine, and differs in a copy of that file.
    pub const LOCAL_ID: &str = "file ";
    /// Starts an id of `incarnation` that names the version which is read, of a table that keeps several.
    pub const VERSION_ID: &str = "version ";
}

/// Which of the tables that inherit from a table, at any depth, are read and written with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inheritance {
    /// Whether all are, except those in `left_out`. A table with both kinds is not written.
    #[serde(rename = "reads_heirs")]
    pub reads_descendants: bool,
    pub left_out: Vec<TableName>,
}

/// The pages that hold a table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub pages: u64,
    /// Changes when the table is rewritten, after which page ranges from before are an error.
    pub generation: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    /// Positions in `Table::columns`.
    pub columns: Vec<usize>,
    pub primary: bool,
    pub unique: bool,
    /// Whether it serves `ORDER BY` its columns, ascending, while reading the rows in about the order in
    /// which they are stored. True where that is not known.
    pub sequential: bool,
}

impl Index {
    /// Whether it tells all the rows of `table` apart.
    pub fn is_key(&self, table: &Table) -> bool {
        self.primary || (self.unique && self.columns.iter().all(|&at| !table.columns[at].nullable))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// The type as the engine spells it, for people.
    pub declared: String,
    pub kind: Type,
    /// What its text or bytes spell, if the type says.
    #[serde(default)]
    pub notation: Option<Notation>,
    /// Present if it can store one `Value` in several ways.
    #[serde(default)]
    pub spelling: Option<Spelling>,
    /// Whether `kind` is only a hint, and any value may be stored, as in SQLite.
    pub loose: bool,
    pub nullable: bool,
    /// Whether empty text is stored as NULL.
    pub empty_is_null: bool,
    /// Whether the server computes its value from the other columns.
    pub generated: bool,
    /// The user's SQL, which is read in place of any stored column. Such columns follow all the others.
    pub expression: Option<String>,
    pub order: Order,
    /// The ways in which the server can hash it, cheapest first. Columns of one type may share them.
    pub digest_forms: Arc<[DigestForm]>,
    /// For the connector's own use; nothing else reads it.
    pub native: String,
}

/// How to read what a column stores beyond its `Value`: the trailing zeros of 1.500, or which of two codes a character
/// has. A comparison ignores that, and a write keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spelling {
    /// For `describe_expression`. It gives `Value::Bytes`, which a writer takes in place of the column's value and
    /// stores as they are. It may give NULL where writing the value stores the same.
    pub expression: String,
    /// The bytes can be written to any column whose spelling has the same family.
    pub family: String,
}

/// How a column's value shows that its row is deleted. NULL never does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Deletion {
    /// It is this one value, which is not NULL.
    Is(RowBuf),
    /// It is any other than this one.
    IsNot(RowBuf),
}

/// What `ORDER BY`, `<` and `>=` on a column can be trusted with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    /// Nothing: it has no order, or its values do not survive as literals.
    #[default]
    None,
    /// They agree with each other, for bounds that were read from this same column.
    Own,
    /// They also follow the values: numbers and times ascending, false before true, and text, bytes and
    /// UUIDs by their bytes, a prefix first. A loose column puts numbers before text, and text before bytes.
    Canonical,
}

/// Which variant of `Value` a column yields, unless it is loose, and the column's limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    Boolean,
    Integer {
        min: i128,
        max: i128,
    },
    /// `Value::Number`, or `Value::Float64` for NaN and the infinities.
    Decimal {
        /// Precision and scale, where they are declared. The scale may be negative, or above the precision.
        limits: Option<(u32, i32)>,
    },
    Float32,
    Float64,
    Text {
        /// CHAR: the connector removes trailing spaces.
        padded: bool,
        max_chars: Option<u64>,
    },
    Bytes,
    /// A string of bits, as `Value::Text` of `0` and `1`.
    Bits,
    Date,
    /// `digits` counts the decimal places of a second that are kept, here and below.
    Time {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    Instant {
        digits: u8,
    },
    Interval,
    Uuid,
    Json,
    /// Labels, as `Value::Text`.
    Enum,
    /// Of any number of dimensions.
    Array(#[serde(deserialize_with = "element")] Box<Type>),
    /// Any other type, as `Value::Text`; or a loose column that declares none.
    #[default]
    Other,
}

/// Bounds the nesting, which would otherwise let a few kilobytes of input overflow the stack.
fn element<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Type>, D::Error> {
    const DEEPEST: u8 = 128;
    thread_local!(static DEPTH: Cell<u8> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth == DEEPEST {
        return Err(serde::de::Error::custom("an array type is nested too deeply"));
    }
    DEPTH.set(depth + 1);
    let element = Box::deserialize(deserializer);
    DEPTH.set(depth);
    element
}

impl Type {
    /// Unpadded text of any length.
    pub const TEXT: Type = Type::Text { padded: false, max_chars: None };

    pub const fn signed(bits: u32) -> Type {
        Type::Integer { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1 }
    }

    pub const fn unsigned(bits: u32) -> Type {
        Type::Integer { min: 0, max: (1 << bits) - 1 }
    }
}
