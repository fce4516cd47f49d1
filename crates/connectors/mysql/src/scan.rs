//! One read: prepared and executed in a single round trip, then streamed.

use std::sync::atomic::Ordering;

use rowproof_model::{Batch, Cancel, Column, Error, Fill, Output, Read, Result, Scan};
use rowproof_sql::{self as sql, Dialect, Logged};

use super::connection::MySqlConnection;
use super::decode::{Decoder, check_type, push_row};
use super::dialect::{MySql, conversion, operand};
use super::error::{Answer, Refusal, UNKNOWN_STATEMENT, malformed};
use super::query::{ask, end_of_list};
use super::statement::{Layout, Prepared, queue_close, queue_execute, read_prepared, read_result_head};
use super::wire::{Command, Wire};

/// Warnings that a value was cut, or replaced by NULL: by GROUP_CONCAT, and at `max_allowed_packet`.
const VALUE_LOST: [u16; 2] = [1260, 1301];

pub(super) struct MySqlScan<'a> {
    connection: &'a mut MySqlConnection,
    state: State,
    spare: String,
    logged: Logged,
    rows: u64,
}

enum State {
    Sent(Expected),
    Rows(Vec<Decoder>),
    Ended,
    Failed(Error),
}

/// What a read's answers must look like.
pub(super) struct Expected {
    /// `None` where every output is a number that the server computes.
    outputs: Option<Vec<Column>>,
    /// Columns that are read only through expressions. A second statement is prepared to show their types.
    hidden: Vec<Column>,
    /// Whether a row version, always NULL, follows the outputs.
    versioned: bool,
}

impl Expected {
    pub fn of(read: &Read<'_>) -> Result<Expected> {
        let columns = |positions: &[usize]| -> Result<Vec<Column>> {
            positions.iter().map(|&position| sql::column(read.table, position).cloned()).collect()
        };
        let versioned = matches!(read.output, Output::Versioned { .. });
        Ok(match read.output {
            Output::Rows { columns: positions, .. } | Output::Versioned { columns: positions } => {
                let outputs = columns(positions)?;
                let hidden = outputs.iter().filter(|column| conversion(column).is_some()).cloned().collect();
                Expected { outputs: Some(outputs), hidden, versioned }
            }
            Output::Count => Expected { outputs: None, hidden: Vec::new(), versioned },
            Output::Digests { rows, .. } => {
                let positions: Vec<usize> = rows.columns.iter().map(|hashed| hashed.column).collect();
                Expected { outputs: None, hidden: columns(&positions)?, versioned }
            }
        })
    }

    /// Whether the prepared read can be run.
    pub fn accept(&self, prepared: &Prepared) -> Result<()> {
        if prepared.parameters > 0 {
            return Err(Error::new("the filter holds a `?`, which the server takes as a parameter")
                .with_help("write the value itself, and put text in single quotes"));
        }
        self.decoders(&prepared.columns).map(drop)
    }

    /// The statement that shows the types of the hidden columns, if there are any.
    pub fn bare_select(&self, read: &Read<'_>) -> Option<String> {
        let names: Vec<String> = self.hidden.iter().map(operand).collect();
        (!names.is_empty())
            .then(|| format!("SELECT {} FROM {}", names.join(", "), MySql::for_read(read).table(read.table)))
    }

    pub fn decoders(&self, layouts: &[Layout]) -> Result<Vec<Decoder>> {
        match &self.outputs {
            Some(columns) if columns.len() + usize::from(self.versioned) != layouts.len() => {
                Err(malformed("a result"))
            }
            Some(columns) => columns
                .iter()
                .zip(layouts)
                .map(|(column, &layout)| Decoder::for_output(column, layout))
                .chain(self.versioned.then_some(Ok(Decoder::Bytes)))
                .collect(),
            None => layouts
                .iter()
                .map(|&layout| Decoder::number(layout).ok_or_else(|| malformed("a count")))
                .collect(),
        }
    }
}

impl<'a> MySqlScan<'a> {
    pub fn start(connection: &'a mut MySqlConnection, read: &Read<'_>) -> Result<Self> {
        let select = connection.statement(read)?;
        Self::of_query(connection, read, &select)
    }

