//! Storing differences in compressed batches, and reading them back.
//!
//! A row of `differences` costs several microseconds, most of them in its indexes. A scan finds each range's differences
//! in key order, so where they are many they are stored hundreds to a row instead. A batch takes only a range of keys in
//! which nothing is stored yet, so a page of differences needs few batches. Whatever is left gets a row each.
//!
//! The thread that finds many differences makes their batch itself. The recorder gathers the others as they come.

use std::cmp;
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowproof_model::{DateTime, Difference, Encoder, Evidence, Kind, Persistence, RowBuf, Sides, Subject};
use rusqlite::{Connection, OptionalExtension, Transaction};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::database::{StoreResult, compress, decompress, unreadable, unstorable};
use crate::recorder::{PendingRow, value_bytes};
use crate::{Cursor, label};

/// Fewer differences make no batch.
const FEWEST: usize = 32;

/// A batch holds about this much, since it is read whole for any one of its differences.
const BYTES: usize = 128 << 10;

/// A `Difference`. The order and the types of the fields, and the order of their variants, are the stored format.
#[derive(Serialize, Deserialize)]
struct Packed<Order, Values, Columns> {
    order: Order,
    kind: Kind,
    rows: Sides<Option<Values>>,
    columns: Columns,
    held_keys: Sides<Option<Values>>,
    key_repeats: bool,
    is_copy: bool,
    block: Option<u32>,
    persistence: Persistence,
    evidence: Option<Evidence>,
    checked: DateTime,
}

fn pack(difference: &Difference, body: &mut Vec<u8>) -> StoreResult<()> {
    let Difference {
        subject: _,
        kind,
        ref order,
        ref rows,
        ref columns,
        ref held_keys,
        key_repeats,
        is_copy,
        block,
        persistence,
        evidence,
        checked,
    } = *difference;
    let [rows, held_keys] = [rows, held_keys].map(|rows| rows.as_ref().map(Option::as_ref));
    let order = Bytes::new(order);
    let packed = Packed {
        order,
        kind,
        rows,
        columns,
        held_keys,
        key_repeats,
        is_copy,
        block,
        persistence,
        evidence,
        checked,
    };
    postcard::to_io(&packed, body).map(drop).map_err(unstorable)
}

fn unpack(mut body: &[u8], subject: &Arc<Subject>) -> StoreResult<Vec<Difference>> {
    let mut all = Vec::new();
    while !body.is_empty() {
        let packed: Packed<&[u8], RowBuf, Vec<usize>>;
        (packed, body) = postcard::take_from_bytes(body).map_err(unreadable)?;
        let Packed {
            order,
            kind,
            rows,
            columns,
            held_keys,
            key_repeats,
            is_copy,
            block,
            persistence,
            evidence,
            checked,
        } = packed;
        let (subject, order) = (Arc::clone(subject), order.to_vec());
        all.push(Difference {
            subject,
            kind,
            order,
            rows,
            columns,
            held_keys,
            key_repeats,
            is_copy,
            block,
            persistence,
            evidence,
            checked,
        });
    }
    Ok(all)
}

/// Stores them all, in batches where it can. Those with one key stay in the order in which they are given.
pub(crate) fn insert(transaction: &Transaction<'_>, run: i64, all: &mut [Difference]) -> StoreResult<()> {
    all.sort_by(|one, other| (one.subject.number, &one.order).cmp(&(other.subject.number, &other.order)));
    // A batch that spanned two ranges would cover keys that a scan has yet to reach.
    for range in
        all.chunk_by(|one, next| (one.subject.number, one.block) == (next.subject.number, next.block))
    {
        let count = (range.iter().map(value_bytes).sum::<usize>() / BYTES).min(range.len() / FEWEST).max(1);
        for at in 0..count {
            insert_some(transaction, run, &range[range.len() * at / count..range.len() * (at + 1) / count])?;
        }
    }
    Ok(())
}

/// They are of one table, and ascend.
fn insert_some(transaction: &Transaction<'_>, run: i64, some: &[Difference]) -> StoreResult<()> {
    let Some(last) = some.last() else { return Ok(()) };
    let (table, mut alone) = (last.subject.number, some.len());
    if some.len() >= FEWEST {
        let taken = greatest_taken(transaction, (run, table, &last.order))?;
        let first_free = some.partition_point(|one| taken.as_ref().is_some_and(|taken| one.order <= *taken));
        if some.len() - first_free >= FEWEST {
            Batch::of(&some[first_free..], &mut Vec::new())?.write(transaction, run)?;
            alone = first_free;
        }
    }
    some[..alone].iter().try_for_each(|one| PendingRow::of(table, one)?.insert(transaction, run))
}

