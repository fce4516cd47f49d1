//! Views, triggers, routines and sequences.

use serde::{Deserialize, Serialize};

use super::State;
use crate::TableName;

/// What a view, trigger or routine does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Definition {
    Known {
        text: String,
        /// Equal within a dialect for a faithful copy, even in a schema of another name. It covers every option that
        /// changes what the object does, and leaves out its name, owner, own schema, comments and layout.
        normal: String,
    },
    /// The object exists, but its definition could not be read. The reason is to follow "because".
    Hidden(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub name: TableName,
    pub is_materialized: bool,
    pub definition: Definition,
    /// `Disabled` for a materialized view that was never filled, and so cannot be read.
    pub state: State,
    /// A materialized view's.
    pub indexes: Vec<super::Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    /// A table or a view.
    pub table: TableName,
    pub name: String,
    /// `BEFORE`, `AFTER` or `INSTEAD OF`.
    pub timing: String,
    /// Of `DELETE`, `INSERT`, `TRUNCATE` and `UPDATE`, in that order. Some engines need a trigger for each.
    pub events: Vec<String>,
    /// It covers the timing and events too. A function that it calls is a routine of its own.
    pub definition: Definition,
    pub state: State,
    /// Whether it was told to fire for rows that replication writes. If it fires for no others, it is `Disabled`.
    pub fires_in_replication: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub name: TableName,
    /// In lower case: `function`, `procedure`, `aggregate`, `package`, `event`.
    pub kind: String,
    /// The arguments' types, where several routines may share a name, and otherwise empty. With `name` and `kind`,
    /// it tells a routine from the others of its dialect.
    pub arguments: String,
    /// Whether only a trigger can call it. Other engines have such code in the trigger itself.
    pub is_for_triggers: bool,
    pub definition: Definition,
}

/// A sequence, or a table's own counter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// `None` for a table's own counter.
    pub name: Option<TableName>,
    /// The tables and columns whose `Column::identity` it is.
    pub feeds: Vec<(TableName, String)>,
    /// The value that it would issue next, as of now and never from cached statistics. Beyond the bounds if it has
    /// run out, even if it cycles. `None` if this user may not read it.
    pub next: Option<i128>,
    /// How far short of `next` the values may lie that the server has cached, and may issue first.
    pub cached: i128,
    /// Whether it stands at its start, and so is not known to have issued any value.
    pub is_unused: bool,
    /// Negative if its values fall.
    pub step: i128,
    /// Its own bounds. A counter's are 1 and the most that its column holds.
    pub min: i128,
    pub max: i128,
    pub cycles: bool,
    /// Whether the engine keeps it past every value in its column, so that it never issues one that a row holds.
    pub follows_rows: bool,
    /// Whether it remembers nothing, and so issues the value of the last row again once that is deleted.
    pub reuses_values: bool,
}
