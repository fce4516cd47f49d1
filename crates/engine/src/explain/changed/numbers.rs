//! Clues in two numbers. A float counts as the decimal that it prints as, and text as the one that it spells.

use std::cmp::Reverse;

use rowproof_model::{Side, Sides, Type, Value};

use super::change::{Change, Clues, width};
use super::column::ColumnFacts;

const INTEGER_BITS: [u8; 5] = [8, 16, 24, 32, 64];

/// Rounding to fewer significant digits than the least is too much like chance, and no float has more than the most.
const SIGNIFICANT_DIGITS: std::ops::RangeInclusive<u32> = 5..=17;

/// `units / 10^scale`, with the least scale that is not negative.
#[derive(Clone, Copy, PartialEq)]
struct Decimal {
    units: i128,
    scale: u32,
}

impl Decimal {
    /// `None` for anything but a finite number of modest size.
    fn of(value: Value<'_>) -> Option<Decimal> {
        let printed = match value {
            Value::Number(number) => match number.as_scaled() {
                Some((units, scale)) => return Some(Decimal { units: units.into(), scale: scale.into() }),
                None => number.to_string(),
            },
            Value::Float32(_) | Value::Float64(_) => value.to_string(),
            Value::Text(text) => without_padding(text)?.to_owned(),
            _ => return None,
        };
        let scale = printed.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u32);
        Some(Decimal { units: printed.replace('.', "").parse().ok()?, scale })
    }

    /// Its units without their trailing zeros.
    fn significand(self) -> u128 {
        let mut units = self.units.unsigned_abs();
        while units > 0 && units.is_multiple_of(10) {
            units /= 10;
        }
        units
    }
}

/// Text that is a plain decimal, without the zeros that end its fraction. `007` is a code, and no number.
fn without_padding(text: &[u8]) -> Option<&str> {
    let text = str::from_utf8(Some(text).filter(|text| text.len() <= 64)?).ok()?;
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_whole = |part: &str| is_digits(part) && (part == "0" || !part.starts_with('0'));
    match unsigned.split_once('.') {
        Some((whole, fraction)) => {
            (is_whole(whole) && is_digits(fraction)).then(|| text.trim_end_matches('0').trim_end_matches('.'))
        }
        None => is_whole(unsigned).then_some(text),
    }
}

/// Two numbers that differ, in units of one size. Each is under `10^37`, so that sums and doubles of them fit.
struct Pair {
    numbers: Sides<Decimal>,
    units: Sides<i128>,
    scale: u32,
    gap: u128,
}

impl Pair {
    fn of(values: Sides<Value<'_>>) -> Option<Pair> {
        let numbers = Sides { source: Decimal::of(values.source)?, target: Decimal::of(values.target)? };
        let scale = numbers.source.scale.max(numbers.target.scale);
        let align = |number: Decimal| {
            let units = number.units.checked_mul(10i128.checked_pow(scale - number.scale)?)?;
            (digits(units.unsigned_abs()) <= 37 && scale <= 37).then_some(units)
        };
        let units = Sides { source: align(numbers.source)?, target: align(numbers.target)? };
        let gap = units.source.abs_diff(units.target);
        (gap > 0).then_some(Pair { numbers, units, scale, gap })
    }

    /// A difference of one in the last place is the commonest damage of all, and says nothing for rounding.
    fn near_bits(&self, dropped_digits: u32) -> u32 {
        if self.gap > 1 { dropped_digits * 10 / 3 } else { 0 }
    }
}

fn digits(number: u128) -> u32 {
    number.checked_ilog10().map_or(0, |log| log + 1)
}

/// How far the target's number is behind the source's.
pub(super) fn lag(values: Sides<Value<'_>>) -> Option<i128> {
    Pair::of(values).map(|pair| pair.units.source - pair.units.target)
}

pub(super) fn observe(values: Sides<Value<'_>>, facts: &ColumnFacts, clues: &mut Clues) {
    find_float_overflow(values, clues);
    let Some(pair) = Pair::of(values) else { return };
    let declared = facts.declared(Side::Target);
    find_rounding(&pair, declared, clues);
    find_float(&pair, declared, clues);
    find_overflow(&pair, declared, clues);
    if let Some(change) = scaling(&pair, values) {
        let least = pair.numbers.source.significand().min(pair.numbers.target.significand());
        clues.weigh(change, false, width(least), 0);
    }
}

