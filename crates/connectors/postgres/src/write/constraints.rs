//! What a write has to respect, from the catalog.

use std::collections::BTreeMap;

use rowproof_model::{Constraints, Error, Hazard, Reference, Result, Table, TableKind, TableName};
use rowproof_sql::edit::altered;
use rowproof_sql::violations::postgres as violations;

use super::citus::Distributed;
use crate::catalog::Fields;
use crate::client::{Client, Record, garbled};
use crate::dialect::{name_arrays, qualified, with_descendants};
use crate::literal::string;
use crate::transaction::{FIXED_SETTINGS, query, set};

const FIRST_VERSION_WITH_PARTITIONED_KEYS: u32 = 11;

/// Each table of `wanted`, with its partitions, and with the tables that inherit from it if they are written too.
pub const FAMILY: &str = "family (oid, at) AS (
        SELECT oid, at FROM wanted UNION SELECT inhrelid, at FROM family JOIN pg_inherits ON inhparent = family.oid
        JOIN pg_class c ON c.oid = inhrelid AND (c.relispartition OR at IN (SELECT at FROM wanted WHERE with_descendants)))";

/// Each table of `wanted`, with those that it is a partition of.
const LINEAGE: &str = "lineage (oid, at) AS (
        SELECT oid, at FROM wanted UNION SELECT inhparent, at FROM lineage JOIN pg_inherits ON inhrelid = lineage.oid
        JOIN pg_class c ON c.oid = inhrelid AND c.relispartition)";

/// The start of a query in which `wanted` has the OID of each table, and its place in `tables`.
pub fn wanted(tables: &[&Table]) -> String {
    format!(
        "WITH RECURSIVE wanted (oid, at, with_descendants) AS (
            SELECT c.oid, w.at - 1, w.with_descendants
            FROM unnest({}, {}) WITH ORDINALITY w (schema, name, with_descendants, at)
            JOIN pg_namespace n ON n.nspname = w.schema JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name
        ), {FAMILY}, {LINEAGE}",
        name_arrays(tables.iter().map(|table| &table.name)),
        with_descendants(tables.iter().copied())
    )
}

/// The users' triggers and rules that a write to `family` sets off. Before version 15, a partition's copy of a
/// trigger is marked as internal, like those that enforce a constraint.
pub const HOOKS: &str =
    "SELECT at, holder, kind, name, state FROM family JOIN (
        SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal OR tgconstraint = 0
        UNION ALL SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_type <> '1'
    ) h (holder, kind, name, state) ON holder = family.oid
    WHERE state::text IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)";

pub fn read(client: &mut Client, tables: &[&Table]) -> Result<Vec<Constraints>> {
    let is_recent = client.announced().major_version() >= FIRST_VERSION_WITH_PARTITIONED_KEYS;
    let (key_length, is_original) =
        if is_recent { ("indnkeyatts", "k.conparentid = 0") } else { ("indnatts", "true") };
    let with = wanted(tables);
    let unique = format!(
        "{with} SELECT at, i.indexrelid, a.attname FROM family
        JOIN pg_index i ON i.indrelid = family.oid AND (i.indisunique OR i.indisexclusion)
        JOIN pg_attribute a ON a.attrelid = i.indrelid AND (a.attnum = ANY (i.indkey[0:i.{key_length} - 1])
            OR (i.indexprs IS NOT NULL OR i.indpred IS NOT NULL) AND EXISTS (
                SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = i.indexrelid
                AND d.refclassid = d.classid AND d.refobjid = a.attrelid AND d.refobjsubid = a.attnum))
        ORDER BY 1, 2, array_position(i.indkey::int2[], a.attnum), a.attnum"
    );
    let referrers = format!(
        "{with} SELECT at, k.oid, n.nspname, c.relname, k.confdeltype NOT IN ('a', 'r'), k.confupdtype NOT IN ('a', 'r'),
            (SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = pair.child),
            (SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = pair.parent)
        FROM (TABLE family UNION TABLE lineage) kin
        JOIN pg_constraint k ON k.confrelid = kin.oid AND k.contype = 'f' AND {is_original}
        JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace,
        unnest(k.conkey, k.confkey) WITH ORDINALITY pair (child, parent, place) ORDER BY 1, 2, pair.place"
    );
    let triggers = format!(
        "{with} SELECT at, name, bool_and(pg_has_role(c.relowner, 'USAGE'))
        FROM ({HOOKS}) h JOIN pg_class c ON c.oid = holder GROUP BY 1, 2 ORDER BY 1, 2"
    );
    let defaults = defaults_sql(&with, is_recent);
    // A default's text must be spelled as a read will spell it.
    let settings = format!("SELECT {}", FIXED_SETTINGS.map(|(name, value)| set(name, value)).join(", "));
    let [_, standby, unique, referrers, triggers, defaults, violations] = query(
        client,
        [
            &settings,
            "SELECT WHERE pg_is_in_recovery()",
            &unique,
            &referrers,
            &triggers,
            &defaults,
            &violations::query(&with),
        ],
    )?;
    let distributed = Distributed::read(client)?;
    let start = |table: &&Table| Constraints {
        unwritable: unwritable(table, !standby.is_empty()),
        needs_key: distributed.includes(table).then(|| "Citus distributes it".to_owned()),
        hazards: Vec::from_iter(rows_in_descendants(table)),
        ..Constraints::default()
    };
    let mut all: Vec<Constraints> = tables.iter().map(start).collect();
    add_unique(&mut all, tables, &unique)?;
    add_referrers(&mut all, tables, &referrers)?;
    add_triggers(&mut all, &triggers)?;
    add_violations(&mut all, tables, &violations)?;
    add_defaults(&mut all, tables, &defaults)?;
    Ok(all)
}

