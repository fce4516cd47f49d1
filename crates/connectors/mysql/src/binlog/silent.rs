//! Finding out from `performance_schema` whether a session that turned `sql_log_bin` off may have written.
//!
//! The server's counts of written rows are of no use for this. They include rollbacks, duplicate keys and open
//! transactions, so they exceed the log's on any healthy server. But it also counts statements by their text, and so
//! shows each `SET sql_log_bin`. It does not show one in a stored program or `init_connect`, or on MariaDB in a prepared
//! statement, and only the sweep finds what such a session writes to a busy table.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use rowproof_model::{Result, TableName};

use crate::connection::MySqlConnection;
use crate::error::TABLE_DENIED;
use crate::query::{ask, ask_one, attempt};
use crate::session::Flavour;

const SWITCHES: &str = "SELECT SUM(count_star), TIMESTAMPDIFF(MICROSECOND, MAX(last_seen), SYSDATE(6)) \
    FROM performance_schema.events_statements_summary_by_digest \
    WHERE (digest_text LIKE 'SET%' OR digest_text LIKE 'EXECUTE SET%') AND LOWER(digest_text) LIKE '%sql_log_bin%'";
const ACTIVITY: &str = "SELECT thread_id, SUM(IF(event_name = 'statement/sql/set_option', count_star, 0)), \
    SUM(IF(event_name REGEXP 'sql/(select|show)', 0, count_star)), \
    MAX(sum_rows_affected > 0 OR event_name REGEXP 'sql/(insert|update|delete|replace|load|truncate)|/sp/') \
    FROM performance_schema.events_statements_summary_by_thread_by_event_name WHERE count_star > 0 GROUP BY thread_id";
/// It locks each session in turn, so it is asked only when the answer may have changed.
const TURNED_OFF: &str = "SELECT thread_id FROM performance_schema.variables_by_thread \
    WHERE variable_name = 'sql_log_bin' AND variable_value = 'OFF'";

/// How long before its saved position an earlier reader may have looked for the last time.
const LAST_LOOK: Duration = Duration::from_secs(60);

/// The tables that are read here, and that this user may not read.
pub fn denied_tables(connection: &mut MySqlConnection) -> Result<Vec<TableName>> {
    let mut names =
        vec!["events_statements_summary_by_digest", "events_statements_summary_by_thread_by_event_name"];
    names.extend(shows_variables(connection).then_some("variables_by_thread"));
    let mut denied = Vec::new();
    for name in names {
        match attempt(&mut connection.wire, &format!("SELECT 1 FROM performance_schema.{name} LIMIT 0"))? {
            Err(refusal) if refusal.code == TABLE_DENIED => {
                denied.push(TableName { schema: "performance_schema".to_owned(), name: name.to_owned() });
            }
            answer => drop(answer?),
        }
    }
    Ok(denied)
}

fn shows_variables(connection: &MySqlConnection) -> bool {
    connection.facts.is_at_least(Flavour::MySql, [5, 7, 0])
}

/// What one session has run.
struct Activity {
    sets: u64,
    /// Whether `sets` has risen since the look before.
    has_just_set: bool,
    /// Without those that only read. Nearly any other can commit.
    statements: u64,
    has_written: bool,
}

struct Look {
    /// Just before the first question.
    taken: Instant,
    switches: Option<u64>,
    sessions: BTreeMap<u64, Activity>,
}

#[derive(Default)]
pub struct SilentSessions {
    /// When the place from which this reader goes on was seen.
    resumed: Option<SystemTime>,
    last: Option<Look>,
    /// The sessions that may have their log off, each with a time before it turned that off.
    suspects: BTreeMap<u64, Instant>,
}

impl SilentSessions {
    pub fn after(resumed: Option<SystemTime>) -> SilentSessions {
        SilentSessions { resumed, ..SilentSessions::default() }
    }

    /// If one may have committed since the last look: the earliest time that InnoDB may have noted for that.
    pub fn look(&mut self, connection: &mut MySqlConnection) -> Result<Option<Instant>> {
        let (taken, last) = (Instant::now(), self.last.take());
        let counted = ask_one(&mut connection.wire, SWITCHES)?;
        let (switches, since_switch) = (counted.number(0), counted.number(1).map(Duration::from_micros));
        let has_switched = last.as_ref().is_some_and(|last| last.switches != switches);
        let is_told = shows_variables(connection);
        let mut turned_off = None;
        if is_told && (has_switched || last.is_none()) {
            let records = ask(&mut connection.wire, TURNED_OFF)?;
            turned_off = Some(Vec::from_iter(records.iter().filter_map(|record| record.number::<u64>(0))));
        }
        let has_suspects =
            !self.suspects.is_empty() || turned_off.as_ref().is_some_and(|all| !all.is_empty());
        let sessions =
            if is_told && !has_suspects { BTreeMap::new() } else { activity(connection, last.as_ref())? };

        let since = match &last {
            Some(last) => {
                let active = self.suspects.iter().filter(|(id, _)| {
                    let both = sessions.get(id).zip(last.sessions.get(id));
                    both.is_none_or(|(now, then)| now.has_written && now.statements != then.statements)
                });
                // MariaDB notes when a transaction began, and MySQL when it committed.
                let noted = active.map(|(_, &switched)| if is_told { last.taken } else { switched });
                noted.chain(has_switched.then_some(last.taken)).min()
            }
            None => self.resumed.and_then(|resumed| {
                let absence = resumed.elapsed().unwrap_or_default() + LAST_LOOK;
                let has_written = |id: &u64| sessions.get(id).is_some_and(|session| session.has_written);
                let is_doubted = since_switch.is_some_and(|since| since < absence)
                    || turned_off.iter().flatten().any(has_written);
                taken.checked_sub(absence).filter(|_| is_doubted)
            }),
        };

        if let Some(turned_off) = turned_off {
            self.suspects = turned_off.into_iter().map(|id| (id, taken)).collect();
        } else if let Some(last) = last.as_ref().filter(|_| has_switched) {
            // MariaDB does not say which session it was. Its SET may have been counted just after the last look began.
            for (&id, session) in &sessions {
                if session.has_just_set || last.sessions.get(&id).is_some_and(|then| then.has_just_set) {
                    self.suspects.entry(id).or_insert(last.taken);
                }
            }
        }
        let is_gone = |id: &u64| !sessions.contains_key(id);
        // One that left between the two questions may have written first, which the next look allows for.
        self.suspects.retain(|id, switched| !is_gone(id) || *switched == taken);
        self.last = Some(Look { taken, switches, sessions });
        Ok(since)
    }
}

fn activity(connection: &mut MySqlConnection, last: Option<&Look>) -> Result<BTreeMap<u64, Activity>> {
    let records = ask(&mut connection.wire, ACTIVITY)?;
    let sessions = records.iter().filter_map(|record| {
        let (id, sets) = (record.number(0)?, record.number(1)?);
        let has_just_set =
            last.is_some_and(|last| last.sessions.get(&id).map_or(0, |then| then.sets) != sets);
        Some((
            id,
            Activity {
                sets,
                has_just_set,
                statements: record.number(2)?,
                has_written: record.text(3) == "1",
            },
        ))
    });
    Ok(sessions.collect())
}
