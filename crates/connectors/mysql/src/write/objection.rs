//! Values that a column would refuse, or would change without an error even in a strict session.

use rowproof_model::{Column, Date, DateTime, Number, Type, Value};
use rowproof_sql::mysql::{is_geometry, labels};

use crate::charset::{Charset, UNCONVERTED};
use crate::literal::literal;
use crate::types::Native;

/// The characters that the server's latin1 has in place of the controls from U+0080 to U+009F.
const LATIN1_EXTRAS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// As `Script::objection`. `last_instant` is the last second since 1970 that a TIMESTAMP holds.
pub(super) fn objection(column: &Column, value: Value<'_>, last_instant: i64) -> Option<String> {
    let native = Native::of(column);
    let beyond = || format!("cannot hold {value}: it is {}", column.declared);
    match (&column.kind, value) {
        (Type::Text { .. } | Type::Enum, Value::Text(text)) => to_text(column, native, text),
        (Type::Json, Value::Json(text) | Value::Text(text)) => to_json(native, text),
        (Type::Bytes, Value::Bytes(bytes)) => to_bytes(native, bytes.len() as u64),
        (Type::Float32, Value::Float32(float)) => (!holds_float(column, float.into())).then(beyond),
        (Type::Float64, Value::Float32(float)) => (!holds_float(column, float.into())).then(beyond),
        (Type::Float32 | Type::Float64, Value::Float64(float)) => (!holds_float(column, float)).then(beyond),
        (Type::Decimal { .. }, Value::Number(number))
            if is_unsigned(column) && number.to_string().starts_with('-') =>
        {
            Some(beyond())
        }
        (Type::Instant { .. }, Value::Instant(moment) | Value::Timestamp(moment))
            if !holds_instant(moment, last_instant) =>
        {
            Some(beyond())
        }
        (Type::Other, Value::Text(text)) if native.data_type == "vector" => {
            vector(text).is_none().then(beyond)
        }
        (Type::Other, Value::Text(_)) if !native.data_type.starts_with("inet") => None,
        (
            Type::Integer { .. }
            | Type::Decimal { .. }
            | Type::Boolean
            | Type::Bits
            | Type::Uuid
            | Type::Other,
            _,
        )
        | (Type::Date | Type::Time { .. } | Type::Timestamp { .. } | Type::Instant { .. }, _) => {
            literal(column, value).is_none().then(beyond)
        }
        _ => Some(beyond()),
    }
}

fn is_unsigned(column: &Column) -> bool {
    column.declared.contains("unsigned")
}

fn holds_instant(moment: DateTime, last: i64) -> bool {
    let second = moment
        .date
        .days()
        .and_then(|days| days.checked_mul(86_400)?.checked_add(moment.nanos / 1_000_000_000));
    moment == Date::ZERO.midnight() || second.is_some_and(|second| (1..=last).contains(&second))
}

fn holds_float(column: &Column, float: f64) -> bool {
    let narrowed = |wide: f64| if column.kind == Type::Float32 { f64::from(wide as f32) } else { wide };
    // FLOAT(M,D) and DOUBLE(M,D) round in just this way, and say nothing.
    let kept = declared_digits(&column.declared).map_or(float, |(digits, places)| {
        let unit = 10f64.powi(places);
        let limit = 10f64.powi(digits.saturating_sub(places)) - 1.0 / unit;
        (float.floor() + ((float - float.floor()) * unit).round_ties_even() / unit).min(limit).max(-limit)
    });
    float.is_finite() && narrowed(kept) == float && !(float < 0.0 && is_unsigned(column))
}

fn declared_digits(declared: &str) -> Option<(i32, i32)> {
    let (digits, places) = declared.split_once('(')?.1.split_once(')')?.0.split_once(',')?;
    Some((digits.parse().ok()?, places.parse().ok()?))
}

fn to_bytes(native: Native<'_>, length: u64) -> Option<String> {
    let limit = native.length;
    match native.data_type {
        "binary" if length != limit => {
            Some(format!("holds exactly {limit} bytes, and the value has {length}"))
        }
        _ if is_geometry(native.data_type) || length <= limit => None,
        _ => Some(format!("holds {limit} bytes, and the value has {length}")),
    }
}

fn to_text(column: &Column, native: Native<'_>, text: &[u8]) -> Option<String> {
    let Ok(text) = str::from_utf8(text) else { return to_raw_text(native, text) };
    if let Some(objection) = to_charset(native.charset, text) {
        return Some(objection);
    }
    let (limit, chars) = (native.length, text.chars().count() as u64);
    match native.data_type {
        "enum" => label_position(&labels(&column.declared), text).is_none().then(|| no_label(text)),
        "set" => to_set(&labels(&column.declared), text),
        "char" if text.ends_with(' ') => {
            Some("is a CHAR, which drops the value's trailing spaces".to_owned())
        }
        "char" | "varchar" => {
            (chars > limit).then(|| format!("holds {limit} characters, and the value has {chars}"))
        }
        kind => {
            let (limit, bytes) = (text_bytes(kind), least_bytes(native.charset, text));
            (bytes > limit).then(|| format!("holds {limit} bytes, and the value has {bytes}"))
        }
    }
}

