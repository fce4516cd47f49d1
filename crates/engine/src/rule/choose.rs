//! Picks the rule for a pair of columns from their declared types.

use jiff::tz::TimeZone;
use rowproof_model::{Column, NANOS_PER_DAY, Number, Side, Sides, Type};

use super::convert::Conversion;
use super::{EpochUnit, KeyNumbers, Rule, TimeForm, Tolerance};

const AS_STORED: &str = "as stored";

/// What the user allows for one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowances {
    pub trim: bool,
    pub empty_is_null: bool,
    pub zero_date_is_null: bool,
    pub rounding: bool,
    pub exact: bool,
    pub epoch: Option<EpochUnit>,
    pub tolerance: Option<Tolerance>,
    pub zone: Option<TimeZone>,
}

/// A group of types whose values are compared with each other without conversion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    // When two families meet, the later one's type decides.
    Text,
    Bits,
    Bytes,
    Number,
    Time,
    Moment,
    Interval,
    Uuid,
    Array,
    Json,
}

fn family(kind: &Type) -> Family {
    match kind {
        Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } | Type::Float32 | Type::Float64 => {
            Family::Number
        }
        Type::Text { .. } | Type::Enum | Type::Other => Family::Text,
        Type::Bits => Family::Bits,
        Type::Bytes => Family::Bytes,
        Type::Date | Type::Timestamp { .. } | Type::Instant { .. } => Family::Moment,
        Type::Time { .. } => Family::Time,
        Type::Interval => Family::Interval,
        Type::Uuid => Family::Uuid,
        Type::Json => Family::Json,
        Type::Array(_) => Family::Array,
    }
}

impl Rule {
    /// `None` if no value of one type could equal a value of the other.
    pub(crate) fn choose(columns: Sides<&Column>, allow: &Allowances) -> Option<Rule> {
        if let Some(rule) = Rule::for_notations(columns, allow) {
            return Some(rule);
        }
        let (kinds, loose) = (columns.map(|column| &column.kind), columns.map(|column| column.loose));
        let epoch = allow.epoch.filter(|_| takes_epoch(kinds, loose));
        let (decider, conversions) = match epoch {
            Some(unit) => for_epoch(kinds, loose, unit),
            None if loose.any(|&loose| loose) => for_loose(kinds, loose),
            None => for_strict(kinds)?,
        };
        let by_length = columns.any(|column| is_duration(column))
            && (*decider == Type::Interval || (kinds.source == kinds.target && !loose.any(|&loose| loose)));
        let conversions = if by_length { kinds.map(to_length) } else { conversions };
        // The rest is about single values, so an array counts as its element type.
        let (elements, decided) = (kinds.map(element), element(decider));
        let strict = |side: Side| (!loose[side]).then_some(elements[side]);
        let holds_text = loose.any(|&loose| loose) || elements.any(|kind| family(kind) == Family::Text);
        let instants = Sides::from_fn(|side| matches!(strict(side), Some(Type::Instant { .. })));
        let zoneless = Sides::from_fn(|side| strict(side).is_some_and(|kind| family(kind) == Family::Moment));
        let mixes_zones = !instants.all(|&is| is) && (instants.any(|&is| is) || !zoneless.all(|&is| is));
        let temporal = matches!(family(decided), Family::Moment | Family::Time);
        let whole = elements.map(|kind| matches!(kind, Type::Integer { .. } | Type::Boolean));
        let as_stored = conversions.all(Option::is_none) && loose.all(|&loose| loose);
        let has_floats = loose.any(|&loose| loose) || elements.any(|kind| is_float(kind));
        let is_number = elements.map(|kind| family(kind) == Family::Number);
        let holds_counts = Sides::from_fn(|side| {
            epoch.is_some() && (is_number[side] || !(is_number[side.other()] || zoneless[side]))
        });
        Some(Rule {
            description: describe(decider, as_stored),
            spells_hex: Sides::from_fn(|side| {
                matches!(strict(side), Some(Type::Text { .. })) && *decided == Type::Bytes
            }),
            trims: Sides::from_fn(|side| {
                let padded = matches!(strict(side.other()), Some(Type::Text { padded: true, .. }));
                (allow.trim && holds_text) || (loose[side] && padded)
            }),
            empty_is_null: (allow.empty_is_null || columns.any(|column| column.empty_is_null)) && holds_text,
            zero_date_is_null: allow.zero_date_is_null && family(decided) == Family::Moment,
            rounds: allow.rounding,
            exact: allow.exact,
            // A longer copy of a float has lost nothing. A source's own digits count, unless they are a float's text.
            printed_digits: Sides {
                source: (loose.source || conversions.source.is_some()).then_some(Number::DOUBLE_DIGITS),
                target: Some(1),
            },
            tolerance: allow.tolerance.clone().filter(|tolerance| {
                (family(decided) == Family::Number || as_stored) && (has_floats || !tolerance.floats_only)
            }),
            whole: whole.map(|whole| whole || as_stored),
            key_numbers: key_numbers(elements, loose, whole.any(|&whole| whole)),
            mixes_numbers: loose.any(|&loose| loose) && matches!(decided, Type::Decimal { .. }),
            mixes_widths: elements.any(|kind| is_float(kind))
                && elements.source != elements.target
                && !whole.any(|&whole| whole),
            ticks: Sides::from_fn(|side| match epoch {
                Some(unit) if holds_counts[side] => unit.tick(elements[side]),
                _ => strict(side).filter(|_| temporal).map_or(1, tick),
            }),
            of_moments: family(decided) == Family::Moment,
            epoch,
            holds_counts,
            time_form: TimeForm::default(),
            zone: allow.zone.clone().filter(|_| family(decided) == Family::Moment && mixes_zones),
            alike: epoch.is_none() && !by_length && alike(kinds, loose),
            conversions,
        })
    }

