//! A logical subscription.
//!
//! The subscriber's own worker is the witness. A slot's `confirmed_flush_lsn` tells how far *some* subscriber has
//! come, and a clone of the subscriber, or the next one in a chain, names the same slot.

use rowproof_model::{Coverage, Fence, Result, Side, Table, TableKind, Upstream};

use super::position::{self, Position};
use super::{Fences, first_unmet, if_allowed, rows, why_stopped};
use crate::catalog::Fields;
use crate::client::{Client, Record, garbled};
use crate::dialect::{name_arrays, with_descendants};
use crate::literal::string;

pub const PREFIX: &str = "postgres subscription ";

const FIRST_VERSION_WITH_ORIGIN_FILTER: u32 = 16;

/// More log than a subscriber can confirm between our look at it and our look at its slot.
const SLOT_SLACK: u64 = 64 << 20;

/// `asked (n, oid)`: the tables, numbered from 1. `below`: each with its partitions and the descendants that are read
/// with it, at any depth. `above`: each of those (`member`) with the tables that it is a partition of.
fn families(tables: &[&Table]) -> String {
    format!(
        "RECURSIVE asked AS (
            SELECT wanted.n, c.oid
            FROM unnest({}) WITH ORDINALITY wanted (schema, name, n)
            LEFT JOIN pg_namespace s ON s.nspname = wanted.schema
            LEFT JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = wanted.name
        ), partitions AS (
            SELECT inhrelid, inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid AND c.relispartition
        ), below (n, oid) AS (
            SELECT n, oid FROM asked UNION SELECT n, inhrelid FROM below JOIN pg_inherits ON inhparent = below.oid
            JOIN pg_class c ON c.oid = inhrelid AND (c.relispartition OR ({})[n])
        ), above (n, member, oid) AS (
            SELECT n, oid, oid FROM below
            UNION ALL SELECT n, member, inhparent FROM above JOIN partitions ON inhrelid = oid
        )",
        name_arrays(tables.iter().map(|table| &table.name)),
        with_descendants(tables.iter().copied())
    )
}

/// For each subscription: its name, whether it has a slot, whether it takes every origin, the tables that it writes,
/// those that it is still copying, whether it is enabled, whether it has a worker, and the facts for the source.
/// Before version 14 only a view shows its OID.
fn subscriptions(client: &Client, tables: &[&Table]) -> String {
    let has_origins = client.announced().major_version() >= FIRST_VERSION_WITH_ORIGIN_FILTER;
    let takes_all = if has_origins { "s.suborigin = 'any'" } else { "true" };
    format!(
        "WITH {}, written AS (
            SELECT DISTINCT n, srsubid, srsubstate, srsublsn, s.nspname, c.relname
            FROM above JOIN pg_subscription_rel ON srrelid = above.oid
            JOIN pg_class c ON c.oid = srrelid JOIN pg_namespace s ON s.oid = c.relnamespace
        ), workers AS (
            SELECT subid, subname, max(received_lsn - '0/0') FILTER (WHERE relid IS NULL) AS received,
                max(latest_end_lsn - '0/0') FILTER (WHERE relid IS NULL) AS heard,
                count(pid) FILTER (WHERE relid IS NULL) > 0 AS runs
            FROM pg_stat_subscription WHERE subid IN (SELECT srsubid FROM pg_subscription_rel) GROUP BY 1, 2
        )
        SELECT s.subname, s.subslotname IS NOT NULL, {takes_all}, coalesce(t.written, ''), coalesce(t.copying, ''),
            s.subenabled, w.runs,
            json_build_object('id', w.subid, 'slot', s.subslotname, 'publications', s.subpublications,
                'tables', coalesce(t.names, '[]'), 'reached', greatest(w.received, t.copied, 0), 'heard', w.heard)
        FROM pg_subscription s JOIN workers w USING (subname), LATERAL (
            SELECT string_agg(n::text, ' ') AS written, max(srsublsn - '0/0') AS copied,
                string_agg(n::text, ' ') FILTER (WHERE srsubstate <> 'r') AS copying,
                json_agg(format('%I.%I', nspname, relname)) AS names
            FROM written WHERE srsubid = w.subid
        ) t
        WHERE s.subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY 1",
        families(tables)
    )
}

pub fn upstreams(client: &mut Client, tables: &[&Table]) -> Result<Vec<Upstream>> {
    let any = if_allowed(rows(client, "SELECT FROM pg_subscription_rel LIMIT 1"))?;
    if any.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let sql = subscriptions(client, tables);
    let reason = match if_allowed(rows(client, &sql))? {
        Ok(records) => return records.iter().map(|record| upstream(record, tables)).collect(),
        Err(reason) => reason,
    };
    let listed = "SELECT FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
        WHERE d.datname = current_database()";
    let exists = any.is_ok() || if_allowed(rows(client, listed))?.is_ok_and(|found| !found.is_empty());
    let unread = Upstream {
        description: "a logical subscriber".to_owned(),
        read_only: false,
        stopped: None,
        tables: vec![Coverage::Unfenced(reason); tables.len()],
        native: format!("{PREFIX}{{}}"),
    };
    Ok(exists.then_some(unread).into_iter().collect())
}

