//! Checks, among them those that say what a type says in another engine.

use std::collections::BTreeSet;

use rowproof_model::structure::{Change, Check, Column, Expression, Object, State, Term, Values};
use rowproof_model::{Side, Sides};

use super::findings::OTHER_DIALECT;
use super::matching::{Likeness, Matchable};
use super::table::{Meaning, TablePair};

impl Matchable for Check {
    fn object(&self) -> Object {
        Object::Check
    }

    fn name(&self) -> String {
        if self.name.is_empty() { self.condition.text.clone() } else { self.name.clone() }
    }

    fn describe(&self) -> String {
        self.condition.text.clone()
    }

    fn state(&self) -> State {
        self.state
    }

    fn columns(&self) -> Vec<&str> {
        self.condition.columns().collect()
    }

    fn likeness(pair: TablePair<'_>, checks: Sides<&Check>) -> Likeness {
        if pair.meaning(checks.map(|check| &check.condition)) == Meaning::Same {
            return Likeness::Same;
        }
        let rest = Sides::from_fn(|side| unshared(pair, side, checks[side]));
        let columns = rest.as_ref().map(|all| all.iter().flat_map(Expression::columns));
        let wanted: BTreeSet<String> = columns.source.map(|name| pair.on_target(name)).collect();
        match () {
            () if rest.any(Vec::is_empty) || wanted != columns.target.map(str::to_owned).collect() => {
                Likeness::Unrelated
            }
            () if pair.is_same_dialect() || rest.all(|all| all.iter().all(Expression::is_portable)) => {
                Likeness::Altered(String::new())
            }
            () => Likeness::Unknown(OTHER_DIALECT.to_owned()),
        }
    }

    fn is_needless(&self, pair: TablePair<'_>) -> bool {
        unshared(pair, Side::Source, self).is_empty()
    }

    fn is_harmful(&self, pair: TablePair<'_>) -> bool {
        let is_idle = |condition: &Expression| {
            Limit::of(condition).is_some_and(|(name, limit)| pair.stays_null(name) && limit != Limit::NotNull)
        };
        !unshared(pair, Side::Target, self).iter().all(is_idle)
    }

    fn addition(&self, pair: TablePair<'_>) -> Option<Change> {
        let (name, condition) = (pair.new_name(&self.name), pair.translate(&self.condition));
        Some(Change::AddCheck(Check { name, condition, state: self.state }))
    }

    fn activation(&self) -> Change {
        Change::ActivateCheck(self.clone())
    }
}

/// The conditions that `condition` joins with AND. They have no text.
fn conjuncts(condition: &Expression) -> Vec<Expression> {
    let is = |term: &Term, words: &[&str]| matches!(term, Term::Word(word) if words.contains(&word.as_str()));
    let mut depth = 0;
    let parts: Vec<&[Term]> = (condition.terms)
        .split(|term| {
            depth += i32::from(is(term, &["(", "CASE"])) - i32::from(is(term, &[")", "END"]));
            depth == 0 && is(term, &["AND"])
        })
        .collect();
    let bare = |part: &[Term]| match part {
        [open, inner @ .., close] if parts.len() > 1 && is(open, &["("]) && is(close, &[")"]) => {
            inner.to_vec()
        }
        whole => whole.to_vec(),
    };
    parts.iter().map(|part| Expression { text: String::new(), terms: bare(part) }).collect()
}

/// The parts of `side`'s `check` that the other side has neither in a check of its own nor in a column's type. So it
/// does not matter in which order conditions stand, or how they are shared out among checks.
fn unshared(pair: TablePair<'_>, side: Side, check: &Check) -> Vec<Expression> {
    let is_enforced = |other: &&Check| other.state == State::Active || other.state == check.state;
    let others = pair.tables[side.other()].checks.iter().filter(is_enforced);
    let others: Vec<Expression> = others.flat_map(|other| conjuncts(&other.condition)).collect();
    let is_shared = |own: &Expression| {
        let is_same =
            |other| pair.meaning(Sides::from_fn(|it| if it == side { own } else { other })) == Meaning::Same;
        others.iter().any(is_same) || is_kept_by_type(pair, side, own)
    };
    conjuncts(&check.condition).into_iter().filter(|own| !is_shared(own)).collect()
}

