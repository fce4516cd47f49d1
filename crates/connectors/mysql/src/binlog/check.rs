//! Whether a server's binary log can be followed, and how well it shows each table.

use std::collections::BTreeMap;

use rowproof_model::{Lack, LogCheck, Logged, Replication, Result, TableName, Watched};
use rowproof_sql::Syntax;
use rowproof_sql::row_local::{is_row_local, unlogged_reads};
use rowproof_sql::topology::filters::passes_database;

use super::definition::Found;
use super::dump::Dump;
use super::position::Log;
use super::relation::{self, Relation, Relations};
use super::statement::Words;
use crate::connection::MySqlConnection;
use crate::dialect::{qualified, quote};
use crate::error::PRIVILEGE_NEEDED;
use crate::query::{Record, ask_all, only_record};
use crate::session::Flavour;

const ACCESS_DENIED: u16 = 1045;
const VARIABLES: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'server_id', 'binlog_format', \
    'binlog_row_image', 'log_slave_updates', 'log_replica_updates', 'innodb_native_foreign_keys', 'wsrep_on')";

/// The settings that decide what a server logs.
pub struct Logging {
    variables: BTreeMap<String, String>,
    /// `None` if there is no log, or this user may not ask.
    pub status: Option<Record>,
    may_ask: bool,
    account: String,
    /// Whether it applies another server's changes. It is only asked where that matters.
    is_replica: bool,
}

impl Logging {
    pub fn read(connection: &mut MySqlConnection) -> Result<Logging> {
        let statements = [VARIABLES, "SELECT CURRENT_USER()", connection.facts.log_status()];
        let [variables, account, status] = ask_all(&mut connection.wire, statements)?;
        let account = only_record(account)?;
        let (user, host) = account.text(0).rsplit_once('@').unwrap_or((account.text(0), "%"));
        let may_ask = !status.as_ref().is_err_and(|refusal| refusal.code == PRIVILEGE_NEEDED);
        let mut logging = Logging {
            variables: variables?
                .iter()
                .map(|one| (one.text(0).to_owned(), one.text(1).to_owned()))
                .collect(),
            status: if may_ask { status?.pop() } else { None },
            may_ask,
            account: format!("{}@{}", quote(user), quote(host)),
            is_replica: false,
        };
        logging.is_replica = (!logging.logs_replicated() || logging.logs_cascades_of().is_some())
            && (logging.get("wsrep_on") == "ON" || !connection.role(&[])?.inflows.is_empty());
        Ok(logging)
    }

