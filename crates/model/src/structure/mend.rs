//! Changes to a target's structure, for which its connector can write the statement.

use serde::{Deserialize, Serialize};

use super::{Check, Column, Expression, ForeignKey, Index, Sequence, Trigger};
use crate::TableName;

/// Every table and column in it goes by the target's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mend {
    /// Not read for `Change::Advance`.
    pub table: TableName,
    /// The target's own description of the table's columns: all, or at least those that the change names.
    pub columns: Vec<Column>,
    /// Whether the source has the target's dialect, so that its own words can be used.
    pub is_same_dialect: bool,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// These three add what the source has, with its expressions `renamed`. An empty name leaves the choice of one to
    /// the connector.
    AddIndex(Index),
    AddForeignKey(ForeignKey),
    AddCheck(Check),
    /// These four make `State::Active` what the target has, as the target described it.
    ActivateIndex(Index),
    ActivateForeignKey(ForeignKey),
    ActivateCheck(Check),
    ActivateTrigger(Trigger),
    /// `None` drops the default.
    SetDefault {
        column: String,
        default: Option<Expression>,
    },
    SetNullable {
        column: String,
        nullable: bool,
    },
    /// Makes the target's `sequence` issue `next` next.
    Advance {
        sequence: Sequence,
        next: i128,
    },
}
