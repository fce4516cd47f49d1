//! Turns one field into a value. A field that does not spell its column's type stays text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowproof_model::{Error, Number, Result, Type, Value};

use super::moments::{self, DateOrder, Spelled};
use super::numbers::{Decimal, has_mark, is_code};
use super::records::{Field, Form};

/// The usual ways to write NULL.
pub(crate) const MARKERS: [&str; 13] =
    ["", "NULL", "null", "Null", "\\N", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "(null)", "<null>"];

#[inline]
pub(crate) fn is_marker(text: &[u8]) -> bool {
    matches!(text, [] | [b'N' | b'n' | b'\\' | b'#' | b'(' | b'<', ..])
        && MARKERS.iter().any(|word| word.as_bytes() == text)
}

/// The last of each is how MySQL exports a BIT(1).
pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    let is = |words: [&str; 6]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text));
    is(["t", "true", "1", "y", "yes", "\u{1}"])
        .then_some(true)
        .or_else(|| is(["f", "false", "0", "n", "no", "\0"]).then_some(false))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parser {
    Text,
    /// Text that is not prose, such as a UUID, so that it is never empty.
    Token,
    Json,
    Integer,
    Decimal,
    Double,
    Boolean,
    Moment,
    Time,
    Bytes,
}

impl Parser {
    pub fn of(kind: &Type) -> Parser {
        match kind {
            Type::Text { .. } | Type::Enum | Type::Other => Parser::Text,
            Type::Uuid | Type::Interval | Type::Array(_) | Type::Bits => Parser::Token,
            Type::Json => Parser::Json,
            Type::Integer { .. } => Parser::Integer,
            Type::Decimal { .. } | Type::Float32 => Parser::Decimal,
            Type::Float64 => Parser::Double,
            Type::Boolean => Parser::Boolean,
            Type::Date | Type::Timestamp { .. } | Type::Instant { .. } => Parser::Moment,
            Type::Time { .. } => Parser::Time,
            Type::Bytes => Parser::Bytes,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Parser::Integer | Parser::Decimal | Parser::Double)
    }

    /// Whether any text at all is a value.
    pub fn is_free(self) -> bool {
        matches!(self, Parser::Text | Parser::Bytes)
    }
}

/// How one column is read.
#[derive(Clone, Debug)]
pub(crate) struct Cells {
    pub parser: Parser,
    /// What stands for NULL, unless it is quoted.
    pub nulls: Vec<String>,
    /// False under `null=none`, where even `\N` is text.
    pub has_nulls: bool,
    /// What may as well be NULL as text, and so is refused unless it is quoted.
    pub doubtful: Vec<&'static str>,
    /// Whether it is read by value, so that the spaces around a field mean nothing.
    pub is_typed: bool,
    pub is_padded: bool,
    /// Whether the other side prints its own numbers with leading zeros.
    pub has_zeros: bool,
    /// Whether the file may come from MySQL, which writes bytes and bits as they are.
    pub may_be_raw: bool,
    /// The width of such bits.
    pub raw_bits: Option<usize>,
    pub decimal: Option<Decimal>,
    /// Whether nothing in the file has shown `decimal`.
    pub assumes_decimal: bool,
    pub dates: Option<DateOrder>,
    pub years: Option<i32>,
    /// Whether bytes are in hex. If that is not known, a prefix shows it.
    pub hex: Option<bool>,
    pub is_base64: bool,
}

/// Space that is used again for each field.
#[derive(Default)]
pub(crate) struct Spare {
    bytes: Vec<u8>,
    digits: String,
    shortest: String,
}

impl Cells {
    /// Whether `read` gives every field as the text that it is, unless it is empty or `Form::Null`.
    pub fn is_plain_text(&self) -> bool {
        matches!(self.parser, Parser::Text | Parser::Token)
            && !(self.is_padded || self.is_typed || self.raw_bits.is_some())
            && self.nulls.iter().all(String::is_empty)
            && self.doubtful.iter().all(|word| word.is_empty())
    }

