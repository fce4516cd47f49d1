//! MySQL and MariaDB: channels, Galera and Group Replication, and Aurora's readers.

use rowproof_model::{Feed, Followers, Inflow, InflowKind, OwnLog, Result, Role, Table, TableName};
use serde::{Deserialize, Serialize};

use super::{Ask, Tables, filters, finds, from_native, is_derived, native, perhaps, value};
use crate::Record;

/// Each server has only some of these.
const SETTINGS: [&str; 2] = [
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_id', 'server_uuid', 'port', 'report_port', \
     'log_bin', 'gtid_mode', 'read_only', 'innodb_read_only', 'lower_case_table_names', 'aurora_server_id', \
     'group_replication_group_name')",
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Slave_running', 'Slaves_running', 'Slave_heartbeat_period', \
     'Slave_connections', 'Slaves_connected', 'wsrep_cluster_size', 'wsrep_cluster_state_uuid')",
];

const ASK_THE_PRIMARY: &str = "give the address of the primary that the source follows, in its place";

#[derive(Serialize, Deserialize)]
enum Native {
    Channel(Box<Channel>),
    Cluster { id: String, tables: Tables },
    AuroraReader { id: String, tables: Tables },
}

/// What a replica knows of the server that it follows.
#[derive(Default, Serialize, Deserialize)]
struct Channel {
    tables: Tables,
    rewrites: String,
    /// Whether this user may not see the channel, so that the sender's fields are empty.
    is_hidden: bool,
    is_connected: bool,
    /// `0` until the replica has connected, and on MariaDB again after a restart.
    sender_id: String,
    sender_uuid: String,
    sender_port: String,
    /// The GTIDs that it has applied. Each names the server on which it was first written.
    applied: String,
    /// How the sender lists this replica.
    own_id: String,
    own_port: String,
}

/// A Galera cluster or a replication group.
pub struct Cluster {
    pub is_galera: bool,
    pub id: String,
}

impl Cluster {
    pub fn description(&self) -> &'static str {
        if self.is_galera { "a node of a Galera cluster" } else { "a member of a replication group" }
    }
}

pub struct Server(Record);

impl Server {
    pub fn read(ask: &mut Ask<'_>) -> Result<Server> {
        let mut all: (Vec<String>, Vec<Option<String>>) = Default::default();
        for sql in SETTINGS {
            all.extend(ask(sql)?.iter().flatten().map(|row| (row.text(0).into(), Some(row.text(1).into()))));
        }
        Ok(Server(Record { names: all.0.into(), values: all.1 }))
    }

    fn get(&self, name: &str) -> &str {
        self.0.field(name)
    }

    fn is_on(&self, name: &str) -> bool {
        !matches!(self.get(name), "" | "OFF" | "0" | "0.000")
    }

    fn is_mariadb(&self) -> bool {
        self.get("version").contains("MariaDB")
    }

    /// A member that has left its group still counts: it will be given the group's writes when it returns.
    pub fn cluster(&self) -> Option<Cluster> {
        let is_galera = self.is_on("wsrep_cluster_size");
        let id =
            self.get(if is_galera { "wsrep_cluster_state_uuid" } else { "group_replication_group_name" });
        (!id.is_empty()).then(|| Cluster { is_galera, id: id.to_lowercase() })
    }

    fn applied(&self, ask: &mut Ask<'_>) -> Result<String> {
        let sql = if self.is_mariadb() { "SELECT @@gtid_slave_pos" } else { "SELECT @@global.gtid_executed" };
        Ok(value(ask, sql)?.unwrap_or_default())
    }

    /// Whether any of `gtids` was first written here. Many servers have the id 1, so on MariaDB its number must
    /// also be one that this server has reached.
    fn wrote_any(&self, ask: &mut Ask<'_>, gtids: &str) -> Result<bool> {
        if !self.is_mariadb() {
            return Ok(self.is_on("server_uuid") && gtids.contains(self.get("server_uuid")));
        }
        let logged = value(ask, "SELECT @@gtid_binlog_state")?.unwrap_or_default();
        let own = |list: &str| -> Vec<(String, u64)> {
            let parse = |gtid: &str| {
                let (origin, number) = gtid.trim().rsplit_once('-')?;
                let is_own = origin.split_once('-')?.1 == self.get("server_id");
                Some((origin.to_owned(), number.parse().ok().filter(|_| is_own)?))
            };
            list.split(',').filter_map(parse).collect()
        };
        let reached = own(&logged);
        Ok(own(gtids).iter().any(|gtid| reached.iter().any(|last| last.0 == gtid.0 && last.1 >= gtid.1)))
    }

