//! Telling that a table was not written, by the end of InnoDB's redo log, which every commit moves.

use rowproof_model::{Result, Table, WriteMark, WriteMarks};

use super::charset::quoted;
use super::connection::MySqlConnection;
use super::query::ask_all;

/// It needs no privilege. Only MariaDB has it.
const LOG_END: &str = "SHOW GLOBAL STATUS LIKE 'Innodb_lsn_current'";

impl WriteMarks for MySqlConnection {
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        if table.query.is_some() {
            return Ok(None);
        }
        let engine = format!(
            "SELECT engine FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            quoted(&table.name.schema),
            quoted(&table.name.name)
        );
        let [engines, log_end] = ask_all(&mut self.wire, [&engine, LOG_END])?.map(Result::unwrap_or_default);
        let is_logged = !engines.is_empty() && engines.iter().all(|record| record.text(0) == "InnoDB");
        let state = log_end.first().filter(|_| is_logged).map(|record| record.text(1).to_owned());
        Ok(state.map(|state| WriteMark { state, newer_rows: None }))
    }
}
