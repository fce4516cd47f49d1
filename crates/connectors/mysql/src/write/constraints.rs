//! What a write to each table has to respect, from `information_schema` in bulk.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rowproof_model::{Constraints, Result, Table, TableKind, TableName, Type};
use rowproof_sql::mysql::grants::Grants;
use rowproof_sql::mysql::hazards::{referable, typed_json, unseen_children};
use rowproof_sql::mysql::listing::schema_probe;
use rowproof_sql::violations;

use super::{TRIGGERS_ALWAYS_FIRE, references};
use crate::catalog::NAMES_IN_A_QUERY;
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::dialect::{qualified, quote};
use crate::error::NO_SUCH_TABLE;
use crate::query::{Record, ask, ask_each};
use crate::session::{Facts, Flavour};

/// The fields by which most of the catalog's views name a table.
pub(super) const OWN: [&str; 2] = ["table_schema", "table_name"];
const UNSEEN_TRIGGERS: &str = "any that are hidden from this user, who lacks the TRIGGER privilege";
/// A column's name, whether it has no default, and whether that is an expression. MariaDB quotes a text there, and
/// MySQL marks an expression in `extra`.
const DEFAULT_FIELDS: &str = "column_name, column_default IS NULL, extra LIKE '%DEFAULT_GENERATED%' \
    OR VERSION() LIKE '%MariaDB%' AND column_default NOT REGEXP '^([bx]?''.*''|-?[0-9][0-9.e+-]*)$'";

/// Rows of one of the catalog's views, by table.
pub(super) struct Rows {
    by_table: HashMap<TableName, Vec<Record>>,
}

impl Rows {
    pub fn of(&self, name: &TableName) -> &[Record] {
        self.by_table.get(name).map_or(&[], Vec::as_slice)
    }
}

/// `fields`, from the rows of `view` in which the two `naming` fields are the schema and name of one of `tables`.
pub(super) fn catalog_rows(
    connection: &mut MySqlConnection,
    tables: &[&Table],
    fields: &str,
    view: &str,
    naming: [&str; 2],
) -> Result<Rows> {
    let [schema_field, name_field] = naming;
    let mut by_schema: BTreeMap<&str, Vec<&TableName>> = BTreeMap::new();
    for table in tables {
        by_schema.entry(&table.name.schema).or_default().push(&table.name);
    }
    let (mut by_table, facts) = (HashMap::<TableName, Vec<Record>>::new(), &connection.facts);
    for (schema, names) in &by_schema {
        for names in names.chunks(NAMES_IN_A_QUERY) {
            let listed: Vec<String> = names.iter().map(|name| quoted(&name.name)).collect();
            // No name holds a NUL, and the catalog may compare names without regard to case or accents.
            let query = format!(
                "SELECT {fields}, CONCAT({schema_field}, '\\0', {name_field}) FROM information_schema.{view} \
                 WHERE {schema_field} = {} AND {name_field} IN ({})",
                quoted(schema),
                listed.join(", ")
            );
            let wanted: HashMap<String, &TableName> =
                names.iter().map(|&name| (facts.fold(&format!("{schema}\0{}", name.name)), name)).collect();
            for record in ask(&mut connection.wire, &query)? {
                if let Some(&name) = wanted.get(&facts.fold(record.last())) {
                    by_table.entry(name.clone()).or_default().push(record);
                }
            }
        }
    }
    Ok(Rows { by_table })
}