    /// `select` has the outputs of `read`.
    pub fn of_query(connection: &'a mut MySqlConnection, read: &Read<'_>, select: &str) -> Result<Self> {
        let expected = Expected::of(read)?;
        let bare = expected.bare_select(read);
        let guess = connection.guess_id(1 + u32::from(bare.is_some()));
        let wire = &mut connection.wire;
        if let Some(bare) = bare {
            wire.queue(Command::Prepare, bare.as_bytes());
            wire.queue_second(Command::Prepare, select.as_bytes());
        } else {
            wire.queue(Command::Prepare, select.as_bytes());
        }
        // Earlier statements are closed, so a wrong guess finds none.
        if wire.pipelines {
            queue_execute(wire, guess.sent());
        }
        wire.send()?;
        let logged = Logged::start(wire.socket.address(), select);
        Ok(MySqlScan { connection, state: State::Sent(expected), spare: String::new(), logged, rows: 0 })
    }

    fn advance(&mut self, batch: &mut Batch) -> Result<Fill> {
        if self.connection.wire.activity.cancelled.load(Ordering::SeqCst) {
            return Err(Error::interrupted());
        }
        if let State::Sent(expected) = &self.state {
            self.state = State::Rows(read_head(self.connection, expected)?);
        }
        let State::Rows(decoders) = &self.state else { return Ok(Fill::End) };
        let before = batch.len();
        let fill = read_rows(&mut self.connection.wire, decoders, batch, &mut self.spare)?;
        self.rows += (batch.len() - before) as u64;
        if fill == Fill::End {
            self.logged.done(Some(self.rows));
            self.state = State::Ended;
        }
        Ok(fill)
    }
}

/// Reads every answer up to the first row.
fn read_head(connection: &mut MySqlConnection, expected: &Expected) -> Result<Vec<Decoder>> {
    let bare = (!expected.hidden.is_empty()).then(|| read_prepared(&mut connection.wire)).transpose()?;
    connection.wire.send_held()?;
    let prepared = read_prepared(&mut connection.wire)?;
    bare.iter().chain([&prepared]).for_each(|answer| connection.count_statement(answer));
    let wire = &mut connection.wire;
    let not_yet_executed = Refusal { code: UNKNOWN_STATEMENT, message: String::new() };
    let mut head = if wire.pipelines { read_result_head(wire)? } else { Err(not_yet_executed) };
    if let (Ok(prepared), Err(Refusal { code: UNKNOWN_STATEMENT, .. })) = (&prepared, &head) {
        wire.finish();
        queue_execute(wire, prepared.id);
        wire.send()?;
        head = read_result_head(wire)?;
    }
    bare.iter().chain([&prepared]).flatten().for_each(|prepared| queue_close(wire, prepared.id));
    if head.is_err() {
        wire.finish();
    }
    expected.accept(&prepared?)?;
    bare.map_or(Ok(()), |bare| check_hidden(expected, bare))?;
    expected.decoders(&head?)
}

pub(super) fn check_hidden(expected: &Expected, bare: Answer<Prepared>) -> Result<()> {
    expected.hidden.iter().zip(bare?.columns).try_for_each(|(column, layout)| check_type(column, layout))
}

fn read_rows(wire: &mut Wire, decoders: &[Decoder], batch: &mut Batch, spare: &mut String) -> Result<Fill> {
    loop {
        let packet = wire.read()?;
        let [0, row @ ..] = packet else {
            let ending = end_of_list(packet).ok_or_else(|| Refusal::parse(packet));
            return end(wire, ending).map(|()| Fill::End);
        };
        push_row(decoders, row, batch.cells(), spare).ok_or_else(|| malformed("a row"))?;
        batch.end_row();
        if batch.is_full() {
            return Ok(Fill::More);
        }
    }
}

/// `ending` is the count of warnings, or else what came in place of the last packet.
fn end(wire: &mut Wire, ending: Result<u16, Option<Refusal>>) -> Result<()> {
    let answer = match ending {
        Ok(warnings) => Ok(warnings),
        Err(refusal) => refusal.ok_or_else(|| malformed("a row"))?.answer()?,
    };
    wire.finish();
    if answer? == 0 {
        return Ok(());
    }
    let warnings = ask(wire, "SHOW WARNINGS")?;
    match warnings.iter().find(|warning| warning.number(1).is_some_and(|code| VALUE_LOST.contains(&code))) {
        Some(warning) => Err(Error::new(format!("the server cut a value short: {}", warning.text(2)))
            .quoting("the server cut a value short")
            .with_help("raise the server's max_allowed_packet")),
        None => Ok(()),
    }
}

impl Scan for MySqlScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        match &self.state {
            State::Ended => Ok(Fill::End),
            State::Failed(error) => Err(error.clone()),
            _ => self.advance(batch).inspect_err(|error| self.state = State::Failed(error.clone())),
        }
    }
}

impl Drop for MySqlScan<'_> {
    fn drop(&mut self) {
        if !self.connection.wire.is_usable() {
            self.connection.canceller.cancel();
        }
    }
}
