//! From a value's text, under `FIXED_SETTINGS`, to the very value that a scan gives. Malformed input gives `None`.

use rowproof_model::{Column, Date, DateTime, Interval, RowBuf, Time, Type, Value, array_literal, unpadded};

use crate::types::{Base, Native};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextDecoder {
    pub base: Base,
    pub array: bool,
    pub money_scale: u16,
}

impl TextDecoder {
    /// `None` for an array of a type that only the server knows: the type chooses what separates its elements, and a
    /// scan reads them through a cast that users can define.
    pub fn of(column: &Column) -> Option<TextDecoder> {
        let Native { base, array, .. } = Native::of(column);
        let element = if let Type::Array(element) = &column.kind { element } else { &column.kind };
        let money_scale = match (base, element) {
            (Base::Money, Type::Decimal { limits: Some((_, scale)) }) => u16::try_from(*scale).ok()?,
            _ => 0,
        };
        (!array || base != Base::Other).then_some(TextDecoder { base, array, money_scale })
    }

    /// After a failure, `out` may hold a part of the value.
    pub fn push(self, text: &[u8], out: &mut RowBuf) -> Option<()> {
        if !self.array {
            return self.scalar(text, out);
        }
        array_literal::push(str::from_utf8(text).ok()?, &|text, out| self.scalar(text.as_bytes(), out), out)
    }

    fn scalar(self, bytes: &[u8], out: &mut RowBuf) -> Option<()> {
        let text = || str::from_utf8(bytes).ok();
        match self.base {
            // A domain's are spelled `t` and `f`.
            Base::Bool => out.push(Value::Bool(*bytes.first()? == b't')),
            Base::Int2 | Base::Int4 | Base::Int8 | Base::Oid => {
                out.push(Value::integer(text()?.parse().ok()?))
            }
            Base::Numeric => match bytes {
                b"NaN" | b"Infinity" | b"-Infinity" => out.push(Value::Float64(text()?.parse().ok()?)),
                _ => out.push_number(bytes).then_some(())?,
            },
            Base::Money => out.push_decimal(money_units(bytes)?, self.money_scale),
            Base::Float4 => out.push(Value::Float32(text()?.parse().ok()?)),
            Base::Float8 => out.push(Value::Float64(text()?.parse().ok()?)),
            Base::Text | Base::Textual | Base::Bits | Base::Enum | Base::Inet | Base::Other => {
                out.push(Value::Text(bytes));
            }
            Base::Padded => out.push(Value::Text(unpadded(bytes))),
            Base::Bytea => out.push(Value::Bytes(&hex::decode(bytes.strip_prefix(b"\\x")?).ok()?)),
            Base::Date => out.push(Value::Date(moment(text()?)?.date)),
            Base::Time => out.push(Value::Time(Time(clock(text()?)?.checked_mul(1000)?.try_into().ok()?))),
            Base::Timestamp => out.push(Value::Timestamp(moment(text()?)?)),
            Base::Timestamptz => out.push(Value::Instant(moment(text()?)?)),
            Base::Interval => out.push(Value::Interval(interval(text()?)?)),
            Base::Uuid => out.push(Value::Uuid(hex::FromHex::from_hex(text()?.replace('-', "")).ok()?)),
            Base::Json | Base::Jsonb => out.push(Value::Json(bytes)),
        }
        Some(())
    }
}

/// Every locale prints all the digits, and marks a negative amount with a minus or with brackets.
fn money_units(text: &[u8]) -> Option<i128> {
    let digits: String = text.iter().copied().filter(u8::is_ascii_digit).map(char::from).collect();
    let units = i128::from(digits.parse::<u64>().ok()?);
    Some(if text.contains(&b'-') || text.contains(&b'(') { -units } else { units })
}

/// From `0044-03-15`, and then any of ` 12:00:00.5`, `+00` and ` BC`.
fn moment(text: &str) -> Option<DateTime> {
    let (text, is_bc) = match text {
        "infinity" => return Some(Date::INFINITY.midnight()),
        "-infinity" => return Some(Date::NEGATIVE_INFINITY.midnight()),
        _ => text.strip_suffix(" BC").map_or((text, false), |text| (text, true)),
    };
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    let (year, (month, day)) =
        date.split_once('-').and_then(|(year, rest)| Some((year, rest.split_once('-')?)))?;
    let year: i32 = year.parse().ok()?;
    Some(DateTime {
        date: Date {
            year: if is_bc { 1 - year } else { year },
            month: month.parse().ok()?,
            day: day.parse().ok()?,
        },
        nanos: (clock(time.strip_suffix("+00").unwrap_or(time))? * 1000).try_into().ok()?,
    })
}

/// The microseconds of `12:00:00.5`.
fn clock(text: &str) -> Option<i128> {
    let number = |digits: &str| digits.parse::<u32>().ok().map(i128::from);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let (hours, rest) = whole.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let unit = 10i128.pow(6usize.checked_sub(fraction.len())? as u32);
    Some(
        ((number(hours)? * 60 + number(minutes)?) * 60 + number(seconds)?) * 1_000_000
            + number(fraction)? * unit,
    )
}

/// From `1 year 2 mons -3 days +04:05:06.7`, any part of which may be absent.
fn interval(text: &str) -> Option<Interval> {
    match text {
        "infinity" => return Some(Interval { months: i32::MAX, days: i32::MAX, micros: i64::MAX }),
        "-infinity" => return Some(Interval { months: i32::MIN, days: i32::MIN, micros: i64::MIN }),
        _ => {}
    }
    let (mut span, mut words) = (Interval::default(), text.split(' '));
    while let Some(amount) = words.next() {
        match words.next().map(|unit| unit.trim_end_matches('s')) {
            Some("year") => span.months = amount.parse::<i32>().ok()?.checked_mul(12)?,
            Some("mon") => span.months = span.months.checked_add(amount.parse().ok()?)?,
            Some("day") => span.days = amount.parse().ok()?,
            Some(_) => return None,
            None => {
                let micros =
                    amount.strip_prefix('-').map_or_else(|| clock(amount), |it| Some(-clock(it)?))?;
                span.micros = micros.try_into().ok()?;
            }
        }
    }
    Some(span)
}
