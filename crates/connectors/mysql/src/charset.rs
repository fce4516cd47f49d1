//! Text as constants of a column's own character set.

use rowproof_sql::hex;
pub(super) use rowproof_sql::mysql::charset::{Charset, UNCONVERTED, as_bytes, as_utf8, has_second_code};
pub(super) use rowproof_sql::mysql::quoted;

use super::types::Native;

/// Whether `text` has the same bytes in `charset`, and only those. swe7 lacks some of ASCII's punctuation,
/// armscii8 has some twice, and the Japanese sets are unsure of the backslash and the tilde.
pub(super) fn is_plain(text: &[u8], charset: &str) -> bool {
    !matches!(charset, "armscii8" | "swe7" | "ucs2" | "utf16" | "utf16le" | "utf32")
        && text.iter().all(|byte| matches!(byte, b' '..=b'[' | b']'..=b'}'))
}

/// Whether the column may hold `text` under other codes than those of `constant`.
pub(super) fn is_ambiguous(text: &[u8], native: Native<'_>) -> bool {
    Charset::named(native.charset) == Charset::Ambiguous && !is_plain(text, native.charset)
}

/// A constant in the column's own character set, which is NULL where that lacks a character. Left to itself,
/// the server would raise an error there, and within `(a, b) IN (...)` it would not convert at all.
pub(super) fn constant(text: &[u8], native: Native<'_>) -> String {
    let Native { charset, collation, .. } = native;
    let (class, bytes) = (Charset::named(charset), format!("x'{}'", hex(text)));
    let utf8 = match (str::from_utf8(text), text) {
        _ if charset == "binary" => return bytes,
        (Ok(utf8), _) if class == Charset::Same || is_plain(text, charset) => return quoted(utf8),
        (Ok(utf8), _) => quoted(utf8),
        (Err(_), [UNCONVERTED, own @ ..]) if !class.converts_exactly() => {
            return format!("CONVERT(x'{}' USING {charset}) COLLATE {collation}", hex(own));
        }
        // MariaDB's UTF-8 may hold surrogates.
        (Err(_), _) => format!("CONVERT({bytes} USING utf8mb4)"),
    };
    let converted = format!("CONVERT({utf8} USING {charset})");
    let back = as_bytes(&format!("CONVERT({converted} USING utf8mb4)"));
    format!("IF({back} = {bytes}, {converted}, NULL) COLLATE {collation}")
}
