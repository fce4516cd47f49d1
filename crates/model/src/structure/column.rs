//! A column: what it can hold, and what it does to a row.

use serde::{Deserialize, Serialize};

use super::Expression;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// False if the column, its domain or the primary key refuses NULL.
    pub nullable: bool,
    /// Its own or its domain's. `None` for DEFAULT NULL, and where `identity` or `generated` is present.
    pub default: Option<Expression>,
    /// The decimal places of a second to which `default` reads the clock, if it may leave some out.
    pub clock_digits: Option<u8>,
    /// Present if a counter numbers new rows: identity, serial, a default that is just a sequence's next value,
    /// auto-increment, or a row id. The counter is among `Structure::sequences`.
    pub identity: Option<Identity>,
    /// What the server computes it from, whether it is stored or virtual.
    pub generated: Option<Expression>,
    /// What an update that leaves it out sets it to.
    pub on_update: Option<Expression>,
    pub collation: Collation,
    /// Whether `SELECT *`, and an insert that names no columns, leave it out.
    pub is_invisible: bool,
    /// Whether the driver tells only its type, nullability and default. Then nothing is known of `identity`,
    /// `generated`, `on_update` and `collation`, and a `default` that is absent may be a counter.
    pub is_partly_known: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    /// An insert may give a value of its own.
    ByDefault,
    /// An insert that gives a value is refused, unless it says that it overrides the counter.
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnType {
    pub declared: String,
    /// For a domain, those of its base type. For an array, those of an element.
    pub values: Values,
    pub is_array: bool,
    /// Whether it is JSON that is stored parsed, and not as the text that was given.
    pub is_parsed: bool,
    /// Present if the declared type is not enforced. Then `values` is only what the declaration suggests, with its
    /// lengths and digits, and this is what the column can in fact hold.
    pub affinity: Option<Affinity>,
}

/// What a column that takes any value does to it. Text and bytes have no limit on their length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Affinity {
    /// Nothing.
    None,
    /// Numbers become text.
    Text,
    /// Numbers, and text that spells one, become 64-bit signed integers if they are such, and else 64-bit floats,
    /// which keep 15 digits. Other text, such as a date, is kept.
    Numeric,
    /// As `Numeric`, but integers become floats too.
    Real,
}

/// The values that a type holds. `digits` counts the decimal places of a second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Values {
    Boolean,
    /// `is_flag` if it is how the engine spells a boolean, as `tinyint(1)` is. It holds the whole range all the same.
    Integer {
        min: i128,
        max: i128,
        is_flag: bool,
    },
    Decimal {
        /// Precision and scale, unless there is no limit. The scale may be negative, or above the precision.
        limits: Option<(u32, i32)>,
        is_unsigned: bool,
    },
    Float {
        /// 32 or 64.
        bits: u8,
        /// The precision and scale that it rounds to, if it does.
        limits: Option<(u32, i32)>,
        is_unsigned: bool,
    },
    /// At most one of the limits is present. With neither, it holds as much as the engine can: 1 GB or more.
    Text {
        max_chars: Option<u64>,
        /// In the column's own encoding.
        max_bytes: Option<u64>,
        repertoire: Repertoire,
        /// CHAR: trailing spaces are not kept.
        is_padded: bool,
    },
    Bytes {
        /// `None` for 1 GB or more.
        max: Option<u64>,
        /// Whether every value has just that length.
        is_fixed: bool,
    },
    Bits {
        max: Option<u64>,
        is_fixed: bool,
    },
    /// The years 1000 to 9999 at least, as for a `Timestamp` without `years`.
    Date,
    Time {
        digits: u8,
        has_zone: bool,
        /// Whether it also holds spans that are negative or longer than a day.
        is_span: bool,
    },
    Timestamp {
        digits: u8,
        /// Whether it is an instant, and not a reading of a clock.
        has_zone: bool,
        /// The first and last year that it reaches into, if it has so short a range as 1970 to 2038.
        years: Option<(i32, i32)>,
    },
    Interval {
        digits: u8,
    },
    Uuid,
    Json,
    /// One of these labels, which are in their declared order.
    Enum(Vec<String>),
    /// Any of these labels, as text with commas between them.
    Set(Vec<String>),
    /// Any other type, by a name in lower case that has its modifiers and no schema: `inet`, `geometry(point,4326)`.
    /// Within a dialect, equal names hold the same values. A composite type's name is the list of its fields.
    Other(String),
    /// No type is declared.
    #[default]
    Any,
}

/// The characters that text can have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repertoire {
    /// One of the constants here, or else a character set's name in lower case, which is the same in every engine
    /// that has the set: `iso-8859-1`, `windows-1252`. Each such set holds `ASCII`, and is held by `UNICODE`.
    /// Empty if it is not known.
    pub name: String,
    /// The most bytes that one character takes.
    pub widest: u8,
}

impl Repertoire {
    pub const UNICODE: &str = "unicode";
    /// The characters up to U+FFFF, and so no emoji. It holds every set whose `widest` is 1.
    pub const BASIC_PLANE: &str = "unicode up to U+FFFF";
    pub const ASCII: &str = "ascii";

    pub fn unicode() -> Self {
        Repertoire { name: Self::UNICODE.to_owned(), widest: 4 }
    }
}

/// Which different texts count as equal. The default is none, which is also what other types than text have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collation {
    /// For people, unless `ignores_more`.
    pub name: String,
    pub ignores_case: bool,
    pub ignores_accents: bool,
    /// False for a padded type, which keeps no trailing spaces to tell apart.
    pub ignores_trailing_spaces: bool,
    /// Whether it has rules of its own that the other fields may not tell. Then `name` spells them, within a dialect.
    pub ignores_more: bool,
}
