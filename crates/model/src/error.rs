//! One error type: where, what, and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Side;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    /// The server gave up on a query (a time limit, a standby's recovery conflict). Less work may succeed.
    Cancelled,
    /// The connection was lost, or could not be made. A new one may succeed.
    Disconnected,
    /// The user, or a failure elsewhere in the run, asked for the work to stop.
    Interrupted,
    /// Trying again would fail again.
    #[default]
    Other,
    /// The run stopped at its deadline. It can be resumed.
    DeadlinePassed,
    /// The run cannot go on from its checkpoints. A new run may succeed.
    NotResumable,
}

/// A cause that one of the job's options can get around. A front door whose options have other names than the
/// command line's gives its own remedy for each, through `Error::with_workaround`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Nothing identifies the table's rows.
    NoKey,
    /// No table has the column of this name, which was to be left out.
    UnknownExcludedColumn(String),
    EveryColumnExcluded,
    /// Only the source has the column.
    UnpairedColumn,
    /// No value of one side's type equals any of the other's.
    IncomparableColumn,
    /// The column cannot be read, or cannot take a value.
    UnusableColumn,
    /// The table cannot be read, or cannot be written.
    UnusableTable,
    RowSecurity,
    RefusedFilter,
    RowTooLarge,
    BatchTooLarge,
    TooManyConnections,
}

/// A failure, worded for the person who has to fix it. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    side: Option<Side>,
    message: String,
    help: Option<String>,
    /// Takes the place of a message that may quote row values.
    #[serde(default)]
    bare: Option<String>,
    #[serde(default)]
    help_quotes: bool,
    /// With the part of `help` that names no option.
    #[serde(default)]
    cause: Option<(Cause, Option<String>)>,
    #[serde(default)]
    selector: Option<String>,
}

impl Error {
    /// `message` starts in lower case and has no full stop, so that context can be put before it.
    pub fn new(message: impl Into<String>) -> Self {
        Error(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    pub fn interrupted() -> Self {
        Error::new("interrupted before the run finished").with_kind(ErrorKind::Interrupted)
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Sets the remedy, replacing any earlier one.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        (self.0.help, self.0.help_quotes, self.0.cause) = (Some(help.into()), false, None);
        self
    }

    /// Sets the remedy unless a more specific one is already there.
    pub fn or_help(mut self, help: impl Into<String>) -> Self {
        self.0.help.get_or_insert_with(|| help.into());
        self
    }

    /// Adds to the remedy a `workaround` for `cause`, which names the command line's options.
    pub fn because(mut self, cause: Cause, workaround: &str) -> Self {
        self.0.cause = Some((cause, self.0.help.take()));
        self.with_workaround(workaround)
    }

    /// Adds to the remedy that `column` can be left out. It is empty where only the server knows which it is.
    pub fn or_exclude(self, column: &str) -> Self {
        self.because(
            Cause::UnusableColumn,
            format!("leave the column out with --exclude {column}").trim_end(),
        )
    }

    pub fn or_exclude_table(self) -> Self {
        self.because(Cause::UnusableTable, "leave the table out with --exclude-table")
    }

    pub fn or_smaller_batches(self) -> Self {
        self.because(Cause::BatchTooLarge, "lower --batch-size")
    }

    /// Replaces the workaround that `because` gave, and keeps the rest of the remedy.
    pub fn with_workaround(mut self, workaround: &str) -> Self {
        self.0.help = Some(match &self.0.cause {
            Some((_, Some(advice))) => format!("{advice}, or {workaround}"),
            _ => workaround.to_owned(),
        });
        self
    }

    /// As `context`, for an error in the settings that go by one table selector.
    pub fn in_settings_of(mut self, selector: &str) -> Self {
        self.0.selector = Some(selector.to_owned());
        self.context(selector)
    }

    /// Puts `context` before the message: "cannot read orders: permission denied".
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self.0.bare = self.0.bare.take().map(|bare| format!("{context}: {bare}"));
        self
    }

    /// Marks a message that may quote row values, and gives one that does not.
    pub fn quoting(mut self, bare: impl Into<String>) -> Self {
        self.0.bare = Some(bare.into());
        self
    }

    /// As `with_help`, for a remedy that may quote row values.
    pub fn with_quoting_help(mut self, help: impl Into<String>) -> Self {
        (self.0.help, self.0.help_quotes, self.0.cause) = (Some(help.into()), true, None);
        self
    }

    /// As `context`, for one that quotes row values.
    pub fn quoting_context(self, context: impl fmt::Display) -> Self {
        let bare = self.0.bare.as_ref().unwrap_or(&self.0.message).clone();
        self.context(context).quoting(bare)
    }

    /// The error without any row value.
    pub fn redacted(mut self) -> Self {
        if let Some(bare) = self.0.bare.take() {
            self.0.message = bare;
        }
        if self.0.help_quotes {
            self.with_help("run without --redact to see the server's own words")
        } else {
            self
        }
    }

    /// Names the side that failed. Connectors do not know theirs; whoever calls them does.
    pub fn on(mut self, side: Side) -> Self {
        self.0.side.get_or_insert(side);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.0.cause.as_ref().map(|(cause, _)| cause)
    }

    /// The selector that `in_settings_of` gave.
    pub fn selector(&self) -> Option<&str> {
        self.0.selector.as_deref()
    }

    pub fn side(&self) -> Option<Side> {
        self.0.side
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.side {
            Some(side) => write!(f, "{side}: {}", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

impl std::error::Error for Error {}

/// Lets `?` pass one error on where several can be returned.
impl From<Error> for Vec<Error> {
    fn from(error: Error) -> Self {
        vec![error]
    }
}
