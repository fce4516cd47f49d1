//! One description for a column that several sources have, perhaps in different types.

use rowproof_model::{Cause, Column, Error, Order, Result, Type};

/// `columns` holds each source's name and its column. Where their values are of different kinds the result is loose,
/// so that each value is read by the target's type.
pub(super) fn merge(columns: &[(&str, &Column)]) -> Result<Column> {
    let Some((&(first_source, first), rest)) = columns.split_first() else { return Ok(Column::default()) };
    let mut merged = first.clone();
    for &(source, column) in rest {
        let kind = widen(&merged.kind, &column.kind);
        let is_alike = kind.is_some() && merged.loose == column.loose;
        let reads_alike =
            (&merged.notation, merged.empty_is_null) == (&column.notation, column.empty_is_null);
        if !reads_alike
            || (is_structured(&merged.kind) || is_structured(&column.kind)) && !is_same(first, column)
        {
            let Column { name, declared, .. } = first;
            let message =
                format!("`{name}` is {declared} in `{first_source}` and {} in `{source}`", column.declared);
            let help = format!("convert it with --source-expression, or leave it out with --exclude {name}");
            return Err(Error::new(message).because(Cause::IncomparableColumn, &help));
        }
        let keeps_order = is_alike || matches!(kind, Some(Type::Integer { .. }));
        let is_canonical = keeps_order && merged.order.min(column.order) == Order::Canonical;
        merged.order = if is_canonical { Order::Canonical } else { Order::None };
        merged.loose |= !is_alike;
        merged.kind =
            kind.unwrap_or_else(|| std::cmp::max_by_key(column.kind.clone(), merged.kind.clone(), rank));
        merged.nullable |= column.nullable;
        merged.generated |= column.generated;
        merged.digest_forms =
            merged.digest_forms.iter().filter(|it| column.digest_forms.contains(it)).cloned().collect();
        merged.spelling.take_if(|spelling| Some(&*spelling) != column.spelling.as_ref());
    }
    if let Some((_, other)) = rest.iter().find(|(_, column)| !is_same(first, column)) {
        // No engine may take it for a column of its own, and copy its values or its type as they are.
        (merged.declared, merged.native) =
            (format!("{} or {}", first.declared, other.declared), String::new());
    }
    Ok(merged)
}

fn is_same(one: &Column, other: &Column) -> bool {
    (&one.kind, &one.declared, one.loose) == (&other.kind, &other.declared, other.loose)
}

/// Whether what its values mean depends on the declared type, which a loose column could not show.
fn is_structured(kind: &Type) -> bool {
    matches!(kind, Type::Bits | Type::Interval | Type::Array(_))
}

/// The type that holds the values of both, if they are values of one kind.
fn widen(one: &Type, other: &Type) -> Option<Type> {
    use Type::{Decimal, Enum, Float32, Float64, Instant, Integer, Text, Time, Timestamp};
    Some(match (one, other) {
        _ if one == other => one.clone(),
        (&Integer { min, max }, &Integer { min: low, max: high }) => {
            Integer { min: min.min(low), max: max.max(high) }
        }
        (Integer { .. } | Decimal { .. }, Integer { .. } | Decimal { .. }) => Decimal { limits: None },
        (Float32 | Float64, Float32 | Float64) => Float64,
        (&Text { padded, max_chars }, &Text { padded: also, max_chars: most }) => {
            Text { padded: padded && also, max_chars: max_chars.zip(most).map(|(one, other)| one.max(other)) }
        }
        (Text { .. } | Enum, Text { .. } | Enum) => Type::TEXT,
        (&Time { digits }, &Time { digits: more }) => Time { digits: digits.max(more) },
        (&Timestamp { digits }, &Timestamp { digits: more }) => Timestamp { digits: digits.max(more) },
        (&Instant { digits }, &Instant { digits: more }) => Instant { digits: digits.max(more) },
        _ => return None,
    })
}

/// Of two kinds, the one with the higher rank says more about what the other's values stand for.
fn rank(kind: &Type) -> u8 {
    match kind {
        Type::Other => 0,
        Type::Text { .. } | Type::Enum => 1,
        Type::Bytes | Type::Boolean | Type::Date => 2,
        Type::Integer { .. } => 3,
        _ => 4,
    }
}