pub(super) fn read(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Vec<Constraints>> {
    let has_expressions = connection.facts.is_at_least(Flavour::MySql, [8, 0, 13]);
    let parts = format!(
        "index_name, non_unique, column_name, {}, seq_in_index",
        if has_expressions { "expression" } else { "''" }
    );
    let indexes = catalog_rows(connection, tables, &parts, "statistics", OWN)?;
    let computing = tables.iter().copied().filter(|table| table.columns.iter().any(|it| it.generated));
    let computing: Vec<&Table> = computing.collect();
    let formulas =
        catalog_rows(connection, &computing, "column_name, generation_expression", "columns", OWN)?;
    let defaults = catalog_rows(connection, tables, DEFAULT_FIELDS, "columns", OWN)?;
    let engines = catalog_rows(connection, tables, "engine", "tables", OWN)?;
    let fired_by = ["event_object_schema", "event_object_table"];
    let triggers = catalog_rows(connection, tables, "trigger_name", "triggers", fired_by)?;
    let transactional = ask(
        &mut connection.wire,
        "SELECT engine FROM information_schema.engines WHERE transactions = 'YES'",
    )?;
    let [grants] = crate::query::ask_all(&mut connection.wire, ["SHOW GRANTS"])?;
    let grants = Grants::new(grants.iter().flatten().map(|record| record.text(0)));
    let open_schemas = open_schemas(connection, tables)?;
    let referrers = references::referrers(connection, tables)?;
    let version = ask(&mut connection.wire, "SELECT VERSION()")?;
    let version = version.first().map_or("", |record| record.text(0));

    let shows = Vec::from_iter(tables.iter().map(|it| format!("SHOW CREATE TABLE {}", qualified(&it.name))));
    // A user who is not shown one lacks SELECT on its database, which makes the table unwritable.
    let definitions = ask_each(&mut connection.wire, &shows)?;

    let constraints =
        tables.iter().zip(referrers).zip(definitions).map(|((table, referrers), definition)| {
            let name = &table.name;
            let mut triggers: Vec<String> =
                triggers.of(name).iter().map(|record| record.text(0).to_owned()).collect();
            triggers.sort();
            if triggers.is_empty() && !grants.allow(shows_triggers(&connection.facts), name) {
                triggers.push(UNSEEN_TRIGGERS.to_owned());
            }
            let engine = engines.of(name).first().map_or("unknown", |record| record.text(0));
            let has_transactions = transactional.iter().any(|record| record.text(0) == engine);
            let mut hazards = typed_json(table, version);
            let indexed = indexes.of(name).iter().filter(|_| !grants.show_every_table());
            let indexed = Vec::from_iter(indexed.map(|part| part.text(2).to_owned()));
            hazards.extend(unseen_children(referable(table, &indexed)));
            let definition = definition.iter().flatten().next().map_or("", |record| record.text(1));
            Constraints {
                violations: violations::mysql::read(table, definition, version, true),
                are_waived: false,
                defaults: defaults.of(name).iter().filter_map(|record| at_default(table, record)).collect(),
                hazards,
                unique: unique(table, indexes.of(name), formulas.of(name)),
                referrers,
                rows_hold_themselves: true,
                triggers,
                needs_key: None,
                cannot_skip_triggers: Some(TRIGGERS_ALWAYS_FIRE.to_owned()),
                unwritable: unwritable(
                    table,
                    engine,
                    has_transactions,
                    open_schemas.contains(name.schema.as_str()),
                ),
            }
        });
    Ok(constraints.collect())
}

/// The privileges of which any lets a user see a table's triggers. Some releases of MariaDB also show them to
/// those who may write, which is relied on only where it was tested.
fn shows_triggers(facts: &Facts) -> &'static [&'static str] {
    if facts.is_at_least(Flavour::MariaDb, [10, 11, 19]) && !facts.is_at_least(Flavour::MariaDb, [11, 0, 0]) {
        &["TRIGGER", "INSERT", "UPDATE", "DELETE"]
    } else {
        &["TRIGGER"]
    }
}

fn unwritable(table: &Table, engine: &str, has_transactions: bool, sees_schema: bool) -> Option<String> {
    if table.kind == TableKind::View {
        Some("it is a view or a sequence".to_owned())
    } else if !has_transactions {
        Some(format!("its engine, {engine}, has no transactions"))
    } else if !sees_schema {
        let schema = quote(&table.name.schema);
        Some(format!("foreign keys to it may be hidden from this user, who lacks SELECT on {schema}.*"))
    } else {
        None
    }
}

/// The schemas in which this user sees every table, and so every foreign key.
fn open_schemas<'a>(connection: &mut MySqlConnection, tables: &[&'a Table]) -> Result<BTreeSet<&'a str>> {
    let schemas: BTreeSet<&str> = tables.iter().map(|table| table.name.schema.as_str()).collect();
    let probes: Vec<String> = schemas.iter().map(|schema| schema_probe(schema)).collect();
    let answers = schemas.into_iter().zip(ask_each(&mut connection.wire, &probes)?);
    let open = answers.filter(|(_, answer)| matches!(answer, Err(refusal) if refusal.code == NO_SUCH_TABLE));
    Ok(open.map(|(schema, _)| schema).collect())
}

/// From a record of `DEFAULT_FIELDS`. A NOT NULL column that is added without a default is filled with zero, or
/// left empty.
fn at_default(table: &Table, record: &Record) -> Option<(usize, String)> {
    let (at, column) = table.columns.iter().enumerate().find(|(_, it)| it.name == record.text(0))?;
    let name = quote(&column.name);
    let filter = match (record.text(1) == "1", &column.kind) {
        (false, _) if record.text(2) != "1" => {
            format!("CONVERT({name} USING binary) = CONVERT(DEFAULT({name}) USING binary)")
        }
        (false, _) => return None,
        _ if column.nullable => return None,
        (_, Type::Text { .. } | Type::Bytes) => format!("LENGTH({name}) = 0"),
        (_, Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } | Type::Float32 | Type::Float64) => {
            format!("{name} = 0")
        }
        _ => return None,
    };
    Some((at, filter))
}

fn unique(table: &Table, parts: &[Record], formulas: &[Record]) -> Vec<Vec<usize>> {
    let mut indexes: BTreeMap<(bool, &str), Vec<usize>> = BTreeMap::new();
    let mut parts: Vec<&Record> = parts.iter().filter(|part| part.text(1) == "0").collect();
    parts.sort_by_key(|part| part.number::<u32>(4));
    for part in parts {
        let read = indexes.entry((part.text(0) != "PRIMARY", part.text(0))).or_default();
        add_inputs(table, &format!("{} {}", quote(part.text(2)), part.text(3)), formulas, read);
    }
    indexes.into_values().collect()
}

/// Adds the columns that `expression` names, and those from which they are generated.
fn add_inputs(table: &Table, expression: &str, formulas: &[Record], read: &mut Vec<usize>) {
    let mut pending = vec![expression];
    while let Some(expression) = pending.pop() {
        for (position, column) in table.columns.iter().enumerate() {
            if !read.contains(&position) && expression.contains(&quote(&column.name)) {
                read.push(position);
                let own =
                    formulas.iter().filter(|formula| column.generated && formula.text(0) == column.name);
                pending.extend(own.map(|formula| formula.text(1)));
            }
        }
    }
}
