//! Primary keys, unique keys and indexes.

use std::collections::BTreeSet;

use rowproof_model::structure::{Change, Deferral, Index, IndexRole, KeyPart, Method, Object, State};
use rowproof_model::{Side, Sides};

use super::collations;
use super::findings::OTHER_DIALECT;
use super::matching::{Likeness, Matchable};
use super::table::{Meaning, TablePair};

impl Matchable for Index {
    fn object(&self) -> Object {
        match self.role {
            IndexRole::PrimaryKey => Object::PrimaryKey,
            IndexRole::Unique | IndexRole::Exclusion => Object::Unique,
            IndexRole::Plain => Object::Index,
        }
    }

    fn name(&self) -> String {
        if self.name.is_empty() { list_parts(self) } else { self.name.clone() }
    }

    fn describe(&self) -> String {
        let role = match self.role {
            IndexRole::PrimaryKey => "primary key",
            IndexRole::Unique => "unique",
            IndexRole::Exclusion => "exclusion",
            IndexRole::Plain => "index",
        };
        let details = [
            match &self.method {
                Method::Ordered => None,
                Method::Hash => Some("using hash".to_owned()),
                Method::Other(method) => Some(format!("using {method}")),
            },
            (!self.included.is_empty()).then(|| format!("including {}", self.included.join(", "))),
            self.predicate.as_ref().map(|predicate| format!("where {}", predicate.text)),
            self.nulls_are_equal.then(|| "nulls not distinct".to_owned()),
            deferral_words(self.deferral).map(str::to_owned),
        ];
        let details: String = details.iter().flatten().map(|detail| format!(", {detail}")).collect();
        format!("{role} {}{details}", list_parts(self))
    }

    fn state(&self) -> State {
        self.state
    }

    fn columns(&self) -> Vec<&str> {
        let others = self.predicate.iter().flat_map(|predicate| predicate.columns());
        key_columns(self).chain(others).chain(self.included.iter().map(String::as_str)).collect()
    }

    fn likeness(pair: TablePair<'_>, indexes: Sides<&Index>) -> Likeness {
        let Sides { source, target } = indexes;
        let wanted: BTreeSet<String> = key_columns(source).map(|name| pair.on_target(name)).collect();
        if wanted != key_columns(target).map(str::to_owned).collect() {
            let is_primary = indexes.all(|index| index.role == IndexRole::PrimaryKey);
            return if is_primary { altered("it has other columns") } else { Likeness::Unrelated };
        }
        let of_role = match (source.role, target.role) {
            (source, target) if source == target => Likeness::Same,
            (IndexRole::Plain, _) | (IndexRole::Unique, IndexRole::PrimaryKey) => Likeness::Same,
            (IndexRole::PrimaryKey, IndexRole::Unique) => altered("the target's is not the primary key"),
            _ => Likeness::Unrelated,
        };
        let predicates = match indexes.map(|index| index.predicate.as_ref()) {
            Sides { source: None, target: None } => Likeness::Same,
            Sides { source: Some(source), target: Some(target) } => {
                of_meaning(pair.meaning(Sides { source, target }), "it covers other rows")
            }
            _ => altered("it covers other rows"),
        };
        let use_of = if source.role == IndexRole::Plain { as_index } else { as_constraint };
        match of_role.max(predicates).max(use_of(pair, indexes)).max(storage(pair, indexes)) {
            // A key that is not the copy must be left over, to be judged as one that could refuse a row.
            Likeness::Altered(_) | Likeness::Unknown(_) if is_stricter(indexes) => Likeness::Unrelated,
            Likeness::Same if is_stricter(indexes) && target.is_harmful(pair) => {
                altered("the target's is unique")
            }
            likeness => likeness,
        }
    }

    fn is_needless(&self, pair: TablePair<'_>) -> bool {
        let serves = |target: &Index| {
            let leads = self.parts.iter().zip(&target.parts).all(|(source, target)| {
                pair.meaning(Sides { source: &source.value, target: &target.value }) == Meaning::Same
            });
            target.state == State::Active && target.parts.len() >= self.parts.len() && leads
        };
        self.is_implied && (!pair.is_same_dialect() || pair.tables.target.indexes.iter().any(serves))
    }

    fn is_harmful(&self, pair: TablePair<'_>) -> bool {
        let never_repeats = |name: &str| {
            let is_new_counter = pair.partner(Side::Target, name).is_none()
                && pair.column(Side::Target, name).is_some_and(|column| column.identity.is_some());
            is_new_counter || (pair.stays_null(name) && !self.nulls_are_equal)
        };
        match self.role {
            IndexRole::Plain => false,
            IndexRole::Exclusion => true,
            IndexRole::PrimaryKey | IndexRole::Unique => {
                !self.parts.iter().filter_map(|part| part.value.as_column()).any(never_repeats)
                    && !pair
                        .tables
                        .source
                        .indexes
                        .iter()
                        .any(|source| implies(pair, Sides { source, target: self }))
            }
        }
    }

    fn addition(&self, pair: TablePair<'_>) -> Option<Change> {
        let part = |part: &KeyPart| KeyPart { value: pair.translate(&part.value), ..part.clone() };
        Some(Change::AddIndex(Index {
            name: pair.new_name(&self.name),
            parts: self.parts.iter().map(part).collect(),
            included: self.included.iter().map(|name| pair.on_target(name)).collect(),
            predicate: self.predicate.as_ref().map(|predicate| pair.translate(predicate)),
            ..self.clone()
        }))
    }

    fn activation(&self) -> Change {
        Change::ActivateIndex(self.clone())
    }
}

pub(super) fn deferral_words(deferral: Deferral) -> Option<&'static str> {
    match deferral {
        Deferral::Immediate => None,
        Deferral::Deferrable => Some("deferrable"),
        Deferral::Deferred => Some("deferred"),
    }
}

