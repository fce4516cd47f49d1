//! How a session that writes, or a script, is kept out of the binary log or apart in it.

use rowproof_model::{Logging, Result};

use super::if_allowed;
use super::position::gtids;
use crate::connection::MySqlConnection;
use crate::query::{ask_one, attempt};
use crate::session::Flavour;

/// A statement, and what to say if the server refuses it for want of a privilege.
pub struct LogSetting {
    pub statement: &'static str,
    pub purpose: &'static str,
    pub privilege: &'static str,
}

pub const TO_SET_LOG: &str =
    "BINLOG ADMIN on MariaDB, SESSION_VARIABLES_ADMIN on MySQL, or SUPER on older releases";

/// Aurora MySQL 2 grants nobody the privilege to set `sql_log_bin`, and has a procedure that does.
const HAS_PROCEDURE: &str = "SELECT 1 FROM information_schema.routines
    WHERE routine_schema = 'mysql' AND routine_name = 'rds_disable_session_binlog'";

pub fn log_setting(connection: &mut MySqlConnection, logging: Logging) -> Result<Option<LogSetting>> {
    if logging == Logging::Usual || ask_one(&mut connection.wire, "SELECT @@log_bin")?.text(0) == "0" {
        return Ok(None);
    }
    if logging == Logging::Apart {
        // Domains from the top down are the least likely to be in use, and each server gets its own.
        return Ok(needs_own_domain(connection)?.then_some(LogSetting {
            statement: "SET gtid_domain_id = 4294967295 - @@server_id",
            purpose: "log the writes apart from those that the server replicates",
            privilege: "BINLOG REPLAY, or SUPER on older releases",
        }));
    }
    let is_managed = if_allowed(connection, "SET sql_log_bin = @@sql_log_bin")?.is_none()
        && attempt(&mut connection.wire, HAS_PROCEDURE)?.is_ok_and(|found| !found.is_empty());
    Ok(Some(LogSetting {
        statement: if is_managed { "CALL mysql.rds_disable_session_binlog()" } else { "SET sql_log_bin = 0" },
        purpose: "keep the writes out of the replica's binary log",
        privilege: TO_SET_LOG,
    }))
}

/// MariaDB numbers a domain's transactions in one sequence. A write in a domain that the server also receives takes
/// the number of the next to arrive. That halts replication under `gtid_strict_mode`, and is worth avoiding anyway.
fn needs_own_domain(connection: &mut MySqlConnection) -> Result<bool> {
    if connection.facts.flavour != Flavour::MariaDb {
        return Ok(false);
    }
    let sql = "SELECT @@gtid_domain_id, @@gtid_slave_pos, @@gtid_binlog_pos, @@gtid_strict_mode";
    let state = ask_one(&mut connection.wire, sql)?;
    let last = |list: &str| -> Result<Option<u64>> {
        Ok(gtids(list)?.iter().find(|gtid| Some(gtid.domain) == state.number(0)).map(|gtid| gtid.sequence))
    };
    // A server that has logged beyond what it received has taken the domain over.
    let (received, logged) = (last(state.text(1))?, last(state.text(2))?);
    if received.is_none() || logged > received {
        return Ok(false);
    }
    Ok(state.text(3) != "0" || if_allowed(connection, "SET gtid_domain_id = @@gtid_domain_id")?.is_some())
}
