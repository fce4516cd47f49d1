//! Deciding which table of a run compares the rows of a partition, or of a table that inherits from another.
//!
//! A child that is itself in the run compares its own rows. Any other child's rows are read through its parent.

use std::collections::{BTreeMap, HashMap, HashSet};

use rowproof_model::{Inheritance, Side, Sides, Table, TableName};

use super::catalog::Catalog;
use super::family::{Family, further_columns};
use super::names::{quoted, some_of};
use super::pair::{Children, Pair, matching};
use super::selector::Selector;

impl Children {
    fn of(family: &Family<'_>, parent: &TableName, compared: &HashSet<TableName>) -> Children {
        let (descendants, mut children) = (family.descendants(parent), Children::default());
        let answers = |table: &TableName| descendants.contains_key(table) && compared.contains(table);
        for (&child, ties) in &descendants {
            if answers(child) || family.ancestors(child).into_iter().any(answers) {
                children.apart.push(child.clone());
                continue;
            }
            children.read.push(child.clone());
            children
                .further_columns
                .extend(further_columns(&descendants, child).into_iter().map(str::to_owned));
            children.rows = children.rows.saturating_add(ties.first().map_or(0, |tie| tie.rows));
            children.has_foreign_rows |= ties.iter().any(|tie| tie.is_foreign);
        }
        children
    }

    /// Changes the parent's description to cover the children that are read through it.
    pub(super) fn apply(&self, table: &mut Table) {
        if table.query.is_some() {
            return;
        }
        table.unwritable = table.unwritable.take().or(self.objection.clone());
        table.inheritance =
            Inheritance { reads_descendants: !self.read.is_empty(), left_out: self.apart.clone() };
        if !self.read.is_empty() {
            table
                .notes
                .push(format!("it is read with the tables that inherit from it: {}", listed(&self.read)));
            table.rows = Some(table.rows.unwrap_or(0).saturating_add(self.rows));
            include_descendants(table);
        }
    }
}

/// A parent's pages and indexes hold none of its children's rows. Its key still pairs rows, but may repeat.
pub(super) fn include_descendants(table: &mut Table) {
    let has_primary = table.indexes.iter().any(|index| index.primary);
    let keys: Vec<bool> = table.indexes.iter().map(|index| !has_primary && index.is_key(table)).collect();
    for (index, is_key) in table.indexes.iter_mut().zip(keys) {
        (index.primary, index.unique, index.sequential) = (index.primary || is_key, false, false);
    }
    (table.storage, table.inheritance.reads_descendants) = (None, true);
}

fn listed<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> String {
    some_of(&tables.into_iter().map(|table| format!("`{}`", quoted(&table.name))).collect::<Vec<_>>())
}

fn names_on(side: Side, pairs: &[Pair], counts: impl Fn(&Pair) -> bool) -> HashSet<TableName> {
    pairs.iter().filter(|pair| counts(pair)).filter_map(|pair| pair.names[side].clone()).collect()
}

impl Pair {
    /// Those of `pairs` that compare rows which would otherwise be read through this one.
    pub(super) fn descendants_among<'a>(&self, pairs: &'a [Pair]) -> impl Iterator<Item = &'a Pair> {
        let is_apart = |pair: &Pair, side: Side| {
            pair.names[side]
                .as_ref()
                .is_some_and(|name| self.children[side].apart.binary_search(name).is_ok())
        };
        let candidates = if self.children.all(|it| it.apart.is_empty()) { &[] } else { pairs };
        candidates
            .iter()
            .filter(move |pair| pair.both().is_some() && Side::BOTH.iter().any(|&side| is_apart(pair, side)))
    }
}

