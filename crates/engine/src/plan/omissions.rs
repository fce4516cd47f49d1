//! What a run does not compare, in a few words for each kind of thing.

use std::collections::{BTreeSet, HashSet};

use rowproof_model::{Mode, Outline, Result, Side, Sides, TableEntry, TableKind, TableName, counted};

use super::TablePlan;
use super::catalog::Catalog;
use super::names::{MAX_LISTED, quoted};
use super::pair::{Pair, label};
use super::structure::{PairedTable, WholeSchemas};
use crate::Request;

/// Listing a schema costs a round trip. Beyond this many, the note counts the schemas and not their tables.
const MAX_SCHEMAS_LISTED: usize = 50;

/// `2 views (a, b)`, or `40 views`.
pub(crate) fn phrase(noun: &str, names: impl IntoIterator<Item = String>) -> Option<String> {
    let names: Vec<String> = names.into_iter().collect();
    let count = counted(names.len() as u64, noun);
    match names.len() {
        0 => None,
        1..=MAX_LISTED => Some(format!("{count} ({})", names.join(", "))),
        _ => Some(count),
    }
}

impl Catalog<'_> {
    /// Phrases for what either database holds besides `pairs`, and besides the views whose `structure` is compared.
    pub(super) fn left_over(
        &self,
        pairs: &[Pair],
        unlisted: BTreeSet<String>,
        structure: Option<&WholeSchemas>,
    ) -> Result<Vec<String>> {
        let mut unseen = BTreeSet::new();
        for side in Side::BOTH {
            unseen.extend(self.outlines[side].unlisted.clone());
            unseen.extend(self.may_hide_tables(side)?.then(|| Outline::HIDDEN_TABLES.to_owned()));
        }
        let (mut tables, mut extensions, mut views) = (Vec::new(), Vec::new(), Vec::new());
        let mut in_source = HashSet::new();
        for side in Side::BOTH {
            for TableEntry { name, kind } in self.uncovered(side, pairs) {
                match side {
                    Side::Source => _ = in_source.insert(name.name.to_lowercase()),
                    Side::Target if in_source.contains(&name.name.to_lowercase()) => continue,
                    Side::Target => {}
                }
                let list = match (kind, self.families[side].is_extension(name)) {
                    (TableKind::Table, false) => &mut tables,
                    (TableKind::Table, true) => &mut extensions,
                    (TableKind::View, _) if structure.is_some_and(|it| it.has_view(side, name)) => continue,
                    (TableKind::View, false) => &mut views,
                    _ => continue,
                };
                list.push(label(name, &self.servers[side], false));
            }
        }
        let omits_large_objects = Side::BOTH.into_iter().any(|side| {
            let outline = &self.outlines[side];
            outline.has_large_objects && pairs.iter().all(|pair| pair.names[side] != outline.large_objects)
        });
        let phrases = [
            phrase("other table", tables),
            phrase("other schema", unlisted),
            phrase("extension table", extensions),
            omits_large_objects.then(|| "large objects".to_owned()),
            phrase("view", views),
        ];
        Ok(phrases.into_iter().flatten().chain(unseen).collect())
    }

    /// Lists the schemas that no selector needed, and returns those that stay unlisted.
    pub(super) fn list_everything(&mut self) -> Result<BTreeSet<String>> {
        let Sides { source, target } = Sides::try_from_fn(|side| self.list_other_schemas(side))?;
        Ok(source.into_iter().chain(target).collect())
    }

    fn list_other_schemas(&mut self, side: Side) -> Result<Vec<String>> {
        let server = &self.servers[side];
        let mut schemas = if server.shows_default_schema {
            self.schemas(side)?.to_vec()
        } else {
            Vec::from_iter(server.default_schema.clone())
        };
        schemas.retain(|schema| !self.is_listed(side, schema));
        if schemas.len() <= MAX_SCHEMAS_LISTED {
            // The run needs nothing of them, so one that cannot be listed does not stop it.
            schemas.retain(|schema| self.tables(side, Some(schema)).is_err());
        }
        Ok(schemas.iter().map(|schema| quoted(schema)).collect())
    }

    /// The listed tables whose rows no pair compares.
    fn uncovered(&self, side: Side, pairs: &[Pair]) -> Vec<&TableEntry> {
        let family = &self.families[side];
        let covered: HashSet<&TableName> =
            pairs.iter().flat_map(|pair| pair.names[side].iter().chain(&pair.children[side].read)).collect();
        let is_covered = |name: &TableName| {
            covered.contains(name)
                || (family.is_partition(name) && family.ancestors(name).iter().any(|it| covered.contains(it)))
        };
        // Naming the large objects lists the system's own schema.
        let system = self.outlines[side].large_objects.as_ref().map(|name| &name.schema);
        self.listed(side)
            .filter(|entry| Some(&entry.name.schema) != system && !is_covered(&entry.name))
            .collect()
    }
}

/// Phrases for what is not compared within `tables`, which were planned from `pairs`.
pub(super) fn within(tables: &[&TablePlan], pairs: &[Pair], request: &Request) -> Vec<String> {
    let mode = request.strategy.mode;
    let has_values = !matches!(mode, Mode::Count | Mode::Keys);
    let of_descendants =
        pairs.iter().flat_map(|pair| Side::BOTH.map(|side| &pair.children[side].further_columns));
    let own =
        tables.iter().flat_map(|table| Side::BOTH.map(|side| uncompared_columns(table, side))).flatten();
    let columns: BTreeSet<String> =
        own.chain(of_descendants.flatten()).filter(|_| has_values).map(|name| quoted(name)).collect();
    let any =
        |test: fn(&TablePlan) -> bool, words: &str| tables.iter().any(|it| test(it)).then(|| words.into());
    let phrases = [
        phrase("column", columns),
        (!has_values).then(|| "values".to_owned()),
        any(|table| table.filters.any(Option::is_some), "filtered rows"),
        any(TablePlan::has_any_versions, "older versions of rows"),
        any(
            |table| table.undeleted.any(Option::is_some) || table.picking.any(|it| !it.marks.is_empty()),
            "rows marked as deleted",
        ),
        any(|table| table.tables.any(|it| it.row_security), "rows that row-level security hides"),
        any(|table| table.tables.any(|it| it.query.is_some()), "what a query leaves out"),
        (!request.structure).then(|| "structure".to_owned()),
    ];
    phrases.into_iter().flatten().collect()
}

/// The same for a run that compares only structure.
pub(super) fn within_structure(tables: &[PairedTable]) -> Vec<String> {
    let columns: BTreeSet<String> =
        tables.iter().flat_map(|it| &it.left_out.source).map(|name| quoted(name)).collect();
    Vec::from_iter(phrase("column", columns))
}

/// An expression counts as comparing the column of its name. A soft-delete column is not listed.
fn uncompared_columns(table: &TablePlan, side: Side) -> Vec<&String> {
    let columns = &table.tables[side].columns;
    let marker = table.markers[side].as_ref().map(|marker| marker.column);
    let used: HashSet<&String> =
        table.columns[side].iter().copied().chain(marker).map(|at| &columns[at].name).collect();
    columns.iter().map(|column| &column.name).filter(|name| !used.contains(name)).collect()
}
