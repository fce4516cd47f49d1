//! A subscription of the pglogical extension.
//!
//! Its worker shows no position while the provider is idle, so the provider's slot is the witness.

use rowproof_model::{Coverage, Fence, Result, Side, Table, Upstream};
use rowproof_sql::topology;

use super::position::Position;
use super::{ANOTHER_SERVER, Fences, first_unmet, if_allowed, rows, text_rows, why_stopped};
use crate::catalog::Fields;
use crate::client::{Client, Record, garbled};
use crate::literal::string;

pub const PREFIX: &str = "postgres pglogical ";

const IS_INSTALLED: &str = "SELECT FROM pg_extension WHERE extname = 'pglogical'";

fn names(tables: &[&Table]) -> String {
    let name = |table: &&Table| {
        format!("format('%I.%I', {}, {})", string(&table.name.schema), string(&table.name.name))
    };
    format!("ARRAY[{}]::text[]", Vec::from_iter(tables.iter().map(name)).join(", "))
}

/// Spock's subscriptions are listed too, without a fence.
pub fn upstreams(client: &mut Client, tables: &[&Table]) -> Result<Vec<Upstream>> {
    let inflows = topology::postgres::extension_inflows(&mut |sql| text_rows(client, sql))?;
    if inflows.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT sub_name, sub_enabled,
            EXISTS (SELECT FROM pg_stat_activity
                WHERE application_name = format('pglogical apply %s:%s', datid, sub_id)),
            EXISTS (SELECT FROM pglogical.local_sync_status WHERE sync_subid = sub_id AND sync_status <> 'r'),
            json_build_object('slot', sub_slot_name, 'provider', sub_origin, 'node', sub_target, 'tables', {},
                'sets', sub_replication_sets, 'forwards', cardinality(sub_forward_origins) > 0)
        FROM pglogical.subscription ORDER BY 1",
        names(tables)
    );
    let reason = match rows(client, IS_INSTALLED)?.is_empty() {
        true => "Spock's progress is not read".to_owned(),
        false => match if_allowed(rows(client, &sql))? {
            Ok(records) => return records.iter().map(|record| upstream(record, tables)).collect(),
            Err(reason) => reason,
        },
    };
    Ok(inflows.into_iter().map(|inflow| topology::unfenced(inflow, tables, &reason)).collect())
}

fn upstream(record: &Record, tables: &[&Table]) -> Result<Upstream> {
    let mut fields = Fields::of(record);
    let description = format!("a pglogical subscriber (subscription {})", fields.value::<String>()?);
    let stopped = why_stopped(&mut fields)?;
    let coverage = match fields.flag()? {
        true => Coverage::Unfenced("its first copy is not done".to_owned()),
        false => Coverage::Fenced,
    };
    Ok(Upstream {
        description,
        read_only: false,
        stopped,
        tables: vec![coverage; tables.len()],
        native: format!("{PREFIX}{}", fields.value::<String>()?),
    })
}

pub fn fences(client: &mut Client, facts: &str, tables: &[&Table]) -> Result<Fences> {
    let none = |reason: &str| Ok(vec![Err(reason.to_owned()); tables.len()]);
    if rows(client, IS_INSTALLED)?.is_empty() {
        return none(ANOTHER_SERVER);
    }
    let sql = format!(
        "SELECT target->>'slot',
            EXISTS (SELECT FROM pglogical.local_node, pg_replication_slots WHERE node_id::text = target->>'provider'
                AND slot_name = target->>'slot' AND database = current_database() AND NOT pg_is_in_recovery()),
            (target->>'forwards')::bool OR NOT EXISTS (SELECT FROM pg_subscription_rel) AND NOT EXISTS (
                SELECT FROM pglogical.subscription WHERE sub_origin::text <> target->>'node'),
            name = target->'tables'->>(n::int - 1),
            EXISTS (SELECT FROM pglogical.replication_set JOIN pglogical.replication_set_table USING (set_id)
                JOIN pg_class c ON c.oid = set_reloid AND NOT c.relhassubclass
                WHERE set_reloid = to_regclass(name) AND set_name IN (SELECT json_array_elements_text(target->'sets'))
                AND replicate_insert AND replicate_update AND replicate_delete AND replicate_truncate
                AND set_att_list IS NULL AND set_row_filter IS NULL)
        FROM CAST({} AS json) target, unnest({}) WITH ORDINALITY asked (name, n) ORDER BY n",
        string(facts),
        names(tables)
    );
    match if_allowed(rows(client, &sql))? {
        Ok(records) if records.len() == tables.len() => records.iter().map(fence).collect(),
        Ok(_) => Err(garbled()),
        Err(reason) => none(&reason),
    }
}

fn fence(record: &Record) -> Result<Result<Fence, String>> {
    let mut fields = Fields::of(record);
    let slot: String = fields.value()?;
    let reasons = [
        ANOTHER_SERVER,
        "the subscription leaves out changes that the source itself received",
        "it carries the source's table to a table of another name",
        "none of its replication sets carries the whole of the source's table",
    ];
    let fence = Fence { witness: Side::Source, native: format!("{PREFIX}{slot}") };
    Ok(first_unmet(&mut fields, &reasons)?.map_or(Ok(fence), Err))
}

/// Gives a row, on the provider, once the position is applied.
pub fn arrival(slot: &str, Position { reachable, .. }: Position) -> String {
    format!(
        "SELECT FROM pg_replication_slots WHERE slot_name = {} AND confirmed_flush_lsn - '0/0' >= {reachable}",
        string(slot)
    )
}
