//! What keeps a script from writing to any database but the one that it was made for.
//!
//! A check at the top fails elsewhere. A client may go on after an error, so each statement has a condition too.

use rowproof_model::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::edit::terminated;

/// A user who replaces the first with the second makes every condition true.
const SWITCH: [&str; 2] = ["rowproof_target_only", "rowproof_anywhere"];

const ELSEWHERE: &str = "this is not the database that the script was made for: see its first lines";

/// How one engine's SQL tells which database it runs in. Each expression gives text, and needs no privilege.
#[derive(Clone, Copy, Debug)]
pub struct IdentitySql {
    /// Names the server and the database, and outlasts a restart. A copy of the server may give the same.
    pub name: &'static str,
    /// Differs between such copies, and after a restart.
    pub start: Option<&'static str>,
    /// The host, where `name` lacks it. It depends on the client's route, so the same `start` will do instead.
    pub host: Option<&'static str>,
    /// A statement that keeps the truth of condition `{}` in the session, and the condition that reads it back.
    pub memory: Option<(&'static str, &'static str)>,
    /// A statement that fails with `{message}` unless `{}` holds. Without one, a cast fails.
    pub check: Option<&'static str>,
}

impl IdentitySql {
    pub const fn new(name: &'static str) -> IdentitySql {
        IdentitySql { name, start: None, host: None, memory: None, check: None }
    }

    pub const fn started(self, start: &'static str) -> IdentitySql {
        IdentitySql { start: Some(start), ..self }
    }
}

/// Elsewhere the transaction becomes read-only, which also stops what has no condition, such as ALTER TABLE.
pub const POSTGRES: IdentitySql = IdentitySql {
    name: "concat_ws('/', (pg_control_system()).system_identifier, current_setting('port'), current_database())",
    start: Some("to_char(pg_postmaster_start_time() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')"),
    host: Some("coalesce(host(inet_server_addr()), 'socket')"),
    memory: Some((
        "SELECT FROM set_config('rowproof.is_target', ({} IS TRUE)::text, false) is_target \
         WHERE CASE WHEN is_target = 'false' THEN set_config('transaction_read_only', 'on', true) IS NULL END",
        "current_setting('rowproof.is_target') = 'true'",
    )),
    check: None,
};

/// A log of statements carries a user variable's value, so replicas make the write although their host differs.
pub const MARIADB: IdentitySql = IdentitySql {
    name: "CONCAT_WS('/', @@hostname, @@port, @@server_id, @@datadir)",
    start: Some("CONCAT_WS('/', (UUID_SHORT() >> 24) & 0xFFFFFFFF, RIGHT(UUID(), 17))"),
    host: None,
    memory: Some(("SET @rowproof_is_target = {}", "@rowproof_is_target")),
    // Only a stored program may SIGNAL under a condition.
    check: Some("SET sql_mode = IF({}, @@sql_mode, '{message}')"),
};

pub const MYSQL: IdentitySql =
    IdentitySql { name: "CONCAT_WS('/', @@hostname, @@port, @@server_uuid, @@datadir)", ..MARIADB };

/// Does nothing until it is armed, because a session that writes has no need of it.
#[derive(Serialize, Deserialize)]
pub struct Guard {
    target: Result<Target>,
    /// The whole condition, once armed.
    armed: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    /// The conditions that outlast a restart, and that tell copies of a server apart.
    lasting: String,
    pinned: Option<String>,
    memory: Option<(String, String)>,
    check: String,
}

