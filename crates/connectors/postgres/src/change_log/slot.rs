//! Getting a replication slot, and starting to stream from it.

use std::thread::sleep;
use std::time::Duration;

use rowproof_model::{Error, ErrorKind, Lack, LogPosition, Result};

use super::prerequisites::{as_error, lack};
use super::sessions::Sessions;
use super::status::{History, parse_lsn, spelled};
use crate::catalog::Fields;
use crate::client::{Client, Failure, garbled};
use crate::dialect::quote;
use crate::literal::string;
use crate::replication::position;
use crate::transaction::query;

const PLUGIN: &str = "test_decoding";
const NO_SUCH_FILE: &str = "58P01";
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A transaction holds this lock until after snapshots have begun to see it. A prepared one has no process.
const WRITERS: &str = "pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted
        AND coalesce(datname = current_database(), true)";

type Waiting<'a> = &'a mut dyn FnMut(&str);

pub struct UsersSlot {
    /// The process that is reading it.
    pub holder: Option<i32>,
    /// The server no longer sends the commits before this.
    confirmed: u64,
}

impl UsersSlot {
    /// It is read as JSON too, because only newer servers have some of the columns.
    pub fn read(client: &mut Client, name: &str) -> Result<Result<UsersSlot, Lack>> {
        let literal = string(name);
        let sql = format!(
            "SELECT plugin IS DISTINCT FROM '{PLUGIN}', database <> current_database(), j ->> 'two_phase' = 'true',
                j ->> 'synced' = 'true' AND pg_is_in_recovery(),
                j ->> 'wal_status' = 'lost' OR j ->> 'conflicting' = 'true' OR j ->> 'invalidation_reason' <> '',
                active_pid, coalesce(confirmed_flush_lsn - '0/0', 0)
            FROM pg_replication_slots s, to_jsonb(s) j WHERE slot_name::text = {literal}"
        );
        let create = format!("SELECT pg_create_logical_replication_slot({literal}, '{PLUGIN}')");
        let unfit = |problem: &str, statement, then| {
            Ok(Err(lack(format!("the slot {name} {problem}"), statement, then)))
        };
        let [rows] = query(client, [&sql])?;
        let Some(mut fields) = rows.first().map(Fields::of) else {
            return unfit("does not exist", Some(create), None);
        };
        for problem in [
            "does not use the test_decoding plugin",
            "belongs to another database",
            "decodes transactions before they commit (two_phase)",
            "is a copy of one on the primary",
        ] {
            if fields.flag()? {
                return unfit(
                    problem,
                    None,
                    Some("name a new slot, and run plan --watch for the statement that makes it"),
                );
            }
        }
        if fields.flag()? {
            let statement = format!("SELECT pg_drop_replication_slot({literal}); {create}");
            return unfit("was invalidated by the server", Some(statement), None);
        }
        Ok(Ok(UsersSlot { holder: fields.optional()?, confirmed: fields.value()? }))
    }
}

pub struct Started {
    pub lsn: u64,
    pub gap: Option<String>,
    pub is_temporary: bool,
}

/// A watch that loses the user's slot, as in a failover, goes on with a temporary one.
pub fn start(
    sessions: &mut Sessions,
    history: &History,
    name: Option<&str>,
    from: Option<&LogPosition>,
    waiting: Waiting<'_>,
) -> Result<Started> {
    let gap = match name {
        None => "a temporary slot ends with its connection".to_owned(),
        Some(name) => match await_release(&mut sessions.client, name, waiting)? {
            Ok(slot) => return start_users(sessions, history, (name, slot), from, waiting),
            Err(lack) if from.is_none() => return Err(as_error(lack)),
            Err(lack) => lack.problem,
        },
    };
    let name = format!("rowproof_{}", sessions.stream.client().process().cast_unsigned());
    let lsn = create(sessions, &name, waiting)?;
    await_writers(&mut sessions.client, waiting)?;
    stream(sessions, &name, lsn)?;
    Ok(Started { lsn, gap: from.map(|_| gap), is_temporary: true })
}

fn start_users(
    sessions: &mut Sessions,
    history: &History,
    (name, slot): (&str, UsersSlot),
    from: Option<&LogPosition>,
    waiting: Waiting<'_>,
) -> Result<Started> {
    let now = position::take(&mut sessions.client, false)?;
    let resumed = from.map(|from| match history.lsn(from) {
        None => Err("the server is another one, or has failed over".to_owned()),
        Some(lsn) if lsn > now.end => Err("the server was restored to an earlier point".to_owned()),
        Some(lsn) if lsn < slot.confirmed => Err(format!("the slot {name} was advanced, or made anew")),
        Some(lsn) => Ok(lsn),
    });
    let (lsn, gap) = match resumed {
        Some(Ok(lsn)) => (lsn, None),
        other => {
            await_flush(&mut sessions.client, now.reachable, waiting)?;
            await_writers(&mut sessions.client, waiting)?;
            (now.end, other.and_then(Result::err))
        }
    };
    stream(sessions, name, lsn)?;
    // The server silently starts later if the slot has moved on, which it could until now.
    if !UsersSlot::read(&mut sessions.client, name)?.is_ok_and(|slot| slot.confirmed <= lsn) {
        return Err(Error::new(format!("something else is reading the slot {name}"))
            .with_help("give each watch a slot of its own")
            .with_kind(ErrorKind::Disconnected));
    }
    Ok(Started { lsn, gap, is_temporary: false })
}