    /// For the values of one of several sources, whose column is `own`. Those that already are of the wanted kind
    /// are left as they are, so that its server can be asked for them. Their key bytes stay the same.
    pub(crate) fn for_source(&self, own: &Column) -> Rule {
        let is_idle =
            |it: &mut Conversion| matches!(it, Conversion::To(kind) if family(kind) == family(&own.kind));
        let mut rule = self.clone();
        rule.conversions.source.take_if(|conversion| !own.loose && is_idle(conversion));
        rule
    }

    /// Whether it judges `columns` as their own rule would, although it was chosen for several sources' types.
    pub(crate) fn suits(&self, columns: Sides<&Column>) -> bool {
        let Some(own) = Rule::choose(columns, &self.allowances()) else { return false };
        let reads_alike = match self.description {
            AS_STORED => family(&columns.source.kind) == family(&columns.target.kind),
            description => [AS_STORED, description].contains(&own.description),
        };
        let is_padded = matches!(columns.source.kind, Type::Text { padded: true, .. });
        reads_alike && (is_padded || own.trims.source == self.trims.source)
    }

    pub(crate) fn would_take_epoch(columns: Sides<&Column>) -> bool {
        takes_epoch(columns.map(|column| &column.kind), columns.map(|column| column.loose))
    }
}

type Choice<'a> = (&'a Type, Sides<Option<Conversion>>);

/// Whether one column may hold numbers since 1970 where the other holds times.
fn takes_epoch(kinds: Sides<&Type>, loose: Sides<bool>) -> bool {
    let strict = Sides::from_fn(|side| (!loose[side]).then(|| family(element(kinds[side]))));
    let is_array = kinds.map(|kind| family(kind) == Family::Array);
    is_array.source == is_array.target
        && strict.all(|family| matches!(family, None | Some(Family::Text | Family::Number | Family::Moment)))
        && (strict.source != strict.target || matches!(strict.source, None | Some(Family::Text)))
}

fn for_epoch(kinds: Sides<&Type>, loose: Sides<bool>, unit: EpochUnit) -> Choice<'_> {
    static INSTANT: Type = Type::Instant { digits: 9 };
    let conversion = |side: Side| match kinds[side] {
        kind if !loose[side] && family(element(kind)) == Family::Moment => None,
        Type::Array(_) => Some(Conversion::Each(Box::new(Conversion::Epoch(unit)))),
        _ => Some(Conversion::Epoch(unit)),
    };
    (&INSTANT, Sides::from_fn(conversion))
}

/// Whether it is a plain length of time, or a list of them, where an interval also has months and days.
fn is_duration(column: &Column) -> bool {
    *element(&column.kind) == Type::Interval && column.declared.contains("duration")
}

fn to_length(kind: &Type) -> Option<Conversion> {
    Some(if family(kind) == Family::Array {
        Conversion::Each(Box::new(Conversion::Length))
    } else {
        Conversion::Length
    })
}

