//! Following committed changes, by logical decoding with the `test_decoding` plugin, which needs no publication.
//!
//! The changes come over the replication protocol. The SQL functions for decoding would gather each transaction whole
//! before they answer, and would read the log again from the oldest open transaction at every call.

mod catalog;
mod encoding;
pub(crate) mod line;
pub(crate) mod long_line;
mod member;
mod prerequisites;
mod reader;
mod sessions;
mod slot;
mod status;
pub(crate) mod text;
mod undone;
mod visibility;

use std::sync::atomic::Ordering::SeqCst;

use rowproof_model::{ChangeLog, ChangeLogs, LogCheck, LogOptions, LogPosition, Result, Watched};

use self::catalog::Catalog;
use self::reader::Reader;
use self::status::Status;
use super::connection::Session;
use super::replication::position;

impl ChangeLogs for Session {
    fn check_log(&mut self, tables: &[Watched], options: &LogOptions) -> Result<LogCheck> {
        let lacks = prerequisites::lacks(&mut self.client, options, self.log_readers.load(SeqCst) > 0)?;
        let mut catalog = Catalog::default();
        catalog.follow(&mut self.client, tables)?;
        Ok(LogCheck { lacks, tables: catalog.logged(self.client.announced()), unlogged: None })
    }

    fn change_log(&mut self, options: &LogOptions) -> Result<Box<dyn ChangeLog>> {
        Ok(Box::new(Reader::beside(&mut self.client, options, self.log_readers.clone())?))
    }

    fn log_end(&mut self) -> Result<LogPosition> {
        let history = Status::read(&mut self.client)?.history;
        Ok(history.position(position::take(&mut self.client, false)?.end))
    }
}