    fn takes_writes(&self, ask: &mut Ask<'_>) -> Result<bool> {
        if self.is_on("read_only") {
            return Ok(false);
        }
        let sql =
            if self.is_mariadb() { "SELECT @@gtid_binlog_pos" } else { "SELECT @@global.gtid_executed" };
        let last = value(ask, sql)?.unwrap_or_default();
        // Without GTIDs there is no telling, and no harm in logging a write.
        Ok(self.get("gtid_mode") == "OFF" || self.wrote_any(ask, &last)?)
    }

    /// MariaDB also counts the replicas that have connected since it started, and are away now.
    fn has_readers(&self, ask: &mut Ask<'_>) -> Result<Result<bool, String>> {
        if self.cluster().is_some() || self.is_on("Slave_connections") || self.is_on("Slaves_connected") {
            return Ok(Ok(true));
        }
        if self.is_mariadb() {
            return Ok(Ok(false));
        }
        // Without PROCESS the list of sessions is cut short in silence, but InnoDB's tables are refused.
        if ask("SELECT 1 FROM information_schema.innodb_metrics LIMIT 1")?.is_some() {
            let sending = "SELECT 1 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
            return finds(ask, sending).map(Ok);
        }
        Ok(replicas(ask)?
            .map(|all| !all.is_empty())
            .ok_or_else(|| "GRANT PROCESS to the target's user".into()))
    }

    /// What a user who may not see the channels can tell. A position that is left in `gtid_slave_pos` is no sign
    /// of one, but MariaDB shows a heartbeat period only if its default channel has been set up since it started.
    fn hidden_channel(&self, ask: &mut Ask<'_>) -> Result<Option<InflowKind>> {
        let others = "SELECT 1 FROM DUAL \
            WHERE GTID_SUBTRACT(@@global.gtid_executed, CONCAT(@@server_uuid, ':1-9223372036854775806')) <> ''";
        let listed = "SELECT 1 FROM performance_schema.replication_connection_configuration WHERE host <> ''";
        Ok(if self.is_on("Slave_running") || self.is_on("Slaves_running") {
            Some(InflowKind::Stream)
        } else if self.is_mariadb() {
            self.is_on("Slave_heartbeat_period").then_some(InflowKind::Stopped)
        } else {
            let shows = self.cluster().is_none() && (finds(ask, others)? || finds(ask, listed)?);
            shows.then_some(InflowKind::Stream)
        })
    }
}

/// The rows of the first statement that the server accepts.
fn first_accepted(ask: &mut Ask<'_>, statements: &[&str]) -> Result<Option<Vec<Record>>> {
    statements.iter().find_map(|sql| ask(sql).transpose()).transpose()
}

/// `None` if this user may not see them.
pub fn channels(ask: &mut Ask<'_>) -> Result<Option<Vec<Record>>> {
    first_accepted(ask, &["SHOW ALL SLAVES STATUS", "SHOW REPLICA STATUS", "SHOW SLAVE STATUS"])
}

/// Those that are connected now. `None` if this user may not see them.
fn replicas(ask: &mut Ask<'_>) -> Result<Option<Vec<Record>>> {
    first_accepted(ask, &["SHOW SLAVE HOSTS", "SHOW REPLICAS"])
}

pub fn channel_name(channel: &Record) -> &str {
    match channel.field("Connection_name") {
        "" => channel.field("Channel_Name"),
        name => name,
    }
}

pub fn description(channel: &Record) -> String {
    match channel_name(channel) {
        "" => "a replica".to_owned(),
        name => format!("a replica (channel {name})"),
    }
}

