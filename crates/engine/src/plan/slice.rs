//! The part of a table that one shard compares.

use rowproof_model::RowBuf;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Slice {
    #[default]
    Whole,
    /// Of the key that both sides order alike. `rows` is an estimate.
    Range { from: Option<RowBuf>, to: Option<RowBuf>, rows: u64 },
    /// For a table without such a key: every row is read, and those whose keys hash to `index` are compared.
    Hash { index: u32, count: u32 },
}

impl Slice {
    /// Whether other shards have some of the table's rows.
    pub(crate) fn is_part(&self) -> bool {
        !matches!(self, Slice::Whole | Slice::Hash { count: 1, .. })
    }

    /// Whether the row with this key is in the slice. Rows that pair have the same key bytes, and so the same slice.
    #[inline]
    pub(crate) fn keeps(&self, key: &[u8]) -> bool {
        match *self {
            Slice::Hash { index, count } => xxh3_64(key).checked_rem(count.into()) == Some(index.into()),
            _ => true,
        }
    }
}
