//! One of a replica's connections to a source, as the replica reports it.

use std::cmp::Ordering;
use std::time::Duration;

use rowproof_model::{Coverage, InflowKind, Result, Table, TableKind, Upstream};
use rowproof_sql::topology::{self, filters};

use super::position::{Coordinates, Position, gtids};
use super::source::Replica;
use super::{PREFIX, SEPARATOR, if_allowed, lacking, rows};
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::query::{Record, ask_one};
use crate::session::{Facts, Flavour};

pub struct Channel(Record);

/// `None` if this user may not see them.
pub fn all(connection: &mut MySqlConnection) -> Result<Option<Vec<Channel>>> {
    let statement = match connection.facts.flavour {
        Flavour::MariaDb => "SHOW ALL SLAVES STATUS",
        Flavour::MySql if connection.facts.is_at_least(Flavour::MySql, [8, 0, 22]) => "SHOW REPLICA STATUS",
        Flavour::MySql => "SHOW SLAVE STATUS",
    };
    Ok(if_allowed(connection, statement)?.map(|records| records.into_iter().map(Channel).collect()))
}

/// What a user without the privilege can tell.
pub fn unread(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Vec<Upstream>> {
    let reason = lacking(&connection.facts, "SLAVE MONITOR", "target");
    let role = topology::mysql::role(&mut |sql| rows(connection, sql), tables)?;
    let channels = role.inflows.into_iter().filter(|inflow| inflow.kind != InflowKind::Peer);
    Ok(channels.map(|inflow| topology::unfenced(inflow, tables, &reason)).collect())
}

impl Channel {
    fn field(&self, name: &str) -> &str {
        self.0.field(name)
    }

    /// Changes if the channel is pointed at another source.
    pub fn identity(&self) -> String {
        [
            topology::mysql::channel_name(&self.0),
            self.field("Master_Host"),
            self.field("Master_Port"),
            self.field("Master_UUID"),
        ]
        .join(SEPARATOR)
    }

    fn coordinates(&self, file: &str, offset: &str) -> Coordinates {
        Coordinates { file: self.field(file).to_owned(), offset: self.field(offset).parse().unwrap_or(0) }
    }

    pub fn lag(&self) -> Option<Duration> {
        self.field("Seconds_Behind_Master").parse().ok().map(Duration::from_secs)
    }

    /// An error's message may quote a row, so only its number is given.
    fn stopped(&self) -> Option<String> {
        let (what, error) = match (self.field("Slave_SQL_Running"), self.field("Slave_IO_Running")) {
            ("No", _) => ("the replica's SQL thread is not running", self.field("Last_SQL_Errno")),
            (_, "No") => ("the replica's I/O thread is not running", self.field("Last_IO_Errno")),
            (_, "Connecting") => ("the replica is not connected to its source", self.field("Last_IO_Errno")),
            _ => return None,
        };
        Some(if matches!(error, "" | "0") { what.to_owned() } else { format!("{what} (error {error})") })
    }

    fn coverage(&self, facts: &Facts, table: &Table) -> Coverage {
        let unfenced = |reason: &str| Coverage::Unfenced(reason.to_owned());
        let origins =
            ["Replicate_Ignore_Server_Ids", "Replicate_Do_Domain_Ids", "Replicate_Ignore_Domain_Ids"];
        if table.kind == TableKind::View {
            unfenced("it is a view")
        } else if !filters::passes_table(facts.folds_names, &self.0, &table.name) {
            Coverage::Outside
        } else if !filters::passes_database(
            facts.folds_names,
            filters::databases(&self.0),
            &table.name.schema,
        ) {
            // Not outside: a logged statement is filtered by its default database, whichever it writes.
            unfenced("a replication filter leaves out its database")
        } else if origins.iter().any(|name| !self.field(name).is_empty()) {
            unfenced("a replication filter leaves out some servers or domains")
        } else {
            Coverage::Fenced
        }
    }

    pub fn upstream(&self, facts: &Facts, tables: &[&Table]) -> Result<Upstream> {
        let replica = Replica {
            identity: self.identity(),
            source_uuid: self.field("Master_UUID").to_owned(),
            source_id: self.field("Master_Server_Id").to_owned(),
            applied_gtids: self.field("Gtid_Slave_Pos").to_owned(),
            is_connected: self.field("Slave_IO_Running") == "Yes",
            read: self.coordinates("Master_Log_File", "Read_Master_Log_Pos"),
            rewrites: self.field("Replicate_Rewrite_DB").to_owned(),
            folds_names: facts.folds_names,
            tables: tables.iter().map(|table| facts.fold(&qualified(&table.name))).collect(),
        };
        Ok(Upstream {
            description: topology::mysql::description(&self.0),
            read_only: false,
            stopped: self.stopped(),
            tables: tables.iter().map(|table| self.coverage(facts, table)).collect(),
            native: format!("{PREFIX}{}", topology::native(&replica)?),
        })
    }

    /// MySQL's executed position is a low-water mark. MariaDB's is the furthest that any worker has come, and its
    /// workers keep order only within a domain, so there each domain must have arrived as well.
    pub fn has_applied(&self, connection: &mut MySqlConnection, position: &Position) -> Result<bool> {
        let executed = self.coordinates("Relay_Master_Log_File", "Exec_Master_Log_Pos");
        if !executed.compare(&position.coordinates).is_some_and(Ordering::is_ge) {
            return Ok(false);
        }
        if connection.facts.flavour == Flavour::MySql {
            return Ok(true);
        }
        let state = ask_one(&mut connection.wire, "SELECT @@slave_parallel_threads, @@gtid_slave_pos")?;
        let (wanted, applied) = (gtids(&position.gtids)?, gtids(state.text(1))?);
        let mut domains = wanted.iter().chain(&applied).map(|gtid| gtid.domain);
        let has_one_domain = domains.next().is_none_or(|first| domains.all(|domain| domain == first));
        let is_in_order = state.text(0) == "0" || has_one_domain && self.field("Slave_SQL_Running") == "Yes";
        Ok(is_in_order
            || wanted.iter().all(|wanted| {
                applied.iter().any(|gtid| gtid.domain == wanted.domain && gtid.sequence >= wanted.sequence)
            }))
    }
}
