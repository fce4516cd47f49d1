//! A driver's connection: finding out what it leads to, and running statements on it.

use std::sync::Arc;

use adbc_core::error::{Error as DriverError, Status};
use adbc_core::options::{InfoCode, OptionConnection};
use adbc_core::{Connection, Optionable, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use rowproof_model::{Error, ErrorKind, Instance, Result};
use rowproof_sql::{Logged, Record};

use super::address::refuse_native;
use super::column::records;
use super::database::Login;
use super::dialect::{Engine, Sql};
use super::duckdb_file::OpenFile;
use super::secrets::Secrets;
use super::worker::Canceller;
use super::{driver, postgres};

/// An account or a user may have changed any of these. A limit on a result's rows would cut it short in silence.
const SNOWFLAKE_SETTINGS: &str = "ALTER SESSION SET TIMEZONE = 'UTC', ROWS_PER_RESULTSET = 0, \
    QUOTED_IDENTIFIERS_IGNORE_CASE = FALSE, DATE_INPUT_FORMAT = 'AUTO', TIME_INPUT_FORMAT = 'AUTO', \
    TIMESTAMP_INPUT_FORMAT = 'AUTO', QUERY_TAG = 'rowproof'";

pub(crate) struct Session {
    pub connection: ManagedConnection,
    pub file: Option<Arc<OpenFile>>,
    pub sql: Sql,
    pub product: String,
    /// Where the address leads, with its variables' values. It is only ever hashed, as a variable may hold anything.
    pub place: u64,
    pub catalog: Option<String>,
    pub schema: Option<String>,
    shown: String,
    secrets: Secrets,
    canceller: Arc<Canceller>,
    is_in_call: bool,
}

/// Keeps a refusal as the answer to one question among several. Any other failure ends them all.
pub(crate) fn unless_lost<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::Other => Err(error),
        outcome => Ok(outcome),
    }
}

impl Session {
    pub fn open(login: &Login, canceller: Arc<Canceller>) -> Result<(Session, Option<Instance>)> {
        let password = login.password_command.as_ref().map(|command| command.password()).transpose()?;
        let address = login.address.resolved(password.as_ref().map(|password| password.expose()))?;
        let (secrets, place) = (Secrets::new(&address.secrets()), address.location());
        let (connection, file) = driver::log_in(address, &secrets)?;
        let mut session = Session {
            connection,
            file,
            sql: Sql::of(Engine::Other),
            product: String::new(),
            place: xxhash_rust::xxh3::xxh3_64(place.as_bytes()),
            catalog: None,
            schema: None,
            shown: login.address.location(),
            secrets,
            canceller,
            is_in_call: false,
        };
        session.identify()?;
        let instance = session.prepare()?;
        Ok((session, instance))
    }

    fn identify(&mut self) -> Result<()> {
        let wanted = [InfoCode::VendorName, InfoCode::VendorVersion, InfoCode::DriverName];
        let info = self.connection.get_info(Some(wanted.iter().cloned().collect()));
        let info = self.read_metadata(info.map_err(|error| driver::refusal(&error, &self.secrets))?)?;
        let [vendor, version, driver] = wanted.map(|code| {
            // The value is a union, and so an object of one member.
            let found = info.iter().find(|row| row.number(0) == Some(u32::from(&code)));
            let value = found.and_then(|row| serde_json::from_str::<serde_json::Value>(row.text(1)).ok());
            value
                .and_then(|it| Some(it.as_object()?.values().next()?.as_str()?.to_owned()))
                .unwrap_or_default()
        });
        let engine = match vendor.to_lowercase().as_str() {
            // Whatever is behind such a server, its types and its catalog are the server's to map.
            _ if driver.contains("Flight") => Engine::Other,
            "duckdb" if self.file.is_none() => {
                return Err(Error::new("the driver is DuckDB's, which must be told to only read")
                    .with_help("add entrypoint=duckdb_adbc_init to the address"));
            }
            "duckdb" => Engine::DuckDb,
            "postgresql" => Engine::Postgres,
            "snowflake" => Engine::Snowflake,
            vendor if vendor.contains("bigquery") => Engine::BigQuery,
            vendor => refuse_native(vendor).map(|()| Engine::Other)?,
        };
        let version = if version.contains("unknown") { "" } else { version.trim_start_matches('v') };
        self.product = match engine {
            Engine::DuckDb => format!("DuckDB {version}"),
            _ => format!("{} through ADBC", format!("{vendor} {version}").trim()),
        };
        self.sql = if engine == Engine::Other { self.probe_syntax()? } else { Sql::of(engine) };
        Ok(())
    }