fn upstream(record: &Record, tables: &[&Table]) -> Result<Upstream> {
    let mut fields = Fields::of(record);
    let (name, has_slot, takes_all) = (fields.value::<String>()?, fields.flag()?, fields.flag()?);
    let (mut written, copying) = (fields.list::<usize>()?, fields.list::<usize>()?);
    written.sort_unstable();
    let stopped = why_stopped(&mut fields)?;
    let coverage = |(number, table): (usize, &&Table)| {
        let reason = match () {
            () if table.kind == TableKind::View => "it is a view",
            () if written.binary_search(&number).is_err() => return Coverage::Outside,
            () if copying.contains(&number) => "its first copy is not done",
            () if !has_slot => "the subscription has no slot",
            () if !takes_all => "the subscription leaves out changes that the source itself received",
            () => return Coverage::Fenced,
        };
        Coverage::Unfenced(reason.to_owned())
    };
    Ok(Upstream {
        description: format!("a logical subscriber (subscription {name})"),
        read_only: false,
        stopped,
        tables: (1..).zip(tables).map(coverage).collect(),
        native: format!("{PREFIX}{}", fields.value::<String>()?),
    })
}

/// Whether this database has the slot, and whether the subscriber's positions can be places in this log. A standby's
/// copy of its primary's slot is never active.
fn recognition(facts: &str) -> String {
    format!(
        "SELECT target->>'id', slot.slot_name IS NOT NULL,
            (target->>'reached')::numeric <= here.current
                AND coalesce((target->>'heard')::numeric + {SLOT_SLACK} >= slot.restart_lsn - '0/0', true)
                AND (slot.active OR NOT here.is_standby)
        FROM ({}) here, CAST({} AS json) target
        LEFT JOIN pg_replication_slots slot
            ON slot.slot_name = target->>'slot' AND slot.database = current_database() AND slot.plugin = 'pgoutput'",
        position::query(),
        string(facts)
    )
}

/// For each table, whether every partition that holds its rows is published and subscribed to: at all, with all
/// operations, with all rows, and with all columns. JSON reads the columns that only some versions have.
fn publication(facts: &str, tables: &[&Table]) -> String {
    format!(
        "WITH {}, target AS (SELECT {}::json AS facts), published AS (
            SELECT c.oid, pubinsert, pubupdate, pubdelete,
                coalesce((to_jsonb(p)->>'pubtruncate')::bool, true) AS pubtruncate,
                to_jsonb(t)->>'rowfilter' IS NULL AS all_rows,
                NOT EXISTS (
                    SELECT FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                    AND coalesce(to_jsonb(a)->>'attgenerated', '') = '' AND NOT to_jsonb(t)->'attnames' ? attname
                ) AS all_columns
            FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
            JOIN pg_namespace s ON s.nspname = t.schemaname
            JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = t.tablename
            WHERE pubname IN (SELECT json_array_elements_text(facts->'publications') FROM target)
                AND format('%I.%I', t.schemaname, t.tablename)
                    IN (SELECT json_array_elements_text(facts->'tables') FROM target)
        ), leaves AS (
            SELECT n, count(p.oid) > 0 AS at_all,
                bool_or(pubinsert) AND bool_or(pubupdate) AND bool_or(pubdelete) AND bool_or(pubtruncate) AS operations,
                bool_or(all_rows) AS all_rows, bool_and(all_columns) AS all_columns
            FROM above JOIN pg_class c ON c.oid = member AND c.relkind <> 'p'
            LEFT JOIN published p ON p.oid = above.oid GROUP BY n, member
        )
        SELECT bool_and(at_all), bool_and(operations), bool_and(all_rows), bool_and(all_columns)
        FROM asked LEFT JOIN leaves USING (n) GROUP BY n ORDER BY n",
        families(tables),
        string(facts)
    )
}

pub fn fences(client: &mut Client, facts: &str, tables: &[&Table]) -> Result<Fences> {
    let none = |reason: &str| Ok(vec![Err(reason.to_owned()); tables.len()]);
    let answers = rows(client, &recognition(facts))
        .and_then(|slot| Ok((slot, rows(client, &publication(facts, tables))?)));
    let (slot, published) = match if_allowed(answers)? {
        Ok(answers) => answers,
        Err(reason) => return none(&reason),
    };
    let mut fields = Fields::of(slot.first().ok_or_else(garbled)?);
    match (fields.optional::<u32>()?, fields.flag()?, fields.flag()?) {
        (Some(id), true, true) => {
            let fence = Fence { witness: Side::Target, native: format!("{PREFIX}{id}") };
            published.iter().map(|record| Ok(gap(record)?.map_or_else(|| Ok(fence.clone()), Err))).collect()
        }
        (_, true, _) => none("it follows another server, which has a slot of the same name"),
        _ => none("it follows another server or database"),
    }
}

fn gap(record: &Record) -> Result<Option<String>> {
    let reasons = [
        "the source's table, or a partition of it, is not published to it",
        "its publication leaves out some operations",
        "its publication leaves out some rows",
        "its publication leaves out some columns",
    ];
    first_unmet(&mut Fields::of(record), &reasons)
}

/// Gives a row once the position is applied. The worker takes messages in order, and commits come in the log's
/// order. It shows a message's position before applying it, so `received_lsn` must be past the end; it shows
/// `latest_end_lsn` on a keepalive, which leaves nothing to apply.
pub fn arrival(id: &str, Position { end, reachable }: Position) -> String {
    format!(
        "SELECT FROM pg_stat_subscription s WHERE subid = {}::oid AND relid IS NULL
            AND to_jsonb(s)->>'leader_pid' IS NULL
            AND (received_lsn - '0/0' > {end} OR latest_end_lsn - '0/0' >= {reachable})",
        string(id)
    )
}
