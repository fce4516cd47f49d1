//! What types and character sets hold.

use rowproof_model::Type;
use rowproof_model::structure::{Repertoire, Values};

/// As far as `kind` tells. `declared` names a type of which it tells nothing.
pub fn values(kind: &Type, declared: &str) -> Values {
    let float = |bits| Values::Float { bits, limits: None, is_unsigned: false };
    match *kind {
        Type::Boolean => Values::Boolean,
        Type::Integer { min, max } => Values::Integer { min, max, is_flag: false },
        Type::Decimal { limits } => Values::Decimal { limits, is_unsigned: false },
        Type::Float32 => float(32),
        Type::Float64 => float(64),
        Type::Text { padded, max_chars } => {
            Values::Text { max_chars, max_bytes: None, repertoire: Repertoire::default(), is_padded: padded }
        }
        Type::Bytes => Values::Bytes { max: None, is_fixed: false },
        Type::Date => Values::Date,
        Type::Time { digits } => Values::Time { digits, has_zone: false, is_span: false },
        Type::Timestamp { digits } => Values::Timestamp { digits, has_zone: false, years: None },
        Type::Instant { digits } => Values::Timestamp { digits, has_zone: true, years: None },
        Type::Uuid => Values::Uuid,
        Type::Json => Values::Json,
        Type::Bits | Type::Interval | Type::Enum | Type::Array(_) | Type::Other => {
            Values::Other(declared.to_lowercase())
        }
    }
}

/// Each repertoire, its widest character, and PostgreSQL's and MySQL's names for it. PostgreSQL's are in capitals, since
/// the two mean different things by `latin1` and `latin7`.
const CHARACTER_SETS: &[(&str, u8, &[&str])] = &[
    // SQL_ASCII stores whatever bytes it is given.
    (Repertoire::UNICODE, 4, &["UTF8", "SQL_ASCII", "utf8mb4", "utf16", "utf16le", "utf32", "gb18030"]),
    (Repertoire::BASIC_PLANE, 3, &["utf8", "utf8mb3"]),
    (Repertoire::BASIC_PLANE, 2, &["ucs2"]),
    ("iso-8859-1", 1, &["LATIN1"]),
    ("iso-8859-2", 1, &["LATIN2", "latin2"]),
    ("iso-8859-3", 1, &["LATIN3"]),
    ("iso-8859-4", 1, &["LATIN4"]),
    ("iso-8859-7", 1, &["ISO_8859_7", "greek"]),
    ("iso-8859-8", 1, &["ISO_8859_8", "hebrew"]),
    ("iso-8859-9", 1, &["LATIN5", "latin5"]),
    ("iso-8859-10", 1, &["LATIN6"]),
    ("iso-8859-13", 1, &["LATIN7", "latin7"]),
    ("iso-8859-14", 1, &["LATIN8"]),
    ("iso-8859-15", 1, &["LATIN9"]),
    ("iso-8859-16", 1, &["LATIN10"]),
    ("windows-1250", 1, &["WIN1250", "cp1250"]),
    ("windows-1251", 1, &["WIN1251", "cp1251"]),
    ("windows-1252", 1, &["WIN1252", "latin1"]),
    ("windows-1256", 1, &["WIN1256", "cp1256"]),
    ("windows-1257", 1, &["WIN1257", "cp1257"]),
    ("cp866", 1, &["WIN866"]),
    ("euc-jp", 3, &["EUC_JP", "ujis"]),
    ("euc-kr", 2, &["EUC_KR", "euckr"]),
    ("gb2312", 2, &["EUC_CN", "gb2312"]),
    ("euc-tw", 4, &["EUC_TW"]),
    ("euc-jis-2004", 3, &["EUC_JIS_2004"]),
    ("eucjpms", 3, &["eucjpms"]),
    ("big5", 2, &["big5"]),
    ("cp932", 2, &["cp932"]),
    ("gbk", 2, &["gbk"]),
    ("sjis", 2, &["sjis"]),
];

/// The sets that are not listed have one byte for each character, and one name.
pub(super) fn repertoire(charset: &str) -> Repertoire {
    let listed = CHARACTER_SETS.iter().find(|(.., names)| names.contains(&charset));
    let (name, widest) =
        listed.map_or((charset.to_lowercase(), 1), |&(name, widest, _)| (name.to_owned(), widest));
    Repertoire { name, widest }
}

/// The numbers in the brackets of a declared type: 10 and 2 for `decimal(10, 2)`.
pub(super) fn modifiers(declared: &str) -> Vec<i64> {
    let inside = declared.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    inside.iter().flat_map(|(list, _)| list.split(',')).filter_map(|it| it.trim().parse().ok()).collect()
}

/// The precision and scale in a declared type.
pub(super) fn limits(declared: &str) -> Option<(u32, i32)> {
    let numbers = modifiers(declared);
    Some(((*numbers.first()?).try_into().ok()?, numbers.get(1).copied().unwrap_or(0).try_into().ok()?))
}

/// The length, or the digits of a second, in a declared type.
pub(super) fn size<T: TryFrom<i64>>(declared: &str) -> Option<T> {
    (*modifiers(declared).first()?).try_into().ok()
}