    /// Gives the value to `take`. That is inlined for NULL and for text, which so never pass through memory.
    #[inline(always)]
    pub fn read<T>(
        &self,
        field: Field<'_>,
        spare: &mut Spare,
        take: impl FnOnce(Value<'_>) -> T,
    ) -> Result<T> {
        let text = if self.is_padded { field.text.trim_ascii_end() } else { field.text };
        let word = if self.is_typed { text.trim_ascii() } else { text };
        let is_bare = field.form == Form::Bare;
        if (field.form == Form::Null && self.has_nulls)
            || (is_bare && self.nulls.iter().any(|null| null.as_bytes() == word))
        {
            return Ok(take(Value::Null));
        }
        if is_bare
            && !self.doubtful.is_empty()
            && is_marker(word)
            && self.doubtful.iter().any(|doubt| doubt.as_bytes() == word)
        {
            return Err(null_or_text(word));
        }
        if matches!(self.parser, Parser::Text | Parser::Token) && self.raw_bits.is_none() {
            return Ok(take(Value::Text(text)));
        }
        Ok(take(self.parse(text, word, spare)?))
    }

    /// `word` is `text` without the spaces that mean nothing.
    fn parse<'a>(&self, text: &'a [u8], word: &[u8], spare: &'a mut Spare) -> Result<Value<'a>> {
        let Spare { bytes, digits, shortest } = spare;
        let value = match self.parser {
            Parser::Text | Parser::Json => None,
            Parser::Token => self.raw_bits.and_then(|width| bits(text, width, bytes)).map(Value::Text),
            Parser::Bytes => Some(Value::Bytes(self.bytes(text, bytes)?)),
            Parser::Integer | Parser::Decimal => self.number(word, bytes, digits)?,
            Parser::Double => {
                let number = self.number(word, bytes, digits)?;
                number.map(|number| as_double(number, word.len(), bytes, shortest).unwrap_or(number))
            }
            Parser::Boolean => boolean(word).map(Value::Bool),
            Parser::Moment => self.moment(word)?,
            Parser::Time => moments::time(word).map(Value::Time),
        };
        Ok(value.unwrap_or(Value::Text(text)))
    }

    #[inline]
    fn number<'a>(
        &self,
        text: &[u8],
        bytes: &mut Vec<u8>,
        digits: &'a mut String,
    ) -> Result<Option<Value<'a>>> {
        if is_code(text) && !self.has_zeros {
            return Ok(None);
        }
        let doubts_point = self.assumes_decimal && self.parser == Parser::Integer;
        let allows_point = self.decimal == Some(Decimal::Point) && !doubts_point;
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if unsigned.iter().all(|&byte| byte.is_ascii_digit() || (byte == b'.' && allows_point)) {
            return Ok(Number::parse(text, digits).map(Value::Number));
        }
        // The part number `12E3`. Programs sign an exact number's exponent, and put one digit before a float's.
        if (self.parser != Parser::Double || unsigned.get(1).is_some_and(u8::is_ascii_digit))
            && text.iter().filter(|byte| !byte.is_ascii_digit()).map(u8::to_ascii_uppercase).eq(*b"E")
        {
            return Ok(None);
        }
        let is_ambiguous = self.assumes_decimal && Decimal::BOTH.iter().all(|mark| mark.respell(text, bytes));
        let shown = self.decimal.filter(|_| !is_ambiguous);
        let is_plain = !is_ambiguous || !has_mark(text);
        let decimal =
            shown.or_else(|| Decimal::BOTH.into_iter().find(|mark| is_plain && mark.respell(text, bytes)));
        if decimal.is_some_and(|decimal| decimal.respell(text, bytes)) {
            return Ok(Number::parse(bytes, digits).map(Value::Number));
        }
        if Decimal::BOTH.iter().any(|other| other.respell(text, bytes)) {
            return Err(match shown {
                Some(decimal) => misfit(text, &format!("is not written with a decimal {}", decimal.word())),
                None => misfit(text, "may have a decimal point or a decimal comma"),
            }
            .with_help("mend the value, or give --csv decimal=point or --csv decimal=comma"));
        }
        Ok(boolean(text).filter(|_| self.parser == Parser::Integer).map(|bit| Value::integer(bit.into())))
    }

    #[inline]
    fn moment(&self, text: &[u8]) -> Result<Option<Value<'static>>> {
        if let Some(value) = moments::iso_moment(text) {
            return Ok(Some(value));
        }
        let Some(spelled) = Spelled::parse(text) else { return Ok(None) };
        let read = |order: DateOrder| spelled.read(order, self.years.unwrap_or(2000));
        let value = spelled.own_order().or(self.dates).and_then(read);
        if value.is_some() && self.years.is_none() && spelled.has_short_year() {
            return Err(misfit(text, "does not give its century")
                .with_help("name the first of the hundred years that are meant, as in --csv years=1950"));
        }
        if value.is_none()
            && spelled.own_order().is_none()
            && DateOrder::ALL.into_iter().any(|order| read(order).is_some())
        {
            return Err(match self.dates {
                Some(order) => misfit(text, &format!("is not written {}", order.words())),
                None => misfit(text, "may have its day or its month first"),
            }
            .with_help("mend the value, or give --csv dates=dmy, --csv dates=mdy or --csv dates=ymd"));
        }
        Ok(value)
    }

    fn bytes<'a>(&self, text: &'a [u8], decoded: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if self.is_base64 {
            decoded.clear();
            return match STANDARD.decode_vec(text, decoded) {
                Ok(()) => Ok(decoded),
                Err(_) => {
                    Err(misfit(text, "is not in base64")
                        .with_help("mend the value, or give another --csv bytes"))
                }
            };
        }
        let digits = match (self.hex, text) {
            (None | Some(true), [b'\\' | b'0', b'x', digits @ ..]) | (Some(true), digits) => digits,
            (None, [_, ..]) if !self.may_be_raw => {
                return Err(Error::new(
                    "a field of bytes may be in hex or base64, or be the bytes themselves",
                )
                .with_help("say which, with --csv bytes=hex, --csv bytes=base64 or --csv bytes=raw"));
            }
            _ => return Ok(text),
        };
        decoded.resize(digits.len() / 2, 0);
        match hex::decode_to_slice(digits, decoded).is_ok() {
            true => Ok(decoded),
            false if self.hex.is_none() && self.may_be_raw => Ok(text),
            false => Err(misfit(text, "is not in hex").with_help("mend the value, or give --csv bytes=raw")),
        }
    }
}

