//! What a change to a parent's row does to the followed tables. InnoDB carries out a foreign key's action below the
//! layer that writes the log, so the log does not show it.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Column, Order, TableName, Type, Watched};

use super::definition::{Definitions, ForeignKey, Found, Rule};
use super::value::Format;

/// One foreign key, as its parent sees it.
pub struct Cascade {
    /// Positions among the parent's columns. `None` if it lacks one.
    pub referenced: Option<Vec<usize>>,
    pub on_delete: Effect,
    pub on_update: Effect,
}

#[derive(Default)]
pub struct Effect {
    /// The followed tables whose rows can be named by the parent's values, with the columns that hold those.
    pub children: Vec<(usize, Vec<usize>)>,
    pub sets_null: bool,
    /// The followed tables of which any row may change.
    pub tables: BTreeSet<usize>,
}

pub struct Family<'a> {
    /// For each parent, the foreign keys that point to it, with their tables.
    children: BTreeMap<&'a TableName, Vec<(&'a TableName, &'a ForeignKey)>>,
    followed: BTreeMap<TableName, Vec<(usize, &'a Watched)>>,
}

impl<'a> Family<'a> {
    pub fn new(definitions: &'a Definitions, tables: &'a [Watched]) -> Family<'a> {
        let mut family = Family { children: BTreeMap::new(), followed: BTreeMap::new() };
        for (name, found) in &definitions.all {
            let Found::Table(definition) = found else { continue };
            for key in &definition.foreign_keys {
                family.children.entry(&key.parent).or_default().push((name, key));
            }
        }
        for (at, watched) in tables.iter().enumerate().filter(|(_, watched)| watched.table.query.is_none()) {
            family.followed.entry(definitions.fold(&watched.table.name)).or_default().push((at, watched));
        }
        family
    }

    pub fn followed_as(&self, name: &TableName) -> &[(usize, &'a Watched)] {
        self.followed.get(name).map_or(&[], Vec::as_slice)
    }

    fn children_of(&self, name: &TableName) -> &[(&'a TableName, &'a ForeignKey)] {
        self.children.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn cascades(&self, parent: &TableName, columns: &[Format]) -> Vec<Cascade> {
        let cascade = |&(child, key): &(&'a TableName, &'a ForeignKey)| {
            let position = |name: &String| columns.iter().position(|known| is_same(&known.column.name, name));
            let referenced: Option<Vec<usize>> = key.referenced.iter().map(position).collect();
            let formats: Vec<&Format> = referenced.iter().flatten().map(|&at| &columns[at]).collect();
            Cascade {
                on_delete: self.effect(child, key, &formats, key.on_delete, true),
                on_update: self.effect(child, key, &formats, key.on_update, false),
                referenced,
            }
        };
        self.children_of(parent).iter().map(cascade).collect()
    }

    fn effect(
        &self,
        child: &'a TableName,
        key: &'a ForeignKey,
        parent: &[&Format],
        rule: Rule,
        is_delete: bool,
    ) -> Effect {
        if rule == Rule::Nothing {
            return Effect::default();
        }
        let tables = self.beyond(child, key, is_delete && rule == Rule::Cascade);
        let mut effect = Effect { children: Vec::new(), sets_null: rule == Rule::SetNull, tables };
        for &(at, watched) in self.followed_as(child) {
            match pointing_columns(watched, key, parent).filter(|_| rule != Rule::SetDefault) {
                Some(columns) if !effect.tables.contains(&at) => effect.children.push((at, columns)),
                _ => drop(effect.tables.insert(at)),
            }
        }
        effect
    }

    /// The followed tables that change in turn when `key` deletes or updates rows of `child`. The log does not say
    /// which rows those were, so nothing names the rows that point to them.
    fn beyond(&self, child: &'a TableName, key: &'a ForeignKey, deletes: bool) -> BTreeSet<usize> {
        let (mut reached, mut seen, mut next) =
            (BTreeSet::new(), BTreeSet::new(), vec![(child, key, deletes)]);
        while let Some((table, by, deletes)) = next.pop() {
            if !seen.insert((table, &by.columns, deletes)) {
                continue;
            }
            for &(child, key) in self.children_of(table) {
                let is_moved =
                    key.referenced.iter().any(|one| by.columns.iter().any(|other| is_same(one, other)));
                let rule = if deletes { key.on_delete } else { key.on_update };
                if rule != Rule::Nothing && (deletes || is_moved) {
                    reached.extend(self.followed_as(child).iter().map(|&(at, _)| at));
                    next.push((child, key, deletes && rule == Rule::Cascade));
                }
            }
        }
        reached
    }
}

/// The child's columns, if both sides can find its rows by the parent's very values.
fn pointing_columns(child: &Watched, key: &ForeignKey, parent: &[&Format]) -> Option<Vec<usize>> {
    let find = |(name, parent): (&String, &&Format)| {
        child.columns.iter().copied().find(|&at| {
            child.table.columns.get(at).is_some_and(|column| {
                column.expression.is_none() && is_same(&column.name, name) && matches_exactly(column, parent)
            })
        })
    };
    (parent.len() == key.columns.len()).then(|| key.columns.iter().zip(parent).map(find).collect())?
}

/// Under most collations a child's `ABC` or `abc ` points to the parent `abc`.
fn matches_exactly(child: &Column, parent: &Format) -> bool {
    parent.is_always_read()
        && match (&child.kind, &parent.column.kind) {
            (Type::Text { .. }, Type::Text { .. }) => {
                [child.order, parent.column.order] == [Order::Canonical; 2]
            }
            (Type::Bytes | Type::Other, _) => child.declared == parent.column.declared,
            (Type::Enum | Type::Float32 | Type::Float64, _) => false,
            (own, theirs) => own == theirs,
        }
}

/// Columns' names ignore case.
pub fn is_same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}
