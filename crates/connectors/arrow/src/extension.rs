//! Extension types, whose stored values stand for something else than their Arrow type says.

use std::fmt::Write;

use arrow_schema::{DataType, Field};
use num_bigint::{BigInt, Sign};
use rowproof_model::{Number, Time, Value};

use super::meaning::Meaning;

/// Older versions of PostgreSQL's ADBC driver name a type only under this key.
const POSTGRES_TYPE: &str = "ADBC:postgresql:typname";
/// DuckDB stores a zone as its distance from this one, in seconds.
const EASTMOST_ZONE: i64 = 16 * 3600 - 1;

/// A vendor's own encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// Sixteen bytes, the lowest first.
    Integer128 { is_signed: bool },
    /// DuckDB's integer of any length.
    LongInteger,
    /// PostgreSQL's numeric, as text.
    Numeral,
    /// The number of unused bits, and then the bits.
    Bits,
    /// DuckDB's time with a zone.
    ZonedTime,
}

/// `Ok(None)` if the values are what their storage says, as Arrow rules for an unknown extension. The error names a
/// type whose storage does not show its values.
pub(super) fn meaning(field: &Field, stored: &DataType) -> Result<Option<Meaning>, String> {
    use DataType::{Binary, BinaryView, FixedSizeBinary, Int8, LargeBinary, LargeUtf8, Utf8, Utf8View};
    let is_text = matches!(stored, Utf8 | LargeUtf8 | Utf8View);
    let is_bytes = matches!(stored, Binary | LargeBinary | BinaryView);
    let name = match (field.extension_type_name(), stored) {
        (Some("arrow.bool8"), Int8) => return Ok(Some(Meaning::Boolean)),
        (Some("arrow.uuid"), FixedSizeBinary(16)) => return Ok(Some(Meaning::Uuid)),
        (Some("arrow.json" | "google:sqlType:json"), _) if is_text => return Ok(Some(Meaning::Json)),
        (Some("arrow.parquet.variant" | "parquet.variant"), _) => return Err("variant".to_owned()),
        (Some("arrow.opaque"), _) => opaque_name(field).unwrap_or_else(|| "opaque".to_owned()),
        (None, _) if let Some(name) = field.metadata().get(POSTGRES_TYPE) => format!("PostgreSQL {name}"),
        _ => return Ok(None),
    };
    Ok(Some(Meaning::Encoded(match (name.as_str(), stored) {
        ("DuckDB hugeint", FixedSizeBinary(16)) => Encoding::Integer128 { is_signed: true },
        ("DuckDB uhugeint", FixedSizeBinary(16)) => Encoding::Integer128 { is_signed: false },
        ("DuckDB time_tz", FixedSizeBinary(8)) => Encoding::ZonedTime,
        ("DuckDB bignum" | "DuckDB varint", _) if is_bytes => Encoding::LongInteger,
        ("DuckDB bit", _) if is_bytes => Encoding::Bits,
        ("PostgreSQL numeric", _) if is_text => Encoding::Numeral,
        ("PostgreSQL uuid", _) if is_bytes => return Ok(Some(Meaning::Uuid)),
        _ if is_text => return Ok(None),
        _ => return Err(name),
    })))
}

fn opaque_name(field: &Field) -> Option<String> {
    let names: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
    Some(format!("{} {}", names.get("vendor_name")?.as_str()?, names.get("type_name")?.as_str()?))
}

impl Encoding {
    /// `None` if the bytes are no value of this type. A long number or a text is kept in `spare`.
    pub(super) fn value<'a>(self, stored: &[u8], spare: &'a mut String) -> Option<Value<'a>> {
        let digits = match self {
            Encoding::Integer128 { is_signed: true } => BigInt::from_signed_bytes_le(stored).to_string(),
            Encoding::Integer128 { is_signed: false } => {
                BigInt::from_bytes_le(Sign::Plus, stored).to_string()
            }
            Encoding::LongInteger => long_integer(stored)?.to_string(),
            Encoding::Numeral => return numeral(stored, spare),
            Encoding::Bits => return bits(stored, spare),
            Encoding::ZonedTime => return zoned_time(stored, spare),
        };
        Number::parse(digits.as_bytes(), spare).map(Value::Number)
    }
}

/// Three bytes hold the sign and the length. A negative number has every bit inverted.
fn long_integer(stored: &[u8]) -> Option<BigInt> {
    let ([first, _, _], magnitude) = stored.split_first_chunk()?;
    Some(if first & 0x80 == 0 {
        BigInt::from_bytes_be(Sign::Minus, &Vec::from_iter(magnitude.iter().map(|byte| !byte)))
    } else {
        BigInt::from_bytes_be(Sign::Plus, magnitude)
    })
}

fn numeral<'a>(stored: &[u8], spare: &'a mut String) -> Option<Value<'a>> {
    // Only NaN and the infinities end in a letter.
    if stored.last()?.is_ascii_alphabetic() {
        return str::from_utf8(stored).ok()?.parse().ok().map(Value::Float64);
    }
    Number::parse(stored, spare).map(Value::Number)
}

fn bits<'a>(stored: &[u8], spare: &'a mut String) -> Option<Value<'a>> {
    let (&unused, bytes) = stored.split_first()?;
    spare.clear();
    bytes.iter().try_for_each(|byte| write!(spare, "{byte:08b}")).ok()?;
    spare.get(unused.into()..).map(Value::text)
}

/// Spelled as PostgreSQL and DuckDB both print it: `12:00:00.5+05:30`.
fn zoned_time<'a>(stored: &[u8], spare: &'a mut String) -> Option<Value<'a>> {
    let packed = i64::from_le_bytes(stored.try_into().ok()?);
    let (time, zone) = (Time((packed >> 24) * 1000), EASTMOST_ZONE - (packed & 0xff_ffff));
    let (sign, seconds) = (if zone < 0 { '-' } else { '+' }, zone.abs());
    *spare = format!("{time}{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let shortened = |text: &'a str| text.strip_suffix(":00").unwrap_or(text);
    Some(Value::text(shortened(shortened(spare))))
}
