//! A query's rows, from the driver into batches: in blocks where every column has a modest limit, and otherwise
//! value by value.

use odbc_api::buffers::{BinColumnSlice, BufferDesc, ColumnarDynBuffer, NullableSlice, TextColumnSlice};
use odbc_api::{Cursor, CursorRow, Nullable};
use rowproof_model::{Column, Error, Result, RowBuf, Type, Value};
use rowproof_sql::mysql::vector;

use super::scan::Outbox;
use super::session::Session;
use super::types::{self, Form, Native};
use super::utf16::push_utf16;

const BLOCK_BYTES: usize = 1 << 20;
const MOST_BLOCK_ROWS: usize = 1024;

pub(super) struct Fetch<'a> {
    pub session: &'a Session,
    pub columns: &'a [Column],
    /// Whether the driver may be asked for more than one row at a time.
    pub in_blocks: bool,
}

/// One column of a block.
enum Values<'a> {
    Narrow(TextColumnSlice<'a, u8>),
    Wide(TextColumnSlice<'a, u16>),
    Binary(BinColumnSlice<'a>),
    Double(NullableSlice<'a, f64>),
}

/// Reused for each value.
#[derive(Default)]
struct Spare {
    bytes: Vec<u8>,
    units: Vec<u16>,
}

impl Fetch<'_> {
    pub fn run(&self, mut cursor: impl Cursor, outbox: &mut Outbox<'_>) -> Result<()> {
        for (column, at) in self.columns.iter().zip(1..) {
            let mut description = odbc_api::ColumnDescription::default();
            description.name.reserve(1024);
            cursor.describe_col(at, &mut description).map_err(|error| self.session.error(error))?;
            if !["", types::class(description.data_type)].contains(&Native::of(column).class) {
                return Err(Error::new(format!("the type of `{}` has changed during the run", column.name))
                    .with_help("run the comparison again"));
            }
        }
        if self.in_blocks && self.columns.iter().all(|column| Native::of(column).width > 0) {
            self.by_block(cursor, outbox)
        } else {
            self.by_value(cursor, outbox)
        }
    }

    fn by_block(&self, cursor: impl Cursor, outbox: &mut Outbox<'_>) -> Result<()> {
        let failed = |error| self.session.error(error);
        let buffers = Vec::from_iter(self.columns.iter().map(|column| buffer(Native::of(column))));
        let row_bytes = buffers.iter().map(BufferDesc::bytes_per_row).sum::<usize>().max(1);
        let buffer =
            ColumnarDynBuffer::try_from_descs((BLOCK_BYTES / row_bytes).clamp(1, MOST_BLOCK_ROWS), buffers);
        let (mut cursor, mut spare) =
            (cursor.bind_buffer(buffer.map_err(failed)?).map_err(failed)?, Vec::new());
        while let Some(block) = cursor.fetch().map_err(failed)?.filter(|block| block.num_rows() > 0) {
            let values = self.columns.iter().enumerate().map(|(at, column)| whole_values(block, at, column));
            let values = values.collect::<Result<Vec<_>>>()?;
            for row in 0..block.num_rows() {
                let cells = outbox.batch.cells();
                for (column, values) in self.columns.iter().zip(&values) {
                    match values {
                        Values::Narrow(values) => push(column, values.get(row), cells)?,
                        Values::Binary(values) => push(column, values.get(row), cells)?,
                        Values::Wide(values) => push(column, narrowed(values.get(row), &mut spare), cells)?,
                        Values::Double(values) => push_double(column, values.get(row).copied(), cells),
                    }
                }
                if !outbox.end_row()? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn by_value(&self, mut cursor: impl Cursor, outbox: &mut Outbox<'_>) -> Result<()> {
        let mut each =
            Vec::from_iter(self.columns.iter().map(|it| (it, Native::of(it).form, Spare::default())));
        while let Some(mut row) = cursor.next_row().map_err(|error| self.session.error(error))? {
            for ((column, form, spare), at) in each.iter_mut().zip(1..) {
                self.push_value(&mut row, at, (column, *form), spare, outbox.batch.cells())?;
                // The whole of a buffer is cleared for each value, so a large one is not kept.
                if spare.bytes.capacity() + spare.units.capacity() > 8 << 10 {
                    *spare = Spare::default();
                }
            }
            if !outbox.end_row()? {
                break;
            }
        }
        Ok(())
    }

    fn push_value(
        &self,
        row: &mut CursorRow<'_>,
        at: u16,
        (column, form): (&Column, Form),
        Spare { bytes, units }: &mut Spare,
        cells: &mut RowBuf,
    ) -> Result<()> {
        let failed = |error| self.session.error(error);
        let value = match form {
            Form::Narrow => row.get_text(at, bytes).map_err(failed)?.then_some(&bytes[..]),
            Form::Binary => row.get_binary(at, bytes).map_err(failed)?.then_some(&bytes[..]),
            Form::Wide => narrowed(row.get_wide_text(at, units).map_err(failed)?.then_some(units), bytes),
            Form::Double => {
                let mut double = Nullable::<f64>::null();
                row.get_data(at, &mut double).map_err(failed)?;
                push_double(column, double.into_opt(), cells);
                return Ok(());
            }
        };
        push(column, value, cells)
    }
}

fn buffer(Native { form, width, .. }: Native<'_>) -> BufferDesc {
    match form {
        Form::Narrow => BufferDesc::Text { max_str_len: width },
        Form::Wide => BufferDesc::WText { max_str_len: width },
        Form::Binary => BufferDesc::Binary { max_bytes: width },
        Form::Double => BufferDesc::F64 { nullable: true },
    }
}

/// The lengths are looked at whether or not the driver has warned of a cut.
fn whole_values<'a>(block: &'a ColumnarDynBuffer, at: usize, column: &Column) -> Result<Values<'a>> {
    let values = block.column(at);
    let whole = match Native::of(column).form {
        Form::Narrow => values.as_text().filter(|it| it.has_truncated_values().is_none()).map(Values::Narrow),
        Form::Wide => {
            values.as_wide_text().filter(|it| it.has_truncated_values().is_none()).map(Values::Wide)
        }
        Form::Binary => {
            values.as_binary().filter(|it| it.has_truncated_values().is_none()).map(Values::Binary)
        }
        Form::Double => values.as_nullable_slice().map(Values::Double),
    };
    whole.ok_or_else(|| {
        Error::new(format!(
            "a value of `{}` is longer than its type, {}, allows",
            column.name, column.declared
        ))
        .with_help(
            "if the column was just widened, run again; otherwise read it through a view that casts it",
        )
    })
}

fn narrowed<'a>(units: Option<&[u16]>, text: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    text.clear();
    push_utf16(units?, text);
    Some(text)
}

#[inline]
fn push(column: &Column, value: Option<&[u8]>, cells: &mut RowBuf) -> Result<()> {
    let Some(text) = value else {
        cells.push(Value::Null);
        return Ok(());
    };
    if types::is_vector(column) {
        let pushed = vector(text, &mut String::new()).map(|text| cells.push(Value::text(text)));
        return pushed.ok_or_else(|| unreadable(column, text));
    }
    rowproof_sql::printed::push(&column.kind, text, cells).ok_or_else(|| unreadable(column, text))
}

fn push_double(column: &Column, value: Option<f64>, cells: &mut RowBuf) {
    cells.push(match value {
        Some(double) if column.kind == Type::Float32 => Value::Float32(double as f32),
        Some(double) => Value::Float64(double),
        None => Value::Null,
    });
}

#[cold]
fn unreadable(column: &Column, text: &[u8]) -> Error {
    let what = format!("the driver gave a value of `{}` that is no {}", column.name, column.declared);
    Error::new(format!("{what}: `{:.60}`", String::from_utf8_lossy(text)))
        .quoting(what)
        .with_help("have the driver give numbers with a decimal point, and times as in ISO 8601")
}
