//! Tables and their columns, read from `information_schema` in bulk.
//!
//! It may compare names without regard to case or accents, so its rows are matched to tables here, and its
//! views are never joined.

use std::collections::{BTreeMap, HashMap};

use rowproof_model::{Error, Portable, Result, Table, TableEntry, TableKind, TableName};
use rowproof_sql::mysql::{is_possible_name, listing};

use super::charset::quoted;
use super::dialect::{qualified, quote};
use super::digest;
use super::error::UNKNOWN_VIEW;
use super::query::{NOTHING, Record, ask, ask_all, ask_each};
use super::session::{Facts, Flavour};
use super::wire::Wire;
use super::{indexes, types, visibility};

/// Around a table's name, a statement that reads no row but waits for any lock that a read would.
pub(super) const TOUCH: (&str, &str) = ("SELECT 1 FROM ", " LIMIT 0");

pub(super) const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];
pub(super) const NAMES_IN_A_QUERY: usize = 2000;

pub(super) fn schemas(wire: &mut Wire) -> Result<Vec<String>> {
    let records = ask(wire, "SELECT schema_name FROM information_schema.schemata")?;
    let names = records.iter().map(|record| record.text(0)).filter(|name| !SYSTEM_SCHEMAS.contains(name));
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort();
    Ok(names)
}

pub(super) fn tables(wire: &mut Wire, facts: &Facts, schema: &str) -> Result<Vec<TableEntry>> {
    if !is_possible_name(schema) {
        return Ok(Vec::new());
    }
    let listing = format!(
        "SELECT table_name, table_type, table_schema FROM information_schema.tables WHERE table_schema = {}",
        quoted(schema)
    );
    let records = ask(wire, &listing)?;
    let own = records.iter().filter(|record| facts.fold(record.text(2)) == facts.fold(schema));
    let mut entries: Vec<TableEntry> = own
        .map(|record| TableEntry {
            name: TableName { schema: record.text(2).to_owned(), name: record.text(0).to_owned() },
            kind: kind(record.text(1)),
        })
        .collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// Words for the past rows that MariaDB keeps and SELECT does not give, if the address's database has any.
pub(super) fn history(wire: &mut Wire) -> Result<Option<String>> {
    let versioned = "SELECT 1 FROM information_schema.tables \
        WHERE table_schema = DATABASE() AND table_type = 'SYSTEM VERSIONED' LIMIT 1";
    Ok(ask(wire, versioned)?.first().map(|_| "the history of system-versioned tables".to_owned()))
}

pub(super) fn describe(wire: &mut Wire, facts: &Facts, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let mut by_schema: BTreeMap<&str, Vec<&TableName>> = BTreeMap::new();
    for name in names.iter().filter(|name| is_possible_name(&name.schema) && is_possible_name(&name.name)) {
        by_schema.entry(&name.schema).or_default().push(name);
    }
    let schemes = working_schemes(wire)?;
    let mut described = HashMap::new();
    for (schema, names) in by_schema {
        for names in names.chunks(NAMES_IN_A_QUERY) {
            // The catalog answers for a locked table too. The wait belongs here, where it can be explained.
            let touch = |name: &&TableName| [TOUCH.0, &qualified(name), TOUCH.1].concat();
            ask_each(wire, &names.iter().map(touch).collect::<Vec<_>>())?;
            described.extend(names.iter().copied().zip(describe_in(wire, facts, schema, names)?));
        }
    }
    for table in described.values_mut().flatten() {
        digest::offer_forms(table, &schemes, facts.max_packet);
    }
    let absent = |name: &TableName| {
        Error::new(format!("there is no table {}.{}", name.schema, name.name)).with_help("check its name")
    };
    Ok(names.iter().map(|name| described.get(name).cloned().unwrap_or_else(|| Err(absent(name)))).collect())
}

fn working_schemes(wire: &mut Wire) -> Result<Vec<Portable>> {
    let answers = ask_each(wire, &Vec::from_iter(Portable::ALL.iter().copied().map(digest::probe)))?;
    let works = answers.iter().map(|answer| answer.iter().flatten().any(|record| record.text(0) == "1"));
    Ok(works.zip(Portable::ALL).filter_map(|(works, &scheme)| works.then_some(scheme)).collect())
}

fn kind(table_type: &str) -> TableKind {
    // A sequence is a table of one row, which changes with the server's cache of numbers.
    if table_type.contains("VIEW") || table_type == "SEQUENCE" { TableKind::View } else { TableKind::Table }
}

fn describe_in(
    wire: &mut Wire,
    facts: &Facts,
    schema: &str,
    names: &[&TableName],
) -> Result<Vec<Result<Table>>> {
    let listed: Vec<String> = names.iter().map(|name| quoted(&name.name)).collect();
    let select = |fields: &str, view: &str, schema_field: &str| {
        format!(
            "SELECT table_name, {fields}, {schema_field} FROM information_schema.{view} \
             WHERE {schema_field} = {} AND table_name IN ({})",
            quoted(schema),
            listed.join(", ")
        )
    };
    let mariadb = facts.flavour == Flavour::MariaDb;
    let column_fields = format!("{}, ordinal_position, {}", types::CATALOG_FIELDS, row_end_field(facts));
    let checks = if mariadb {
        select("check_clause", "check_constraints", "constraint_schema")
    } else {
        NOTHING.to_owned()
    };
    let [tables, columns, keys, checks, access] = ask_all(
        wire,
        [
            &select("table_type, engine, table_rows, data_length, create_time", "tables", "table_schema"),
            &select(&column_fields, "columns", "table_schema"),
            &select(&indexes::catalog_fields(facts), "statistics", "table_schema"),
            &checks,
            &listing::schema_probe(schema),
        ],
    )?;
    let checks =
        checks.or_else(|refusal| if refusal.code == UNKNOWN_VIEW { Ok(Vec::new()) } else { Err(refusal) });

    let mut found: HashMap<String, Records> = HashMap::new();
    let mut sort_into = |records: Vec<Record>, list: fn(&mut Records) -> &mut Vec<Record>| {
        for record in records.into_iter().filter(|record| facts.fold(record.last()) == facts.fold(schema)) {
            list(found.entry(facts.fold(record.text(0))).or_default()).push(record);
        }
    };
    sort_into(tables?, |records| &mut records.table);
    sort_into(columns?, |records| &mut records.columns);
    sort_into(keys?, |records| &mut records.keys);
    sort_into(checks?, |records| &mut records.checks);

    let tables = names.iter().map(|name| found.get(&facts.fold(&name.name))?.table(facts));
    visibility::confirm(wire, facts, &access, names.iter().copied().zip(tables).collect())
}

/// Marks the end of a system-versioned row's life, in releases that have such a thing.
fn row_end_field(facts: &Facts) -> &'static str {
    if facts.is_at_least(Flavour::MariaDb, [10, 3, 4]) { "generation_expression = 'ROW END'" } else { "0" }
}

