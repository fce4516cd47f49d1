//! Key bytes: one canonical form whose byte order is the values' order. No value's bytes begin another's,
//! so a key of several columns is their concatenation.

use std::sync::LazyLock;

use rowproof_model::{DateTime, Number, RowBuf, Side, Sides, Value};

use super::judge::{cut_moment, cut_time};
use super::numbers::Numeric;
use super::{Judgement, KeyNumbers, Leniency, Rule, json};

/// The first byte, in sort order. Numbers, text and bytes follow each other as they do in a loose column.
#[derive(Clone, Copy)]
enum Class {
    EndOfArray,
    Null,
    NegativeInfinity,
    Negative,
    NotNegative,
    Float,
    Infinity,
    NotANumber,
    Moment,
    Time,
    Interval,
    Uuid,
    Json,
    Array,
    Text,
    Bytes,
}

/// Marks a whole part that is too long for 64 bits; shorter ones are marked by their length in bytes.
const LONG_WHOLE: u8 = 9;

impl Rule {
    #[inline]
    pub(crate) fn write_key(&self, side: Side, value: Value<'_>, spare: &mut RowBuf, out: &mut Vec<u8>) {
        match value {
            Value::Number(number) if self.alike && self.conversions[side].is_none() => {
                write_number(number, out)
            }
            _ => {
                let tick = if self.cuts_times() { self.ticks.source.max(self.ticks.target) } else { 1 };
                self.write_read(side, self.normalize(side, self.read(side, value, spare)), tick, out)
            }
        }
    }

    /// Like key bytes, but times keep their whole precision: for sorting, and not for pairing.
    pub(crate) fn write_order(&self, side: Side, value: Value<'_>, spare: &mut RowBuf, out: &mut Vec<u8>) {
        self.write_read(side, self.normalize(side, self.read(side, value, spare)), 1, out);
    }

    fn write_read(&self, side: Side, value: Value<'_>, tick: i64, out: &mut Vec<u8>) {
        match value {
            Value::Null => out.push(Class::Null as u8),
            Value::Bool(_) | Value::Number(_) | Value::Float32(_) | Value::Float64(_) => {
                Numeric::of(value).into_iter().for_each(|number| self.write_numeric(side, number, out));
            }
            Value::Date(_) | Value::Timestamp(_) | Value::Instant(_) => {
                self.moment(value, true)
                    .into_iter()
                    .for_each(|moment| write_moment(cut_moment(moment, tick), out));
            }
            Value::Text(text) => write_bytes(Class::Text, text, out),
            Value::Bytes(bytes) => write_bytes(Class::Bytes, bytes, out),
            Value::Json(text) => match json::canonical(text) {
                Some(document) => write_bytes(Class::Json, &document, out),
                None => write_bytes(Class::Text, text, out),
            },
            Value::Time(time) => write_integers(Class::Time, &[cut_time(time, tick).0], out),
            Value::Interval(span) => {
                write_integers(Class::Interval, &[span.months.into(), span.days.into(), span.micros], out);
            }
            Value::Uuid(bytes) => {
                out.push(Class::Uuid as u8);
                out.extend_from_slice(&bytes);
            }
            Value::Array(array) => {
                write_integers(Class::Array, &[array.lower_bound.into()], out);
                array
                    .elements
                    .values()
                    .for_each(|element| self.write_read(side, self.trim(side, element), tick, out));
                out.push(Class::EndOfArray as u8);
            }
        }
    }

    /// The float of the key's `width` that `number` counts as equal to, and whose key bytes it then shares.
    fn equal_float(&self, side: Side, number: Numeric<'_>, width: KeyNumbers) -> Option<f64> {
        let float = number.nearest(width == KeyNumbers::Single)?;
        let numbers = Sides::from_fn(|holder| if holder == side { number } else { float });
        let judgement = self.judge_numbers(numbers, self.rounds);
        (judgement <= Judgement::Lenient(Leniency::NarrowerFloat)).then(|| float.to_f64())
    }

    fn write_numeric(&self, side: Side, number: Numeric<'_>, out: &mut Vec<u8>) {
        let float = match (self.key_numbers, number) {
            (KeyNumbers::Exact, Numeric::Exact(number)) => return write_number(number, out),
            (KeyNumbers::Exact, float) => Some(float.to_f64()).filter(|float| !float.is_finite()),
            (_, Numeric::Single(_)) | (KeyNumbers::Double, Numeric::Double(_)) => Some(number.to_f64()),
            (width, Numeric::Double(float)) => self.equal_float(side, number, width).or(Some(float)),
            (width, Numeric::Exact(_)) => self.equal_float(side, number, width),
        };
        match float {
            Some(float) if float.is_nan() => out.push(Class::NotANumber as u8),
            Some(f64::INFINITY) => out.push(Class::Infinity as u8),
            Some(f64::NEG_INFINITY) => out.push(Class::NegativeInfinity as u8),
            Some(float) => {
                // Adding zero turns -0 into 0. A negative float's bits run backwards.
                let bits = (float + 0.0).to_bits() as i64;
                write_integers(Class::Float, &[if bits < 0 { bits ^ i64::MAX } else { bits }], out);
            }
            None => write_digits(&number.digits(self.whole[side.other()]), out),
        }
    }
}

