//! DuckDB's catalog.

use std::collections::BTreeSet;

use rowproof_arrow::{Form, Meaning, Unit};
use rowproof_model::{
    Column, GeometryEncoding, Index, Notation, Order, Result, Spatial, Table, TableEntry, TableKind,
    TableName, Type,
};
use rowproof_sql::{Dialect, Record, Syntax, enclose, tokens};

use super::{index, missing};
use crate::column::{described, is_refused, printed_by, refused, with_booleans_as_bytes};
use crate::session::{Session, unless_lost};

const IS_OWN: &str = "database_name = current_database()";

/// In two dimensions, WKB is also PostGIS's extended WKB. With more, the second byte of its type is not 0.
const FLAT_GEOMETRY: &str = "CASE WHEN substr(hex(ST_AsWKB({})), 5, 2) <> '00' \
    THEN error('a geometry with Z or M is read only through an expression, such as ST_AsText') \
    ELSE hex(ST_AsWKB({})) END";

fn relations() -> String {
    format!(
        "SELECT schema_name, table_name, 'table', estimated_size, sql FROM duckdb_tables() WHERE {IS_OWN}
        UNION ALL SELECT schema_name, view_name, 'view', NULL, '' FROM duckdb_views() WHERE {IS_OWN} AND NOT internal"
    )
}

/// A row for each column of each key and index. An index's are SQL, and a key's are names.
fn keys() -> String {
    format!(
        "SELECT schema_name, table_name, constraint_index::VARCHAR, constraint_type, unnest(constraint_column_names)
        FROM duckdb_constraints() WHERE {IS_OWN} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')
        UNION ALL SELECT schema_name, table_name, index_name, 'INDEX', unnest(TRY_CAST(expressions AS VARCHAR[]))
        FROM duckdb_indexes() WHERE {IS_OWN} AND is_unique"
    )
}

fn kind(relation: &Record) -> TableKind {
    if relation.text(2) == "view" { TableKind::View } else { TableKind::Table }
}

pub(super) fn schemas(session: &mut Session) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT schema_name FROM duckdb_schemas()
        WHERE {IS_OWN} AND schema_name NOT IN ('information_schema', 'pg_catalog') ORDER BY 1"
    );
    Ok(session.records(&sql)?.iter().map(|row| row.text(0).to_owned()).collect())
}

pub(crate) fn uses_other_schemas(session: &mut Session) -> Result<bool> {
    let all = session.records(&relations())?;
    Ok(all.iter().any(|row| Some(row.text(0)) != session.schema.as_deref()))
}

pub(super) fn tables(session: &mut Session, schema: &str) -> Result<Vec<TableEntry>> {
    let all = session.records(&relations())?;
    let own = all.iter().filter(|row| row.text(0) == schema);
    Ok(own.map(|row| TableEntry { name: row.name_at(0), kind: kind(row) }).collect())
}

pub(super) fn describe(session: &mut Session, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let (relations, keys) = (session.records(&relations())?, session.records(&keys())?);
    let required = format!(
        "SELECT schema_name, table_name, column_name FROM duckdb_columns() WHERE {IS_OWN} AND NOT is_nullable"
    );
    let required = session.records(&required)?;
    let required = BTreeSet::from_iter(required.iter().map(|row| (row.text(0), row.text(1), row.text(2))));
    // A schema may have the file's own name, and then only a name of three parts is clear.
    let catalog = session.value("SELECT current_database()")?.unwrap_or_default();
    let (id, note) = session.file.as_ref().map(|file| (file.id.clone(), file.note())).unwrap_or_default();
    let mut describe = |name: &TableName| {
        let is_about = |row: &&Record| row.text(0) == name.schema && row.text(1) == name.name;
        let relation = relations.iter().find(is_about).ok_or_else(|| missing(name))?;
        let mut table = Table {
            name: name.clone(),
            kind: kind(relation),
            identity: format!("file/duckdb/{id}/{:?}/{:?}", name.schema, name.name),
            incarnation: [format!("{}{id}", Table::LOCAL_ID)].into(),
            rows: relation.number(3),
            notes: Vec::from_iter(note.clone()),
            native: catalog.clone(),
            ..Table::default()
        };
        table.columns = outputs(session, &session.sql.table(&table))?;
        for column in &mut table.columns {
            column.nullable = !required.contains(&(&*name.schema, &*name.name, &*column.name));
            column.generated = is_generated(column, relation.text(4));
        }
        let own = Vec::from_iter(keys.iter().filter(is_about));
        let each = own.chunk_by(|one, next| one.values.get(2..4) == next.values.get(2..4));
        table.indexes = each.filter_map(|parts| key(&table, parts)).collect();
        Ok(table)
    };
    names.iter().map(|name| unless_lost(describe(name))).collect()
}

/// Only the table's own SQL says.
fn is_generated(column: &Column, creation: &str) -> bool {
    let defines = |name: &str| {
        ["(", ", "]
            .iter()
            .any(|start| creation.contains(&format!("{start}{name} {} GENERATED ", column.declared)))
    };
    defines(&column.name) || defines(&enclose(&column.name, '"'))
}

