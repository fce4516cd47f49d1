//! One side of a difference, cut down to what the search for patterns needs, and packed into bytes.

use rowproof_model::{Cell, DateTime, Difference, Kind, Row, RowBuf, Side, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::explain::sized::{take_sized, write_sized};
use crate::rule::{parse_moment, push_plain, write_plain_key};

/// Longer text or bytes are no tenant, region or status.
const LONGEST_VALUE: usize = 100;

/// Stands for a value that no pattern is about.
const LEFT_OUT: Value<'static> = Value::Json(b"");

/// Values that take this many bytes together are unlikely to agree with another row's by chance.
const RICH_BYTES: usize = 24;

const CONTENT_BYTES: usize = size_of::<u64>();

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub side: Side,
    /// Whether it is one side of a changed row, and not a missing or extra one.
    pub is_changed: bool,
    pub key_repeats: bool,
    pub is_rekeyed: bool,
    /// The key's bytes and then the content's hash. Only equal rows have the same place, if they have a key.
    pub place: &'a [u8],
    /// The key as its side holds it, if `row` shows it converted. Otherwise empty.
    held_key: Row<'a>,
    /// As `cut_down` leaves it. A changed row has only its key, and none if that has several columns: it serves only to
    /// tell whether all keys were shifted by one number.
    pub row: Row<'a>,
}

/// An `Entry` that owns its bytes.
#[derive(Clone, Default)]
pub(super) struct EntryBuf(pub Vec<u8>);

impl<'a> Entry<'a> {
    pub(super) fn order(self) -> &'a [u8] {
        order_in(self.place)
    }

    pub(super) fn content(self) -> Content {
        content_in(self.place)
    }

    pub(super) fn key(self, key_len: usize) -> Row<'a> {
        self.row.split_at(key_len).0
    }

    pub(super) fn held_key(self, key_len: usize) -> Row<'a> {
        if self.held_key.as_bytes().is_empty() { self.key(key_len) } else { self.held_key }
    }

    pub(super) fn marked(self, is_rekeyed: bool) -> Self {
        Entry { is_rekeyed, ..self }
    }

    pub(super) fn write(self, out: &mut Vec<u8>) {
        let flags = [self.side == Side::Target, self.is_changed, self.key_repeats, self.is_rekeyed];
        out.push(flags.into_iter().fold(0, |bits, flag| bits << 1 | u8::from(flag)));
        write_sized(self.place, out);
        write_sized(self.held_key.as_bytes(), out);
        write_sized(self.row.as_bytes(), out);
    }

    /// Takes the entry that `bytes` begins with.
    pub(super) fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let flags = *bytes.split_off_first()?;
        Some(Entry {
            side: if flags & 8 == 0 { Side::Source } else { Side::Target },
            is_changed: flags & 4 != 0,
            key_repeats: flags & 2 != 0,
            is_rekeyed: flags & 1 != 0,
            place: take_sized(bytes)?,
            held_key: Row::from_bytes(take_sized(bytes)?),
            row: Row::from_bytes(take_sized(bytes)?),
        })
    }
}

/// Makes the entries of one difference after another, in the same memory.
#[derive(Default)]
pub(super) struct EntryMaker {
    place: Vec<u8>,
    row: RowBuf,
}

impl EntryMaker {
    /// Passes on an entry for each side that has a row.
    pub(super) fn each(&mut self, difference: &Difference, mut take: impl FnMut(Entry<'_>)) {
        let (key_len, is_changed) = (difference.subject.key_len, difference.kind == Kind::Changed);
        let rows = difference.rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
        let parts = rows.map(|row| row.unwrap_or_default().split_at(key_len));
        let contents = parts.map(|(_, values)| Content::of(values, &mut self.row));
        // They differ only by a rule, such as a time zone, and would pass for each other's partners.
        if rows.all(Option::is_some) && contents.source == contents.target {
            return;
        }
        let has_key = !is_changed || key_len == 1;
        for side in Side::BOTH {
            let Some(row) = rows[side] else { continue };
            self.place.clear();
            self.place.extend_from_slice(if has_key { &difference.order } else { &[] });
            self.place.extend_from_slice(&contents[side].0.to_be_bytes());
            let held_key = difference.held_keys[side].as_ref().filter(|_| !is_changed);
            take(Entry {
                side,
                is_changed,
                key_repeats: difference.key_repeats,
                is_rekeyed: false,
                place: &self.place,
                held_key: held_key.map(RowBuf::as_row).unwrap_or_default(),
                row: match (is_changed, has_key) {
                    (false, _) => cut_down_in(row, key_len, &mut self.row),
                    (true, true) => parts[side].0,
                    (true, false) => Row::default(),
                },
            });
        }
    }
}

impl EntryBuf {
    pub(super) fn get(&self) -> Entry<'_> {
        Entry::take(&mut self.0.as_slice()).unwrap_or(Entry {
            side: Side::Source,
            is_changed: false,
            key_repeats: false,
            is_rekeyed: false,
            place: &[],
            held_key: Row::default(),
            row: Row::default(),
        })
    }