    fn get(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    fn logs_replicated(&self) -> bool {
        self.get("log_slave_updates") == "ON" || self.get("log_replica_updates") == "ON"
    }

    /// The server's id, if it logs what foreign keys do, as MySQL does from 9.6. It may not for what it replicates.
    pub fn logs_cascades_of(&self) -> Option<u32> {
        self.get("server_id").parse().ok().filter(|_| self.get("innodb_native_foreign_keys") == "OFF")
    }

    fn shows_all_cascades(&self) -> bool {
        self.logs_cascades_of().is_some() && !self.is_replica
    }

    /// The only databases that are logged, and those that are not.
    fn filters(&self) -> [&str; 2] {
        [2, 3].map(|at| self.status.as_ref().map_or("", |status| status.text(at)))
    }

    /// Changes with anything here that `check` goes by.
    pub fn stamp(&self) -> String {
        format!("{:?} {:?} {}", self.variables, self.filters(), self.is_replica)
    }

    fn grant(&self, privilege: &str, on: &str) -> Option<String> {
        Some(format!("GRANT {privilege} ON {on} TO {}", self.account))
    }
}

pub fn check(connection: &mut MySqlConnection, tables: &[Watched]) -> Result<LogCheck> {
    let logging = Logging::read(connection)?;
    let lacks = lacks(connection, &logging)?;
    let definitions = relation::definitions(connection, tables)?;
    let relations = Relations::read(connection, tables, definitions)?;
    let judge = Judge { connection, logging: &logging, relations: &relations };
    let logged = |(at, watched)| match (judge.unreported(watched), judge.coarse(at, watched)) {
        (Some(lack), _) => Logged::No(lack),
        (None, Some(lack)) => Logged::Coarsely(lack),
        (None, None) => Logged::Rows,
    };
    let mut unlogged = "writes under sql_log_bin=0".to_owned();
    if logging.filters() != ["", ""] {
        unlogged += ", and statements from a session whose default database is not logged";
    }
    Ok(LogCheck { lacks, tables: tables.iter().enumerate().map(logged).collect(), unlogged: Some(unlogged) })
}

fn lack(problem: impl Into<String>) -> Lack {
    Lack { problem: problem.into(), statement: None, then: None }
}

fn lacks(connection: &mut MySqlConnection, logging: &Logging) -> Result<Vec<Lack>> {
    let facts = &connection.facts;
    let configure = |problem: &str, lines: &str| Lack {
        then: Some(format!("put {lines} under [mysqld] in the server's option file, and restart the server")),
        ..lack(problem)
    };
    let privilege = |name: &str| Lack {
        statement: logging.grant(name, "*.*"),
        ..lack(format!("this user lacks the {name} privilege"))
    };
    let mut lacks = Vec::new();
    if logging.get("log_bin") != "ON" {
        let lines = "log_bin, binlog_format=ROW and a server_id of its own";
        lacks.push(configure("log_bin is OFF, so the server keeps no binary log", lines));
    }
    if logging.is_replica && !logging.logs_replicated() {
        let is_renamed = facts.is_at_least(Flavour::MySql, [8, 0, 26]);
        let name = if is_renamed { "log_replica_updates" } else { "log_slave_updates" };
        let problem = format!("{name} is OFF, so the binary log lacks what this server replicates");
        let mut lack = configure(&problem, &format!("{name}=ON"));
        lack.then = lack.then.map(|then| then + "; or, if it no longer replicates, remove its channels");
        lacks.push(lack);
    }
    if !logging.may_ask {
        let is_split = facts.is_at_least(Flavour::MariaDb, [10, 5, 2]);
        lacks.push(privilege(if is_split { "BINLOG MONITOR" } else { "REPLICATION CLIENT" }));
    }
    // Only asking for the log shows whether roles, proxies and hosts allow it. The privilege is checked before the file.
    let (log, end) = match &logging.status {
        Some(status) => Log::of(connection, status)?,
        None => Default::default(),
    };
    match Dump::open(connection.another()?, &log, end)? {
        Err(refusal) if [PRIVILEGE_NEEDED, ACCESS_DENIED].contains(&refusal.code) => {
            lacks.push(privilege("REPLICATION SLAVE"));
        }
        Err(refusal) if logging.status.is_some() => lacks.push(Lack {
            then: Some("connect to the server itself, and give it a server_id other than 0".to_owned()),
            ..lack(format!(
                "the server does not send its binary log: {} (error {})",
                refusal.message, refusal.code
            ))
        }),
        _ => {}
    }
    Ok(lacks)
}

struct Judge<'a> {
    connection: &'a MySqlConnection,
    logging: &'a Logging,
    relations: &'a Relations,
}