/// One table's rows in each of the catalog's views.
#[derive(Default)]
struct Records {
    table: Vec<Record>,
    columns: Vec<Record>,
    keys: Vec<Record>,
    checks: Vec<Record>,
}

impl Records {
    fn table(&self, facts: &Facts) -> Option<Table> {
        let record = self.table.first().filter(|_| !self.columns.is_empty())?;
        let name = TableName { schema: record.last().to_owned(), name: record.text(0).to_owned() };
        let is_view = record.text(1).contains("VIEW");
        let mut in_order: Vec<&Record> = self.columns.iter().collect();
        in_order.sort_by_key(|column| column.number::<u32>(12));
        let mut columns: Vec<_> = in_order.iter().map(|column| types::column(column, is_view)).collect();
        types::recognise_json(&mut columns, |clause| self.checks.iter().any(|check| check.text(1) == clause));
        let row_end = in_order.iter().position(|column| column.text(13) == "1");
        Some(Table {
            identity: format!("mysql/{}/{}.{}", facts.instance, quote(&name.schema), quote(&name.name)),
            incarnation: (!is_view).then(|| record.text(5).to_owned()).into_iter().collect(),
            name,
            kind: kind(record.text(1)),
            indexes: indexes::read(&self.keys, &columns, row_end, record.text(2)),
            columns,
            rows: record.number(3).filter(|_| !is_view),
            bytes: record.number(4).filter(|_| !is_view),
            ..Table::default()
        })
    }
}
