//! A table of the union. Its `Table::native` holds each source's own description, so that it needs no other state.

use std::collections::BTreeSet;

use rowproof_model::{Column, Error, Index, Result, Table, TableKind, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{SEPARATOR, column, line_up, listed, same_twice};

/// What `Table::native` starts with, for a table of several sources and of one.
const OF_SEVERAL: &str = "\u{1f}several ";
const OF_ONE: &str = "\u{1f}one ";

/// One source's contribution to a table.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    /// The source's place among the sources, and its name.
    pub source: usize,
    pub name: String,
    pub table: Table,
    pub filter: Option<String>,
    pub name_quote: Option<char>,
    /// Where each of the union's columns is in `table`.
    pub positions: Vec<Option<usize>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub parts: Vec<Part>,
    /// Why some columns cannot be read. That matters only if they are compared or copied.
    pub problems: Vec<(usize, Error)>,
}

impl Part {
    /// The columns that it contributes. An expression takes the place of the column of its name.
    fn visible(&self) -> Vec<usize> {
        let (columns, mut visible) = (&self.table.columns, Vec::<usize>::new());
        for (at, column) in columns.iter().enumerate() {
            let is_replaced = |stored: &&mut usize| {
                column.expression.is_some() && columns[**stored].name.eq_ignore_ascii_case(&column.name)
            };
            match visible.iter_mut().find(is_replaced) {
                Some(stored) => *stored = at,
                None => visible.push(at),
            }
        }
        visible
    }

    /// One of the union's columns, as this source has it. The source's own expressions pass for stored columns.
    fn column(&self, at: usize) -> Option<Column> {
        let column = self.table.columns.get((*self.positions.get(at)?)?)?;
        let generated = column.generated && column.expression.is_none();
        Some(Column { expression: None, generated, ..column.clone() })
    }

    pub(super) fn shared_position(&self, own: usize) -> Option<usize> {
        self.positions.iter().position(|&at| at == Some(own))
    }

    /// With the positions of the union's columns.
    fn indexes(&self) -> Vec<Index> {
        let shared = |index: &Index| {
            let columns = index.columns.iter().map(|&at| self.shared_position(at)).collect::<Option<_>>()?;
            Some(Index { columns, ..index.clone() })
        };
        self.table.indexes.iter().filter_map(shared).collect()
    }
}

impl Layout {
    /// Also takes in the expressions that have been added to `table` since it was described.
    pub(super) fn of(table: &Table) -> Result<Layout> {
        let text = table.native.strip_prefix(OF_SEVERAL).or_else(|| table.native.strip_prefix(OF_ONE));
        let mut layout: Layout = decode(text.unwrap_or_default())?;
        let described = layout.parts.first().map_or(0, |part| part.positions.len());
        for added in table.columns.iter().skip(described) {
            let own: Vec<(usize, Column)> = decode(&added.native)?;
            for part in &mut layout.parts {
                let column = own.iter().find(|(source, _)| *source == part.source).map(|(_, it)| it.clone());
                part.positions.push(column.is_some().then_some(part.table.columns.len()));
                part.table.columns.extend(column);
            }
        }
        Ok(layout)
    }

    fn native(&self) -> Result<String> {
        Ok(format!("{}{}", if self.parts.len() > 1 { OF_SEVERAL } else { OF_ONE }, encode(self)?))
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::new(format!("cannot describe the sources: {error}")))
}

pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|_| Error::new("it was not described as a table of these sources"))
}

/// `sources` counts those that contribute nothing, too.
pub(super) fn merge(name: &TableName, mut parts: Vec<Part>, sources: usize) -> Result<Table> {
    for (at, part) in parts.iter().enumerate().filter(|(_, part)| !part.table.identity.is_empty()) {
        if let Some(twin) = parts[..at].iter().find(|it| it.table.identity == part.table.identity) {
            return Err(same_twice(&twin.name, &part.name));
        }
    }
    let (columns, problems) = merge_columns(&mut parts);
    let (layout, name) = (Layout { parts, problems }, name.clone());
    let (native, parts) = (layout.native()?, layout.parts);
    let first = parts.first().ok_or_else(|| {
        Error::new("no source contributes to it")
            .with_help("check its name, and each source's `exclude_table`")
    })?;
    let tables = || parts.iter().map(|part| &part.table);
    let is_view = tables().any(|table| table.kind == TableKind::View);
    let holders = listed(parts.iter().map(|part| &part.name));
    let mut notes =
        Vec::from_iter((parts.len() < sources).then(|| format!("it is read only from {holders}")));
    for Part { name, table, .. } in &parts {
        notes.extend(table.notes.iter().map(|note| format!("`{name}`: {note}")));
    }
    Ok(Table {
        name,
        kind: if is_view { TableKind::View } else { first.table.kind },
        identity: Vec::from_iter(tables().map(|table| table.identity.as_str())).join(SEPARATOR),
        incarnation: parts.iter().flat_map(incarnation).collect(),
        columns,
        indexes: if parts.len() == 1 { first.indexes() } else { shared_indexes(&parts) },
        rows: tables().try_fold(0, |sum: u64, table| Some(sum.saturating_add(table.rows?))),
        bytes: tables().try_fold(0, |sum: u64, table| Some(sum.saturating_add(table.bytes?))),
        storage: first.table.storage.clone().filter(|_| parts.len() == 1),
        row_security: tables().any(|table| table.row_security),
        is_file: tables().all(|table| table.is_file),
        unwritable: tables().filter(|table| table.is_file).find_map(|table| table.unwritable.clone()),
        query: first.table.query.clone(),
        notes,
        native,
        ..Table::default()
    })
}

