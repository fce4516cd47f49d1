//! Exact integers and decimals of any size.

use std::fmt;

/// The most decimal places that the small form holds.
const MAX_SMALL_SCALE: u8 = 38;

/// The largest exponent that is written out in digits; above the range of any database's decimals.
const MAX_EXPONENT: i64 = 200_000;

/// A finite, exact number. Each value has one representation, so `==` compares values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number<'a>(pub(crate) Repr<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repr<'a> {
    /// `units / 10^scale`, where `units` does not end in zero unless `scale` is zero.
    Small { units: i64, scale: u8 },
    /// Plain digits without needless zeros, for whatever the small form cannot hold.
    Big(&'a str),
}

impl<'a> Number<'a> {
    /// So many significant digits tell any double from its neighbours.
    pub const DOUBLE_DIGITS: usize = 17;

    #[inline]
    pub const fn integer(value: i64) -> Self {
        Number(Repr::Small { units: value, scale: 0 })
    }

    /// `units / 10^scale`, or `None` if that needs the big form: `RowBuf::push_decimal` takes any.
    #[inline]
    pub fn scaled(mut units: i64, mut scale: u32) -> Option<Self> {
        while scale > 0 && units % 10 == 0 {
            units /= 10;
            scale -= 1;
        }
        let scale = u8::try_from(scale).ok().filter(|&scale| scale <= MAX_SMALL_SCALE)?;
        Some(Number(Repr::Small { units, scale }))
    }

    /// `None` unless `text` is the big form of a number. It may come from a file or a peer, and goes into SQL.
    pub(crate) fn big(text: &'a str) -> Option<Self> {
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |unsigned| (-1, unsigned));
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        let is_plain = digits.clone().all(|digit| digit.is_ascii_digit())
            && matches!(whole.as_bytes(), [b'0'] | [b'1'..=b'9', ..])
            && (whole == unsigned || !unsigned.ends_with(['0', '.']));
        let append =
            |units: i64, digit: u8| units.checked_mul(10)?.checked_add(sign * i64::from(digit & 0xf));
        let is_small = fraction.len() <= MAX_SMALL_SCALE.into() && digits.try_fold(0, append).is_some();
        (is_plain && !is_small).then_some(Number(Repr::Big(text)))
    }

    /// Reads `[+-]digits[.digits][e[+-]digits]`. A number too big for the small form is kept in `spare`.
    #[inline]
    pub fn parse(text: &[u8], spare: &'a mut String) -> Option<Self> {
        parse_short(text).or_else(|| parse_long(text, spare))
    }

    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        match self.0 {
            Repr::Small { units, scale: 0 } => Some(units),
            _ => None,
        }
    }

    #[inline]
    pub fn as_i128(self) -> Option<i128> {
        match self.0 {
            Repr::Small { .. } => self.as_i64().map(i128::from),
            Repr::Big(digits) => digits.parse().ok(),
        }
    }

    /// The number of digits after the point.
    pub fn scale(self) -> usize {
        match self.0 {
            Repr::Small { scale, .. } => scale.into(),
            Repr::Big(digits) => digits.split_once('.').map_or(0, |(_, fraction)| fraction.len()),
        }
    }

    /// `(units, scale)`, where the number is small enough.
    #[inline]
    pub fn as_scaled(self) -> Option<(i64, u8)> {
        match self.0 {
            Repr::Small { units, scale } => Some((units, scale)),
            Repr::Big(_) => None,
        }
    }

    /// The nearest double: infinite where the number is beyond their range.
    pub fn to_f64(self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Whether it is `float` rounded to as many significant digits as it has itself, or to `least` if that is more.
    pub fn is_print_of(self, float: f64, least: usize) -> bool {
        /// The longest exact value of a double.
        const MAX_DIGITS: usize = 767;
        let digits = self.to_string().replace(['-', '.'], "").trim_matches('0').len();
        let places = digits.max(least).clamp(1, MAX_DIGITS) - 1;
        Number::parse(format!("{float:.places$e}").as_bytes(), &mut String::new()) == Some(self)
    }

    /// The nearest single, without rounding twice.
    pub fn to_f32(self) -> f32 {
        self.to_string().parse().unwrap_or(f32::NAN)
    }
}

