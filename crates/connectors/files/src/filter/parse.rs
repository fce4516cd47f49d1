//! The grammar of a filter.

use rowproof_model::{Error, Result};
use rowproof_sql::tokens::{Syntax, is_name, is_number, string, unquoted, words};

use super::bind::{Binder, Literal, Operand, Term};
use super::condition::{Condition, Operator};

/// Bounds the height of the tree, and so the stack.
const DEEPEST: usize = 64;
/// It takes a name in any engine's quotes, and gives a backslash no meaning.
const SYNTAX: Syntax = Syntax::Sqlite;
/// These are not names, unless they are quoted.
const RESERVED: [&str; 13] = [
    "and",
    "or",
    "not",
    "in",
    "is",
    "between",
    "case",
    "select",
    "exists",
    "interval",
    "current_date",
    "current_time",
    "current_timestamp",
];

pub(super) fn condition(sql: &str, binder: &mut Binder<'_>) -> Result<Condition> {
    let words = words(sql, SYNTAX);
    let mut parser = Parser { rest: &words, binder, depth: 0 };
    let condition = parser.any()?;
    if parser.rest.is_empty() { Ok(condition) } else { Err(parser.unexpected()) }
}

struct Parser<'a, 'b> {
    rest: &'a [&'a str],
    binder: &'a mut Binder<'b>,
    depth: usize,
}

impl Parser<'_, '_> {
    fn skip(&mut self, word: &str) -> bool {
        let rest = self.rest.split_first().filter(|(first, _)| first.eq_ignore_ascii_case(word));
        rest.map(|(_, rest)| self.rest = rest).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.skip(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        let error = match self.rest.first() {
            Some(word) => Error::new(format!("a file's filter cannot have `{word}` there"))
                .quoting("a file cannot run this filter"),
            None => Error::new("the filter ends too soon"),
        };
        error.with_help(
            "a file takes columns, literals, =, <>, <, <=, >, >=, BETWEEN, IN, IS NULL, AND, OR and NOT; give \
             other SQL to a database's side alone, with --source-where or --target-where",
        )
    }

    fn any(&mut self) -> Result<Condition> {
        self.several("or", Self::all).map(Condition::any)
    }

    fn all(&mut self) -> Result<Condition> {
        self.several("and", Self::negation).map(Condition::all)
    }

    fn several<T>(&mut self, between: &str, one: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.skip(between) {
            all.push(one(self)?);
        }
        Ok(all)
    }

    fn negation(&mut self) -> Result<Condition> {
        if self.depth == DEEPEST {
            return Err(
                Error::new("the filter is nested too deeply").with_help("write it with fewer brackets")
            );
        }
        self.depth += 1;
        let condition = if self.skip("not") { self.negation()?.negated(true) } else { self.predicate()? };
        self.depth -= 1;
        Ok(condition)
    }

    fn predicate(&mut self) -> Result<Condition> {
        if self.skip("(") {
            let inner = self.any()?;
            self.expect(")")?;
            return if self.skip("is") { self.truth_test(|_| Ok(inner)) } else { Ok(inner) };
        }
        let left = self.operand()?;
        if self.skip("is") {
            let before = self.rest;
            let is_negated = self.skip("not");
            if self.skip("null") {
                return Ok(self.binder.is_null(&left).negated(is_negated));
            }
            self.rest = before;
            return self.truth_test(|binder| binder.truth(&left));
        }
        if let Some((word, rest)) = self.rest.split_first()
            && let Some(operator) = Operator::of(word)
        {
            self.rest = rest;
            let right = self.operand()?;
            return self.binder.compare(&left, operator, &right);
        }
        let is_negated = self.skip("not");
        let condition = if self.skip("in") {
            self.expect("(")?;
            let list = self.several(",", Self::operand)?;
            self.expect(")")?;
            self.binder.among(&left, &list)?
        } else if self.skip("between") {
            let low = self.operand()?;
            self.expect("and")?;
            let high = self.operand()?;
            Condition::all(vec![
                self.binder.compare(&left, Operator::AT_LEAST, &low)?,
                self.binder.compare(&left, Operator::AT_MOST, &high)?,
            ])
        } else if !is_negated && self.rest.first().is_none_or(|word| is_junction(word)) {
            self.binder.truth(&left)?
        } else {
            return Err(self.unexpected());
        };
        Ok(condition.negated(is_negated))
    }

    /// What follows IS: `[NOT] TRUE` or `[NOT] FALSE`.
    fn truth_test(&mut self, tested: impl FnOnce(&mut Binder<'_>) -> Result<Condition>) -> Result<Condition> {
        let is_negated = self.skip("not");
        let is_false = self.skip("false");
        if !is_false {
            self.expect("true")?;
        }
        Ok(Condition::IsTrue(Box::new(tested(self.binder)?.negated(is_false))).negated(is_negated))
    }

    fn operand(&mut self) -> Result<Operand> {
        let is =
            |word: &str, keywords: &[&str]| keywords.iter().any(|known| word.eq_ignore_ascii_case(known));
        let (term, rest) = match *self.rest {
            [sign @ ("-" | "+"), digits, ref rest @ ..] if is_number(digits) => {
                (Term::Literal(Literal::Number(format!("{sign}{digits}"))), rest)
            }
            [digits, ref rest @ ..] if is_number(digits) => {
                (Term::Literal(Literal::Number(digits.to_owned())), rest)
            }
            [word, ref rest @ ..] if is(word, &["true", "false"]) => {
                (Term::Literal(Literal::Number(u8::from(is(word, &["true"])).to_string())), rest)
            }
            [word, ref rest @ ..] if is(word, &["null"]) => (Term::Null, rest),
            [word, ref rest @ ..] if let Some(text) = text(word) => {
                (Term::Literal(Literal::Text(text)), rest)
            }
            [kind, word, ref rest @ ..]
                if is(kind, &["date", "timestamp", "time"])
                    && let Some(text) = text(word) =>
            {
                let literal = match () {
                    () if is(kind, &["date"]) => Literal::Date(text),
                    () if is(kind, &["time"]) => Literal::Time(text),
                    () => Literal::Timestamp(text),
                };
                (Term::Literal(literal), rest)
            }
            [name, ref rest @ ..] if is_name(name) && !is(name, &RESERVED) && rest.first() != Some(&"(") => {
                (Term::Column(self.binder.find(&unquoted(name))?), rest)
            }
            _ => return Err(self.unexpected()),
        };
        self.rest = rest;
        let by_bytes = self.skip("collate");
        if by_bytes
            && !["\"C\"", "binary", "utf8mb4_0900_bin", "utf8mb4_nopad_bin"]
                .iter()
                .any(|name| self.skip(name))
        {
            return Err(self.unexpected().with_help(
                "a file has only the collation of bytes: \"C\", binary, utf8mb4_0900_bin or utf8mb4_nopad_bin",
            ));
        }
        Ok(Operand { term, by_bytes })
    }
}

fn is_junction(word: &str) -> bool {
    ["and", "or", ")"].iter().any(|junction| word.eq_ignore_ascii_case(junction))
}

/// `None` also for a string that is never closed.
fn text(word: &str) -> Option<String> {
    string(word, SYNTAX).filter(|_| word.matches('\'').count().is_multiple_of(2))
}