fn altered(how: &str) -> Likeness {
    Likeness::Altered(how.to_owned())
}

fn unknown() -> Likeness {
    Likeness::Unknown(OTHER_DIALECT.to_owned())
}

fn of_meaning(meaning: Meaning, how: &str) -> Likeness {
    match meaning {
        Meaning::Same => Likeness::Same,
        Meaning::Unknown => unknown(),
        Meaning::Different => altered(how),
    }
}

fn is_stricter(indexes: Sides<&Index>) -> bool {
    indexes.source.role == IndexRole::Plain && indexes.target.role != IndexRole::Plain
}

fn key_columns(index: &Index) -> impl Iterator<Item = &str> {
    index.parts.iter().flat_map(|part| part.value.columns())
}

fn list_parts(index: &Index) -> String {
    let part = |part: &KeyPart| {
        let mut text = part.value.text.clone();
        text.extend(part.prefix.map(|length| format!("({length})")));
        text.extend(part.class.iter().chain(&part.operator).map(|word| format!(" {word}")));
        text + if part.is_descending { " descending" } else { "" }
    };
    format!("({})", index.parts.iter().map(part).collect::<Vec<_>>().join(", "))
}

/// Which rows a key refuses does not depend on the order of its parts.
fn as_constraint(pair: TablePair<'_>, indexes: Sides<&Index>) -> Likeness {
    let Sides { source, target } = indexes;
    let of_parts = |parts: Sides<&KeyPart>| match pair.meaning(parts.map(|part| &part.value)) {
        Meaning::Different => altered(""),
        _ if parts.source.prefix != parts.target.prefix => altered("it covers another length of the value"),
        _ if parts.source.operator != parts.target.operator => altered(""),
        // A column's own collation is reported once, for the column.
        Meaning::Same if !collations::is_columns_own(pair, parts) => {
            collations::likeness(pair, parts.map(|part| &part.collation))
        }
        meaning => of_meaning(meaning, ""),
    };
    let nearest = |source| target.parts.iter().map(|target| of_parts(Sides { source, target })).min();
    let may_be_null = |part: &KeyPart| {
        part.value.as_column().and_then(|name| pair.column(Side::Source, name)).is_none_or(|it| it.nullable)
    };
    let of_whole = match () {
        () if source.parts.len() != target.parts.len() => altered(""),
        () if source.nulls_are_equal != target.nulls_are_equal && source.parts.iter().any(may_be_null) => {
            altered("keys with NULL in them collide on one side only")
        }
        () if source.deferral != target.deferral => altered("it is checked at another time"),
        () => Likeness::Same,
    };
    source.parts.iter().filter_map(nearest).fold(of_whole, Likeness::max)
}

fn as_index(pair: TablePair<'_>, indexes: Sides<&Index>) -> Likeness {
    if indexes.source.parts.len() != indexes.target.parts.len() {
        return altered("");
    }
    let parts = || indexes.source.parts.iter().zip(&indexes.target.parts);
    // An index can be read backwards, so only the directions of its parts against each other matter.
    let turns: BTreeSet<bool> =
        parts().map(|(source, target)| source.is_descending != target.is_descending).collect();
    let of_parts = |(source, target): (&KeyPart, &KeyPart)| {
        let words = |part: &KeyPart| (part.prefix, part.moves_nulls, part.class.clone());
        let has_own_collation = !collations::is_columns_own(pair, Sides { source, target })
            && source.collation != target.collation;
        match pair.meaning(Sides { source: &source.value, target: &target.value }) {
            Meaning::Same
                if pair.is_same_dialect() && (words(source) != words(target) || has_own_collation) =>
            {
                altered("")
            }
            meaning => of_meaning(meaning, ""),
        }
    };
    parts().map(of_parts).fold(if turns.len() > 1 { altered("") } else { Likeness::Same }, Likeness::max)
}

/// Whether the target's serves the same queries, as far as its method and its further columns decide that.
fn storage(pair: TablePair<'_>, indexes: Sides<&Index>) -> Likeness {
    let Sides { source, target } = indexes;
    let has_all =
        source.included.iter().all(|name| target.columns().contains(&pair.on_target(name).as_str()));
    match (&source.method, &target.method) {
        (Method::Other(_), Method::Other(_)) if !pair.is_same_dialect() => unknown(),
        (Method::Other(_), _) | (_, Method::Other(_)) if source.method != target.method => altered(""),
        (Method::Ordered, Method::Hash) if source.role == IndexRole::Plain => {
            altered("the target's has no order")
        }
        _ if has_all => Likeness::Same,
        _ if pair.is_same_dialect() => altered(""),
        _ => Likeness::Unknown("the target's engine may have no way to include further columns".to_owned()),
    }
}

/// Whether the source's key leaves no two rows that the target's would refuse.
fn implies(pair: TablePair<'_>, indexes: Sides<&Index>) -> bool {
    let Sides { source, target } = indexes;
    let is_covered = |source: &KeyPart| {
        target.parts.iter().any(|target| {
            let parts = Sides { source, target };
            pair.meaning(parts.map(|part| &part.value)) == Meaning::Same
                && target.prefix.is_none_or(|length| source.prefix.is_some_and(|own| own <= length))
                && (collations::is_columns_own(pair, parts) || source.collation == target.collation)
        })
    };
    matches!(source.role, IndexRole::PrimaryKey | IndexRole::Unique)
        && matches!(source.state, State::Active | State::Invisible)
        && source.predicate.is_none()
        && source.deferral <= target.deferral
        && (source.nulls_are_equal || source.role == IndexRole::PrimaryKey || !target.nulls_are_equal)
        && source.parts.iter().all(is_covered)
}
