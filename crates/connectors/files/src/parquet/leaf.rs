//! One stored column of a row group, decoded a few rows at a time into reused buffers.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96Type,
};
use parquet::errors::{ParquetError, Result};
use rowproof_model::{Batch, RowBuf, Value};

use super::dictionary::{self, Readers};
use super::meaning::Meaning;
use super::pages::Chunk;

pub(super) struct Leaf {
    values: Values,
    levels: Levels,
    next_level: usize,
    next_value: usize,
}

/// For each value or gap: how much of its path is present, and which of the lists above it goes on. Each is
/// empty if the column has no such levels.
#[derive(Default)]
struct Levels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

enum Values {
    Bool(Typed<BoolType>),
    Int32(Typed<Int32Type>),
    Int64(Typed<Int64Type>),
    Int96(Typed<Int96Type>),
    Float(Typed<FloatType>),
    Double(Typed<DoubleType>),
    Bytes(Typed<ByteArrayType>),
    Fixed(Typed<FixedLenByteArrayType>),
    Entries(Box<Entries>),
}

/// Positions in a dictionary whose values have been converted.
struct Entries {
    positions: Typed<Int32Type>,
    values: Batch,
    /// To go on from the same row without the dictionary, should a page not use it.
    rows_passed: usize,
    chunk: Chunk,
}

struct Typed<T: DataType> {
    reader: Box<ColumnReaderImpl<T>>,
    decoded: Vec<T::T>,
}

/// Does `$work` with the `Typed` that `$values` holds, of whichever type it is.
macro_rules! with_typed {
    ($values:expr, |$typed:ident| $work:expr) => {
        match $values {
            Values::Bool($typed) => $work,
            Values::Int32($typed) => $work,
            Values::Int64($typed) => $work,
            Values::Int96($typed) => $work,
            Values::Float($typed) => $work,
            Values::Double($typed) => $work,
            Values::Bytes($typed) => $work,
            Values::Fixed($typed) => $work,
            Values::Entries(entries) => {
                let $typed = &mut entries.positions;
                $work
            }
        }
    };
}

impl<T: DataType> Typed<T> {
    fn new(reader: ColumnReaderImpl<T>) -> Self {
        Typed { reader: Box::new(reader), decoded: Vec::new() }
    }

    fn decode(&mut self, rows: usize, Levels { definitions, repetitions }: &mut Levels) -> Result<usize> {
        self.decoded.clear();
        definitions.clear();
        repetitions.clear();
        Ok(self.reader.read_records(rows, Some(definitions), Some(repetitions), &mut self.decoded)?.0)
    }
}

impl Leaf {
    pub(super) fn open(chunk: Chunk, meaning: Meaning) -> Result<Leaf> {
        let (entries, count, positions) = match dictionary::readers(&chunk)? {
            Readers::Values(reader) => return Ok(Leaf::new(reader)),
            Readers::Dictionary { entries, count, positions } => (entries, count, Typed::new(*positions)),
        };
        let Some(values) = Leaf::new(entries).all(count, meaning) else {
            return Ok(Leaf::new(chunk.values()?));
        };
        Ok(Leaf::of(Values::Entries(Box::new(Entries { positions, values, rows_passed: 0, chunk }))))
    }

    /// Each value as a row.
    fn all(mut self, count: usize, meaning: Meaning) -> Option<Batch> {
        let mut values = Batch::default();
        self.decode(count).ok()?;
        for _ in 0..count {
            self.push(meaning, values.cells())?;
            values.end_row();
        }
        Some(values)
    }

    /// Takes `step` by the dictionary. If that fails, the column is read from here on as any other is.
    fn step(&mut self, step: impl Fn(&mut Leaf) -> Result<usize>) -> Result<usize> {
        let outcome = step(self);
        let Values::Entries(entries) = &mut self.values else { return outcome };
        if let Ok(rows) = outcome {
            entries.rows_passed += rows;
            return Ok(rows);
        }
        let passed = entries.rows_passed;
        *self = Leaf::new(entries.chunk.values()?);
        if self.skip(passed)? != passed {
            return Err(ParquetError::General("a column ends early".to_owned()));
        }
        step(self)
    }

    fn new(reader: ColumnReader) -> Leaf {
        Leaf::of(match reader {
            ColumnReader::BoolColumnReader(reader) => Values::Bool(Typed::new(reader)),
            ColumnReader::Int32ColumnReader(reader) => Values::Int32(Typed::new(reader)),
            ColumnReader::Int64ColumnReader(reader) => Values::Int64(Typed::new(reader)),
            ColumnReader::Int96ColumnReader(reader) => Values::Int96(Typed::new(reader)),
            ColumnReader::FloatColumnReader(reader) => Values::Float(Typed::new(reader)),
            ColumnReader::DoubleColumnReader(reader) => Values::Double(Typed::new(reader)),
            ColumnReader::ByteArrayColumnReader(reader) => Values::Bytes(Typed::new(reader)),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => Values::Fixed(Typed::new(reader)),
        })
    }

    fn of(values: Values) -> Leaf {
        Leaf { values, levels: Levels::default(), next_level: 0, next_value: 0 }
    }

    /// Moves on to the next `rows` rows, and says how many there were.
    pub(super) fn decode(&mut self, rows: usize) -> Result<usize> {
        self.step(|leaf| {
            (leaf.next_level, leaf.next_value) = (0, 0);
            with_typed!(&mut leaf.values, |typed| typed.decode(rows, &mut leaf.levels))
        })
    }

    /// Passes over `rows` rows without making values of them, and says how many there were.
    pub(super) fn skip(&mut self, rows: usize) -> Result<usize> {
        self.step(|leaf| with_typed!(&mut leaf.values, |typed| typed.reader.skip_records(rows)))
    }

    /// Whether the rows took all that was decoded, as they do unless the levels contradict each other.
    pub(super) fn is_used_up(&self) -> bool {
        self.levels.definitions.is_empty() || self.next_level == self.levels.definitions.len()
    }

    #[inline(always)]
    pub(super) fn definition(&self) -> i16 {
        self.levels.definitions.get(self.next_level).copied().unwrap_or(0)
    }

    pub(super) fn repetition(&self) -> i16 {
        self.levels.repetitions.get(self.next_level).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn skip_gap(&mut self) {
        self.next_level += 1;
    }

    /// Takes the next value. `None` if it is absent or makes no sense.
    #[inline(always)]
    pub(super) fn push(&mut self, meaning: Meaning, row: &mut RowBuf) -> Option<()> {
        let at = self.next_value;
        (self.next_level, self.next_value) = (self.next_level + 1, at + 1);
        match &self.values {
            Values::Entries(entries) => {
                let position = usize::try_from(*entries.positions.decoded.get(at)?).ok()?;
                row.push_row(entries.values.get(position)?);
            }
            Values::Int32(typed) => meaning.push_integer((*typed.decoded.get(at)?).into(), row)?,
            Values::Int64(typed) => meaning.push_integer(*typed.decoded.get(at)?, row)?,
            Values::Bytes(typed) => meaning.push_bytes(typed.decoded.get(at)?.data(), row)?,
            Values::Fixed(typed) => meaning.push_bytes(typed.decoded.get(at)?.data(), row)?,
            Values::Bool(typed) => row.push(Value::Bool(*typed.decoded.get(at)?)),
            Values::Float(typed) => row.push(Value::Float32(*typed.decoded.get(at)?)),
            Values::Double(typed) => row.push(Value::Float64(*typed.decoded.get(at)?)),
            Values::Int96(typed) => meaning.push_int96(typed.decoded.get(at)?, row)?,
        }
        Some(())
    }
}
