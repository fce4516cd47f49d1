//! A value that a server or a driver has printed, as a `Value`.

mod parse;

use rowproof_model::{RowBuf, Type, Value, array_literal, unpadded};

/// `None` if `text` is no value of that kind.
#[inline]
pub fn push(kind: &Type, text: &[u8], cells: &mut RowBuf) -> Option<()> {
    cells.push(match kind {
        Type::Integer { .. } | Type::Decimal { .. } if is_finite(text) => {
            return cells.push_number(text.trim_ascii()).then_some(());
        }
        Type::Integer { .. } => return None,
        Type::Decimal { .. } | Type::Float64 => Value::Float64(float(text)?),
        Type::Float32 => Value::Float32(float(text)?),
        Type::Boolean => Value::Bool(match text {
            b"1" | b"-1" | b"t" | b"true" | b"TRUE" => true,
            b"0" | b"f" | b"false" | b"FALSE" => false,
            _ => return None,
        }),
        Type::Text { padded: true, .. } => Value::Text(unpadded(text)),
        Type::Text { .. } | Type::Bits | Type::Enum | Type::Other => Value::Text(text),
        Type::Json => Value::Json(text),
        Type::Bytes => Value::Bytes(text),
        Type::Date => Value::Date(parse::moment(text).filter(|moment| moment.nanos == 0)?.date),
        Type::Time { .. } => Value::Time(parse::time(text)?),
        Type::Timestamp { .. } => Value::Timestamp(parse::moment(text)?),
        Type::Instant { .. } => Value::Instant(parse::moment(text)?),
        Type::Interval => Value::Interval(parse::interval(text)?),
        Type::Uuid => Value::Uuid(parse::hex(text)?.try_into().ok()?),
        Type::Array(kind) => {
            let element = |text: &str, cells: &mut RowBuf| push_element(kind, text, cells);
            return array_literal::push(str::from_utf8(text).ok()?, &element, cells);
        }
    });
    Some(())
}

/// Whether it is not `NaN` or an infinity.
fn is_finite(number: &[u8]) -> bool {
    !number.last().is_some_and(u8::is_ascii_alphabetic)
}

fn float<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

fn push_element(kind: &Type, text: &str, cells: &mut RowBuf) -> Option<()> {
    match kind {
        Type::Bytes => push(kind, &parse::hex(text.strip_prefix("\\x")?.as_bytes())?, cells),
        _ => push(kind, text.as_bytes(), cells),
    }
}
