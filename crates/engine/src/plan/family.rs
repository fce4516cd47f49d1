//! One side's partitions and inheriting tables, as a graph of parents and children.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rowproof_model::{Descent, Outline, TableName};

/// The tables that inherit from one table, at any depth, each with the links to its parents on the way there.
pub(super) type Descendants<'a> = BTreeMap<&'a TableName, Vec<&'a Descent>>;

pub(super) struct Family<'a> {
    children: HashMap<&'a TableName, Vec<&'a Descent>>,
    parents: HashMap<&'a TableName, Vec<&'a Descent>>,
    extension_tables: HashSet<&'a TableName>,
}

impl<'a> Family<'a> {
    pub(super) fn of(outline: &'a Outline) -> Self {
        let (mut children, mut parents) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for descent in &outline.lineage {
            children.entry(&descent.parent).or_default().push(descent);
            parents.entry(&descent.child).or_default().push(descent);
        }
        Family { children, parents, extension_tables: outline.extension_tables.iter().collect() }
    }

    pub(super) fn is_extension(&self, table: &TableName) -> bool {
        self.extension_tables.contains(table)
    }

    /// Whether it is a partition, or a child that an extension manages like one.
    pub(super) fn is_partition(&self, table: &TableName) -> bool {
        self.parents
            .get(table)
            .is_some_and(|all| all.iter().any(|it| it.is_partition) || self.is_extension(table))
    }

    /// The tables through which the rows of `table` can be read.
    pub(super) fn ancestors(&self, table: &TableName) -> BTreeSet<&'a TableName> {
        let (mut found, mut waiting) = (BTreeSet::new(), vec![table]);
        while let Some(next) = waiting.pop() {
            let parents = self.parents.get(next).into_iter().flatten().map(|descent| &descent.parent);
            for parent in parents.filter(|&parent| found.insert(parent)) {
                waiting.push(parent);
            }
        }
        found
    }

    pub(super) fn descendants(&self, table: &TableName) -> Descendants<'a> {
        let (mut found, mut waiting) = (BTreeMap::<_, Vec<_>>::new(), vec![table]);
        while let Some(next) = waiting.pop() {
            for &descent in self.children.get(next).into_iter().flatten().filter(|it| !it.is_partition) {
                let ties = found.entry(&descent.child).or_default();
                ties.push(descent);
                if ties.len() == 1 {
                    waiting.push(&descent.child);
                }
            }
        }
        found
    }
}

/// The columns of `child` that cannot be read through the table whose `descendants` these are.
pub(super) fn further_columns<'a>(descendants: &Descendants<'a>, child: &TableName) -> BTreeSet<&'a str> {
    // Any one path up to that table will do.
    let tie = |table: &TableName| descendants.get(table)?.first().copied();
    let way_up = std::iter::successors(tie(child), |descent| tie(&descent.parent)).take(descendants.len());
    way_up.flat_map(|descent| &descent.own_columns).map(String::as_str).collect()
}
