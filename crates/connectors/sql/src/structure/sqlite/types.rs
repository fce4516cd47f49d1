//! What a declared type suggests, and what SQLite makes of it.

use rowproof_model::Type;
use rowproof_model::structure::{Affinity, Collation, ColumnType, Repertoire, Values};

use crate::sqlite::hint;
use crate::structure::values::{limits, size, values};

/// For a time whose declaration does not say. It is as much as the other engines keep.
const USUAL_DIGITS: u8 = 6;

/// A strict table enforces its types, each of which is one of SQLite's own.
pub(super) fn column_type(declared: &str, is_strict: bool) -> ColumnType {
    let upper = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| upper.contains(word));
    let digits = size(declared).unwrap_or(USUAL_DIGITS);
    let suggested = match hint(declared) {
        Type::Integer { .. } if !is_strict => integer(&upper),
        Type::Decimal { .. } => Type::Decimal { limits: limits(declared) },
        Type::Time { .. } => Type::Time { digits },
        Type::Timestamp { .. } if has(&["TZ", "WITH TIME ZONE"]) => Type::Instant { digits },
        Type::Timestamp { .. } => Type::Timestamp { digits },
        other => other,
    };
    let values = match values(&suggested, declared) {
        _ if upper.is_empty() || upper == "ANY" => Values::Any,
        Values::Text { .. } => Values::Text {
            max_chars: size(declared),
            max_bytes: None,
            repertoire: Repertoire::unicode(),
            is_padded: false,
        },
        Values::Integer { min, max, .. } => Values::Integer { min, max, is_flag: upper == "TINYINT(1)" },
        other => other,
    };
    // In the order in which SQLite itself decides.
    let affinity = match () {
        () if is_strict => (values == Values::Any).then_some(Affinity::None),
        () if has(&["INT"]) => Some(Affinity::Numeric),
        () if has(&["CHAR", "CLOB", "TEXT"]) => Some(Affinity::Text),
        () if has(&["BLOB"]) || upper.is_empty() => Some(Affinity::None),
        () if has(&["REAL", "FLOA", "DOUB"]) => Some(Affinity::Real),
        () => Some(Affinity::Numeric),
    };
    ColumnType { declared: declared.to_owned(), values, affinity, ..ColumnType::default() }
}

/// INTEGER is SQLite's own type, of 64 bits. The other names come from other engines, and suggest their sizes.
fn integer(declared: &str) -> Type {
    let bits = match declared.split([' ', '(']).next().unwrap_or_default() {
        "TINYINT" => 8,
        "SMALLINT" | "INT2" => 16,
        "MEDIUMINT" => 24,
        "INT" | "INT4" => 32,
        _ => return Type::signed(64),
    };
    if declared.contains("UNSIGNED") { Type::unsigned(bits) } else { Type::signed(bits) }
}

/// A name that SQLite does not have is that of a collation which the application brings.
pub(super) fn collation(name: &str) -> Collation {
    let name = name.to_ascii_uppercase();
    match name.as_str() {
        "" | "BINARY" => Collation::default(),
        "NOCASE" => Collation { name, ignores_case: true, ..Collation::default() },
        "RTRIM" => Collation { name, ignores_trailing_spaces: true, ..Collation::default() },
        _ => Collation { name, ignores_more: true, ..Collation::default() },
    }
}
