//! Reading one table's rows from both sides, in chunks that keep each query short.

mod ordered;
mod pass;
mod reconnect;
mod row_size;
mod span;
mod splitter;
mod together;
mod unchanged;
mod unwritten;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{
    Batch, Error, ErrorKind, Fill, Only, Output, Range, Read, Result, Row, RowBuf, Scan, Side, Sides,
    read_all,
};

use crate::context::Lease;
use crate::plan::{Axis, TablePlan};
use crate::throttle::Throttle;
use crate::{Context, Strategy};
pub(crate) use pass::{MAX_ROWS, TablePass};
pub(crate) use row_size::check_row_size;
pub(crate) use span::Span;
use splitter::Density;
pub(crate) use splitter::Splitter;
pub(crate) use together::{Ahead, fetch_together, groups};
pub(crate) use unchanged::halt_changed;

/// What all the threads that read one table share.
pub(crate) struct Reader<'a> {
    pub context: &'a Context,
    pub strategy: &'a Strategy,
    pub plan: &'a TablePlan,
    pub throttle: &'a Throttle,
    /// Present if it reads only one of several sources: the reader of them all.
    whole: Option<&'a Reader<'a>>,
    /// How long to keep trying to reconnect.
    reconnect_for: Duration,
    /// Why the table's work is to end: the first error, or `ErrorKind::Interrupted` if enough has been found.
    halted: OnceLock<Error>,
    densities: Sides<Mutex<Option<Option<Density>>>>,
    /// Whether the table was written while it was read by pages, so that pages must not be used again.
    is_written: Sides<AtomicBool>,
    /// Whether the server has shown that the table was as planned while all its rows were read.
    is_confirmed: Sides<AtomicBool>,
}

