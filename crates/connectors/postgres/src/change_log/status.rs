//! What a reader keeps asking the server: which log it writes, and which transactions a SELECT sees.

use rowproof_model::{Lack, LogPosition, Result};

use super::visibility::Snapshot;
use crate::catalog::Fields;
use crate::client::{Client, garbled};
use crate::replication::position::Position;
use crate::transaction::query;

/// A standby's control file learns of a new timeline soon after its replay does.
const STATUS: &str = "SELECT (SELECT system_identifier FROM pg_control_system()) || '/' || CASE
        WHEN pg_is_in_recovery() THEN greatest((SELECT timeline_id FROM pg_control_checkpoint()),
            (SELECT min_recovery_end_timeline FROM pg_control_recovery()))
        ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END,
    current_setting('wal_block_size'), txid_current_snapshot(), pg_last_wal_replay_lsn(),
    CASE WHEN NOT pg_is_in_recovery() THEN current_setting('synchronous_standby_names') END,
    current_setting('application_name')";

/// One server's log, on one timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    name: String,
    page_size: u64,
}

impl History {
    /// The end of the log can lie just after a page's header, where no record ends. So that a reader gets there, every
    /// place so near the top of a page has the order of the top. At most one record ends among them.
    pub fn order(&self, lsn: u64) -> u128 {
        Position::at(lsn, self.page_size).reachable.into()
    }

    pub fn position(&self, lsn: u64) -> LogPosition {
        LogPosition {
            history: self.name.clone(),
            order: self.order(lsn),
            shown: format!("LSN {}", spelled(lsn)),
            native: lsn.to_string(),
        }
    }

    /// `None` if the position is in another log.
    pub fn lsn(&self, position: &LogPosition) -> Option<u64> {
        position.native.parse().ok().filter(|_| position.history == self.name)
    }
}

pub fn spelled(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}

pub fn parse_lsn(text: &str) -> Option<u64> {
    let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
    let (high, low) = text.split_once('/')?;
    Some(half(high)? << 32 | half(low)?)
}

pub struct Status {
    pub history: History,
    pub snapshot: Snapshot,
    /// A standby's snapshot does not list the running transactions, so only this shows that one has ended.
    pub replayed: Option<String>,
    /// Present if the server would count a reader's confirmations as a synchronous standby's. Commits would then
    /// wait for the reader, and be reported as safe when no standby has them.
    pub as_standby: Option<Lack>,
}

impl Status {
    pub fn read(client: &mut Client) -> Result<Status> {
        let [rows] = query(client, [STATUS])?;
        let mut fields = Fields::of(rows.first().ok_or_else(garbled)?);
        let history = History { name: fields.value()?, page_size: fields.value()? };
        let snapshot = Snapshot::parse(&fields.value::<String>()?).ok_or_else(garbled)?;
        let (replayed, standbys, our_name): (_, Option<String>, String) =
            (fields.optional()?, fields.optional()?, fields.value()?);
        let as_standby = standbys.filter(|standbys| lists(standbys, &our_name)).map(|standbys| Lack {
            problem: format!(
                "synchronous_standby_names is `{standbys}`, so the server would take rowproof for a synchronous standby"
            ),
            statement: None,
            then: Some("list only the real standbys there, by name, and reload the configuration".to_owned()),
        });
        Ok(Status { history, snapshot, replayed, as_standby })
    }
}

/// `standbys` is such as `a, b` or `ANY 1 (a, "b c", *)`.
fn lists(standbys: &str, name: &str) -> bool {
    let mut listed = standbys.split([',', '(', ')']).map(|it| it.trim().trim_matches('"'));
    listed.any(|it| it == "*" || !it.is_empty() && it.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_of_standbys_takes_us_by_name_or_by_a_star() {
        let lists = ["", "a, rowproof2", "*", "ANY 1 (a, \"*\")", "2(a,RowProof )"];
        assert_eq!(lists.map(|it| super::lists(it, "rowproof")), [false, false, true, true, true]);
    }
}
