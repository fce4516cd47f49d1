//! Defaults, checks, and the expressions of indexes and generated columns.

use serde::{Deserialize, Serialize};

/// Two expressions mean the same if their `terms` are equal, once columns are renamed, and either both are portable or
/// they are of one dialect. If they are of two dialects and one is not portable, nothing can be said.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expression {
    /// As the engine spells it.
    pub text: String,
    /// SQL in a normal form, which has no casts that change nothing, and one spelling for BETWEEN, IN, NOT and each
    /// function. Their order never depends on the names of columns.
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Term {
    /// A column of the same table.
    Column(String),
    /// In plain digits, without needless zeros. True is 1, and false is 0.
    Number(String),
    /// A string, without quotes or escapes. A time is `2024-03-01 18:00:00.5`, in UTC if it is an instant. JSON has no
    /// spaces.
    Text(String),
    /// In lower-case hexadecimal.
    Bytes(String),
    /// An operator, keyword, bracket or function that means the same in every engine.
    Word(String),
    /// One that only this dialect is known to have.
    Native(String),
}

impl Term {
    /// The `Word` for the current date and time, to any precision.
    pub const NOW: &str = "CURRENT_TIMESTAMP";
    pub const TODAY: &str = "CURRENT_DATE";
    pub const TIME_OF_DAY: &str = "CURRENT_TIME";
    /// The `Word` for a new UUID, of any version.
    pub const NEW_UUID: &str = "NEW_UUID";
}

impl Expression {
    /// Just the column `name`.
    pub fn of_column(name: &str) -> Self {
        Expression { text: name.to_owned(), terms: vec![Term::Column(name.to_owned())] }
    }

    /// The column's name, if it is just a column.
    pub fn as_column(&self) -> Option<&str> {
        match self.terms.as_slice() {
            [Term::Column(name)] => Some(name),
            _ => None,
        }
    }

    pub fn is_portable(&self) -> bool {
        !self.terms.iter().any(|term| matches!(term, Term::Native(_)))
    }

    /// The columns that it reads, each as often as it is named.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter_map(|term| match term {
            Term::Column(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// With each column called what `rename` says. If that changes any, `text` is left empty.
    pub fn renamed(&self, mut rename: impl FnMut(&str) -> String) -> Self {
        let terms: Vec<Term> = (self.terms.iter())
            .map(|term| match term {
                Term::Column(name) => Term::Column(rename(name)),
                other => other.clone(),
            })
            .collect();
        let text = if terms == self.terms { self.text.clone() } else { String::new() };
        Expression { text, terms }
    }
}