    /// To some engines `"a"` is a name, and to others a string. Taking one for the other would compare constants.
    fn probe_syntax(&mut self) -> Result<Sql> {
        self.value("SELECT 1").map_err(|error| error.context("the server does not answer SELECT 1"))?;
        let mut quote = None;
        for mark in ['`', '"'] {
            let probe = format!("SELECT {mark}a b{mark} FROM (SELECT 7 AS {mark}a b{mark}) t");
            if self.optional(&probe)?.is_some_and(|answer| answer == "7") {
                quote = Some(mark);
            }
        }
        let quote = quote.ok_or_else(|| {
            Error::new("the server quotes names in an unknown way")
                .with_help("reach it through an odbc: address")
        })?;
        let has_escapes = self.value(r"SELECT 'a\\b'")?.is_some_and(|answer| answer == r"a\b");
        let is_spark = quote == '`' && self.optional("SELECT TIMESTAMP_NTZ '2000-01-01 00:00:00'")?.is_some();
        Ok(Sql { engine: if is_spark { Engine::Spark } else { Engine::Other }, quote, has_escapes })
    }

    fn prepare(&mut self) -> Result<Option<Instance>> {
        match self.sql.engine {
            Engine::Postgres => return postgres::prepare(self).map(Some),
            // Without its ICU extension, DuckDB has no such setting and knows only UTC.
            Engine::DuckDb => drop(self.execute("SET TimeZone = 'UTC'")),
            Engine::Snowflake => self.execute(SNOWFLAKE_SETTINGS)?,
            Engine::BigQuery => {}
            // Few drivers have it.
            Engine::Spark | Engine::Other => {
                drop(self.connection.set_option(OptionConnection::ReadOnly, "true".into()))
            }
        }
        self.catalog = self.current(OptionConnection::CurrentCatalog, "SELECT current_catalog()")?;
        self.schema = self.current(OptionConnection::CurrentSchema, "SELECT current_schema()")?;
        Ok(None)
    }

    fn current(&mut self, option: OptionConnection, query: &str) -> Result<Option<String>> {
        match self.connection.get_option_string(option) {
            Ok(name) => Ok(Some(name).filter(|name| !name.is_empty())),
            Err(_) => self.optional(query),
        }
    }

