//! Picking, counting or summing the rows of an inner scan.

use rowproof_model::{Batch, Fill, Hashers, Hashes, Result, Row, Scan, Value};

use super::hasher::block_of;
use super::request::{Picker, Request, Work};
use super::sums::Sums;

pub(super) fn answer<'a>(inner: Box<dyn Scan + 'a>, request: Request) -> Box<dyn Scan + 'a> {
    match (request.hashers(), request) {
        (Some((hashers, count)), Request { work: Work::Digests { sums, .. }, .. }) => {
            Box::new(SummingScan { inner, hashers, count, hashes: Hashes::default(), sums, ended: false })
        }
        (_, request) => Box::new(HashingScan::new(inner, request)),
    }
}

/// Digests from the inner scan's hashes, for which it may never have to build a row.
struct SummingScan<'a> {
    inner: Box<dyn Scan + 'a>,
    hashers: Hashers,
    count: u32,
    hashes: Hashes,
    sums: Sums,
    ended: bool,
}

impl Scan for SummingScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while !self.ended {
            if self.sums.is_full() && self.sums.drain_into(batch) == Fill::More {
                return Ok(Fill::More);
            }
            self.ended = self.inner.fill_hashes(&self.hashers, &mut self.hashes)? == Fill::End;
            for (&key, &row) in self.hashes.keys.iter().zip(&self.hashes.rows) {
                self.sums.add(block_of(key, self.count), row);
            }
        }
        Ok(self.sums.drain_into(batch))
    }
}

struct HashingScan<'a> {
    inner: Box<dyn Scan + 'a>,
    picker: Option<Picker>,
    work: Work,
    rows: Batch,
    /// The first of `rows` that has not been dealt with.
    next: usize,
    ended: bool,
}

impl<'a> HashingScan<'a> {
    fn new(mut inner: Box<dyn Scan + 'a>, Request { picker, work, .. }: Request) -> Self {
        if let Some(sieve) = picker.as_ref().and_then(Picker::sieve) {
            inner.sift(&sieve);
        }
        HashingScan { inner, picker, work, rows: Batch::default(), next: 0, ended: false }
    }

    /// Deals with the rows at hand. Returns whether it stopped because it has filled `batch`.
    fn work_off(&mut self, batch: &mut Batch) -> Result<bool> {
        while let Some(row) = self.rows.get(self.next) {
            self.next += 1;
            if self.picker.as_ref().is_none_or(|picker| picker.picks(row))
                && take(&mut self.work, row, batch)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn finish(&mut self, batch: &mut Batch) -> Fill {
        match &mut self.work {
            Work::Rows { .. } => Fill::End,
            Work::Count(count) => {
                batch.cells().push(Value::integer(*count));
                batch.end_row();
                Fill::End
            }
            Work::Digests { sums, .. } => sums.drain_into(batch),
        }
    }
}

/// Returns whether it has filled `batch`.
#[inline]
fn take(work: &mut Work, row: Row<'_>, batch: &mut Batch) -> Result<bool> {
    match work {
        Work::Rows { wanted, fetched } => {
            let (values, rest) = row.split_at(*wanted);
            batch.cells().push_row(values);
            batch.push_row(rest.split_at(*fetched - *wanted).1);
            Ok(batch.is_full())
        }
        Work::Count(count) => {
            *count += 1;
            Ok(false)
        }
        Work::Digests { rows, block_rule, sums } => {
            sums.add(block_rule.block(row)?, rows.hash(row));
            Ok(sums.is_full() && sums.drain_into(batch) == Fill::More)
        }
    }
}

impl Scan for HashingScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while !self.work_off(batch)? {
            if self.ended {
                return Ok(self.finish(batch));
            }
            self.rows.clear();
            self.next = 0;
            self.ended = self.inner.fill(&mut self.rows)? == Fill::End;
        }
        Ok(Fill::More)
    }
}
