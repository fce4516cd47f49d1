//! Turning batches into rows, or a column at a time into hashes.

use std::ops::Range;

use rowproof_arrow::{Conversion, Spare, Values};
use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, RowHasher, Scan, Sieve};
use rowproof_objects::Reader;

use super::messages::{Dictionaries, Index};
use super::{broken, guarded};

pub(super) struct IpcScan<'a> {
    index: &'a Index,
    file: Reader,
    /// The positions of the messages that have not been read.
    messages: std::iter::Chain<Range<usize>, Range<usize>>,
    dictionaries: Dictionaries,
    columns: Vec<usize>,
    conversions: Vec<&'a Conversion>,
    /// The current batch.
    values: Vec<Values>,
    /// Those of its rows that have not been given out.
    unused: Range<usize>,
    sieve: Option<Sieve>,
    /// For the sieve, the hash of each row's key.
    keys: Vec<u64>,
    spare: Spare,
}

impl<'a> IpcScan<'a> {
    pub fn new(
        index: &'a Index,
        file: Reader,
        columns: Vec<(usize, &'a Conversion)>,
        messages: Range<usize>,
    ) -> Self {
        let messages = (0..index.dictionaries.unwrap_or(0)).chain(messages);
        let (columns, conversions) = columns.into_iter().unzip();
        let (dictionaries, values, unused, sieve, keys, spare) = Default::default();
        IpcScan {
            index,
            file,
            messages,
            dictionaries,
            columns,
            conversions,
            values,
            unused,
            sieve,
            keys,
            spare,
        }
    }

    /// Reads one message. After a dictionary there are no rows.
    fn advance(&mut self) -> Result<Fill> {
        (self.values, self.unused) = Default::default();
        let Some(message) = self.messages.next().and_then(|at| self.index.messages.get(at)) else {
            return Ok(Fill::End);
        };
        if let Some(batch) = self.index.decode(&self.file, message, &self.columns, &mut self.dictionaries)? {
            self.values = batch
                .columns()
                .iter()
                .map(|array| Values::of(array))
                .collect::<Option<_>>()
                .ok_or_else(misfit)?;
            self.unused = 0..batch.num_rows();
        }
        Ok(Fill::More)
    }

    /// Of each of the current batch's rows.
    fn hash(&mut self, hasher: &RowHasher, sums: &mut Vec<u64>) -> Result<()> {
        sums.clear();
        sums.resize(self.unused.end, hasher.start());
        for (position, (conversion, values)) in self.conversions.iter().zip(&self.values).enumerate() {
            for hasher in hasher.of_column(position) {
                conversion.hash(values, hasher, &mut self.spare, sums).ok_or_else(misfit)?;
            }
        }
        sums.iter_mut().for_each(|sum| *sum = hasher.finish(*sum));
        Ok(())
    }

    fn fill_unguarded(&mut self, batch: &mut Batch) -> Result<Fill> {
        for at in self.unused.by_ref() {
            if self.sieve.as_ref().zip(self.keys.get(at)).is_some_and(|(sieve, &key)| !(sieve.passes)(key)) {
                continue;
            }
            for (conversion, values) in self.conversions.iter().zip(&self.values) {
                conversion.push(values, at, &mut self.spare, batch.cells()).ok_or_else(misfit)?;
            }
            batch.end_row();
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        let fill = self.advance()?;
        if let Some(Sieve { key, .. }) = self.sieve.clone() {
            let mut keys = std::mem::take(&mut self.keys);
            self.hash(&key, &mut keys)?;
            self.keys = keys;
        }
        Ok(fill)
    }
}

fn misfit() -> Error {
    broken("a value does not fit its column's type")
}

impl Scan for IpcScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        guarded(|| self.fill_unguarded(batch))
    }

    fn fill_hashes(&mut self, Hashers { row, key }: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        guarded(|| {
            let fill = self.advance()?;
            self.hash(row, &mut hashes.rows)?;
            self.hash(key, &mut hashes.keys)?;
            Ok(fill)
        })
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
