//! The server's errors, and what each SQLSTATE means for the caller and the user.

use rowproof_model::{Cause, Error, ErrorKind};

/// Keeps the server's own refusals apart, for callers that act on their SQLSTATE.
#[derive(Debug, derive_more::From)]
pub enum Failure {
    #[from(ServerError)]
    Server(Box<ServerError>),
    #[from]
    Other(Error),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Server(error) => (*error).into(),
            Failure::Other(error) => error,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ServerError {
    pub sqlstate: String,
    pub message: String,
    pub hint: Option<String>,
    pub detail: Option<String>,
    pub context: Option<String>,
    /// The function that raised it: unlike the message, it is never translated.
    routine: String,
    /// The server ends the session after it.
    pub fatal: bool,
}

impl ServerError {
    /// From the body of an ErrorResponse. Before login it may be in any encoding.
    pub fn parse(body: &[u8]) -> ServerError {
        let mut error = ServerError::default();
        for (code, value) in body.split(|byte| *byte == 0).filter_map(<[u8]>::split_first) {
            let value = String::from_utf8_lossy(value).into_owned();
            match code {
                b'C' => error.sqlstate = value,
                b'M' => error.message = value,
                b'R' => error.routine = value,
                b'D' => error.detail = Some(value),
                b'W' => error.context = Some(value),
                b'H' => error.hint = Some(value),
                b'S' | b'V' => error.fatal |= value == "FATAL" || value == "PANIC",
                _ => {}
            }
        }
        error
    }

    /// Whether the query was refused because row-level security would have applied to it.
    pub fn is_row_security(&self) -> bool {
        self.routine == "check_enable_rls"
    }

    /// In a transaction that only reads, this is a standby making way for replay.
    pub fn is_conflict(&self) -> bool {
        self.sqlstate == "40001" || self.sqlstate == "40P01"
    }

    /// PgBouncer gives all of its own errors one SQLSTATE, so only the words tell a refused login.
    fn is_refused_login(&self) -> bool {
        self.sqlstate == "28P01" || self.sqlstate == "08P01" && self.message.contains("authentication failed")
    }

    /// Only logins, limits and privileges are known not to, unless a function raised them.
    fn may_quote_values(&self) -> bool {
        let is_plain = ["08", "28", "3D", "53", "57", "42501", "42703"]
            .iter()
            .any(|state| self.sqlstate.starts_with(state));
        !is_plain || self.routine == "exec_stmt_raise" || self.message.contains("COPY")
    }

    pub fn kind(&self) -> ErrorKind {
        match self.sqlstate.as_str() {
            _ if self.is_refused_login() => ErrorKind::Other,
            // A time limit or a cancel request; a standby's recovery conflict; a lock timeout; an old snapshot.
            "57014" | "40P01" | "55P03" | "72000" if !self.fatal => ErrorKind::Cancelled,
            "40001" => ErrorKind::Cancelled,
            "25P03" | "25P04" | "53300" | "57P01" | "57P02" | "57P03" | "57P05" => ErrorKind::Disconnected,
            state if state.starts_with("08") && self.fatal => ErrorKind::Disconnected,
            _ => ErrorKind::Other,
        }
    }

    fn help(&self) -> Option<&'static str> {
        Some(match self.sqlstate.as_str() {
            _ if self.is_refused_login() => {
                "check the user, and the password in the URL, PGPASSWORD or ~/.pgpass"
            }
            _ if self.is_row_security() => "connect as a user with BYPASSRLS, so that no row is hidden",
            "28000" => "check the user, the sslmode, any client certificate, and the server's pg_hba.conf",
            "3D000" => "check the database name in the URL",
            "42501" => "grant this user SELECT on the table and USAGE on its schema, or connect as another",
            "42P01" | "3F000" => {
                "check the name; if the table was dropped or renamed during the run, run again"
            }
            "42601" | "42703" | "42804" | "42883" | "42725" | "22P02" | "22007" | "22012" => {
                "check any filter: it must be one SQL condition on the table's columns"
            }
            "25006" => "rowproof reads in read-only transactions: a filter or a view must not write",
            "22021" | "22P05" => "the value is not valid in the database's encoding: fix it",
            "55000" => "a materialized view must be refreshed before it can be read",
            "57014" => "read less in each query with --partitions, or allow it more time",
            "40001" | "40P01" => {
                "on a standby, turn hot_standby_feedback on or raise max_standby_streaming_delay"
            }
            "25P03" => "raise this user's idle_in_transaction_session_timeout",
            "25P04" => "raise this user's transaction_timeout, or use more --partitions",
            "57P05" => "raise this user's idle_session_timeout",
            "54000" | "54001" | "54011" => {
                "a row, a value or the list of columns is too much for the server: make it smaller"
            }
            "55P03" => "run again when the table is no longer locked",
            "53300" => "raise the server's limit",
            "53100" | "53200" | "53400" => {
                "the server ran out of room: read less in each query with --partitions"
            }
            "57P01" | "57P02" | "57P03" => "run again when the server is up",
            _ => return None,
        })
    }
}

impl From<ServerError> for Error {
    fn from(error: ServerError) -> Error {
        // The server's hint is sharper than ours only where it suggests a spelling.
        let (ours, theirs) = (error.help(), error.hint.as_deref());
        let spelling = theirs.filter(|_| error.sqlstate == "42703");
        let mut worded =
            Error::new(format!("{} (SQLSTATE {})", error.message, error.sqlstate)).with_kind(error.kind());
        if error.may_quote_values() {
            worded =
                worded.quoting(format!("the server's message is redacted (SQLSTATE {})", error.sqlstate));
        }
        let worded = match (spelling.or(ours), theirs) {
            (None, Some(hint)) | (Some(hint), _) if Some(hint) == theirs && error.may_quote_values() => {
                worded.with_quoting_help(hint)
            }
            (help, _) => worded.with_help(help.or(theirs).unwrap_or("the server's log may say more")),
        };
        match error.sqlstate.as_str() {
            "22021" | "22P05" | "54000" | "54001" | "54011" => worded.or_exclude(""),
            "25P03" | "25P04" => worded.or_smaller_batches(),
            "53300" => worded.because(Cause::TooManyConnections, "use fewer connections with --threads"),
            _ => worded,
        }
    }
}

/// Bytes that no PostgreSQL server would send.
#[cold]
pub fn garbled() -> Error {
    Error::new("the server's reply does not follow PostgreSQL's protocol")
        .with_help("check that the host and port are those of a PostgreSQL server")
}