    /// Runs `work`, which is in one read-only transaction where the engine has them.
    pub fn call<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.is_in_call, true) {
            return work(self);
        }
        let is_postgres = self.sql.engine == Engine::Postgres;
        let outcome = if is_postgres { postgres::begin(self) } else { Ok(()) }.and_then(|()| work(self));
        // Drivers do not say whether an error has cost the connection, so it is tried.
        let ended = match &self.file {
            _ if is_postgres => self.execute("ROLLBACK"),
            None if outcome.is_err() => self.value("SELECT 1").map(drop),
            _ => Ok(()),
        };
        self.is_in_call = false;
        self.file.as_ref().map(|file| file.verify()).transpose()?;
        let Err(lost) = ended else { return outcome };
        let error = outcome.err().unwrap_or(lost).with_kind(ErrorKind::Disconnected);
        Err(error.with_help("check that the server is up and can be reached"))
    }

    fn with_statement<T>(
        &mut self,
        sql: &str,
        work: impl FnOnce(&Session, &mut ManagedStatement) -> Result<(T, Option<u64>)>,
    ) -> Result<T> {
        let mut statement = self.connection.new_statement().map_err(|error| self.error(&error))?;
        statement.set_sql_query(sql).map_err(|error| self.error(&error))?;
        let mut logged = Logged::start(&self.shown, sql);
        *self.canceller.running.lock() = Some(statement.get_cancel_handle().into());
        let outcome = self.canceller.flag.check().and_then(|()| work(self, &mut statement));
        *self.canceller.running.lock() = None;
        outcome.map(|(answer, rows)| {
            logged.done(rows);
            answer
        })
    }

    /// For a statement that has no rows.
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.with_statement(sql, |session, statement| {
            statement.execute_update().map(|_| ((), None)).map_err(|error| session.error(&error))
        })
    }

    /// Gives `take` each batch. Returns the result's schema and its number of rows.
    pub fn stream(
        &mut self,
        sql: &str,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<(SchemaRef, u64)> {
        self.call(|session| {
            session.with_statement(sql, |session, statement| {
                let reader = statement.execute().map_err(|error| session.error(&error))?;
                let (schema, mut rows) = (reader.schema(), 0);
                for batch in reader {
                    let batch = batch.map_err(|error| session.stream_error(&error))?;
                    rows += batch.num_rows() as u64;
                    take(batch)?;
                }
                Ok(((schema, rows), Some(rows)))
            })
        })
    }

    /// For a query that selects no rows.
    pub fn schema_of(&mut self, sql: &str) -> Result<SchemaRef> {
        Ok(self.stream(sql, |_| Ok(()))?.0)
    }

    /// A small result, as text.
    pub fn records(&mut self, sql: &str) -> Result<Vec<Record>> {
        let is_postgres = self.sql.engine == Engine::Postgres;
        let (sql, mut all) = (if is_postgres { &postgres::whole_rows(sql) } else { sql }, Vec::new());
        self.stream(sql, |batch| records(&batch).map(|some| all.extend(some)))?;
        Ok(if is_postgres { all.iter().map(|row| postgres::fields(row.text(0))).collect() } else { all })
    }

    /// The first value of the first row.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.records(sql)?.into_iter().next().and_then(|row| row.values.into_iter().next()?))
    }

    /// As `value`, and `None` if the server refuses the query.
    pub fn optional(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(unless_lost(self.value(sql))?.ok().flatten())
    }

    /// The answer to one of ADBC's own questions, as text.
    pub fn read_metadata(&self, reader: Box<dyn RecordBatchReader + Send>) -> Result<Vec<Record>> {
        let mut all = Vec::new();
        for batch in reader {
            all.extend(records(&batch.map_err(|error| self.stream_error(&error))?)?);
        }
        Ok(all)
    }

    fn stream_error(&self, error: &ArrowError) -> Error {
        self.error(&DriverError::with_message_and_status(error.to_string(), Status::Unknown))
    }

    pub fn error(&self, error: &DriverError) -> Error {
        let said = error.message.split_once("Producer error: ").map_or(&*error.message, |(_, said)| said);
        // The query may be a megabyte of keys.
        let said = ["\nLINE ", "\nQuery was: "]
            .iter()
            .fold(said, |said, mark| said.split(mark).next().unwrap_or(said));
        let is_given_up = matches!(error.status, Status::Cancelled | Status::Timeout)
            || ["canceling statement due to", "conflict with recovery"].iter().any(|it| said.contains(it));
        let help = match error.status {
            Status::Unauthorized | Status::Unauthenticated => {
                "check the login, and that it may SELECT from the table"
            }
            _ => "check that the table is there, and any SQL that was given for it",
        };
        Error::new(self.secrets.hide(said.trim()))
            .quoting("the ADBC driver reported an error")
            .with_kind(if is_given_up { ErrorKind::Cancelled } else { ErrorKind::Other })
            .with_help(help)
    }
}