/// The common case: at most 18 characters, and no exponent.
#[inline]
fn parse_short(text: &[u8]) -> Option<Number<'static>> {
    let (negative, digits) = split_sign(text);
    if digits.len() > 18 || matches!(digits, [] | [b'.']) {
        return None;
    }
    let (mut units, mut point) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let scale = point.map_or(0, |at| digits.len() - at - 1);
    Number::scaled(if negative { -units } else { units }, scale as u32)
}

fn parse_long<'a>(text: &[u8], spare: &'a mut String) -> Option<Number<'a>> {
    let (negative, unsigned) = split_sign(text);
    let unsigned = str::from_utf8(unsigned).ok()?;
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i64>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let all_digits = !all.is_empty() && all.bytes().all(|byte| byte.is_ascii_digit());
    if !all_digits || !(-MAX_EXPONENT..=MAX_EXPONENT).contains(&exponent) {
        return None;
    }
    let unpadded = all.trim_start_matches('0');
    let digits = unpadded.trim_end_matches('0');
    if digits.is_empty() {
        return Some(Number::integer(0));
    }
    let before_point = unpadded.len() as i64 - fraction.len() as i64 + exponent;
    write_plain(negative, digits, before_point, spare);
    let scale = (digits.len() as i64 - before_point).max(0);
    let small = spare.replace('.', "").parse().ok().zip(u32::try_from(scale).ok());
    Some(small.and_then(|(units, scale)| Number::scaled(units, scale)).unwrap_or(Number(Repr::Big(spare))))
}

fn write_plain(negative: bool, digits: &str, before_point: i64, out: &mut String) {
    let zeros = |count: i64| std::iter::repeat_n('0', usize::try_from(count).unwrap_or(0));
    out.clear();
    out.extend(negative.then_some('-'));
    let (whole, fraction) = digits.split_at(before_point.clamp(0, digits.len() as i64) as usize);
    out.push_str(if whole.is_empty() { "0" } else { whole });
    out.extend(zeros(before_point - digits.len() as i64));
    if !fraction.is_empty() {
        out.push('.');
        out.extend(zeros(-before_point));
        out.push_str(fraction);
    }
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// Plain digits, without an exponent or trailing zeros.
impl fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Small { units, scale: 0 } => write!(f, "{units}"),
            Repr::Small { units, scale } => {
                let (size, one) = (u128::from(units.unsigned_abs()), 10u128.pow(scale.into()));
                let sign = if units < 0 { "-" } else { "" };
                write!(f, "{sign}{}.{:0width$}", size / one, size % one, width = scale.into())
            }
            Repr::Big(digits) => f.write_str(digits),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_number_reads_the_same() {
        let tiny = format!("0.{}1", "0".repeat(39));
        let spellings: [(&str, &[&str]); 8] = [
            ("0", &["-0", "0.000", "+.0", "0e50", "-0.0000000000000000000000"]),
            ("40", &["40.00", "040", "4e1", "0.4E+2", "40.", "40.000000000000000000000"]),
            ("-0.025", &["-.025", "-25e-3", "-0.02500000000000000000000"]),
            ("-9223372036854775808", &["-9223372036854775808.0"]),
            ("9223372036854775808", &["9.223372036854775808e18"]),
            ("922337203685477580.7", &["922337203685477580.70"]),
            ("100000000000000000000.5", &["0100000000000000000000.50"]),
            (&tiny, &["1e-40"]),
        ];
        for (plain, others) in spellings {
            let mut spare = String::new();
            let number = Number::parse(plain.as_bytes(), &mut spare).unwrap();
            assert_eq!(number.to_string(), plain);
            for other in others {
                assert_eq!(Number::parse(other.as_bytes(), &mut String::new()), Some(number), "{other}");
            }
        }
    }

    #[test]
    fn other_text_is_not_a_number() {
        for text in ["", ".", "-", "1.2.3", " 1", "1e", "e1", "--1", "NaN", "0x10", "1e999999999999", "१"] {
            assert_eq!(Number::parse(text.as_bytes(), &mut String::new()), None, "{text}");
        }
    }
}
