//! One spelling for JSON, so that marks do not fall on the order of keys, on spacing or on escapes.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

/// Each level is parsed once more, so deeper ones stay as they are.
const MAX_DEPTH: usize = 32;

/// `None` unless `text` is a document.
pub(super) fn tidied(text: &str) -> Option<String> {
    Some(tidy(serde_json::from_str(text).ok()?, 0))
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