/// Codes that Unicode lacks, or the surrogates that MariaDB's UTF-8 may hold, can go back where they came from.
fn to_raw_text(native: Native<'_>, text: &[u8]) -> Option<String> {
    let fits = match text {
        [UNCONVERTED, ..] => !Charset::named(native.charset).converts_exactly(),
        _ => native.charset.starts_with("utf8") && is_utf8_with_surrogates(text),
    };
    (!fits).then(|| "cannot hold text that is not valid UTF-8".to_owned())
}

fn is_utf8_with_surrogates(mut text: &[u8]) -> bool {
    while let Err(error) = str::from_utf8(text) {
        let Some([0xED, 0xA0..=0xBF, 0x80..=0xBF, rest @ ..]) = text.get(error.valid_up_to()..) else {
            return false;
        };
        text = rest;
    }
    true
}

fn to_charset(charset: &str, text: &str) -> Option<String> {
    let lacking = text.chars().find(|&c| lacks(charset, c))?;
    Some(format!("is in {charset}, which lacks the character U+{:04X}", u32::from(lacking)))
}

/// False where only the server knows.
fn lacks(charset: &str, c: char) -> bool {
    match charset {
        "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" | "binary" => false,
        "ascii" => !c.is_ascii(),
        "latin1" => !matches!(c, '\0'..='\u{7f}' | '\u{a0}'..='\u{ff}') && !LATIN1_EXTRAS.contains(c),
        _ => c > '\u{ffff}',
    }
}

fn text_bytes(data_type: &str) -> u64 {
    match data_type {
        "tinytext" => 0xFF,
        "text" => 0xFFFF,
        "mediumtext" => 0xFF_FFFF,
        _ => 0xFFFF_FFFF,
    }
}

/// Exact for Unicode and for character sets of one byte.
fn least_bytes(charset: &str, text: &str) -> u64 {
    let bytes = match charset {
        "utf8" | "utf8mb3" | "utf8mb4" => text.len(),
        "ucs2" | "utf16" | "utf16le" => text.encode_utf16().count().saturating_mul(2),
        "utf32" => text.chars().count().saturating_mul(4),
        _ => text.chars().count(),
    };
    bytes as u64
}

fn no_label(text: &str) -> String {
    format!("has no label '{}'", text.escape_debug())
}

fn to_set(labels: &[String], text: &str) -> Option<String> {
    let mut last = None;
    for member in text.split(',').filter(|_| !text.is_empty()) {
        let Some(position) = label_position(labels, member) else { return Some(no_label(member)) };
        if last.replace(position) >= Some(position) && member.chars().all(|c| c <= '\u{ffff}') {
            return Some(format!("keeps its labels once each and in its own order, unlike '{text}'"));
        }
    }
    None
}

/// The catalog shows `?` for a character beyond the Basic Multilingual Plane.
fn label_position(labels: &[String], text: &str) -> Option<usize> {
    let shown = text.replace(|c| c > '\u{ffff}', "?");
    labels.iter().position(|label| label == text || *label == shown)
}

/// MariaDB keeps a document's text. MySQL keeps each number as a 64-bit integer or a double.
fn to_json(native: Native<'_>, text: &[u8]) -> Option<String> {
    let Ok(text) = str::from_utf8(text) else { return to_raw_text(native, text) };
    if native.data_type != "json" {
        return to_charset(native.charset, text);
    }
    let (mut in_string, mut escaped) = (false, false);
    let ends_number = |c: char| {
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        in_string || !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    let mut numbers = text.split(ends_number).filter(|token| token.ends_with(|c: char| c.is_ascii_digit()));
    numbers
        .find(|number| !survives_json(number))
        .map(|number| format!("would round the number {number} in the document"))
}

fn survives_json(number: &str) -> bool {
    let exact =
        |text: &str| Number::parse(text.as_bytes(), &mut String::new()).map(|number| number.to_string());
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || number.parse::<f64>().is_ok_and(|float| exact(&format!("{float:e}")) == exact(number))
}

/// The stored form of `[1,0.25]`.
pub(super) fn vector(text: &[u8]) -> Option<Vec<u8>> {
    let elements = str::from_utf8(text).ok()?.strip_prefix('[')?.strip_suffix(']')?.split(',');
    let floats: Option<Vec<f32>> = elements.map(|element| element.trim().parse().ok()).collect();
    Some(floats?.into_iter().flat_map(f32::to_le_bytes).collect())
}
