//! Finding out how each table is replicated, and which fences can show that the target has caught up.

use std::time::Duration;

use rowproof_model::{Coverage, Error, Fence, Result, RowBuf, STOPPED, Side, Sides, Table, Value};

use super::{Plan, TablePlan};
use crate::context::{blame, fence_of};
use crate::rule::{Rule, parse_moment};
use crate::{Context, Live, union};

const LOOKS: u32 = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(40);

/// How one table is replicated.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReplicationInfo {
    /// What the target is, if replication may write this table: "a physical standby".
    pub replica: Option<String>,
    /// The target must pass all of them. If there are none, rechecks rely on timers.
    pub fences: Vec<Fence>,
    /// Under two-way replication, the same for the target's own writes on their way to the source.
    pub fences_back: Vec<Fence>,
    /// Why a replica has no fence.
    pub unfenced: Option<String>,
    /// Why replication has stopped, if it has.
    pub stopped: Option<String>,
}

/// Asks both sides which of the target's replication streams write each of `tables`.
fn detect_replication(context: &Context, tables: &[&TablePlan]) -> Result<Vec<ReplicationInfo>> {
    if context.has_several_sources() {
        return of_several_sources(context, tables);
    }
    of_one_source(context, &Vec::from_iter(tables.iter().map(|table| table.tables.as_ref())))
}

/// A table is fenced only if each of its sources is. A file holds still, and needs no fence.
fn of_several_sources(context: &Context, tables: &[&TablePlan]) -> Result<Vec<ReplicationInfo>> {
    let mut all = vec![ReplicationInfo::default(); tables.len()];
    for (position, (name, context)) in context.each_source().enumerate() {
        let own = |at: usize| Some((at, union::own_table(&tables[at].tables.source, position)?));
        let own = Vec::from_iter((0..tables.len()).filter_map(own));
        let pairs = own.iter().map(|(at, source)| Sides { source, target: &tables[*at].tables.target });
        let found = of_one_source(&context, &Vec::from_iter(pairs)).map_err(|error| blame(name, error))?;
        for ((at, table), found) in own.iter().zip(found) {
            let joined = &mut all[*at];
            if found.fences.is_empty() && !table.is_file {
                let why = found.unfenced.as_deref().unwrap_or("no stream carries its changes");
                joined.unfenced.get_or_insert_with(|| format!("for `{name}`, {why}"));
            }
            joined.replica = joined.replica.take().or(found.replica);
            joined.stopped = joined.stopped.take().or(found.stopped);
            joined.fences.extend(found.fences.into_iter().map(|fence| fence_of(position, fence)));
            joined.fences_back.extend(found.fences_back.into_iter().map(|fence| fence_of(position, fence)));
        }
    }
    for joined in &mut all {
        if joined.replica.is_none() {
            joined.unfenced = None;
        } else if joined.unfenced.is_some() || joined.fences.is_empty() {
            joined.unfenced.get_or_insert_with(|| "it follows another server".to_owned());
            (joined.fences, joined.fences_back) = Default::default();
        }
    }
    Ok(all)
}

fn of_one_source(context: &Context, tables: &[Sides<&Table>]) -> Result<Vec<ReplicationInfo>> {
    let of = |side: Side| tables.iter().map(|tables| tables[side]).collect::<Vec<_>>();
    let upstreams = context
        .connect(Side::Target)?
        .upstreams(&of(Side::Target))
        .map_err(|error| error.on(Side::Target))?;
    let mut all = vec![ReplicationInfo::default(); tables.len()];
    for upstream in &upstreams {
        let fences = context
            .connect(Side::Source)?
            .fences(upstream, &of(Side::Source))
            .map_err(|error| error.on(Side::Source))?;
        for ((replication, coverage), fence) in all.iter_mut().zip(&upstream.tables).zip(fences) {
            match (coverage, fence) {
                (Coverage::Outside, _) | (Coverage::Peer, Err(_)) => continue,
                // One stream is proved to carry all of this source's changes, so another can add none of them.
                (_, Err(_)) | (Coverage::Unfenced(_), _) if !replication.fences.is_empty() => continue,
                (Coverage::Unfenced(why), _) => replication.unfenced = Some(why.clone()),
                (Coverage::Fenced, Err(why)) => replication.unfenced = Some(why),
                (Coverage::Fenced | Coverage::Peer, Ok(fence)) => {
                    replication.fences.push(fence);
                    replication.unfenced = None;
                }
            }
            replication.replica = Some(upstream.description.clone());
            replication.stopped.clone_from(&upstream.stopped);
        }
    }
    if all.iter().any(|replication| !replication.fences.is_empty()) {
        add_return_fences(context, &Sides::from_fn(of), &mut all)?;
    }
    let stream = upstreams.iter().find(|upstream| !upstream.tables.contains(&Coverage::Peer));
    let queries = all.iter_mut().zip(tables).filter(|(_, tables)| tables.any(|table| table.query.is_some()));
    for ((replication, _), upstream) in queries.filter_map(|query| Some((query, stream?))) {
        let unfenced = Some("a query may read tables that it does not carry".to_owned());
        let (replica, stopped) = (Some(upstream.description.clone()), upstream.stopped.clone());
        *replication = ReplicationInfo { replica, unfenced, stopped, ..ReplicationInfo::default() };
    }
    Ok(all)
}

