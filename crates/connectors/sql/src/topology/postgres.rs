//! PostgreSQL: physical standbys, and the subscriptions of the server itself, of pglogical and of Spock.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Feed, Followers, Inflow, InflowKind, Result, Role, Table, TableName};
use serde::{Deserialize, Serialize};

use super::{Ask, Tables, finds, from_native, native, perhaps, value};
use crate::Record;

/// Spock began as a fork of pglogical, and has the same catalogs. Each comes with how its slots' names begin.
const EXTENSIONS: [(&str, &str); 2] = [("pglogical", "pgl"), ("spock", "spk")];

const IS_STANDBY: &str = "SELECT 1 WHERE pg_is_in_recovery()";
const DATABASE: &str = "SELECT oid::text FROM pg_database WHERE datname = current_database()";
const SYSTEM: &str = "SELECT system_identifier::text FROM pg_control_system()";

/// A standby's timeline, how far it has replayed, and whether it is connected.
const REPLAY: &str = "SELECT greatest((SELECT timeline_id FROM pg_control_checkpoint()),
        (SELECT min_recovery_end_timeline FROM pg_control_recovery()),
        (SELECT received_tli FROM pg_stat_wal_receiver))::text,
    (pg_last_wal_replay_lsn() - '0/0')::text, (EXISTS (SELECT FROM pg_stat_wal_receiver))::text";

/// A primary's timeline, and the end of its log.
const LOG_END: &str = "SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int::text,
    (pg_current_wal_insert_lsn() - '0/0')::text";

const HAS_STANDBYS: &str =
    "SELECT 1 FROM pg_stat_replication JOIN pg_stat_activity a USING (pid) WHERE a.datid IS NULL";

/// A name for each slot, and for each standby that has none, whose process is all that every user sees of it.
/// A backup's slot is temporary.
const FOLLOWERS: &str = "SELECT 'slot ' || slot_name FROM pg_replication_slots
        WHERE NOT temporary AND coalesce(database, current_database()) = current_database()
    UNION ALL SELECT 'process ' || pid FROM pg_stat_replication JOIN pg_stat_activity a USING (pid)
        WHERE a.datid IS NULL AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = pid)";

/// Before version 14 only a view shows a subscription's OID.
const SUBSCRIBED: &str = "SELECT n.nspname, c.relname, s.subname, s.subslotname
    FROM pg_subscription s JOIN (SELECT DISTINCT subid, subname FROM pg_stat_subscription) w USING (subname)
    JOIN pg_subscription_rel ON srsubid = w.subid
    JOIN pg_class c ON c.oid = srrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE s.subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())";

const ANY_SUBSCRIPTION: [&str; 2] = [
    "SELECT 1 FROM pg_subscription_rel LIMIT 1",
    "SELECT 1 FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid WHERE d.datname = current_database()",
];

/// Each child and its parent.
const INHERITANCE: &str = "SELECT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_inherits
    JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
    JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE c.relkind IN ('r', 'p')";