/// Among a table's rows and batches that start at or before a key, the greatest key at which one ends.
fn greatest_taken(connection: &Connection, up_to: (i64, usize, &[u8])) -> StoreResult<Option<Vec<u8>>> {
    let sql = "SELECT max(key) FROM (
        SELECT max(key) AS key FROM differences INDEXED BY differences_by_key
          WHERE run = ?1 AND table_number = ?2 AND key <= ?3
        UNION ALL SELECT max(last_key) FROM batches WHERE run = ?1 AND table_number = ?2 AND last_key <= ?3
        UNION ALL SELECT last_key FROM (
          SELECT first_key, last_key FROM batches WHERE run = ?1 AND table_number = ?2 AND last_key > ?3
          ORDER BY last_key LIMIT 1
        ) WHERE first_key <= ?3)";
    Ok(connection.prepare_cached(sql)?.query_row(up_to, |row| row.get(0))?)
}

/// A row of `batches`.
pub(crate) struct Batch {
    subject: Arc<Subject>,
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    kinds: String,
    columns: String,
    /// The least and the greatest.
    labels: (String, String),
    size: usize,
    body: Vec<u8>,
}

impl Batch {
    /// `differences` are of one table, and ascend. `packed` is room to work in.
    fn of(differences: &[Difference], packed: &mut Vec<u8>) -> StoreResult<Batch> {
        let (first, last) =
            differences.first().zip(differences.last()).ok_or_else(|| unstorable("a batch is empty"))?;
        let (mut kinds, mut columns) = (BTreeSet::new(), BTreeSet::new());
        packed.clear();
        packed.shrink_to(4 * BYTES);
        for difference in differences {
            pack(difference, packed)?;
            kinds.insert(difference.kind);
            columns.extend(difference.columns.iter().copied());
        }
        let mut body = compress(packed);
        body.shrink_to_fit();
        Ok(Batch {
            subject: Arc::clone(&first.subject),
            first_key: first.order.clone(),
            last_key: last.order.clone(),
            kinds: listed(kinds),
            columns: listed::<usize>(columns),
            labels: label::bounds(differences),
            size: packed.len(),
            body,
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.body.len()
    }

    /// Whether `difference` lies in its range of keys.
    pub(crate) fn spans(&self, Difference { subject, order, .. }: &Difference) -> bool {
        subject.number == self.subject.number && (&self.first_key..=&self.last_key).contains(&order)
    }

    /// Stores it as it is, unless some of its range is taken.
    pub(crate) fn insert(&self, transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
        let taken = greatest_taken(transaction, (run, self.subject.number, &self.last_key))?;
        if taken.is_none_or(|taken| taken < self.first_key) {
            return self.write(transaction, run);
        }
        insert_some(transaction, run, &unpack(&decompress(&self.body, self.size)?, &self.subject)?)
    }

    fn write(&self, transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
        let Batch { subject, first_key, last_key, kinds, columns, labels: (least, greatest), size, body } =
            self;
        let sql = "INSERT INTO batches
                   (run, table_number, first_key, last_key, kinds, columns, least_label, greatest_label, size, body)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let row = (run, subject.number, first_key, last_key, kinds, columns, least, greatest, size, body);
        transaction.prepare_cached(sql)?.execute(row)?;
        Ok(())
    }
}

/// Makes one thread's batches for the recorder.
pub(crate) struct BatchEncoder {
    /// Set by the recorder while it has no room.
    is_full: Arc<AtomicBool>,
    packed: Vec<u8>,
    /// Of the last differences, if they make one.
    pub batch: Option<Batch>,
}

impl BatchEncoder {
    pub(crate) fn new(is_full: Arc<AtomicBool>) -> Self {
        BatchEncoder { is_full, packed: Vec::new(), batch: None }
    }
}

impl Encoder for BatchEncoder {
    fn encode(&mut self, differences: &[Difference]) {
        let makes_one = differences.len() >= FEWEST
            && !self.is_full.load(Ordering::Relaxed)
            && differences.is_sorted_by_key(|difference| &difference.order);
        // Without a batch the recorder packs them itself, and reports any error.
        self.batch = makes_one.then(|| Batch::of(differences, &mut self.packed).ok()).flatten();
    }
}

fn listed<T: Display>(items: BTreeSet<T>) -> String {
    items.iter().fold(",".to_owned(), |list, item| list + &format!("{item},"))
}

/// Those of a table's batched differences that a cursor has yet to pass, in its order.
///
/// Each has a number for `Cursor::number`. It is negative, so that it precedes the rows that have the same key.
pub(crate) struct Batched<'a> {
    connection: &'a Connection,
    run: i64,
    subject: &'a Arc<Subject>,
    from: &'a Cursor,
    /// The next batch ends at this key or later; in reverse, before it. `None` once there are no more.
    next_key: Option<Vec<u8>>,
    loaded: VecDeque<(i64, Difference)>,
}

impl<'a> Batched<'a> {
    pub(crate) fn new(
        connection: &'a Connection,
        run: i64,
        subject: &'a Arc<Subject>,
        from: &'a Cursor,
    ) -> StoreResult<Self> {
        let mut next_key = from.key.clone();
        if from.is_reversed {
            // It starts with the batch that may hold the key.
            let sql =
                "SELECT min(last_key) FROM batches WHERE run = ? AND table_number = ? AND last_key >= ?";
            let of = (run, subject.number, &from.key);
            let end: Option<Vec<u8>> = connection.prepare_cached(sql)?.query_row(of, |row| row.get(0))?;
            next_key = successor(end.unwrap_or(next_key));
        }
        Ok(Batched { connection, run, subject, from, next_key: Some(next_key), loaded: VecDeque::new() })
    }

