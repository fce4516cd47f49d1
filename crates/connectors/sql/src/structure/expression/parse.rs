//! The grammar that the engines' expressions share, by precedence climbing.

use super::constant::number;
use super::tree::{Node, native, word};
use super::{Scope, normal};
use crate::structure::definition::folded;
use crate::tokens::{Syntax, bracketed, is_name, is_number, string, unquoted};

/// Bounds the height of the tree, and so the stack.
const DEEPEST: usize = 100;

/// How tightly operators bind.
const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const OTHER: u8 = 5;
const SUM: u8 = 6;
const PRODUCT: u8 = 7;
const SIGN: u8 = 8;
const CAST: u8 = 9;

/// The words after the first that a type's name may have.
const IN_TYPES: [&str; 7] = ["varying", "precision", "with", "without", "time", "zone", "."];

/// `None` unless all of `words` are one expression.
pub(super) fn parse(scope: Scope<'_>, words: &[&str]) -> Option<Node> {
    let mut parser = Parser { scope, rest: words, depth: 0 };
    parser.expression(0).filter(|_| parser.rest.is_empty())
}

struct Parser<'a> {
    scope: Scope<'a>,
    rest: &'a [&'a str],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.rest.first().copied().unwrap_or_default()
    }

    fn take(&mut self) -> Option<&'a str> {
        let (&first, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(first)
    }

    fn skip(&mut self, expected: &str) -> bool {
        self.peek().eq_ignore_ascii_case(expected) && self.take().is_some()
    }

    fn expect(&mut self, expected: &str) -> Option<()> {
        self.skip(expected).then_some(())
    }

    /// As much as binds more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Option<Node> {
        let depth = self.depth;
        self.descend()?;
        let mut node = self.operand()?;
        while let Some(level) = self.next_level().filter(|&level| level > floor) {
            node = self.operation(node, level)?;
        }
        self.depth = depth;
        Some(node)
    }

    fn descend(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth < DEEPEST).then_some(())
    }

    fn next_level(&self) -> Option<u8> {
        Some(match self.peek().to_ascii_lowercase().as_str() {
            "or" => OR,
            "and" => AND,
            "=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">=" | "<=>" | "is" | "isnull" | "notnull"
            | "not" | "in" | "between" | "like" | "glob" | "regexp" => COMPARISON,
            "+" | "-" => SUM,
            "*" | "/" | "%" | "mod" | "div" => PRODUCT,
            "||" if self.scope.syntax == Syntax::Sqlite => SIGN,
            "::" | "collate" => CAST,
            symbol if symbol.starts_with(|c| "<>=~!@#%^&|?*-".contains(c)) => OTHER,
            _ => return None,
        })
    }

    fn operation(&mut self, left: Node, level: u8) -> Option<Node> {
        let operator = self.take()?.to_ascii_lowercase();
        if level <= AND {
            let mut operands = vec![left, self.expression(level)?];
            while self.skip(&operator) {
                operands.push(self.expression(level)?);
            }
            return Some(self.scope.junction(if level == OR { "OR" } else { "AND" }, operands));
        }
        self.descend()?;
        Some(match operator.as_str() {
            "::" => {
                let name = self.type_name()?;
                self.scope.cast(left, name)
            }
            "collate" => {
                let name = folded(self.take()?, self.scope.syntax);
                Node::Postfix(left.bare().into(), native(&format!("collate {name}")))
            }
            "isnull" => normal::is_null(left),
            "notnull" => self.scope.negation(normal::is_null(left)),
            "is" => self.is(left)?,
            "not" => {
                let positive =
                    if self.skip("null") { normal::is_null(left) } else { self.operation(left, level)? };
                self.scope.negation(positive)
            }
            "in" => {
                self.expect("(")?;
                let items = self.list(")")?;
                self.scope.among(left, items)
            }
            "between" => {
                let low = self.expression(level)?;
                self.expect("and")?;
                let high = self.expression(level)?;
                self.scope.between(left, low, high)?
            }
            _ => {
                let right = self.expression(level)?;
                self.scope.binary(&operator, left, right)
            }
        })
    }

    /// What follows IS.
    fn is(&mut self, left: Node) -> Option<Node> {
        let is_negated = self.skip("not");
        let test = if self.skip("null") {
            normal::is_null(left)
        } else if ["true", "false"].iter().any(|value| self.peek().eq_ignore_ascii_case(value)) {
            let operator = word(&format!("IS {}", self.take()?.to_ascii_uppercase()));
            Node::Postfix(self.scope.truth(left).into(), operator)
        } else {
            let is_distinct = self.skip("distinct") && self.skip("from");
            let right = self.expression(COMPARISON)?;
            let same = self.scope.binary("<=>", left, right);
            if is_distinct { self.scope.negation(same) } else { same }
        };
        Some(if is_negated { self.scope.negation(test) } else { test })
    }

    fn operand(&mut self) -> Option<Node> {
        let (syntax, token) = (self.scope.syntax, self.take()?);
        if let Some(text) = string(token, syntax) {
            return Some(Node::Text(text));
        }
        let lower = token.to_ascii_lowercase();
        Some(match lower.as_str() {
            "(" => match <[Node; 1]>::try_from(self.list(")")?) {
                Ok([one]) => one,
                Err(row) => Node::Call(native("row"), row),
            },
            "not" => {
                let operand = self.expression(NOT)?;
                self.scope.negation(operand)
            }
            "!" => {
                let operand = self.expression(SIGN)?;
                self.scope.negation(operand)
            }
            "+" => self.expression(SIGN)?,
            "-" => normal::negative(self.expression(SIGN)?),
            "~" => Node::Prefix(native("~"), self.expression(SIGN)?.into()),
            "null" => Node::NULL,
            "case" => self.case()?,
            "array" if self.skip("[") => Node::Array(self.list("]")?.into_iter().map(Node::bare).collect()),
            hex if hex.starts_with("0x") && syntax == Syntax::MySql => bytes(&hex[2..])?,
            _ if is_number(token) => number(token)?,
            _ if !is_name(token) => return None,
            _ if self.peek().starts_with('\'') => self.marked_string(&lower)?,
            // MySQL writes a character set before bytes too.
            _ if lower.starts_with('_') && self.peek().starts_with("0x") => bytes(&self.take()?[2..])?,
            _ => self.name(token)?,
        })
    }

    /// A string that follows a word: `x'ff'`, `_utf8mb4'a'`, `DATE '2024-03-01'`.
    fn marked_string(&mut self, mark: &str) -> Option<Node> {
        let text = string(self.take()?, self.scope.syntax)?;
        match mark {
            "x" => bytes(&text),
            "b" => Some(Node::Bits(text)),
            "n" | "date" | "time" | "timestamp" => Some(Node::Text(text)),
            _ => mark.starts_with('_').then_some(Node::Text(text)),
        }
    }

    /// A column, a call, or a word that stands for a value.
    fn name(&mut self, mut token: &'a str) -> Option<Node> {
        let syntax = self.scope.syntax;
        let mut name = folded(token, syntax);
        while self.skip(".") {
            token = self.take()?;
            name = format!("{name}.{}", folded(token, syntax));
        }
        if self.peek() == "(" {
            return self.call(&name);
        }
        Some(match self.scope.column_of(token) {
            Some(column) => Node::Column(column.name.clone()),
            // In SQLite, double quotes around what is no column's name make a string.
            None if syntax == Syntax::Sqlite && token.starts_with('"') => Node::Text(unquoted(token)),
            None if name == "true" || name == "false" => Node::number((name == "true").into()),
            None => self.scope.function(&name, Vec::new()),
        })
    }

    /// Arguments that have a grammar of their own, as EXTRACT's do, are kept word for word.
    fn call(&mut self, name: &str) -> Option<Node> {
        let (inside, rest) = bracketed(self.rest)?;
        self.rest = rest;
        let mut inner = Parser { scope: self.scope, rest: inside, depth: self.depth };
        let verbatim = || {
            let words = inside.iter().map(|word| self.scope.term(word)).collect();
            Node::Call(native(name), vec![Node::Verbatim(words)])
        };
        Some(inner.arguments(name).filter(|_| inner.rest.is_empty()).unwrap_or_else(verbatim))
    }

    fn arguments(&mut self, name: &str) -> Option<Node> {
        if name == "trim" && self.skip("both") {
            self.expect("from")?;
        }
        let mut arguments = Vec::new();
        while !self.rest.is_empty() && (arguments.is_empty() || self.skip(",")) {
            arguments.push(self.expression(0)?);
        }
        if name == "cast" && self.skip("as") {
            let words = std::mem::take(&mut self.rest).iter().map(|word| folded(word, self.scope.syntax));
            return Some(self.scope.cast(arguments.pop()?, Vec::from_iter(words).join(" ")));
        }
        // MySQL adds this by itself, where two character sets meet.
        if name == "convert" && self.skip("using") {
            return self.take().filter(|charset| *charset == "utf8mb4").and(arguments.pop());
        }
        Some(self.scope.function(name, arguments))
    }

    fn list(&mut self, end: &str) -> Option<Vec<Node>> {
        let mut items = Vec::new();
        while !self.skip(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.expression(0)?);
        }
        Some(items)
    }

    fn case(&mut self) -> Option<Node> {
        let subject = if self.peek().eq_ignore_ascii_case("when") { None } else { Some(self.expression(0)?) };
        let mut branches = Vec::new();
        while self.skip("when") {
            let mut when = self.expression(0)?;
            if let Some(subject) = &subject {
                when = self.scope.binary("=", normal::copy(subject)?, when);
            }
            self.expect("then")?;
            branches.push((when, self.expression(0)?));
        }
        let otherwise = if self.skip("else") { self.expression(0)? } else { Node::NULL };
        self.expect("end")?;
        Some(self.scope.case(branches, otherwise))
    }

    /// What follows `::`, with a space between its words.
    fn type_name(&mut self) -> Option<String> {
        let mut words = vec![self.take()?];
        loop {
            let next = self.peek();
            if next == "(" {
                let (modifiers, rest) = bracketed(self.rest)?;
                words.extend(["("].iter().chain(modifiers).chain(&[")"]));
                self.rest = rest;
            } else if IN_TYPES.contains(&next) || words.last() == Some(&".") {
                words.push(self.take()?);
            } else if let ["[", "]", rest @ ..] = self.rest {
                words.push("[]");
                self.rest = rest;
            } else {
                return Some(words.join(" "));
            }
        }
    }
}

fn bytes(hex: &str) -> Option<Node> {
    hex::decode(hex).ok().map(|bytes| Node::Bytes(hex::encode(bytes)))
}
