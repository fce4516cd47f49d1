//! Describing the tables of Snowflake, BigQuery and any other engine.
//!
//! No column has an order and no key is taken to be unique. So a table is read by one query, and not by a scan for each
//! range, and a key that the engine does not enforce is still checked.

use std::collections::BTreeMap;

use adbc_core::Connection;
use adbc_core::options::ObjectDepth;
use arrow_schema::Field;
use rowproof_arrow::{Form, Meaning};
use rowproof_model::{Column, Index, Result, Table, TableName, Type};
use rowproof_sql::Dialect;

use super::objects::{Listed, listed};
use super::{index, missing};
use crate::column::{described, printed_by, refused};
use crate::dialect::Engine;
use crate::session::{Session, unless_lost};

/// Under these keys, drivers put the engine's name for a field's type.
const TYPE_KEYS: [&str; 4] = ["SNOWFLAKE_TYPE", "logicalType", "BIGQUERY:type", "ARROW:FLIGHT:SQL:TYPE_NAME"];
const EXACT_NUMBERS: [&str; 6] = ["NUMBER", "NUMERIC", "DECIMAL", "FIXED", "BIGNUMERIC", "DECFLOAT"];

/// For the plan and the report.
pub(super) fn billing(engine: Engine) -> Option<String> {
    let bill = match engine {
        Engine::DuckDb | Engine::Postgres => return None,
        Engine::Snowflake => "Snowflake bills for the time of a scan",
        Engine::BigQuery => "BigQuery bills for the bytes of a scan",
        Engine::Spark | Engine::Other => "a warehouse may bill for a scan",
    };
    Some(format!("{bill}; the table is scanned once, and again for each batch of rechecks"))
}

pub(super) fn describe(session: &mut Session, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let mut by_schema = BTreeMap::new();
    for name in names {
        if !by_schema.contains_key(&name.schema) {
            let is_alone = names.iter().filter(|other| other.schema == name.schema).count() == 1;
            let tables = listed(session, ObjectDepth::All, &name.schema, is_alone.then_some(&name.name));
            by_schema.insert(&name.schema, unless_lost(tables)?);
        }
    }
    let mut describe = |name: &TableName| {
        let tables =
            by_schema.get(&name.schema).ok_or_else(|| missing(name))?.as_ref().map_err(Clone::clone)?;
        table(
            session,
            name,
            tables.iter().find(|it| it.table_name == name.name).ok_or_else(|| missing(name))?,
        )
    };
    names.iter().map(|name| unless_lost(describe(name))).collect()
}

fn table(session: &mut Session, name: &TableName, listed: &Listed) -> Result<Table> {
    let (sql, catalog) = (session.sql, &listed.catalog);
    let mut table = Table {
        name: name.clone(),
        kind: listed.kind().ok_or_else(|| missing(name))?,
        identity: format!("adbc/{:x}/{catalog:?}/{:?}/{:?}", session.place, name.schema, name.name),
        notes: Vec::from_iter(billing(sql.engine)),
        native: catalog.clone(),
        ..Table::default()
    };
    let schema = match unless_lost(session.schema_of(&sql.no_rows("*", &sql.table(&table))))? {
        // It may refuse any query of a table that lacks a filter on its partitions.
        Err(refusal) if sql.engine == Engine::BigQuery => {
            let schema = session.connection.get_table_schema(Some(catalog), Some(&name.schema), &name.name);
            schema.map_err(|_| refusal)?.into()
        }
        schema => schema?,
    };
    for field in schema.fields() {
        let known = listed.table_columns.iter().flatten().find(|column| column.column_name == *field.name());
        let column = column(sql.engine, field, known.and_then(|known| known.xdbc_type_name.as_deref()));
        table
            .columns
            .push(Column { nullable: known.is_none_or(|known| known.xdbc_nullable != Some(0)), ..column });
    }
    let is_primary = |kind: &Option<String>| kind.as_deref() == Some("PRIMARY KEY");
    let key = listed.table_constraints.iter().flatten().find(|it| is_primary(&it.constraint_type));
    let key =
        key.and_then(|key| index(&table, key.constraint_column_names.iter().flatten().map(String::as_str)));
    table.indexes.extend(key.map(|key| Index { primary: true, ..key }));
    Ok(table)
}