/// In lower case, since two servers may differ in whether case matters.
fn folded(schema: &str, name: &str) -> TableName {
    TableName { schema: schema.to_lowercase(), name: name.to_lowercase() }
}

fn folded_tables(tables: &[&Table]) -> Tables {
    let names = tables.iter().map(|table| folded(&table.name.schema, &table.name.name)).collect();
    Tables { names, ..Tables::of(tables) }
}

pub fn role(ask: &mut Ask<'_>, tables: &[&Table]) -> Result<Role> {
    let (server, mut inflows) = (Server::read(ask)?, Vec::new());
    let rows = match channels(ask)? {
        Some(rows) => rows.into_iter().map(|row| (None, row)).collect(),
        None => Vec::from_iter(server.hidden_channel(ask)?.map(|kind| (Some(kind), Record::default()))),
    };
    for (hidden, row) in rows {
        inflows.push(channel(&server, &row, hidden, server.applied(ask)?, tables)?);
    }
    if let Some(cluster) = server.cluster() {
        inflows.push(Inflow {
            description: cluster.description().to_owned(),
            kind: InflowKind::Peer,
            carries: true,
            removal: match cluster.is_galera {
                true => "stop the node, delete its grastate.dat, and start it, so that it takes a full copy",
                false => "take the member out of the group, and CLONE it from a sound one",
            }
            .to_owned(),
            native: native(&Native::Cluster { id: cluster.id, tables: folded_tables(tables) })?,
        });
    }
    if server.is_on("aurora_server_id") && server.is_on("innodb_read_only") {
        let id = server.get("aurora_server_id").to_owned();
        inflows.push(Inflow {
            description: "an Aurora reader".to_owned(),
            kind: InflowKind::Standby,
            carries: true,
            removal: "clone the cluster".to_owned(),
            native: native(&Native::AuroraReader { id, tables: folded_tables(tables) })?,
        });
    }
    let mut log = None;
    if server.is_on("log_bin") && !inflows.is_empty() {
        log = Some(OwnLog { has_readers: server.has_readers(ask)?, takes_writes: server.takes_writes(ask)? });
    }
    Ok(Role { inflows, log, followers: followers(ask, &server)? })
}

fn followers(ask: &mut Ask<'_>, server: &Server) -> Result<Followers> {
    let name = |row: &Record| format!("{} {}", row.field("Server_id"), row.field("Slave_UUID"));
    let seen = match replicas(ask)? {
        Some(rows) => rows.iter().map(name).collect(),
        None => {
            (0..server.get("Slaves_connected").parse().unwrap_or(0_u16)).map(|at| format!("#{at}")).collect()
        }
    };
    let may_be_more = server.is_on("log_bin") || server.cluster().is_some();
    Ok(Followers { protocol: "binary log".to_owned(), seen, may_be_more })
}

/// `hidden` is the kind of a channel that this user may not see, and whose `row` is empty.
fn channel(
    server: &Server,
    row: &Record,
    hidden: Option<InflowKind>,
    applied: String,
    tables: &[&Table],
) -> Result<Inflow> {
    let folds = server.is_on("lower_case_table_names");
    let passing = |table: &&Table| is_derived(table) || filters::passes_table(folds, row, &table.name);
    let tables: Vec<&Table> = tables.iter().copied().filter(passing).collect();
    let is_stopped = row.field("Slave_SQL_Running") == "No" || row.field("Slave_IO_Running") != "Yes";
    let facts = Channel {
        tables: folded_tables(&tables),
        rewrites: row.field("Replicate_Rewrite_DB").to_owned(),
        is_hidden: hidden.is_some(),
        is_connected: row.field("Slave_IO_Running") == "Yes",
        sender_id: row.field("Master_Server_Id").to_owned(),
        sender_uuid: row.field("Master_UUID").to_owned(),
        sender_port: row.field("Master_Port").to_owned(),
        applied,
        own_id: server.get("server_id").to_owned(),
        own_port: server.get("report_port").to_owned(),
    };
    Ok(Inflow {
        description: description(row),
        kind: hidden.unwrap_or(if is_stopped { InflowKind::Stopped } else { InflowKind::Stream }),
        carries: tables.iter().any(|table| {
            is_derived(table) || filters::passes_database(folds, filters::databases(row), &table.name.schema)
        }),
        removal: "remove that channel with RESET REPLICA ALL".to_owned(),
        native: native(&Native::Channel(Box::new(facts)))?,
    })
}

