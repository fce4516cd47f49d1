//! How PostgreSQL spells names, values and hashes.

use rowproof_model::{Column, Hashing, Order, Read, Result, Table, TableName, Value};
pub use rowproof_sql::postgres::{qualified, quote};
use rowproof_sql::postgres::{string, without_descendants};
use rowproof_sql::{self as sql, derived};

use super::catalog::large_objects;
use super::catalog::relations::stamp_of;
use super::client::Announced;
use super::types::{Base, Native};
use super::{digest, literal};

/// In `Table::native`: other tables inherit from this one, and its description is of its own rows.
pub const HAS_DESCENDANTS: &str = "only";
/// In `Table::native`: this user can read each row's `xmin`.
pub const HAS_VERSIONS: &str = "xmin";

pub struct Dialect<'a> {
    server: &'a Announced,
    table: &'a Table,
    /// Whether keys that the server might refuse are matched by their text. That uses no index.
    keys_by_text: bool,
}

impl<'a> Dialect<'a> {
    pub fn new(server: &'a Announced, table: &'a Table) -> Self {
        Dialect { server, table, keys_by_text: false }
    }

    pub fn with_keys_by_text(self) -> Self {
        Dialect { keys_by_text: true, ..self }
    }

    pub fn select(&self, read: &Read<'_>) -> Result<String> {
        digest::strides::select(self, read)?.map_or_else(|| sql::select(self, read), Ok)
    }

    /// Whether the read has none of the user's SQL, and is of a table that the catalog has shown to be readable.
    pub fn is_plain(&self, read: &Read<'_>) -> bool {
        stamp_of(read.table).is_some()
            && read.filter.is_none()
            && read.only.is_none()
            && read.table.columns.iter().all(|column| column.expression.is_none())
            && sql::Dialect::table(self, read.table) == qualified(&read.table.name)
    }

    /// Whether only the server can tell if a text is a value of this column.
    pub fn may_refuse_keys_of(&self, column: &Column) -> bool {
        match Native::of(column).base {
            Base::Enum | Base::Inet | Base::Other => true,
            Base::Text | Base::Padded | Base::Textual => !self.server.stores_utf8(),
            _ => false,
        }
    }

    /// A column without an order, such as a domain over an enum, may have no equality either.
    fn matches_by_text(&self, column: &Column) -> bool {
        (self.keys_by_text || column.order == Order::None) && self.may_refuse_keys_of(column)
    }
}

/// Two arguments for `unnest`: an array of the tables' schemas, and one of their names.
pub fn name_arrays<'a>(tables: impl Iterator<Item = &'a TableName>) -> String {
    let (schemas, names): (Vec<_>, Vec<_>) = tables.map(|it| (string(&it.schema), string(&it.name))).unzip();
    format!("ARRAY[{}]::name[], ARRAY[{}]::name[]", schemas.join(", "), names.join(", "))
}

/// An array that says for each table whether its descendants are read and written with it.
pub fn with_descendants<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let flags: Vec<_> = tables.map(|table| table.inheritance.reads_descendants.to_string()).collect();
    format!("ARRAY[{}]::bool[]", flags.join(", "))
}

pub fn operand(column: &Column) -> String {
    derived::operand(column, quote)
}

/// A column that is not an array as `text`, by its type's own output function. A cast may say something
/// else: that of `inet` adds a mask, and users can define their own.
pub fn as_text(column: &Column) -> String {
    let name = operand(column);
    match Native::of(column).base {
        Base::Text | Base::Padded | Base::Textual => format!("{name}::text"),
        // IS NULL would also hold for a record whose fields are all NULL.
        _ => format!("CASE num_nulls({name}) WHEN 0 THEN concat({name}) END"),
    }
}

/// The column in a form that the decoder reads.
pub fn output(column: &Column) -> String {
    let (name, Native { base, array, .. }) = (operand(column), Native::of(column));
    match (base, array) {
        (Base::Money, false) => format!("{name}::numeric"),
        (Base::Money, true) => format!("{name}::numeric[]"),
        (Base::Textual | Base::Inet | Base::Other, false) => as_text(column),
        (Base::Textual | Base::Other, true) => format!("{name}::text[]"),
        (Base::Inet, true) => format!("{name}::text::text[]"),
        _ => name,
    }
}

impl sql::Dialect for Dialect<'_> {
    const COMPARES_ROWS: bool = true;

    fn table(&self, table: &Table) -> String {
        let is_alone = table.native.contains(HAS_DESCENDANTS) && !table.inheritance.reads_descendants;
        derived::subquery(self, table)
            .or_else(|| Some(format!("({}) AS {}", large_objects::rows(table)?, quote(&table.name.name))))
            .or_else(|| without_descendants(table))
            .unwrap_or_else(|| format!("{}{}", if is_alone { "ONLY " } else { "" }, qualified(&table.name)))
    }

    fn output(&self, column: &Column) -> String {
        output(column)
    }

    fn key_operand(&self, column: &Column) -> String {
        if self.matches_by_text(column) { format!("textsend({})", as_text(column)) } else { operand(column) }
    }

    fn literal(&self, column: &Column, value: Value<'_>) -> Option<String> {
        match value {
            Value::Text(text) if self.matches_by_text(column) => Some(literal::bytea(text)),
            _ => literal::literal(self.server, column, value),
        }
    }

    fn bound(&self, column: &Column, value: Value<'_>) -> Option<String> {
        literal::bound(self.server, column, value)
    }

    /// A list of rows is parsed as nested ORs, which plan slowly and overflow the server's stack. VALUES
    /// does neither, but would take untyped constants for text, so a first row of NULLs lends it the types.
    fn any_of_keys(&self, names: &[String], keys: &[Vec<String>]) -> String {
        let table = self.table(self.table);
        let nulls = names.iter().map(|name| format!("(SELECT {name} FROM {table} WHERE false)")).collect();
        let rows: Vec<String> =
            [nulls].iter().chain(keys).map(|key| format!("({})", key.join(", "))).collect();
        format!("({}) IN (VALUES {})", names.join(", "), rows.join(", "))
    }

    fn version(&self, table: &Table) -> Option<&'static str> {
        let is_subquery = table.inheritance.reads_descendants && !table.inheritance.left_out.is_empty();
        (table.native.contains(HAS_VERSIONS) && !is_subquery).then_some("xmin::text::int8")
    }

    fn pages(&self, _table: &Table, from: Option<u64>, to: Option<u64>) -> Result<String> {
        let end = |operator, page: u64| format!("ctid {operator} '({},0)'", page.min(u32::MAX.into()));
        let ends = from.map(|page| end(">=", page)).into_iter().chain(to.map(|page| end("<", page)));
        Ok(ends.collect::<Vec<_>>().join(" AND "))
    }

    fn row_hash(&self, table: &Table, hashing: &Hashing) -> Result<String> {
        digest::row_hash(self.server, table, hashing)
    }

    fn hash_block(&self, table: &Table, key: &Hashing, count: u32) -> Result<String> {
        digest::block(self.server, table, key, count)
    }

    fn divide(&self, column: &Column, width: i64) -> String {
        format!("{}::int8 / {width}", operand(column))
    }
}