/// Without these, a row that was just written on the target would look wrong until it reached the source.
fn add_return_fences(
    context: &Context,
    tables: &Sides<Vec<&Table>>,
    all: &mut [ReplicationInfo],
) -> Result<()> {
    let upstreams =
        context.connect(Side::Source)?.upstreams(&tables.source).map_err(|error| error.on(Side::Source))?;
    for upstream in upstreams.iter().filter(|upstream| !upstream.read_only) {
        let fences = context.connect(Side::Target)?.fences(upstream, &tables.target);
        let fences = fences.map_err(|error| error.on(Side::Target))?;
        for ((replication, coverage), fence) in all.iter_mut().zip(&upstream.tables).zip(fences) {
            if let (Coverage::Fenced | Coverage::Peer, Ok(fence)) = (coverage, fence) {
                replication.fences_back.push(Fence { witness: fence.witness.other(), ..fence });
                let stopped =
                    upstream.stopped.as_ref().map(|why| format!("on the way back to the source, {why}"));
                replication.stopped = replication.stopped.take().or(stopped);
            }
        }
    }
    Ok(())
}

impl ReplicationInfo {
    /// Like `detect_replication`, but asks several times: a worker that crashes whenever it starts seems to run for a
    /// moment each time.
    pub(crate) fn observe(context: &Context, tables: &[&TablePlan]) -> Result<Vec<ReplicationInfo>> {
        let mut all = detect_replication(context, tables)?;
        for _ in 1..LOOKS {
            if all.iter().any(|replication| replication.replica.is_some() && replication.stopped.is_none()) {
                context.sleep(BETWEEN_LOOKS)?;
                let later = detect_replication(context, tables)?;
                all.iter_mut()
                    .zip(later)
                    .for_each(|(one, later)| one.stopped = one.stopped.take().or(later.stopped));
            }
        }
        Ok(all)
    }

    /// Each fence, with the side whose position it waits for.
    pub(crate) fn all_fences(&self) -> impl Iterator<Item = (Side, &Fence)> {
        let there = self.fences.iter().map(|fence| (Side::Source, fence));
        there.chain(self.fences_back.iter().map(|fence| (Side::Target, fence)))
    }

    /// The note that replication has stopped, and so that the differences are not lag.
    pub(crate) fn stopped_note(&self) -> Option<String> {
        self.stopped.as_ref().map(|why| format!("{STOPPED}: {why}"))
    }
}

impl Plan {
    pub(crate) fn find_fences(&mut self, context: &Context, live: &Live) -> Result<()> {
        if let Some(query) = &live.fence_query {
            let beats = Side::BOTH.map(|side| read_heartbeat(context, side, query));
            self.errors.extend(beats.into_iter().filter_map(Result::err));
        }
        let all = detect_replication(context, &self.tables().collect::<Vec<_>>())?;
        for (table, replication) in self.tables_mut().zip(all) {
            let rechecks = format!(
                "differences are rechecked up to {} times, {:?} apart",
                live.retry_max, live.retry_delay
            );
            let beat =
                if live.fence_query.is_some() { "and behind the heartbeat" } else { "on timers alone" };
            table.notes.push(match (&replication.replica, &replication.unfenced) {
                (Some(replica), None) => format!("{rechecks}, behind a fence: the target is {replica}"),
                (Some(replica), Some(why)) => {
                    format!("{rechecks}, {beat}: the target is {replica}, but has no fence: {why}")
                }
                (None, _) => format!("{rechecks}, {beat}: no replication into the table was found"),
            });
            (table.replication, table.live) = (replication, true);
        }
        Ok(())
    }
}

/// Runs `--fence-query`. Returns the heartbeat as bytes that sort in its order, or `None` before the first one.
pub(crate) fn read_heartbeat(context: &Context, side: Side, query: &str) -> Result<Option<Vec<u8>>> {
    const HELP: &str = "--fence-query must run on both sides, and give one number or time that rises";
    let failed = |error: Error| error.context("cannot read the heartbeat").or_help(HELP).on(side);
    let Some(text) = context.ask(side, |connection| connection.ask(query)).map_err(failed)? else {
        return Ok(None);
    };
    let mut beat = RowBuf::new();
    if !beat.push_number(text.as_bytes()) {
        beat.push(parse_moment(&text).ok_or_else(|| {
            failed(
                Error::new(format!("`{text}` is neither a number nor a time"))
                    .quoting("its value is neither a number nor a time"),
            )
        })?);
    }
    let mut key = Vec::new();
    Rule::default().write_key(
        side,
        beat.as_row().get(0).unwrap_or(Value::Null),
        &mut RowBuf::new(),
        &mut key,
    );
    Ok(Some(key))
}
