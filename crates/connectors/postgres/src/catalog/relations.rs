//! What the catalog says about a table as a whole.

use rowproof_model::{Result, Storage, Table, TableKind, TableName};
use rowproof_sql::postgres::IDENTITY;
pub use rowproof_sql::postgres::{IS_READABLE, KIND};

use super::{Fields, Tables};
use crate::client::Client;
use crate::dialect::{HAS_DESCENDANTS, HAS_VERSIONS, name_arrays};
use crate::transaction::query;

/// Before it, a range of pages is found by reading them all.
const FIRST_VERSION_WITH_PAGE_RANGES: u32 = 14;

/// Rows and bytes of `c`, or of all its partitions. Rows come from the last ANALYZE scaled to today's size,
/// else from the activity counters, else from a guess at the size of a row. Each OFFSET keeps the planner
/// from reading all of `pg_class`, or asking for a size again, for every table. The files are also those of the tables
/// that inherit from `c`, which may be read through it.
const SIZE: &str = "WITH RECURSIVE tree (oid, is_own) AS (
        SELECT c.oid, true
        UNION ALL SELECT i.inhrelid, c.relkind = 'p' FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid
            AND c.relhassubclass
    ), leaves AS (
        SELECT p.*, CASE WHEN is_own THEN pg_relation_size(tree.oid) END AS size,
            CASE WHEN is_own THEN pg_stat_get_live_tuples(tree.oid) END AS live
        FROM tree, LATERAL (
            SELECT relpages, reltuples, relnatts, reltoastrelid, relfilenode FROM pg_class
            WHERE oid = tree.oid AND relkind IN ('r', 'm') AND relpersistence <> 't' OFFSET 0
        ) p
        OFFSET 0
    )
    SELECT sum(CASE
            WHEN relpages > 0 AND reltuples > 0
                THEN reltuples::float8 / relpages * size / current_setting('block_size')::int
            WHEN live > 0 THEN live
            ELSE size / (28 + 8 * relnatts) END)::int8 AS rows,
        (sum(size + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)) FILTER (WHERE size IS NOT NULL))::int8 AS bytes,
        (sum(size) / current_setting('block_size')::int)::int8 AS pages,
        string_agg(relfilenode::text, ' ') AS files
    FROM leaves";

/// Column privileges do not reach `ctid`, and other access methods may give it another meaning.
const HAS_PAGES: &str = "c.relkind IN ('r', 'm') AND has_table_privilege(c.oid, 'SELECT')
    AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')";

/// Column privileges do not reach `xmin`, and other access methods may have none.
const SHOWS_XMIN: &str = "c.relkind IN ('r', 'p', 'm') AND has_table_privilege(c.oid, 'SELECT')
    AND c.relam IN (0, (SELECT oid FROM pg_am WHERE amname = 'heap'))";

/// Of `pg_class c`: a table with nothing between its name and its rows, all of which this user may read.
const IS_PLAIN: &str =
    "c.relkind = 'r' AND c.relpersistence = 'p' AND NOT c.relhassubclass AND NOT c.relrowsecurity
    AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')";

/// Of `pg_class c`. It changes whenever the table or one of its columns is altered, and when its rows get a new file.
pub const STAMP: &str = "concat_ws('/', c.xmin, c.relfilenode,
    (SELECT sum(a.xmin::text::int8) FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0))";

/// In `Table::native`, before the [`STAMP`] of a plain table. That is read before the columns are, so it is never newer.
const STAMPED: &str = "plain:";

/// Has a row unless the host withholds the function.
const MAY_ASK_CLUSTER: &str =
    "SELECT 1 WHERE has_function_privilege(to_regproc('pg_catalog.pg_control_system'), 'EXECUTE')";

pub fn kind(letter: char) -> TableKind {
    match letter {
        't' => TableKind::Table,
        'p' => TableKind::Partition,
        _ => TableKind::View,
    }
}

/// `None` unless the table is plain.
pub fn stamp_of(table: &Table) -> Option<&str> {
    table.native.split(' ').find_map(|word| word.strip_prefix(STAMPED))
}

/// Those of `names` that exist, as yet without columns.
pub fn read(client: &mut Client, names: &[TableName]) -> Result<Tables> {
    let wanted = name_arrays(names.iter().filter(|it| !it.schema.contains('\0') && !it.name.contains('\0')));
    let sql = format!(
        "SELECT c.oid, n.nspname, c.relname, {KIND}, {IDENTITY},
            concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || c.oid, size.files),
            size.rows, size.bytes, size.pages,
            CASE WHEN {HAS_PAGES} THEN pg_relation_filenode(c.oid) END,
            row_security_active(c.oid),
            concat_ws(' ', CASE WHEN c.relkind <> 'p' AND c.relhassubclass THEN '{HAS_DESCENDANTS}' END,
                CASE WHEN {SHOWS_XMIN} THEN '{HAS_VERSIONS}' END,
                CASE WHEN {IS_PLAIN} THEN '{STAMPED}' || {STAMP} END)
        FROM unnest({wanted}) wanted (schema, name)
        JOIN pg_namespace n ON n.nspname = wanted.schema
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name AND {IS_READABLE}
        CROSS JOIN LATERAL ({SIZE}) size"
    );
    let [rows, allowed] = query(client, [&sql, MAY_ASK_CLUSTER])?;
    let page_ranges = client.announced().major_version() >= FIRST_VERSION_WITH_PAGE_RANGES;
    let mut tables: Tables =
        rows.iter().map(|row| relation(Fields::of(row), page_ranges)).collect::<Result<_>>()?;
    let cluster = if allowed.is_empty() { None } else { cluster(client)? };
    tables.values_mut().for_each(|table| table.incarnation.extend(cluster.clone()));
    Ok(tables)
}

/// A cluster that is made again by the same script gives its tables the same OIDs.
fn cluster(client: &mut Client) -> Result<Option<String>> {
    let [rows] =
        query(client, ["SELECT 'cluster/' || system_identifier FROM pg_catalog.pg_control_system()"])?;
    rows.first().map(|row| Fields::of(row).value()).transpose()
}

fn relation(mut fields: Fields<'_>, page_ranges: bool) -> Result<(u32, Table)> {
    let oid = fields.value()?;
    let table = Table {
        name: TableName { schema: fields.value()?, name: fields.value()? },
        kind: kind(fields.value()?),
        identity: fields.value()?,
        incarnation: fields.list()?.into_iter().collect(),
        rows: fields.optional()?,
        bytes: fields.optional()?,
        storage: (fields.optional()?.zip(fields.optional()?))
            .filter(|_| page_ranges)
            .map(|(pages, generation)| Storage { pages, generation }),
        row_security: fields.flag()?,
        native: fields.value()?,
        ..Table::default()
    };
    Ok((oid, table))
}