/// Spells `raw` in `0` and `1`, if it is the bytes of `width` bits.
fn bits<'a>(raw: &[u8], width: usize, spelled: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    spelled.clear();
    spelled.extend(raw.iter().flat_map(|byte| (0..8).rev().map(move |bit| b'0' + (byte >> bit & 1))));
    let (unused, used) = spelled.split_at(spelled.len().checked_sub(width).filter(|&unused| unused < 8)?);
    (!unused.contains(&b'1')).then_some(used)
}

pub(crate) fn null_or_text(text: &[u8]) -> Error {
    if text.is_empty() {
        return Error::new("an empty field may be NULL or, in an export by psql or mysql, empty text")
            .with_help("give --csv null= if it is NULL, or --csv escape=backslash for such an export");
    }
    let word = String::from_utf8_lossy(text);
    misfit(text, "may be NULL or text").with_help(format!(
        "give --csv 'null={word}' if it is NULL, and also --csv null= if an empty field is; if it is text, give \
         only --csv null=, or --csv 'null=\\N' for a dump, or --csv null=none if nothing is NULL"
    ))
}

/// The double that prints as the number, which was written in `length` bytes. Any other number keeps its digits,
/// so that the comparison sees what a double would lose.
#[inline]
pub(crate) fn as_double(
    value: Value<'_>,
    length: usize,
    spelled: &mut Vec<u8>,
    spare: &mut String,
) -> Option<Value<'static>> {
    let Value::Number(number) = value else { return None };
    let float = number.to_f64();
    if length > f64::DIGITS as usize || !float.is_normal() {
        spelled.clear();
        serde_json::to_writer(&mut *spelled, &float).ok()?;
        let is_shortest = Number::parse(spelled, spare) == Some(number);
        (is_shortest || number.is_print_of(float, Number::DOUBLE_DIGITS)).then_some(())?;
    }
    Some(Value::Float64(float))
}

pub(crate) fn misfit(text: &[u8], fault: &str) -> Error {
    Error::new(format!("`{}` {fault}", String::from_utf8_lossy(text))).quoting(format!("a value {fault}"))
}
