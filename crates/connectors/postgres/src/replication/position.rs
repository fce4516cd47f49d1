//! A place in the source's write-ahead log that covers every visible commit, and that replication will reach.

use rowproof_model::Result;
use serde::{Deserialize, Serialize};

use super::{if_allowed, rows};
use crate::catalog::Fields;
use crate::client::{Client, Pipeline, garbled};
use crate::transaction::{BEGIN, COMMIT};

/// The insert position, because an asynchronous commit is visible before it is written or flushed.
pub const CURRENT: &str = "(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
    ELSE pg_current_wal_insert_lsn() END - '0/0')";

/// The longest page header. It is shorter than the shortest header and the shortest record together.
const PAGE_HEADER: u64 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// No visible commit ends after it.
    pub end: u64,
    /// A reader that has finished a record at or after it has finished every record up to `end`.
    pub reachable: u64,
}

impl Position {
    /// When a record fills its page, the insert position lies after the next page's header, where no record ends.
    /// So near the top of a page no whole record fits, so the top itself does as well.
    pub fn at(end: u64, page_size: u64) -> Position {
        let into_page = end.checked_rem(page_size).filter(|&bytes| bytes <= PAGE_HEADER);
        Position { end, reachable: end - into_page.unwrap_or(0) }
    }
}

/// Callers that check privileges run it too.
pub fn query() -> String {
    format!(
        "SELECT {CURRENT} AS current, current_setting('wal_block_size'), pg_is_in_recovery() AS is_standby,
            CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() - '0/0' END"
    )
}

pub fn take(client: &mut Client, is_logical: bool) -> Result<Position> {
    let records = rows(client, &query())?;
    let mut fields = Fields::of(records.first().ok_or_else(garbled)?);
    let position = Position::at(fields.value()?, fields.value()?);
    let (_is_standby, flushed) = (fields.flag()?, fields.optional::<u64>()?);
    if flushed.is_some_and(|flushed| is_logical || flushed < position.reachable) {
        nudge(client)?;
    }
    Ok(position)
}

/// Commits an empty transaction. Only flushed log is sent, and an idle server leaves records that no commit follows
/// (a read that prunes a page writes one) unflushed for 15 seconds. It also gives a subscriber something beyond the
/// position to hear of. A user who may not do this only waits longer.
fn nudge(client: &mut Client) -> Result<()> {
    // Never wait for a synchronous standby, which may be the one that is stuck.
    let commit_record = "SELECT set_config('synchronous_commit', 'off', true), txid_current()";
    let mut pipeline = Pipeline::default();
    [BEGIN, commit_record, COMMIT].iter().try_for_each(|statement| pipeline.execute(statement))?;
    if_allowed(client.run(pipeline)).map(drop)
}

#[cfg(test)]
mod tests {
    use super::Position;

    #[test]
    fn only_a_position_among_page_headers_moves_back() {
        let reachable = [8192, 8216, 8232, 8240, 16383].map(|end| Position::at(end, 8192).reachable);
        assert_eq!(reachable, [8192, 8192, 8192, 8240, 16383]);
    }
}
