//! PostgreSQL's types, reduced to the few ways in which they are read, spelled and hashed.

use rowproof_model::Type;

/// What the server adds to the declared length or precision of a variable-length type.
const MODIFIER_OFFSET: i32 = 4;
const MICROSECOND_DIGITS: u8 = 6;
/// As many as a 64-bit integer has.
const MONEY_DIGITS: u32 = 19;

/// A type without its domains, or the element of an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Numeric,
    Money,
    Float4,
    Float8,
    /// `text` and `varchar`.
    Text,
    /// `char(n)`.
    Padded,
    /// `name`, `"char"` and `citext`: text that compares in a way of its own.
    Textual,
    Bytea,
    Bits,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
    Uuid,
    Json,
    Jsonb,
    Enum,
    Inet,
    #[default]
    Other,
}

/// By OID. Enums and extensions have none that is fixed.
const BUILT_IN: [(u32, Base); 26] = [
    (16, Base::Bool),
    (17, Base::Bytea),
    (18, Base::Textual),
    (19, Base::Textual),
    (20, Base::Int8),
    (21, Base::Int2),
    (23, Base::Int4),
    (25, Base::Text),
    (26, Base::Oid),
    (114, Base::Json),
    (700, Base::Float4),
    (701, Base::Float8),
    (790, Base::Money),
    (869, Base::Inet),
    (1042, Base::Padded),
    (1043, Base::Text),
    (1082, Base::Date),
    (1083, Base::Time),
    (1114, Base::Timestamp),
    (1184, Base::Timestamptz),
    (1186, Base::Interval),
    (1560, Base::Bits),
    (1562, Base::Bits),
    (1700, Base::Numeric),
    (2950, Base::Uuid),
    (3802, Base::Jsonb),
];

impl Base {
    pub fn built_in(oid: u32) -> Option<Base> {
        BUILT_IN.iter().find(|(known, _)| *known == oid).map(|(_, base)| *base)
    }

    pub fn numbered(number: u8) -> Base {
        let mut all = BUILT_IN.iter().map(|(_, base)| *base).chain([Base::Enum]);
        all.find(|base| *base as u8 == number).unwrap_or(Base::Other)
    }

    /// `money_scale` is the number of decimal places that the server's `lc_monetary` gives to money.
    pub fn kind(self, modifier: i32, money_scale: i32) -> Type {
        let declared =
            modifier.checked_sub(MODIFIER_OFFSET).and_then(|declared| u32::try_from(declared).ok());
        let digits = u8::try_from(modifier).unwrap_or(MICROSECOND_DIGITS);
        match self {
            Base::Bool => Type::Boolean,
            Base::Int2 => Type::signed(16),
            Base::Int4 => Type::signed(32),
            Base::Int8 => Type::signed(64),
            Base::Oid => Type::unsigned(32),
            // The scale is a signed number of 11 bits.
            Base::Numeric => Type::Decimal {
                limits: declared.map(|packed| (packed >> 16, (packed.cast_signed() << 21) >> 21)),
            },
            Base::Money => Type::Decimal { limits: Some((MONEY_DIGITS, money_scale)) },
            Base::Float4 => Type::Float32,
            Base::Float8 => Type::Float64,
            Base::Text | Base::Padded | Base::Textual => {
                Type::Text { padded: self == Base::Padded, max_chars: declared.map(u64::from) }
            }
            Base::Bytea => Type::Bytes,
            Base::Bits => Type::Bits,
            Base::Date => Type::Date,
            Base::Time => Type::Time { digits },
            Base::Timestamp => Type::Timestamp { digits },
            Base::Timestamptz => Type::Instant { digits },
            Base::Interval => Type::Interval,
            Base::Uuid => Type::Uuid,
            Base::Json | Base::Jsonb => Type::Json,
            Base::Enum => Type::Enum,
            Base::Inet | Base::Other => Type::Other,
        }
    }
}
