//! What a write has to respect, from the profile's queries or else the driver's catalog.

use std::collections::BTreeMap;

use rowproof_model::{
    Constraints, Error, ErrorKind, Hazard, Inheritance, Reference, Result, Sequence, Table, TableKind,
    TableName, Violation,
};
use rowproof_sql::edit::altered;
use rowproof_sql::mysql::charset::has_second_code;
use rowproof_sql::postgres::spelling::is_unusual;
use rowproof_sql::{mysql, violations};

use super::TRIGGERS_ALWAYS_FIRE;
use crate::driver::extras::Family;
use crate::driver::session::{self, Session};
use crate::driver::types::Native;

const UNSEEN_TRIGGERS: &str = "any that it may have, since ODBC does not list them";
const UNSEEN_ACTIONS: &str = "any cascading foreign keys that its driver does not report";
/// `SQL_RESTRICT` and `SQL_NO_ACTION`. Any other rule, or none, is taken to change the child.
const INERT_RULES: [&str; 2] = ["1", "3"];

type Record = Vec<String>;

pub(super) fn read(session: &Session, tables: &[Table]) -> Result<Vec<Constraints>> {
    const HAS_CITUS: &str = "SELECT 1 WHERE to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL";
    let refusal = refusal(session)?;
    let has_citus = session.extras.family == Family::Postgres && session.value(HAS_CITUS)?.is_some();
    let constraints = |table: &Table| {
        let profile = session.profile;
        let unwritable = refusal.clone().map_or_else(|| unwritable(session, table), |why| Ok(Some(why)))?;
        let (keys, doubt) = foreign_keys(session, table)?;
        let mut triggers = match profile.triggers {
            Some(query) => about(session, query, table)?.into_iter().flatten().collect(),
            None => vec![UNSEEN_TRIGGERS.to_owned()],
        };
        triggers.extend(profile.writing.foreign_keys.is_none().then(|| UNSEEN_ACTIONS.to_owned()));
        Ok(Constraints {
            unique: table.indexes.iter().filter(|it| it.unique).map(|it| it.columns.clone()).collect(),
            referrers: referrers(keys, table)?,
            rows_hold_themselves: profile.writing.rows_hold_themselves,
            triggers,
            cannot_skip_triggers: Some(TRIGGERS_ALWAYS_FIRE.to_owned()),
            unwritable: unwritable.or(doubt),
            needs_key: has_citus.then(|| "Citus may distribute it".to_owned()),
            violations: possible_violations(session, table)?,
            are_waived: false,
            defaults: Vec::new(),
            hazards: hazards(session, table)?,
        })
    };
    tables.iter().map(constraints).collect()
}

/// Why nothing on this server may be written, if that is so.
pub(super) fn refusal(session: &Session) -> Result<Option<String>> {
    const NATIVE: &str =
        "so it must be written by its postgres:// or mysql:// address, which follows replication";
    let handle = &session.connection;
    match handle.set_autocommit(false).map_err(|error| session.error(error)) {
        Ok(()) => handle.set_autocommit(true).map_err(|error| session.error(error))?,
        Err(error) if error.kind() == ErrorKind::Other => {
            return Ok(Some("its driver has no transactions".into()));
        }
        Err(error) => return Err(error),
    }
    let queries = session.profile.writing.replica;
    Ok(match session.first_accepted(queries)? {
        Some(rows) => (!rows.is_empty()).then(|| format!("its server is a replica, {NATIVE}")),
        None if queries.is_empty() => None,
        None => Some(format!("this user may not see whether its server is a replica, {NATIVE}")),
    })
}

