//! Which columns may be hashed against which. Two that share a form hold equal values where their cells are equal.

use std::sync::Arc;

use rowproof_model::{Column, DigestForm, LOCAL_SCHEME, Portable, Type};

/// For two loose columns, whose values the plan reads in the same way on both sides.
const STORED: &str = "stored";

type Forms = Arc<[DigestForm]>;
/// A column's type, whether it is loose, whether its values are usually of that type, and its own forms.
type Kind = (Type, bool, bool, Forms);

/// The forms that were made for each kind of column, which thousands of columns may share.
#[derive(Default)]
pub(super) struct Offers(Vec<(Kind, Forms)>);

impl Offers {
    pub(super) fn add_to(&mut self, column: &mut Column, is_in_file: bool) {
        let is_typical = !column.loose || is_usually_of(&column.kind, is_in_file);
        let is_alike = |(kind, loose, typical, own): &Kind| {
            *kind == column.kind
                && (*loose, *typical) == (column.loose, is_typical)
                && (Arc::ptr_eq(own, &column.digest_forms) || *own == column.digest_forms)
        };
        if let Some((_, forms)) = self.0.iter().find(|(known, _)| is_alike(known)) {
            column.digest_forms = Arc::clone(forms);
            return;
        }
        let forms = with_ours(column, is_typical);
        let own = std::mem::replace(&mut column.digest_forms, Arc::clone(&forms));
        self.0.push(((column.kind.clone(), column.loose, is_typical, own), forms));
    }
}

/// Our forms cost more than an engine's own hashes, and less than the portable ones.
fn with_ours(column: &Column, is_typical: bool) -> Forms {
    let names = match (&column.kind, column.loose) {
        (kind, false) => vec![form_of(kind)],
        (kind, true) if is_typical => vec![STORED.to_owned(), form_of(kind)],
        (_, true) => vec![STORED.to_owned()],
    };
    let mut forms = column.digest_forms.to_vec();
    let at = forms.iter().position(|form| Portable::from_word(&form.scheme).is_some()).unwrap_or(forms.len());
    forms.splice(at..at, names.into_iter().map(|form| DigestForm { scheme: LOCAL_SCHEME.to_owned(), form }));
    forms.into()
}

/// Whether a loose column's values are mostly stored as a strict column's are. If not, no block would clear.
fn is_usually_of(kind: &Type, is_in_file: bool) -> bool {
    match kind {
        Type::Integer { .. } | Type::Text { .. } => true,
        // A file's reader parses its text as these types, and leaves the others to the comparison.
        Type::Boolean
        | Type::Decimal { .. }
        | Type::Float64
        | Type::Bytes
        | Type::Date
        | Type::Time { .. }
        | Type::Timestamp { .. }
        | Type::Instant { .. } => is_in_file,
        _ => false,
    }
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

/// Whether the column's values must be respelled to hash as those of the other types in `form` do.
pub(super) fn is_respelled(column: &Column, form: &str) -> bool {
    form != STORED && matches!(column.kind, Type::Boolean | Type::Instant { .. })
}
