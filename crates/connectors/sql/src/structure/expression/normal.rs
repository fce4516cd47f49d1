//! One form for each way of saying a thing. The engines rewrite what they are given, each in its own way: one turns
//! BETWEEN into two comparisons, and another moves NOT inwards. So all of that is done to all of them.

use rowproof_model::structure::{Term, Values};

use super::constant::compared_with;
use super::tree::{Node, native, word};
use super::{Scope, is_boolean};
use crate::tokens::Syntax;

/// Pairs of operators, each of which is the other's negation.
const OPPOSITES: [(&str, &str); 8] = [
    ("=", "<>"),
    ("<", ">="),
    (">", "<="),
    ("IN", "NOT IN"),
    ("LIKE", "NOT LIKE"),
    ("IS NULL", "IS NOT NULL"),
    ("IS TRUE", "IS NOT TRUE"),
    ("IS FALSE", "IS NOT FALSE"),
];

fn opposite(operator: &str) -> Option<Term> {
    let mut both_ways = OPPOSITES.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
    both_ways.find(|(one, _)| *one == operator).map(|(_, other)| word(other))
}

/// `None` for a large operand, since nested copies would grow without bound.
pub(super) fn copy(node: &Node) -> Option<Node> {
    const MOST_TERMS: usize = 64;
    (node.terms().len() <= MOST_TERMS).then(|| node.clone())
}

pub(super) fn is_null(operand: Node) -> Node {
    Node::Postfix(operand.bare().into(), word("IS NULL"))
}

pub(super) fn negative(operand: Node) -> Node {
    match operand {
        Node::Number(digits) if digits == "0" => Node::Number(digits),
        Node::Number(digits) => {
            Node::Number(digits.strip_prefix('-').map_or(format!("-{digits}"), str::to_owned))
        }
        Node::Widened(inner) => Node::Widened(negative(*inner).into()),
        other => Node::Prefix(word("-"), other.into()),
    }
}

/// The text of several operands, which is NULL if any is.
pub(super) fn concatenation(operands: Vec<Node>) -> Node {
    let parts = operands.into_iter().flat_map(|operand| match operand.bare() {
        Node::Call(function, parts) if function == word("CONCAT") => parts,
        other => vec![other],
    });
    Node::Call(word("CONCAT"), parts.collect())
}

