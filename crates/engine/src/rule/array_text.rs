//! Arrays that were stored as text: `{1,"a b",NULL}`, `[0:1]={1,2}`, or a JSON array.

use rowproof_model::{RowBuf, Type, Value, array_literal};
use serde_json::value::RawValue;

use super::convert;

/// A row whose one value is the array.
pub(super) fn parse(text: &str, element: &Type) -> Option<RowBuf> {
    let mut out = RowBuf::new();
    let push = |text: &str, out: &mut RowBuf| {
        push_element(text, element, out);
        Some(())
    };
    if array_literal::push(text, &push, &mut out).is_none() {
        out.clear();
        brackets(text, element, array_literal::MAX_DIMENSIONS, &mut out)?;
    }
    Some(out)
}

fn brackets(text: &str, element: &Type, depth: usize, out: &mut RowBuf) -> Option<()> {
    let (items, depth) = (serde_json::from_str::<Vec<&RawValue>>(text).ok()?, depth.checked_sub(1)?);
    out.push_array(1, |out| {
        for item in items.into_iter().map(RawValue::get) {
            match item.as_bytes().first()? {
                b'n' => out.push(Value::Null),
                _ if *element == Type::Json => push_element(item, element, out),
                b'[' => brackets(item, element, depth, out)?,
                b'"' => push_element(&serde_json::from_str::<String>(item).ok()?, element, out),
                _ => push_element(item, element, out),
            }
        }
        Some(())
    })
}

fn push_element(text: &str, element: &Type, out: &mut RowBuf) {
    if !convert::parse(text, element, out) {
        out.push(Value::text(text));
    }
}
