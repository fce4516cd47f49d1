//! Which columns may be hashed against which. Two that share a form hold equal values where their cells are equal.

use std::sync::Arc;

use rowproof_model::{Column, DigestForm, LOCAL_SCHEME, Portable, Type};

/// For two loose columns, whose values the plan reads in the same way on both sides.
const STORED: &str = "stored";

type Forms = Arc<[DigestForm]>;

/// The forms that were made for each kind of column, which thousands of columns may share.
#[derive(Default)]
pub(super) struct Offers(Vec<((Type, bool, Forms), Forms)>);

impl Offers {
    pub(super) fn add_to(&mut self, column: &mut Column) {
        let is_alike = |(kind, loose, own): &(Type, bool, Forms)| {
            *kind == column.kind
                && *loose == column.loose
                && (Arc::ptr_eq(own, &column.digest_forms) || *own == column.digest_forms)
        };
        if let Some((_, forms)) = self.0.iter().find(|(known, _)| is_alike(known)) {
            column.digest_forms = Arc::clone(forms);
            return;
        }
        let forms = with_ours(column);
        let own = std::mem::replace(&mut column.digest_forms, Arc::clone(&forms));
        self.0.push(((column.kind.clone(), column.loose, own), forms));
    }
}

/// Our forms cost more than an engine's own hashes, and less than the portable ones.
fn with_ours(column: &Column) -> Forms {
    let names = match (&column.kind, column.loose) {
        (kind, false) => vec![form_of(kind)],
        // Under any other hint the values are seldom stored as a strict column's are, so no block would clear.
        (kind @ (Type::Integer { .. } | Type::Text { .. }), true) => vec![STORED.to_owned(), form_of(kind)],
        (_, true) => vec![STORED.to_owned()],
    };
    let mut forms = column.digest_forms.to_vec();
    let at = forms.iter().position(|form| Portable::from_word(&form.scheme).is_some()).unwrap_or(forms.len());
    forms.splice(at..at, names.into_iter().map(|form| DigestForm { scheme: LOCAL_SCHEME.to_owned(), form }));
    forms.into()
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
