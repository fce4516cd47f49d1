//! SQL for the mariadb and mysql clients, which stop at the first error when they read a file.

use rowproof_model::{Column, Edit, Edited, Result, Script, Sequence, Table, TableName, Value, WriteOptions};
use rowproof_sql::edit::{guarded, terminated};
use rowproof_sql::guard::{self, Guard};
use serde::{Deserialize, Serialize};

use super::create::Types;
use super::dialect::MySqlWriteDialect;
use super::objection::objection;
use super::{check_triggers, sequences};
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::query::{ask, ask_one};
use crate::replication::log_setting;
use crate::session::{Facts, Flavour};

pub(super) const BEGIN: &str = "START TRANSACTION";
pub(super) const COMMIT: &str = "COMMIT AND NO CHAIN NO RELEASE";

/// Strict, but without NO_ZERO_DATE and NO_ZERO_IN_DATE: any date that a table can hold can be copied. `||` in a
/// filter means what it does to a session that reads.
const SQL_MODE: &str =
    "STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,PIPES_AS_CONCAT";

/// What every write depends on. A transaction that a deadlock has ended must not be followed by statements that
/// commit themselves, so autocommit is off.
pub(super) fn settings(facts: &Facts, options: &WriteOptions) -> Vec<String> {
    let seconds = options.lock_timeout.as_millis().div_ceil(1000).clamp(1, 31_536_000);
    let mut settings = vec![
        "SET NAMES utf8mb4".to_owned(),
        format!("SET sql_mode = '{SQL_MODE}'"),
        "SET time_zone = '+00:00', autocommit = 0, foreign_key_checks = 1, unique_checks = 1".to_owned(),
        "SET sql_safe_updates = 0, sql_auto_is_null = 0, sql_big_selects = 1".to_owned(),
        format!("SET innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"),
    ];
    if facts.is_at_least(Flavour::MariaDb, [10, 2, 1]) {
        settings.push("SET check_constraint_checks = 1".to_owned());
    }
    settings
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MySqlScript {
    dialect: MySqlWriteDialect,
    types: Types,
    options: WriteOptions,
    settings: Vec<String>,
    fresh_statistics: Option<String>,
    guard: Guard,
}

impl MySqlScript {
    pub(super) fn new(connection: &mut MySqlConnection, options: &WriteOptions) -> Result<MySqlScript> {
        let log = log_setting(connection, options.logging)?;
        let collations = ask(&mut connection.wire, "SHOW COLLATION")?;
        let marks = if connection.facts.flavour == Flavour::MySql { &guard::MYSQL } else { &guard::MARIADB };
        let guard =
            Guard::read(marks, "", quoted, |sql| Ok(ask_one(&mut connection.wire, sql)?.into_texts()))?;
        let facts = &connection.facts;
        let mut settings = settings(facts, options);
        if let Some(log) = log {
            settings.insert(0, log.statement.to_owned());
        }
        Ok(MySqlScript {
            dialect: MySqlWriteDialect::of(facts),
            types: Types::new(facts, collations.iter().map(|record| record.text(0).to_owned()).collect()),
            options: *options,
            settings,
            fresh_statistics: sequences::fresh_statistics(facts).map(str::to_owned),
            guard,
        })
    }
}

impl Script for MySqlScript {
    rowproof_sql::shared_script_methods!(crate::CONNECTOR, |script| &script.dialect);

    fn objection(&self, column: &Column, value: Value<'_>) -> Option<String> {
        objection(column, value, self.dialect.last_instant)
    }

    fn header(&self) -> String {
        self.guard.header(&terminated(&self.settings))
    }

    fn begin(&self, _tables: &[Edited<'_>]) -> String {
        terminated([BEGIN])
    }

    fn edit(&self, edited: Edited<'_>, edit: &Edit) -> Result<String> {
        check_triggers(&self.options, edited.constraints)?;
        Ok(terminated([guarded(&self.dialect, edited, edit, self.guard.condition())?]))
    }

    fn commit(&self, _tables: &[Edited<'_>]) -> String {
        terminated([COMMIT])
    }

    fn advance(&self, table: &Table, sequence: &Sequence, last: i128) -> String {
        terminated(&self.fresh_statistics)
            + &terminated(sequences::advance(&table.name, sequence, last, self.guard.condition()))
    }

    fn create_table(&self, name: &TableName, like: &Table, key: &[usize]) -> Result<String> {
        Ok(terminated([self.types.create_table(&self.dialect, name, like, key)?]))
    }

    fn create_schema(&self, name: &str) -> Result<String> {
        Err(rowproof_sql::create::no_schema(name))
    }

    fn folded(&self, name: &str) -> String {
        name.to_owned()
    }
}
