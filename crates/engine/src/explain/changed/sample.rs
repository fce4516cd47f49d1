//! Cutting long values down to the part that shows how they differ.

use rowproof_model::{Row, RowBuf, Sides, Value};

use super::record::only_value;
use super::text::{common_start, is_continuation};
use crate::rule::sorted_json;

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
    // As they are stored, two documents may part at the order of their members, far from what has changed.
    let is_json = values.any(|value| matches!(value, Value::Json(_)));
    let sorted = is_json.then(|| sorted_json(bytes.source).zip(sorted_json(bytes.target))).flatten();
    let bytes = match &sorted {
        Some((source, target)) if source != target => Sides { source, target }.map(String::as_bytes),
        _ => bytes,
    };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_documents_are_cut_where_they_mean_something_else() {
        let filler = "x".repeat(400);
        let texts = Sides {
            source: format!(r#"{{"z": [1.50, 5], "name": "{filler}"}}"#),
            target: format!(r#"{{"name":"{filler}","z":[1.5,6]}}"#),
        };
        let rows = texts.map(|text| RowBuf::from_iter([Value::Json(text.as_bytes())]));
        let shown = excerpts(rows.as_ref().map(RowBuf::as_row))
            .unwrap()
            .map(|row| only_value(row.as_row()).to_string());
        assert!(
            shown.source.ends_with(r#""z": [1.5, 5]}"#) && shown.target.ends_with(r#""z": [1.5, 6]}"#),
            "{shown:?}"
        );
    }
}
