//! MySQL and MariaDB record no view's tables, so its definition is searched for their names.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Origin, Result, Table, TableKind, TableName};

use super::mentions::Sql;
use crate::instance::OF_MYSQL;
use crate::mysql::qualified;
use crate::topology::{Ask, finds, value};

/// The engines whose tables stand for other tables, on this server or another.
const FORWARDING: &str = "UPPER(engine) IN ('FEDERATED', 'SPIDER', 'CONNECT', 'VP', 'OQGRAPH')";

/// With whether the name alone finds it. Any further column would have the server open every table.
const TABLES: &str = "SELECT table_schema, table_name, table_schema = DATABASE() FROM information_schema.tables \
    WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'sys', 'mysql')";

const FUNCTIONS: &str =
    "SELECT routine_name FROM information_schema.routines WHERE routine_type <> 'PROCEDURE'";

pub fn origins(ask: &mut Ask<'_>, tables: &[&Table], texts: &[String]) -> Result<Vec<Origin>> {
    let engines = format!("SELECT 1 FROM information_schema.engines WHERE support <> 'NO' AND {FORWARDING}");
    let can_forward = finds(ask, &engines)?;
    let mut forwarded = BTreeMap::new();
    if can_forward {
        let sql = format!(
            "SELECT table_schema, table_name, engine FROM information_schema.tables WHERE {FORWARDING}"
        );
        forwarded.extend(ask(&sql)?.iter().flatten().map(|row| (row.name_at(0), row.text(2).to_owned())));
    }
    let elsewhere = |name: &TableName| {
        let engine = forwarded.get(name)?;
        let within = if engine.eq_ignore_ascii_case("CONNECT") { "" } else { "mysql/" }.to_owned();
        Some(Origin::Elsewhere { within, what: format!("the {engine} table {}.{}", name.schema, name.name) })
    };
    let mut origins = Vec::from_iter(tables.iter().filter_map(|table| elsewhere(&table.name)));
    let views = tables.iter().filter(|table| table.kind == TableKind::View).map(|table| table.name.clone());
    let views: Vec<TableName> = views.collect();
    if views.is_empty() && texts.is_empty() {
        return Ok(origins);
    }
    let server = value(ask, OF_MYSQL)?.map_or("mysql/".to_owned(), |instance| format!("mysql/{instance}/"));
    let (reached, doubts) = follow(ask, views, texts)?;
    for name in &reached {
        origins
            .push(elsewhere(name).unwrap_or_else(|| Origin::Table(format!("{server}{}", qualified(name)))));
    }
    // What is hidden may be a table that stands for another server's.
    let within = if can_forward { "mysql/" } else { &server };
    origins.extend(doubts.into_iter().map(|reason| Origin::Unknown { within: within.to_owned(), reason }));
    Ok(origins)
}

/// The tables and views that may be read, and the reasons why there may be more.
fn follow(
    ask: &mut Ask<'_>,
    mut waiting: Vec<TableName>,
    texts: &[String],
) -> Result<(BTreeSet<TableName>, Vec<String>)> {
    let (mut reached, mut doubts) = (BTreeSet::new(), Vec::new());
    let Some((listed, functions)) = ask(TABLES)?.zip(ask(FUNCTIONS)?) else {
        return Ok((reached, vec!["the server does not list its tables and functions".to_owned()]));
    };
    let listed = Vec::from_iter(listed.iter().map(|row| (row.name_at(0), row.text(2) == "1")));
    for sql in texts.iter().map(|text| Sql::new(text)) {
        let read = listed.iter().filter(|(name, is_default)| sql.may_read(name, *is_default));
        waiting.extend(read.map(|(name, _)| name.clone()));
        let called =
            functions.iter().map(|row| row.text(0)).filter(|it| sql.contains("(") && sql.has_word(it));
        doubts.extend(called.map(|name| format!("the stored function {name} may read any table")));
    }
    while let Some(next) = waiting.pop() {
        if !reached.insert(next.clone()) {
            continue;
        }
        let Some(definition) = definition(ask, &next)? else { continue };
        let (sql, view) = (Sql::new(&definition), format!("{}.{}", next.schema, next.name));
        // The server explains a view only to a user who may see everything under it.
        if definition.is_empty() || ask(&format!("EXPLAIN SELECT 1 FROM {}", qualified(&next)))?.is_none() {
            doubts.push(format!("this user lacks SHOW VIEW on {view}, or SELECT on what that reads"));
        }
        // In a definition, only a stored function's name is quoted. This user may not see it listed.
        if sql.contains("`(") {
            doubts.push(format!("the view {view} calls a stored function, which may read any table"));
        }
        let read = listed.iter().filter(|(name, _)| sql.may_read(name, name.schema == next.schema));
        waiting.extend(read.map(|(name, _)| name.clone()));
    }
    Ok((reached, doubts))
}

/// `None` if it is no view, and empty if it is hidden.
fn definition(ask: &mut Ask<'_>, name: &TableName) -> Result<Option<String>> {
    // Hexadecimal means the same in every SQL mode.
    let [schema, table] = [&name.schema, &name.name].map(hex::encode);
    let sql = format!(
        "SELECT view_definition FROM information_schema.views \
         WHERE table_schema = _utf8mb4 X'{schema}' AND table_name = _utf8mb4 X'{table}'"
    );
    let Some(rows) = ask(&sql)? else { return Ok(Some(String::new())) };
    // The catalog may ignore case, and so give several.
    Ok(rows.iter().map(|row| row.text(0).to_owned()).reduce(|all, one| format!("{all} {one}")))
}
