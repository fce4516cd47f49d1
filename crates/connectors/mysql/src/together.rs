//! Reads many small tables in one round trip. Each statement is a transaction of its own.

use rowproof_model::{Batch, Cancel, Error, Fetched, Pipelines, Read, Result};

use super::connection::MySqlConnection;
use super::decode::push_row;
use super::error::malformed;
use super::query::end_of_list;
use super::scan::{Expected, check_hidden};
use super::statement::{queue_close, queue_execute, read_prepared, read_result_head};
use super::wire::{Command, PIPELINE_BYTES, Wire};

impl Pipelines for MySqlConnection {
    fn read_together(&mut self, reads: &[Read<'_>], mut max_bytes: usize) -> Result<Vec<Fetched>> {
        if !self.wire.pipelines {
            return Err(Error::new("the proxy takes one statement at a time"));
        }
        let requests = reads.iter().map(|read| Request::of(self, read)).collect::<Result<Vec<_>>>()?;
        let mut all = Vec::with_capacity(reads.len());
        while let Some(rest @ [_, ..]) = requests.get(all.len()..) {
            let mut bytes = 0;
            let fits = |request: &&Request| {
                let is_first = bytes == 0;
                bytes += request.select.len() + request.bare.as_ref().map_or(0, String::len);
                is_first || bytes < PIPELINE_BYTES
            };
            let count = rest.iter().take_while(fits).count();
            let fetched = self.exchange(&rest[..count], &mut max_bytes);
            all.extend(fetched.inspect_err(|_| self.canceller.cancel())?);
        }
        Ok(all)
    }
}

struct Request {
    select: String,
    /// Prepared only to show the types of the columns that are read through expressions.
    bare: Option<String>,
    expected: Expected,
}

impl Request {
    fn of(connection: &MySqlConnection, read: &Read<'_>) -> Result<Request> {
        let expected = Expected::of(read)?;
        Ok(Request { select: connection.statement(read)?, bare: expected.bare_select(read), expected })
    }
}

impl MySqlConnection {
    /// After an error, answers are left unread, and the connection is of no more use.
    fn exchange(&mut self, requests: &[Request], room: &mut usize) -> Result<Vec<Fetched>> {
        let (mut prepared, mut guesses) = (0, Vec::new());
        for Request { select, bare, .. } in requests {
            for statement in bare.iter().chain([select]) {
                self.wire.queue(Command::Prepare, statement.as_bytes());
                prepared += 1;
            }
            let guess = self.guess_id(prepared);
            queue_execute(&mut self.wire, guess.sent());
            guesses.push(guess);
        }
        self.wire.send()?;
        let mut all = Vec::new();
        for (Request { select, bare, expected }, guess) in requests.iter().zip(guesses) {
            self.wire.log(select);
            let bare = bare.as_ref().map(|_| read_prepared(&mut self.wire)).transpose()?;
            let answer = read_prepared(&mut self.wire)?;
            for answer in bare.iter().chain([&answer]) {
                self.count_statement(answer);
                answer.iter().for_each(|prepared| queue_close(&mut self.wire, prepared.id));
            }
            let answer = answer?;
            // A wrong guess would have run another table's statement.
            if guess.0.is_some_and(|id| id != answer.id) {
                return Err(Error::new("the server does not number its statements in turn"));
            }
            expected.accept(&answer)?;
            bare.map_or(Ok(()), |bare| check_hidden(expected, bare))?;
            let rows = rows(&mut self.wire, expected, *room)?;
            *room -= rows.bytes();
            all.push(Fetched { rows, is_as_described: false });
        }
        self.wire.finish();
        Ok(all)
    }
}

fn rows(wire: &mut Wire, expected: &Expected, room: usize) -> Result<Batch> {
    let decoders = expected.decoders(&read_result_head(wire)??)?;
    let (mut rows, mut spare) = (Batch::default(), String::new());
    while rows.bytes() <= room {
        let packet = wire.read()?;
        let [0, row @ ..] = packet else {
            // A warning may say that a value was cut short, and the next statement has wiped it by now.
            let is_clean = end_of_list(packet) == Some(0);
            return is_clean
                .then_some(rows)
                .ok_or_else(|| Error::new("a read ended in an error or a warning"));
        };
        push_row(&decoders, row, rows.cells(), &mut spare).ok_or_else(|| malformed("a row"))?;
        rows.end_row();
    }
    Err(Error::new("the tables are too large to be read together"))
}
