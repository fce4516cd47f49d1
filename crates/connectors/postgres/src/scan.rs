//! Runs a `Read` as a binary COPY, after checking that the table is still as it was described.

use rowproof_model::{
    Batch, Blocks, Column, Error, ErrorKind, Fill, Only, Output, Range, Read, Result, Scan,
};
use rowproof_sql::{Dialect as _, column};

use super::client::{Client, Failure, Pipeline, Reply, garbled};
use super::decode::Decoder;
use super::dialect::{Dialect, operand, qualified};
use super::literal::string;
use super::transaction::{BEGIN, COMMIT, settings};
use super::types::{Base, Native};

/// The signature, no flags and no extension.
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const COPY_TRAILER: &[u8] = b"\xff\xff";

pub struct CopyScan<'a> {
    client: &'a mut Client,
    decoder: Decoder,
    /// The name and type of each column that the probe describes.
    expected: Vec<(String, (u32, i32))>,
    /// The same read with its keys matched by text, in case the server refuses one of them.
    second_try: Option<Pipeline>,
    explain: fn(Failure) -> Error,
    state: State,
    rows: u64,
}

/// A read is tried a second time if the server refuses one of its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Only,
    First,
    Second,
}

enum State {
    Starting,
    Copying,
    Copied,
    Counted,
    Over(Result<Fill>),
}

impl<'a> CopyScan<'a> {
    pub fn start(client: &'a mut Client, read: &Read<'_>) -> Result<Self> {
        Self::with_pipeline(client, read, Error::from, |client, dialect, inputs, _| {
            pipeline(client, dialect, read, inputs)
        })
    }

    /// `pipeline` is given the columns to probe, and must copy the rows of `read`.
    pub fn with_pipeline(
        client: &'a mut Client,
        read: &Read<'_>,
        explain: fn(Failure) -> Error,
        pipeline: impl Fn(&Client, &Dialect<'_>, &[&Column], Attempt) -> Result<Pipeline>,
    ) -> Result<Self> {
        let (inputs, dialect) = (inputs(read)?, Dialect::new(client.announced(), read.table));
        let keys = if let Some(Only::Keys { columns, .. }) = read.only { columns } else { &[] };
        let refusable =
            |&position: &usize| column(read.table, position).is_ok_and(|key| dialect.may_refuse_keys_of(key));
        let attempt = if keys.iter().any(refusable) { Attempt::First } else { Attempt::Only };
        let first_try = pipeline(client, &dialect, &inputs, attempt)?;
        let second_try = (attempt == Attempt::First)
            .then(|| pipeline(client, &dialect.with_keys_by_text(), &inputs, Attempt::Second));
        let second_try = second_try.transpose()?;
        client.send(first_try)?;
        let plain = |base| Native { base, ..Native::default() };
        let outputs = match read.output {
            Output::Rows { .. } => inputs.iter().map(|column| Native::of(column)).collect(),
            Output::Versioned { .. } => {
                inputs.iter().map(|column| Native::of(column)).chain([plain(Base::Int8)]).collect()
            }
            Output::Count => vec![plain(Base::Int8)],
            Output::Digests { .. } => vec![plain(Base::Int8), plain(Base::Int8), plain(Base::Numeric)],
        };
        let expected = expected_types(&inputs);
        Ok(CopyScan {
            client,
            decoder: Decoder::new(outputs),
            expected,
            second_try,
            explain,
            state: State::Starting,
            rows: 0,
        })
    }

    fn read(&mut self, batch: &mut Batch) -> Result<Fill, Failure> {
        loop {
            let row = match (self.client.reply()?, &self.state) {
                (Reply::Copied(row), State::Copying) => row,
                (Reply::Copied(first), State::Starting) => {
                    (self.state, self.second_try) = (State::Copying, None);
                    first.strip_prefix(COPY_HEADER).ok_or_else(garbled)?
                }
                (Reply::Columns(types), State::Starting) => {
                    check_types(&self.expected, &types)?;
                    continue;
                }
                (Reply::Record(record), State::Starting) if record.is_empty() => {
                    return Err(rewritten().into());
                }
                (Reply::Record(_) | Reply::Complete(_), State::Starting | State::Counted) => continue,
                (Reply::Complete(rows), State::Copied) if rows == Some(self.rows) => {
                    self.state = State::Counted;
                    continue;
                }
                (Reply::Ready, State::Counted) => return Ok(Fill::End),
                _ => return Err(garbled().into()),
            };
            if row == COPY_TRAILER {
                self.state = State::Copied;
                continue;
            }
            self.decoder.row(row, batch.cells()).ok_or_else(garbled)?;
            batch.end_row();
            self.rows += 1;
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
    }
}

impl Scan for CopyScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        if let State::Over(outcome) = &self.state {
            return outcome.clone();
        }
        let outcome = match self.read(batch) {
            Ok(Fill::More) => return Ok(Fill::More),
            Err(Failure::Server(refusal)) if refusal.kind() == ErrorKind::Other => {
                match self.second_try.take() {
                    Some(pipeline) => return self.client.send(pipeline).and_then(|()| self.fill(batch)),
                    None => Err((self.explain)(Failure::Server(refusal))),
                }
            }
            outcome => outcome.map_err(self.explain),
        };
        self.state = State::Over(outcome.clone());
        outcome
    }
}

