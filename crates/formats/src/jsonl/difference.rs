//! The `difference` record. A run may print millions, so it is put together from bytes: the names are quoted once a
//! table, the commonest values are printed directly, and a value that both sides have is printed once.

use std::sync::Arc;

use rowproof_model::{Date, DateTime, Difference, Encoder, Row, RowBuf, Subject, Value};

use super::Shown;

/// The memory of longer records is not kept for the next.
const MOST_REUSED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct DifferenceRecords {
    /// What stands between two records.
    separator: &'static str,
    /// The last difference's table, with its name and its columns' names as JSON strings.
    subject: Option<Arc<Subject>>,
    table: Vec<u8>,
    names: Vec<Vec<u8>>,
    /// The last difference's time, also as a JSON string.
    checked: (Option<DateTime>, Vec<u8>),
    /// Room for `write_row`.
    starts: Vec<usize>,
    /// The records that were last encoded.
    pub bytes: Vec<u8>,
}

impl Encoder for DifferenceRecords {
    fn encode(&mut self, differences: &[Difference]) {
        self.bytes.clear();
        self.bytes.shrink_to(MOST_REUSED_BYTES);
        for (at, difference) in differences.iter().enumerate() {
            if at > 0 {
                self.bytes.extend_from_slice(self.separator.as_bytes());
            }
            self.append(difference);
        }
    }
}

impl DifferenceRecords {
    pub(super) fn separated_by(separator: &'static str) -> Self {
        DifferenceRecords { separator, ..DifferenceRecords::default() }
    }

