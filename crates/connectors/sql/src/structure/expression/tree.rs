//! An expression as a tree, and the terms that spell it.

use rowproof_model::structure::Term;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Node {
    Column(String),
    Number(String),
    Text(String),
    Bytes(String),
    /// Ones and zeros.
    Bits(String),
    /// NULL, or one of the model's words for the time.
    Keyword(&'static str),
    /// An operator between two or more operands.
    Infix(Term, Vec<Node>),
    /// An operator and its one operand: `NOT x`, `x IS NULL`.
    Prefix(Term, Box<Node>),
    Postfix(Box<Node>, Term),
    Call(Term, Vec<Node>),
    /// The operand of IN stands apart from this, in an `Infix`.
    List(Vec<Node>),
    Array(Vec<Node>),
    /// Each condition with its value, and the value otherwise.
    Case(Vec<(Node, Node)>, Box<Node>),
    Cast(Box<Node>, String),
    /// A cast that keeps the value, and so matters only to a division: `qty::numeric`, or the `.0` of `2.0`.
    Widened(Box<Node>),
    /// What is not understood, word for word.
    Verbatim(Vec<Term>),
}

pub(super) fn word(word: &str) -> Term {
    Term::Word(word.to_owned())
}

pub(super) fn native(word: &str) -> Term {
    Term::Native(word.to_owned())
}

impl Node {
    pub const NULL: Node = Node::Keyword("NULL");

    pub fn number(value: u8) -> Node {
        Node::Number(value.to_string())
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Node::Number(_) | Node::Text(_) | Node::Bytes(_) | Node::Bits(_))
            || *self == Node::NULL
    }

    pub fn bare(self) -> Node {
        if let Node::Widened(inner) = self { *inner } else { self }
    }

    /// The operator that means the same in every engine, and its operands.
    pub fn as_infix(&self) -> Option<(&str, &[Node])> {
        if let Node::Infix(Term::Word(operator), operands) = self { Some((operator, operands)) } else { None }
    }

    pub fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        self.write(&mut terms);
        terms
    }

    fn write(&self, terms: &mut Vec<Term>) {
        match self {
            Node::Column(name) => terms.push(Term::Column(name.clone())),
            Node::Number(digits) => terms.push(Term::Number(digits.clone())),
            Node::Text(text) => terms.push(Term::Text(text.clone())),
            Node::Bytes(hex) => terms.push(Term::Bytes(hex.clone())),
            Node::Bits(bits) => terms.push(native(&format!("b'{bits}'"))),
            Node::Keyword(keyword) => terms.push(word(keyword)),
            Node::Infix(operator, operands) => {
                for (at, operand) in operands.iter().enumerate() {
                    terms.extend((at > 0).then(|| operator.clone()));
                    operand.write_operand(terms);
                }
            }
            Node::Prefix(operator, operand) => {
                terms.push(operator.clone());
                operand.write_operand(terms);
            }
            Node::Postfix(operand, operator) => {
                operand.write_operand(terms);
                terms.push(operator.clone());
            }
            Node::Call(function, arguments) => write_list(Some(function.clone()), arguments, terms),
            Node::List(items) => write_list(None, items, terms),
            Node::Array(items) => write_list(Some(native("array")), items, terms),
            Node::Case(branches, otherwise) => {
                terms.push(word("CASE"));
                let each = branches.iter().flat_map(|(when, then)| [("WHEN", when), ("THEN", then)]);
                for (keyword, node) in each.chain([("ELSE", &**otherwise)]) {
                    terms.push(word(keyword));
                    node.write(terms);
                }
                terms.push(word("END"));
            }
            Node::Cast(operand, name) => {
                operand.write_operand(terms);
                terms.push(native(&format!("::{name}")));
            }
            Node::Widened(operand) => {
                operand.write_operand(terms);
                terms.push(native("::wider"));
            }
            Node::Verbatim(words) => terms.extend(words.iter().cloned()),
        }
    }

    fn write_operand(&self, terms: &mut Vec<Term>) {
        match self {
            Node::Infix(..) | Node::Prefix(..) | Node::Postfix(..) => {
                write_list(None, std::slice::from_ref(self), terms);
            }
            _ => self.write(terms),
        }
    }
}

fn write_list(before: Option<Term>, items: &[Node], terms: &mut Vec<Term>) {
    terms.extend(before.into_iter().chain([word("(")]));
    for (at, item) in items.iter().enumerate() {
        terms.extend((at > 0).then(|| word(",")));
        item.write(terms);
    }
    terms.push(word(")"));
}
