//! Turning row groups into rows, or a column at a time into hashes.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaData;
use roaring::RoaringTreemap;
use rowproof_arrow::{Meaning, Spare, Values};
use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, RowHasher, Scan, Sieve};
use rowproof_objects::Reader;

use super::column::{Decoder, Group, Wanted};
use super::deleted::Deleted;
use super::guard::{broken, guarded};
use super::hash::{ColumnHasher, Sums};
use super::pieces::Piece;
use super::schema::FileColumn;

/// So many steps of one column, up to so many rows, are hashed before the next column's. If they are the whole row
/// group, only one column's pages are in memory at a time.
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
    /// The row at which the next of them starts, and that at which the last ends.
    start: usize,
    end: usize,
    /// The first row group that has not been prefetched.
    prefetched: u64,
    deleted: Option<Arc<RoaringTreemap>>,
    pass: Option<Pass<'a>>,
    rows: Rows,
    sieve: Option<Sieve>,
    spare: Spare,
}

/// The way through one row group.
struct Pass<'a> {
    group: Group<'a>,
    /// Those that have been neither hashed nor handed to `Rows`.
    rows: Range<usize>,
    /// For each column, once it is hashed.
    hashers: Vec<Option<ColumnHasher>>,
    /// The rows that have passed the sieve, and are still to be decoded.
    picked: Vec<usize>,
    deleted: Option<Deleted>,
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
    /// Those that are to be left out, and the next row to be decoded.
    deleted: Option<(Deleted, usize)>,
    /// For the positions in `decoded`, or empty.
    is_deleted: Vec<bool>,
}

impl<'a> ParquetScan<'a> {
    pub(super) fn new(
        metadata: &'a ParquetMetaData,
        file: Reader,
        columns: Vec<&'a FileColumn>,
        (first, last): (&Piece, &Piece),
        deleted: Option<Arc<RoaringTreemap>>,
    ) -> Self {
        ParquetScan {
            metadata,
            file,
            columns,
            groups: first.group as u64..last.group as u64 + 1,
            start: first.rows.start,
            end: last.rows.end,
            prefetched: 0,
            deleted,
            pass: None,
            rows: Rows::default(),
            sieve: None,
            spare: Spare::default(),
        }
    }

    /// Goes on to a row group that has rows left, unless there is none.
    fn find_rows(&mut self) -> Result<()> {
        while self.pass.as_ref().is_none_or(|pass| pass.rows.is_empty()) {
            self.pass = None;
            let Some(number) = self.groups.next() else { break };
            self.prefetch(number);
            let group = Group::new(&self.file, self.metadata, number)?;
            let rows =
                std::mem::take(&mut self.start)..if self.groups.is_empty() { self.end } else { group.rows };
            let hashers = self.columns.iter().map(|_| None).collect();
            let deleted = self.deleted.as_ref().map(|rows| Deleted::new(rows, self.metadata, number));
            self.pass = Some(Pass { group, rows, hashers, picked: Vec::new(), deleted });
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
            let deleted = pass.deleted.clone().map(|deleted| (deleted, pass.rows.start));
            let wanted = pass.group.span(std::mem::take(&mut pass.rows), pass.group.step);
            self.rows = Rows { deleted, ..Rows::new(&pass.group, &self.columns, &wanted)? };
            return Ok(Fill::More);
        };
        let (first, mut hashes) = (pass.rows.start, Vec::new());
        pass.hash(&self.columns, &mut self.spare, &mut [(key, &mut hashes)])?;
        let passed = (first..).zip(hashes).filter(|&(_, hash)| passes(hash)).map(|(at, _)| at);
        pass.picked
            .extend(passed.filter(|&at| !pass.deleted.as_ref().is_some_and(|deleted| deleted.has(at))));
        if pass.picked.len() >= MOST_PICKED || (pass.rows.is_empty() && !pass.picked.is_empty()) {
            let wanted = pass.group.scattered(&std::mem::take(&mut pass.picked));
            self.rows = Rows::new(&pass.group, &self.columns, &wanted)?;
        }
        Ok(Fill::More)
    }
}

