//! The settings and privileges that logical decoding takes.

use rowproof_model::{Error, ErrorKind, Lack, LogOptions, Result};

use super::sessions::{DIRECTLY, replication_session};
use super::slot::UsersSlot;
use super::status::Status;
use crate::catalog::Fields;
use crate::client::{Client, garbled};
use crate::dialect::quote;
use crate::transaction::query;

const FIRST_VERSION_THAT_DECODES_ON_STANDBYS: u32 = 16;
const RESTART: &str = "restart the server";

/// Amazon RDS grants replication through a role, and only there does that role exist.
const FACTS: &str = "SELECT current_setting('wal_level'), pg_is_in_recovery(), session_user,
    (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = session_user),
    (SELECT pg_has_role(session_user, oid, 'MEMBER') FROM pg_roles WHERE rolname = 'rds_replication'),
    current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots),
    current_setting('max_wal_senders'), (SELECT count(*) FROM pg_stat_replication)";

pub fn lack(problem: impl Into<String>, statement: Option<String>, then: Option<&str>) -> Lack {
    Lack { problem: problem.into(), statement, then: then.map(str::to_owned) }
}

pub fn as_error(Lack { problem, statement, then }: Lack) -> Error {
    let steps: Vec<String> = statement.map(|sql| format!("run {sql}")).into_iter().chain(then).collect();
    Error::new(problem).with_help(steps.join(", then "))
}

/// If a reader of ours `is_open`, it has its slot and its sender, and needs no free ones.
pub fn lacks(client: &mut Client, options: &LogOptions, is_open: bool) -> Result<Vec<Lack>> {
    match gather(client, options, is_open) {
        Err(error) if error.kind() == ErrorKind::Other && client.is_usable() => {
            let then = "let this user read pg_replication_slots, and run the pg_control and pg_current_wal functions";
            Ok(vec![lack(
                format!("the server does not show the state of its log: {error}"),
                None,
                Some(then),
            )])
        }
        outcome => outcome,
    }
}

fn gather(client: &mut Client, options: &LogOptions, is_open: bool) -> Result<Vec<Lack>> {
    let [rows] = query(client, [FACTS])?;
    let mut fields = Fields::of(rows.first().ok_or_else(garbled)?);
    let (level, is_standby, user): (String, _, String) = (fields.value()?, fields.flag()?, fields.value()?);
    let (may_replicate, rds_member): (_, Option<char>) = (fields.flag()?, fields.optional()?);
    let slots = all_taken("max_replication_slots", "replication slot", &mut fields)?;
    let senders = all_taken("max_wal_senders", "WAL sender", &mut fields)?.filter(|_| !is_open);
    let privilege =
        (!may_replicate && rds_member != Some('t')).then(|| privilege(&user, rds_member.is_some()));

    let mut lacks = Vec::new();
    if is_standby && client.announced().major_version() < FIRST_VERSION_THAT_DECODES_ON_STANDBYS {
        let problem = "this is a standby, and before PostgreSQL 16 only a primary can decode its log";
        return Ok(vec![lack(problem, None, Some("connect to the primary, or upgrade"))]);
    }
    lacks.extend((level != "logical").then(|| wal_level(&level, is_standby, rds_member.is_some())));
    lacks.extend(Status::read(client)?.as_standby);
    match &options.slot {
        Some(name) => lacks.extend(match UsersSlot::read(client, name)? {
            Ok(slot) => slot.holder.filter(|_| !is_open).map(|process| in_use(name, process)),
            Err(lack) => Some(lack),
        }),
        None => lacks.extend(slots.filter(|_| !is_open)),
    }
    if privilege.is_none() && senders.is_none() && !is_open {
        lacks.extend(
            replication_session(client).err().map(|error| lack(error.to_string(), None, Some(DIRECTLY))),
        );
    }
    lacks.extend(privilege.into_iter().chain(senders));
    Ok(lacks)
}

fn wal_level(level: &str, is_standby: bool, is_rds: bool) -> Lack {
    let problem = format!("wal_level is {level}, and must be logical");
    if is_rds {
        return lack(
            problem,
            None,
            Some("set rds.logical_replication to 1 in the parameter group, and reboot"),
        );
    }
    let then = if is_standby { "do the same on the primary, and restart both" } else { RESTART };
    lack(problem, Some("ALTER SYSTEM SET wal_level = logical".to_owned()), Some(then))
}

fn privilege(user: &str, is_rds: bool) -> Lack {
    let statement = match is_rds {
        true => format!("GRANT rds_replication TO {}", quote(user)),
        false => format!("ALTER ROLE {} REPLICATION", quote(user)),
    };
    lack(format!("{user} lacks the REPLICATION privilege"), Some(statement), None)
}

/// `fields` has the limit next, and then how many are in use.
fn all_taken(setting: &str, what: &str, fields: &mut Fields<'_>) -> Result<Option<Lack>> {
    let (limit, used): (u64, u64) = (fields.value()?, fields.value()?);
    let statement = format!("ALTER SYSTEM SET {setting} = {}", limit.saturating_add(2));
    let problem = format!("no {what} is free: {setting} is {limit}");
    Ok((used >= limit).then(|| lack(problem, Some(statement), Some(RESTART))))
}

fn in_use(slot: &str, process: i32) -> Lack {
    let problem = format!("the slot {slot} is in use by process {process}");
    lack(problem, None, Some("give each watch a slot of its own"))
}
