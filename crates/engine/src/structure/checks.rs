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
        let wanted: BTreeSet<String> =
            checks.source.condition.columns().map(|it| pair.on_target(it)).collect();
        if wanted != checks.target.condition.columns().map(str::to_owned).collect() {
            return Likeness::Unrelated;
        }
        match pair.meaning(checks.map(|check| &check.condition)) {
            Meaning::Same => Likeness::Same,
            // One that only restates a type is no copy of another.
            _ if checks.source.is_needless(pair) || !checks.target.is_harmful(pair) => Likeness::Unrelated,
            Meaning::Unknown => Likeness::Unknown(OTHER_DIALECT.to_owned()),
            Meaning::Different => Likeness::Altered(String::new()),
        }
    }

    fn is_needless(&self, pair: TablePair<'_>) -> bool {
        is_kept_by_type(pair, Side::Source, &self.condition)
    }

    fn is_harmful(&self, pair: TablePair<'_>) -> bool {
        let is_idle = Limit::of(&self.condition)
            .is_some_and(|(name, it)| pair.stays_null(name) && it != Limit::NotNull);
        !is_idle && !is_kept_by_type(pair, Side::Target, &self.condition)
    }

    fn addition(&self, pair: TablePair<'_>) -> Option<Change> {
        let (name, condition) = (pair.new_name(&self.name), pair.translate(&self.condition));
        Some(Change::AddCheck(Check { name, condition, state: self.state }))
    }

    fn activation(&self) -> Change {
        Change::ActivateCheck(self.clone())
    }
}

/// A condition on one column that a type can stand for.
#[derive(PartialEq)]
pub(super) enum Limit {
    NotNull,
    OneOf(Vec<String>),
    AtLeast(i128),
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
        let limits = checks.filter_map(|check| Limit::of(&check.condition));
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
