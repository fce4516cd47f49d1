//! What the reader of a format promises about one file.

use std::ops::Range;

use rowproof_model::{Column, Result, RowBuf, Scan};

/// What can be told about a file without reading all of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    /// All of `Order::None`.
    pub columns: Vec<Column>,
    /// How the file is read, where that was a choice.
    pub notes: Vec<String>,
    /// An estimate.
    pub rows: u64,
    /// How many pieces can be read apart from each other: 1 if it can only be read whole. The same file and
    /// options always give the same pieces.
    pub pieces: u64,
    /// How many its writer divided it into. Checkpoints and shard plans know the file by this, and so do not depend on
    /// where we cut it.
    pub stored_pieces: u64,
    /// Whether some of its columns can be read without the cost of the others.
    pub is_by_column: bool,
}

/// What is certain about a column in some rows, before they are read.
pub(super) struct Extent {
    /// False only if there is none, here and below.
    pub has_nulls: bool,
    pub has_values: bool,
    /// Two values of the column's type: none is below the first or above the second. Text is in the order of its bytes.
    pub bounds: Option<RowBuf>,
}

/// One file, shared by all threads. It holds no handle between scans. The caller adds the path to errors, and
/// notices if the file changes.
pub(super) trait TableFile: Send + Sync {
    fn shape(&self) -> &Shape;

    /// The values of `columns`, which may repeat or be none, for each row of `pieces`, which is not empty.
    /// Its `fill` may add no row and say that there are more, so that the caller can notice a cancel.
    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>>;

    /// `None` if the file does not say. A filter skips the pieces in which no row can pass.
    fn extent(&self, piece: u64, column: usize) -> Option<Extent>;
}
