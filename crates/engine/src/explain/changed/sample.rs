//! Cutting long values down to the part that shows how they differ.

use rowproof_model::{Row, RowBuf, Sides, Value};

use super::record::only_value;
use super::text::{common_start, is_continuation};

/// Longer values are cut, to so many bytes before and after their first difference.
const LONGEST: usize = 300;
const BEFORE: usize = 40;
const AFTER: usize = 80;

/// Takes and gives rows of one value. `None` if both are short enough as they are.
pub(super) fn excerpts(pair: Sides<Row<'_>>) -> Option<Sides<RowBuf>> {
    if pair.all(|value| value.as_bytes().len() <= LONGEST) {
        return None;
    }
    let values = pair.map(only_value);
    let spelled = values.map(|value| match value {
        Value::Text(_) | Value::Json(_) | Value::Bytes(_) => String::new(),
        other => other.to_string(),
    });
    let bytes = Sides::from_fn(|side| match values[side] {
        Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes) => bytes,
        _ => spelled[side].as_bytes(),
    });
    let first = common_start(bytes);
    Some(Sides::from_fn(|side| {
        let (bytes, is_binary) = (bytes[side], matches!(values[side], Value::Bytes(_)));
        let [from, to] = [first.saturating_sub(BEFORE), first + AFTER].map(|at| {
            let mut places = (at..bytes.len()).take(4);
            places.find(|&at| is_binary || !is_continuation(bytes[at])).unwrap_or(at.min(bytes.len()))
        });
        if (from, to) == (0, bytes.len()) {
            return pair[side].to_buf();
        }
        let part = &bytes[from..to.max(from)];
        let part = if is_binary { Value::Bytes(part) } else { Value::Text(part) };
        let [before, after] = [from > 0, to < bytes.len()].map(|is_cut| if is_cut { "…" } else { "" });
        RowBuf::from_iter([Value::text(&format!("{before}{part}{after}"))])
    }))
}