/// One query's part of a table.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub side: Side,
    pub range: &'a Range,
    pub only: Option<Only<'a>>,
    pub indivisible: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        context: &'a Context,
        strategy: &'a Strategy,
        plan: &'a TablePlan,
        throttle: &'a Throttle,
    ) -> Self {
        Reader {
            context,
            strategy,
            plan,
            throttle,
            whole: None,
            reconnect_for: Duration::ZERO,
            halted: OnceLock::new(),
            densities: Sides::default(),
            is_written: Sides::default(),
            is_confirmed: Sides::default(),
        }
    }

    /// Makes it reconnect when a connection is lost. Not for writing, where the transaction would be lost too.
    pub(crate) fn with_reconnects(self) -> Self {
        Reader { reconnect_for: self.strategy.reconnect_for, ..self }
    }

    /// Calls `work` with a reader for each source of a table that has several, and otherwise with this one.
    pub(crate) fn for_each_source<T>(
        &self,
        side: Side,
        mut work: impl FnMut(&Reader<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.plan.is_merged(side) {
            return Ok(vec![work(self)?]);
        }
        let of_one = |(_, plan): &(String, TablePlan)| {
            let own = Reader::new(self.context, self.strategy, plan, self.throttle);
            work(&Reader { whole: Some(self), reconnect_for: self.reconnect_for, ..own })
        };
        self.plan.by_source()?.iter().map(of_one).collect()
    }

    /// Ends the table's other threads, and the whole run unless it is to keep going. Returns the first cause.
    pub(crate) fn halt(&self, error: Error) -> Error {
        let cause = self.whole().halted.get_or_init(|| self.context.stop.cause(error));
        if cause.kind() != ErrorKind::Interrupted && !self.strategy.keep_going {
            self.context.stop.request();
        }
        cause.clone()
    }

    pub(crate) fn halted(&self) -> Option<&Error> {
        self.whole().halted.get()
    }

    fn whole(&self) -> &Reader<'a> {
        self.whole.unwrap_or(self)
    }

    /// Fails as interrupted once the table has been halted or the run stopped.
    pub(crate) fn check_running(&self) -> Result<()> {
        self.halted().map_or_else(|| self.context.stop.check(), |_| Err(Error::interrupted()))
    }

    /// The time within which a query should end, on whichever side allows less.
    pub(crate) fn query_time(&self) -> Duration {
        self.plan.query_times.source.min(self.plan.query_times.target)
    }

    /// A connection, once the throttle allows another query.
    pub(crate) fn connect(&self, side: Side) -> Result<Lease<'a>> {
        self.throttle.wait(self.context, side)?;
        self.check_running()?;
        self.context.connect(side)
    }

    pub(crate) fn read<'r>(&'r self, part: Part<'r>, output: Output<'r>) -> Read<'r> {
        let limited = !part.indivisible || self.strategy.max_query_time.is_some();
        let time_limit = limited.then_some(self.plan.query_times[part.side]);
        let newest = self.plan.live && *part.range == Range::All;
        Read { range: part.range, only: part.only, time_limit, newest, ..self.plan.read(part.side, output) }
    }

    /// Says which table a connector's error is about.
    pub(crate) fn failed(&self, side: Side, error: Error) -> Error {
        error.context(format!("cannot read {}", self.plan.name(side))).on(side)
    }

    /// Passes each batch of a query's result to `take`.
    pub(crate) fn each_batch(
        &self,
        part: Part<'_>,
        output: Output<'_>,
        take: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        self.each_batch_of(part.side, &mut *self.connect(part.side)?, &self.read(part, output), take)
    }

    pub(crate) fn each_batch_of(
        &self,
        side: Side,
        connection: &mut dyn rowproof_model::Connection,
        read: &Read<'_>,
        mut take: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let mut scan = connection.scan(read).map_err(|error| self.failed(side, error))?;
        let mut batch = Batch::with_max_rows(self.strategy.batch_rows);
        let columns = match read.output {
            Output::Rows { columns, .. } | Output::Versioned { columns } => columns,
            Output::Count | Output::Digests { .. } => &[],
        };
        loop {
            batch.clear();
            let fill = self.fill(side, &mut *scan, &mut batch)?;
            check_row_size(&mut batch, read.table, columns).map_err(|error| self.failed(side, error))?;
            take(&mut batch)?;
            if fill == Fill::End {
                return Ok(());
            }
        }
    }

    /// Passes each row of a lookup by key to `take`. It waits for no throttle, and has only the user's time limit.
    pub(crate) fn each_row(&self, side: Side, read: &Read<'_>, take: &mut dyn FnMut(Row<'_>)) -> Result<()> {
        let read = Read { time_limit: self.strategy.max_query_time, ..read.clone() };
        self.each_batch_of(side, &mut *self.context.connect(side)?, &read, |batch| {
            batch.rows().for_each(&mut *take);
            Ok(())
        })
    }

    fn fill(&self, side: Side, scan: &mut dyn Scan, batch: &mut Batch) -> Result<Fill> {
        self.check_running()?;
        scan.fill(batch).inspect(|_| self.context.progress.step()).map_err(|error| self.failed(side, error))
    }

    /// Counts rows that a server has read, for the progress display and the throttle.
    pub(crate) fn record_rows(&self, side: Side, rows: u64) -> Result<()> {
        self.context.progress.add(rows);
        self.throttle.count(self.context, side, rows)
    }

    /// A small read that ignores the filters, to learn how the table is laid out.
    pub(crate) fn probe(&self, side: Side, output: Output<'_>, range: &Range) -> Result<Vec<RowBuf>> {
        let read =
            Read { filter: None, ..self.read(Part { side, range, only: None, indivisible: false }, output) };
        self.reconnecting(|| {
            read_all(&mut *self.connect(side)?, &read).map_err(|error| self.failed(side, error))
        })
    }

    /// The table's rows, or its estimate if counting them takes too long.
    pub(crate) fn count_unfiltered(&self, side: Side) -> Result<u64> {
        Ok(self
            .count_at_once(side, |part| self.count_part(part, None))?
            .or(self.plan.tables[side].rows)
            .unwrap_or(0))
    }

    /// Counts the compared rows in one query, and so in one snapshot. `None` if that takes too long.
    pub(crate) fn count_compared(&self, side: Side) -> Result<Option<u64>> {
        let plan = self.plan;
        self.count_at_once(side, |part| {
            if !plan.picking[side].is_needed() {
                return self.count_part(part, plan.filter(side));
            }
            let (key, mut rows) = (if plan.has_versions(side) { plan.key_columns(side) } else { &[] }, 0);
            self.each_picked(part, key, |_| {
                rows += 1;
                Ok(())
            })?;
            Ok(rows)
        })
    }

    fn count_at_once(&self, side: Side, count: impl Fn(Part<'_>) -> Result<u64>) -> Result<Option<u64>> {
        let part = Part { side, range: &Range::All, only: None, indivisible: false };
        match self.reconnecting(|| count(part)) {
            Err(error) if error.kind() == ErrorKind::Cancelled => Ok(None),
            rows => rows.map(Some),
        }
    }

    fn count_part(&self, part: Part<'_>, filter: Option<&str>) -> Result<u64> {
        let read = Read { filter, ..self.read(part, Output::Count) };
        let rows =
            read_all(&mut *self.connect(part.side)?, &read).map_err(|error| self.failed(part.side, error))?;
        count_in(rows.first().map(RowBuf::as_row))
    }

    /// Measured on first use and then kept, since each side is read along one axis at a time.
    pub(crate) fn density(&self, axis: &Axis, rows: u64) -> Result<Option<Density>> {
        let mut known = self.densities[axis.side()].lock();
        if known.is_none() {
            *known = Some(match Density::measure(self, axis, rows) {
                Err(error) if error.kind() == ErrorKind::Cancelled => None,
                density => density?,
            });
        }
        Ok(known.flatten())
    }
}

/// The number that a count query returned.
pub(crate) fn count_in(row: Option<Row<'_>>) -> Result<u64> {
    let count = row.and_then(|row| u64::try_from(row.get(0)?.as_i128()?).ok());
    count.ok_or_else(|| Error::new("the server answered a count with something other than a number"))
}