fn find_rounding(pair: &Pair, declared: Option<&Type>, clues: &mut Clues) {
    let (Sides { source, target }, sizes) = (pair.numbers, pair.units.map(i128::unsigned_abs));
    // The numbers are less than one apart in this decimal place.
    let closeness = pair.scale as i8 - digits(pair.gap) as i8;
    clues.closeness = clues.closeness.max(Some(closeness));
    let declared_places = match declared {
        Some(Type::Integer { .. }) => Some(0),
        Some(Type::Decimal { limits }) => limits.map(|(_, scale)| scale),
        _ => None,
    };
    // Negative places are tens, hundreds and so on.
    let zeros = if target.units == 0 {
        3
    } else {
        digits(target.units.unsigned_abs()) - digits(target.significand())
    };
    for places in target.scale as i8 - zeros.min(9) as i8..=closeness.min(source.scale as i8 - 1) {
        let dropped = (pair.scale as i8 - places) as u32;
        let Some(unit) = 10u128.checked_pow(dropped) else { continue };
        // Limits and defaults are round numbers too, so a small multiple of ten says nothing.
        let kept = width(sizes.target / unit);
        let bits = if places < 0 { kept.saturating_sub(3) } else { kept.max(1) };
        for (cut, holds) in [(false, 2 * pair.gap <= unit), (true, sizes.target < sizes.source)] {
            if holds {
                let is_plain = declared_places == Some(places.into());
                clues.weigh(Change::Places { cut, places }, is_plain, bits, pair.near_bits(dropped));
            }
        }
    }
    let kept = digits(target.significand())..digits(source.significand());
    for kept in kept.filter(|kept| SIGNIFICANT_DIGITS.contains(kept)) {
        let (unit, dropped) = (10u128.pow(digits(sizes.source) - kept), digits(source.significand()) - kept);
        if 2 * pair.gap <= unit && sizes.target.is_multiple_of(unit) {
            clues.weigh(Change::Digits(kept as u8), false, 3 * kept, pair.near_bits(dropped));
        }
    }
}

/// Whether the target is the float that is nearest to the source, whatever type holds it now.
fn find_float(pair: &Pair, declared: Option<&Type>, clues: &mut Clues) {
    let (Sides { source, target }, size) = (pair.numbers, pair.units.source.unsigned_abs());
    if pair.gap > size >> 22 || !may_share_a_float(pair) {
        return;
    }
    let spelled = format!("{}e-{}", source.units, source.scale);
    let (Ok(single), Ok(double)) = (spelled.parse::<f32>(), spelled.parse::<f64>()) else { return };
    let is = |float: Value<'_>| Decimal::of(float) == Some(target);
    let is_whole = |float: f64| target.scale == 0 && float.fract() == 0.0 && float as i128 == target.units;
    let is_widened = is(Value::Float64(single.into())) || is_whole(single.into());
    if is_widened || is(Value::Float32(single)) {
        // As 19.99 becomes 19.989999771118164.
        let has_tail = is_widened && target.scale > source.scale && digits(target.significand()) >= 12;
        let is_plain = has_tail || declared == Some(&Type::Float32);
        clues.weigh(Change::Float { single: true }, is_plain, 20, width(pair.gap / 2));
    }
    if is(Value::Float64(double)) || is_whole(double) {
        clues.weigh(
            Change::Float { single: false },
            declared == Some(&Type::Float64),
            32,
            width(pair.gap / 2),
        );
    }
}

/// False only if the numbers are surely nearest to different single floats. It spares printing and parsing them.
fn may_share_a_float(pair: &Pair) -> bool {
    // Far more than the error of the arithmetic below.
    const SLACK: f64 = 1e-13;
    let one = 10f64.powi(pair.scale as i32);
    let Sides { source, target } = pair.units.map(|units| units.unsigned_abs() as f64 / one);
    (source.max(target) * (1.0 - SLACK)) as f32 <= (source.min(target) * (1.0 + SLACK)) as f32
}

