//! Following the binary log, over the protocol that a replica uses.
//!
//! The events are decoded here, and not by `mysql_common`. That crate does not know MariaDB's GTID events, and this
//! reader needs little: it passes over every value but the key's, and gives those exactly as a scan does.

mod bypass;
mod cascade;
mod check;
mod definition;
mod dump;
mod event;
#[cfg(test)]
mod fuzz;
mod horizon;
mod image;
mod position;
mod reader;
mod relation;
mod rows;
mod statement;
mod transactions;
mod value;
mod xa;

use rowproof_model::{ChangeLog, ChangeLogs, Error, LogCheck, LogOptions, LogPosition, Result, Watched};

use self::position::Log;
use self::reader::Reader;
use crate::connection::MySqlConnection;

impl ChangeLogs for MySqlConnection {
    fn check_log(&mut self, tables: &[Watched], options: &LogOptions) -> Result<LogCheck> {
        refuse_slot(options)?;
        check::check(self, tables)
    }

    fn change_log(&mut self, options: &LogOptions) -> Result<Box<dyn ChangeLog>> {
        refuse_slot(options)?;
        Ok(Box::new(Reader::new(self.another()?)))
    }

    fn log_end(&mut self) -> Result<LogPosition> {
        let (log, end) = Log::find(self)?;
        log.position(&end)
    }
}

fn refuse_slot(options: &LogOptions) -> Result<()> {
    options.slot.as_ref().map_or(Ok(()), |slot| {
        Err(Error::new(format!(
            "the slot `{slot}` was named, and MySQL and MariaDB have no replication slots"
        ))
        .with_help("leave the slot out: a watch goes on from its saved position in the binary log"))
    })
}
