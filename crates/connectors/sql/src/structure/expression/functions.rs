//! The functions that every engine has, under whatever name.

use rowproof_model::structure::Term;

use super::Scope;
use super::normal::{concatenation, is_null};
use super::tree::{Node, native, word};
use crate::tokens::{Syntax, words};

/// Words for values, whose only argument, if any, is a precision.
const KEYWORDS: [(&str, &[&str]); 4] = [
    (
        Term::NOW,
        &["now", "current_timestamp", "localtimestamp", "transaction_timestamp", "getdate", "sysdatetime"],
    ),
    (Term::TODAY, &["current_date", "curdate"]),
    (Term::TIME_OF_DAY, &["current_time", "curtime", "localtime"]),
    (Term::NEW_UUID, &["gen_random_uuid", "uuid_generate_v4", "uuidv4", "uuid", "uuid_v4", "newid"]),
];

const FUNCTIONS: [(&str, &[&str]); 12] = [
    ("ABS", &["abs"]),
    ("CEIL", &["ceil", "ceiling"]),
    ("CHAR_LENGTH", &["char_length", "character_length", "length"]),
    ("COALESCE", &["coalesce", "ifnull"]),
    ("FLOOR", &["floor"]),
    ("LOWER", &["lower", "lcase"]),
    ("NULLIF", &["nullif"]),
    ("OCTET_LENGTH", &["octet_length"]),
    ("REPLACE", &["replace"]),
    ("ROUND", &["round"]),
    ("SUBSTR", &["substr", "substring"]),
    ("UPPER", &["upper", "ucase"]),
];

/// With a second argument, these differ from engine to engine.
const OF_ONE_ARGUMENT: [(&str, &[&str]); 3] =
    [("LTRIM", &["ltrim"]), ("RTRIM", &["rtrim"]), ("TRIM", &["trim", "btrim"])];

fn find(table: &[(&'static str, &[&str])], name: &str) -> Option<&'static str> {
    table.iter().find(|(_, names)| names.contains(&name)).map(|&(word, _)| word)
}

impl Scope<'_> {
    /// The fewest decimal places of a second to which `text` reads the clock, or casts a time. Its terms leave them out,
    /// since engines differ in what they need to be told.
    pub fn clock_digits(&self, text: &str) -> Option<u8> {
        let words = words(text, self.syntax);
        let digits = |(at, name): (usize, &&str)| {
            let name = name.to_ascii_lowercase();
            let is_clock = matches!(find(&KEYWORDS, &name), Some(Term::NOW | Term::TIME_OF_DAY));
            let given = match words.get(at + 1..at + 4) {
                Some(["(", digits, ")"]) if is_clock || name == "timestamp" || name == "time" => {
                    digits.parse::<u8>().ok()
                }
                _ => None,
            };
            given.or((is_clock && self.syntax == Syntax::MySql).then_some(0))
        };
        words.iter().enumerate().filter_map(digits).min()
    }

    pub(super) fn function(&self, name: &str, arguments: Vec<Node>) -> Node {
        let arguments = Vec::from_iter(arguments.into_iter().map(Node::bare));
        let is_mysql = self.syntax == Syntax::MySql;
        let name = if is_mysql && name == "length" { "octet_length" } else { name };
        let is_now = |node: &Node| *node == Node::Keyword(Term::NOW) || *node == Node::Text("now".to_owned());
        match (name, arguments.as_slice()) {
            (_, [] | [Node::Number(_)]) if find(&KEYWORDS, name).is_some() => {
                find(&KEYWORDS, name).map_or(Node::NULL, Node::Keyword)
            }
            ("datetime", [time]) if is_now(time) => Node::Keyword(Term::NOW),
            ("date", [time]) if is_now(time) => Node::Keyword(Term::TODAY),
            ("time", [time]) if is_now(time) => Node::Keyword(Term::TIME_OF_DAY),
            ("isnull", [operand]) => is_null(operand.clone()),
            ("mod", [left, right]) => self.binary("%", left.clone(), right.clone()),
            ("if" | "iif", [when, then, otherwise]) => {
                self.case(vec![(when.clone(), then.clone())], otherwise.clone())
            }
            // The other engines' function of this name passes over NULL.
            ("concat", _) if is_mysql => concatenation(arguments),
            _ => {
                let known =
                    find(&FUNCTIONS, name).or(find(&OF_ONE_ARGUMENT, name).filter(|_| arguments.len() == 1));
                Node::Call(
                    known.filter(|_| !arguments.is_empty()).map_or_else(|| native(name), word),
                    arguments,
                )
            }
        }
    }
}
