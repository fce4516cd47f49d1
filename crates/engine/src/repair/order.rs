//! Sorting a round's changes so that no constraint is broken. Only their dependencies are held in memory.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use rowproof_model::{Kind, Result};

use super::change::Change;
use super::change_file::{ChangeFile, StoredChange};
use super::dependencies::{Condition, Fact};
use super::target::Targets;
use crate::lookup::BatchBudget;
use crate::queue::Queue;
use crate::sort::{Sorted, Sorter};

const SORT_BYTES: usize = 16 << 20;

/// Independent changes are sorted by this much of their keys. In a table without a key, that is the whole row.
const KEY_BYTES: usize = 1024;

pub(super) struct ChangeSorter<'a> {
    targets: &'a Targets<'a>,
    folder: &'a Path,
    file: ChangeFile,
    sorter: Sorter<'a>,
    /// The changes that have a node in `graph`. They cannot be sorted until all are known.
    dependent: Queue<(usize, StoredChange)>,
    /// Edges run from a change to the facts that it provides, and from a fact to the changes that require it.
    graph: DiGraph<Option<Fact>, ()>,
    facts: HashMap<Fact, NodeIndex>,
    /// For each `Condition::Released` fact, how many rows point to its values now.
    children: HashMap<Fact, u64>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    level: u32,
    /// Changes that depend on each other in a cycle share a number other than zero.
    cycle: u32,
    /// The foreign key whose child rows would still point to a row that this change removes.
    blocked_by: Option<usize>,
}

/// The changes in an order that the constraints allow.
pub(super) struct SortedChanges {
    sorted: Sorted,
    file: ChangeFile,
    next: Option<(u32, StoredChange)>,
}

impl<'a> ChangeSorter<'a> {
    pub(super) fn new(targets: &'a Targets<'a>, folder: &'a Path) -> Self {
        let (file, graph, facts, children) = Default::default();
        ChangeSorter {
            targets,
            folder,
            file,
            sorter: Sorter::new(folder, SORT_BYTES),
            dependent: Queue::new(folder),
            graph,
            facts,
            children,
        }
    }

    pub(super) fn add(&mut self, change: Change) -> Result<()> {
        if self.targets.is_simple(change.table) {
            return self.push(Position::default(), change);
        }
        let node = self.graph.add_node(None);
        for row in &change.rows {
            let all = self.targets.dependencies(change.table, row);
            for (facts, provides) in [(all.provides, true), (all.requires, false)] {
                for fact in facts {
                    let fact = *self.facts.entry(fact).or_insert_with(|| self.graph.add_node(Some(fact)));
                    if provides {
                        self.graph.add_edge(node, fact, ())
                    } else {
                        self.graph.add_edge(fact, node, ())
                    };
                }
            }
        }
        self.dependent.push(&(node.index(), self.file.put(self.folder, change)?))
    }

    pub(super) fn add_children(&mut self, counts: HashMap<Fact, u64>) {
        self.children.extend(counts);
    }

    fn push(&mut self, position: Position, mut change: Change) -> Result<()> {
        change.level = position.level;
        let rank = match change.rows.first().map(|row| row.kind) {
            Some(Kind::Extra) => 0,
            Some(Kind::Changed) => 1,
            _ => 2,
        };
        let numbers = [position.level, position.cycle, change.table as u32, rank].map(u32::to_be_bytes);
        let key = &change.lookup.key;
        let order = [numbers.as_flattened(), &key[..key.len().min(KEY_BYTES)]].concat();
        let stored = self.file.put(self.folder, change)?;
        self.sorter.push_item(&order, &(position.cycle, stored))
    }

    /// `settle` is called for each change that has dependencies, with the foreign key that blocks it, if any.
    pub(super) fn finish(
        mut self,
        mut settle: impl FnMut(&Change, Option<usize>) -> Result<()>,
    ) -> Result<SortedChanges> {
        let positions = self.positions();
        while let Some((node, stored)) = self.dependent.pop()? {
            let change = self.file.get(stored)?;
            settle(&change, positions[node].blocked_by)?;
            if positions[node].blocked_by.is_none() {
                self.push(positions[node], change)?;
            }
        }
        Ok(SortedChanges { sorted: self.sorter.finish()?, file: self.file, next: None })
    }

    fn positions(&self) -> Vec<Position> {
        let (graph, mut positions) = (&self.graph, vec![Position::default(); self.graph.node_count()]);
        for (number, members) in petgraph::algo::kosaraju_scc(graph).iter().rev().enumerate() {
            let before = || members.iter().flat_map(|&node| graph.neighbors_directed(node, Incoming));
            // A fact that no change provides delays nothing.
            let is_unprovided = |node: &NodeIndex| {
                graph[*node].is_some() && graph.neighbors_directed(*node, Incoming).next().is_none()
            };
            let level = before()
                .filter(|node| !is_unprovided(node))
                .map(|node| positions[node.index()].level + 1)
                .max()
                .unwrap_or(0);
            let cycle = if members.iter().filter(|&&node| graph[node].is_none()).count() > 1 {
                number as u32 + 1
            } else {
                0
            };
            let blocked_by = before().find_map(|node| self.blocker(node, &positions));
            members.iter().for_each(|node| {
                positions[node.index()] =
                    Position { level, cycle, blocked_by: blocked_by.filter(|_| graph[*node].is_none()) }
            });
        }
        positions
    }

    /// The foreign key, if `node` stands for values that some child rows would still point to after all changes.
    fn blocker(&self, node: NodeIndex, positions: &[Position]) -> Option<usize> {
        let fact @ Fact { condition: Condition::Released { fk }, .. } = self.graph[node]? else {
            return None;
        };
        let letting_go = self
            .graph
            .neighbors_directed(node, Incoming)
            .filter(|giver| positions[giver.index()].blocked_by.is_none());
        (*self.children.get(&fact)? > letting_go.count() as u64).then_some(fk)
    }
}

/// Changes that are written together or not at all: one, or a cycle.
pub(super) type Unit = Vec<Change>;

impl SortedChanges {
    /// The next whole units, as many as fit the budget. `None` once there are no more.
    pub(super) fn batch(
        &mut self,
        targets: &Targets<'_>,
        mut budget: BatchBudget,
    ) -> Result<Option<Vec<Unit>>> {
        let (mut units, mut last_cycle) = (Vec::<Unit>::new(), 0);
        while let Some((cycle, stored)) =
            self.next.take().map_or_else(|| self.sorted.next_item(), |next| Ok(Some(next)))?
        {
            let continues = cycle != 0 && cycle == last_cycle;
            if !continues && budget.is_full() {
                self.next = Some((cycle, stored));
                break;
            }
            let change = self.file.get(stored)?;
            budget.take(targets.all[change.table].plan, change.rows.len(), change.lookup.bytes);
            last_cycle = cycle;
            match units.last_mut().filter(|_| continues) {
                Some(unit) => unit.push(change),
                None => units.push(vec![change]),
            }
        }
        Ok((!units.is_empty()).then_some(units))
    }
}

/// Groups changes by table, each with its position.
pub(super) fn by_table<'c>(
    changes: impl Iterator<Item = &'c Change>,
) -> BTreeMap<usize, Vec<(usize, &'c Change)>> {
    let mut tables: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    changes.enumerate().for_each(|(at, change)| tables.entry(change.table).or_default().push((at, change)));
    tables
}