/// A default counts only if it calls no function but a cast. Since version 11, the catalog also keeps the value that
/// the rows got when their column was added, such as that moment's `now()`.
fn defaults_sql(with: &str, keeps_first_value: bool) -> String {
    let first = if keeps_first_value { "a.attmissingval::text" } else { "NULL::text" };
    format!(
        r#"{with} SELECT at, a.attname, concat_ws(' OR ',
            quote_ident(a.attname) || '::text COLLATE "C" = (' || pg_get_expr(d.adbin, d.adrelid) || ')::'
                || format_type(a.atttypid, a.atttypmod) || '::text',
            'ARRAY[' || quote_ident(a.attname) || ']::text COLLATE "C" = ' || quote_literal({first}))
        FROM wanted JOIN pg_attribute a ON a.attrelid = wanted.oid AND a.attnum > 0 AND NOT a.attisdropped
        LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
            AND d.adbin::text !~ ':funcformat [03]|OPEXPR'
        WHERE d.adnum IS NOT NULL OR {first} IS NOT NULL"#
    )
}

fn add_defaults(all: &mut [Constraints], tables: &[&Table], rows: &[Record]) -> Result<()> {
    for mut fields in rows.iter().map(Fields::of) {
        let at = fields.value()?;
        let (column, filter) = (position(tables, at, &mut fields)?, fields.value::<String>()?);
        all.get_mut(at).ok_or_else(garbled)?.defaults.extend(column.map(|column| (column, filter)));
    }
    Ok(())
}

/// An insert into a parent stays there. Only TimescaleDB passes it on, to the chunk that its values belong in.
fn rows_in_descendants(table: &Table) -> Option<Hazard> {
    let parent = string(&qualified(&table.name));
    let chunks =
        "SELECT c.oid FROM pg_class c WHERE c.relnamespace = to_regnamespace('_timescaledb_internal')";
    table.inheritance.reads_descendants.then(|| Hazard {
        rows: Some(format!("tableoid <> {parent}::regclass AND tableoid NOT IN ({chunks})")),
        columns: Vec::new(),
        reaches_other_tables: false,
        reason: Error::new("it is in a child table, and an undo would put it back into the parent")
            .with_help("repair the child as a table of its own, or allow that with --no-undo"),
    })
}

fn unwritable(table: &Table, is_standby: bool) -> Option<String> {
    let reason = match table.kind {
        TableKind::View => "it is a view or a foreign table",
        _ if is_standby => "its server is a physical standby",
        _ if table.row_security => "row-level security may hide some of its rows from this user",
        _ => return None,
    };
    Some(reason.to_owned())
}

/// Where the column that `fields` names next is in the table at `at`.
pub fn position(tables: &[&Table], at: usize, fields: &mut Fields<'_>) -> Result<Option<usize>> {
    let name: String = fields.value()?;
    Ok(tables.get(at).ok_or_else(garbled)?.columns.iter().position(|column| column.name == name))
}

fn add_unique(all: &mut [Constraints], tables: &[&Table], rows: &[Record]) -> Result<()> {
    let mut indexes: BTreeMap<(usize, u32), Vec<usize>> = BTreeMap::new();
    for mut fields in rows.iter().map(Fields::of) {
        let at = fields.value()?;
        indexes.entry((at, fields.value()?)).or_default().extend(position(tables, at, &mut fields)?);
    }
    for ((at, _), columns) in indexes {
        let unique = &mut all.get_mut(at).ok_or_else(garbled)?.unique;
        if !unique.contains(&columns) {
            unique.push(columns);
        }
    }
    Ok(())
}

fn add_referrers(all: &mut [Constraints], tables: &[&Table], rows: &[Record]) -> Result<()> {
    let mut keys: BTreeMap<(usize, u32), Reference> = BTreeMap::new();
    for mut fields in rows.iter().map(Fields::of) {
        let (at, oid) = (fields.value()?, fields.value()?);
        let reference = keys.entry((at, oid)).or_insert(Reference {
            child: TableName { schema: fields.value()?, name: fields.value()? },
            acts_on_delete: fields.flag()?,
            acts_on_update: fields.flag()?,
            child_columns: Vec::new(),
            columns: Vec::new(),
        });
        reference.child_columns.push(fields.value()?);
        reference.columns.push(position(tables, at, &mut fields)?.ok_or_else(altered)?);
    }
    for ((at, _), reference) in keys {
        all.get_mut(at).ok_or_else(garbled)?.referrers.push(reference);
    }
    Ok(())
}

fn add_violations(all: &mut [Constraints], tables: &[&Table], rows: &[Record]) -> Result<()> {
    let mut by_table = vec![Vec::new(); tables.len()];
    for mut fields in rows.iter().map(Fields::of) {
        let own = by_table.get_mut(fields.value::<usize>()?).ok_or_else(garbled)?;
        own.push([fields.value()?, fields.value()?, fields.value()?]);
    }
    for ((constraints, table), rows) in all.iter_mut().zip(tables).zip(by_table) {
        constraints.violations = violations::read(table, &rows);
    }
    Ok(())
}

fn add_triggers(all: &mut [Constraints], rows: &[Record]) -> Result<()> {
    for mut fields in rows.iter().map(Fields::of) {
        let constraints = all.get_mut(fields.value::<usize>()?).ok_or_else(garbled)?;
        constraints.triggers.push(fields.value()?);
        if !fields.flag()? {
            constraints.cannot_skip_triggers =
                Some("only the table's owner can disable its triggers".to_owned());
        }
    }
    Ok(())
}
