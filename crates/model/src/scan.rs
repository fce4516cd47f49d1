//! The rows of a read, a batch at a time.

use std::sync::Arc;

use crate::{Batch, Hashers, Hashes, Result, RowHasher};

/// The rows of one read. Dropping it before the end stops the query on the server, and does not read the rest.
pub trait Scan {
    /// Appends rows to `batch`: at least one unless there are no more, and then until it is full. A dropped
    /// connection is an error, never `Fill::End`. After an error, `batch` may end in part of a row.
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill>;

    /// In place of every `fill`: sets `hashes` to those of the next rows, which may be none. `hashers` is the same
    /// at each call. A scan that can hash its values without building rows does so.
    fn fill_hashes(&mut self, hashers: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        let fill = self.fill(&mut hashes.batch)?;
        hashes.rows.extend(hashes.batch.rows().map(|row| hashers.row.hash(row)));
        hashes.keys.extend(hashes.batch.rows().map(|row| hashers.key.hash(row)));
        Ok(fill)
    }

    /// Before the first `fill`: lets the scan leave out the rows that `sieve` rejects, if that saves it work.
    fn sift(&mut self, _sieve: &Sieve) {}
}

/// A test that few rows pass, and that needs only a hash of some of their values.
#[derive(Clone)]
pub struct Sieve {
    pub key: RowHasher,
    pub passes: Arc<dyn Fn(u64) -> bool + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// There may be more rows.
    More,
    /// The server has confirmed that every row was sent. This call may have added the last of them.
    End,
}

/// Appends rows to a batch, as `Scan::fill` does.
pub type RowSource<'a> = dyn FnMut(&mut Batch) -> Result<Fill> + 'a;

/// Gives `take` each batch of `scan`.
pub fn each_batch(scan: &mut dyn Scan, take: &mut dyn FnMut(&Batch)) -> Result<()> {
    try_each_batch(&mut |batch| scan.fill(batch), |batch| {
        take(batch);
        Ok(())
    })
}

/// Gives `take` each batch of `rows`, until either fails.
pub fn try_each_batch(
    rows: &mut RowSource<'_>,
    mut take: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<()> {
    let (mut batch, mut fill) = (Batch::default(), Fill::More);
    while fill == Fill::More {
        batch.clear();
        fill = rows(&mut batch)?;
        take(&mut batch)?;
    }
    Ok(())
}