impl Scope<'_> {
    /// `node` where a condition is due. A column on its own is compared with false.
    pub(super) fn truth(&self, node: Node) -> Node {
        match node.bare() {
            column @ Node::Column(_) => self.comparison("<>", column, Node::number(0)),
            other => other,
        }
    }

    pub(super) fn negation(&self, node: Node) -> Node {
        let node = self.truth(node);
        match node {
            Node::Infix(Term::Word(operator), operands) if operator == "AND" || operator == "OR" => {
                let each = operands.into_iter().map(|operand| self.negation(operand)).collect();
                self.junction(if operator == "AND" { "OR" } else { "AND" }, each)
            }
            Node::Infix(Term::Word(operator), operands) => {
                match (opposite(&operator), <[Node; 2]>::try_from(operands)) {
                    (Some(Term::Word(other)), Ok([left, right])) => self.comparison(&other, left, right),
                    (_, operands) => {
                        let operands = operands.map_or_else(|all| all, Vec::from);
                        Node::Prefix(word("NOT"), Node::Infix(Term::Word(operator), operands).into())
                    }
                }
            }
            Node::Postfix(operand, Term::Word(operator)) => Node::Postfix(
                operand,
                opposite(&operator).unwrap_or_else(|| native(&format!("not {operator}"))),
            ),
            Node::Prefix(operator, operand) if operator == word("NOT") => *operand,
            other => Node::Prefix(word("NOT"), other.into()),
        }
    }

    /// AND or OR. `x = 1 OR x = 2` becomes a list, as does `x <> 1 AND x <> 2`.
    pub(super) fn junction(&self, operator: &str, operands: Vec<Node>) -> Node {
        let (single, several) = if operator == "OR" { ("=", "IN") } else { ("<>", "NOT IN") };
        let flat = operands.into_iter().flat_map(|operand| match self.truth(operand) {
            Node::Infix(inner, operands) if inner == word(operator) => operands,
            other => vec![other],
        });
        let flat = Vec::from_iter(flat);
        let listed = flat.iter().map(|operand| match operand.as_infix()? {
            (test, [subject, Node::List(items)]) if test == several => Some((subject, items.as_slice())),
            (test, [subject, item]) if test == single && item.is_constant() => {
                Some((subject, std::slice::from_ref(item)))
            }
            _ => None,
        });
        match listed.collect::<Option<Vec<_>>>().as_deref() {
            Some(all @ [(subject, _), ..]) if all.iter().all(|(each, _)| each == subject) => {
                let items = all.iter().flat_map(|(_, items)| items.iter().cloned()).collect();
                let among = self.among((*subject).clone(), items);
                if operator == "OR" { among } else { self.negation(among) }
            }
            _ => Node::Infix(word(operator), flat),
        }
    }

    pub(super) fn among(&self, subject: Node, items: Vec<Node>) -> Node {
        let subject = subject.bare();
        let column = self.column_at(&subject);
        let mut items = Vec::from_iter(items.into_iter().map(|item| compared_with(column, item)));
        // PostgreSQL makes a list only of constants.
        if !items.iter().all(Node::is_constant) && items.len() > 1 && copy(&subject).is_some() {
            let each = items.into_iter().map(|item| self.comparison("=", subject.clone(), item));
            return Node::Infix(word("OR"), each.collect());
        }
        if items.iter().all(Node::is_constant) {
            items.sort();
            items.dedup();
        }
        match <[Node; 1]>::try_from(items) {
            Ok([item]) => self.comparison("=", subject, item),
            Err(items) => Node::Infix(word("IN"), vec![subject, Node::List(items)]),
        }
    }

    pub(super) fn between(&self, subject: Node, low: Node, high: Node) -> Option<Node> {
        let bounds = vec![self.comparison(">=", copy(&subject)?, low), self.comparison("<=", subject, high)];
        Some(self.junction("AND", bounds))
    }

    /// `operator` is in lower case.
    pub(super) fn binary(&self, operator: &str, left: Node, right: Node) -> Node {
        let infix =
            |operator, left: Node, right: Node| Node::Infix(operator, vec![left.bare(), right.bare()]);
        match (operator, right) {
            ("=", Node::Call(any, list)) if any == native("any") && matches!(list[..], [Node::Array(_)]) => {
                self.among(left, elements(list))
            }
            ("<>", Node::Call(all, list)) if all == native("all") && matches!(list[..], [Node::Array(_)]) => {
                self.negation(self.among(left, elements(list)))
            }
            ("=" | "==", right) => self.comparison("=", left, right),
            ("<>" | "!=", right) => self.comparison("<>", left, right),
            ("<" | "<=" | ">" | ">=", right) => self.comparison(operator, left, right),
            ("like" | "~~", right) => infix(word("LIKE"), left, right),
            ("!~~", right) => infix(word("NOT LIKE"), left, right),
            ("+" | "-" | "*" | "%", right) => infix(word(operator), left, right),
            ("mod", right) => infix(word("%"), left, right),
            ("||", right) => concatenation(vec![left, right]),
            // Some engines drop the remainder of two integers, and others do not.
            ("/", right) => Node::Infix(native("/"), vec![left, right]),
            (_, right) => infix(native(operator), left, right),
        }
    }

    /// A constant comes second, and otherwise the lesser comes first.
    fn comparison(&self, operator: &str, left: Node, right: Node) -> Node {
        let (left, right) = (left.bare(), right.bare());
        let mirrored = match operator {
            "<" => Some(">"),
            "<=" => Some(">="),
            ">" => Some("<"),
            ">=" => Some("<="),
            "=" | "<>" => Some(operator),
            _ => None,
        };
        let is_backwards = !right.is_constant() && (left.is_constant() || operator.starts_with('>'));
        let (operator, left, right) = match mirrored {
            Some(mirrored) if is_backwards => (mirrored, right, left),
            Some(_) => (operator, left, right),
            None => return Node::Infix(word(operator), vec![left, right]),
        };
        let column = self.column_at(&left);
        let right = compared_with(column, right);
        let other_truth = [0, 1].into_iter().find(|&value| right == Node::number(1 - value));
        match other_truth.filter(|_| operator == "<>" && column.is_some_and(is_boolean)) {
            Some(value) => Node::Infix(word("="), vec![left, Node::number(value)]),
            None => Node::Infix(word(operator), vec![left, right]),
        }
    }

    pub(super) fn case(&self, branches: Vec<(Node, Node)>, otherwise: Node) -> Node {
        let each = branches.into_iter().map(|(when, then)| (self.truth(when), then.bare()));
        Node::Case(each.collect(), otherwise.bare().into())
    }

    /// PostgreSQL writes out each conversion that the others leave unsaid. Those that change no value are dropped.
    pub(super) fn cast(&self, operand: Node, name: String) -> Node {
        let is_text = ["text", "character varying", "bpchar", "citext"].contains(&name.as_str());
        let is_wide = ["numeric", "double precision", "bigint"].contains(&name.as_str());
        let is_number = is_wide || ["integer", "smallint", "real"].contains(&name.as_str());
        let is_timestamp = name.starts_with("timestamp");
        let is_constant_array = matches!(&operand, Node::Array(items) if items.iter().all(Node::is_constant));
        let column = self.column_at(&operand).filter(|column| !column.kind.is_array);
        let values = column.map(|column| &column.kind.values);
        match operand {
            Node::Keyword(Term::NOW) if name == "date" => Node::Keyword(Term::TODAY),
            operand if self.syntax != Syntax::Postgres => Node::Cast(operand.into(), name),
            Node::Text(text) if is_number => {
                let number = super::constant::number(&text).unwrap_or(Node::Text(text));
                self.cast_number(number, &name)
            }
            number @ (Node::Number(_) | Node::Widened(_)) if is_wide => self.cast_number(number, &name),
            Node::Text(text) if name == "bytea" => text
                .strip_prefix("\\x")
                .map_or_else(|| Node::Text(text.clone()), |hex| Node::Bytes(hex.to_owned())),
            Node::Text(text) if name.starts_with("bit") || name == "\"bit\"" => Node::Bits(text),
            Node::Text(text) if name == "regclass" => {
                Node::Text(crate::structure::definition::normal(&text, self.syntax, self.schema))
            }
            // A span of time or an array is not the text that spells it.
            text @ Node::Text(_) if !name.starts_with("interval") && !name.ends_with("[]") => text,
            Node::Keyword(keyword) if keyword == "NULL" || is_timestamp => Node::Keyword(keyword),
            uuid @ Node::Keyword(Term::NEW_UUID) if is_text => uuid,
            array if is_constant_array => array,
            text if is_text && (matches!(values, Some(Values::Text { .. })) || gives_text(&text)) => text,
            date if is_timestamp && values == Some(&Values::Date) => date,
            number if is_wide && self.is_exact(&number, name == "bigint") => Node::Widened(number.into()),
            other => Node::Cast(other.into(), name),
        }
    }

    fn cast_number(&self, number: Node, name: &str) -> Node {
        match number {
            Node::Number(digits) if digits.contains('.') && name == "bigint" => {
                Node::Cast(Node::Number(digits).into(), name.to_owned())
            }
            Node::Number(digits) if !digits.contains('.') && !name.contains("int") => {
                Node::Widened(Node::Number(digits).into())
            }
            other => other,
        }
    }

    /// Whether `node` is a number that a cast to a wide type keeps.
    fn is_exact(&self, node: &Node, must_be_whole: bool) -> bool {
        match node {
            Node::Number(digits) => !must_be_whole || !digits.contains('.'),
            Node::Widened(inner) => self.is_exact(inner, must_be_whole),
            Node::Column(name) => self.column(name).is_some_and(|column| match column.kind.values {
                Values::Integer { .. } => true,
                Values::Decimal { .. } | Values::Float { .. } => !must_be_whole,
                _ => false,
            }),
            Node::Infix(Term::Word(operator), operands) | Node::Call(Term::Word(operator), operands) => {
                operator.ends_with("_LENGTH")
                    || ["+", "-", "*", "%", "ABS", "COALESCE", "NULLIF"].contains(&operator.as_str())
                        && operands.iter().all(|operand| self.is_exact(operand, must_be_whole))
            }
            _ => false,
        }
    }
}

/// PostgreSQL casts the result of these to text, if their operands are of another type of text.
fn gives_text(node: &Node) -> bool {
    let is_text = |node: &Node| matches!(node, Node::Text(_));
    match node {
        Node::Call(Term::Word(function), arguments) => {
            ["COALESCE", "NULLIF"].contains(&function.as_str()) && arguments.iter().any(is_text)
        }
        Node::Case(branches, otherwise) => {
            is_text(otherwise) || branches.iter().any(|(_, then)| is_text(then))
        }
        _ => false,
    }
}

fn elements(mut arguments: Vec<Node>) -> Vec<Node> {
    match arguments.pop() {
        Some(Node::Array(items)) => items,
        other => Vec::from_iter(other),
    }
}
