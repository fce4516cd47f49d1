//! What a declared type suggests in SQLite. Any column stores any value, so it is only a hint.

use rowproof_model::Type;

/// Times are stored as text, to any precision.
const DIGITS: u8 = 9;

pub fn hint(declared: &str) -> Type {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    // The tests for INT, text and BLOB come in the order in which SQLite itself picks an affinity.
    match () {
        () if has(&["INTERVAL", "POINT"]) => Type::Other,
        () if has(&["INT"]) => Type::signed(64),
        () if declared.starts_with("JSON") => Type::Json,
        () if has(&["CHAR", "CLOB", "TEXT"]) => Type::TEXT,
        () if has(&["BLOB"]) => Type::Bytes,
        () if has(&["REAL", "FLOA", "DOUB"]) => Type::Float64,
        () if has(&["BOOL"]) => Type::Boolean,
        () if has(&["DEC", "NUM"]) => Type::Decimal { limits: None },
        () if has(&["UUID", "GUID"]) => Type::Uuid,
        () if has(&["DATETIME", "TIMESTAMP"]) => Type::Timestamp { digits: DIGITS },
        () if has(&["DATE"]) => Type::Date,
        () if has(&["TIME"]) => Type::Time { digits: DIGITS },
        () => Type::Other,
    }
}