impl Pass<'_> {
    /// Gives each hasher's empty list the hashes of the next rows. It decodes only the columns that they need.
    fn hash<'a>(
        &mut self,
        columns: &[&FileColumn],
        spare: &mut Spare,
        lists: &mut [(&'a RowHasher, &'a mut Vec<u64>)],
    ) -> Result<()> {
        let window = (self.group.step * STEPS_HASHED).min(MOST_HASHED);
        let rows = self.rows.len().min(window);
        let hashers = Vec::from_iter(lists.iter().map(|(hasher, _)| *hasher));
        let mut sums = Sums { lists, rows };
        // The largest pages come first, while the fewest lists are in memory beside them.
        let mut in_order = Vec::from_iter(columns.iter().zip(&mut self.hashers).enumerate());
        in_order.sort_by_key(|(_, (column, _))| {
            let chunks = self.group.chunks(column).unwrap_or_default();
            Reverse(chunks.iter().map(|chunk| chunk.uncompressed_size()).max())
        });
        for (position, (&column, slot)) in in_order {
            let uses = hashers.iter().enumerate();
            let uses =
                uses.flat_map(|(list, all)| all.of_column(position).iter().map(move |one| (one, list)));
            let uses = Vec::from_iter(uses);
            if uses.is_empty() {
                continue;
            }
            let steps = (self.rows.clone(), self.group.step_of(column).min(window));
            let mut hasher =
                slot.take().map_or_else(|| ColumnHasher::new(&self.group, column, steps, &uses), Ok)?;
            hasher.add((&self.group, column), &uses, spare, &mut sums)?;
            *slot = Some(hasher).filter(|_| rows < self.rows.len());
        }
        for (list, hasher) in hashers.iter().enumerate() {
            sums.list(list).iter_mut().for_each(|sum| *sum = hasher.finish(*sum));
        }
        self.rows.start += rows;
        Ok(())
    }
}

impl Rows {
    fn new(group: &Group<'_>, columns: &[&FileColumn], wanted: &Wanted) -> Result<Rows> {
        let decoders = columns.iter().map(|column| group.decoder(column, wanted)).collect::<Result<_>>()?;
        Ok(Rows { decoders, step: wanted.step, undecoded: wanted.rows, ..Rows::default() })
    }

    fn fill(&mut self, columns: &[&FileColumn], spare: &mut Spare, batch: &mut Batch) -> Result<Fill> {
        loop {
            for at in self.unused.by_ref().filter(|&at| self.is_deleted.get(at) != Some(&true)) {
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
            if let Some((deleted, next)) = &mut self.deleted {
                self.is_deleted = deleted.mask(*next..*next + rows);
                *next += rows;
            }
            (self.undecoded, self.unused) = (self.undecoded - rows, 0..rows);
        }
    }
}

#[cold]
pub(super) fn misfit(column: &FileColumn) -> Error {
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
        // They give up their memory, which the next pages can use.
        (hashes.rows, hashes.keys) = Default::default();
        guarded(|| {
            self.find_rows()?;
            let Some(pass) = &mut self.pass else { return Ok(Fill::End) };
            let first = pass.rows.start;
            pass.hash(
                &self.columns,
                &mut self.spare,
                &mut [(row, &mut hashes.rows), (key, &mut hashes.keys)],
            )?;
            if let Some(is_deleted) =
                pass.deleted.as_ref().map(|deleted| deleted.mask(first..pass.rows.start))
            {
                for list in [&mut hashes.rows, &mut hashes.keys] {
                    let mut is_deleted = is_deleted.iter();
                    list.retain(|_| is_deleted.next() == Some(&false));
                }
            }
            Ok(Fill::More)
        })
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
