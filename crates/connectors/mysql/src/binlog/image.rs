//! Table maps, and the images of rows that they describe. A value is only found here, and not decoded.

use super::event::little_endian;
use crate::fields::Fields;

/// The bytes that hold a group of so many decimal digits.
pub const DIGIT_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

/// How the log stores a column. A bare number counts bytes, or for a time the digits of its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Integer(u8),
    Year,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bits {
        width: u16,
    },
    Date,
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    /// From before MySQL 5.6.
    OldTime,
    OldDateTime,
    OldTimestamp,
    Enum(u8),
    Set(u8),
    /// Without its padding. Here and below, `prefix` counts the bytes of the length.
    Char {
        prefix: u8,
    },
    VarChar {
        prefix: u8,
    },
    Blob {
        prefix: u8,
    },
    Json {
        prefix: u8,
    },
    /// A column that MariaDB compresses.
    Compressed {
        prefix: u8,
    },
}

impl Storage {
    fn parse(code: u8, details: &mut Fields<'_>) -> Option<Storage> {
        let prefix = |longest: u16| if longest > 255 { 2 } else { 1 };
        let digits = |details: &mut Fields<'_>| details.u8().filter(|&digits| digits <= 6);
        Some(match code {
            1 => Storage::Integer(1),
            2 => Storage::Integer(2),
            9 => Storage::Integer(3),
            3 => Storage::Integer(4),
            8 => Storage::Integer(8),
            4 => details.u8().map(|_| Storage::Float)?,
            5 => details.u8().map(|_| Storage::Double)?,
            7 => Storage::OldTimestamp,
            10 | 14 => Storage::Date,
            11 => Storage::OldTime,
            12 => Storage::OldDateTime,
            13 => Storage::Year,
            15 => Storage::VarChar { prefix: prefix(details.u16()?) },
            16 => Storage::Bits { width: u16::from(details.u8()?) + 8 * u16::from(details.u8()?) },
            17 => Storage::Timestamp(digits(details)?),
            18 => Storage::DateTime(digits(details)?),
            19 => Storage::Time(digits(details)?),
            140 => Storage::Compressed { prefix: details.u8()? },
            141 => Storage::Compressed { prefix: prefix(details.u16()?) },
            242 | 252 | 255 => Storage::Blob { prefix: details.u8()? },
            245 => Storage::Json { prefix: details.u8()? },
            246 => {
                let [precision, scale] = details.array()?;
                (scale <= precision).then_some(Storage::Decimal { precision, scale })?
            }
            254 => match details.array()? {
                [247, size] => Storage::Enum(size),
                [248, size] => Storage::Set(size),
                // A length above 255 keeps its high bits, inverted, in the byte of the type.
                [real, _] => Storage::Char { prefix: if real & 0x30 == 0x30 { 1 } else { 2 } },
            },
            _ => return None,
        })
    }

    #[inline]
    fn take<'a>(self, fields: &mut Fields<'a>) -> Option<&'a [u8]> {
        let decimal = |digits: u8| usize::from(digits / 9) * 4 + DIGIT_BYTES[usize::from(digits % 9)];
        let length = match self {
            Storage::Integer(size) | Storage::Enum(size) | Storage::Set(size) => size.into(),
            Storage::Year => 1,
            Storage::Date | Storage::OldTime => 3,
            Storage::Float | Storage::OldTimestamp => 4,
            Storage::Double | Storage::OldDateTime => 8,
            Storage::Decimal { precision, scale } => decimal(precision - scale) + decimal(scale),
            Storage::Bits { width } => width.div_ceil(8).into(),
            Storage::Time(digits) => (3 + digits.div_ceil(2)).into(),
            Storage::Timestamp(digits) => (4 + digits.div_ceil(2)).into(),
            Storage::DateTime(digits) => (5 + digits.div_ceil(2)).into(),
            Storage::Char { prefix }
            | Storage::VarChar { prefix }
            | Storage::Blob { prefix }
            | Storage::Json { prefix }
            | Storage::Compressed { prefix } => {
                little_endian(fields.bytes(prefix.into())?).try_into().ok()?
            }
        };
        fields.bytes(length)
    }
}

pub struct TableMap<'a> {
    pub schema: &'a [u8],
    pub name: &'a [u8],
    /// `None` if one has a type that is not known here.
    pub columns: Option<Vec<Storage>>,
}

impl<'a> TableMap<'a> {
    /// From what follows the table's number and the flags.
    pub fn parse(mut fields: Fields<'a>) -> Option<TableMap<'a>> {
        let mut terminated = || fields.sized().filter(|_| fields.u8() == Some(0));
        let (schema, name) = (terminated()?, terminated()?);
        let (codes, mut details) = (fields.sized()?, Fields(fields.sized()?));
        let columns = codes.iter().map(|&code| Storage::parse(code, &mut details)).collect();
        Some(TableMap { schema, name, columns })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// The image leaves the column out.
    Absent,
    Null,
    Stored(&'a [u8]),
}

fn is_set(bits: &[u8], at: usize) -> bool {
    bits.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1)
}

/// Which columns an event's images hold.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    bits: &'a [u8],
    count: usize,
}

impl<'a> Present<'a> {
    pub fn take(fields: &mut Fields<'a>, width: usize) -> Option<Present<'a>> {
        let bits = fields.bytes(width.div_ceil(8))?;
        Some(Present { bits, count: (0..width).filter(|&at| is_set(bits, at)).count() })
    }

    /// Fills `cells` with one for each of `columns`.
    #[inline]
    pub fn read<'r>(
        self,
        columns: &[Storage],
        fields: &mut Fields<'r>,
        cells: &mut Vec<Cell<'r>>,
    ) -> Option<()> {
        let (nulls, mut found) = (fields.bytes(self.count.div_ceil(8))?, 0);
        cells.clear();
        for (at, storage) in columns.iter().enumerate() {
            if !is_set(self.bits, at) {
                cells.push(Cell::Absent);
                continue;
            }
            cells.push(if is_set(nulls, found) { Cell::Null } else { Cell::Stored(storage.take(fields)?) });
            found += 1;
        }
        Some(())
    }
}

/// Passes over the list of the JSON values that are given as differences. No JSON of MySQL's is decoded.
pub fn skip_partial_options(columns: &[Storage], fields: &mut Fields<'_>) -> Option<()> {
    let documents = columns.iter().filter(|storage| matches!(storage, Storage::Json { .. })).count();
    let has_list = fields.length()? & 1 == 1;
    fields.bytes(if has_list { documents.div_ceil(8) } else { 0 }).map(drop)
}
