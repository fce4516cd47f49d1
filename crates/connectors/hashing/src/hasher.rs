//! Hashing some of the columns of the rows that the inner connection sends.

use rowproof_model::{Error, Hashing, LOCAL_SCHEME, Result, RowHasher, Table};

use super::forms::is_respelled;

/// The columns to ask the inner connection for, as positions in `Table::columns`.
#[derive(Default)]
pub(super) struct Fetched(pub Vec<usize>);

impl Fetched {
    /// Where `column` will be in each row. It is added if it is not there yet.
    pub(super) fn position(&mut self, column: usize) -> usize {
        self.0.iter().position(|&fetched| fetched == column).unwrap_or_else(|| {
            self.0.push(column);
            self.0.len() - 1
        })
    }

    /// Adds the columns of `hashing`, and hashes them where they will be.
    pub(super) fn hasher(&mut self, table: &Table, hashing: &Hashing) -> Result<RowHasher> {
        let mut inputs = Vec::new();
        for hashed in &hashing.columns {
            let column = table.columns.get(hashed.column).filter(|column| {
                let mut forms = column.digest_forms.iter().filter(|form| form.scheme == hashing.scheme);
                hashing.scheme == LOCAL_SCHEME && forms.any(|form| form.form == hashed.form)
            });
            let column = column.ok_or_else(|| {
                Error::new(format!("a column cannot be hashed as {} under {}", hashed.form, hashing.scheme))
                    .with_help("run again with --method stream")
            })?;
            inputs.push((self.position(hashed.column), is_respelled(column, &hashed.form)));
        }
        Ok(RowHasher::new(hashing.salt, &inputs))
    }
}

/// The low bits of the hash. `count` is a power of two.
#[inline]
pub(super) fn block_of(hash: u64, count: u32) -> i64 {
    (hash as u32 & count.wrapping_sub(1)).into()
}
