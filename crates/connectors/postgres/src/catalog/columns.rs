//! What the catalog says about columns.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rowproof_model::{Column, Error, Order, Result, Type};
use rowproof_sql::postgres::spelling;

use super::type_tree::{Resolved, TypeTree};
use super::{Fields, Tables};
use crate::client::{Announced, Record, garbled};
use crate::digest;
use crate::types::Base;
use crate::write::Traits;

const FIRST_VERSION_WITH_GENERATED_COLUMNS: u32 = 12;
/// In these encodings, the order of the bytes is that of the UTF-8 that we receive.
const ORDERED_ENCODINGS: [&str; 3] = ["UTF8", "SQL_ASCII", "LATIN1"];

/// The native hashing scheme, the decimal places of money, and the collations that sort by code point. The
/// database's own is read as JSON, because only newer servers have a column for its provider.
pub fn facts_sql(server: &Announced) -> String {
    let scheme = digest::native_scheme_sql(server);
    format!("WITH collations (oid, provider, locale) AS (
            SELECT oid, collprovider::text, collcollate::text FROM pg_collation WHERE collprovider IN ('b', 'c')
            UNION ALL
            SELECT (SELECT oid FROM pg_collation WHERE collprovider = 'd'), coalesce(to_jsonb(d) ->> 'datlocprovider', 'c'), datcollate::text
            FROM pg_database d WHERE datname = current_database()
        )
        SELECT {scheme}, scale(0::money::numeric), coalesce(string_agg(oid::text, ' '), '') FROM collations
        WHERE provider = 'b' OR provider = 'c' AND lower(locale) IN ('c', 'posix', 'c.utf8', 'c.utf-8')")
}

/// Has a row if a table that inherits from `c` lets its column `a` be NULL.
const NULLABLE_IN_DESCENDANTS: &str = "WITH RECURSIVE descendants (oid) AS (
        SELECT c.oid UNION SELECT inhrelid FROM descendants JOIN pg_inherits ON inhparent = descendants.oid
    ) SELECT FROM descendants JOIN pg_class h ON h.oid = descendants.oid
    JOIN pg_attribute b ON b.attrelid = h.oid AND b.attname = a.attname
    WHERE NOT b.attnotnull OR h.relkind = 'f'";

/// From a table's OID and a column's number to its position in `Table::columns`.
pub type Positions = HashMap<(u32, i16), usize>;

pub fn sql(server: &Announced, oids: &str) -> String {
    let has_generated = server.major_version() >= FIRST_VERSION_WITH_GENERATED_COLUMNS;
    let generated = if has_generated { "a.attgenerated <> ''" } else { "false" };
    // NOT NULL promises nothing on a foreign table, or while it is NOT VALID.
    format!(
        "SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, a.attcollation,
            format_type(a.atttypid, a.atttypmod),
            NOT a.attnotnull OR c.relkind = 'f' OR (a.attrelid, a.attnum) IN (
                SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated
            ) OR c.relkind = 'r' AND c.relhassubclass AND EXISTS ({NULLABLE_IN_DESCENDANTS}),
            {generated}, {}
        FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
        WHERE a.attrelid = ANY ({oids}) AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY 1, 2",
        Traits::SQL
    )
}

pub fn add(
    tables: &mut Tables,
    server: &Announced,
    facts: &[Record],
    types: &TypeTree,
    rows: &[Record],
) -> Result<Positions> {
    let mut facts = Fields::of(facts.first().ok_or_else(garbled)?);
    let native_scheme: Option<String> = facts.optional()?;
    let (money_scale, mut bytewise): (i32, Vec<u32>) = (facts.value()?, facts.list()?);
    bytewise.retain(|_| ORDERED_ENCODINGS.contains(&server.encoding.as_str()));
    let nameless = |mut fields: Fields<'_>| {
        let resolved = types.resolve(fields.value()?, fields.value()?)?;
        let kind = resolved.native.base.kind(resolved.modifier, money_scale);
        let mut column = Column {
            order: order(&resolved, bytewise.contains(&fields.value()?)),
            declared: fields.value()?,
            kind: if resolved.native.array { Type::Array(Box::new(kind)) } else { kind },
            notation: resolved.notation,
            nullable: fields.flag()?,
            generated: fields.flag()?,
            native: format!("{} {}", resolved.native, Traits::read(&mut fields)?),
            ..Column::default()
        };
        column.digest_forms = digest::forms(server, native_scheme.as_deref(), &column).into();
        Ok::<_, Error>(column)
    };
    // Many columns differ only in their names, and working out the rest is slow.
    let (mut positions, mut known) = (Positions::new(), HashMap::new());
    for row in rows {
        let (own, shared) = row.split_at_checked(3).ok_or_else(garbled)?;
        let mut own = Fields::of(own);
        let (oid, number, name) = (own.value()?, own.value()?, own.value()?);
        let like: &Column = match known.entry(shared) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(nameless(Fields::of(shared))?),
        };
        let columns = &mut tables.get_mut(&oid).ok_or_else(garbled)?.columns;
        positions.insert((oid, number), columns.len());
        let column = Column { name, ..like.clone() };
        // A spelling's expression names its column.
        columns.push(Column { spelling: spelling::of(&column), ..column });
    }
    Ok(positions)
}

fn order(resolved: &Resolved, bytewise: bool) -> Order {
    match resolved.native.base {
        _ if resolved.native.array => Order::None,
        Base::Json | Base::Jsonb => Order::None,
        Base::Text | Base::Padded if bytewise => Order::Canonical,
        Base::Bool | Base::Int2 | Base::Int4 | Base::Int8 | Base::Numeric => Order::Canonical,
        Base::Date | Base::Time | Base::Timestamp | Base::Timestamptz => Order::Canonical,
        Base::Bytea | Base::Uuid => Order::Canonical,
        Base::Text | Base::Padded | Base::Bits | Base::Interval => Order::Own,
        Base::Oid | Base::Money | Base::Float4 | Base::Float8 => Order::Own,
        Base::Textual | Base::Enum | Base::Inet | Base::Other if resolved.sorts => Order::Own,
        Base::Textual | Base::Enum | Base::Inet | Base::Other => Order::None,
    }
}