fn find_overflow(pair: &Pair, declared: Option<&Type>, clues: &mut Clues) {
    let (Sides { source, target }, size) = (pair.units, pair.numbers.target.units.unsigned_abs());
    if let Some(&Type::Decimal { limits: Some((precision, scale)) }) = declared
        && 10u128.checked_pow(precision) == Some(size + 1)
        && i64::from(pair.numbers.target.scale) == i64::from(scale)
        && source.signum() == target.signum()
        && source.abs() > target.abs()
    {
        clues.plain(Change::ClampedToNines);
    }
    let Decimal { units: held, scale: 0 } = pair.numbers.target else { return };
    for (bits, signed) in INTEGER_BITS.into_iter().flat_map(|bits| [(bits, true), (bits, false)]) {
        let kind = if signed { Type::signed(bits.into()) } else { Type::unsigned(bits.into()) };
        let Type::Integer { min, max } = kind else { continue };
        let is_declared = declared == Some(&kind);
        let is_plain = is_declared || (bits >= 32 && pair.gap > 1 && width(size) > 16);
        // Zero is too common to pass for a limit, unless the column says that it is one.
        if (held == max && source > target) || (held == min && source < target && (signed || is_declared)) {
            clues.weigh(Change::Clamped { bits, signed }, is_plain, width(size), 0);
        }
        if pair.scale == 0 && (min..=max).contains(&held) && pair.gap.trailing_zeros() >= bits.into() {
            clues.weigh(Change::Wrapped { bits: Reverse(bits), signed }, is_plain, width(size), 0);
        }
    }
}

fn find_float_overflow(values: Sides<Value<'_>>, clues: &mut Clues) {
    let as_float = |value| match value {
        Value::Float32(float) => Some(f64::from(float)),
        Value::Float64(float) => Some(float),
        Value::Number(number) if number.as_scaled().is_none() => Some(number.to_f64()),
        _ => None,
    };
    let (Some(source), Some(target)) = (as_float(values.source), as_float(values.target)) else { return };
    let is_beyond =
        source.is_finite() && source.abs() > f32::MAX.into() && source.signum() == target.signum();
    if is_beyond && (target.is_infinite() || (target as f32).abs() == f32::MAX) {
        clues.plain(Change::ClampedFloat);
    }
}

/// The factor between the numbers, if it has few digits. It must be exact, but for the error of a float's arithmetic.
fn scaling(pair: &Pair, values: Sides<Value<'_>>) -> Option<Change> {
    let has_single = values.any(|value| matches!(value, Value::Float32(_)));
    let (most_digits, error) = if has_single { (4, 3e-7) } else { (7, 1e-14) };
    let sizes = pair.units.map(i128::unsigned_abs);
    // Text with a fraction may have been a float.
    let is_exact = |value: &Value<'_>| match value {
        Value::Text(_) => pair.scale == 0,
        other => matches!(other, Value::Number(_)),
    };
    let factor = |from: u128, to: u128| {
        let ratio = Some(to as f64 / from as f64).filter(|ratio| ratio.is_normal())?;
        let mut exponent = ratio.log10().floor() as i32 + 1 - most_digits;
        let near = ratio / 10f64.powi(exponent);
        let mut digits = Some(near.round()).filter(|whole| (whole - near).abs() <= near * error)? as u128;
        while digits >= 10 && digits.is_multiple_of(10) {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        if values.all(is_exact) {
            let power = |exponent: i32| 10u128.checked_pow(exponent.max(0).unsigned_abs());
            let product = from.checked_mul(digits)?.checked_mul(power(exponent)?)?;
            (product == to.checked_mul(power(-exponent)?)?).then_some(())?;
        }
        Some((digits as i64, exponent as i8))
    };
    let divisor = (sizes.target < sizes.source).then(|| factor(sizes.target, sizes.source)).flatten();
    let divisor = divisor.filter(|&(_, exponent)| exponent >= 0);
    let (digits, exponent) = divisor.or_else(|| factor(sizes.source, sizes.target))?;
    let digits = digits * (pair.units.source.signum() * pair.units.target.signum()) as i64;
    ((digits, exponent) != (1, 0)).then_some(Change::Scaled { divided: divisor.is_some(), digits, exponent })
}
