//! A physical standby, whose replay position is a place in its source's own log.

use rowproof_model::{Coverage, Fence, Result, Side, Table, Upstream};

use super::position::{self, Position};
use super::{ANOTHER_SERVER, first_unmet, if_allowed, rows};
use crate::catalog::Fields;
use crate::client::{Client, garbled};
use crate::literal::string;

pub const PREFIX: &str = "postgres standby ";

/// The receiver's timeline is hidden from most users, and the control file's may be an earlier one.
const FACTS: &str = "SELECT json_build_object(
    'system', (SELECT system_identifier::text FROM pg_control_system()),
    'database', (SELECT oid FROM pg_database WHERE datname = current_database()),
    'timeline', greatest((SELECT timeline_id FROM pg_control_checkpoint()),
        (SELECT min_recovery_end_timeline FROM pg_control_recovery()),
        (SELECT received_tli FROM pg_stat_wal_receiver)),
    'replayed', pg_last_wal_replay_lsn() - '0/0',
    'streams', EXISTS (SELECT FROM pg_stat_wal_receiver) AND pg_last_wal_receive_lsn() IS NOT NULL)";

/// A standby that restores its log from an archive needs no receiver.
const STOPPED: &str = "SELECT CASE WHEN pg_is_wal_replay_paused() THEN 'the standby''s replay is paused'
    WHEN NOT EXISTS (SELECT FROM pg_stat_wal_receiver) AND current_setting('restore_command', true) = ''
        THEN 'the standby is not connected to its source' END";

/// Foreign tables, whose rows are not in the log.
const FOREIGN: &str =
    "SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'f'";

pub fn upstream(client: &mut Client, tables: &[&Table]) -> Result<Option<Upstream>> {
    if !if_allowed(rows(client, "SELECT WHERE pg_is_in_recovery()"))?.is_ok_and(|found| !found.is_empty()) {
        return Ok(None);
    }
    let facts = match if_allowed(rows(client, FACTS))? {
        Ok(records) => Ok(Fields::of(records.first().ok_or_else(garbled)?).value::<String>()?),
        Err(reason) => Err(reason),
    };
    let foreign = rows(client, FOREIGN)?;
    let stopped = if_allowed(rows(client, STOPPED))?.unwrap_or_default().concat().pop().flatten();
    let coverage = |table: &&Table| match &facts {
        _ if foreign.contains(&vec![Some(table.name.schema.clone()), Some(table.name.name.clone())]) => {
            Coverage::Unfenced("it is a foreign table".to_owned())
        }
        Ok(_) => Coverage::Fenced,
        Err(reason) => Coverage::Unfenced(reason.clone()),
    };
    Ok(Some(Upstream {
        description: "a physical standby".to_owned(),
        read_only: true,
        stopped,
        tables: tables.iter().map(coverage).collect(),
        native: format!("{PREFIX}{}", facts.as_deref().unwrap_or("{}")),
    }))
}

/// A clone shares its original's system identifier. It has another timeline if it was promoted, and otherwise shows
/// by being behind the standby, or by feeding nobody.
pub fn fence(client: &mut Client, facts: &str) -> Result<Result<Fence, String>> {
    let sql = format!(
        "SELECT (SELECT system_identifier::text FROM pg_control_system()) = target->>'system',
            (SELECT oid::text FROM pg_database WHERE datname = current_database()) = target->>'database',
            NOT here.is_standby,
            CASE WHEN NOT here.is_standby THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int
                = (target->>'timeline')::int END,
            (target->>'replayed')::numeric <= here.current AND (NOT (target->>'streams')::bool OR EXISTS (
                SELECT FROM pg_stat_replication JOIN pg_stat_activity a USING (pid) WHERE a.datid IS NULL))
        FROM ({}) here, CAST({} AS json) target",
        position::query(),
        string(facts)
    );
    let records = match if_allowed(rows(client, &sql))? {
        Ok(records) => records,
        Err(reason) => return Ok(Err(reason)),
    };
    let mut fields = Fields::of(records.first().ok_or_else(garbled)?);
    let reasons = [
        ANOTHER_SERVER,
        "it is a copy of another database on this server",
        // Even a cascading standby passes on log that it has not replayed.
        "the source is itself a standby, so the target may be ahead of it",
        "it is not known to be on the source's timeline (soon after a failover, that takes pg_read_all_stats)",
        "it follows another copy of this server",
    ];
    let fence = Fence { witness: Side::Target, native: PREFIX.to_owned() };
    Ok(first_unmet(&mut fields, &reasons)?.map_or(Ok(fence), Err))
}

/// Gives a row once the position is applied.
pub fn arrival(Position { reachable, .. }: Position) -> String {
    format!("SELECT WHERE pg_is_in_recovery() AND pg_last_wal_replay_lsn() - '0/0' >= {reachable}")
}
