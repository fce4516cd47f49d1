//! A key's label: the key as a person would type it, in the one spelling that is stored and searched.
//!
//! Each value ends in a comma, so that the label of a key's first values is a prefix of the whole key's.

use std::fmt::Write;

use rowproof_model::{Difference, Value};
use xxhash_rust::xxh3::xxh3_64;

/// A longer value is replaced by its start, which keeps neighbours together in the index, and a hash.
const MAX_BYTES: usize = 40;
const KEPT_BYTES: usize = 24;

pub(crate) fn of(difference: &Difference) -> String {
    of_values(difference.key().map(|(_, value)| value))
}

/// The least and the greatest of their labels.
pub(crate) fn bounds(differences: &[Difference]) -> (String, String) {
    let (mut least, mut greatest, mut label, mut text): (String, String, String, String) = Default::default();
    for (at, difference) in differences.iter().enumerate() {
        write(difference.key().map(|(_, value)| value), &mut label, &mut text);
        if at == 0 || label < least {
            least.clone_from(&label);
        }
        if label > greatest {
            greatest.clone_from(&label);
        }
    }
    (least, greatest)
}

pub(crate) fn of_values<'a>(key: impl Iterator<Item = Value<'a>>) -> String {
    let mut label = String::new();
    write(key, &mut label, &mut String::new());
    label
}

/// Replaces `label`. `text` is room to work in.
fn write<'a>(key: impl Iterator<Item = Value<'a>>, label: &mut String, text: &mut String) {
    label.clear();
    for value in key {
        if let Value::Number(number) = value
            && let Some(whole) = number.as_i64()
        {
            let _ = write!(label, "{whole},");
            continue;
        }
        text.clear();
        // Floats as reports show them.
        let _ = match value {
            Value::Float64(float) if float.is_finite() => write!(text, "{float:?}"),
            Value::Float32(float) if float.is_finite() => write!(text, "{float:?}"),
            _ => write!(text, "{value}"),
        };
        push(label, text);
    }
}

/// The half-open range of the labels that start with the `typed` values.
pub(crate) fn range(typed: &str) -> (String, String) {
    let mut label = String::new();
    push(&mut label, typed);
    let end = format!("{}-", label.strip_suffix(',').unwrap_or_default());
    (label, end)
}

fn push(label: &mut String, text: &str) {
    for part in text.split(',').map(|part| without_padding(part.trim())) {
        if part.len() <= MAX_BYTES {
            label.push_str(part);
        } else {
            label.push_str(&part[..part.floor_char_boundary(KEPT_BYTES)]);
            let _ = write!(label, "{:016x}", xxh3_64(part.as_bytes()));
        }
        label.push(',');
    }
}

/// Drops trailing zeros, since each side shows a number at its own scale: `6.50` becomes `6.5`.
fn without_padding(text: &str) -> &str {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match text.trim_start_matches('-').split_once('.') {
        Some((whole, fraction)) if is_digits(whole) && is_digits(fraction) => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}
