//! The file from which the package reads differences and failures when it is asked for them.
//!
//! Each line is a JSON array. Unlike in JSONL, a value keeps its type: it is JSON's own where that is exact, and
//! otherwise `[type, spelling]`. A `table` line gives the names for the lines that follow it.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use rowproof_model::{Difference, Error, Failure, Result, Row, Side, Subject, Value};
use serde::{Serialize, Serializer};

pub struct Rows {
    out: BufWriter<File>,
    last_table: Option<Arc<Subject>>,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Rows> {
        let file = File::options().write(true).open(path).map_err(unwritable)?;
        Ok(Rows { out: BufWriter::with_capacity(64 * 1024, file), last_table: None })
    }

    /// All of it is then in the file, and a reader may start at its end.
    pub fn length(&mut self) -> Result<u64> {
        self.last_table = None;
        self.out.flush().and_then(|()| self.out.stream_position()).map_err(unwritable)
    }

    pub fn difference(&mut self, difference: &Difference) -> Result<()> {
        let Difference { subject, kind, columns, rows, persistence, .. } = difference;
        let [source, target] =
            Side::BOTH.map(|side| rows[side].as_ref().map(|row| TypedRow(subject, side, row.as_row())));
        self.write(subject, &("difference", kind.word(), columns, source, target, persistence.word()))
    }

    pub fn failure(&mut self, Failure { subject, kind, key, reason }: &Failure) -> Result<()> {
        let key = TypedRow(subject, Side::Source, key.as_row());
        self.write(subject, &("failure", kind.word(), key, reason.to_string(), reason.help()))
    }

    fn write(&mut self, subject: &Arc<Subject>, line: &impl Serialize) -> Result<()> {
        if !self.last_table.as_ref().is_some_and(|last| Arc::ptr_eq(last, subject)) {
            let names = Vec::from_iter(subject.columns.iter().map(|heading| &heading.name));
            self.line(&("table", subject.name(), &subject.names.target, names, subject.key_len))?;
            self.last_table = Some(Arc::clone(subject));
        }
        self.line(line)
    }

    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        let written = serde_json::to_writer(&mut self.out, line).map_err(io::Error::from);
        written.and_then(|()| self.out.write_all(b"\n")).map_err(unwritable)
    }
}

fn unwritable(error: io::Error) -> Error {
    Error::new(format!("cannot keep the differences in a temporary file: {error}"))
        .with_help("give temp_dir a folder with more room, or find fewer with max_differences")
}

struct TypedRow<'a>(&'a Subject, Side, Row<'a>);

impl Serialize for TypedRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let TypedRow(subject, side, row) = *self;
        let values = row.values().zip(&subject.columns);
        serializer.collect_seq(values.map(|(value, heading)| Typed { value, scale: heading.scales[side] }))
    }
}

struct Typed<'a> {
    value: Value<'a>,
    /// The decimal places that its column declares.
    scale: usize,
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Typed { value, scale } = *self;
        let kind = match value {
            Value::Null => return serializer.serialize_none(),
            Value::Bool(value) => return serializer.serialize_bool(value),
            Value::Number(number) => match number.as_i128().filter(|_| scale == 0) {
                Some(whole) => return serializer.serialize_i128(whole),
                None => {
                    let point = if number.scale() == 0 && scale > 0 { "." } else { "" };
                    let zeros = "0".repeat(scale.saturating_sub(number.scale()));
                    return ("decimal", format!("{number}{point}{zeros}")).serialize(serializer);
                }
            },
            Value::Text(bytes) | Value::Json(bytes) => match str::from_utf8(bytes) {
                Ok(text) => return serializer.serialize_str(text),
                Err(_) => "bytes",
            },
            Value::Array(array) => {
                let elements = Vec::from_iter(array.elements.values().map(|value| Typed { value, scale }));
                return ("array", elements).serialize(serializer);
            }
            // Python has only the wider float, to which the shorter spelling would give another value.
            Value::Float32(float) => {
                return Typed { value: Value::Float64(float.into()), scale }.serialize(serializer);
            }
            Value::Float64(_) => "float",
            Value::Bytes(_) => "bytes",
            Value::Date(_) => "date",
            Value::Time(_) => "time",
            Value::Timestamp(_) | Value::Instant(_) => "timestamp",
            Value::Interval(_) => "interval",
            Value::Uuid(_) => "uuid",
        };
        (kind, value.to_string()).serialize(serializer)
    }
}