/// None is sequential, since DuckDB sorts for every ORDER BY.
fn key(table: &Table, parts: &[&Record]) -> Option<Index> {
    let role = parts.first()?.text(3);
    let name = |part: &&Record| {
        let is_named = |column: &&Column| match part.text(4) {
            sql if role == "INDEX" && sql.starts_with('"') => enclose(&column.name, '"') == sql,
            name => column.name == name,
        };
        Some(table.columns.iter().find(is_named)?.name.as_str())
    };
    let names = parts.iter().map(name).collect::<Option<Vec<_>>>()?;
    Some(Index { primary: role == "PRIMARY KEY", unique: true, ..index(table, names)? })
}

pub(super) fn outputs(session: &mut Session, from: &str) -> Result<Vec<Column>> {
    let mut columns =
        Vec::from_iter(session.records(&format!("DESCRIBE SELECT * FROM {from}"))?.iter().map(|row| {
            let (name, declared) = (row.text(0).to_owned(), row.text(1).to_owned());
            let column = Column { name, declared, nullable: true, ..Column::default() };
            // One such column makes the whole query fail.
            let has_variant = tokens(&column.declared, Syntax::Postgres).contains(&"VARIANT");
            if has_variant {
                refused(column, "DuckDB has no lossless Arrow type for VARIANT")
            } else {
                column
            }
        }));
    let sql = session.sql;
    let readable = columns.iter().filter(|column| !is_refused(column)).map(|column| sql.quote(&column.name));
    let list = Vec::from_iter(readable.chain(["1".to_owned()])).join(", ");
    let schema = session.schema_of(&sql.no_rows(&list, from))?;
    for (column, field) in columns.iter_mut().filter(|column| !is_refused(column)).zip(schema.fields()) {
        let Column { name, declared, .. } = std::mem::take(column);
        *column = exactly(Column { name, declared, ..described(field) }, Form::of(field).ok().as_ref());
    }
    Ok(columns)
}

fn exactly(column: Column, form: Option<&Form>) -> Column {
    let Some(form) = form else { return column };
    let (mut element, mut text) = (form, "VARCHAR".to_owned());
    while let Form::List(inner) = element {
        (element, text) = (inner, text + "[]");
    }
    let is_within = |name: &str| is_nested_type(name, &column.declared);
    match (element, &column.kind) {
        _ if is_within("GEOMETRY") => {
            refused(column, "DuckDB's driver fails at a geometry within another type")
        }
        _ if is_within("UNION") => refused(
            column,
            "Arrow cannot tell a NULL union within another type from one whose member is NULL",
        ),
        // On their way to Arrow, an interval of over 292 years overflows, and an infinity becomes a date.
        (Form::Plain(Meaning::Interval | Meaning::Timestamp(Unit::Nanos)), _) => {
            printed_by(column, &format!("CAST({{}} AS {text})"))
        }
        _ if form.holds(|meaning| meaning == Meaning::Interval) => {
            refused(column, "DuckDB's driver may change an interval within a struct, a map or a union")
        }
        // Under lossless conversion, DuckDB 1.5 packs nested booleans as bits and declares them as bytes.
        (_, Type::Array(_) | Type::Json) if form.holds(|meaning| meaning == Meaning::Boolean) => {
            let cast = without_booleans(&column.declared);
            with_booleans_as_bytes(column, &cast)
        }
        (_, Type::Integer { .. }) => Column { order: Order::Canonical, ..column },
        (_, Type::Text { .. }) if column.declared.starts_with("ENUM(") => {
            Column { kind: Type::Enum, ..column }
        }
        (_, Type::Bytes) if column.declared.starts_with("GEOMETRY") => {
            let spatial = Spatial { encoding: GeometryEncoding::HexEwkb, kind: None, axes: None, srid: None };
            let column = Column { kind: Type::Other, notation: Some(Notation::Geometry(spatial)), ..column };
            printed_by(column, FLAT_GEOMETRY)
        }
        _ => column,
    }
}

/// Whether `declared` has the type `name` as an element or a member.
fn is_nested_type(name: &str, declared: &str) -> bool {
    let all = tokens(declared, Syntax::Postgres);
    // A space follows a member's name.
    let is_type = |&at: &usize| all[at] == name && all.get(at + 1) != Some(&" ");
    (0..all.len()).filter(is_type).any(|at| at > 0 || declared.ends_with(']'))
}

/// The type, with TINYINT in place of BOOLEAN, and so SMALLINT in place of TINYINT.
fn without_booleans(declared: &str) -> String {
    let all = tokens(declared, Syntax::Postgres);
    let respell = |(at, &token): (usize, &&str)| match token {
        // It is a member's name, which a type follows.
        _ if all.get(at + 1) == Some(&" ") => token.to_owned(),
        "BOOLEAN" => "TINYINT".to_owned(),
        "TINYINT" => "SMALLINT".to_owned(),
        _ => token.to_owned(),
    };
    all.iter().enumerate().map(respell).collect()
}