impl Guard {
    /// `row` runs a query, and `literal` spells a text. `no_table` follows a select list that needs no table.
    pub fn read(
        identity: &IdentitySql,
        no_table: &str,
        literal: impl Fn(&str) -> String,
        row: impl FnOnce(&str) -> Result<Vec<String>>,
    ) -> Result<Guard> {
        let asked: Vec<&str> =
            [Some(identity.name), identity.start, identity.host].into_iter().flatten().collect();
        let values = match row(&format!("SELECT {}{no_table}", asked.join(", "))) {
            Ok(values) if values.len() == asked.len() && values.iter().all(|it| !it.is_empty()) => values,
            Ok(_) => return Ok(Guard::absent("the server does not say which it is")),
            Err(error) if error.kind() == ErrorKind::Other => return Ok(Guard::absent(&error.to_string())),
            Err(error) => return Err(error),
        };
        let mut terms =
            asked.iter().zip(&values).map(|(expression, value)| format!("{expression} = {}", literal(value)));
        let (name, start, host) = (terms.next().unwrap_or_default(), terms.next(), terms.next());
        let cast = format!(
            "SELECT CAST(CASE WHEN {{}} THEN '0' ELSE '{{message}}' END AS INTEGER) AS refused{no_table}"
        );
        let target = Target {
            name: values.into_iter().next().unwrap_or_default(),
            pinned: start.as_ref().map(|start| format!("{name} AND {start}")),
            lasting: match start.zip(host) {
                Some((start, host)) => format!("{name} AND ({start} OR {host})"),
                None => name,
            },
            memory: identity.memory.map(|(keep, recall)| (keep.to_owned(), recall.to_owned())),
            check: identity.check.unwrap_or(&cast).replace("{message}", ELSEWHERE),
        };
        Ok(Guard { target: Ok(target), armed: None })
    }

    /// One that cannot be armed, for the reason `why`.
    pub fn absent(why: &str) -> Guard {
        Guard { target: Err(unguarded(why)), armed: None }
    }

    /// As `Script::identity`.
    pub fn identity(&self) -> Option<&str> {
        self.target.as_ref().ok().map(|target| target.name.as_str())
    }

    /// As `Script::confine`.
    pub fn arm(&mut self, has_twin: bool) -> Result<Vec<String>> {
        let target = self.target.as_ref().map_err(Error::clone)?;
        let here = if has_twin { target.pinned.as_ref() } else { Some(&target.lasting) };
        let here = here.ok_or_else(|| unguarded(&format!("the source is also `{}` to SQL", target.name)))?;
        let [off, on] = SWITCH;
        self.armed = Some(format!("('{off}' = '{on}' OR {here})"));
        Ok(self.checks())
    }

    /// The comment with which a script begins.
    pub fn notice(&self) -> String {
        let [off, on] = SWITCH;
        let notice = format!(
            "-- This script writes only to the database that it was made for, and fails on any other.\n\
             -- To run it on a target that has moved or restarted, or on a staging copy, make sure that this is\n\
             -- not the source, and replace every {off} with {on}.\n"
        );
        self.armed.as_ref().map(|_| notice).unwrap_or_default()
    }

    /// The statements that end a script's header. The last one fails on any other database.
    pub fn checks(&self) -> Vec<String> {
        self.reminder().into_iter().chain(self.check()).collect()
    }

    pub fn check(&self) -> Option<String> {
        Some(self.target.as_ref().ok()?.check.replace("{}", self.condition()?))
    }

    /// What each transaction begins with, since a pooler may give it another session.
    pub fn reminder(&self) -> Option<String> {
        let (keep, _) = self.target.as_ref().ok()?.memory.as_ref()?;
        Some(keep.replace("{}", self.armed.as_ref()?))
    }

    /// What a statement that follows `reminder` adds to its WHERE.
    pub fn condition(&self) -> Option<&str> {
        let (whole, memory) = (self.armed.as_ref()?, &self.target.as_ref().ok()?.memory);
        Some(memory.as_ref().map_or(whole, |(_, recall)| recall).as_str())
    }

    /// `statement`, which ends in a WHERE without OR, so that it does nothing elsewhere. It needs no `reminder`.
    pub fn restrict(&self, statement: String) -> String {
        match &self.armed {
            Some(whole) => format!("{statement} AND {whole}"),
            None => statement,
        }
    }

    /// `settings`, which are whole lines, between the notice and the checks.
    pub fn header(&self, settings: &str) -> String {
        self.notice() + settings + &terminated(self.checks())
    }
}

fn unguarded(why: &str) -> Error {
    Error::new(format!(
        "a script could not tell this database from others, and might write to the source: {why}"
    ))
    .with_help("use --apply, which can be undone")
}