fn for_strict(kinds: Sides<&Type>) -> Option<Choice<'_>> {
    if kinds.all(|kind| family(kind) == Family::Array) {
        let (decider, inner) = for_strict(kinds.map(element))?;
        let decider = if element(kinds.source) == decider { kinds.source } else { kinds.target };
        return Some((decider, inner.map(|inner| inner.map(|inner| Conversion::Each(Box::new(inner))))));
    }
    let decider = if family(kinds.target) > family(kinds.source) { Side::Target } else { Side::Source };
    let (wanted, held) = (kinds[decider], kinds[decider.other()]);
    let conversion = match (family(held), family(wanted)) {
        (held, wanted) if held == wanted => None,
        (Family::Text, Family::Bits) => None,
        (Family::Text, Family::Number) if matches!(wanted, Type::Integer { .. } | Type::Decimal { .. }) => {
            Some(Conversion::PlainNumber)
        }
        (Family::Bits, Family::Number) => Some(Conversion::BitsToNumber),
        (Family::Bits, Family::Bytes) => Some(Conversion::BitsToBytes),
        (Family::Text, _)
        | (Family::Bytes, Family::Uuid)
        | (Family::Time, Family::Interval)
        | (Family::Bytes | Family::Number | Family::Array, Family::Json) => {
            Some(Conversion::To(wanted.clone()))
        }
        _ => return None,
    };
    let mut conversions = Sides::default();
    conversions[decider.other()] = conversion;
    Some((wanted, conversions))
}

fn for_loose(kinds: Sides<&Type>, loose: Sides<bool>) -> Choice<'_> {
    // A declared JSON or UUID type wins on either side. Otherwise a strict type beats a loose column's hint.
    let weight = |side: Side| {
        let (own, other) = (family(kinds[side]), family(kinds[side.other()]));
        let insists =
            matches!(own, Family::Json | Family::Uuid) && matches!(other, Family::Text | Family::Bytes);
        (insists, !loose[side], *kinds[side] != Type::Other, own)
    };
    let wanted = if weight(Side::Target) > weight(Side::Source) { kinds.target } else { kinds.source };
    // Two loose columns with the same plain type are compared as stored, so the text '1' is not the number 1.
    let plain = |kind: &Type| matches!(family(kind), Family::Text | Family::Bytes | Family::Number);
    let as_stored = loose.all(|&loose| loose) && kinds.source == kinds.target && plain(wanted);
    let converts = |side: Side| !as_stored && (loose[side] || family(kinds[side]) != family(wanted));
    let conversion = |side: Side| match (wanted, kinds[side]) {
        (Type::Bits, Type::Integer { .. } | Type::Boolean) => None,
        _ => Some(Conversion::To(wanted.clone())),
    };
    let mut conversions = Sides::from_fn(|side| converts(side).then(|| conversion(side)).flatten());
    for side in Side::BOTH {
        if *kinds[side] == Type::Bits
            && *kinds[side.other()] != Type::Bits
            && conversions[side.other()].is_none()
        {
            conversions[side] = Some(Conversion::BitsToNumber);
        }
    }
    (wanted, conversions)
}

fn alike(kinds: Sides<&Type>, loose: Sides<bool>) -> bool {
    let integers = kinds.all(|kind| matches!(kind, Type::Integer { .. }));
    if loose.any(|&loose| loose) {
        return integers || (loose.all(|&loose| loose) && kinds.all(|kind| **kind == Type::TEXT));
    }
    let exact_number =
        |kind: &&Type| matches!(kind, Type::Integer { .. } | Type::Decimal { .. } | Type::Boolean);
    match (family(kinds.source), family(kinds.target)) {
        (source, target) if source != target => false,
        (Family::Number, _) => kinds.all(exact_number),
        (Family::Moment | Family::Time, _) => tick(kinds.source) == tick(kinds.target),
        (Family::Json | Family::Array, _) => false,
        _ => true,
    }
}

fn key_numbers(kinds: Sides<&Type>, loose: Sides<bool>, has_whole: bool) -> KeyNumbers {
    match () {
        () if has_whole || loose.all(|&loose| loose) => KeyNumbers::Exact,
        () if kinds.any(|kind| **kind == Type::Float32) => KeyNumbers::Single,
        () if kinds.any(|kind| is_float(kind)) => KeyNumbers::Double,
        () => KeyNumbers::Exact,
    }
}

fn is_float(kind: &Type) -> bool {
    matches!(kind, Type::Float32 | Type::Float64)
}

fn element(kind: &Type) -> &Type {
    match kind {
        Type::Array(inner) => element(inner),
        other => other,
    }
}

fn tick(kind: &Type) -> i64 {
    match *kind {
        Type::Date => NANOS_PER_DAY,
        Type::Time { digits } | Type::Timestamp { digits } | Type::Instant { digits } => {
            10i64.pow(9u32.saturating_sub(digits.into()))
        }
        _ => 1,
    }
}

fn describe(decider: &Type, as_stored: bool) -> &'static str {
    match family(decider) {
        _ if as_stored => AS_STORED,
        Family::Text => "as text",
        Family::Bits => "as bits",
        Family::Bytes => "as bytes",
        Family::Number => "as numbers",
        Family::Time => "as times of day",
        Family::Moment => "as dates and times",
        Family::Interval => "as intervals",
        Family::Uuid => "as UUIDs",
        Family::Array => "element by element",
        Family::Json => "as JSON documents",
    }
}