/// Returns the position after which the slot gives every commit.
fn create(Sessions { stream, client }: &mut Sessions, name: &str, waiting: Waiting<'_>) -> Result<u64> {
    stream.send(&format!("CREATE_REPLICATION_SLOT {name} TEMPORARY LOGICAL {PLUGIN} NOEXPORT_SNAPSHOT"))?;
    let blocker = format!("SELECT (pg_blocking_pids({}))[1], pg_is_in_recovery()", stream.client().process());
    let mut told = String::new();
    while !stream.answers_within(LONGEST_PAUSE)? {
        let [rows] = query(client, [&blocker])?;
        let mut fields = Fields::of(rows.first().ok_or_else(garbled)?);
        let reason = match (fields.optional()?, fields.flag()?) {
            (Some(process), _) => open_transaction(process),
            (None, true) => {
                "the primary to log its running transactions, which SELECT pg_log_standby_snapshot() \
                makes it do at once"
                    .to_owned()
            }
            (None, false) => "the server to make a replication slot".to_owned(),
        };
        tell(waiting, &mut told, reason);
    }
    let made = stream.answer().map_err(|failure| refused(failure, "cannot make a replication slot"))?;
    made.get(1).and_then(|point| parse_lsn(point.as_deref()?)).ok_or_else(garbled)
}

/// Transactions that name no row are sent too, since one that changed the catalog must also become visible.
fn stream(sessions: &mut Sessions, name: &str, lsn: u64) -> Result<()> {
    let command = format!("START_REPLICATION SLOT {} LOGICAL {}", quote(name), spelled(lsn));
    sessions.stream.start(&command).map_err(|failure| refused(failure, "cannot read the replication slot"))
}

fn refused(failure: Failure, attempt: &str) -> Error {
    let help = match &failure {
        Failure::Server(refusal) if refusal.sqlstate == NO_SUCH_FILE => {
            "install the server's contrib package, which has the test_decoding plugin"
        }
        Failure::Server(_) => "plan --watch says what the server lacks",
        Failure::Other(_) => return failure.into(),
    };
    Error::from(failure).context(attempt).with_help(help)
}

/// The server may not yet have noticed that an earlier reader is gone.
fn await_release(client: &mut Client, name: &str, waiting: Waiting<'_>) -> Result<Result<UsersSlot, Lack>> {
    wait(waiting, || {
        Ok(match UsersSlot::read(client, name)? {
            Ok(UsersSlot { holder: Some(process), .. }) => {
                Err(format!("process {process} to let go of the slot {name}"))
            }
            slot => Ok(slot),
        })
    })
}

/// A crash would give a position that is not yet flushed to other records.
fn await_flush(client: &mut Client, lsn: u64, waiting: Waiting<'_>) -> Result<()> {
    let sql = format!(
        "SELECT WHERE CASE WHEN pg_is_in_recovery() THEN true ELSE pg_current_wal_flush_lsn() - '0/0' >= {lsn} END"
    );
    wait(waiting, || {
        let [rows] = query(client, [&sql])?;
        Ok(rows.first().map(drop).ok_or_else(|| "the server to flush its log".to_owned()))
    })
}

/// Any transaction that is still open may have committed before the start, and not yet be visible.
fn await_writers(client: &mut Client, waiting: Waiting<'_>) -> Result<()> {
    let [rows] = query(client, [&format!("SELECT array_agg(transactionid::text) FROM {WRITERS}")])?;
    let Some(open) = Fields::of(rows.first().ok_or_else(garbled)?).optional::<String>()? else {
        return Ok(());
    };
    let sql =
        format!("SELECT coalesce(pid, 0) FROM {WRITERS} AND transactionid::text = ANY ({})", string(&open));
    wait(waiting, || {
        let [rows] = query(client, [&sql])?;
        let process = rows.first().map(|row| Fields::of(row).value()).transpose()?;
        Ok(process.map_or(Ok(()), |process| Err(open_transaction(process))))
    })
}

fn open_transaction(process: i32) -> String {
    match process {
        0 => "a prepared transaction to end (see pg_prepared_xacts)".to_owned(),
        _ => format!("the open transaction of process {process} to end"),
    }
}

/// Asks `attempt` until it gives a value, and not a reason to wait. A short wait is not told.
fn wait<T>(waiting: Waiting<'_>, mut attempt: impl FnMut() -> Result<Result<T, String>>) -> Result<T> {
    let (mut pause, mut told) = (SHORTEST_PAUSE, String::new());
    loop {
        match attempt()? {
            Ok(value) => return Ok(value),
            Err(reason) if pause == LONGEST_PAUSE => tell(waiting, &mut told, reason),
            Err(_) => {}
        }
        sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

fn tell(waiting: Waiting<'_>, told: &mut String, reason: String) {
    if reason != *told {
        waiting(&reason);
        *told = reason;
    }
}
