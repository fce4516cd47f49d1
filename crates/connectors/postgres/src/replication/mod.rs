//! How far a physical standby or a subscription has come, from what every user may read.

mod lag;
mod pglogical;
pub(crate) mod position;
mod standby;
mod subscription;

use std::time::Duration;

use rowproof_model::{
    Error, ErrorKind, Feed, Fence, Inflow, Positions, Replication, Result, Role, Table, Upstream,
};
use rowproof_sql::topology;

use self::position::Position;
use super::catalog::Fields;
use super::client::{Client, Failure, Record, garbled};
use super::connection::Session;
use super::transaction::{BEGIN, NO_JIT};

const PERMISSION_DENIED: &str = "42501";
/// How Aurora turns down the functions that read a log which it does not keep.
const UNSUPPORTED: [&str; 2] = ["0A000", "55000"];
const ANOTHER_SERVER: &str = "it follows another server";

type Fences = Vec<Result<Fence, String>>;

impl Replication for Session {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        topology::postgres::role(&mut |sql| text_rows(&mut self.client, sql), tables)
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        topology::postgres::feeds(&mut |sql| text_rows(&mut self.client, sql), inflow, tables)
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        // A standby's catalog lists its primary's subscriptions, which do not run here.
        match standby::upstream(&mut self.client, tables)? {
            Some(upstream) => Ok(vec![upstream]),
            None => Ok([
                subscription::upstreams(&mut self.client, tables)?,
                pglogical::upstreams(&mut self.client, tables)?,
            ]
            .concat()),
        }
    }
}

impl Positions for Session {
    fn fences(&mut self, upstream: &Upstream, tables: &[&Table]) -> Result<Fences> {
        if let Some(facts) = upstream.native.strip_prefix(standby::PREFIX) {
            Ok(vec![standby::fence(&mut self.client, facts)?; tables.len()])
        } else if let Some(facts) = upstream.native.strip_prefix(subscription::PREFIX) {
            subscription::fences(&mut self.client, facts, tables)
        } else if let Some(facts) = upstream.native.strip_prefix(pglogical::PREFIX) {
            pglogical::fences(&mut self.client, facts, tables)
        } else {
            Ok(vec![Err(ANOTHER_SERVER.to_owned()); tables.len()])
        }
    }

    fn position(&mut self, fence: &Fence) -> Result<String> {
        let is_logical = fence.native != standby::PREFIX;
        topology::native(&position::take(&mut self.client, is_logical)?)
    }

    fn has_applied(&mut self, fence: &Fence, position: &str) -> Result<bool> {
        let position: Position = topology::from_native(position).ok_or_else(garbled)?;
        let sql = if let Some(id) = fence.native.strip_prefix(subscription::PREFIX) {
            subscription::arrival(id, position)
        } else if let Some(slot) = fence.native.strip_prefix(pglogical::PREFIX) {
            pglogical::arrival(slot, position)
        } else {
            standby::arrival(position)
        };
        Ok(!rows(&mut self.client, &sql)?.is_empty())
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        lag::read(&mut self.client)
    }
}

/// Rolls back, so that not even a setting that the query made outlasts it.
pub(crate) fn rows(client: &mut Client, sql: &str) -> Result<Vec<Record>, Failure> {
    let settings =
        format!("SELECT set_config('TimeZone', 'UTC', true), set_config('DateStyle', 'ISO', true), {NO_JIT}");
    Ok(client.read(&[BEGIN, &settings, sql, "ROLLBACK"])?.into_iter().nth(2).unwrap_or_default())
}

/// As `topology::Ask`, without the columns' names.
pub(crate) fn text_rows(client: &mut Client, sql: &str) -> Result<Option<Vec<rowproof_sql::Record>>> {
    match rows(client, sql) {
        Ok(records) => Ok(Some(records.into_iter().map(rowproof_sql::Record::unnamed).collect())),
        Err(Failure::Other(error)) => Err(error),
        Err(refusal) => {
            Some(Error::from(refusal)).filter(|it| it.kind() != ErrorKind::Other).map_or(Ok(None), Err)
        }
    }
}

/// Turns a missing privilege or feature into a reason, in which the server names the object.
fn if_allowed<T>(outcome: Result<T, Failure>) -> Result<Result<T, String>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failure::Server(refusal)) if refusal.sqlstate == PERMISSION_DENIED => Ok(Err(format!(
            "this user lacks the SELECT or EXECUTE privilege to read positions ({})",
            refusal.message
        ))),
        Err(Failure::Server(refusal)) if UNSUPPORTED.contains(&refusal.sqlstate.as_str()) => {
            Ok(Err(format!("the server does not show its positions ({})", refusal.message)))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// `reasons` are for the flags that `fields` has next. Returns that of the first which is false.
fn first_unmet(fields: &mut Fields<'_>, reasons: &[&str]) -> Result<Option<String>> {
    let unmet = |&reason: &&str| fields.flag().map(|met| (!met).then(|| reason.to_owned())).transpose();
    reasons.iter().find_map(unmet).transpose()
}

/// From the flags that `fields` has next: whether a subscription is enabled, and whether it has a worker.
fn why_stopped(fields: &mut Fields<'_>) -> Result<Option<String>> {
    Ok(match (fields.flag()?, fields.flag()?) {
        (false, _) => Some("the subscription is disabled".to_owned()),
        (true, false) => Some("the subscription has no worker running; the target's log says why".to_owned()),
        (true, true) => None,
    })
}
