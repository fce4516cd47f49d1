//! Which columns may be hashed against which. Two that share a form hold equal values where their cells are equal.

use rowproof_model::{Column, DigestForm, LOCAL_SCHEME, Portable, Type};

/// For two loose columns, whose values the plan reads in the same way on both sides.
const STORED: &str = "stored";

/// Adds our forms, which cost more than an engine's own hashes and less than the portable ones.
pub(super) fn offer(column: &mut Column) {
    let names = match (&column.kind, column.loose) {
        (kind, false) => vec![form_of(kind)],
        // Under any other hint the values are seldom stored as a strict column's are, so no block would clear.
        (kind @ (Type::Integer { .. } | Type::Text { .. }), true) => vec![STORED.to_owned(), form_of(kind)],
        (_, true) => vec![STORED.to_owned()],
    };
    let forms = &mut column.digest_forms;
    let at = forms.iter().position(|form| Portable::from_word(&form.scheme).is_some()).unwrap_or(forms.len());
    forms.splice(at..at, names.into_iter().map(|form| DigestForm { scheme: LOCAL_SCHEME.to_owned(), form }));
}

fn form_of(kind: &Type) -> String {
    let name = match kind {
        Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } => "number",
        Type::Float32 => "float32",
        Type::Float64 => "float64",
        Type::Text { .. } | Type::Enum | Type::Other => "text",
        Type::Bytes => "bytes",
        Type::Bits => "bits",
        Type::Date => "date",
        Type::Time { .. } => "time",
        Type::Timestamp { .. } | Type::Instant { .. } => "datetime",
        Type::Interval => "interval",
        Type::Uuid => "uuid",
        Type::Json => "json",
        // Elements are hashed as they are, and never respelled.
        Type::Array(element) if **element == Type::Boolean => "array(boolean)",
        Type::Array(element) if matches!(**element, Type::Instant { .. }) => "array(instant)",
        Type::Array(element) => return format!("array({})", form_of(element)),
    };
    name.to_owned()
}

/// Whether the column's values must be respelled to hash as those of the other types in its form do.
pub(super) fn is_respelled(column: &Column) -> bool {
    !column.loose && matches!(column.kind, Type::Boolean | Type::Instant { .. })
}
