//! A map from text to text or NULL: as `"size"=>"L", "colour"=>NULL`, or as a JSON object.

use std::collections::BTreeMap;

use rowproof_model::array_literal::quoted;
use rowproof_model::{Column, Notation, RowBuf, Type, Value};

use super::with_text;
use crate::rule::fit::one;

pub(super) type Pairs = BTreeMap<String, Option<String>>;

/// A JSON object that holds anything but strings and nulls is no such map: `1` is not `"1"`.
pub(super) fn pairs(value: Value<'_>) -> Option<Pairs> {
    match value {
        Value::Json(document) => serde_json::from_slice(document).ok(),
        _ => with_text(value, |text| parse(text).or_else(|| serde_json::from_str(text).ok())),
    }
}

fn parse(mut text: &str) -> Option<Pairs> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let (key, rest) = quoted(if pairs.is_empty() { text } else { text.strip_prefix(", ")? })?;
        let rest = rest.strip_prefix("=>")?;
        let (value, rest) = match rest.strip_prefix("NULL") {
            Some(rest) => (None, rest),
            None => quoted(rest).map(|(value, rest)| (Some(value), rest))?,
        };
        pairs.insert(key, value).is_none().then_some(())?;
        text = rest;
    }
    Some(pairs)
}

/// As `Notation::Map` has it.
pub(super) fn spell(pairs: &Pairs) -> String {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by_key(|(key, _)| key.len());
    let pair = |(key, value): (&String, &Option<String>)| {
        format!("{}=>{}", quote(key), value.as_deref().map_or_else(|| "NULL".to_owned(), quote))
    };
    pairs.into_iter().map(pair).collect::<Vec<_>>().join(", ")
}

/// A column that is not declared as JSON gets the map's own text, as a cast would give it.
pub(super) fn write(pairs: &Pairs, target: &Column) -> RowBuf {
    if target.notation == Some(Notation::Map) || target.kind != Type::Json {
        return one(Value::text(&spell(pairs)));
    }
    let document = serde_json::Value::from_iter(pairs.clone()).to_string();
    one(if target.loose { Value::text(&document) } else { Value::Json(document.as_bytes()) })
}
