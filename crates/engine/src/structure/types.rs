//! Whether the target's type holds every value that the source's can.

use rowproof_model::structure::{Affinity, ColumnType, Repertoire, Values};
use rowproof_model::{Grouped, Sides};

use super::findings::OTHER_DIALECT;

#[derive(Debug, PartialEq)]
pub(super) enum Fit {
    Holds,
    /// To follow "because".
    Unknown(&'static str),
    /// To follow "the target's type".
    Short(String),
}

/// The decimal digits that always survive in a float, and the binary ones of its integers.
const fn float_digits(bits: u8) -> (u32, u32) {
    if bits <= 32 { (6, 24) } else { (15, 53) }
}

pub(super) fn fit(types: Sides<&ColumnType>, is_same_dialect: bool) -> Fit {
    let Sides { source, target } = types;
    if let Some(affinity) = target.affinity {
        return in_loose(source, affinity);
    }
    match (source.is_array, target.is_array, &source.values) {
        (false, true, Values::Set(labels)) => {
            within(&Values::Enum(labels.clone()), &target.values, is_same_dialect)
        }
        (false, true, Values::Any) => within(&Values::Any, &target.values, is_same_dialect),
        (false, true, _) => cannot(),
        (true, false, _) => within(&Values::Json, &target.values, is_same_dialect),
        _ => within(&source.values, &target.values, is_same_dialect),
    }
}

fn short_unless(holds: bool, how: impl FnOnce() -> String) -> Fit {
    if holds { Fit::Holds } else { Fit::Short(how()) }
}

fn cannot() -> Fit {
    Fit::Short("cannot hold every value of the source's".to_owned())
}

impl Fit {
    fn and(self, next: impl FnOnce() -> Fit) -> Fit {
        if self == Fit::Holds { next() } else { self }
    }
}

/// A column that takes any value loses only what it turns into a number.
fn in_loose(source: &ColumnType, affinity: Affinity) -> Fit {
    let float = Values::Float { bits: 64, limits: None, is_unsigned: false };
    let whole = Values::Integer { min: i64::MIN.into(), max: i64::MAX.into(), is_flag: false };
    let is_number = |label: &String| label.trim().parse::<f64>().is_ok_and(f64::is_finite);
    let converts = || Fit::Short("turns text that spells a number into that number".to_owned());
    match &source.values {
        _ if source.affinity == Some(affinity) || source.is_array => Fit::Holds,
        _ if affinity == Affinity::None => Fit::Holds,
        _ if affinity == Affinity::Text && source.affinity.is_some() => {
            Fit::Short("turns numbers into text".to_owned())
        }
        _ if affinity == Affinity::Text => Fit::Holds,
        Values::Text { .. } | Values::Any => converts(),
        Values::Enum(labels) | Values::Set(labels) if labels.iter().any(is_number) => converts(),
        Values::Other(_) | Values::Bits { .. } => Fit::Unknown("some of its values may be taken for numbers"),
        number @ (Values::Integer { .. } | Values::Decimal { .. }) => {
            let is_whole = affinity == Affinity::Numeric && within(number, &whole, false) == Fit::Holds;
            if is_whole { Fit::Holds } else { within(number, &float, false) }
        }
        _ => Fit::Holds,
    }
}

fn within(source: &Values, target: &Values, is_same_dialect: bool) -> Fit {
    use Values::*;
    match (source, target) {
        _ if source == target && (is_same_dialect || !matches!(source, Other(_))) => Fit::Holds,
        (_, Any) => Fit::Holds,
        (Any, _) => Fit::Unknown("the source declares no type"),
        (_, Text { max_chars, max_bytes, repertoire, is_padded }) => {
            in_text(source, (*max_chars, *max_bytes), repertoire, *is_padded)
        }
        // A type without its modifiers takes any.
        (Other(own), Other(name)) if is_same_dialect && own.starts_with(&format!("{name}(")) => Fit::Holds,
        (Text { .. }, Other(_)) => Fit::Unknown("rowproof does not know what the target's type holds"),
        (Other(_), _) | (_, Other(_)) if !is_same_dialect => Fit::Unknown(OTHER_DIALECT),
        // An engine without a boolean spells it as a small integer, and the rows show any other value in it.
        (Integer { is_flag: true, .. }, Boolean) => Fit::Holds,
        (Boolean, Bits { max, is_fixed }) if !is_fixed || *max == Some(1) => Fit::Holds,
        (_, Boolean | Integer { .. } | Decimal { .. } | Float { .. }) => in_number(source, target),
        (Enum(own), Enum(labels) | Set(labels)) | (Set(own), Set(labels)) => {
            let lost: Vec<_> =
                own.iter().filter(|it| !labels.contains(it)).map(|it| format!("'{it}'")).collect();
            short_unless(lost.is_empty(), || format!("{} {}", super::secrets::NO_LABEL, lost.join(", ")))
        }
        (Bytes { max: own, is_fixed: own_fixed }, Bytes { max, is_fixed })
        | (Bits { max: own, is_fixed: own_fixed }, Bits { max, is_fixed }) => {
            let unit = if matches!(target, Bits { .. }) { "bits" } else { "bytes" };
            let is_padded = *is_fixed && !(*own_fixed && own == max);
            room(*own, *max, unit).and(|| short_unless(!is_padded, || "pads a shorter value".to_owned()))
        }
        (Bits { max: own, .. }, Bytes { max, .. }) => room(own.map(|bits| bits.div_ceil(8)), *max, "bytes"),
        (Uuid, Bytes { max, is_fixed }) if !is_fixed || *max == Some(16) => room(Some(16), *max, "bytes"),
        (Bytes { max: Some(16), is_fixed: true }, Uuid) => Fit::Holds,
        (Text { .. } | Enum(_) | Json, Bytes { max, is_fixed: false }) => {
            room(spelling(source).and_then(|it| it.bytes_in(&Repertoire::unicode())), *max, "bytes")
        }
        (Date, Timestamp { years, .. }) => in_years(None, *years),
        (Timestamp { digits: own, years: own_years, .. }, Timestamp { digits, years, .. }) => {
            in_digits(*own, *digits).and(|| in_years(*own_years, *years))
        }
        (Time { has_zone: true, .. }, Time { has_zone: false, .. } | Interval { .. }) => {
            Fit::Short("keeps no time zone".to_owned())
        }
        (Time { is_span: true, .. }, Time { is_span: false, .. }) => {
            Fit::Short("holds no time that is negative, or longer than a day".to_owned())
        }
        (Time { digits: own, .. }, Time { digits, .. } | Interval { digits })
        | (Interval { digits: own }, Interval { digits }) => in_digits(*own, *digits),
        (Set(_) | Boolean | Integer { .. }, Json) => Fit::Holds,
        _ => cannot(),
    }
}

/// `None` is no limit.
fn room(needed: Option<u64>, room: Option<u64>, unit: &str) -> Fit {
    match (needed, room) {
        (_, None) => Fit::Holds,
        (None, Some(room)) => {
            Fit::Short(format!("holds {} {unit}, and the source's has no limit", Grouped(room)))
        }
        (Some(needed), Some(room)) => short_unless(needed <= room, || {
            format!("holds {} {unit}, and the source's values need up to {}", Grouped(room), Grouped(needed))
        }),
    }
}

fn in_digits(needed: u8, kept: u8) -> Fit {
    short_unless(needed <= kept, || {
        format!("keeps {kept} decimal places of a second, and the source's {needed}")
    })
}

fn in_years(needed: Option<(i32, i32)>, held: Option<(i32, i32)>) -> Fit {
    let Some((first, last)) = held else { return Fit::Holds };
    let holds = needed.is_some_and(|(from, to)| first <= from && to <= last);
    short_unless(holds, || format!("holds only the years {first} to {last}"))
}

/// The least and the most of a type that holds only whole numbers.
fn whole_range(values: &Values) -> Option<(i128, i128)> {
    match *values {
        Values::Boolean => Some((0, 1)),
        Values::Integer { min, max, .. } => Some((min, max)),
        Values::Bits { max: Some(bits @ ..=64), .. } => Some((0, (1 << bits) - 1)),
        Values::Decimal { limits: Some((precision, scale @ ..=0)), is_unsigned } => {
            let most = 10i128.checked_pow(precision.checked_add(scale.unsigned_abs())?)? - 1;
            Some((if is_unsigned { 0 } else { -most }, most))
        }
        _ => None,
    }
}

/// A number's digits before and after the point, if they are limited, and whether it may be negative.
fn digits(values: &Values) -> Option<(Option<(i64, i64)>, bool)> {
    match *values {
        Values::Decimal { limits, is_unsigned } | Values::Float { limits, is_unsigned, .. } => {
            let split =
                |(precision, scale): (u32, i32)| (i64::from(precision) - i64::from(scale), scale.into());
            Some((limits.map(split), !is_unsigned))
        }
        _ => whole_range(values).map(|(min, max)| {
            let length = min.unsigned_abs().max(max.unsigned_abs()).to_string().len();
            (Some((length as i64, 0)), min < 0)
        }),
    }
}

fn in_number(source: &Values, target: &Values) -> Fit {
    let (Some((needed, may_be_negative)), Some((held, takes_negative))) = (digits(source), digits(target))
    else {
        return cannot();
    };
    if let (Values::Boolean | Values::Integer { .. }, Some((min, max))) = (target, whole_range(target)) {
        let holds = whole_range(source).is_some_and(|(least, most)| min <= least && most <= max);
        return short_unless(holds, || format!("holds only whole numbers from {min} to {max}"));
    }
    let in_limits = || match (needed, held) {
        (_, None) => Fit::Holds,
        (Some((_, places)), Some((_, kept))) if places > kept => {
            Fit::Short(format!("keeps {kept} decimal places, and the source's {places}"))
        }
        (Some((whole, _)), Some((room, _))) => short_unless(whole <= room, || {
            format!("holds {room} digits before the point, and the source's {whole}")
        }),
        (None, Some((room, kept))) => Fit::Short(format!(
            "holds {room} digits before the point and {kept} after it, and the source's has no such limits"
        )),
    };
    let in_float = || {
        let Values::Float { bits, .. } = *target else { return Fit::Holds };
        let (decimal, binary) = float_digits(bits);
        let holds = match (source, whole_range(source)) {
            (Values::Float { bits: own, .. }, _) => *own <= bits,
            (_, Some((least, most))) => least.unsigned_abs().max(most.unsigned_abs()) <= 1 << binary,
            _ => needed.is_some_and(|(whole, places)| whole + places <= decimal.into()),
        };
        short_unless(holds, || format!("is sure to keep only {decimal} digits"))
    };
    short_unless(takes_negative || !may_be_negative, || "holds no negative number".to_owned())
        .and(in_limits)
        .and(in_float)
}

/// What the values of a type need when they are stored as text.
struct Spelling {
    /// `None` is no limit.
    chars: Option<u64>,
    /// In `repertoire`'s own encoding, where that is the limit.
    bytes: Option<u64>,
    repertoire: Repertoire,
    has_trailing_spaces: bool,
}

/// `None` if they are not text, and have no usual spelling.
fn spelling(values: &Values) -> Option<Spelling> {
    let narrow = |name: &str, widest| Repertoire { name: name.to_owned(), widest };
    let of = |chars: Option<u64>, repertoire| Spelling {
        chars,
        bytes: None,
        repertoire,
        has_trailing_spaces: false,
    };
    let ascii = |chars: Option<u64>| of(chars, narrow(Repertoire::ASCII, 1));
    let fraction = |digits: u8| if digits == 0 { 0 } else { u64::from(digits) + 1 };
    let of_labels = |labels: &[String], chars: usize| {
        let repertoire = match labels.iter().flat_map(|label| label.chars()).max().unwrap_or(' ') {
            '\0'..='\x7f' => narrow(Repertoire::ASCII, 1),
            '\u{80}'..='\u{ffff}' => narrow(Repertoire::BASIC_PLANE, 3),
            _ => Repertoire::unicode(),
        };
        Spelling {
            has_trailing_spaces: labels.iter().any(|it| it.ends_with(' ')),
            ..of(Some(chars as u64), repertoire)
        }
    };
    let lengths = |labels: &[String]| labels.iter().map(|label| label.chars().count()).collect::<Vec<_>>();
    Some(match values {
        Values::Text { max_chars, max_bytes, repertoire, is_padded } => Spelling {
            bytes: *max_bytes,
            has_trailing_spaces: !is_padded,
            ..of(max_chars.or(*max_bytes), repertoire.clone())
        },
        Values::Enum(labels) => of_labels(labels, lengths(labels).into_iter().max().unwrap_or(0)),
        Values::Set(labels) => {
            of_labels(labels, (lengths(labels).iter().sum::<usize>() + labels.len()).saturating_sub(1))
        }
        Values::Json => of(None, Repertoire::unicode()),
        Values::Other(_) | Values::Interval { .. } => ascii(None),
        Values::Bits { max, .. } => ascii(*max),
        Values::Uuid => ascii(Some(32)),
        Values::Date => ascii(Some(10)),
        Values::Time { digits, has_zone, is_span } => {
            ascii(Some(8 + fraction(*digits) + 6 * u64::from(*has_zone) + 2 * u64::from(*is_span)))
        }
        Values::Timestamp { digits, .. } => ascii(Some(19 + fraction(*digits))),
        Values::Float { .. } => ascii(Some(24)),
        Values::Boolean | Values::Integer { .. } | Values::Decimal { .. } => {
            let (limits, may_be_negative) = digits(values)?;
            let length = |(whole, places): (i64, i64)| whole.max(1) + if places > 0 { places + 1 } else { 0 };
            ascii(limits.map(|limits| length(limits).unsigned_abs() + u64::from(may_be_negative)))
        }
        Values::Bytes { .. } | Values::Any => return None,
    })
}

impl Spelling {
    /// The most bytes that a value takes in the encoding of `other`. `None` is no limit.
    fn bytes_in(&self, other: &Repertoire) -> Option<u64> {
        let is_unicode =
            |it: &Repertoire| [Repertoire::UNICODE, Repertoire::BASIC_PLANE].contains(&it.name.as_str());
        let widest = match self.repertoire.name.as_str() {
            Repertoire::ASCII => 1,
            Repertoire::UNICODE | "" => other.widest,
            _ => other.widest.min(3),
        };
        let is_encoded_alike =
            self.repertoire.name == other.name || (is_unicode(&self.repertoire) && is_unicode(other));
        self.bytes
            .filter(|_| is_encoded_alike)
            .or_else(|| Some(self.chars?.saturating_mul(widest.max(1).into())))
    }
}

fn in_text(
    source: &Values,
    (chars, bytes): (Option<u64>, Option<u64>),
    held: &Repertoire,
    is_padded: bool,
) -> Fit {
    let Some(needed) = spelling(source) else { return cannot() };
    if matches!(source, Values::Other(_) | Values::Interval { .. }) && chars.or(bytes).is_some() {
        return Fit::Unknown("rowproof does not know how long the source's values are as text");
    }
    let in_repertoire = || match (needed.repertoire.name.as_str(), held.name.as_str()) {
        (own, name) if own == name => Fit::Holds,
        (Repertoire::ASCII, _) | (_, Repertoire::UNICODE) => Fit::Holds,
        ("", _) | (_, "") => Fit::Unknown("one side's character set is not known"),
        (_, Repertoire::BASIC_PLANE) if needed.repertoire.widest == 1 => Fit::Holds,
        // A label's characters are known only by their width.
        (Repertoire::BASIC_PLANE, _) if !matches!(source, Values::Text { .. }) => {
            Fit::Unknown("the target's character set may lack some of the labels' characters")
        }
        (own, name) => Fit::Short(format!("has the characters of {name}, and the source's those of {own}")),
    };
    room(needed.chars, chars, "characters")
        .and(|| room(needed.bytes_in(held), bytes, "bytes"))
        .and(|| {
            short_unless(!(is_padded && needed.has_trailing_spaces), || "drops trailing spaces".to_owned())
        })
        .and(in_repertoire)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn integer(bits: u32) -> Values {
        Values::Integer { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1, is_flag: false }
    }

    fn decimal(precision: u32, scale: i32) -> Values {
        Values::Decimal { limits: Some((precision, scale)), is_unsigned: false }
    }

    fn float(bits: u8) -> Values {
        Values::Float { bits, limits: None, is_unsigned: false }
    }

    fn text(max_chars: Option<u64>, max_bytes: Option<u64>, name: &str, widest: u8) -> Values {
        let repertoire = Repertoire { name: name.to_owned(), widest };
        Values::Text { max_chars, max_bytes, repertoire, is_padded: false }
    }

    fn varchar(length: u64) -> Values {
        text(Some(length), None, Repertoire::UNICODE, 4)
    }

    fn stamp(digits: u8, years: Option<(i32, i32)>) -> Values {
        Values::Timestamp { digits, has_zone: false, years }
    }

    /// In each row, the first type fits into the second, and not into the third, which is a little smaller.
    #[test]
    fn a_type_fits_exactly_where_all_its_values_do() {
        let bytes = |length, name, widest| text(None, Some(length), name, widest);
        let labels = |all: &[&str]| Values::Enum(all.iter().map(|label| label.to_string()).collect());
        let cases = [
            (integer(32), integer(64), integer(24)),
            (integer(32), decimal(10, 0), decimal(10, 1)),
            (integer(32), float(64), float(32)),
            (integer(16), varchar(6), varchar(5)),
            (decimal(9, 0), integer(32), integer(16)),
            (decimal(10, 2), decimal(11, 3), decimal(10, 3)),
            (decimal(10, 2), decimal(10, 2), decimal(12, 1)),
            (decimal(15, 2), float(64), integer(64)),
            (float(32), float(64), decimal(65, 30)),
            (varchar(100), bytes(400, Repertoire::UNICODE, 4), bytes(399, Repertoire::UNICODE, 4)),
            (varchar(9), varchar(9), text(Some(9), None, Repertoire::BASIC_PLANE, 3)),
            (bytes(255, "windows-1252", 1), varchar(255), bytes(255, Repertoire::UNICODE, 4)),
            (bytes(255, Repertoire::BASIC_PLANE, 3), bytes(255, Repertoire::UNICODE, 4), varchar(254)),
            (labels(&["new", "paid"]), varchar(4), varchar(3)),
            (labels(&["new", "paid"]), labels(&["paid", "new", "x"]), labels(&["new"])),
            (stamp(3, None), stamp(6, None), stamp(0, None)),
            (Values::Date, stamp(0, None), stamp(0, Some((1970, 2038)))),
            (Values::Json, text(None, None, Repertoire::UNICODE, 4), bytes(65_535, Repertoire::UNICODE, 4)),
            (Values::Uuid, Values::Bytes { max: Some(16), is_fixed: true }, varchar(31)),
        ];
        for (source, enough, too_small) in cases {
            assert_eq!(within(&source, &enough, false), Fit::Holds, "{source:?} in {enough:?}");
            assert!(
                matches!(within(&source, &too_small, false), Fit::Short(_)),
                "{source:?} in {too_small:?}"
            );
        }
    }

    #[test]
    fn a_loose_column_loses_what_it_turns_into_a_number() {
        let holds = |values, affinity| {
            in_loose(&ColumnType { values, ..ColumnType::default() }, affinity) == Fit::Holds
        };
        assert!(holds(decimal(15, 2), Affinity::Numeric) && !holds(decimal(16, 2), Affinity::Numeric));
        assert!(holds(integer(64), Affinity::Numeric) && !holds(integer(64), Affinity::Real));
        assert!(holds(varchar(5), Affinity::Text) && !holds(varchar(5), Affinity::Numeric));
    }
}
