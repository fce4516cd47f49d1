//! One login. Its calls block in the driver, and nothing can interrupt them.

use odbc_api::handles::StatementImpl;
use odbc_api::{ConnectionOptions, Cursor, Nullable, Prepared};
use rowproof_model::{Error, Result};
use rowproof_sql::Logged;
pub(super) use rowproof_sql::Record;

use super::Odbc;
use super::dialect::OdbcDialect;
use super::error::{login_failure, reached_no_driver, translate};
use super::extras::{self, Extras};
use super::profile::Profile;
use super::utf16::push_utf16;

/// Bounds what a catalog query may hold in memory.
const MOST_RECORDS: usize = 1_000_000;

/// It commits each statement, until it is told otherwise.
pub(super) struct Session {
    pub connection: odbc_api::Connection<'static>,
    pub profile: &'static Profile,
    pub extras: &'static Extras,
    /// As the driver names it.
    pub product: String,
    pub trusts_masks: bool,
    secrets: Vec<String>,
}

impl Session {
    /// Logs in, and runs the profile's statements.
    pub fn open(database: &Odbc) -> Result<Session> {
        let known = database.0.profile.get().copied();
        let mut session = Session::log_in(database, known)?;
        if known.is_none() {
            session.check_lengths()?;
            let profile = *database.0.profile.get_or_init(|| session.profile);
            if !session.extras.driver_options.is_empty() {
                drop(session);
                session = Session::log_in(database, Some(profile))?;
            }
        }
        if let Some((question, variant)) = session.profile.variant
            && session.value(question)?.is_some()
        {
            session.profile = variant;
        }
        for statement in session.profile.session.iter().chain(session.extras.session) {
            session.execute(statement).map_err(|error| error.context(format!("cannot run {statement}")))?;
        }
        Ok(session)
    }

    fn log_in(database: &Odbc, known: Option<&'static Profile>) -> Result<Session> {
        let options = known.map_or(&[][..], |profile| extras::of(profile).driver_options);
        let mut attributes = database.0.attributes.clone();
        if let Some(command) = &database.0.password_command {
            attributes = attributes.with_password(command.password()?.expose());
        }
        let secrets = attributes.secrets();
        let environment = odbc_api::environment().map_err(|error| translate(&error, &secrets))?;
        let login_timeout_sec = attributes.login_timeout()?.as_secs().try_into().ok();
        // MariaDB's driver reads on to a NUL, whatever length it is given.
        let terminated = attributes.connection_string(options) + "\0";
        let connect = || {
            let options = ConnectionOptions { login_timeout_sec, ..ConnectionOptions::default() };
            environment.connect_with_connection_string(terminated.trim_end_matches('\0'), options)
        };
        // On rare occasions, unixODBC fails to find or load a driver that is installed.
        let connection = connect()
            .or_else(|error| if reached_no_driver(&error) { connect() } else { Err(error) })
            .map_err(|error| login_failure(&error, environment, &attributes))?;
        let product =
            connection.database_management_system_name().map_err(|error| translate(&error, &secrets))?;
        let profile = known.unwrap_or_else(|| Profile::for_product(&product));
        let trusts_masks = attributes.trusts_masks()?;
        Ok(Session { connection, profile, extras: extras::of(profile), product, trusts_masks, secrets })
    }

    /// A driver that was built for a four-byte `SQLLEN` fills half of each length, so its NULL arrives as a value.
    fn check_lengths(&self) -> Result<()> {
        let fetch_null = || {
            let sql = format!("SELECT NULLIF(1, 1){}", self.profile.no_table);
            let (mut cursor, mut value) =
                (self.connection.execute(&sql, (), None).ok()??, Nullable::new(0i32));
            cursor.next_row().ok()??.get_data(1, &mut value).ok()?;
            value.into_opt()
        };
        // An engine that we do not know may refuse the query, which says nothing about its driver.
        fetch_null().map_or(Ok(()), |_| {
            Err(Error::new(
                "the ODBC driver writes lengths of four bytes, where the driver manager reads eight",
            )
            .with_help(
                "use its build for a 64-bit SQLLEN: Db2's libdb2o.so, or Altibase's \
                     libaltibase_odbc-64bit-ul64.so",
            ))
        })
    }

    pub fn dialect(&self) -> OdbcDialect {
        OdbcDialect::new(self.profile)
    }

    pub fn error(&self, error: odbc_api::Error) -> Error {
        translate(&error, &self.secrets)
    }

    pub fn log(&self, sql: &str) -> Logged {
        Logged::start(&self.product, sql)
    }

    /// Runs a statement. The caller reads any result, and then tells the log.
    pub fn start(&self, sql: &str, seconds: Option<usize>) -> Result<(Option<impl Cursor>, Logged)> {
        let logged = self.log(sql);
        Ok((self.connection.execute(sql, (), seconds).map_err(|error| self.error(error))?, logged))
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.start(sql, None).map(|(_, mut logged)| logged.done(None))
    }

    pub fn prepare(&self, sql: &str) -> Result<Prepared<StatementImpl<'_>>> {
        // Virtuoso's driver ignores the length that it is given, and reads on to a NUL.
        let ended = format!("{sql}\0");
        self.connection.prepare(ended.get(..sql.len()).unwrap_or(sql)).map_err(|error| self.error(error))
    }

    /// All the rows of a small query.
    pub fn query(&self, sql: &str) -> Result<Vec<Record>> {
        self.query_within(sql, None)
    }

    pub fn query_within(&self, sql: &str, seconds: Option<usize>) -> Result<Vec<Record>> {
        let (cursor, mut logged) = self.start(sql, seconds)?;
        let records = cursor.map_or(Ok(Vec::new()), |cursor| self.records(cursor))?;
        logged.done(Some(records.len() as u64));
        Ok(records)
    }

    /// The first value of a small query, unless it is NULL or there is no row.
    pub fn value(&self, sql: &str) -> Result<Option<String>> {
        Ok(self.query(sql)?.into_iter().next().and_then(|record| record.values.into_iter().next().flatten()))
    }

    /// Row by row, so that no value is cut short.
    pub fn records(&self, mut cursor: impl Cursor) -> Result<Vec<Record>> {
        let failed = |error| self.error(error);
        let width = cursor.num_result_cols().map_err(failed)?.unsigned_abs();
        let (mut records, mut narrow, mut wide) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(mut row) = cursor.next_row().map_err(failed)? {
            let mut field = |at| {
                let is_present = if self.extras.speaks_utf8 {
                    row.get_text(at, &mut narrow)?
                } else {
                    narrow.clear();
                    row.get_wide_text(at, &mut wide).inspect(|_| push_utf16(&wide, &mut narrow))?
                };
                Ok(is_present.then(|| String::from_utf8_lossy(&narrow).into_owned()))
            };
            let values = (1..=width).map(&mut field).collect::<Result<_, _>>();
            records.push(Record::unnamed(values.map_err(failed)?));
            if records.len() > MOST_RECORDS {
                return Err(Error::new(format!(
                    "a query gave more than {MOST_RECORDS} rows where few were due"
                )));
            }
        }
        Ok(records)
    }
}
