//! The rows of several sources as one scan: merged if they are in order, and otherwise one source after another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rowproof_model::{
    Batch, Direction, Error, Fill, Hashers, Hashes, Only, Order, Output, Read, Result, Row, RowBuf, Scan,
    Sieve, Value, Window,
};

use super::Source;
use super::connection::Member;
use super::read::OwnRead;
use crate::rule::write_plain_key;

pub(super) fn start<'a>(members: &'a mut [Member], read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
    let mut reads = OwnRead::all(read)?.into_iter().peekable();
    let with_read =
        |member: &'a mut Member| Some((reads.next_if(|own| own.source == member.number)?, member));
    let waiting = Vec::from_iter(members.iter_mut().filter_map(with_read));
    let is_plain = matches!(read.output, Output::Rows { order: [], window: None, .. }) && read.only.is_none();
    if is_plain && waiting.len() > 1 {
        // A query that began now would wait until the others had been read, and might time out.
        let rest = waiting.into_iter().map(|(own, member)| OwnScan::start(member, &own, None));
        return Ok(Box::new(InTurn { current: None, rest: Box::new(rest) }));
    }
    let scans = waiting.into_iter().map(|(own, member)| OwnScan::start(member, &own, read.only));
    let scans = match <[_; 1]>::try_from(scans.collect::<Result<Vec<_>>>()?) {
        Ok([only]) => return Ok(Box::new(only)),
        Err(scans) => scans,
    };
    let scan: Box<dyn Scan + 'a> = match read.output {
        Output::Count => Box::new(Gathered(vec![total(scans)?].into_iter())),
        Output::Rows { columns, order, window: Some(window) } => {
            Box::new(Gathered(in_window(scans, &order_among(read, columns, order)?, window)?.into_iter()))
        }
        Output::Rows { columns, order: order @ [_, ..], window: None } => {
            let streams = scans.into_iter().map(|scan| Stream {
                scan,
                rows: Batch::default(),
                at: 0,
                fill: Fill::More,
            });
            Box::new(InOrder {
                streams: streams.collect(),
                order: order_among(read, columns, order)?,
                heads: None,
            })
        }
        _ => Box::new(InTurn { current: None, rest: Box::new(scans.into_iter().map(Ok)) }),
    };
    Ok(scan)
}

/// Where the columns of `order` are in a row of `columns`.
fn order_among(read: &Read<'_>, columns: &[usize], order: &[usize]) -> Result<Vec<usize>> {
    let place = |wanted: &usize| {
        let column = read.table.columns.get(*wanted)?;
        columns
            .iter()
            .position(|at| at == wanted)
            .filter(|_| column.order == Order::Canonical && !column.nullable)
    };
    order.iter().map(place).collect::<Option<_>>().ok_or_else(|| {
        Error::new("the sources may not order its rows alike").with_help("run again with --local-sort")
    })
}

#[inline]
fn write_key(row: Row<'_>, order: &[usize], key: &mut Vec<u8>) {
    key.clear();
    order.iter().for_each(|&at| write_plain_key(row.get(at).unwrap_or(Value::Null), key));
}

/// One source's scan, whose errors name it.
struct OwnScan<'a> {
    scan: Box<dyn Scan + 'a>,
    source: &'a Source,
}

impl<'a> OwnScan<'a> {
    fn start(member: &'a mut Member, own: &OwnRead, only: Option<Only<'_>>) -> Result<Self> {
        let Member { connection, source, .. } = member;
        let scan = connection.scan(&own.read(only)).map_err(|error| source.blame(error))?;
        Ok(OwnScan { scan, source })
    }

    /// Its first rows: all, or at least `enough`.
    fn first_rows(mut self, enough: usize) -> Result<Vec<RowBuf>> {
        let (mut rows, mut batch, mut fill) = (Vec::new(), Batch::default(), Fill::More);
        // Going on past `enough` finds the end of a scan that has no more, which keeps its connection usable.
        while fill == Fill::More && rows.len() <= enough {
            batch.clear();
            fill = self.fill(&mut batch)?;
            rows.extend(batch.rows().map(Row::to_buf));
        }
        Ok(rows)
    }
}

