//! From differences to rows of the ten columns.

use std::collections::HashMap;
use std::thread::{self, ThreadId};

use rowproof_model::{
    DateTime, Difference, Error, Fields, Kind, Persistence, Result, RowBuf, Script, Side, Sides, Table, Value,
};
use xxhash_rust::xxh3::Xxh3;

use super::KEY_COLS_CHARS;

const MILLISECOND: i64 = 1_000_000;

/// Two compared tables, and where each has the key's columns.
pub struct Pair {
    pub tables: Sides<Table>,
    pub keys: Sides<Vec<usize>>,
    /// Whether keys that pair off are the same values, and not just equal when trimmed, shifted or converted.
    pub is_verbatim: bool,
}

pub struct Rows {
    /// By `Subject::names`.
    pairs: HashMap<Sides<Option<String>>, Pair>,
    scripts: Sides<Box<dyn Script>>,
    partitions: Option<u64>,
    is_recheck: bool,
    /// The table and key that each thread last gave as repeated. One thread tells all of a key's differences in
    /// a row, but those of other threads come between them.
    repeated: HashMap<ThreadId, (usize, Vec<u8>)>,
    /// How many rows have no KEY_COLS.
    pub keyless: u64,
}

impl Rows {
    pub fn new(
        pairs: HashMap<Sides<Option<String>>, Pair>,
        scripts: Sides<Box<dyn Script>>,
        partitions: Option<u64>,
        is_recheck: bool,
    ) -> Self {
        Rows { pairs, scripts, partitions, is_recheck, repeated: HashMap::new(), keyless: 0 }
    }

    pub fn of(&mut self, difference: &Difference) -> Result<Vec<RowBuf>> {
        let checked = difference.checked;
        let time = DateTime { nanos: checked.nanos - checked.nanos % MILLISECOND, ..checked };
        if !difference.key_repeats {
            return Ok(vec![self.row(difference, difference.kind, time)?]);
        }
        let key = (difference.subject.number, difference.order.clone());
        if self.repeated.insert(thread::current().id(), key.clone()) == Some(key) {
            return Ok(Vec::new());
        }
        // A repeated key gets one delete and, a millisecond later, one insert, so that `DIFF_TIME` orders the two.
        let later = time.plus(MILLISECOND).unwrap_or(time);
        Ok(vec![self.row(difference, Kind::Extra, time)?, self.row(difference, Kind::Missing, later)?])
    }

    fn row(&mut self, difference: &Difference, kind: Kind, time: DateTime) -> Result<RowBuf> {
        let pair = self.pairs.get(&difference.subject.names).ok_or_else(|| {
            Error::new(format!("{} appeared as the run began", difference.subject.name()))
                .with_help("run again")
        })?;
        let (flag, side) = match kind {
            Kind::Missing => ("I", Side::Source),
            Kind::Extra => ("D", Side::Target),
            Kind::Changed => ("U", Side::Target),
        };
        let persistence = match difference.persistence {
            Persistence::Unknown => "U",
            Persistence::Persistent => "P",
            Persistence::Unsettled => "T",
        };
        let is_parallel =
            self.partitions.map_or(self.is_recheck || difference.block.is_some(), |count| count > 1);
        let block = (is_parallel && !self.is_recheck).then(|| difference.block.unwrap_or(1));
        let sums = difference.rows.as_ref().map(|row| row.as_ref().map_or(0, checksum).to_be_bytes());
        let sums = [sums.source, sums.target].concat();
        let condition = condition(&*self.scripts[side], pair, side, difference);
        self.keyless += u64::from(condition.is_none());
        let names = pair.tables.as_ref().map(|table| &table.name);
        Ok(RowBuf::from_iter([
            Value::text(flag),
            Value::text(persistence),
            if is_parallel { Value::Bytes(&sums) } else { Value::Null },
            Value::Timestamp(time),
            block.map_or(Value::Null, |block| Value::integer(block.into())),
            Value::text(&names.source.schema),
            Value::text(&names.source.name),
            Value::text(&names.target.schema),
            Value::text(&names.target.name),
            condition.as_deref().map_or(Value::Null, Value::text),
        ]))
    }
}

/// `None` if it cannot be spelled or does not fit, since a part of it would select other rows.
fn condition(script: &dyn Script, pair: &Pair, side: Side, difference: &Difference) -> Option<String> {
    let own = difference.held_keys[side].as_ref().or(difference.rows[side].as_ref());
    // Under a repeated key, only the other side's row may be at hand.
    let row = own.map(RowBuf::as_row).or_else(|| pair.is_verbatim.then(|| difference.row()))?;
    let key: Fields = pair.keys[side].iter().copied().zip(row.values()).collect();
    let condition = script.condition(&pair.tables[side], &key).ok()?;
    (condition.chars().count() as u64 <= KEY_COLS_CHARS).then_some(condition)
}

/// Of the values as output records spell them, so that it does not depend on how rows are held in memory.
fn checksum(row: &RowBuf) -> u32 {
    let mut hasher = Xxh3::new();
    for value in row.as_row().values() {
        let text = value.to_string();
        let length = if value.is_null() { u64::MAX } else { text.len() as u64 };
        hasher.update(&length.to_be_bytes());
        hasher.update(text.as_bytes());
    }
    hasher.digest() as u32
}