impl Judge<'_> {
    /// Why what is compared can change without the log showing it.
    fn unreported(&self, watched: &Watched) -> Option<Lack> {
        let (table, definitions) = (&watched.table, &self.relations.definitions);
        if let Some(lack) = unlogged_reads(watched, Syntax::MySql) {
            return Some(lack);
        }
        let own = definitions.fold(&table.name);
        for name in definitions.lineage(&own) {
            let subject = if name == own {
                "it".to_owned()
            } else {
                format!("{}, from which changes cascade to it", shown(&name))
            };
            if definitions.all.get(&name) == Some(&Found::Denied) {
                let problem = format!("this user may not see the definition of {subject}");
                return Some(Lack {
                    statement: self.logging.grant("SELECT", &qualified(&name)),
                    ..lack(problem)
                });
            }
            if !passes_database(self.connection.facts.folds_names, self.logging.filters(), &name.schema) {
                return Some(Lack {
                    then: Some("change binlog_do_db or binlog_ignore_db, and restart the server".to_owned()),
                    ..lack(format!("the binary log leaves out the database of {subject}"))
                });
            }
        }
        let Some(definition) = definitions.of(&own) else { return Some(lack("it no longer exists")) };
        if definition.engine != "InnoDB" {
            let engine = &definition.engine;
            return Some(lack(format!(
                "its engine is {engine}, and only InnoDB's rows change in step with the log"
            )));
        }
        // MariaDB lets a virtual column read the clock.
        let is_read = |name: &str| {
            let compared = watched.columns.iter().filter_map(|&at| table.columns.get(at));
            let texts = compared.map(|column| column.expression.as_ref().unwrap_or(&column.name));
            texts.chain(&watched.filter).any(|text| Words::of(text.as_bytes()).may_hold(name))
        };
        let is_mariadb = self.connection.facts.flavour == Flavour::MariaDb;
        let virtuals = &definition.virtual_columns;
        let (name, _) = virtuals.iter().find(|(name, expression)| {
            let is_used = is_read(name) || virtuals.iter().any(|(_, other)| other.contains(&quote(name)));
            is_mariadb && is_used && !is_row_local(expression, table, Syntax::MySql)
        })?;
        Some(lack(format!("the virtual column `{name}` may depend on more than the row")))
    }

    /// Why some of its changes are reported only for the whole table.
    fn coarse(&self, at: usize, watched: &Watched) -> Option<Lack> {
        if self.logging.get("binlog_format") != "ROW" {
            let format = self.logging.get("binlog_format");
            let problem = format!("binlog_format is {format}, so a write may be logged without its rows");
            return Some(self.setting(problem, "binlog_format", "ROW"));
        }
        let relation = &self.relations.all[self.relations.find(&watched.table.name)?];
        if let Some(old) = relation.columns.iter().find(|format| format.hides_its_length()) {
            return Some(Lack {
                statement: Some(format!("ALTER TABLE {} FORCE", qualified(&watched.table.name))),
                ..lack(format!(
                    "`{}` has MariaDB 5.3's format, which the log does not describe",
                    old.column.name
                ))
            });
        }
        self.without_key(at, watched, relation).or_else(|| self.cascaded(at))
    }

    fn without_key(&self, at: usize, watched: &Watched, relation: &Relation) -> Option<Lack> {
        let followed = relation.followed.iter().find(|followed| followed.table == at)?;
        let is_read = |columns: &&Vec<usize>| columns.iter().all(|&at| relation.columns[at].is_always_read());
        if !followed.key.iter().chain(followed.indexes.iter().map(|(_, here)| here)).any(|key| is_read(&key))
        {
            return Some(lack(
                "its key has an expression, or a type or character set that is not read from the log",
            ));
        }
        // A lesser image names a row by its primary key alone.
        let mut primary =
            watched.table.indexes.iter().filter(|index| index.primary).flat_map(|index| &index.columns);
        let image = self.logging.get("binlog_row_image");
        (!image.starts_with("FULL") && !primary.all(|at| watched.columns.contains(at))).then(|| {
            let problem = format!("binlog_row_image is {image}, and its primary key is not compared");
            self.setting(problem, "binlog_row_image", "FULL")
        })
    }

    fn cascaded(&self, at: usize) -> Option<Lack> {
        let reaches = |parent: &&Relation| {
            let mut effects =
                parent.cascades.iter().flat_map(|cascade| [&cascade.on_delete, &cascade.on_update]);
            effects.any(|effect| effect.tables.contains(&at))
        };
        let parent =
            self.relations.all.iter().find(reaches).filter(|_| !self.logging.shows_all_cascades())?;
        Some(lack(format!(
            "a change to {} can cascade to rows that the log does not name",
            shown(&parent.name)
        )))
    }

    fn setting(&self, problem: String, name: &str, value: &str) -> Lack {
        let persists = self.connection.facts.is_at_least(Flavour::MySql, [8, 0, 0]);
        let (scope, keep) =
            if persists { ("PERSIST", "") } else { ("GLOBAL", "put it in the option file too, and ") };
        Lack {
            problem,
            statement: Some(format!("SET {scope} {name} = '{value}'")),
            then: Some(format!("{keep}have the writers connect again")),
        }
    }
}

fn shown(name: &TableName) -> String {
    format!("{}.{}", name.schema, name.name)
}
