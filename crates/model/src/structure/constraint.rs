//! Keys, indexes and checks.

use serde::{Deserialize, Serialize};

use super::{Collation, Expression};
use crate::TableName;

/// Whether a constraint, index or trigger does its work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Active,
    /// It holds for new rows, but the stored ones were never checked.
    NotValidated,
    /// An index whose build failed or is not finished. It serves no query, and proves nothing about the rows.
    Invalid,
    /// An index that is kept up, and enforced if it is unique, but that queries do not use.
    Invisible,
    /// It is declared and does nothing: disabled, not enforced, or set off only by replication.
    Disabled,
}

/// When a constraint is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Deferral {
    #[default]
    Immediate,
    /// At once, unless a transaction asks otherwise.
    Deferrable,
    /// At the commit.
    Deferred,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Empty if the engine gives it none, as for the other constraints here.
    pub name: String,
    pub role: IndexRole,
    pub method: Method,
    pub parts: Vec<KeyPart>,
    /// Columns that it stores beside the key.
    pub included: Vec<String>,
    /// Present if it covers only the rows of which this is true.
    pub predicate: Option<Expression>,
    /// NULLS NOT DISTINCT: two keys that have NULL in the same places collide.
    pub nulls_are_equal: bool,
    pub deferral: Deferral,
    pub state: State,
    /// Whether it is a plain index on just the columns of one of the table's foreign keys, in an engine that makes
    /// such an index unasked. Another engine's copy is faithful without it.
    pub is_implied: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexRole {
    PrimaryKey,
    /// A unique constraint or a unique index.
    Unique,
    /// No two rows may satisfy every part's `operator`.
    Exclusion,
    /// It refuses no row.
    #[default]
    Plain,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// A B-tree, or the like.
    #[default]
    Ordered,
    Hash,
    /// By the engine's own word in lower case: `gin`, `fulltext`.
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyPart {
    /// Most often just a column.
    pub value: Expression,
    /// Present if only so many leading characters or bytes of the value count.
    pub prefix: Option<u64>,
    pub is_descending: bool,
    /// Whether NULL is put at the other end than the engine would put it unasked.
    pub moves_nulls: bool,
    /// The one in force: the part's own, or else its column's.
    pub collation: Collation,
    /// The engine's own words for an operator class that is not the default, and for an exclusion's operator.
    pub class: Option<String>,
    pub operator: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<String>,
    pub parent: TableName,
    /// Matching `columns` one for one, even if the declaration leaves them out.
    pub parent_columns: Vec<String>,
    pub on_delete: OnChange,
    pub on_update: OnChange,
    /// The columns that `on_delete` sets, if it sets only some.
    pub set_on_delete: Vec<String>,
    /// MATCH FULL, on several columns: a key that is partly NULL is refused.
    pub matches_fully: bool,
    pub deferral: Deferral,
    pub state: State,
}

/// What becomes of a row whose parent is deleted, or gets another key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnChange {
    /// NO ACTION or RESTRICT. Some engines make no difference between them, and report either for the default.
    #[default]
    Refuse,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: Expression,
    pub state: State,
}
