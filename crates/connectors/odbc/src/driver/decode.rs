//! A fetched value as a `Value`.

use rowproof_model::{RowBuf, Type, Value};

use super::parse;

/// PostgreSQL's own limit.
const MOST_DIMENSIONS: usize = 6;

/// `None` if `text` is no value of that kind.
#[inline]
pub(super) fn push(kind: &Type, text: &[u8], cells: &mut RowBuf) -> Option<()> {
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
        Type::Text { padded: true, .. } => {
            Value::Text(text.get(..text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1))?)
        }
        Type::Text { .. } | Type::Bits | Type::Enum | Type::Other => Value::Text(text),
        Type::Json => Value::Json(text),
        Type::Bytes => Value::Bytes(text),
        Type::Date => Value::Date(parse::moment(text).filter(|moment| moment.nanos == 0)?.date),
        Type::Time { .. } => Value::Time(parse::time(text)?),
        Type::Timestamp { .. } => Value::Timestamp(parse::moment(text)?),
        Type::Instant { .. } => Value::Instant(parse::moment(text)?),
        Type::Interval => Value::Interval(parse::interval(text)?),
        Type::Uuid => Value::Uuid(parse::hex(text)?.try_into().ok()?),
        Type::Array(element) => return push_array(element, text, cells),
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

/// PostgreSQL's `[0:1]={1,"a b",NULL}`, whose bounds may be absent.
fn push_array(element: &Type, text: &[u8], cells: &mut RowBuf) -> Option<()> {
    let (bounds, mut text) = text.split_at(text.iter().position(|byte| *byte == b'{')?);
    let bounds =
        str::from_utf8(bounds).ok()?.split('[').skip(1).map(|pair| pair.split_once(':')?.0.parse().ok());
    push_dimension(element, &mut text, &bounds.collect::<Option<Vec<_>>>()?, 0, cells)
        .filter(|()| text.is_empty())
}

fn push_dimension(
    element: &Type,
    text: &mut &[u8],
    bounds: &[i32],
    depth: usize,
    cells: &mut RowBuf,
) -> Option<()> {
    *text = text.strip_prefix(b"{").filter(|_| depth < MOST_DIMENSIONS)?;
    cells.push_array(bounds.get(depth).copied().unwrap_or(1), |cells| {
        loop {
            match text.split_first()? {
                (b'}', rest) => break *text = rest,
                (b',', rest) => *text = rest,
                (b'{', _) => push_dimension(element, text, bounds, depth + 1, cells)?,
                _ => push_element(element, text, cells)?,
            }
        }
        Some(())
    })
}

fn push_element(kind: &Type, text: &mut &[u8], cells: &mut RowBuf) -> Option<()> {
    let (mut element, is_quoted) = (Vec::new(), text.starts_with(b"\""));
    let next = |text: &mut &[u8]| text.split_off_first().copied();
    if is_quoted {
        next(text)?;
        loop {
            match next(text)? {
                b'"' => break,
                b'\\' => element.push(next(text)?),
                byte => element.push(byte),
            }
        }
    } else {
        element.extend(text.split_off(..text.iter().position(|byte| b",}".contains(byte))?)?);
    }
    match kind {
        _ if !is_quoted && element == b"NULL" => cells.push(Value::Null),
        Type::Bytes => cells.push(Value::Bytes(&parse::hex(element.strip_prefix(b"\\x")?)?)),
        _ => push(kind, &element, cells)?,
    }
    Some(())
}
