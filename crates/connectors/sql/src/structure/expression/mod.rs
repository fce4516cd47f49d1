//! From an engine's text for a default, a check or a computed value to its terms.
//!
//! `parse` builds a tree, through the constructors in `normal`, which give each meaning one form. Text that does not
//! parse is kept word for word, and so can still be compared within its engine.

mod constant;
mod functions;
mod normal;
mod parse;
mod tree;

use rowproof_model::structure::{Collation, Column, Expression, Term, Values};

use self::tree::Node;
use super::definition;
use crate::tokens::{Syntax, is_name, is_same_name, unquoted, words};

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub syntax: Syntax,
    /// The table's. It is left off the names in it.
    pub schema: &'a str,
    pub columns: &'a [Column],
}

impl Scope<'_> {
    pub fn value(&self, text: &str) -> Expression {
        self.read(text, Node::bare)
    }

    pub fn condition(&self, text: &str) -> Expression {
        self.read(text, |node| self.truth(node))
    }

    /// What `column` is set to. `None` for NULL.
    pub fn default_of(&self, column: &Column, text: &str) -> Option<Expression> {
        let default = self.read(text, |node| constant::stored_in(column, node));
        (!default.terms.is_empty() && default.terms != Node::NULL.terms()).then_some(default)
    }

    /// That of the first column that `value` reads, if it is a function that makes text from text.
    pub fn collation_of_text(&self, value: &Expression) -> Collation {
        let keeps =
            ["COALESCE", "CONCAT", "LOWER", "LTRIM", "NULLIF", "REPLACE", "RTRIM", "SUBSTR", "TRIM", "UPPER"];
        let is_text =
            matches!(value.terms.first(), Some(Term::Word(function)) if keeps.contains(&function.as_str()));
        let first = value.columns().next().filter(|_| is_text).and_then(|name| self.column(name));
        first.map(|column| column.collation.clone()).unwrap_or_default()
    }

    fn read(&self, text: &str, finish: impl FnOnce(Node) -> Node) -> Expression {
        let words = definition::unqualified(&words(text, self.syntax), self.syntax, self.schema);
        let word_for_word = || words.iter().map(|word| self.term(word)).collect();
        let terms = parse::parse(*self, &words).map_or_else(word_for_word, |node| finish(node).terms());
        Expression { text: text.trim().to_owned(), terms }
    }

    fn term(&self, word: &str) -> Term {
        let native = || Term::Native(definition::folded(word, self.syntax));
        self.column_of(word).map_or_else(native, |column| Term::Column(column.name.clone()))
    }

    /// The column that a word names.
    fn column_of(&self, word: &str) -> Option<&Column> {
        let name = is_name(word).then(|| unquoted(word))?;
        // PostgreSQL writes a name as it is, and a keyword in capitals.
        let folded = || self.columns.iter().find(|column| is_same_name(&column.name, &name));
        self.column(&name).or_else(|| (self.syntax != Syntax::Postgres).then(folded).flatten())
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The column that `node` is.
    fn column_at(&self, node: &Node) -> Option<&Column> {
        if let Node::Column(name) = node { self.column(name) } else { None }
    }
}

fn is_boolean(column: &Column) -> bool {
    !column.kind.is_array
        && matches!(column.kind.values, Values::Boolean | Values::Integer { is_flag: true, .. })
}