/// The key bytes that a rule with no option gives. The commonest types go straight to theirs.
#[inline]
pub(crate) fn write_plain_key(value: Value<'_>, out: &mut Vec<u8>) {
    static PLAIN: LazyLock<Rule> = LazyLock::new(Rule::default);
    match value {
        Value::Number(number) => write_number(number, out),
        Value::Text(text) => write_bytes(Class::Text, text, out),
        Value::Date(date) => write_moment(date.midnight(), out),
        Value::Timestamp(moment) | Value::Instant(moment) => write_moment(moment, out),
        other => PLAIN.write_read(Side::Source, other, 1, out),
    }
}

/// Appends one value that stands for all those with the same `write_plain_key`. Canonical cells stay as they are.
pub(crate) fn push_plain(value: Value<'_>, out: &mut RowBuf) {
    match value {
        Value::Bool(value) => out.push(Value::integer(value.into())),
        Value::Float32(_) | Value::Float64(_) => {
            let digits = Numeric::of(value).map(|float| float.digits(false)).unwrap_or_default();
            // Otherwise it is infinite, or not a number.
            if !out.push_number(digits.as_bytes()) {
                out.push(Value::Json(digits.as_bytes()));
            }
        }
        Value::Timestamp(moment) | Value::Instant(moment) => {
            out.push(if moment.nanos == 0 { Value::Date(moment.date) } else { Value::Timestamp(moment) })
        }
        Value::Json(text) => {
            out.push(json::canonical(text).as_deref().map_or(Value::Text(text), Value::Json))
        }
        Value::Array(array) => out.push_array(array.lower_bound, |out| {
            array.elements.values().for_each(|element| push_plain(element, out))
        }),
        other => out.push(other),
    }
}

#[inline]
fn write_number(number: Number<'_>, out: &mut Vec<u8>) {
    let Some((units, scale @ 0..=18)) = number.as_scaled() else {
        return write_digits(&number.to_string(), out);
    };
    write_signed(units < 0, out, |out| {
        if scale == 0 {
            return write_whole(units.unsigned_abs(), out);
        }
        let one = 10u64.pow(scale.into());
        write_whole(units.unsigned_abs() / one, out);
        let (mut fraction, start) = (units.unsigned_abs() % one, out.len());
        for _ in 0..scale {
            out.push(b'0' + (fraction % 10) as u8);
            fraction /= 10;
        }
        out[start..].reverse();
    });
}

/// `plain` has no exponent and no needless zeros.
fn write_digits(plain: &str, out: &mut Vec<u8>) {
    let size = plain.trim_start_matches('-');
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    write_signed(plain.starts_with('-'), out, |out| {
        match whole.parse() {
            Ok(whole) => write_whole(whole, out),
            Err(_) => {
                out.push(LONG_WHOLE);
                out.extend_from_slice(&(whole.len() as u64).to_be_bytes());
                out.extend_from_slice(whole.as_bytes());
            }
        }
        out.extend_from_slice(fraction.as_bytes());
    });
}

/// A negative number's size is inverted, so that larger ones come first.
#[inline]
fn write_signed(negative: bool, out: &mut Vec<u8>, size: impl FnOnce(&mut Vec<u8>)) {
    out.push(if negative { Class::Negative } else { Class::NotNegative } as u8);
    let start = out.len();
    size(out);
    out.push(0);
    if negative {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

#[inline]
fn write_whole(whole: u64, out: &mut Vec<u8>) {
    let unused = whole.leading_zeros() / 8;
    out.push(8 - unused as u8);
    // All eight bytes and a truncation are quicker than a copy of unknown length.
    out.extend_from_slice(&whole.checked_shl(8 * unused).unwrap_or(0).to_be_bytes());
    out.truncate(out.len() - unused as usize);
}

fn write_moment(moment: DateTime, out: &mut Vec<u8>) {
    let [a, b, c, d] = (moment.date.year ^ i32::MIN).to_be_bytes();
    out.extend_from_slice(&[Class::Moment as u8, a, b, c, d, moment.date.month, moment.date.day]);
    out.extend_from_slice(&moment.nanos.to_be_bytes()[2..]);
}

fn write_integers(class: Class, integers: &[i64], out: &mut Vec<u8>) {
    out.push(class as u8);
    out.extend(integers.iter().flat_map(|integer| (integer ^ i64::MIN).to_be_bytes()));
}

/// Ends in two zeros, and a zero inside is followed by 255.
fn write_bytes(class: Class, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(class as u8);
    if bytes.contains(&0) {
        out.extend(
            bytes.iter().flat_map(|&byte| [byte, u8::MAX].into_iter().take(if byte == 0 { 2 } else { 1 })),
        );
    } else {
        out.extend_from_slice(bytes);
    }
    out.extend_from_slice(&[0, 0]);
}