pub fn feeds(ask: &mut Ask<'_>, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
    let Some(facts) = from_native(&inflow.native) else { return Ok(Feed::No) };
    let arrive = |theirs: &Tables, rewrites: &str| {
        let name = |table: &Table| folded(filters::rewritten(rewrites, &table.name.schema), &table.name.name);
        tables.iter().any(|table| is_derived(table) || theirs.include(&name(table)))
    };
    let server = Server::read(ask)?;
    let does = match facts {
        Native::Channel(channel) if arrive(&channel.tables, &channel.rewrites) => {
            return feeds_channel(ask, &server, &channel);
        }
        Native::Cluster { id, tables } if arrive(&tables, "") => {
            server.cluster().is_some_and(|it| it.id == id)
        }
        Native::AuroraReader { id, tables } if arrive(&tables, "") && server.is_on("aurora_server_id") => {
            let members = ask("SELECT server_id FROM information_schema.replica_host_status")?;
            members.is_none_or(|members| members.iter().any(|member| member.text(0) == id))
        }
        _ => false,
    };
    Ok(if does { Feed::Yes } else { Feed::No })
}

/// Only the sender is known to a channel, and only its own replicas to a server. GTIDs span longer chains.
fn feeds_channel(ask: &mut Ask<'_>, server: &Server, channel: &Channel) -> Result<Feed> {
    if !server.is_on("log_bin") && server.cluster().is_none() {
        return Ok(Feed::No);
    }
    let (may_have_readers, replicas) = (server.has_readers(ask)?.unwrap_or(true), replicas(ask)?);
    let lists = |id: &str, port: Option<&str>| {
        let is_it =
            |row: &Record| row.field("Server_id") == id && port.is_none_or(|it| row.field("Port") == it);
        replicas.as_ref().map(|replicas| replicas.iter().any(is_it))
    };
    let has_this_id = channel.sender_uuid.is_empty() && channel.sender_id == server.get("server_id");
    let is_sender = match channel.sender_uuid.as_str() {
        "" if channel.is_connected => {
            has_this_id && may_have_readers && lists(&channel.own_id, Some(&channel.own_port)) != Some(false)
        }
        "" => has_this_id,
        uuid => uuid == server.get("server_uuid"),
    };
    let own_channels = channels(ask)?.unwrap_or_default();
    let is_sibling = own_channels.iter().any(|own| own.field("Master_Server_Id") == channel.sender_id);
    if is_sender || lists(&channel.sender_id, None) == Some(true) {
        return Ok(Feed::Yes);
    }
    let is_leaf = !own_channels.is_empty() && !may_have_readers;
    Ok(if channel.is_connected && (has_this_id && server.cluster().is_none() || is_sibling || is_leaf) {
        Feed::No
    } else if channel.is_hidden && may_have_readers {
        let remedy = "GRANT the source's user SLAVE MONITOR on MariaDB, or REPLICATION CLIENT on MySQL";
        perhaps("this user may not see what it follows", remedy)
    } else if server.wrote_any(ask, &channel.applied)? {
        perhaps("it has applied transactions that were first written there", ASK_THE_PRIMARY)
    } else if channel.sender_id == "0" && channel.sender_port == server.get("port") {
        perhaps(
            "its channel has yet to connect, and so cannot name its sender",
            "START REPLICA on the source",
        )
    } else if server.cluster().is_some() {
        perhaps("its sender may be another node of the same cluster", ASK_THE_PRIMARY)
    } else if replicas.is_none() && may_have_readers {
        let remedy =
            "GRANT the target's user REPLICATION MASTER ADMIN on MariaDB, or REPLICATION SLAVE on MySQL";
        perhaps("this user may not see whether its sender is one of the other side's replicas", remedy)
    } else {
        Feed::No
    })
}
