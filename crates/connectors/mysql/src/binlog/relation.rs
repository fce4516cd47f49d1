//! The tables whose events matter: those that are followed, and those from which a change cascades to them.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Column, Result, TableName, Watched};

use super::cascade::{Cascade, Family, is_same};
use super::definition::{Definition, Definitions};
use super::image::Storage;
use super::value::Format;
use crate::catalog;
use crate::connection::MySqlConnection;

pub struct Relation {
    pub name: TableName,
    /// In the log's order. Empty if the table cannot be described.
    pub columns: Vec<Format>,
    has_hidden_columns: bool,
    pub is_versioned: bool,
    pub followed: Vec<Followed>,
    pub cascades: Vec<Cascade>,
    /// Every followed table that a change to this one can reach.
    pub reach: BTreeSet<usize>,
}

/// How a followed table's rows are named. Unless it says otherwise, a position is among the relation's columns.
pub struct Followed {
    pub table: usize,
    /// `None` if it has an expression, or a column that the table no longer has.
    pub key: Option<Vec<usize>>,
    /// Unique indexes on compared columns, for an image that lacks the key: each as positions in `Watched::table`,
    /// and then here.
    pub indexes: Vec<(Vec<usize>, Vec<usize>)>,
    pub columns: Vec<Option<usize>>,
    /// Whether an image shows all that a scan would give for its key. It does not if rows can share the key, if a
    /// filter may leave the row out, or if the row may be history.
    pub has_versions: bool,
}

#[derive(Default)]
pub struct Relations {
    pub all: Vec<Relation>,
    pub definitions: Definitions,
    /// The number of compared columns of each followed table.
    pub widths: Vec<usize>,
}

/// The definitions that bear on `tables`.
pub fn definitions(connection: &mut MySqlConnection, tables: &[Watched]) -> Result<Definitions> {
    let stored = tables.iter().map(|watched| &watched.table).filter(|table| table.query.is_none());
    Definitions::read(connection, stored.map(|table| &table.name))
}

impl Relations {
    /// The tables are described anew, since one may have been altered after it was planned.
    pub fn read(
        connection: &mut MySqlConnection,
        tables: &[Watched],
        definitions: Definitions,
    ) -> Result<Self> {
        let names =
            Vec::from_iter(definitions.all.keys().filter(|name| definitions.of(name).is_some()).cloned());
        let described = catalog::describe(&mut connection.wire, &connection.facts, &names)?;
        let columns = described.into_iter().map(|table| table.map(|table| table.columns).unwrap_or_default());
        Ok(Relations::new(tables, definitions, names.into_iter().zip(columns).collect()))
    }

    pub fn new(
        tables: &[Watched],
        definitions: Definitions,
        mut columns: BTreeMap<TableName, Vec<Column>>,
    ) -> Self {
        let mut reach: BTreeMap<TableName, BTreeSet<usize>> = BTreeMap::new();
        for (at, watched) in tables.iter().enumerate().filter(|(_, watched)| watched.table.query.is_none()) {
            for name in definitions.lineage(&watched.table.name) {
                reach.entry(name).or_default().insert(at);
            }
        }
        let (family, unknown) = (Family::new(&definitions, tables), Definition::default());
        let relation = |(name, reach): (TableName, BTreeSet<usize>)| {
            let definition = definitions.of(&name).unwrap_or(&unknown);
            let format = |column: Column| {
                let is_virtual =
                    definition.virtual_columns.iter().any(|(name, _)| is_same(name, &column.name));
                Format::new(column, is_virtual)
            };
            let columns = Vec::from_iter(columns.remove(&name).into_iter().flatten().map(format));
            let followed = family.followed_as(&name).iter();
            Relation {
                followed: followed
                    .map(|&(at, watched)| Followed::new(at, watched, &columns, definition))
                    .collect(),
                cascades: family.cascades(&name, &columns),
                has_hidden_columns: definition.has_hidden_columns,
                is_versioned: definition.is_versioned,
                name,
                columns,
                reach,
            }
        };
        let all = reach.into_iter().map(relation).collect();
        Relations { all, definitions, widths: tables.iter().map(|watched| watched.columns.len()).collect() }
    }

    /// Its position in `all`.
    pub fn find(&self, name: &TableName) -> Option<usize> {
        let name = self.definitions.fold(name);
        self.all.binary_search_by(|relation| relation.name.cmp(&name)).ok()
    }
}

impl Relation {
    /// Whether a table map describes the table as the catalog does.
    pub fn fits(&self, logged: &[Storage]) -> bool {
        let (listed, hidden) = (self.columns.len(), self.has_hidden_columns);
        (logged.len() == listed || hidden && listed > 0 && logged.len() > listed)
            && self.columns.iter().zip(logged).all(|(column, &storage)| column.fits(storage))
    }
}

impl Followed {
    fn new(table: usize, watched: &Watched, columns: &[Format], definition: &Definition) -> Followed {
        let find = |&at: &usize| {
            let planned = watched.table.columns.get(at).filter(|column| column.expression.is_none())?;
            columns.iter().position(|Format { column, .. }| {
                (&column.name, &column.declared, &column.kind)
                    == (&planned.name, &planned.declared, &planned.kind)
            })
        };
        let find_all = |positions: &[usize]| positions.iter().map(find).collect::<Option<Vec<usize>>>();
        let unique = || watched.table.indexes.iter().filter(|index| index.is_key(&watched.table));
        let is_within = |part: &[usize], whole: &[usize]| part.iter().all(|at| whole.contains(at));
        let compared = unique().filter(|index| is_within(&index.columns, &watched.columns));
        Followed {
            table,
            key: find_all(&watched.key),
            indexes: compared
                .filter_map(|index| Some((index.columns.clone(), find_all(&index.columns)?)))
                .collect(),
            columns: watched.columns.iter().map(find).collect(),
            has_versions: watched.filter.is_none()
                && !definition.is_versioned
                && unique().any(|index| is_within(&index.columns, &watched.key)),
        }
    }
}
