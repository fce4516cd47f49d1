//! One read. The worker fetches Arrow's batches, and the caller's thread turns them into rows.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Instant;

use arrow_array::RecordBatch;
use rowproof_arrow::Values;
use rowproof_model::{
    Batch, Cancel, Column, Error, ErrorKind, Fill, Output, Read, Result, Scan, Type, Value,
};

use super::column::{self, Decoder};
use super::dialect::{Engine, Sql};
use super::session::Session;
use super::worker::Worker;

/// How often a table that gave too few rows is counted again, in case it is being written.
const RECOUNTS: usize = 2;

/// `None` follows the last batch, once the result is known to be whole.
type Delivery = Result<Option<RecordBatch>>;

/// The columns of the result.
pub(crate) fn outputs(read: &Read<'_>) -> Result<Vec<Column>> {
    match read.output {
        Output::Rows { columns, .. } | Output::Versioned { columns } => {
            columns.iter().map(|&at| rowproof_sql::column(read.table, at).cloned()).collect()
        }
        Output::Count | Output::Digests { .. } => {
            Ok(vec![Column { kind: Type::signed(64), ..Column::default() }])
        }
    }
}

/// Sends the rows of `select`. A driver may drop an error and end the stream, as BigQuery's has done, so they are held
/// against `count`. That reads no column but those of the conditions.
pub(crate) fn fetch(
    session: &mut Session,
    select: &str,
    count: Option<&str>,
    sender: &SyncSender<Delivery>,
) -> Result<()> {
    let counted = |session: &mut Session| -> Result<u64> {
        let Some(count) = count else { return Ok(0) };
        session.value(count)?.and_then(|text| text.parse().ok()).ok_or_else(|| too_few(0, 1))
    };
    let due = counted(session)?;
    let (_, rows) =
        session.stream(select, |batch| sender.send(Ok(Some(batch))).map_err(|_| Error::interrupted()))?;
    let mut is_written = false;
    if rows >= due {
        return Ok(());
    }
    for _ in 0..RECOUNTS {
        let now = counted(session)?;
        if rows >= now {
            return Ok(());
        }
        is_written |= now != due;
    }
    // Reading it again costs another scan, so that is left to the user unless writes may explain the shortfall.
    Err(too_few(rows, due).with_kind(if is_written { ErrorKind::Disconnected } else { ErrorKind::Other }))
}

fn too_few(given: u64, due: u64) -> Error {
    Error::new(format!("the ADBC driver ended a result after {given} of {due} rows, and reported no error"))
        .with_help("run again, lift any limit on a result's rows, or try another version of the driver")
}

pub(crate) struct AdbcScan<'a> {
    worker: &'a Worker,
    deliveries: Receiver<Delivery>,
    deadline: Option<Instant>,
    columns: Vec<Column>,
    is_versioned: bool,
    /// Made from the first batch.
    decoder: Option<Decoder>,
    arrays: Vec<Values>,
    /// The rows of `arrays` that are left.
    rows: std::ops::Range<usize>,
    /// What follows them.
    then: Result<Fill>,
}

impl<'a> AdbcScan<'a> {
    pub fn start(worker: &'a Worker, sql: Sql, read: &Read<'_>) -> Result<AdbcScan<'a>> {
        // A window convicts and clears no row.
        let is_whole = matches!(read.output, Output::Rows { window: None, .. } | Output::Versioned { .. });
        let count = || sql.select(&Read { output: Output::Count, ..read.clone() });
        let count = (is_whole && !sql.engine.is_known_well()).then(count).transpose()?;
        let (select, columns, (sender, deliveries)) = (sql.select(read)?, outputs(read)?, sync_channel(2));
        worker.start(move |session| {
            let outcome = fetch(session, &select, count.as_deref(), &sender);
            let _ = sender.send(outcome.map(|()| None));
        })?;
        // A long query on a file burdens no server.
        let time_limit = read.time_limit.filter(|_| sql.engine != Engine::DuckDb);
        Ok(AdbcScan {
            worker,
            deliveries,
            deadline: time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            columns,
            is_versioned: matches!(read.output, Output::Versioned { .. }),
            decoder: None,
            arrays: Vec::new(),
            rows: 0..0,
            then: Ok(Fill::More),
        })
    }

    fn receive(&mut self) -> Result<()> {
        let delivery = self.worker.wait(&self.deliveries, self.deadline);
        self.then = delivery
            .as_ref()
            .map(|it| if it.is_some() { Fill::More } else { Fill::End })
            .map_err(Error::clone);
        let Some(batch) = delivery?.filter(|batch| batch.num_rows() > 0) else { return Ok(()) };
        if self.decoder.is_none() {
            self.decoder = Some(Decoder::new(&self.columns, batch.schema_ref())?);
        }
        (self.arrays, self.rows) = (column::arrays(&batch)?, 0..batch.num_rows());
        Ok(())
    }

    fn try_fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        loop {
            while let Some((decoder, at)) = self.decoder.as_mut().zip(self.rows.next()) {
                decoder.push(&self.arrays, at, batch.cells())?;
                if self.is_versioned {
                    batch.cells().push(Value::Null);
                }
                batch.end_row();
                if batch.is_full() {
                    return Ok(Fill::More);
                }
            }
            if self.then != Ok(Fill::More) {
                return self.then.clone();
            }
            self.receive()?;
        }
    }

    fn stop(&mut self) {
        let has_ended = |delivery: Delivery| !matches!(delivery, Ok(Some(_)));
        if self.then == Ok(Fill::More) && !self.deliveries.try_iter().take(3).any(has_ended) {
            self.deliveries = sync_channel(0).1;
            self.worker.canceller.cancel();
        }
    }
}

impl Scan for AdbcScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        self.try_fill(batch).inspect_err(|error| {
            self.stop();
            (self.then, self.rows) = (Err(error.clone()), 0..0);
        })
    }
}

impl Drop for AdbcScan<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}
