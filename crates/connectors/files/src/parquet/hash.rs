//! Hashing one column of a row group. The entries of a dictionary are hashed once, and not once for each row.

use std::ops::Range;

use arrow_array::{Array, Int32Array};
use rowproof_arrow::{Spare, Values};
use rowproof_model::{Result, RowHasher, Value, ValueHasher};

use super::column::{Decoder, Group};
use super::dictionary::Indexes;
use super::scan::misfit;
use super::schema::FileColumn;

/// One of a column's hashers, and which of the lists of sums it adds to.
pub(super) type Use<'a> = (&'a ValueHasher, usize);

/// For each of some hashers, a sum for each of some rows.
pub(super) struct Sums<'a, 'b> {
    pub lists: &'a mut [(&'b RowHasher, &'b mut Vec<u64>)],
    pub rows: usize,
}

impl Sums<'_, '_> {
    /// A list takes its memory only now, when it can have that of a page which has just been decompressed.
    pub(super) fn list(&mut self, at: usize) -> &mut [u64] {
        let (hasher, sums) = &mut self.lists[at];
        sums.resize(self.rows, hasher.start());
        sums
    }
}

pub(super) struct ColumnHasher {
    /// Those of the row group that are still to come.
    rows: Range<usize>,
    step: usize,
    source: Source,
}

enum Source {
    /// For each use, the hashes of the entries and then that of NULL.
    Indexes(Indexes, Vec<Vec<u64>>),
    Values(Decoder),
}

impl ColumnHasher {
    pub(super) fn new(
        group: &Group<'_>,
        column: &FileColumn,
        (rows, step): (Range<usize>, usize),
        uses: &[Use<'_>],
    ) -> Result<ColumnHasher> {
        let wanted = group.span(rows.clone(), step);
        let indexed = Indexes::open(group, column, &wanted).and_then(|(indexes, entries)| {
            let tables =
                uses.iter().map(|(hasher, _)| hash_entries(column, &entries, indexes.entries, hasher));
            let tables = tables.collect::<Option<_>>()?;
            Some(Source::Indexes(indexes, tables))
        });
        let source = indexed.map_or_else(|| group.decoder(column, &wanted).map(Source::Values), Ok)?;
        Ok(ColumnHasher { rows, step, source })
    }

    /// Adds the hashes of the next rows to `sums`, which hold a whole number of steps unless they end the rows.
    pub(super) fn add(
        &mut self,
        (group, column): (&Group<'_>, &FileColumn),
        uses: &[Use<'_>],
        spare: &mut Spare,
        sums: &mut Sums<'_, '_>,
    ) -> Result<()> {
        let (mut start, end) = (0, sums.rows);
        while start < end {
            let part = start..end.min(start + self.step);
            match &mut self.source {
                Source::Indexes(indexes, tables) => {
                    let Some(indexes) = indexes.decode(part.len()) else {
                        self.source =
                            Source::Values(group.decoder(column, &group.span(self.rows.clone(), self.step))?);
                        continue;
                    };
                    for (&(_, list), table) in uses.iter().zip(tables.iter()) {
                        look_up(&indexes, table, &mut sums.list(list)[part.clone()])
                            .ok_or_else(|| misfit(column))?;
                    }
                }
                Source::Values(decoder) => {
                    let values = decoder.decode(part.len())?;
                    for &(hasher, list) in uses {
                        let hashed = column.conversion.hash(
                            &values,
                            hasher,
                            spare,
                            &mut sums.list(list)[part.clone()],
                        );
                        hashed.ok_or_else(|| misfit(column))?;
                    }
                }
            }
            (start, self.rows.start) = (part.end, self.rows.start + part.len());
        }
        Ok(())
    }
}

/// `None` if an entry does not fit the column's type, which is no fault unless a row uses it.
fn hash_entries(
    column: &FileColumn,
    entries: &Values,
    count: usize,
    hasher: &ValueHasher,
) -> Option<Vec<u64>> {
    let mut table = vec![0; count + 1];
    column.conversion.hash(entries, hasher, &mut Spare::default(), &mut table[..count])?;
    table[count] = hasher.hash(Value::Null);
    Some(table)
}

fn look_up(indexes: &Int32Array, table: &[u64], sums: &mut [u64]) -> Option<()> {
    let (&null, entries) = table.split_last()?;
    let rows = sums.iter_mut().zip(indexes.values().iter());
    match indexes.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            for ((sum, &index), is_valid) in rows.zip(nulls.iter()) {
                let hash =
                    std::hint::select_unpredictable(is_valid, entries.get(index as usize), Some(&null));
                *sum = sum.wrapping_add(*hash?);
            }
        }
        None => {
            for (sum, &index) in rows {
                *sum = sum.wrapping_add(*entries.get(index as usize)?);
            }
        }
    }
    Some(())
}
