//! Fences between the nodes of a Galera cluster or a replication group, which all apply one sequence of writes.

use rowproof_model::{Coverage, Fence, Result, Side, Table, Upstream};
use rowproof_sql::topology::mysql::{Cluster, Server};

use super::{ANOTHER_SERVER, SEPARATOR, rows};
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::error::malformed;
use crate::query::{ask_all, ask_one};

const GALERA: &str = "galera ";
const GROUP: &str = "group ";

pub fn is_ours(native: &str) -> bool {
    native.starts_with(GALERA) || native.starts_with(GROUP)
}

fn find(connection: &mut MySqlConnection) -> Result<Option<Cluster>> {
    Ok(Server::read(&mut |sql| rows(connection, sql))?.cluster())
}

fn name(cluster: &Cluster) -> String {
    format!("{}{}", if cluster.is_galera { GALERA } else { GROUP }, cluster.id)
}

pub fn upstream(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Option<Upstream>> {
    let names = tables.iter().map(|table| qualified(&table.name));
    Ok(find(connection)?.map(|cluster| Upstream {
        description: cluster.description().to_owned(),
        read_only: false,
        stopped: None,
        tables: vec![Coverage::Peer; tables.len()],
        native: Vec::from_iter([name(&cluster)].into_iter().chain(names)).join(SEPARATOR),
    }))
}

pub fn fences(
    connection: &mut MySqlConnection,
    native: &str,
    tables: &[&Table],
) -> Result<Vec<Result<Fence, String>>> {
    let (own, mut theirs) = (find(connection)?.as_ref().map(name), native.split(SEPARATOR));
    let shared = own.filter(|own| theirs.next() == Some(own));
    let fence = |(table, copy): (&&Table, &str)| match &shared {
        Some(native) if qualified(&table.name) == copy => {
            Ok(Fence { witness: Side::Target, native: native.clone() })
        }
        _ => Err(ANOTHER_SERVER.to_owned()),
    };
    Ok(tables.iter().zip(theirs.chain(std::iter::repeat(""))).map(fence).collect())
}

fn last_committed(connection: &mut MySqlConnection) -> Result<Option<u64>> {
    Ok(ask_one(&mut connection.wire, "SHOW GLOBAL STATUS LIKE 'wsrep_last_committed'")?.number(1))
}

pub fn position(connection: &mut MySqlConnection, native: &str) -> Result<String> {
    if let Some(group) = native.strip_prefix(GROUP) {
        let executed = ask_one(&mut connection.wire, "SELECT @@global.gtid_executed")?;
        // What a member wrote before it joined, or outside the group, never arrives.
        let mut sets = executed.text(0).split(',').map(str::trim);
        return Ok(sets.find(|set| set.starts_with(group)).unwrap_or_default().to_owned());
    }
    // A write can be visible just before it is counted. A causal read waits for all that the cluster has ordered.
    let causal = [
        "SET @rowproof_wait = @@wsrep_sync_wait, wsrep_sync_wait = 1",
        "SELECT 1",
        "SET wsrep_sync_wait = @rowproof_wait",
    ];
    ask_all(&mut connection.wire, causal)?.into_iter().try_for_each(|answer| answer.map(drop))?;
    Ok(last_committed(connection)?.ok_or_else(|| malformed("a position"))?.to_string())
}

pub fn has_applied(connection: &mut MySqlConnection, native: &str, position: &str) -> Result<bool> {
    if native.starts_with(GROUP) {
        let set = quoted(position);
        let sql = format!("SELECT GTID_SUBSET({set}, @@global.gtid_executed)");
        return Ok(ask_one(&mut connection.wire, &sql)?.text(0) == "1");
    }
    let wanted: u64 = position.parse().map_err(|_| malformed("a position"))?;
    Ok(last_committed(connection)?.is_some_and(|last| last >= wanted))
}
