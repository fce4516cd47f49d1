//! Turning row groups into rows, or a column at a time into hashes.

use std::ops::Range;

use parquet::arrow::arrow_reader::RowSelection;
use parquet::file::metadata::ParquetMetaData;
use rowproof_arrow::{Meaning, Spare, Values};
use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, RowHasher, Scan, Sieve};
use rowproof_objects::Reader;

use super::column::{Decoder, Group};
use super::guard::{broken, guarded};
use super::schema::FileColumn;

/// So many steps of one column, up to so many rows, are hashed before the next column's. If they are the whole row group, only one column's
/// pages are in memory at a time.
const STEPS_HASHED: usize = 128;
const MOST_HASHED: usize = 1 << 17;
/// The rows that pass a sieve are decoded at the end of their row group, or once there are so many.
const MOST_PICKED: usize = if cfg!(test) { 100 } else { 1 << 16 };
/// Small row groups are fetched together, until they come to this.
const PREFETCHED_BYTES: u64 = 4 << 20;

pub(super) struct ParquetScan<'a> {
    metadata: &'a ParquetMetaData,
    file: Reader,
    columns: Vec<&'a FileColumn>,
    /// The row groups that have not been started.
    groups: Range<u64>,
    /// The first row group that has not been prefetched.
    prefetched: u64,
    pass: Option<Pass<'a>>,
    rows: Rows,
    sieve: Option<Sieve>,
    spare: Spare,
}

/// The way through one row group.
struct Pass<'a> {
    group: Group<'a>,
    /// The first row that has been neither hashed nor handed to `Rows`.
    next: usize,
    /// For each column, once it is hashed.
    decoders: Vec<Option<Decoder>>,
    /// The rows that have passed the sieve, and are still to be decoded.
    picked: Vec<usize>,
}

/// Rows on their way into batches.
#[derive(Default)]
struct Rows {
    decoders: Vec<Decoder>,
    step: usize,
    undecoded: usize,
    decoded: Vec<Values>,
    /// The positions in `decoded` that no batch has yet.
    unused: Range<usize>,
}

impl<'a> ParquetScan<'a> {
    pub(super) fn new(
        metadata: &'a ParquetMetaData,
        file: Reader,
        columns: Vec<&'a FileColumn>,
        groups: Range<u64>,
    ) -> Self {
        let (rows, spare) = (Rows::default(), Spare::default());
        ParquetScan { metadata, file, columns, groups, prefetched: 0, pass: None, rows, sieve: None, spare }
    }

    /// Goes on to a row group that has rows left, unless there is none.
    fn find_rows(&mut self) -> Result<()> {
        while self.pass.as_ref().is_none_or(|pass| pass.next == pass.group.rows) {
            self.pass = None;
            let Some(number) = self.groups.next() else { break };
            self.prefetch(number);
            let (group, decoders) =
                (Group::new(&self.file, self.metadata, number)?, self.columns.iter().map(|_| None).collect());
            self.pass = Some(Pass { group, next: 0, decoders, picked: Vec::new() });
        }
        Ok(())
    }

    fn prefetch(&mut self, first: u64) {
        if first < self.prefetched {
            return;
        }
        let (mut ranges, mut bytes) = (Vec::new(), 0u64);
        self.prefetched = first;
        while bytes < PREFETCHED_BYTES
            && self.prefetched < self.groups.end
            && let Some(group) = self.metadata.row_groups().get(self.prefetched as usize)
        {
            for chunk in self.columns.iter().filter_map(|it| group.columns().get(it.leaves.clone())).flatten()
            {
                let (start, size) = chunk.byte_range();
                ranges.push(start..start.saturating_add(size));
                bytes = bytes.saturating_add(size);
            }
            self.prefetched += 1;
        }
        self.file.prefetch(&ranges);
    }

    fn fill_unguarded(&mut self, batch: &mut Batch) -> Result<Fill> {
        if self.rows.fill(&self.columns, &mut self.spare, batch)? == Fill::More {
            return Ok(Fill::More);
        }
        self.rows = Rows::default();
        self.find_rows()?;
        let Some(pass) = &mut self.pass else { return Ok(Fill::End) };
        let Some(Sieve { key, passes }) = &self.sieve else {
            pass.next = pass.group.rows;
            self.rows = Rows::new(&pass.group, &self.columns, None)?;
            return Ok(Fill::More);
        };
        let (first, mut hashes) = (pass.next, Vec::new());
        pass.hash(&self.columns, &mut self.spare, &mut [(key, &mut hashes)])?;
        pass.picked.extend((first..).zip(hashes).filter(|&(_, hash)| passes(hash)).map(|(at, _)| at));
        if pass.picked.len() >= MOST_PICKED || (pass.next == pass.group.rows && !pass.picked.is_empty()) {
            let ranges = pass.picked.drain(..).map(|at| at..at + 1);
            let picked = RowSelection::from_consecutive_ranges(ranges, pass.group.rows);
            self.rows = Rows::new(&pass.group, &self.columns, Some(&picked))?;
        }
        Ok(Fill::More)
    }
}

