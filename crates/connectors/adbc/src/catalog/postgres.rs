//! PostgreSQL's catalog.
//!
//! Its driver flattens arrays, wraps infinite times and large OIDs, and gives money and most other types as they are
//! stored. So the server prints all but the plainest types.

use std::collections::HashMap;

use rowproof_model::{
    Column, Error, Index, Order, Output, Read, Result, Table, TableEntry, TableKind, TableName, Type,
};
use rowproof_sql::Record;
use rowproof_sql::postgres::{Base, IDENTITY, IS_READABLE, KIND, notation, outline, spelling, string};

use super::{index, missing};
use crate::column::printed_by;
use crate::dialect::HAS_DESCENDANTS;
use crate::session::{Session, unless_lost};

const RELATIONS: &str = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace";

fn kind(letter: &str) -> TableKind {
    match letter {
        "t" => TableKind::Table,
        "p" => TableKind::Partition,
        _ => TableKind::View,
    }
}

pub(super) fn schemas(session: &mut Session) -> Result<Vec<String>> {
    let sql = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1";
    Ok(session.records(sql)?.iter().map(|row| row.text(0).to_owned()).collect())
}

pub(super) fn tables(session: &mut Session, schema: &str) -> Result<Vec<TableEntry>> {
    let schema = string(schema);
    let sql = format!(
        "SELECT nspname, relname, {KIND} FROM {RELATIONS} WHERE nspname = {schema} AND {IS_READABLE}"
    );
    Ok(session
        .records(&sql)?
        .iter()
        .map(|row| TableEntry { name: row.name_at(0), kind: kind(row.text(2)) })
        .collect())
}

pub(super) fn describe(session: &mut Session, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let mut tables = session.call(|session| read(session, names))?;
    for view in tables.values_mut().filter(|table| table.kind == TableKind::View) {
        view.row_security |= meets_policy(session, view)?;
    }
    let by_name: HashMap<&TableName, &Table> = tables.values().map(|table| (&table.name, table)).collect();
    let describe = |name: &TableName| match by_name.get(name) {
        _ if *name == outline::large_objects() => Err(Error::new("large objects are not read through ADBC")
            .with_help("use a postgres:// address, or leave them out with --exclude-table pg_largeobject")),
        found => found.map(|&table| table.clone()).ok_or_else(|| missing(name)),
    };
    Ok(names.iter().map(describe).collect())
}

/// By OID.
fn read(session: &mut Session, names: &[TableName]) -> Result<HashMap<String, Table>> {
    let list =
        |part: fn(&TableName) -> &str| Vec::from_iter(names.iter().map(|it| string(part(it)))).join(", ");
    let sql = format!(
        "SELECT c.oid, nspname, relname, {KIND}, {IDENTITY}, concat_ws('/', c.oid, c.relfilenode),
            CASE WHEN relkind IN ('r', 'm') THEN greatest(reltuples::int8, pg_stat_get_live_tuples(c.oid)) END,
            row_security_active(c.oid), CASE WHEN relkind <> 'p' AND relhassubclass THEN '{HAS_DESCENDANTS}' END
        FROM {RELATIONS} JOIN unnest(ARRAY[{}]::text[], ARRAY[{}]::text[]) wanted (schema, name)
            ON nspname = wanted.schema AND relname = wanted.name
        WHERE {IS_READABLE}",
        list(|name| &name.schema),
        list(|name| &name.name)
    );
    let table = |row: &Record| Table {
        name: row.name_at(1),
        kind: kind(row.text(3)),
        identity: row.text(4).to_owned(),
        incarnation: [row.text(5).to_owned()].into(),
        rows: row.number(6),
        row_security: row.text(7) == "t",
        native: row.text(8).to_owned(),
        ..Table::default()
    };
    let mut tables =
        HashMap::from_iter(session.records(&sql)?.iter().map(|row| (row.text(0).to_owned(), table(row))));
    let oids = format!("'{{{}}}'::oid[]", Vec::from_iter(tables.keys().cloned()).join(","));
    // NOT NULL promises nothing of a foreign table, of the tables that inherit, or while it is NOT VALID.
    let attributes = format!(
        "SELECT attrelid, attnum, attname, atttypid, atttypmod,
            NOT attnotnull OR relkind = 'f' OR relkind = 'r' AND relhassubclass OR (attrelid, attnum) IN (
                SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated
            ), attgenerated <> ''
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid = ANY ({oids}) AND attnum > 0 AND NOT attisdropped"
    );
    for row in session.records(&with_types(&attributes))? {
        if let Some(table) = tables.get_mut(row.text(0)) {
            table.columns.push(column(&row));
        }
    }
    for parts in session.records(&indexes(&oids))?.chunk_by(|one, next| one.text(1) == next.text(1)) {
        if let Some(first) = parts.first()
            && let Some(table) = tables.get_mut(first.text(0))
            && let Some(index) = index(table, parts.iter().map(|part| part.text(5)))
        {
            let [primary, unique, sequential] = [2, 3, 4].map(|at| first.text(at) == "t");
            table.indexes.push(Index { primary, unique, sequential, ..index });
        }
    }
    Ok(tables)
}