impl Drop for CopyScan<'_> {
    fn drop(&mut self) {
        self.client.abandon();
    }
}

fn pipeline(client: &Client, dialect: &Dialect<'_>, read: &Read<'_>, inputs: &[&Column]) -> Result<Pipeline> {
    let mut pipeline = Pipeline::default();
    pipeline.execute(BEGIN)?;
    pipeline.execute(&settings(client.announced(), read))?;
    pipeline.describe(&probe(dialect, read, inputs))?;
    if let (Range::Storage { .. }, Some(storage)) = (read.range, &read.table.storage) {
        // It gives one row of no columns if the pages are no longer the same ones.
        let name = string(&qualified(&read.table.name));
        let generation = string(&storage.generation);
        pipeline.execute(&format!("SELECT WHERE pg_relation_filenode({name})::text <> {generation}"))?;
    }
    pipeline.execute(&format!("COPY ({}) TO STDOUT (FORMAT binary)", dialect.select(read)?))?;
    pipeline.execute(COMMIT)?;
    Ok(pipeline)
}

/// A query to describe before the real one. COPY names no types, and this does, under a lock that then keeps
/// them as they are. It also takes the filter without brackets, so one that would break out of its own fails.
pub fn probe(dialect: &Dialect<'_>, read: &Read<'_>, inputs: &[&Column]) -> String {
    let names: Vec<String> = inputs.iter().map(|column| operand(column)).collect();
    let filter = read.filter.unwrap_or("true");
    format!("SELECT {} FROM {} WHERE {filter}", names.join(", "), dialect.table(read.table))
}

/// The columns that the output is made from.
pub fn inputs<'a>(read: &Read<'a>) -> Result<Vec<&'a Column>> {
    let mut positions = Vec::new();
    match read.output {
        Output::Rows { columns, .. } | Output::Versioned { columns } => positions.extend(columns),
        Output::Count => {}
        Output::Digests { rows, blocks } => {
            positions.extend(rows.columns.iter().map(|hashed| hashed.column));
            match blocks {
                Blocks::Stride { column, .. } => positions.push(*column),
                Blocks::Hash { key, .. } => positions.extend(key.columns.iter().map(|hashed| hashed.column)),
            }
            positions.sort_unstable();
            positions.dedup();
        }
    }
    positions.into_iter().map(|position| column(read.table, position)).collect()
}

pub fn expected_types(columns: &[&Column]) -> Vec<(String, (u32, i32))> {
    columns.iter().map(|column| (column.name.clone(), Native::of(column).described)).collect()
}

pub fn check_types(expected: &[(String, (u32, i32))], found: &[(u32, i32)]) -> Result<()> {
    match expected.iter().zip(found).find(|((_, expected), found)| expected != *found) {
        Some(((name, _), _)) => {
            Err(Error::new(format!("the type of column `{name}` changed during the run"))
                .with_help("run again when the table is no longer being altered"))
        }
        None => Ok(()),
    }
}

fn rewritten() -> Error {
    Error::new("the table was rewritten during the run, which moved its rows")
        .with_help("run again when no VACUUM FULL, CLUSTER, TRUNCATE or ALTER TABLE is under way")
}