pub(super) fn outputs(session: &mut Session, from: &str) -> Result<Vec<Column>> {
    let schema = session.schema_of(&session.sql.no_rows("*", from))?;
    Ok(schema.fields().iter().map(|field| column(session.sql.engine, field, None)).collect())
}

/// `declared` is the catalog's name for the type.
fn column(engine: Engine, field: &Field, declared: Option<&str>) -> Column {
    let mut column = described(field);
    let tagged = || TYPE_KEYS.iter().find_map(|&key| field.metadata().get(key)).map(String::as_str);
    let declared = declared.filter(|it| !it.is_empty()).or_else(tagged).unwrap_or_default();
    if !declared.is_empty() {
        column.declared = declared.to_owned();
    }
    let word = declared.split(['(', '<', ' ']).next().unwrap_or_default().to_uppercase();
    let as_kind = |kind, sql: &str| printed_by(Column { kind, ..column.clone() }, sql);
    let has_interval = Form::of(field).is_ok_and(|form| form.holds(|meaning| meaning == Meaning::Interval));
    match (engine, word.as_str(), &column.kind) {
        // Its driver wraps the years beyond 1677 to 2262, and cuts the digits of a second to a multiple of three.
        (Engine::Snowflake, "TIMESTAMP_TZ" | "TIMESTAMP_LTZ", _)
        | (Engine::Snowflake, _, Type::Instant { .. }) => {
            as_kind(Type::Instant { digits: 9 }, "TO_VARCHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM')")
        }
        (Engine::Snowflake, _, Type::Timestamp { .. }) => {
            as_kind(Type::Timestamp { digits: 9 }, "TO_VARCHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF9')")
        }
        (Engine::Snowflake, _, Type::Time { .. }) => {
            as_kind(Type::Time { digits: 9 }, "TO_VARCHAR({}, 'HH24:MI:SS.FF9')")
        }
        (Engine::Snowflake, "VARIANT" | "OBJECT" | "ARRAY" | "MAP", _) => {
            as_kind(Type::Json, "TO_JSON(CAST({} AS VARIANT))")
        }
        // The driver describes a result without rows in its own way, and these as coarser than they come.
        (Engine::BigQuery, "DATETIME", _) => as_kind(Type::Timestamp { digits: 6 }, ""),
        (Engine::BigQuery, "TIMESTAMP", _) => as_kind(Type::Instant { digits: 6 }, ""),
        (Engine::BigQuery, _, _) if has_interval => {
            refused(column, "Arrow cannot hold all of BigQuery's intervals")
        }
        (_, "JSON", Type::Text { .. } | Type::Json) => as_kind(Type::Json, "{}"),
        (_, word, Type::Float32 | Type::Float64) if EXACT_NUMBERS.contains(&word) => {
            refused(column, "the driver gives its decimals as floats")
        }
        (_, word, Type::Text { .. }) if EXACT_NUMBERS.contains(&word) => {
            as_kind(Type::Decimal { limits: None }, "{}")
        }
        _ => column,
    }
}

#[cfg(test)]
mod tests {
    use arrow_schema::{DataType, TimeUnit};

    use super::*;
    use crate::column::output;

    #[test]
    fn a_type_that_its_driver_would_change_is_printed_or_refused() {
        let read = |engine, stored, declared| {
            let column = column(engine, &Field::new("c", stored, true), Some(declared));
            output(&column, "c").map(|sql| (column.kind, sql))
        };
        let nanos = DataType::Timestamp(TimeUnit::Nanosecond, None);
        let (kind, sql) = read(Engine::Snowflake, nanos.clone(), "timestamp_tz").unwrap();
        assert!(kind == Type::Instant { digits: 9 } && sql.starts_with("TO_VARCHAR(c, "), "{sql}");
        assert_eq!(read(Engine::Snowflake, nanos, "TIMESTAMP_NTZ").unwrap().0, Type::Timestamp { digits: 9 });
        assert_eq!(read(Engine::BigQuery, DataType::Utf8, "JSON").unwrap().0, Type::Json);
        let refusal = read(Engine::Other, DataType::Float64, "NUMBER(38,2)").unwrap_err();
        assert!(refusal.to_string().contains("as floats") && refusal.help().unwrap().contains("--exclude c"));
    }
}