impl Pass<'_> {
    /// Gives each hasher's empty list the hashes of the next rows. It decodes only the columns that they need.
    fn hash(
        &mut self,
        columns: &[&FileColumn],
        spare: &mut Spare,
        lists: &mut [(&RowHasher, &mut Vec<u64>)],
    ) -> Result<()> {
        let window = (self.group.step * STEPS_HASHED).min(MOST_HASHED);
        let rows = (self.group.rows - self.next).min(window);
        lists.iter_mut().for_each(|(hasher, sums)| sums.resize(rows, hasher.start()));
        for (position, (column, decoder)) in columns.iter().zip(&mut self.decoders).enumerate() {
            if lists.iter().all(|(hasher, _)| hasher.of_column(position).is_empty()) {
                continue;
            }
            let step = self.group.step_of(column).min(window);
            let decoder = match decoder {
                Some(decoder) => decoder,
                None => decoder.insert(self.group.decoder(column, step, None)?),
            };
            for start in (0..rows).step_by(step) {
                let part = start..rows.min(start + step);
                let values = decoder.decode(part.len())?;
                for (hasher, sums) in lists.iter_mut() {
                    for hasher in hasher.of_column(position) {
                        let hashed = column.conversion.hash(&values, hasher, spare, &mut sums[part.clone()]);
                        hashed.ok_or_else(|| misfit(column))?;
                    }
                }
            }
        }
        for (hasher, sums) in lists {
            sums.iter_mut().for_each(|sum| *sum = hasher.finish(*sum));
        }
        self.next += rows;
        Ok(())
    }
}

impl Rows {
    fn new(group: &Group<'_>, columns: &[&FileColumn], picked: Option<&RowSelection>) -> Result<Rows> {
        let decoders =
            columns.iter().map(|column| group.decoder(column, group.step, picked)).collect::<Result<_>>()?;
        let undecoded = picked.map_or(group.rows, RowSelection::row_count);
        Ok(Rows { decoders, step: group.step, undecoded, ..Rows::default() })
    }

    fn fill(&mut self, columns: &[&FileColumn], spare: &mut Spare, batch: &mut Batch) -> Result<Fill> {
        loop {
            for at in self.unused.by_ref() {
                for (column, values) in columns.iter().zip(&self.decoded) {
                    column.conversion.push(values, at, spare, batch.cells()).ok_or_else(|| misfit(column))?;
                }
                batch.end_row();
                if batch.is_full() {
                    return Ok(Fill::More);
                }
            }
            let rows = self.undecoded.min(self.step);
            if rows == 0 {
                return Ok(Fill::End);
            }
            self.decoded.clear();
            for decoder in &mut self.decoders {
                self.decoded.push(decoder.decode(rows)?);
            }
            (self.undecoded, self.unused) = (self.undecoded - rows, 0..rows);
        }
    }
}

#[cold]
fn misfit(column: &FileColumn) -> Error {
    if !column
        .conversion
        .form()
        .holds(|meaning| matches!(meaning, Meaning::JulianInstant(_) | Meaning::JulianInt96))
    {
        return broken("a value does not fit its column's type");
    }
    Error::new("it has a time before 1900 in Spark's legacy calendar, whose meaning depends on its writer's time zone")
        .with_help("write it again with Spark 3.1 or later, and its datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED")
}

impl Scan for ParquetScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        guarded(|| self.fill_unguarded(batch))
    }

    fn fill_hashes(&mut self, Hashers { row, key }: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        guarded(|| {
            self.find_rows()?;
            let Some(pass) = &mut self.pass else { return Ok(Fill::End) };
            pass.hash(
                &self.columns,
                &mut self.spare,
                &mut [(row, &mut hashes.rows), (key, &mut hashes.keys)],
            )?;
            Ok(Fill::More)
        })
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
