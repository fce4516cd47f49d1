//! An open SQLite file.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Cancel, CancelFlag, Column, Connection, Deletion, Error, Origin, Output, Queries, Read, Result, Scan,
    Server, Table, TableEntry, TableName, Value, WriteMark, WriteMarks, capabilities,
};
use rowproof_sql::{self as sql, Dialect, derived};
use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;

use super::catalog::{self, SCHEMA};
use super::dialect::Sqlite;
use super::error::translate;
use super::scan::{SqliteScan, stored};

const LOCK_WAIT: Duration = Duration::from_secs(5);

/// How many of SQLite's instructions run between looks at the cancel flag.
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) struct SqliteConnection {
    pub(super) file: rusqlite::Connection,
    pub(super) identity: String,
    cancelled: Arc<CancelFlag>,
}

impl SqliteConnection {
    pub(super) fn open(path: &Path, access: OpenFlags) -> Result<Self> {
        let unreadable = |error: std::io::Error| {
            Error::new(error.to_string()).with_help("check the path: rowproof never creates a database")
        };
        // Absolute, so that a file named `:memory:` or `file:x` is taken as a file.
        let path = path.canonicalize().map_err(unreadable)?;
        if path.is_dir() {
            return Err(Error::new("it is a folder").with_help("give the path of a SQLite file"));
        }
        let identity = file_identity(&path).map_err(unreadable)?;
        let flags = access | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let file = rusqlite::Connection::open_with_flags(path, flags).map_err(translate)?;
        let cancelled = Arc::new(CancelFlag::default());
        configure(&file, Arc::clone(&cancelled)).map_err(translate)?;
        Ok(SqliteConnection { file, identity, cancelled })
    }

    /// They declare no types, so the other side's decide how their values are read.
    fn outputs(&self, select: &str) -> Result<Vec<Column>> {
        let statement = self.file.prepare(select).map_err(translate)?;
        let column =
            |name: &str| Column { name: name.to_owned(), loose: true, nullable: true, ..Column::default() };
        Ok(statement.column_names().into_iter().map(column).collect())
    }

    fn prepare(&self, read: &Read<'_>) -> Result<rusqlite::Statement<'_>> {
        self.file.prepare(&self.explain(read)?).map_err(translate)
    }
}

fn configure(file: &rusqlite::Connection, cancelled: Arc<CancelFlag>) -> rusqlite::Result<()> {
    file.busy_timeout(LOCK_WAIT)?;
    // Otherwise a misspelt "column" is a string, and a filter on it silently selects nothing.
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    file.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || cancelled.is_set()));
    // SQLite reads nothing until it is asked, so this is where a file that is no database shows.
    file.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    super::log::start(file);
    Ok(())
}

#[cfg(unix)]
fn file_identity(path: &Path) -> std::io::Result<String> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| format!("sqlite/{}/{}", file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn file_identity(path: &Path) -> std::io::Result<String> {
    Ok(format!("sqlite/{}", path.display()))
}

impl Connection for SqliteConnection {
    capabilities! {
        offers Queries, WriteMarks, Repairable, Structures;
        lacks Outlines, Advisable, Replication, Positions, ChangeLogs, Pipelines;
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server {
            product: format!("SQLite {}", rusqlite::version()),
            default_schema: Some(SCHEMA.to_owned()),
            identity: self.file.path().map(str::to_owned),
            position: self.file.path().and_then(super::write_mark::position),
            ..Server::default()
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![SCHEMA.to_owned()])
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        if schema == SCHEMA { catalog::tables(&self.file).map_err(translate) } else { Ok(Vec::new()) }
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        catalog::describe(&self.file, &self.identity, names)
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(reads.iter().map(|read| SqliteScan::new(self.prepare(read)?, read).map(drop)).collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        // The scan adds a row's version, always NULL, for which the widest table would leave no room.
        let output = match read.output {
            Output::Versioned { columns } => Output::unordered(columns),
            other => other,
        };
        sql::select(&Sqlite, &Read { output, ..read.clone() })
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(SqliteScan::new(self.prepare(read)?, read)?))
    }

    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.cancelled.clone()
    }

    fn is_usable(&self) -> bool {
        !self.cancelled.is_set()
    }
}

impl Queries for SqliteConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        let table = derived::query_table(name, query);
        Ok(Table { columns: self.outputs(&format!("SELECT * FROM {}", Sqlite.table(&table)))?, ..table })
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        let described = self.outputs(&derived::expression_probe(&Sqlite, table, expression))?;
        derived::expression_column(described, name, expression)
    }

    fn undeleted(&mut self, _table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        derived::undeleted(&Sqlite, column, deletion)
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        let selects = reads.iter().map(|read| self.explain(read)).collect::<Result<Vec<_>>>()?;
        super::origins::origins(&self.file, &self.identity, &selects).map_err(translate)
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        let mut statement = self.file.prepare(sql).map_err(translate)?;
        // Even a connection that only reads lets VACUUM INTO create a file.
        if !statement.readonly() {
            return Err(Error::new("the query would write").with_help("give a SELECT"));
        }
        let mut rows = statement.query([]).map_err(translate)?;
        let Some(row) = rows.next().map_err(translate)? else { return Ok(None) };
        Ok(match stored(row.get_ref(0).map_err(translate)?) {
            Value::Null => None,
            value => Some(value.to_string()),
        })
    }
}

impl WriteMarks for SqliteConnection {
    fn write_mark(&mut self, _table: &Table) -> Result<Option<WriteMark>> {
        Ok(self.file.path().and_then(super::write_mark::take))
    }
}
