//! PostgreSQL records what views and policies depend on. The user's SQL and functions' bodies are searched for
//! names.

use std::collections::{BTreeSet, HashMap};

use rowproof_model::{Error, Origin, Result, Table, TableKind};

use super::mentions::Sql;
use crate::Record;
use crate::postgres::IDENTITY;
use crate::topology::{Ask, finds, value};

/// Users' relations, with their kind and whether the name alone finds them. Built-in objects' OIDs are lower.
const RELATIONS: &str =
    "SELECT c.oid::text, nspname, relname, relkind::text, pg_table_is_visible(c.oid)::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'f') AND c.oid >= 16384";

/// Users' functions, under each name that calls them: their own, an operator's, and a cast's type's.
const FUNCTIONS: &str = "SELECT oid::text, proname FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT oprcode::oid::text, oprname FROM pg_operator WHERE oprcode::oid >= 16384
    UNION ALL SELECT castfunc::text, typname FROM pg_cast JOIN pg_type t ON t.oid = casttarget WHERE castfunc >= 16384";

/// The built-in functions that take a query or a table as a value.
const DYNAMIC: [&str; 3] = ["_to_xml", "ts_stat", "ts_rewrite"];

/// How the identities begin of the tables that each wrapper reaches. Any other may reach any table.
const WRAPPERS: [(&str, &str); 5] = [
    ("postgres_fdw_handler", "postgres:"),
    ("mysql_fdw_handler", "mysql/"),
    ("sqlite_fdw_handler", "sqlite/"),
    ("oracle_fdw_handler", "odbc/"),
    ("tds_fdw_handler", "odbc/"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Relation(u32),
    Function(u32),
}

struct Walk {
    relations: Vec<Record>,
    functions: Vec<Record>,
    /// How the identity of every table in this database begins.
    database: String,
    seen: BTreeSet<Object>,
    waiting: Vec<Object>,
    origins: Vec<Origin>,
}

pub fn origins(ask: &mut Ask<'_>, tables: &[&Table], texts: &[String]) -> Result<Vec<Origin>> {
    let is_plain = texts.is_empty() && tables.iter().all(|it| it.kind != TableKind::View && !it.row_security);
    if is_plain && !finds(ask, "SELECT 1 FROM pg_foreign_table LIMIT 1")? {
        return Ok(Vec::new());
    }
    let mut walk = Walk {
        relations: rows(ask, RELATIONS)?,
        functions: rows(ask, FUNCTIONS)?,
        database: value(ask, &format!("SELECT {IDENTITY} FROM (SELECT ''::text AS oid) c"))?
            .unwrap_or_default(),
        seen: BTreeSet::new(),
        waiting: Vec::new(),
        origins: Vec::new(),
    };
    let by_name = HashMap::<_, _>::from_iter(walk.relations.iter().map(|it| (it.name_at(1), it)));
    let leads_on = |table: &&Table| {
        let row = by_name.get(&table.name)?;
        let leads_on = row.text(3) != "r" || table.inheritance.reads_descendants || table.row_security;
        row.text(0).parse().ok().filter(|_| leads_on).map(Object::Relation)
    };
    let named: Vec<Object> = tables.iter().filter_map(leads_on).collect();
    walk.step(ask, &named)?;
    // So far these are the named tables and their relatives, which the caller knows.
    walk.origins.retain(|origin| !matches!(origin, Origin::Table(_)));
    texts.iter().for_each(|text| walk.search(&Sql::new(text), false));
    while !walk.waiting.is_empty() {
        let next = std::mem::take(&mut walk.waiting);
        walk.step(ask, &next)?;
    }
    Ok(walk.origins)
}

impl Walk {
    fn visit(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.waiting.extend(objects.into_iter().filter(|&object| self.seen.insert(object)));
    }

    /// A function's body may run under any search path.
    fn search(&mut self, sql: &Sql, is_body: bool) {
        let read = self
            .relations
            .iter()
            .filter(|row| sql.may_read(&row.name_at(1), is_body || row.text(4) == "true"));
        let called = self.functions.iter().filter(|row| sql.has_word(row.text(1)));
        let read = read.filter_map(|row| row.text(0).parse().ok()).map(Object::Relation);
        let called = called.filter_map(|row| row.text(0).parse().ok()).map(Object::Function);
        let found: Vec<Object> = read.chain(called).collect();
        self.visit(found);
        if sql.contains("u&\"") {
            self.may_read_anything("a name is spelled with escapes".to_owned());
        }
        self.search_for_dynamic_sql(sql);
    }

    fn search_for_dynamic_sql(&mut self, sql: &Sql) {
        if let Some(name) = DYNAMIC.iter().find(|name| sql.contains(name)) {
            self.may_read_anything(format!("a function with {name} in its name may read any table"));
        }
    }

    fn may_read_anything(&mut self, reason: String) {
        self.origins.push(Origin::Unknown { within: self.database.clone(), reason });
        let foreign = self.relations.iter().filter(|row| row.text(3) == "f");
        let foreign =
            Vec::from_iter(foreign.filter_map(|row| row.text(0).parse().ok()).map(Object::Relation));
        self.visit(foreign);
    }

    fn step(&mut self, ask: &mut Ask<'_>, objects: &[Object]) -> Result<()> {
        for row in rows(ask, &step_sql(objects))? {
            let (subject, detail) = (row.text(1), row.text(2));
            let function = |what: &str| format!("the function {subject} {what}, and may read any table");
            match row.text(0) {
                "table" => self.origins.push(Origin::Table(subject.to_owned())),
                "relation" => self.visit(subject.parse().map(Object::Relation)),
                "function" => self.visit(subject.parse().map(Object::Function)),
                "view" => self.search_for_dynamic_sql(&Sql::new(detail)),
                "foreign" if detail == "file_fdw_handler" => {}
                "foreign" => {
                    let within = WRAPPERS.iter().find(|it| it.0 == detail).map_or("", |it| it.1).to_owned();
                    self.origins
                        .push(Origin::Elsewhere { within, what: format!("the foreign table {subject}") });
                }
                "link" => {
                    let what = format!("the function {subject}");
                    self.origins.push(Origin::Elsewhere { within: "postgres:".to_owned(), what });
                }
                "body" => {
                    let sql = Sql::new(detail);
                    self.search(&sql, true);
                    if sql.has_word("execute") {
                        self.may_read_anything(function("builds its SQL as it runs"));
                    }
                }
                "compiled" => {
                    let reason = function("is not immutable");
                    self.origins.push(Origin::Unknown { within: self.database.clone(), reason });
                }
                _ => self.may_read_anything(function("is not written in SQL")),
            }
        }
        Ok(())
    }
}

/// What `objects` are and lead to: a row's sort, its subject and a detail. A table shares its rows with those
/// below it, and with all that are above any of these. A materialized view holds rows of its own.
fn step_sql(objects: &[Object]) -> String {
    let (mut relations, mut functions) = (Vec::new(), Vec::new());
    for object in objects {
        match object {
            Object::Relation(oid) => relations.push(oid.to_string()),
            Object::Function(oid) => functions.push(oid.to_string()),
        }
    }
    let (relations, functions) = (relations.join(", "), functions.join(", "));
    format!(
        "WITH RECURSIVE below (oid) AS (
            SELECT unnest(ARRAY[{relations}]::oid[])
            UNION SELECT inhrelid FROM below JOIN pg_inherits ON inhparent = below.oid
        ), kin (oid) AS (
            SELECT oid FROM below UNION SELECT inhparent FROM kin JOIN pg_inherits ON inhrelid = kin.oid
        ), called (oid) AS (SELECT unnest(ARRAY[{functions}]::oid[])
        ), dependent (classid, objid) AS (
            SELECT 'pg_rewrite'::regclass::oid, r.oid FROM below JOIN pg_class c ON c.oid = below.oid
                JOIN pg_rewrite r ON ev_class = c.oid AND ev_type = '1' AND relkind = 'v'
            UNION ALL SELECT 'pg_policy'::regclass::oid, p.oid FROM below JOIN pg_class c ON c.oid = below.oid
                JOIN pg_policy p ON polrelid = c.oid AND relrowsecurity
            UNION ALL SELECT 'pg_proc'::regclass::oid, oid FROM called
        ), needed AS (SELECT refclassid, refobjid FROM dependent JOIN pg_depend USING (classid, objid))
        SELECT 'table'::text, {IDENTITY}, ''::text FROM kin c
        UNION SELECT 'relation', refobjid::text, '' FROM needed WHERE refclassid = 'pg_class'::regclass
        UNION SELECT 'function', refobjid::text, '' FROM needed WHERE refclassid = 'pg_proc'::regclass
        UNION SELECT 'function', oprcode::oid::text, '' FROM needed
            JOIN pg_operator o ON o.oid = refobjid AND refclassid = 'pg_operator'::regclass
        UNION SELECT 'view', '', pg_get_viewdef(c.oid) FROM below JOIN pg_class c ON c.oid = below.oid AND relkind = 'v'
        UNION SELECT 'foreign', ftrelid::regclass::text, (SELECT proname::text FROM pg_proc WHERE oid = fdwhandler)
            FROM below JOIN pg_foreign_table ON ftrelid = below.oid JOIN pg_foreign_server s ON s.oid = ftserver
            JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw
        UNION SELECT CASE WHEN probin LIKE '%dblink%' OR lanname = 'plproxy' THEN 'link'
                WHEN lanname IN ('sql', 'plpgsql') THEN 'body'
                WHEN lanname IN ('c', 'internal') THEN 'compiled' ELSE 'other' END,
            proname::text, CASE WHEN prosrc = '' THEN pg_get_functiondef(p.oid) ELSE prosrc END
            FROM called JOIN pg_proc p ON p.oid = called.oid JOIN pg_language l ON l.oid = prolang
            WHERE NOT (lanname IN ('c', 'internal') AND (provolatile = 'i' OR prosrc = 'aggregate_dummy'))"
    )
}

fn rows(ask: &mut Ask<'_>, sql: &str) -> Result<Vec<Record>> {
    ask(sql)?.ok_or_else(|| {
        Error::new("the catalog does not show where the rows come from")
            .with_help("let this user read the tables of pg_catalog")
    })
}