fn unwritable(session: &Session, table: &Table) -> Result<Option<String>> {
    if table.kind == TableKind::View {
        return Ok(Some("it is a view".to_owned()));
    }
    if table.inheritance != Inheritance::default() {
        return Ok(Some(
            "other tables inherit from it, so it must be written by its postgres:// address".into(),
        ));
    }
    if table.row_security {
        return Ok(Some("row-level security may hide some of its rows from this user".to_owned()));
    }
    for query in session.profile.writing.unwritable {
        if let Some(reason) = about(session, query, table)?.into_iter().flatten().next() {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

fn hazards(session: &Session, table: &Table) -> Result<Vec<Hazard>> {
    const INDEXED: &str = "SELECT column_name FROM information_schema.statistics WHERE table_schema = {schema} AND table_name = {table}";
    let mut hazards = spellings(session.extras.family, table);
    if session.extras.family != Family::MariaDb {
        return Ok(hazards);
    }
    let texts = |query| about(session, query, table).map(|records| records.concat());
    hazards.extend(mysql::hazards::typed_json(table, &texts("SELECT VERSION()")?.concat()));
    if !mysql::hazards::shows_every_table(&texts("SHOW GRANTS")?) {
        hazards.extend(mysql::hazards::unseen_children(mysql::hazards::referable(table, &texts(INDEXED)?)));
    }
    Ok(hazards)
}

/// Only the native connectors read and write a `Spelling`.
fn spellings(family: Family, table: &Table) -> Vec<Hazard> {
    let hazard = |(at, column): (usize, &rowproof_model::Column)| {
        let (rows, what) = match family {
            _ if column.generated => return None,
            Family::Postgres => (is_unusual(column)?, "ends in zeros or spaces that an undo would drop"),
            Family::MariaDb => (
                has_second_code(&mysql::quote(&column.name), Native::of(column).charset)?,
                "holds a character that an undo would put back under its other code",
            ),
            Family::Virtuoso | Family::Other => return None,
        };
        let reason = Error::new(format!("`{}` {what}", column.name)).with_help(
            "give the target by its postgres:// or mysql:// address, or allow that with --no-undo",
        );
        Some(Hazard { rows: Some(rows), columns: vec![at], reaches_other_tables: false, reason })
    };
    table.columns.iter().enumerate().filter_map(hazard).collect()
}

fn possible_violations(session: &Session, table: &Table) -> Result<Vec<Violation>> {
    const WITH_PARTITIONS: &str = "WITH RECURSIVE wanted (oid, at) AS (
            SELECT c.oid, 0 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE n.nspname = {schema} AND c.relname = {table}
        ), family (oid, at) AS (
            TABLE wanted UNION SELECT inhrelid, at FROM family JOIN pg_inherits ON inhparent = family.oid)";
    match session.extras.family {
        Family::Postgres => {
            let records = about(session, &violations::postgres::query(WITH_PARTITIONS), table)?.into_iter();
            let rows = records.map(|record| fields::<4>(record).map(|[_, rest @ ..]| rest));
            Ok(violations::postgres::read(table, &rows.collect::<Result<Vec<_>>>()?))
        }
        Family::MariaDb if table.kind != TableKind::View => {
            let shown = session.query(&format!("SHOW CREATE TABLE {}", mysql::qualified(&table.name)))?;
            let version = about(session, "SELECT VERSION()", table)?.concat().concat();
            Ok(violations::mysql::read(table, shown.first().ok_or_else(garbled)?.text(1), &version, false))
        }
        _ if table.kind == TableKind::View => Ok(Vec::new()),
        _ => {
            let mut all = orphans(session, table)?;
            if let Some(query) = session.profile.writing.unproved_checks {
                for record in about(session, query, table)? {
                    let [name, condition] = fields(record)?;
                    all.push(violations::other::check(table, &name, &condition));
                }
            }
            Ok(all)
        }
    }
}

/// One for each of the table's own foreign keys.
fn orphans(session: &Session, table: &Table) -> Result<Vec<Violation>> {
    let records = match session.profile.writing.unproved_keys {
        Some(query) => about(session, query, table)?,
        None => reported(session, &TableName::default(), &table.name)?
            .iter()
            // Some drivers take the name as a pattern.
            .filter(|record| record.text(5) == table.name.schema && record.text(6) == table.name.name)
            .map(|record| [11, 1, 2, 3, 7].map(|at| record.text(at).to_owned()).into())
            .collect(),
    };
    let mut keys = BTreeMap::<(TableName, String), Vec<_>>::new();
    for record in records {
        let [key, schema, name, theirs, own] = fields(record)?;
        keys.entry((TableName { schema, name }, key)).or_default().push((theirs, own));
    }
    let dialect = session.dialect();
    Ok(keys
        .into_iter()
        .map(|((parent, _), pairs)| violations::other::foreign_key(&dialect, table, parent, &pairs))
        .collect())
}

fn about(session: &Session, query: &str, table: &Table) -> Result<Vec<Record>> {
    let rows = session.query(&session.dialect().about(query, &table.name.schema, &table.name.name));
    rows.map(|rows| rows.into_iter().map(session::Record::into_texts).collect()).map_err(|error| {
        error.context(format!("cannot learn what a write to {} must respect", table.name.name))
    })
}

/// The rows of `Writing::foreign_keys`, and the reason, if there is one, why some may be missing.
fn foreign_keys(session: &Session, table: &Table) -> Result<(Vec<Record>, Option<String>)> {
    let writing = &session.profile.writing;
    let Some(visible) = writing.foreign_keys else { return Ok((reported_keys(session, table)?, None)) };
    let Some(hidden) = &session.profile.hidden_keys else {
        return Ok((about(session, visible, table)?, None));
    };
    match about(session, &visible.replace(hidden.views.0, hidden.views.1), table) {
        Err(error) if error.kind() == ErrorKind::Other => {
            let doubt = about(session, hidden.doubt, table)?.into_iter().flatten().next();
            Ok((about(session, visible, table)?, doubt))
        }
        all => Ok((all?, None)),
    }
}

fn referrers(records: Vec<Record>, table: &Table) -> Result<Vec<Reference>> {
    let mut keys = BTreeMap::<(TableName, String), Reference>::new();
    for record in records {
        let [key, schema, name, child_column, column, deletes, updates] = fields(record)?;
        let child = TableName { schema, name };
        let reference = keys.entry((child.clone(), key)).or_insert(Reference {
            child,
            child_columns: Vec::new(),
            columns: Vec::new(),
            acts_on_delete: deletes != "0",
            acts_on_update: updates != "0",
        });
        reference.child_columns.push(child_column);
        reference.columns.push(position(table, &column)?);
    }
    Ok(keys.into_values().collect())
}

fn reported(session: &Session, parent: &TableName, child: &TableName) -> Result<Vec<session::Record>> {
    match session.reported_foreign_keys(parent, child) {
        // `UNSEEN_ACTIONS` has the user decide.
        Err(error) if error.kind() == ErrorKind::Other && session.profile.writing.foreign_keys.is_none() => {
            Ok(Vec::new())
        }
        records => records,
    }
}

/// From the driver, in the form of `Writing::foreign_keys`.
fn reported_keys(session: &Session, table: &Table) -> Result<Vec<Record>> {
    let records = reported(session, &table.name, &TableName::default())?;
    let reordered = |record: &session::Record| {
        let acts = |at| u8::from(!INERT_RULES.contains(&record.text(at))).to_string();
        [11, 5, 6, 7, 3].map(|at| record.text(at).to_owned()).into_iter().chain([acts(10), acts(9)]).collect()
    };
    Ok(records.iter().map(reordered).collect())
}

pub(super) fn sequences(session: &Session, table: &Table) -> Result<Vec<Sequence>> {
    let Some(sequences) = &session.profile.writing.sequences else { return Ok(Vec::new()) };
    let sequence = |record| {
        let [name, column, next, rises] = fields(record)?;
        let (column, is_hidden) = (position(table, &column)?, next.is_empty());
        let next = if is_hidden { 0 } else { next.parse().map_err(|_| garbled())? };
        Ok(Sequence { name, column, next, ascending: rises != "0", is_hidden, ..Sequence::default() })
    };
    about(session, sequences.list, table)?.into_iter().map(sequence).collect()
}

fn position(table: &Table, name: &str) -> Result<usize> {
    table.columns.iter().position(|column| column.name == name).ok_or_else(altered)
}

fn fields<const N: usize>(record: Record) -> Result<[String; N]> {
    record.try_into().map_err(|_| garbled())
}

fn garbled() -> Error {
    Error::new("the catalog gave an answer of an unexpected form")
        .with_help("try another version of the driver")
}