impl Catalog<'_> {
    /// Drops each partition whose parent is selected too, as when a glob matches both in different schemas.
    pub(super) fn drop_partitions(&self, pairs: &mut Vec<Pair>) {
        for side in Side::BOTH {
            let (family, selected) = (&self.families[side], names_on(side, pairs, |_| true));
            for pair in pairs.iter_mut().filter(|pair| !pair.is_named) {
                pair.names[side].take_if(|name| {
                    family.is_partition(name)
                        && family.ancestors(name).into_iter().any(|it| selected.contains(it))
                });
            }
        }
        pairs.retain(|pair| pair.names.any(Option::is_some));
    }

    /// The children that both sides would read through the same two or more of `pairs`. Such a child must become a
    /// table of the run, to be read once and with all its columns. A parent with settings of its own keeps it.
    pub(super) fn shared_descendants(&self, pairs: &[Pair]) -> Vec<Pair> {
        let shared = Sides::from_fn(|side| {
            let compared = names_on(side, pairs, |pair| pair.both().is_some());
            let mut readers: BTreeMap<TableName, Vec<(usize, &TableName)>> = BTreeMap::new();
            for (at, names) in pairs.iter().enumerate().filter_map(|(at, pair)| Some((at, pair.both()?))) {
                for child in Children::of(&self.families[side], names[side], &compared).read {
                    readers.entry(child).or_default().push((at, names[side]));
                }
            }
            let mut by_name: BTreeMap<_, Vec<TableName>> = BTreeMap::new();
            for (child, parents) in readers {
                let (at, parents): (Vec<_>, HashSet<_>) = parents.into_iter().unzip();
                if parents.len() > 1 && at.iter().all(|&at| pairs[at].entries.is_empty()) {
                    by_name.entry((child.name.to_lowercase(), at)).or_default().push(child);
                }
            }
            by_name
        });
        let pair = |key| {
            let only = |side: Side| shared[side].get(key).filter(|all| all.len() == 1)?.first().cloned();
            Some(Pair::of(Sides::from_fn(only))).filter(|pair| pair.both().is_some())
        };
        shared.source.keys().filter_map(pair).collect()
    }

    /// Sets each pair's `children`. A child that only one side has is no difference if all its rows and columns are
    /// compared through its parent. No parent reads those that are `left_out`.
    pub(super) fn assign_descendants(&self, pairs: &mut Vec<Pair>, left_out: &[Pair]) {
        for side in Side::BOTH {
            let family = &self.families[side];
            let mut compared = names_on(side, pairs, |pair| pair.both().is_some());
            compared.extend(names_on(side, left_out, |_| true));
            let mut is_whole: HashMap<TableName, bool> = HashMap::new();
            for pair in pairs.iter_mut() {
                let Some(parent) = pair.both().map(|names| names[side].clone()) else { continue };
                pair.children[side] = Children::of(family, &parent, &compared);
                let descendants = family.descendants(&parent);
                for child in &pair.children[side].read {
                    *is_whole.entry(child.clone()).or_default() |=
                        further_columns(&descendants, child).is_empty();
                }
            }
            pairs.retain_mut(|pair| match pair.names[side].as_ref().and_then(|name| is_whole.get(name)) {
                Some(&is_whole) if !pair.is_named => {
                    pair.note =
                        Some("its rows are compared as its parent's, without its further columns".into());
                    !is_whole
                }
                _ => true,
            });
        }
    }

    /// Marks each pair in which a write through the target's parent could lose or double a child's rows.
    pub(super) fn guard_descendants(&self, pairs: &mut [Pair], exclusions: &[Selector]) {
        let mut readers: HashMap<TableName, usize> = HashMap::new();
        for child in pairs.iter().flat_map(|pair| &pair.children.target.read) {
            *readers.entry(child.clone()).or_default() += 1;
        }
        let alone = |child: &TableName| Pair::of(Sides { source: None, target: Some(child.clone()) });
        let descendants: Vec<Pair> = readers.keys().map(alone).collect();
        let matches = exclusions
            .iter()
            .flat_map(|selector| descendants.iter().zip(matching(&descendants, &selector.source)));
        let excluded: HashSet<&TableName> =
            matches.filter(|(_, is_match)| *is_match).flat_map(|(child, _)| &child.names.target).collect();
        let known: Sides<HashSet<String>> =
            Sides::from_fn(|side| self.listed(side).map(|entry| entry.name.name.to_lowercase()).collect());
        for pair in pairs.iter_mut().filter(|pair| pair.children.any(|it| !it.read.is_empty())) {
            let detached = Side::BOTH.into_iter().find_map(|side| {
                let Children { read, apart, .. } = &pair.children[side.other()];
                let attached: HashSet<_> =
                    read.iter().chain(apart).map(|it| it.name.to_lowercase()).collect();
                pair.children[side].read.iter().find(|child| {
                    let name = child.name.to_lowercase();
                    known[side.other()].contains(&name) && !attached.contains(&name)
                })
            });
            let own = &pair.children.target;
            let is_shared = |child: &&TableName| readers.get(*child) > Some(&1);
            let objection = if let Some(child) = detached {
                format!("only one side has {} as its child: put that table in the run too", listed([child]))
            } else if let Some(child) = own.read.iter().find(|child| excluded.contains(child)) {
                format!("a write to it would reach {}, which is excluded", listed([child]))
            } else if let Some(child) = own.read.iter().find(is_shared) {
                format!("{} has another parent in the run: put that child in the run too", listed([child]))
            } else if !own.further_columns.is_empty() {
                "its children have columns that it lacks, which an undo could not put back: put them in the run too"
                    .to_owned()
            } else if own.has_foreign_rows {
                "a foreign table inherits from it".to_owned()
            } else if !own.read.is_empty() && !own.apart.is_empty() {
                format!(
                    "some of its children are in the run, and not {}: name all or none",
                    listed(&own.read)
                )
            } else {
                continue;
            };
            pair.children.target.objection = Some(objection);
        }
    }
}
