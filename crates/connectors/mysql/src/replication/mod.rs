//! How far a replica has come in its source's binary log.
//!
//! A position is a file and an offset, with or without GTIDs: a transaction is in the file before it is visible, but
//! joins MySQL's `gtid_executed` only afterwards, and two sources can share a MariaDB domain.

mod channel;
mod cluster;
mod logging;
mod position;
mod source;

use std::time::Duration;

use rowproof_model::{
    Error, ErrorKind, Feed, Fence, Inflow, Positions, Replication, Result, Role, Table, Upstream,
};
use rowproof_sql::topology;

pub(super) use self::logging::{LogSetting, TO_SET_LOG, log_setting};
use self::position::Position;
use super::connection::MySqlConnection;
use super::error::{PRIVILEGE_NEEDED, malformed};
use super::query::{Record, attempt};
use super::session::{Facts, Flavour};

const PREFIX: &str = "mysql";
const ANOTHER_SERVER: &str = "it follows another server";

/// Between the fields of a channel's identity, or of a cluster's `native`. No name can hold it.
const SEPARATOR: &str = "\0";

impl Replication for MySqlConnection {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        topology::mysql::role(&mut |sql| rows(self, sql), tables)
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        topology::mysql::feeds(&mut |sql| rows(self, sql), inflow, tables)
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        let mut all = match channel::all(self)? {
            Some(channels) => channels.iter().map(|channel| channel.upstream(&self.facts, tables)).collect(),
            None => channel::unread(self, tables),
        }?;
        all.extend(cluster::upstream(self, tables)?);
        Ok(all)
    }
}

impl Positions for MySqlConnection {
    fn fences(&mut self, upstream: &Upstream, tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        let find = if cluster::is_ours(&upstream.native) { cluster::fences } else { source::fences };
        find(self, &upstream.native, tables)
    }

    fn position(&mut self, fence: &Fence) -> Result<String> {
        if cluster::is_ours(&fence.native) {
            return cluster::position(self, &fence.native);
        }
        let log = source::log(self)?.map_err(|reason| Error::new(reason).with_help("run again"))?;
        topology::native(&log.position)
    }

    fn has_applied(&mut self, fence: &Fence, position: &str) -> Result<bool> {
        if cluster::is_ours(&fence.native) {
            return cluster::has_applied(self, &fence.native, position);
        }
        let position: Position = topology::from_native(position).ok_or_else(|| malformed("a position"))?;
        let channels = channel::all(self)?.unwrap_or_default();
        match channels.iter().find(|channel| channel.identity() == fence.native) {
            Some(channel) => channel.has_applied(self, &position),
            None => Ok(false),
        }
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        Ok(channel::all(self)?.unwrap_or_default().iter().filter_map(channel::Channel::lag).max())
    }
}

/// As `topology::Ask`.
pub(crate) fn rows(connection: &mut MySqlConnection, statement: &str) -> Result<Option<Vec<Record>>> {
    match attempt(&mut connection.wire, statement)?.map_err(Error::from) {
        Err(error) if error.kind() == ErrorKind::Other => Ok(None),
        answer => answer.map(Some),
    }
}

/// `None` if this user lacks a privilege.
fn if_allowed(connection: &mut MySqlConnection, statement: &str) -> Result<Option<Vec<Record>>> {
    match attempt(&mut connection.wire, statement)? {
        Err(refusal) if refusal.code == PRIVILEGE_NEEDED => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

/// The reason to give when a privilege is missing. MariaDB 10.5 split REPLICATION CLIENT in two.
fn lacking(facts: &Facts, on_mariadb: &str, side: &str) -> String {
    let privilege =
        if facts.is_at_least(Flavour::MariaDb, [10, 5, 0]) { on_mariadb } else { "REPLICATION CLIENT" };
    format!("this user lacks the {privilege} privilege on the {side}")
}