/// A condition on one column that a type can stand for.
#[derive(PartialEq)]
pub(super) enum Limit {
    NotNull,
    OneOf(Vec<String>),
    AtLeast(i128),
    AtMost(i128),
    MostCharacters(u64),
}

impl Limit {
    /// With its column's name.
    fn of(condition: &Expression) -> Option<(&str, Limit)> {
        let is_mark =
            |term: &&Term| matches!(term, Term::Word(word) if ["(", ")", ","].contains(&word.as_str()));
        let terms: Vec<&Term> = condition.terms.iter().filter(|term| !is_mark(term)).collect();
        let constant = |term: &&Term| match term {
            Term::Text(text) | Term::Number(text) => Some(text.clone()),
            _ => None,
        };
        Some(match terms.as_slice() {
            [Term::Column(name), Term::Word(word)] if word == "IS NOT NULL" => (name, Limit::NotNull),
            [Term::Column(name), Term::Word(word), values @ ..] if word == "IN" => {
                (name, Limit::OneOf(values.iter().map(constant).collect::<Option<_>>()?))
            }
            [Term::Column(name), Term::Word(word), Term::Number(least)] if word == ">=" => {
                (name, Limit::AtLeast(least.parse().ok()?))
            }
            [Term::Column(name), Term::Word(word), Term::Number(most)] if word == "<=" => {
                (name, Limit::AtMost(most.parse().ok()?))
            }
            [Term::Word(length), Term::Column(name), Term::Word(word), Term::Number(most)]
                if length == "CHAR_LENGTH" && word == "<=" =>
            {
                (name, Limit::MostCharacters(most.parse().ok()?))
            }
            _ => return None,
        })
    }

    /// Those that hold for every row of the column that `side` calls `name`.
    pub(super) fn on(pair: TablePair<'_>, side: Side, name: &str) -> Vec<Limit> {
        let checks = pair.tables[side].checks.iter().filter(|check| check.state == State::Active);
        let conditions: Vec<_> = checks.flat_map(|check| conjuncts(&check.condition)).collect();
        let limits = conditions.iter().filter_map(Limit::of);
        limits.filter(|(column, _)| *column == name).map(|(_, limit)| limit).collect()
    }

    fn is_kept_by(&self, column: &Column) -> bool {
        match (self, &column.kind.values) {
            (Limit::NotNull, _) => !column.nullable,
            _ if column.kind.is_array || column.kind.affinity.is_some() => false,
            (Limit::OneOf(all), Values::Enum(labels)) => labels.iter().all(|label| all.contains(label)),
            (Limit::OneOf(all), Values::Boolean) => {
                ["0", "1"].iter().all(|flag| all.iter().any(|it| it == flag))
            }
            (Limit::AtLeast(least), Values::Integer { min, .. }) => least <= min,
            (Limit::AtMost(most), Values::Integer { max, .. }) => max <= most,
            (
                Limit::AtLeast(least),
                Values::Decimal { is_unsigned, .. } | Values::Float { is_unsigned, .. },
            ) => *is_unsigned && *least <= 0,
            (Limit::MostCharacters(most), Values::Text { max_chars: Some(own), .. }) => own <= most,
            _ => false,
        }
    }
}

/// Whether the other side's column can hold nothing that `side`'s `condition` refuses.
fn is_kept_by_type(pair: TablePair<'_>, side: Side, condition: &Expression) -> bool {
    Limit::of(condition).is_some_and(|(name, limit)| {
        let other = pair.partner(side, name).and_then(|name| pair.column(side.other(), name));
        other.is_some_and(|other| limit.is_kept_by(other))
    })
}
