//! Telling that a table was not written: by the server's transactions, or else by its rows' versions.

use rowproof_model::{Result, Table, WriteMark, WriteMarks};
use rowproof_sql::Dialect as _;

use super::catalog::{Fields, large_objects};
use super::client::garbled;
use super::connection::Session;
use super::dialect::{Dialect, HAS_VERSIONS};
use super::transaction::query;

/// A snapshot changes whenever a transaction that wrote ends. A standby's does not list the running ones, so its
/// position is added. The pg_stat counters would not do: they are reported seconds late.
const MARK: &str = "SELECT concat_ws(' ', txid_current_snapshot(), pg_last_wal_replay_lsn()),
    txid_snapshot_xmin(txid_current_snapshot()) % 4294967296,
    EXISTS (SELECT FROM pg_foreign_table JOIN pg_inherits ON inhrelid = ftrelid)";

impl WriteMarks for Session {
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        // A view or a query may read what another server holds.
        let is_stored = table.native.contains(HAS_VERSIONS) && table.query.is_none();
        if !is_stored && large_objects::rows(table).is_none() {
            return Ok(None);
        }
        let [rows] = query(&mut self.client, [MARK])?;
        let mut fields = Fields::of(rows.first().ok_or_else(garbled)?);
        let (state, oldest_running): (String, u32) = (fields.value()?, fields.value()?);
        let may_have_foreign_rows = fields.flag()? && table.storage.is_none();
        // A frozen row keeps its number, whose age may have wrapped round to below zero.
        let newer = format!("age(xmin) BETWEEN 0 AND age('{oldest_running}'::xid)");
        let newer_rows = Dialect::new(self.client.announced(), table).version(table).map(|_| newer);
        Ok((!may_have_foreign_rows).then_some(WriteMark { state, newer_rows }))
    }
}