    fn append(&mut self, difference: &Difference) {
        self.prepare(difference);
        let (out, names, starts) = (&mut self.bytes, self.names.as_slice(), &mut self.starts);
        out.extend_from_slice(br#"{"type":"difference","table":"#);
        out.extend_from_slice(&self.table);
        write_word(br#","kind":""#, difference.kind.word(), out);
        out.extend_from_slice(br#","key":"#);
        write_row(&names[..difference.subject.key().len()], Some(difference.row()), starts, out);
        out.extend_from_slice(br#","columns":["#);
        for name in difference.columns.iter().filter_map(|&at| names.get(at)) {
            out.extend_from_slice(name);
            out.push(b',');
        }
        close(b']', out);
        out.extend_from_slice(br#","source":"#);
        let rows = difference.rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
        write_row(names, rows.source, starts, out);
        out.extend_from_slice(br#","target":"#);
        match rows.source.zip(rows.target) {
            Some((source, target)) => write_row_like(names, target, (source, starts), out),
            None => write_row(names, rows.target, starts, out),
        }
        write_word(br#","persistence":""#, difference.persistence.word(), out);
        if let Some(evidence) = difference.evidence {
            write_word(br#","evidence":""#, evidence.word(), out);
        }
        out.extend_from_slice(br#","checked":"#);
        out.extend_from_slice(&self.checked.1);
        out.push(b'}');
    }

    fn prepare(&mut self, Difference { subject, checked, .. }: &Difference) {
        if !self.subject.as_ref().is_some_and(|last| Arc::ptr_eq(last, subject)) {
            self.table = quoted(Value::text(subject.name()));
            self.names = subject.columns.iter().map(|heading| quoted(Value::text(&heading.name))).collect();
            self.subject = Some(Arc::clone(subject));
        }
        if self.checked.0 != Some(*checked) {
            self.checked = (Some(*checked), quoted(Value::Instant(*checked)));
        }
    }
}

fn quoted(value: Value<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    write_value(value, &mut out);
    out
}

/// `opening` ends in a quote, and `word` needs no escapes.
#[inline]
fn write_word(opening: &[u8], word: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(opening);
    out.extend_from_slice(word.as_bytes());
    out.push(b'"');
}

/// Ends an array or an object, each of whose elements was followed by a comma.
fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// Sets `starts` to where in `out` each field starts, and where the last one ends.
fn write_row(names: &[Vec<u8>], row: Option<Row<'_>>, starts: &mut Vec<usize>, out: &mut Vec<u8>) {
    starts.clear();
    let Some(row) = row else { return out.extend_from_slice(b"null") };
    out.push(b'{');
    starts.push(out.len());
    for (name, value) in names.iter().zip(row.values()) {
        write_field(name, value, out);
        starts.push(out.len());
    }
    close(b'}', out);
}

/// Like `write_row`, and copies the fields that are as in an `earlier` row, which `write_row` gave these `starts`.
fn write_row_like(
    names: &[Vec<u8>],
    row: Row<'_>,
    (earlier, starts): (Row<'_>, &[usize]),
    out: &mut Vec<u8>,
) {
    let copy = |from: usize, to: usize, out: &mut Vec<u8>| {
        if from < to {
            // The byte after a row's last field is no comma.
            out.extend_from_within(starts[from]..starts[to] - 1);
            out.push(b',');
        }
    };
    out.push(b'{');
    let (mut earlier, mut written, mut passed) = (earlier.cells(), 0, 0);
    for (name, cell) in names.iter().zip(row.cells()) {
        if earlier.next() != Some(cell) {
            copy(written, passed, out);
            write_field(name, cell.value(), out);
            written = passed + 1;
        }
        passed += 1;
    }
    copy(written, passed, out);
    close(b'}', out);
}

#[inline]
fn write_field(name: &[u8], value: Value<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(name);
    out.push(b':');
    write_value(value, out);
    out.push(b',');
}

/// Writes what `Shown` would.
#[inline]
fn write_value(value: Value<'_>, out: &mut Vec<u8>) {
    let needs_care = |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\');
    match value {
        Value::Number(number) if let Some((units, scale)) = number.as_scaled() => {
            write_decimal(units, scale.into(), out)
        }
        // Without an early exit, the compiler can test many bytes at once.
        Value::Text(text) if !text.iter().fold(false, |any, &byte| any | needs_care(byte)) => {
            out.push(b'"');
            out.extend_from_slice(text);
            out.push(b'"');
        }
        Value::Date(Date { year: year @ 0..=9999, month: month @ ..100, day: day @ ..100 }) => {
            let [[a, b], [c, d], [e, f], [g, h]] = [(year / 100) as u8, (year % 100) as u8, month, day]
                .map(|two| [b'0' + two / 10, b'0' + two % 10]);
            out.extend_from_slice(&[b'"', a, b, c, d, b'-', e, f, b'-', g, h, b'"']);
        }
        // Memory takes every write, and every value has a text.
        other => drop(serde_json::to_writer(out, &Shown(other))),
    }
}

#[inline]
fn write_decimal(units: i64, scale: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.push(b'"');
    if units < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Evidence, Heading, Kind, Number, Persistence, Sides};
    use serde::Serialize;

    use super::super::{Named, names};
    use super::*;

    #[derive(Serialize)]
    struct Record<'a> {
        r#type: &'a str,
        table: &'a str,
        kind: Kind,
        key: Named<'a>,
        columns: Vec<&'a str>,
        source: Option<Named<'a>>,
        target: Option<Named<'a>>,
        persistence: Persistence,
        #[serde(skip_serializing_if = "Option::is_none")]
        evidence: Option<Evidence>,
        checked: Shown<'a>,
    }

    fn by_serde(difference: &Difference) -> String {
        let subject = &difference.subject;
        let row = |row| Some(Named(&subject.columns, RowBuf::as_row(Option::as_ref(row)?)));
        let record = Record {
            r#type: "difference",
            table: subject.name(),
            kind: difference.kind,
            key: Named(subject.key(), difference.row()),
            columns: names(difference.columns.iter().filter_map(|&at| subject.columns.get(at))),
            source: row(&difference.rows.source),
            target: row(&difference.rows.target),
            persistence: difference.persistence,
            evidence: difference.evidence,
            checked: Shown(Value::Instant(difference.checked)),
        };
        serde_json::to_string(&record).unwrap()
    }

    #[test]
    fn any_difference_is_written_as_serde_would() {
        let bytes = Vec::from_iter(0..=u8::MAX);
        let mut spare = String::new();
        let mut values =
            vec![Value::Null, Value::Float64(0.5), Value::Bytes(b"a"), Value::Json(b"{\"a\":1}")];
        values.push(Value::Number(Number::parse(b"1e30", &mut spare).unwrap()));
        values
            .extend(["", "a,", "é\"", "plain text that is longer than one vector register"].map(Value::text));
        values.extend(bytes.chunks(1).map(Value::Text));
        for units in [0, 1, -1, 5, 120, -12_345, i64::MIN, i64::MAX] {
            values.extend(
                [0, 1, 2, 5, 19, 38].map(|scale| Value::Number(Number::scaled(units, scale).unwrap())),
            );
        }
        for year in [-1, 0, 7, 1992, 9999, 10_000, i32::MAX] {
            values.extend(
                [(0, 0), (12, 31), (100, 1), (1, 255)]
                    .map(|(month, day)| Value::Date(Date { year, month, day })),
            );
        }
        let subjects = [(3, 1), (4, 4), (2, 0), (0, 0), (1, 2)].map(|(count, key_len)| {
            let columns = (0..count).map(|at| Heading { name: format!("c\"{at}é"), ..Heading::default() });
            let names = Sides::from_fn(|_| Some(format!("t\\{count}")));
            Arc::new(Subject { names, columns: columns.collect(), key_len, ..Subject::default() })
        });
        let mut records = DifferenceRecords::separated_by("\n");
        for (at, round) in (0..values.len()).flat_map(|at| (0..64).map(move |round| (at, round))) {
            // The bits of `round` say which of the target's values differ.
            let row = |count: usize, changed: usize| {
                RowBuf::from_iter(
                    (0..count).map(|column| values[(at + column + (changed >> column & 1)) % values.len()]),
                )
            };
            let difference = Difference {
                subject: Arc::clone(&subjects[(at + round / 16) % subjects.len()]),
                kind: Kind::ALL[round % 3],
                order: Vec::new(),
                rows: Sides {
                    source: (round % 7 != 1).then(|| row(if round % 5 == 0 { 2 } else { 4 }, 0)),
                    target: (round % 7 != 2).then(|| row(if round % 11 == 0 { 1 } else { 4 }, round)),
                },
                columns: (0..4).filter(|column| round >> column & 1 == 1).collect(),
                held_keys: Sides::default(),
                key_repeats: false,
                is_copy: false,
                block: None,
                persistence: Persistence::ALL[at % 3],
                evidence: Evidence::ALL.get(round % 3).copied(),
                checked: DateTime { date: Date::from_days(20_000), nanos: round as i64 / 8 * 1_000_000 },
            };
            let twice = [difference.clone(), difference];
            records.encode(&twice);
            assert_eq!(str::from_utf8(&records.bytes).unwrap(), twice.each_ref().map(by_serde).join("\n"));
        }
    }
}
