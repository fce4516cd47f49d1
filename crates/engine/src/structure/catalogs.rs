//! Both sides' structures, arranged so that each table's parts can be found at once.

use std::collections::{HashMap, HashSet};

use rowproof_model::structure::{Sequence, Structure, Table, Trigger};
use rowproof_model::{Server, Side, Sides, TableName};

use crate::plan::{PairedTable, StructurePlan, label};

type ByTable<'a, T> = HashMap<&'a TableName, Vec<T>>;

pub(super) struct Catalogs<'a> {
    pub structures: Sides<&'a Structure>,
    pub servers: &'a Sides<Server>,
    pub plan: &'a StructurePlan,
    tables: Sides<HashMap<&'a TableName, &'a Table>>,
    partitions: Sides<ByTable<'a, &'a Table>>,
    triggers: Sides<ByTable<'a, &'a Trigger>>,
    feeders: Sides<ByTable<'a, (&'a str, &'a Sequence)>>,
    /// By the source's name. One table may be compared with several.
    pairs: ByTable<'a, &'a PairedTable>,
    /// The schemas and lower-case names of the target's constraints and indexes.
    taken: HashSet<(&'a str, String)>,
}

fn by_table<'a, T>(all: impl Iterator<Item = (&'a TableName, T)>) -> ByTable<'a, T> {
    let mut groups = ByTable::<T>::new();
    all.for_each(|(table, one)| groups.entry(table).or_default().push(one));
    groups
}

fn group<'g, T>(groups: &'g ByTable<'_, T>, table: &TableName) -> &'g [T] {
    groups.get(table).map_or(&[], Vec::as_slice)
}

impl<'a> Catalogs<'a> {
    pub(super) fn new(
        structures: Sides<&'a Structure>,
        servers: &'a Sides<Server>,
        plan: &'a StructurePlan,
    ) -> Self {
        let feeds =
            |it: &'a Sequence| it.feeds.iter().map(move |(table, column)| (table, (column.as_str(), it)));
        let names = |table: &'a Table| {
            let (indexes, keys) =
                (table.indexes.iter().map(|it| &it.name), table.foreign_keys.iter().map(|it| &it.name));
            let all = indexes.chain(keys).chain(table.checks.iter().map(|check| &check.name));
            all.map(|name| (table.name.schema.as_str(), name.to_lowercase()))
        };
        Catalogs {
            structures,
            servers,
            plan,
            tables: structures.map(|all| all.tables.iter().map(|table| (&table.name, table)).collect()),
            partitions: structures.map(|all| {
                by_table(all.tables.iter().filter_map(|table| Some((table.partition_of.as_ref()?, table))))
            }),
            triggers: structures
                .map(|all| by_table(all.triggers.iter().map(|trigger| (&trigger.table, trigger)))),
            feeders: structures.map(|all| by_table(all.sequences.iter().flat_map(feeds))),
            pairs: by_table(plan.tables.iter().map(|paired| (&paired.plan.tables.source.name, paired))),
            taken: structures.target.tables.iter().flat_map(names).collect(),
        }
    }

    pub(super) fn is_same_dialect(&self) -> bool {
        self.structures.source.dialect == self.structures.target.dialect
    }

    pub(super) fn table(&self, side: Side, name: &TableName) -> Option<&'a Table> {
        self.tables[side].get(name).copied()
    }

    pub(super) fn partitions(&self, side: Side, table: &TableName) -> &[&'a Table] {
        group(&self.partitions[side], table)
    }

    pub(super) fn triggers(&self, side: Side, table: &TableName) -> &[&'a Trigger] {
        group(&self.triggers[side], table)
    }

    /// The table's numbered columns, each with its sequence.
    pub(super) fn feeders(&self, side: Side, table: &TableName) -> &[(&'a str, &'a Sequence)] {
        group(&self.feeders[side], table)
    }

    pub(super) fn pairs_of(&self, source: &TableName) -> &[&'a PairedTable] {
        group(&self.pairs, source)
    }

    pub(super) fn is_taken(&self, schema: &str, name: &str) -> bool {
        self.taken.contains(&(schema, name.to_lowercase()))
    }

    /// Whether two names are the same apart from case, once each is cut to what both engines allow.
    pub(super) fn names_alike(&self, names: Sides<&str>) -> bool {
        let limits = [self.plan.limits.source, self.plan.limits.target];
        let plain = names
            .map(|name| limits.iter().flatten().fold(name, |name, limit| limit.cut(name)).to_lowercase());
        plain.source == plain.target
    }

    /// As reports name a table.
    pub(super) fn label(&self, side: Side, name: &TableName) -> String {
        label(name, &self.servers[side], self.servers[side].shows_default_schema)
    }
}
