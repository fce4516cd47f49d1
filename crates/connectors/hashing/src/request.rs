//! A read under our scheme, as a plain read for the inner connection and the work that is left to do here.

use std::sync::Arc;

use rowproof_model::{
    Blocks, Error, Hashers, LOCAL_SCHEME, Only, Output, Read, Result, Row, RowHasher, Sieve, Table,
};

use super::hasher::{Fetched, block_of};
use super::sums::Sums;

/// Where more rows are picked, decoding them one by one costs more than decoding them all in bulk.
const SIFTED_BELOW_ONE_IN: u32 = 16;
const SLOTS: usize = 1 << 14;

pub(super) struct Request {
    fetched: Fetched,
    pub picker: Option<Picker>,
    pub work: Work,
}

/// Answers `Only::Blocks`.
pub(super) struct Picker {
    key: RowHasher,
    count: u32,
    /// Ascending.
    blocks: Vec<i64>,
}

pub(super) enum Work {
    /// The first `wanted` values of each row, and the version if one follows all that are `fetched`.
    Rows {
        wanted: usize,
        fetched: usize,
    },
    Count(i64),
    Digests {
        rows: RowHasher,
        block_rule: BlockRule,
        sums: Sums,
    },
}

pub(super) enum BlockRule {
    Stride { position: usize, width: i64 },
    Hash { key: RowHasher, count: u32 },
}

impl Request {
    /// `None` if the inner connection can answer `read` as it is.
    pub(super) fn of(read: &Read<'_>) -> Result<Option<Request>> {
        let sums = matches!(read.output, Output::Digests { rows, .. } if rows.scheme == LOCAL_SCHEME);
        let picks = matches!(read.only, Some(Only::Blocks { key, .. }) if key.scheme == LOCAL_SCHEME);
        if !sums && !picks {
            return Ok(None);
        }
        let mut fetched = Fetched::default();
        let mut work = Work::new(read.table, read.output, &mut fetched)?;
        let picker = match read.only {
            Some(Only::Blocks { key, count, blocks }) if picks => {
                let mut blocks = blocks.to_vec();
                blocks.sort_unstable();
                Some(Picker { key: fetched.hasher(read.table, key)?, count, blocks })
            }
            _ => None,
        };
        if let Work::Rows { fetched: count, .. } = &mut work {
            *count = fetched.0.len();
        }
        Ok(Some(Request { fetched, picker, work }))
    }

    /// If two hashes of each row are all that the work needs: their hashers, and the count of blocks.
    pub(super) fn hashers(&self) -> Option<(Hashers, u32)> {
        match (&self.picker, &self.work) {
            (None, Work::Digests { rows, block_rule: BlockRule::Hash { key, count }, .. }) => {
                Some((Hashers { row: rows.clone(), key: key.clone() }, *count))
            }
            _ => None,
        }
    }

    /// What to ask the inner connection, in place of `read`.
    pub(super) fn inner<'a>(&'a self, read: &Read<'a>) -> Read<'a> {
        let columns = &self.fetched.0;
        let output = match read.output {
            Output::Rows { order, .. } => Output::Rows { columns, order, window: None },
            Output::Versioned { .. } => Output::Versioned { columns },
            Output::Count | Output::Digests { .. } => Output::unordered(columns),
        };
        Read { output, only: read.only.filter(|_| self.picker.is_none()), ..read.clone() }
    }
}

impl Picker {
    pub(super) fn sieve(&self) -> Option<Sieve> {
        let (count, blocks) = (self.count, self.blocks.clone());
        if blocks.len() > (count / SIFTED_BELOW_ONE_IN) as usize {
            return None;
        }
        // Most rows are rejected by their block's low bits, without a search.
        let mut seen = vec![false; SLOTS];
        let slot = |block: i64| block as usize % SLOTS;
        blocks.iter().for_each(|&block| seen[slot(block)] = true);
        let passes = move |hash| {
            let block = block_of(hash, count);
            seen[slot(block)] && blocks.binary_search(&block).is_ok()
        };
        Some(Sieve { key: self.key.clone(), passes: Arc::new(passes) })
    }

    #[inline]
    pub(super) fn picks(&self, row: Row<'_>) -> bool {
        self.blocks.binary_search(&block_of(self.key.hash(row), self.count)).is_ok()
    }
}

impl Work {
    fn new(table: &Table, output: Output<'_>, fetched: &mut Fetched) -> Result<Work> {
        Ok(match output {
            Output::Rows { window: Some(_), .. } => {
                return Err(Error::new("a window cannot be taken of hashed blocks"));
            }
            Output::Rows { columns, .. } | Output::Versioned { columns } => {
                fetched.0.extend(columns);
                Work::Rows { wanted: columns.len(), fetched: columns.len() }
            }
            Output::Count => Work::Count(0),
            Output::Digests { rows, blocks } => {
                let rows = fetched.hasher(table, rows)?;
                let (block_rule, dense) = match *blocks {
                    Blocks::Stride { column, width } => {
                        (BlockRule::Stride { position: fetched.position(column), width }, 0)
                    }
                    Blocks::Hash { ref key, count } => {
                        (BlockRule::Hash { key: fetched.hasher(table, key)?, count }, count)
                    }
                };
                Work::Digests { rows, block_rule, sums: Sums::new(dense as usize) }
            }
        })
    }
}

impl BlockRule {
    #[inline]
    pub(super) fn block(&self, row: Row<'_>) -> Result<i64> {
        match self {
            BlockRule::Hash { key, count } => Ok(block_of(key.hash(row), *count)),
            BlockRule::Stride { position, width } => {
                let block = row.get(*position).and_then(|key| key.as_i128()?.checked_div((*width).into()));
                block.and_then(|block| block.try_into().ok()).ok_or_else(|| {
                    Error::new("an integer key holds something other than an integer")
                        .with_help("run again with --method stream")
                })
            }
        }
    }
}