impl Scan for OwnScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        self.scan.fill(batch).map_err(|error| self.source.blame(error))
    }

    fn fill_hashes(&mut self, hashers: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        self.scan.fill_hashes(hashers, hashes).map_err(|error| self.source.blame(error))
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.scan.sift(sieve);
    }
}

fn total(scans: Vec<OwnScan<'_>>) -> Result<RowBuf> {
    let (mut sum, mut row) = (0i128, RowBuf::new());
    for scan in scans {
        let count = scan.first_rows(1)?.first().and_then(|row| row.as_row().get(0)?.as_i128());
        let count = count
            .ok_or_else(|| Error::new("a source answered a count with something other than a number"))?;
        sum = sum.saturating_add(count);
    }
    row.push_decimal(sum, 0);
    Ok(row)
}

fn in_window(scans: Vec<OwnScan<'_>>, order: &[usize], window: Window) -> Result<Vec<RowBuf>> {
    let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
    let (end, mut rows) = (size(window.skip.saturating_add(window.take)), Vec::new());
    for scan in scans {
        rows.extend(scan.first_rows(end)?);
        rows.sort_by_cached_key(|row| {
            let mut key = Vec::new();
            write_key(row.as_row(), order, &mut key);
            key
        });
        if window.direction == Direction::Descending {
            rows.reverse();
        }
        rows.truncate(end);
    }
    Ok(rows.into_iter().skip(size(window.skip)).collect())
}

struct Gathered(std::vec::IntoIter<RowBuf>);

impl Scan for Gathered {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        for row in &mut self.0 {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }
}

struct InTurn<'a> {
    current: Option<OwnScan<'a>>,
    rest: Box<dyn Iterator<Item = Result<OwnScan<'a>>> + 'a>,
}

impl Scan for InTurn<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        let before = batch.len();
        while batch.len() == before {
            if self.current.is_none() {
                self.current = self.rest.next().transpose()?;
            }
            let Some(current) = &mut self.current else { return Ok(Fill::End) };
            if current.fill(batch)? == Fill::End {
                self.current = None;
            }
        }
        Ok(Fill::More)
    }
}

struct Stream<'a> {
    scan: OwnScan<'a>,
    rows: Batch,
    at: usize,
    fill: Fill,
}

impl Stream<'_> {
    #[inline]
    fn head(&mut self) -> Result<Option<Row<'_>>> {
        while self.at == self.rows.len() && self.fill == Fill::More {
            self.rows.clear();
            self.at = 0;
            self.fill = self.scan.fill(&mut self.rows)?;
        }
        Ok(self.rows.get(self.at))
    }
}

/// The key of a stream's next row, and the stream's position.
type Head = Reverse<(Vec<u8>, usize)>;

/// If a source breaks the order, so does the result, where the reader notices it.
struct InOrder<'a> {
    streams: Vec<Stream<'a>>,
    order: Vec<usize>,
    /// Absent until the first rows are asked for, so that the servers work meanwhile.
    heads: Option<BinaryHeap<Head>>,
}

impl InOrder<'_> {
    fn first_heads(&mut self) -> Result<BinaryHeap<Head>> {
        let mut heads = BinaryHeap::new();
        for (at, stream) in self.streams.iter_mut().enumerate() {
            let (Some(row), mut key) = (stream.head()?, Vec::new()) else { continue };
            write_key(row, &self.order, &mut key);
            heads.push(Reverse((key, at)));
        }
        Ok(heads)
    }
}

impl Scan for InOrder<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        if self.heads.is_none() {
            self.heads = Some(self.first_heads()?);
        }
        while let Some(mut least) = self.heads.as_mut().and_then(BinaryHeap::peek_mut) {
            let Reverse((key, at)) = &mut *least;
            let stream = &mut self.streams[*at];
            stream.rows.get(stream.at).into_iter().for_each(|row| batch.push_row(row));
            stream.at += 1;
            match stream.head()? {
                Some(next) => write_key(next, &self.order, key),
                None => drop(PeekMut::pop(least)),
            }
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }
}