/// Also sets each part's `positions`.
fn merge_columns(parts: &mut [Part]) -> (Vec<Column>, Vec<(usize, Error)>) {
    let visible = Vec::from_iter(parts.iter().map(Part::visible));
    let names = parts.iter().zip(&visible).map(|(part, visible)| {
        Vec::from_iter(visible.iter().map(|&at| part.table.columns[at].name.as_str()))
    });
    let lines = line_up(&Vec::from_iter(names));
    for (number, part) in parts.iter_mut().enumerate() {
        part.positions = lines.iter().map(|line| Some(visible[number][line[number]?])).collect();
    }
    let (mut columns, mut problems) = (Vec::new(), Vec::new());
    for at in 0..lines.len() {
        let own =
            Vec::from_iter(parts.iter().filter_map(|part| Some((part.name.as_str(), part.column(at)?))));
        let first = own.first().map(|(_, column)| column.clone()).unwrap_or_default();
        let merged = if own.len() == parts.len() {
            column::merge(&Vec::from_iter(own.iter().map(|(source, column)| (*source, column))))
        } else {
            let lacking = listed(parts.iter().filter(|it| it.positions[at].is_none()).map(|it| &it.name));
            let error = Error::new(format!("there is no column `{}` in {lacking}", first.name));
            Err(error.with_help("give it an `expression` there").or_exclude(&first.name))
        };
        columns.push(merged.unwrap_or_else(|problem| {
            problems.push((at, problem));
            first
        }));
    }
    (columns, problems)
}

/// A file has no ids, and counts as replaced once it has changed.
fn incarnation(Part { name, table, .. }: &Part) -> BTreeSet<String> {
    let version = table.storage.iter().filter(|_| table.is_file);
    let version = version.map(|storage| format!("{}{}", Table::LOCAL_ID, storage.generation));
    table.incarnation.iter().cloned().chain(version).map(|id| id + &id_suffix(name)).collect()
}

/// What ends each of a source's ids in `Table::incarnation`.
pub(super) fn id_suffix(source: &str) -> String {
    format!(" in `{source}`")
}

/// The indexes that all the sources with any have. A key of each is taken to be a key of all, unless they have
/// expressions of their own: those are there to tell their keys apart, so the target's key is the one to go by.
fn shared_indexes(parts: &[Part]) -> Vec<Index> {
    let all = Vec::from_iter(parts.iter().map(Part::indexes).filter(|indexes| !indexes.is_empty()));
    let keeps_keys = parts.iter().flat_map(|part| &part.table.columns).all(|it| it.expression.is_none());
    let shared = |index: &Index| {
        let mut joined = Index {
            columns: index.columns.clone(),
            primary: index.primary && keeps_keys,
            unique: index.unique && keeps_keys,
            sequential: index.sequential && all.len() == parts.len(),
        };
        for indexes in &all {
            let alike = indexes.iter().filter(|own| own.columns == index.columns);
            let own = alike.max_by_key(|own| (own.primary, own.unique))?;
            joined.primary &= own.primary;
            joined.unique &= own.unique;
            joined.sequential &= own.sequential;
        }
        Some(joined)
    };
    all.first().into_iter().flatten().filter_map(shared).collect()
}

/// Whether it has rows of more than one source.
pub(crate) fn is_merged(table: &Table) -> bool {
    table.native.starts_with(OF_SEVERAL)
}

/// Whether it is a table of the union with a column that is not described in any one source's own terms.
pub(crate) fn has_foreign_types(table: &Table) -> bool {
    let is_foreign = |column: &Column| column.native.is_empty() || column.expression.is_some();
    Layout::of(table).is_ok() && table.columns.iter().any(is_foreign)
}

pub(crate) fn has_files(table: &Table) -> bool {
    let any_part = || Layout::of(table).is_ok_and(|it| it.parts.iter().any(|part| part.table.is_file));
    table.is_file || (is_merged(table) && any_part())
}

/// The name of each source of a table that `is_merged`, and the table with only that source's rows. Its columns are
/// in the same places, and have that source's types, order and indexes.
pub(crate) fn by_source(table: &Table) -> Result<Vec<(String, Table)>> {
    let Layout { parts, problems } = Layout::of(table)?;
    let narrow = |part: Part| {
        let column = |(at, merged): (usize, &Column)| match part.column(at) {
            Some(own) => Column { name: merged.name.clone(), expression: merged.expression.clone(), ..own },
            None => merged.clone(),
        };
        let Table { kind, rows, bytes, is_file, .. } = part.table;
        let narrowed = Table {
            name: table.name.clone(),
            columns: table.columns.iter().enumerate().map(column).collect(),
            indexes: part.indexes(),
            storage: part.table.storage.clone(),
            query: table.query.clone(),
            inheritance: table.inheritance.clone(),
            kind,
            rows,
            bytes,
            is_file,
            ..Table::default()
        };
        let name = part.name.clone();
        let native = Layout { parts: vec![part], problems: problems.clone() }.native()?;
        Ok((name, Table { native, ..narrowed }))
    };
    parts.into_iter().map(narrow).collect()
}

/// The table as that source's own connections know it, if the source contributes to it.
pub(crate) fn own_table(table: &Table, source: usize) -> Option<Table> {
    Layout::of(table).ok()?.parts.into_iter().find(|part| part.source == source).map(|part| part.table)
}