    pub(super) fn set(&mut self, entry: Entry<'_>) {
        self.0.clear();
        entry.write(&mut self.0);
    }
}

impl From<Entry<'_>> for EntryBuf {
    fn from(entry: Entry<'_>) -> Self {
        let mut bytes = Vec::with_capacity(entry.place.len() + entry.row.as_bytes().len() + 4);
        entry.write(&mut bytes);
        EntryBuf(bytes)
    }
}

/// A hash of a row's values outside its key. It is the same on both sides, whatever types hold the values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Content(pub u64);

impl Content {
    /// `spare` is room to work in. Most rows need none, and are hashed as they are.
    fn of<'a>(mut values: Row<'a>, spare: &'a mut RowBuf) -> Content {
        if !values.cells().all(Cell::is_canonical) {
            spare.clear();
            values.values().for_each(|value| push_plain(value, spare));
            values = spare.as_row();
        }
        let mut bytes = 0;
        let is_rich = values.values().any(|value| {
            bytes += significant_bytes(value);
            bytes >= RICH_BYTES
        });
        Content(xxh3_64(values.as_bytes()) << 1 | u64::from(is_rich))
    }

    pub(super) fn is_rich(self) -> bool {
        self.0 & 1 == 1
    }
}

/// About how many bytes the value would take in a key, where a small number is short.
fn significant_bytes(value: Value<'_>) -> usize {
    match value {
        Value::Null => 1,
        Value::Number(number) if let Some((units, scale)) = number.as_scaled() => {
            3 + (u64::BITS - units.unsigned_abs().leading_zeros()).div_ceil(8) as usize
                + usize::from(scale / 2)
        }
        Value::Text(bytes) | Value::Bytes(bytes) | Value::Json(bytes) => 3 + bytes.len(),
        Value::Time(_) => 9,
        Value::Date(_) | Value::Timestamp(_) => 13,
        _ => 17,
    }
}

/// The values' key bytes under no option. A merge of shards and `show` have no plan, and so none of its rules.
pub(super) fn write_plain(values: Row<'_>, out: &mut Vec<u8>) {
    values.values().for_each(|value| write_plain_key(value, out));
}

/// `order` is the key's bytes, and `row` is as reports show it.
pub(super) fn place(order: &[u8], row: Row<'_>, key_len: usize) -> Vec<u8> {
    [order, &Content::of(row.split_at(key_len).1, &mut RowBuf::new()).0.to_be_bytes()].concat()
}

pub(super) fn order_in(place: &[u8]) -> &[u8] {
    &place[..place.len().saturating_sub(CONTENT_BYTES)]
}

pub(super) fn content_in(place: &[u8]) -> Content {
    Content(place.last_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes)))
}

/// The whole key, and those of the other values that a pattern could be about.
pub(super) fn cut_down(row: Row<'_>, key_len: usize) -> RowBuf {
    cut_down_in(row, key_len, &mut RowBuf::new()).to_buf()
}

fn cut_down_in<'a>(row: Row<'a>, key_len: usize, kept: &'a mut RowBuf) -> Row<'a> {
    if row.split_each().skip(key_len).all(can_be_shared) {
        return row;
    }
    kept.clear();
    for (at, cell) in row.split_each().enumerate() {
        if at < key_len || can_be_shared(cell) { kept.push_row(cell) } else { kept.push(LEFT_OUT) }
    }
    kept.as_row()
}

/// Whether a pattern could be about the one value in `cell`.
pub(super) fn can_be_shared(cell: Row<'_>) -> bool {
    cell.as_bytes().len() <= LONGEST_VALUE
        && !matches!(cell.get(0), None | Some(Value::Json(_) | Value::Array(_)))
}

/// A date or a time on the calendar. Files and loose columns hold those as text.
pub(super) fn time_of(value: Value<'_>) -> Option<DateTime> {
    let value = match value {
        Value::Text(text @ [b'0'..=b'9', _, _, _, b'-', ..]) => parse_moment(str::from_utf8(text).ok()?)?,
        other => other,
    };
    value.as_date_time().filter(|time| time.date.days().is_some())
}
