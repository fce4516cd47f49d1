//! A table's name as the user wrote it, where double quotes make a part exact.

use std::fmt;

use rowproof_model::TableName;

#[derive(Clone, Debug, PartialEq)]
pub struct Identifier {
    pub text: String,
    pub is_quoted: bool,
}

/// `name` or `schema.name`.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{}{table}", schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default())]
pub struct Name {
    pub schema: Option<Identifier>,
    pub table: Identifier,
}

impl Identifier {
    /// Quoted only if it has to be.
    pub fn of(text: &str) -> Identifier {
        let is_plain = text.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
        Identifier { text: text.to_owned(), is_quoted: !is_plain }
    }
}

impl Name {
    pub fn of(name: &TableName) -> Name {
        Name { schema: Some(Identifier::of(&name.schema)), table: Identifier::of(&name.name) }
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_quoted {
            write!(f, "\"{}\"", self.text.replace('"', "\"\""))
        } else {
            f.write_str(&self.text)
        }
    }
}
