//! Each call is one read-only transaction, sent in one piece, whose settings end with it.

use rowproof_model::{Output, Read, Result, TableKind};
pub use rowproof_sql::postgres::FIXED_SETTINGS;

use super::client::{Announced, Client, Record, garbled};
use super::digest::strides;

/// The level is named because a standby refuses a default of SERIALIZABLE.
pub const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY";
pub const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
pub const COMMIT: &str = "COMMIT";
const FIRST_VERSION_THAT_CHECKS_CLIENTS: u32 = 14;

/// The rows of each of `queries`, from one snapshot and in one round trip.
pub fn query<const N: usize>(client: &mut Client, queries: [&str; N]) -> Result<[Vec<Record>; N]> {
    let start = [BEGIN_SNAPSHOT, &format!("SELECT {NO_JIT}")];
    let results = client.read(&[&start[..], &queries, &[COMMIT]].concat())?;
    let results: Vec<_> = results.into_iter().skip(start.len()).take(N).collect();
    results.try_into().map_err(|_| garbled())
}

/// Compiling takes longer than most of our queries do. Servers before version 11 have no such setting.
pub const NO_JIT: &str =
    "CASE WHEN current_setting('jit', true) = 'on' THEN set_config('jit', 'off', true) END";

/// One statement that makes every setting for `read`, as SET LOCAL would.
pub fn settings(server: &Announced, read: &Read<'_>) -> String {
    let mut all: Vec<String> = FIXED_SETTINGS.iter().map(|(name, value)| set(name, value)).collect();
    all.push(NO_JIT.to_owned());
    // When it is off, a policy that we do not know of is an error, and cannot hide rows.
    all.push(set("row_security", if read.table.row_security { "on" } else { "off" }));
    if server.stores_raw_text() {
        all.push(set("client_encoding", "SQL_ASCII"));
    }
    if needs_no_sort(read) {
        all.push(set("enable_sort", "off"));
    }
    if strides::walkable(read).is_some() {
        all.push(set("enable_seqscan", "off"));
    }
    if server.major_version() >= FIRST_VERSION_THAT_CHECKS_CLIENTS {
        // Ends a query whose cancel request came too early or never came. Not every system allows it.
        let check = set("client_connection_check_interval", "1s");
        all.push(format!("CASE WHEN version() LIKE '%linux%' THEN {check} END"));
    }
    if let Some(limit) = read.time_limit {
        let millis = limit.as_millis().clamp(1, i32::MAX as u128);
        all.push(format!("set_config('statement_timeout', least({OWN_TIME_LIMIT}, {millis})::text, true)"));
    }
    format!("SELECT {}", all.join(", "))
}

/// The milliseconds that the server allows a query, or NULL if it sets no limit. `transaction_timeout`, from
/// version 17, ends the whole session, so a query is to be cancelled a little before it.
pub const OWN_TIME_LIMIT: &str = "least(\
    nullif((extract(epoch FROM current_setting('statement_timeout')::interval) * 1000)::int, 0), \
    nullif((extract(epoch FROM current_setting('transaction_timeout', true)::interval) * 800)::int, 0))";

pub fn set(name: &str, value: &str) -> String {
    format!("set_config('{name}', '{value}', true)")
}

/// The planner would sort a table that lacks statistics although an index has its order, and would sort into
/// blocks because it cannot tell how few they are. A sort is slower, and spills to the server's disk.
fn needs_no_sort(read: &Read<'_>) -> bool {
    let serves =
        |order| read.table.indexes.iter().any(|index| index.sequential && index.columns.starts_with(order));
    match read.output {
        _ if read.table.kind == TableKind::View => false,
        Output::Rows { order: order @ [_, ..], .. } => {
            read.filter.is_none() && read.only.is_none() && serves(order)
        }
        Output::Rows { .. } | Output::Versioned { .. } | Output::Count => false,
        Output::Digests { .. } => true,
    }
}
