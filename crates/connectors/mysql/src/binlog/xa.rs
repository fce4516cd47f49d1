//! XA transactions. The log has their rows where they were prepared, and they take effect at a later XA COMMIT.

use std::collections::{BTreeMap, HashMap};

use rowproof_model::{Changes, Result, Row, RowBuf};

/// For all prepared transactions together. Beyond it, only their tables are kept.
const MOST_BYTES: usize = 8 << 20;
const MOST_TRANSACTIONS: usize = 10_000;

struct Named {
    table: usize,
    /// `None` for the key.
    columns: Option<Vec<usize>>,
    values: RowBuf,
}

/// One transaction's changes, kept for later.
pub struct Held {
    rows: Vec<Named>,
    tables: BTreeMap<usize, String>,
    bytes: usize,
    room: usize,
}

impl Held {
    fn keep(&mut self, table: usize, columns: Option<&[usize]>, values: Row<'_>) -> Result<()> {
        let bytes = size_of::<Named>() + values.as_bytes().len() + columns.map_or(0, size_of_val);
        if self.bytes + bytes > self.room {
            return self.table(table, "a large XA transaction changed it");
        }
        self.bytes += bytes;
        self.rows.push(Named { table, columns: columns.map(<[usize]>::to_vec), values: values.to_buf() });
        Ok(())
    }

    /// `widths` counts each table's compared columns.
    pub fn report(self, widths: &[usize], changes: &mut dyn Changes) -> Result<()> {
        for Named { table, columns, values } in self.rows {
            match columns {
                Some(columns) => changes.rows(table, &columns, values.as_row())?,
                None if changes.row(table, values.as_row())? => {
                    changes.version(Some(&vec![None; widths.get(table).copied().unwrap_or(0)]))?
                }
                None => {}
            }
        }
        self.tables.iter().try_for_each(|(&table, reason)| changes.table(table, reason))
    }
}

impl Changes for Held {
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool> {
        self.keep(table, None, key).map(|()| false)
    }

    fn version(&mut self, _: Option<&[Option<RowBuf>]>) -> Result<()> {
        Ok(())
    }

    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()> {
        self.keep(table, Some(columns), values)
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        self.tables.entry(table).or_insert_with(|| reason.to_owned());
        Ok(())
    }

    fn commit(&mut self, _: u128) -> Result<()> {
        Ok(())
    }
}

/// By their names. One that is not here may have changed anything.
#[derive(Default)]
pub struct Prepared {
    all: HashMap<Vec<u8>, Held>,
    bytes: usize,
}

impl Prepared {
    pub fn begin(&self) -> Held {
        Held {
            rows: Vec::new(),
            tables: BTreeMap::new(),
            bytes: 0,
            room: MOST_BYTES.saturating_sub(self.bytes),
        }
    }

    pub fn add(&mut self, name: Vec<u8>, held: Held) {
        self.take(&name);
        if self.all.len() < MOST_TRANSACTIONS {
            self.bytes += held.bytes;
            self.all.insert(name, held);
        }
    }

    pub fn take(&mut self, name: &[u8]) -> Option<Held> {
        self.all.remove(name).inspect(|held| self.bytes -= held.bytes)
    }
}

/// What XA RECOVER shows for a name such as `X'61',X'62',1`.
pub fn recovered_as(name: &[u8]) -> String {
    let digits: Vec<u8> = name.split(|&byte| byte == b'\'').skip(1).step_by(2).flatten().copied().collect();
    let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    String::from_utf8_lossy(&Vec::from_iter(digits.chunks(2).filter_map(byte))).into_owned()
}
