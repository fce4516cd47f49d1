//! A table, from its rows in the answers to `Queries`.

use rowproof_model::structure::{
    Check, Column, Deferral, Expression, ForeignKey, Identity, Index, IndexRole, KeyPart, Method, OnChange,
    Partitioning, State, Table, Term, Volatility,
};

use super::types::Types;
use crate::Record;
use crate::structure::Groups;
use crate::structure::expression::Scope;
use crate::tokens::{Syntax, words};

/// The bits of `pg_index.indoption`.
const DESCENDING: u8 = 1;
const NULLS_FIRST: u8 = 2;

/// Each group is by its table's OID.
pub(super) struct Catalog {
    pub types: Types,
    pub bounds: Groups,
    pub columns: Groups,
    pub indexes: Groups,
    pub constraints: Groups,
}

impl Catalog {
    pub fn table(&self, relation: &Record) -> Table {
        let (oid, name) = (relation.text(0), relation.name_at(1));
        let records = self.columns.of(oid);
        let mut checks = Vec::new();
        let (plain, texts): (Vec<_>, Vec<_>) =
            records.iter().map(|record| self.column(record, &name.schema, &mut checks)).unzip();
        let scope = Scope { syntax: Syntax::Postgres, schema: &name.schema, columns: &plain };
        let with_value = |((column, text), record): ((&Column, &str), &Record)| match record.flag(7) {
            true => Column { generated: Some(scope.value(text)), ..column.clone() },
            false if column.identity.is_some() => column.clone(),
            false => Column {
                default: scope.default_of(column, text),
                clock_digits: scope.clock_digits(text),
                ..column.clone()
            },
        };
        let (own_checks, keys): (Vec<_>, Vec<_>) =
            self.constraints.of(oid).iter().partition(|it| it.text(2) == "c");
        checks.extend(own_checks.into_iter().map(|record| Check {
            name: record.owned(1),
            condition: scope.condition(record.text(5)),
            state: state(record),
        }));
        let indexes = self.indexes.of(oid).chunk_by(|one, next| one.text(1) == next.text(1));
        Table {
            columns: plain.iter().zip(texts).zip(records).map(with_value).collect(),
            indexes: indexes.filter_map(|parts| self.index(parts, scope)).collect(),
            foreign_keys: keys.into_iter().map(foreign_key).collect(),
            checks,
            partitioning: (relation.text(3) == "p")
                .then(|| partitioning(relation.text(6), self.bounds.of(oid))),
            partition_of: Some(relation.name_at(4)).filter(|parent| !parent.name.is_empty()),
            volatility: relation
                .flag(11)
                .then(|| Volatility { name: "UNLOGGED".to_owned(), keeps_nothing: false }),
            name,
        }
    }

