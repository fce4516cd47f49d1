//! Reading some pages of a table, from one part after another.

use std::ops::Range;
use std::sync::Arc;

use rowproof_model::{Batch, CancelFlag, Error, Fill, Hashers, Hashes, Result, RowBuf, Scan, Sieve, Value};
use rowproof_objects::supervised;

use super::file::Extent;
use super::filter::Filter;
use super::table::{FileTable, Origin, Part};

pub(super) struct TableScan<'a> {
    table: &'a FileTable,
    columns: Vec<usize>,
    /// Those that have not been started.
    pages: Range<u64>,
    current: Option<PartScan<'a>>,
    cancelled: &'a Arc<CancelFlag>,
    sieve: Option<Sieve>,
    filter: Option<Arc<Filter>>,
}

impl<'a> TableScan<'a> {
    pub(super) fn new(
        table: &'a FileTable,
        columns: &[usize],
        pages: Range<u64>,
        cancelled: &'a Arc<CancelFlag>,
    ) -> Self {
        TableScan {
            table,
            columns: columns.to_vec(),
            pages,
            current: None,
            cancelled,
            sieve: None,
            filter: None,
        }
    }

    /// It leaves out the pages in which no row can pass `filter`, and no other rows.
    pub(super) fn skipping(self, filter: &Arc<Filter>) -> Self {
        TableScan { filter: Some(Arc::clone(filter)), ..self }
    }

    fn part_of(&self, page: u64) -> Option<&'a Part> {
        self.table.parts.get(self.table.parts.partition_point(|part| part.pages.end <= page))
    }

    fn skips(&self, page: u64) -> bool {
        let (Some(filter), Some(part)) = (&self.filter, self.part_of(page)) else { return false };
        !filter.may_pass(|column| part.extent(page - part.pages.start, column))
    }

    fn next_part(&mut self) -> Result<Option<PartScan<'a>>> {
        self.pages.start = self.pages.clone().find(|&page| !self.skips(page)).unwrap_or(self.pages.end);
        let Some(part) = self.part_of(self.pages.start).filter(|_| !self.pages.is_empty()) else {
            return Ok(None);
        };
        let end = self.pages.end.min(part.pages.end);
        let end = (self.pages.start + 1..end).find(|&page| self.skips(page)).unwrap_or(end);
        let pieces = self.pages.start - part.pages.start..end - part.pages.start;
        self.pages.start = end;
        let mut scan = PartScan::start(part, &self.columns, pieces).map_err(|error| part.blame(error))?;
        if let Some(Sieve { key, passes }) = &self.sieve {
            scan.rows.sift(&Sieve { key: key.without(&scan.constants()), passes: Arc::clone(passes) });
        }
        Ok(Some(scan))
    }

    /// Has the current part take one `step`. It is the end only once every part has been read.
    fn step(&mut self, step: impl FnOnce(&mut PartScan<'a>) -> Result<Fill>) -> Result<Fill> {
        self.cancelled.check()?;
        supervised(self.cancelled, || self.step_unsupervised(step))
    }

    fn step_unsupervised(&mut self, step: impl FnOnce(&mut PartScan<'a>) -> Result<Fill>) -> Result<Fill> {
        if self.current.is_none() {
            self.current = self.next_part()?;
        }
        let Some(current) = &mut self.current else {
            if self.pages.end >= self.table.pages() {
                self.table.verify()?;
            }
            return Ok(Fill::End);
        };
        let part = current.part;
        if step(current).map_err(|error| part.blame(error))? == Fill::End {
            part.stamp.verify(&part.path)?;
            self.current = None;
        }
        Ok(Fill::More)
    }
}

impl Scan for TableScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        let before = batch.len();
        while batch.len() == before || !batch.is_full() {
            if self.step(|part| part.fill(batch))? == Fill::End {
                return Ok(Fill::End);
            }
        }
        Ok(Fill::More)
    }

    fn fill_hashes(&mut self, hashers: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        self.step(|part| part.fill_hashes(hashers, hashes))
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}

impl Part {
    fn extent(&self, piece: u64, column: usize) -> Option<Extent> {
        match self.origins.get(column)? {
            Origin::Stored(at) => self.file.extent(piece, *at),
            Origin::Folder(value) => {
                let value = value.as_row().get(0)?;
                let bounds = Some(RowBuf::from_iter([value, value]));
                Some(Extent { has_nulls: value.is_null(), has_values: !value.is_null(), bounds })
            }
        }
    }

    /// A file that is being written looks broken.
    fn blame(&self, error: Error) -> Error {
        self.stamp.verify(&self.path).err().unwrap_or_else(|| error.context(&self.path))
    }
}

struct PartScan<'a> {
    part: &'a Part,
    rows: Box<dyn Scan + 'a>,
    /// Empty if every value comes from the file.
    origins: Vec<&'a Origin>,
    stored: Batch,
    /// For the values that come from the file, once there was a need.
    hashers: Option<Hashers>,
}

impl<'a> PartScan<'a> {
    fn start(part: &'a Part, columns: &[usize], pieces: Range<u64>) -> Result<Self> {
        let origins: Option<Vec<&Origin>> = columns.iter().map(|&at| part.origins.get(at)).collect();
        let mut origins = origins.ok_or_else(|| Error::new("it has no such column"))?;
        let position = |origin: &&Origin| if let Origin::Stored(at) = origin { Some(*at) } else { None };
        let stored: Vec<usize> = origins.iter().filter_map(position).collect();
        if stored.len() == origins.len() {
            origins.clear();
        }
        Ok(PartScan {
            part,
            rows: part.file.scan(&stored, pieces)?,
            origins,
            stored: Batch::default(),
            hashers: None,
        })
    }

    /// For each column, its value if a folder gives it.
    fn constants(&self) -> Vec<Option<Value<'a>>> {
        let constant = |&origin: &&'a Origin| match origin {
            Origin::Stored(_) => None,
            Origin::Folder(value) => value.as_row().get(0),
        };
        self.origins.iter().map(constant).collect()
    }

    fn fill_hashes(&mut self, Hashers { row, key }: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        let constants = self.constants();
        let stored = || Hashers { row: row.without(&constants), key: key.without(&constants) };
        self.rows.fill_hashes(self.hashers.get_or_insert_with(stored), hashes)
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        if self.origins.is_empty() {
            return self.rows.fill(batch);
        }
        self.stored.clear();
        let fill = self.rows.fill(&mut self.stored)?;
        for mut rest in self.stored.rows() {
            for origin in &self.origins {
                let value;
                (value, rest) = match origin {
                    Origin::Stored(_) => rest.split_at(1),
                    Origin::Folder(value) => (value.as_row(), rest),
                };
                batch.cells().push_row(value);
            }
            batch.end_row();
        }
        Ok(fill)
    }
}