/// A row for each column of each index.
fn indexes(oids: &str) -> String {
    format!(
        "SELECT indrelid, indexrelid, indisprimary, indisunique, 0 = ALL (indoption), attname
        FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am m ON m.oid = x.relam AND amname = 'btree'
        CROSS JOIN generate_series(0, indnkeyatts - 1) k
        JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[k]
        WHERE indrelid = ANY ({oids}) AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        ORDER BY indisprimary DESC, x.relname, indexrelid, k"
    )
}

/// Follows the type of each of `attributes` through its domains, and once into an array's elements.
fn with_types(attributes: &str) -> String {
    format!(
        "WITH RECURSIVE a (owner, number, name, type, modifier, nullable, generated) AS ({attributes}),
        walk (owner, number, type, modifier, is_array, depth) AS (
            SELECT owner, number, type, modifier, false, 0 FROM a
            UNION ALL
            SELECT owner, number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
                CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
            FROM walk JOIN pg_type t ON t.oid = type
            WHERE typtype = 'd' OR NOT is_array AND t.oid = (SELECT typarray FROM pg_type e WHERE e.oid = t.typelem)
        )
        SELECT DISTINCT ON (owner, number) owner, name, format_type(a.type, a.modifier), nullable, generated,
            t.oid, walk.modifier, is_array, typtype, typname, scale(0::money::numeric)
        FROM a JOIN walk USING (owner, number) JOIN pg_type t ON t.oid = walk.type
        ORDER BY owner, number, depth DESC"
    )
}

fn column(row: &Record) -> Column {
    let (modifier, is_array, type_name) = (row.number(6).unwrap_or(-1), row.text(7) == "t", row.text(9));
    let base = match (row.text(8), type_name) {
        ("e", _) => Base::Enum,
        (_, "citext") => Base::Textual,
        _ => row.number(5).and_then(Base::built_in).unwrap_or(Base::Other),
    };
    let kind = base.kind(modifier, row.number(10).unwrap_or(2));
    let mut column = Column {
        name: row.text(1).to_owned(),
        declared: row.text(2).to_owned(),
        kind: if is_array { Type::Array(Box::new(kind)) } else { kind },
        notation: notation(type_name, modifier).filter(|_| row.text(8) == "b" && !is_array),
        nullable: row.text(3) == "t",
        generated: row.text(4) == "t",
        order: if is_array { Order::None } else { order(base) },
        ..Column::default()
    };
    column.spelling = spelling::of(&column);
    let sql = match (base, is_array) {
        (Base::Money, false) => "{}::numeric::text",
        (Base::Money, true) => "{}::numeric[]::text",
        // Its elements may be parted by something other than commas.
        (Base::Other, true) => "{}::text[]::text",
        (Base::Bool | Base::Int2 | Base::Int4 | Base::Int8 | Base::Float4 | Base::Float8, false) => "",
        (Base::Text | Base::Bytea, false) => "",
        // A cast may say something else than the type's own output, and IS NULL also holds for a record of NULLs.
        (Base::Inet | Base::Other, false) => "CASE num_nulls({}) WHEN 0 THEN concat({}) END",
        _ => "{}::text",
    };
    printed_by(column, sql)
}

fn order(base: Base) -> Order {
    match base {
        Base::Bool | Base::Int2 | Base::Int4 | Base::Int8 | Base::Numeric => Order::Canonical,
        Base::Date | Base::Time | Base::Timestamp | Base::Timestamptz | Base::Bytea | Base::Uuid => {
            Order::Canonical
        }
        Base::Text | Base::Padded => Order::Own,
        _ => Order::None,
    }
}

pub(super) fn outputs(session: &mut Session, from: &str) -> Result<Vec<Column>> {
    let schema = session.schema_of(&session.sql.no_rows("*", from))?;
    let places = 0..schema.fields().len();
    let names = Vec::from_iter(places.clone().map(|at| format!("c{at}"))).join(", ");
    let values = Vec::from_iter(places.map(|at| format!("({at}, pg_typeof(c{at})::oid)"))).join(", ");
    // The join gives one row of NULLs, without running the query.
    let attributes = format!(
        "SELECT 0, number, '', type, -1, true, false
        FROM (SELECT) one LEFT JOIN rowproof_rows ON false, LATERAL (VALUES {values}) types (number, type)"
    );
    // Outside the queries on types, so that their names hide none of the user's tables.
    let sql = format!(
        "WITH rowproof_rows ({names}) AS (SELECT * FROM {from}) SELECT * FROM ({}) typed",
        with_types(&attributes)
    );
    let named = |(row, field): (&Record, &arrow_schema::FieldRef)| {
        let column = Column { name: field.name().clone(), ..column(row) };
        Column { spelling: spelling::of(&column), ..column }
    };
    Ok(session.records(&sql)?.iter().zip(schema.fields()).map(named).collect())
}

/// While `row_security` is off, the server refuses a query that any policy would apply to.
pub(super) fn meets_policy(session: &mut Session, table: &Table) -> Result<bool> {
    let probe = session.sql.probe(&Read::new(table, Output::Count))?;
    let mut is_refused = |setting: &str| {
        let set = format!("SET LOCAL row_security = {setting}");
        unless_lost(session.call(|session| session.execute(&set).and_then(|()| session.schema_of(&probe))))
            .map(|answer| answer.is_err())
    };
    Ok(is_refused("off")? && !is_refused("on")?)
}
