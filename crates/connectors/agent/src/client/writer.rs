//! A writer whose transaction is the agent's.

use std::sync::Arc;

use rowproof_model::{
    Batch, Cancel, Edit, Edited, Error, ErrorKind, Fill, Read, Result, RowSource, Writer, each_batch,
};

use super::session::Session;
use crate::line::Fault;
use crate::message::{OwnedEdited, OwnedRead, Write};
use crate::rows;

pub(super) struct AgentWriter(pub Session);

fn owned(tables: &[Edited<'_>]) -> Vec<OwnedEdited> {
    tables.iter().map(OwnedEdited::of).collect()
}

impl AgentWriter {
    fn try_load(&self, call: &Write, fill: &mut RowSource<'_>) -> Result<Result<u64>, Fault> {
        let channel = &self.0.channel;
        channel.say(call)?;
        let sent = rows::send_all(channel, fill, || !channel.has_message())?;
        channel.reply(if sent == Ok(Fill::End) { Ok(()) } else { Err(Error::interrupted()) }, true)?;
        match (sent, self.0.answer()?) {
            (Err(own), _) => Ok(Err(own)),
            (Ok(Fill::More), Ok(_)) => Err(Fault::Garbled),
            (Ok(_), stored) => Ok(stored),
        }
    }
}

impl Writer for AgentWriter {
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.0.call(&Write::Begin(owned(tables)))
    }

    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        let call = Write::Scan(OwnedRead::of(read).into(), lock);
        each_batch(&mut self.0.scan(&call, rows::width_of(read.output))?, take)
    }

    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()> {
        self.0.call(&Write::Apply(OwnedEdited::of(&table), edits.to_vec()))
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.0.call(&Write::Clear(owned(tables)))
    }

    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        let call = Write::Load(OwnedEdited::of(&table), columns.to_vec());
        self.try_load(&call, rows).map_err(|fault| self.0.failed(fault))?
    }

    /// Whatever kept the answer from arriving, the commit may have happened.
    fn commit(&mut self) -> Result<()> {
        self.0
            .try_call(&Write::Commit)
            .map_err(|fault| self.0.failed(fault).with_kind(ErrorKind::Disconnected))?
    }

    fn rollback(&mut self) -> Result<()> {
        self.0.call(&Write::Rollback)
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.0.call(&Write::Execute(sql.to_owned()))
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.0.channel.closer()
    }
}

/// Waits for the rollback, so that the next writer does not meet this one's locks.
impl Drop for AgentWriter {
    fn drop(&mut self) {
        let _ = self.0.try_call::<()>(&Write::Finish);
    }
}
