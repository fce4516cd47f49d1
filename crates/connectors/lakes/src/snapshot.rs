//! One version of a table, in words that both formats share.

use std::sync::Arc;

use rowproof_model::{Result, RowBuf};
use rowproof_objects::Location;

use crate::{Field, Format, RowNumbers};

pub struct Snapshot {
    pub format: Format,
    /// The table's folder.
    pub root: Location,
    /// Differs once the table has been dropped and made again.
    pub table_id: String,
    /// For people: `version 3`.
    pub version: String,
    /// Equal for two snapshots exactly when they are the same, wherever the table is mounted. It is the `table_id` and
    /// then the version's number, with spaces between its words. Checkpoints and shard plans hold it.
    pub print: String,
    pub notes: Vec<String>,
    /// Why it may not be a version that was ever committed.
    pub doubt: Option<String>,
    pub fields: Vec<Field>,
    /// In the order of their `path`.
    pub files: Vec<DataFile>,
    pub delete_groups: Vec<DeleteGroup>,
}

pub struct DataFile {
    pub location: Location,
    /// As the log or the manifest spells it.
    pub path: String,
    /// With those that are deleted.
    pub rows: Option<u64>,
    pub partition: Vec<Partition>,
    /// Which commit its rows date from, in the order of `DeleteFile::sequence`.
    pub sequence: i64,
    pub vector: Option<Vector>,
    /// Positions in `Snapshot::delete_groups`, of those that may delete some of its rows.
    pub delete_groups: Vec<usize>,
}

/// The value that all the rows of a file have in one column.
pub struct Partition {
    /// A `Field::id`.
    pub field: i32,
    /// `None` if it cannot be read.
    pub value: Option<RowBuf>,
    /// Whether it is an instant that was written without a zone, and has been taken for UTC.
    pub is_zoneless: bool,
}

/// A deletion vector, which is read only once it is needed.
#[derive(Clone)]
pub struct Vector {
    /// Differs for any other vector of the same file.
    pub id: String,
    pub rows: u64,
    pub read: Arc<dyn Fn() -> Result<RowNumbers> + Send + Sync>,
}

/// Parquet files that delete rows from the same data files in the same way.
pub struct DeleteGroup {
    pub kind: DeleteKind,
    /// What each of their rows holds.
    pub fields: Vec<Field>,
    pub files: Vec<DeleteFile>,
    /// The same only for the same files.
    pub print: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteKind {
    /// A row holds a `DataFile::path`, and the number of a row in that file.
    Positions,
    /// A row deletes those that have the same values. NULL equals NULL.
    Equalities,
}

pub struct DeleteFile {
    pub location: Location,
    pub rows: u64,
    pub sequence: i64,
}

impl DeleteKind {
    /// Whether a delete file of the first sequence number applies to a data file of the second. An upsert deletes a key
    /// and writes its new row in one commit, so equality spares that commit's own rows.
    pub fn applies(self, delete: i64, data: i64) -> bool {
        match self {
            DeleteKind::Positions => delete >= data,
            DeleteKind::Equalities => delete > data,
        }
    }
}
