//! The SQL of MySQL and MariaDB that both their own connector and ODBC's need.

pub mod charset;
pub mod grants;
pub mod hazards;
pub mod listing;
mod sequences;
mod types;

use std::fmt::Write;

use rowproof_model::TableName;

use crate::enclose;

pub use sequences::{cached_values, drawn_from};
pub use types::{is_geometry, kind, labels, notation};

pub fn quote(name: &str) -> String {
    enclose(name, '`')
}

pub fn qualified(name: &TableName) -> String {
    format!("{}.{}", quote(&name.schema), quote(&name.name))
}

/// A string constant under the session's `sql_mode`. It is on one line, and is written
/// without the characters that clients drop or stop at.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('\'');
    for c in text.chars() {
        match c {
            '\'' => quoted.push_str("''"),
            '\\' => quoted.push_str("\\\\"),
            '\0' => quoted.push_str("\\0"),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\u{1a}' => quoted.push_str("\\Z"),
            _ => quoted.push(c),
        }
    }
    quoted.push('\'');
    quoted
}

/// The catalog cannot even compare a name that has a character beyond the Basic Multilingual Plane.
pub fn is_possible_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| ('\u{1}'..='\u{FFFF}').contains(&c))
}

/// As `[1,0.25]`, with every digit that tells one float from the next. The server's own text has only six.
pub fn vector<'a>(bytes: &[u8], text: &'a mut String) -> Option<&'a str> {
    let (elements, []) = bytes.as_chunks() else { return None };
    text.clear();
    text.push('[');
    for (at, &element) in elements.iter().enumerate() {
        write!(text, "{}{}", if at == 0 { "" } else { "," }, f32::from_le_bytes(element)).ok()?;
    }
    text.push(']');
    Some(text)
}