#[derive(Serialize, Deserialize)]
enum Native {
    Standby {
        tables: Tables,
        database: Option<String>,
        system: Option<String>,
        replay: Option<LogPosition>,
        streams: bool,
    },
    /// The slot is `None` if this user may not see it.
    Subscription { tables: Tables, slot: Option<String> },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct LogPosition {
    timeline: u32,
    offset: u64,
}

fn log_position(row: &Record) -> Option<LogPosition> {
    Some(LogPosition { timeline: row.text(0).parse().ok()?, offset: row.text(1).parse().ok()? })
}

/// With the tables above and below them, through which their rows are also read and replicated.
fn families(ask: &mut Ask<'_>, tables: &[&Table]) -> Result<Tables> {
    let (mut family, links) = (Tables::of(tables), ask(INHERITANCE)?.unwrap_or_default());
    for (from, to) in [(2, 0), (0, 2)] {
        let mut next: BTreeMap<TableName, Vec<TableName>> = BTreeMap::new();
        links.iter().for_each(|link| next.entry(link.name_at(from)).or_default().push(link.name_at(to)));
        let mut waiting = Vec::from_iter(family.names.iter().cloned());
        while let Some(name) = waiting.pop() {
            waiting.extend(next.remove(&name).unwrap_or_default());
            family.names.insert(name);
        }
    }
    Ok(family)
}

/// Those of `EXTENSIONS` that this database has.
fn extensions(ask: &mut Ask<'_>) -> Result<Vec<(&'static str, &'static str)>> {
    let present = ask("SELECT extname FROM pg_extension")?.unwrap_or_default();
    Ok(EXTENSIONS.into_iter().filter(|(name, _)| present.iter().any(|row| row.text(0) == *name)).collect())
}

pub fn role(ask: &mut Ask<'_>, tables: &[&Table]) -> Result<Role> {
    let is_standby = finds(ask, IS_STANDBY)?;
    let subscribes = match ask(ANY_SUBSCRIPTION[0])? {
        Some(rows) => !rows.is_empty(),
        None => finds(ask, ANY_SUBSCRIPTION[1])?,
    };
    let listed = ask(FOLLOWERS)?;
    let followers = Followers {
        protocol: "write-ahead log".to_owned(),
        seen: listed.iter().flatten().map(|row| row.text(0).to_owned()).collect(),
        may_be_more: listed.is_none(),
    };
    if !is_standby && !subscribes && extensions(ask)?.is_empty() {
        return Ok(Role { followers, ..Role::default() });
    }
    let (family, mut inflows) = (families(ask, tables)?, Vec::new());
    if is_standby {
        inflows.push(standby(ask, family.clone())?);
    }
    // A standby's catalog lists its primary's subscriptions, whose changes reach it too.
    if subscribes {
        inflows.extend(subscriptions(ask, &family)?);
    }
    inflows.extend(of_extensions(ask, &family)?);
    Ok(Role { inflows, log: None, followers })
}

fn standby(ask: &mut Ask<'_>, tables: Tables) -> Result<Inflow> {
    let row = ask(REPLAY)?.and_then(|mut rows| rows.pop()).unwrap_or_default();
    let (database, system) = (value(ask, DATABASE)?, value(ask, SYSTEM)?);
    let facts = Native::Standby {
        tables,
        database,
        system,
        replay: log_position(&row),
        streams: row.text(2) == "true",
    };
    Ok(Inflow {
        description: "a physical standby".to_owned(),
        kind: InflowKind::Standby,
        carries: true,
        removal: "promote it, or a copy of it".to_owned(),
        native: native(&facts)?,
    })
}

/// `found` is its name and its slot, if this user may see them.
fn subscription(kind: &str, found: Option<(&str, &str)>, tables: &Tables, carries: bool) -> Result<Inflow> {
    let named = found.map(|(name, _)| format!(" (subscription {name})")).unwrap_or_default();
    let slot = found.map(|(_, slot)| slot.to_owned());
    Ok(Inflow {
        description: format!("a {kind} subscriber{named}"),
        kind: InflowKind::Stream,
        carries,
        removal: "drop that subscription".to_owned(),
        native: native(&Native::Subscription { tables: tables.clone(), slot })?,
    })
}

fn subscriptions(ask: &mut Ask<'_>, family: &Tables) -> Result<Vec<Inflow>> {
    let Some(rows) = ask(SUBSCRIBED)? else { return Ok(vec![subscription("logical", None, family, true)?]) };
    let mut written: BTreeMap<(&str, &str), Tables> = BTreeMap::new();
    for row in &rows {
        let name = Some(row.name_at(0)).filter(|name| family.include(name));
        written.entry((row.text(2), row.text(3))).or_default().names.extend(name);
    }
    (written.into_iter())
        .map(|(found, tables)| subscription("logical", Some(found), &tables, !tables.names.is_empty()))
        .collect()
}

/// Only their provider knows which tables they carry.
fn of_extensions(ask: &mut Ask<'_>, family: &Tables) -> Result<Vec<Inflow>> {
    let mut inflows = Vec::new();
    for (extension, prefix) in extensions(ask)? {
        let Some(rows) =
            ask(&format!("SELECT sub_name, sub_slot_name FROM {extension}.subscription ORDER BY 1"))?
        else {
            // Every user sees the server's replication origins, and each subscription makes one.
            let origins = ask(&format!("SELECT 1 FROM pg_replication_origin WHERE roname LIKE '{prefix}%'"))?;
            if origins.is_none_or(|origins| !origins.is_empty()) {
                inflows.push(subscription(extension, None, family, true)?);
            }
            continue;
        };
        for row in &rows {
            inflows.push(subscription(extension, Some((row.text(0), row.text(1))), family, true)?);
        }
    }
    Ok(inflows)
}

/// The subscriptions of pglogical and Spock.
pub fn extension_inflows(ask: &mut Ask<'_>) -> Result<Vec<Inflow>> {
    of_extensions(ask, &Tables::default())
}

/// The tables that this database offers to subscribers. `None` if this user may not see them all.
fn published(ask: &mut Ask<'_>) -> Result<Option<BTreeSet<TableName>>> {
    let mut queries = vec!["SELECT schemaname, tablename FROM pg_publication_tables".to_owned()];
    queries.extend(extensions(ask)?.into_iter().map(|(extension, _)| {
        format!("SELECT nspname, relname FROM {extension}.tables WHERE set_name IS NOT NULL")
    }));
    let mut names = BTreeSet::new();
    for sql in queries {
        let Some(rows) = ask(&sql)? else { return Ok(None) };
        names.extend(rows.iter().map(|row| row.name_at(0)));
    }
    Ok(Some(names))
}

pub fn feeds(ask: &mut Ask<'_>, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
    let Some(facts) = from_native(&inflow.native) else { return Ok(Feed::No) };
    let family = families(ask, tables)?;
    match facts {
        Native::Standby { tables, database, system, replay, streams } => {
            let arrives = family.reads_any || family.names.iter().any(|name| tables.include(name));
            if !arrives || finds(ask, IS_STANDBY)? || value(ask, DATABASE)? != database {
                return Ok(Feed::No);
            }
            feeds_standby(ask, system, replay, streams)
        }
        Native::Subscription { tables, slot } => {
            let arrives = |name: &TableName| family.include(name) && tables.include(name);
            let sends = match published(ask)? {
                Some(names) => names.iter().any(arrives),
                None => family.reads_any || family.names.iter().any(arrives),
            };
            if sends { feeds_subscription(ask, slot) } else { Ok(Feed::No) }
        }
    }
}

/// Standbys, cascaded ones too, share their primary's system identifier, but so do its clones.
fn feeds_standby(
    ask: &mut Ask<'_>,
    system: Option<String>,
    replay: Option<LogPosition>,
    streams: bool,
) -> Result<Feed> {
    let unseen = || {
        let remedy = "let both users run the pg_control and WAL position functions, or give the standby's \
            primary in its place";
        perhaps("the servers do not show whose standby it is", remedy)
    };
    match system.zip(value(ask, SYSTEM)?) {
        None => return Ok(unseen()),
        Some((theirs, own)) if theirs != own => return Ok(Feed::No),
        Some(_) => {}
    }
    let end = ask(LOG_END)?.and_then(|rows| log_position(rows.first()?));
    let Some((replay, end)) = replay.zip(end) else { return Ok(unseen()) };
    let is_behind = replay.timeline <= end.timeline && replay.offset <= end.offset;
    // Soon after a failover, a standby may still show its earlier timeline.
    let follows = is_behind && (replay.timeline == end.timeline || !streams || finds(ask, HAS_STANDBYS)?);
    Ok(if follows { Feed::Yes } else { Feed::No })
}

/// A subscription knows only its own publisher. If that is another server, it may pass on this one's changes.
fn feeds_subscription(ask: &mut Ask<'_>, slot: Option<String>) -> Result<Feed> {
    let slots = ask("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")?;
    if slots.as_ref().is_some_and(Vec::is_empty) && !finds(ask, HAS_STANDBYS)? {
        return Ok(Feed::No);
    }
    Ok(match slots.zip(slot) {
        Some((slots, slot)) if slots.iter().any(|row| row.text(0) == slot) => Feed::Yes,
        Some(_) => perhaps(
            "the other side publishes the same table, perhaps to this one's publisher",
            "give the address of the source's first publisher in its place",
        ),
        None => perhaps(
            "this user may not see the subscriptions or their slots",
            "let both users read pg_subscription, pg_replication_slots and any pglogical or spock schema",
        ),
    })
}