    /// With the text of its default or its generation. Its domains' checks are added to `checks`.
    fn column<'a>(&'a self, record: &'a Record, schema: &str, checks: &mut Vec<Check>) -> (Column, &'a str) {
        let resolved = self.types.resolve(record.text(3), record.text(2));
        let column = Column {
            name: record.owned(1),
            nullable: !record.flag(5) && !resolved.refuses_null,
            identity: match record.text(6) {
                "a" => Some(Identity::Always),
                "d" => Some(Identity::ByDefault),
                _ => None,
            },
            collation: self.types.collation(record.text(4), resolved.is_citext),
            kind: resolved.kind,
            ..Column::default()
        };
        for (name, text, is_validated, is_of_elements) in resolved.checks {
            let value = [Column { name: "VALUE".to_owned(), ..column.clone() }];
            let scope = Scope { syntax: Syntax::Postgres, schema, columns: &value };
            let mut terms = scope.condition(text).renamed(|_| column.name.clone()).terms;
            terms.extend(is_of_elements.then(|| Term::Native("for each element".to_owned())));
            let own_name = crate::postgres::quote(&column.name);
            let tokens = crate::tokens::tokens(text, Syntax::Postgres).into_iter();
            let text = tokens
                .map(|token| if token == "VALUE" && !is_of_elements { &own_name } else { token })
                .collect();
            let state = if is_validated { State::Active } else { State::NotValidated };
            checks.push(Check { name: name.to_owned(), condition: Expression { text, terms }, state });
        }
        (column, Some(record.text(8)).filter(|own| !own.is_empty()).unwrap_or(resolved.default))
    }

    fn index(&self, parts: &[Record], scope: Scope<'_>) -> Option<Index> {
        let record = parts.first()?;
        let (included, keys): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.flag(11));
        let part = |part: &Record| {
            let options: u8 = part.number(14).unwrap_or(0);
            KeyPart {
                value: match part.text(12) {
                    "" => scope.value(part.text(13)),
                    column => Expression::of_column(column),
                },
                prefix: None,
                is_descending: options & DESCENDING != 0,
                moves_nulls: (options & DESCENDING != 0) != (options & NULLS_FIRST != 0),
                collation: self.types.collation(part.text(15), part.text(16).starts_with("citext")),
                class: (!part.flag(17)).then(|| part.owned(16)),
                operator: Some(part.owned(18)).filter(|operator| !operator.is_empty()),
            }
        };
        Some(Index {
            name: record.owned(1),
            role: match [2, 3, 4].map(|at| record.flag(at)) {
                [true, ..] => IndexRole::PrimaryKey,
                [_, _, true] => IndexRole::Exclusion,
                [_, true, _] => IndexRole::Unique,
                _ => IndexRole::Plain,
            },
            method: match record.text(6) {
                "btree" => Method::Ordered,
                "hash" => Method::Hash,
                other => Method::Other(other.to_owned()),
            },
            parts: keys.into_iter().map(part).collect(),
            included: included.into_iter().map(|part| part.owned(12)).collect(),
            predicate: Some(record.text(7)).filter(|text| !text.is_empty()).map(|text| scope.condition(text)),
            nulls_are_equal: record.flag(8),
            deferral: deferral(record, 9),
            state: if record.flag(5) { State::Active } else { State::Invalid },
            is_implied: false,
        })
    }
}

/// From whether it is deferrable, at `at`, and whether it is deferred.
fn deferral(record: &Record, at: usize) -> Deferral {
    match (record.flag(at), record.flag(at + 1)) {
        (_, true) => Deferral::Deferred,
        (true, _) => Deferral::Deferrable,
        _ => Deferral::Immediate,
    }
}

fn state(constraint: &Record) -> State {
    match (constraint.flag(3), constraint.flag(4)) {
        (_, false) => State::Disabled,
        (false, _) => State::NotValidated,
        _ => State::Active,
    }
}

fn foreign_key(record: &Record) -> ForeignKey {
    let action = |at| match record.text(at) {
        "c" => OnChange::Cascade,
        "n" => OnChange::SetNull,
        "d" => OnChange::SetDefault,
        _ => OnChange::Refuse,
    };
    let (columns, set_on_delete) = (record.list(8), record.list(15));
    ForeignKey {
        name: record.owned(1),
        parent: record.name_at(9),
        parent_columns: record.list(11),
        on_delete: action(12),
        on_update: action(13),
        set_on_delete: if set_on_delete.len() < columns.len() { set_on_delete } else { Vec::new() },
        matches_fully: record.flag(14) && columns.len() > 1,
        columns,
        deferral: deferral(record, 6),
        state: state(record),
    }
}

/// A partition that is divided again may itself refuse a row.
fn partitioning(key: &str, partitions: &[Record]) -> Partitioning {
    let mut bounds = Vec::from_iter(partitions.iter().map(|partition| partition.owned(1)));
    bounds.sort();
    let modulus = |bound: &String| match words(bound, Syntax::Postgres)[..] {
        [.., "modulus", modulus, ",", "remainder", _, ")"] => modulus.parse::<u64>().ok(),
        _ => None,
    };
    // Each modulus divides the largest, and no two partitions overlap.
    let moduli = Vec::from_iter(bounds.iter().filter_map(modulus));
    let shares = |largest: &u64| moduli.iter().filter_map(|each| largest.checked_div(*each)).sum::<u64>();
    let has_every_hash = moduli.iter().max().is_some_and(|largest| shares(largest) == *largest);
    let takes_every_row = (has_every_hash || bounds.iter().any(|bound| bound == "DEFAULT"))
        && !partitions.iter().any(|partition| partition.flag(2));
    Partitioning { key: key.to_owned(), bounds, takes_every_row }
}
