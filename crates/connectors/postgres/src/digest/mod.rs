//! Hashing rows in SQL: on the server's own hash functions where both sides have them, else by a portable scheme.

mod native;
mod portable;
pub mod strides;

use rowproof_model::{Column, DigestForm, Error, Hashing, Portable, Result, Table};
use rowproof_sql::column;

pub use self::native::scheme_sql as native_scheme_sql;
use super::client::Announced;
use super::dialect::{as_text, operand, output};
use super::types::{Base, Native};

/// `native_scheme` is what [`native_scheme_sql`] gave.
pub fn forms(server: &Announced, native_scheme: Option<&str>, column: &Column) -> Vec<DigestForm> {
    let named = |scheme: &str, form| DigestForm { scheme: scheme.to_owned(), form };
    let mut forms = Vec::new();
    if let Some(scheme) = native_scheme {
        forms.extend(native::forms(server, column, 0).into_iter().map(|(form, _)| named(scheme, form)));
    }
    let tokens = portable::forms(server, column);
    for scheme in portable::schemes(server) {
        forms.extend(tokens.iter().map(|(form, _)| named(scheme.word(), form.clone())));
    }
    forms
}

/// A `bigint`, whose sum the server takes in 128 bits.
pub fn row_hash(server: &Announced, table: &Table, hashing: &Hashing) -> Result<String> {
    // A NULL in a column that was described as NOT NULL makes the hash NULL, which `sum` would pass over.
    // Such a row must make its block differ.
    Ok(format!("coalesce({}, (random() * 9e18)::int8)", hash(server, table, hashing, 64)?))
}

pub fn block(server: &Announced, table: &Table, key: &Hashing, count: u32) -> Result<String> {
    Ok(format!("{} & {}", hash(server, table, key, 32)?, count.saturating_sub(1)))
}

fn hash(server: &Announced, table: &Table, hashing: &Hashing, portable_bits: u32) -> Result<String> {
    let salt = hashing.salt;
    Ok(if let Some(scheme) = Portable::from_word(&hashing.scheme) {
        let tokens = chosen(table, hashing, |column| portable::forms(server, column))?;
        portable::hash(server, scheme, salt, tokens, portable_bits)
    } else {
        native::hash(salt, &chosen(table, hashing, |column| native::forms(server, column, salt))?)
    })
}

/// For each hashed column, what its form stands for.
fn chosen<T>(
    table: &Table,
    hashing: &Hashing,
    forms: impl Fn(&Column) -> Vec<(String, T)>,
) -> Result<Vec<T>> {
    let each = hashing.columns.iter().map(|hashed| {
        let column = column(table, hashed.column)?;
        let offered = column.digest_forms.iter().any(|offer| offer.scheme == hashing.scheme);
        let found = forms(column).into_iter().find(|(form, _)| offered && *form == hashed.form);
        found.map(|(_, meaning)| meaning).ok_or_else(|| {
            Error::new(format!("the server cannot hash `{}` as {}", column.name, hashed.form))
                .with_help("use --method stream")
        })
    });
    each.collect()
}

/// For any column: a name for its family of types, and a text that within the family is equal for equal
/// values only. Unlike the server's hashes of arrays and documents, it inherits no element's blind spots.
fn family_and_text(column: &Column) -> (String, String) {
    let (name, Native { base, array, .. }) = (operand(column), Native::of(column));
    let family = match base {
        Base::Int2 | Base::Int4 | Base::Int8 | Base::Oid | Base::Numeric | Base::Money => Base::Numeric,
        Base::Padded | Base::Textual | Base::Enum | Base::Inet | Base::Other => Base::Text,
        _ => base,
    };
    let text = match (base, array) {
        (_, false) => as_text(column),
        (Base::Padded, true) => format!("{name}::text[]::text"),
        (Base::Numeric | Base::Money, true) => without_trailing_zeros(&format!("{}::text", output(column))),
        (_, true) => format!("{}::text", output(column)),
    };
    (format!("{family:?}{}", if array { "[]" } else { "" }).to_lowercase(), text)
}

/// For the text of one number, or of an array of them.
fn without_trailing_zeros(text: &str) -> String {
    format!(r"regexp_replace({text}, E'(\\.\\d*[1-9])0+\\M|\\.0+\\M', E'\\1', 'g')")
}
