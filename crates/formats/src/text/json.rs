//! One spelling for JSON, so that marks and excerpts do not fall on the order of keys, on spacing or on escapes.

use std::collections::BTreeMap;

use rowproof_model::{Sides, Value};
use serde_json::value::RawValue;

/// Each level is parsed once more, so deeper ones stay as they are.
const MAX_DEPTH: usize = 32;

/// Two values that differ, which are spelled as `texts`. `None` unless they are JSON, and still differ once tidied.
pub(crate) fn tidied(values: Sides<Value<'_>>, texts: &Sides<String>) -> Option<Sides<String>> {
    if !values.any(|value| matches!(value, Value::Json(_))) {
        return None;
    }
    let documents = Sides::try_from_fn(|side| serde_json::from_str::<&RawValue>(&texts[side])).ok()?;
    Some(documents.map(|document| tidy(document, 0))).filter(|texts| texts.source != texts.target)
}

// Values are taken as raw text, because a parsed number would have passed through a float.
fn tidy(value: &RawValue, depth: usize) -> String {
    let text = value.get();
    let inner = |value: &RawValue| tidy(value, depth + 1);
    let quoted = |text: String| serde_json::Value::from(text).to_string();
    let tidied = match text.bytes().next() {
        _ if depth == MAX_DEPTH => None,
        Some(b'{') => serde_json::from_str(text).ok().map(|members: BTreeMap<String, &RawValue>| {
            let members =
                members.into_iter().map(|(key, value)| format!("{}: {}", quoted(key), inner(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }),
        Some(b'[') => serde_json::from_str(text).ok().map(|all: Vec<&RawValue>| {
            format!("[{}]", Vec::from_iter(all.into_iter().map(inner)).join(", "))
        }),
        Some(b'"') => serde_json::from_str(text).ok().map(quoted),
        _ if text.contains('.') && !text.contains(['e', 'E']) => {
            Some(text.trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => None,
    };
    tidied.unwrap_or_else(|| text.to_owned())
}