    /// Takes the next one, unless a row with the key `last` comes before it.
    pub(crate) fn next_up_to(&mut self, last: Option<&[u8]>) -> StoreResult<Option<(i64, Difference)>> {
        while self.loaded.is_empty() {
            let Some(key) = self.next_key.take() else { return Ok(None) };
            self.load(&key)?;
        }
        let is_reversed = self.from.is_reversed;
        Ok(self
            .loaded
            .pop_front_if(|(_, next)| last.is_none_or(|last| (next.order.as_slice() <= last) != is_reversed)))
    }

    /// Reads the first batch from `key` on that may hold a match.
    fn load(&mut self, key: &[u8]) -> StoreResult<()> {
        let Cursor { kind, column, key_prefix, is_reversed, .. } = self.from;
        let (beyond, order) = if *is_reversed { ("<", "DESC") } else { (">=", "ASC") };
        let (start, end) = key_prefix.as_deref().map(label::range).unzip();
        let sql = format!("SELECT last_key, size, body FROM batches INDEXED BY batches_by_key
                   WHERE run = ?1 AND table_number = ?2 AND last_key {beyond} ?3
                     AND (?4 IS NULL OR instr(kinds, ',' || ?4 || ',')) AND (?5 IS NULL OR instr(columns, ',' || ?5 || ','))
                     AND (?6 IS NULL OR greatest_label >= ?6 AND least_label < ?7)
                   ORDER BY last_key {order} LIMIT 1");
        let wanted = (self.run, self.subject.number, key, kind.map(Kind::word), column, &start, &end);
        let found =
            self.connection.prepare_cached(&sql)?.query_row(wanted, |row| row.try_into()).optional()?;
        let Some((last_key, size, body)): Option<(Vec<u8>, usize, Vec<u8>)> = found else {
            return Ok(());
        };
        self.next_key = Some(if *is_reversed { last_key } else { successor(last_key) });
        let all = unpack(&decompress(&body, size)?, self.subject)?;
        let passed = (&self.from.key, if self.from.number == 0 { i64::MIN } else { self.from.number });
        let ahead = if *is_reversed { cmp::Ordering::Less } else { cmp::Ordering::Greater };
        let is_wanted = |(number, one): &(i64, Difference)| {
            (&one.order, *number).cmp(&passed) == ahead
                && kind.is_none_or(|kind| kind == one.kind)
                && column.is_none_or(|at| one.columns.contains(&at))
                && start.as_ref().is_none_or(|start| label::of(one).starts_with(start))
        };
        self.loaded.extend((-(all.len() as i64)..).zip(all).filter(is_wanted));
        if *is_reversed {
            self.loaded.make_contiguous().reverse();
        }
        Ok(())
    }
}

/// The least key that is greater.
fn successor(mut key: Vec<u8>) -> Vec<u8> {
    key.push(0);
    key
}
