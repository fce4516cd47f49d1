//! The source's part: where its log ends, and whether a replica's channel reads that very log.

use std::cmp::Ordering;

use rowproof_model::{Fence, Result, Side, Table, TableName};
use rowproof_sql::topology::{filters, from_native};
use serde::{Deserialize, Serialize};

use super::position::{Coordinates, Position, gtids};
use super::{ANOTHER_SERVER, PREFIX, if_allowed, lacking};
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::query::{Record, ask_one, attempt};
use crate::session::Flavour;

/// SHOW BINLOG EVENTS found no event at the offset, or no such file.
const NO_EVENT: u16 = 1220;

const NOT_YET_CONNECTED: &str = "it has yet to connect to its source, and so cannot name it";

pub struct Log {
    pub position: Position,
    status: Record,
}

/// What a channel says of itself. It reaches the source in `Upstream::native`.
#[derive(Serialize, Deserialize)]
pub struct Replica {
    pub identity: String,
    pub source_uuid: String,
    pub source_id: String,
    pub applied_gtids: String,
    pub is_connected: bool,
    pub read: Coordinates,
    pub rewrites: String,
    pub folds_names: bool,
    pub tables: Vec<String>,
}

impl Replica {
    /// Pointing a channel at a new address clears the source's id and UUID, until it connects there.
    fn knows_its_source(&self) -> bool {
        self.source_id != "0" || !self.source_uuid.is_empty()
    }

    /// Whether the source's table arrives as one of those that are compared.
    fn receives(&self, TableName { schema, name }: &TableName) -> bool {
        let schema = filters::rewritten(&self.rewrites, schema).to_owned();
        let name = qualified(&TableName { schema, name: name.clone() });
        self.tables.contains(&if self.folds_names { name.to_lowercase() } else { name })
    }
}

/// The end of the binary log, or why it cannot be read.
pub fn log(connection: &mut MySqlConnection) -> Result<Result<Log, String>> {
    let statement = connection.facts.log_status();
    let Some(mut records) = if_allowed(connection, statement)? else {
        return Ok(Err(lacking(&connection.facts, "BINLOG MONITOR", "source")));
    };
    let Some(status) = records.pop() else { return Ok(Err("the source keeps no binary log".to_owned())) };
    let gtids = match connection.facts.flavour {
        Flavour::MariaDb => value(connection, "SELECT @@gtid_binlog_pos")?,
        Flavour::MySql => String::new(),
    };
    let coordinates =
        Coordinates { file: status.text(0).to_owned(), offset: status.number(1).unwrap_or(u64::MAX) };
    Ok(Ok(Log { position: Position { coordinates, gtids }, status }))
}

pub fn fences(
    connection: &mut MySqlConnection,
    native: &str,
    tables: &[&Table],
) -> Result<Vec<Result<Fence, String>>> {
    let none = |reason: &str| Ok(vec![Err(reason.to_owned()); tables.len()]);
    let replica = native.strip_prefix(PREFIX).and_then(from_native::<Replica>);
    let Some(replica) = replica else { return none(ANOTHER_SERVER) };
    if !is_named(connection, &replica)? {
        return none(if replica.knows_its_source() { ANOTHER_SERVER } else { NOT_YET_CONNECTED });
    }
    let log = match log(connection)? {
        Ok(log) => log,
        Err(reason) => return none(&reason),
    };
    if !reads_this_log(connection, &replica, &log.position.coordinates)? {
        return none("it follows another server with the same id, or a log that was reset since");
    }
    // A MySQL replica that is still connecting knows its source's id, but has yet to learn its UUID.
    let mut identity = replica.identity.clone();
    if connection.facts.flavour == Flavour::MySql && replica.source_uuid.is_empty() {
        identity += &value(connection, "SELECT @@server_uuid")?;
    }
    let databases = [log.status.text(2), log.status.text(3)];
    let fence = |table: &&Table| {
        if !filters::passes_database(connection.facts.folds_names, databases, &table.name.schema) {
            Err("the source's binary log leaves out its database".to_owned())
        } else if !replica.receives(&table.name) {
            Err("it carries the source's table to a table of another name".to_owned())
        } else {
            Ok(Fence { witness: Side::Target, native: identity.clone() })
        }
    };
    Ok(tables.iter().map(fence).collect())
}

/// Whether the replica calls its source by this server's UUID or id.
fn is_named(connection: &mut MySqlConnection, replica: &Replica) -> Result<bool> {
    if connection.facts.flavour == Flavour::MySql && !replica.source_uuid.is_empty() {
        return Ok(value(connection, "SELECT @@server_uuid")? == replica.source_uuid);
    }
    let id = value(connection, "SELECT @@server_id")?;
    // MariaDB forgets the id when it restarts, until it connects again.
    Ok(match replica.source_id.as_str() {
        "0" => gtids(&replica.applied_gtids)?.iter().any(|gtid| gtid.server.to_string() == id),
        named => named == id,
    })
}

/// Many servers have the id 1. What a replica of this one has read ends within this log, between two events.
fn reads_this_log(connection: &mut MySqlConnection, replica: &Replica, end: &Coordinates) -> Result<bool> {
    let order = replica.read.compare(end);
    if replica.read.file.is_empty() || !replica.is_connected {
        return Ok(replica.read.file.is_empty() || order.is_some_and(Ordering::is_le));
    }
    if connection.facts.flavour == Flavour::MySql {
        return Ok(order.is_some_and(Ordering::is_le));
    }
    let feeds = ask_one(&mut connection.wire, "SHOW GLOBAL STATUS LIKE 'Slaves_connected'")?;
    if feeds.text(1) == "0" || order != Some(Ordering::Less) {
        return Ok(order == Some(Ordering::Equal));
    }
    let file = quoted(&replica.read.file);
    let event = attempt(
        &mut connection.wire,
        &format!("SHOW BINLOG EVENTS IN {file} FROM {} LIMIT 1", replica.read.offset),
    )?;
    Ok(!event.is_err_and(|refusal| refusal.code == NO_EVENT))
}

fn value(connection: &mut MySqlConnection, sql: &str) -> Result<String> {
    Ok(ask_one(&mut connection.wire, sql)?.text(0).to_owned())
}
