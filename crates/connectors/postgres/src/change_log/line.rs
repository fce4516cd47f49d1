//! The lines that `test_decoding` writes. Malformed input gives `None`.
//!
//! ```text
//! BEGIN 731
//! table public."Order": UPDATE: old-key: id[integer]:1 new-tuple: id[integer]:2 note[text]:'it''s'
//! COMMIT 731
//! ```

use super::long_line::OMITTED;

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    Begin,
    /// With the transaction's number.
    Commit(u32),
    /// Only TRUNCATE names several tables. Each is as `table_key` gives it.
    Change {
        tables: Vec<Vec<u8>>,
        change: Change<'a>,
    },
}

/// With the rest of the line, which only a table's labels can take apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Insert(&'a [u8]),
    Update(&'a [u8]),
    Delete(&'a [u8]),
    Truncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum<'a> {
    /// An old tuple leaves out its NULLs, and the columns that are not part of the replica identity.
    Absent,
    Null,
    /// It is stored out of line, and the update did not touch it.
    Unchanged,
    /// It was too long to keep.
    Omitted,
    /// Each quote in it is doubled.
    Text(&'a [u8]),
}

/// A datum for each of a table's columns.
pub type Tuple<'a> = Vec<Datum<'a>>;

impl<'a> Line<'a> {
    /// Whether an application wrote it, with `pg_logical_emit_message`. It may hold any bytes.
    pub fn is_message(text: &[u8]) -> bool {
        text.starts_with(b"message: ")
    }

    pub fn parse(text: &'a [u8]) -> Option<Line<'a>> {
        if let Some(number) = text.strip_prefix(b"COMMIT ") {
            return str::from_utf8(number).ok()?.parse().ok().map(Line::Commit);
        }
        let Some(mut rest) = text.strip_prefix(b"table ") else {
            return text.starts_with(b"BEGIN ").then_some(Line::Begin);
        };
        let mut tables = vec![table_name(&mut rest)?];
        while skip(&mut rest, b", ") {
            tables.push(table_name(&mut rest)?);
        }
        let (action, rest) = rest.strip_prefix(b": ").and_then(|rest| {
            let end = rest.iter().position(|byte| *byte == b':')?;
            Some((rest.get(..end)?, rest.get(end + 1..)?))
        })?;
        let change = match action {
            b"INSERT" => Change::Insert(rest),
            b"UPDATE" => Change::Update(rest),
            b"DELETE" => Change::Delete(rest),
            b"TRUNCATE" => Change::Truncate,
            _ => return None,
        };
        Some(Line::Change { tables, change })
    }
}

/// No name holds NUL.
pub fn table_key(schema: &str, name: &str) -> Vec<u8> {
    format!("{schema}\0{name}").into_bytes()
}

fn table_name(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let (mut key, mut is_quoted) = (Vec::with_capacity(64), false);
    loop {
        let (&byte, after) = rest.split_first()?;
        if !is_quoted && matches!(byte, b':' | b',') {
            return Some(key);
        }
        *rest = after;
        match byte {
            b'"' if is_quoted && skip(rest, b"\"") => key.push(byte),
            b'"' => is_quoted = !is_quoted,
            b'.' if !is_quoted => key.push(0),
            _ => key.push(byte),
        }
    }
}

/// The old tuple, if there is one, and the new.
pub fn update<'a>(mut rest: &'a [u8], labels: &[Vec<u8>]) -> Option<(Option<Tuple<'a>>, Tuple<'a>)> {
    if !skip(&mut rest, b" old-key:") {
        return Some((None, new_tuple(rest, labels)?));
    }
    let old = tuple(&mut rest, labels)?;
    let mut new = new_tuple(rest.strip_prefix(b" new-tuple:")?, labels)?;
    for (new, old) in new.iter_mut().zip(&old) {
        if let (Datum::Unchanged, Datum::Text(_)) = (*new, old) {
            *new = *old;
        }
    }
    Some((Some(old), new))
}

pub fn new_tuple<'a>(rest: &'a [u8], labels: &[Vec<u8>]) -> Option<Tuple<'a>> {
    old_tuple(rest, labels).filter(|tuple| !tuple.contains(&Datum::Absent))
}

pub fn old_tuple<'a>(mut rest: &'a [u8], labels: &[Vec<u8>]) -> Option<Tuple<'a>> {
    tuple(&mut rest, labels).filter(|_| rest.is_empty())
}

/// `labels` are what comes before each column's value, in order: ` id[integer]:`. A tuple from when the table had
/// other names or types is not used up.
fn tuple<'a>(rest: &mut &'a [u8], labels: &[Vec<u8>]) -> Option<Tuple<'a>> {
    labels.iter().map(|label| if skip(rest, label) { datum(rest) } else { Some(Datum::Absent) }).collect()
}

fn datum<'a>(rest: &mut &'a [u8]) -> Option<Datum<'a>> {
    if skip(rest, b"'") || skip(rest, b"B'") {
        let mut end = 0;
        loop {
            end += rest.get(end..)?.iter().position(|byte| *byte == b'\'')?;
            if rest.get(end + 1) != Some(&b'\'') {
                return rest.split_off(..=end)?.get(..end).map(Datum::Text);
            }
            end += 2;
        }
    }
    let end = rest.iter().position(|byte| *byte == b' ').unwrap_or(rest.len());
    Some(match rest.split_off(..end)? {
        b"null" => Datum::Null,
        b"unchanged-toast-datum" => Datum::Unchanged,
        word if word.ends_with(OMITTED) => Datum::Omitted,
        word => Datum::Text(word),
    })
}

fn skip(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}
