//! The rows of a read, a batch at a time.

use std::sync::Arc;

use crate::{Batch, Result, Row};

/// The rows of one read. Dropping it before the end stops the query on the server, and does not read the rest.
pub trait Scan {
    /// Appends rows to `batch`: at least one unless there are no more, and then until it is full. A dropped
    /// connection is an error, never `Fill::End`. After an error, `batch` may end in part of a row.
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill>;

    /// Before the first `fill`: lets the scan leave out the rows that `sieve` rejects, if that saves it work.
    fn sift(&mut self, _sieve: &Sieve) {}
}

/// A test that few rows pass, and that needs only their first values.
#[derive(Clone)]
pub struct Sieve {
    pub leading: usize,
    /// Takes exactly the `leading` values.
    pub passes: Arc<dyn Fn(Row<'_>) -> bool + Send + Sync>,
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
