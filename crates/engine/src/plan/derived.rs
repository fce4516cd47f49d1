//! Describing tables as they are read, with the user's query in place of a table and expressions in place of columns.

use std::collections::BTreeSet;

use rowproof_model::{Column, Error, Index, Result, Side, Sides, Table, TableName};

use super::{TablePlan, names};
use crate::{Context, Scope, shown_sql, union};

/// One result for each of `wanted`, with the expressions' columns after the stored ones.
pub(crate) fn describe(
    context: &Context,
    side: Side,
    wanted: &[(&TableName, &Scope)],
) -> Result<Vec<Result<Table>>> {
    let mut connection = context.connect(side)?;
    let stored = wanted.iter().filter(|(_, scope)| scope.queries[side].is_none());
    let names: Vec<TableName> = stored.map(|&(name, _)| name.clone()).collect();
    let mut stored = connection.describe(&names)?.into_iter();
    let derive = |&(name, scope): &(&TableName, &Scope)| {
        let mut table = match &scope.queries[side] {
            Some(query) => connection.describe_query(name, query).map_err(|error| {
                error.context("its query is refused").or_help(format!("check --{side}-query"))
            })?,
            None => stored.next().unwrap_or_else(|| Err(Error::interrupted()))?,
        };
        for (name, sql) in &scope.expressions[side] {
            let name = find_stored(&table, name).map_or(name, |at| &table.columns[at].name);
            let column = connection.describe_expression(&table, name, sql);
            let column =
                column.map_err(|error| refused(error, &format!("--{side}-expression"), name, sql))?;
            table.columns.push(column);
        }
        Ok(table)
    };
    Ok(wanted.iter().map(derive).collect())
}

pub(super) fn refused(error: Error, flag: &str, name: &str, sql: &str) -> Error {
    error
        .context(format!("`{name}` cannot be {}", shown_sql(sql, false)))
        .or_help(format!("check {flag}: it needs one value for each row"))
}

pub(super) fn find_stored(table: &Table, name: &str) -> Option<usize> {
    let stored = table.columns.iter().take_while(|column| column.expression.is_none());
    names::find(name, stored.map(|column| column.name.as_str()))
}

/// A table's columns as they are paired: each expression replaces the column of its name, and `hidden` is left out.
pub(super) struct Visible {
    pub table: Table,
    /// Where each column is in the table as it is read.
    pub positions: Vec<usize>,
}

impl Visible {
    pub(super) fn of(table: &Table, hidden: impl IntoIterator<Item = usize>) -> Visible {
        let hidden = Vec::from_iter(hidden);
        let same_name = |at: usize| move |column: &Column| column.name == table.columns[at].name;
        let is_first = |at: usize| table.columns.iter().position(same_name(at)) == Some(at);
        let is_shown =
            |&at: &usize| !hidden.contains(&at) && (table.columns[at].expression.is_none() || is_first(at));
        let shown: Vec<usize> = (0..table.columns.len()).filter(is_shown).collect();
        let has_expressions = table.columns.last().is_some_and(|column| column.expression.is_some());
        let read_as = |&at: &usize| {
            has_expressions.then(|| table.columns.iter().rposition(same_name(at))).flatten().unwrap_or(at)
        };
        let positions: Vec<usize> = shown.iter().map(read_as).collect();
        // Here an index only suggests a key, so it still counts if an expression replaces its column.
        let index = |index: &Index| Index {
            columns: index.columns.iter().filter_map(|at| shown.binary_search(at).ok()).collect(),
            ..index.clone()
        };
        let column = |(&at, &read): (&usize, &usize)| Column {
            nullable: table.columns[at].nullable,
            ..table.columns[read].clone()
        };
        let columns = shown.iter().zip(&positions).map(column).collect();
        let indexes = table.indexes.iter().map(index).collect();
        Visible { table: Table { columns, indexes, name: table.name.clone(), ..Table::default() }, positions }
    }
}

/// An expression whose name nothing else has is probably misspelt, and the column that was meant would be
/// compared and written as it is stored.
pub(super) fn stray_expressions(plan: &TablePlan, scope: &Scope) -> Vec<Error> {
    let known = |side: Side| {
        let stored = plan.tables[side].columns.iter().filter(|column| column.expression.is_none());
        let columns = stored.chain(&plan.tables[side.other()].columns).map(|column| column.name.as_str());
        let renamed = scope.renamed.iter().map(move |names| names[side].as_str());
        columns.chain(renamed).chain(scope.latest[side].iter().map(String::as_str))
    };
    let of = |side: Side| {
        let is_stray =
            move |name: &&String| known(side).all(|known| known.to_lowercase() != name.to_lowercase());
        scope.expressions[side].iter().map(|(name, _)| name).filter(is_stray).map(move |name| {
            let hint = names::suggestion(name, known(side));
            Error::new(format!(
                "{}: --{side}-expression names `{name}`, which neither side has",
                plan.name(side)
            ))
            .with_help(format!("{hint}name the column that it stands for, or is compared with"))
        })
    };
    Side::BOTH.into_iter().flat_map(of).collect()
}

pub(super) fn notes(tables: &Sides<Table>, redact: bool) -> Vec<String> {
    let shown = move |sql: &str| crate::shown_sql(sql, redact).to_owned();
    let of = |side: Side| {
        let query =
            tables[side].query.iter().map(move |query| format!("the {side} is the query {}", shown(query)));
        let expressions = tables[side].columns.iter().filter_map(move |column| {
            Some(format!("the {side}'s `{}` is read as {}", column.name, shown(column.expression.as_ref()?)))
        });
        query.chain(expressions)
    };
    Side::BOTH.into_iter().flat_map(of).collect()
}

/// Whether the two sides read the same table. A query is taken to read every table that it mentions.
pub(super) fn share_a_table(context: &Context, tables: &Sides<Table>) -> Result<bool> {
    let identities = Sides::try_from_fn(|side| match &tables[side].query {
        Some(query) => mentioned(context, side, query).map_err(|error| error.on(side)),
        None => Ok(BTreeSet::from([tables[side].identity.clone()])),
    })?;
    Ok(identities.source.iter().flat_map(|it| union::parts_of(it)).any(|it| identities.target.contains(it)))
}

/// The identities of the tables, and one for the query itself, which may mention none.
fn mentioned(context: &Context, side: Side, query: &str) -> Result<BTreeSet<String>> {
    let (mut connection, text) =
        (context.connect(side)?, query.to_lowercase().replace(['"', '`', '[', ']'], ""));
    let (default, mut names) = (connection.server()?.default_schema, Vec::new());
    for schema in connection.schemas()? {
        let is_default = default.as_ref() == Some(&schema);
        if is_default || mentions(&text, &schema) {
            let is_read = |name: &TableName| {
                mentions(&text, &format!("{schema}.{}", name.name))
                    || (is_default && mentions(&text, &name.name))
            };
            names.extend(connection.tables(&schema)?.into_iter().map(|entry| entry.name).filter(is_read));
        }
    }
    let tables = connection.describe(&names)?.into_iter().flatten().map(|table| table.identity);
    Ok(tables.chain([format!("{} {query}", context.addresses()[side])]).collect())
}

/// As whole words, and not as the second part of another name.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || "_$".contains(c);
    text.match_indices(&name.to_lowercase()).any(|(at, found)| {
        !text[..at].ends_with(|c| is_letter(c) || c == '.')
            && !text[at + found.len()..].starts_with(is_letter)
    })
}
