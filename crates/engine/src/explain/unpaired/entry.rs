//! One side of a difference, cut down to what the search for patterns needs, and packed into bytes.

use rowproof_model::{DateTime, Difference, Kind, Row, RowBuf, Side, Sides, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::rule::{parse_moment, write_plain_key};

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
    /// The key's bytes and then the content's hash. Only equal rows have the same place.
    pub place: &'a [u8],
    /// The key as its side holds it, if `row` shows it converted. Otherwise empty.
    held_key: Row<'a>,
    /// As `cut_down` leaves it. A changed row has only its key.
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

fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(bytes.len()) {
        Ok(size) if size < u8::MAX => out.push(size),
        _ => out.extend([u8::MAX].into_iter().chain((bytes.len() as u64).to_le_bytes())),
    }
    out.extend_from_slice(bytes);
}

fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = match *bytes.split_off_first()? {
        u8::MAX => usize::try_from(u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)).ok()?,
        size => size.into(),
    };
    bytes.split_off(..size)
}

/// Makes the entries of one difference after another, in the same memory.
#[derive(Default)]
pub(super) struct EntryMaker {
    plain: Sides<Vec<u8>>,
    place: Vec<u8>,
    row: RowBuf,
}

impl EntryMaker {
    /// Passes on an entry for each side that has a row.
    pub(super) fn each(&mut self, difference: &Difference, mut take: impl FnMut(Entry<'_>)) {
        let (key_len, is_changed) = (difference.subject.key_len, difference.kind == Kind::Changed);
        let rows = difference.rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
        let parts = rows.map(|row| row.unwrap_or_default().split_at(key_len));
        let contents = self.contents(parts.map(|(_, values)| values));
        // They differ only by a rule, such as a time zone, and would pass for each other's partners.
        if rows.all(Option::is_some) && contents.source == contents.target {
            return;
        }
        for side in Side::BOTH {
            let Some(row) = rows[side] else { continue };
            difference.order.clone_into(&mut self.place);
            self.place.extend_from_slice(&contents[side].0.to_be_bytes());
            take(Entry {
                side,
                is_changed,
                key_repeats: difference.key_repeats,
                is_rekeyed: false,
                place: &self.place,
                held_key: difference.held_keys[side].as_ref().map(RowBuf::as_row).unwrap_or_default(),
                row: if is_changed { parts[side].0 } else { cut_down_in(row, key_len, &mut self.row) },
            });
        }
    }

    /// The two sides of a changed row have most values in common, and those are encoded only once.
    fn contents(&mut self, mut values: Sides<Row<'_>>) -> Sides<Content> {
        let Sides { source, target } = &mut self.plain;
        source.clear();
        target.clear();
        // The source's bytes from here on are the target's too.
        let mut shared = 0;
        while let Some((one, other)) = values.source.split_first().zip(values.target.split_first()) {
            values = Sides { source: one.1, target: other.1 };
            let start = source.len();
            write_plain_key(one.0.value(), source);
            if one.0 != other.0 {
                target.extend_from_slice(&source[shared..start]);
                write_plain_key(other.0.value(), target);
                shared = source.len();
                if values.source == values.target {
                    write_plain(values.source, source);
                    values = Sides::default();
                }
            }
        }
        target.extend_from_slice(&source[shared..]);
        write_plain(values.source, source);
        write_plain(values.target, target);
        self.plain.as_ref().map(|plain| Content::of_plain(plain))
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
    fn of(values: Row<'_>) -> Content {
        let mut bytes = Vec::with_capacity(2 * values.as_bytes().len());
        write_plain(values, &mut bytes);
        Content::of_plain(&bytes)
    }

    fn of_plain(bytes: &[u8]) -> Content {
        Content(xxh3_64(bytes) << 1 | u64::from(bytes.len() >= RICH_BYTES))
    }

    pub(super) fn is_rich(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The values' key bytes under no option. A merge of shards and `show` have no plan, and so none of its rules.
pub(super) fn write_plain(values: Row<'_>, out: &mut Vec<u8>) {
    values.values().for_each(|value| write_plain_key(value, out));
}

/// `order` is the key's bytes, and `row` is as reports show it.
pub(super) fn place(order: &[u8], row: Row<'_>, key_len: usize) -> Vec<u8> {
    [order, &Content::of(row.split_at(key_len).1).0.to_be_bytes()].concat()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_rows_together_get_the_contents_that_each_has_alone() {
        let values =
            [Value::Null, Value::integer(1), Value::Float64(1.0), Value::text("a"), Value::text("ab")];
        let (mut random, mut maker) = (fastrand::Rng::with_seed(1), EntryMaker::default());
        for _ in 0..5000 {
            let rows = Sides::from_fn(|_| {
                RowBuf::from_iter((0..random.usize(..5)).map(|_| values[random.usize(..values.len())]))
            });
            let rows = rows.as_ref().map(RowBuf::as_row);
            assert!(maker.contents(rows) == rows.map(Content::of), "{rows:?}");
        }
    }
}
