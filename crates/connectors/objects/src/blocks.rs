//! Reading an object in ranges that are large enough for a request's delay to matter little, and that are asked for
//! before they are needed. No connection is held while a reader pauses.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rowproof_model::Result;

use crate::object::Object;
use crate::store::Fetch;

const SMALLEST: u64 = 256 << 10;
const LARGEST: u64 = 4 << 20;
/// So many blocks are under way for a reader that goes through a whole object.
const MOST_AHEAD: usize = 3;
/// Ranges that are read side by side share this, down to `SMALLEST` each.
const SHARED_BYTES: u64 = 16 << 20;
/// Fetching so many needless bytes is cheaper than another request.
const GAP: u64 = 64 << 10;
const MOST_KEPT_BYTES: usize = 16 << 20;
const MOST_KEPT: usize = 4096;

/// The first blocks of the objects that were opened last, by identity and tag. Working out a file's format opens it
/// several times, and a small one is then not fetched again for its rows.
static FIRST_BLOCKS: Mutex<VecDeque<(String, Bytes)>> = Mutex::new(VecDeque::new());

pub(crate) struct Blocks {
    object: Object,
    size: u64,
    /// Where a reader stops that is expected to read all that comes before.
    end: Option<u64>,
    prefetched: Arc<Mutex<Prefetched>>,
    run: Mutex<Run>,
}

#[derive(Clone)]
struct Block {
    range: Range<u64>,
    fetch: Arc<dyn Fetch>,
}

struct Prefetched {
    blocks: Vec<Block>,
    /// The size of the later blocks of each range.
    share: u64,
}

/// Blocks that follow each other.
#[derive(Default)]
struct Run {
    start: u64,
    current: Bytes,
    ahead: VecDeque<Block>,
    /// How many came before `current`.
    count: usize,
}

impl Clone for Blocks {
    fn clone(&self) -> Self {
        let Run { start, ref current, .. } = *self.run.lock();
        let run = Mutex::new(Run { start, current: current.clone(), ..Run::default() });
        Blocks { object: self.object.clone(), prefetched: Arc::clone(&self.prefetched), run, ..*self }
    }
}

impl Blocks {
    pub(crate) fn new(object: &Object, size: u64) -> Blocks {
        let prefetched = Arc::new(Mutex::new(Prefetched { blocks: Vec::new(), share: LARGEST }));
        Blocks { object: object.clone(), size, end: None, prefetched, run: Mutex::default() }
    }

    pub(crate) fn until(&self, end: u64) -> Blocks {
        Blocks { end: Some(end), ..self.clone() }
    }

    /// Starts on the first block of each range, with neighbours in one request.
    pub(crate) fn prefetch(&self, ranges: &[Range<u64>]) {
        if self.size <= SMALLEST {
            return;
        }
        let share = (SHARED_BYTES / ranges.len().max(1) as u64).clamp(SMALLEST, LARGEST);
        let head =
            |range: &Range<u64>| range.start..range.end.min(range.start.saturating_add(share)).min(self.size);
        let mut heads: Vec<_> = ranges.iter().map(head).filter(|head| !head.is_empty()).collect();
        heads.sort_unstable_by_key(|head| head.start);
        let mut joined = Vec::<Range<u64>>::new();
        for head in heads {
            match joined.last_mut() {
                Some(last) if head.start <= last.end + GAP && head.end - last.start <= LARGEST => {
                    last.end = last.end.max(head.end);
                }
                _ => joined.push(head),
            }
        }
        // What cannot be started fails again when it is read.
        let blocks = joined.into_iter().filter_map(|range| self.start(range).ok()).collect();
        *self.prefetched.lock() = Prefetched { blocks, share };
    }

    /// One or more bytes from `offset` on, which is before the reader's end.
    pub(crate) fn at(&self, offset: u64) -> Result<Bytes> {
        let mut run = self.run.lock();
        if !(run.start..run.start + run.current.len() as u64).contains(&offset) {
            self.advance(&mut run, offset)?;
        }
        Ok(run.current.slice((offset - run.start) as usize..))
    }

    fn advance(&self, run: &mut Run, offset: u64) -> Result<()> {
        let goes_on = !run.current.is_empty() && offset == run.start + run.current.len() as u64;
        while run.ahead.front().is_some_and(|block| !block.range.contains(&offset)) {
            run.ahead.pop_front();
        }
        run.count = if goes_on || !run.ahead.is_empty() { run.count + 1 } else { 0 };
        let (prefetched, share) = {
            let Prefetched { blocks, share } = &*self.prefetched.lock();
            let before = blocks.partition_point(|block| block.range.start <= offset);
            (blocks[..before].last().filter(|block| block.range.end > offset).cloned(), *share)
        };
        // A reader without an end may want only a header, so it has to earn larger blocks.
        let (end, size, most_ahead) = match self.end {
            Some(end) => (end, share, 1),
            None if run.count == 0 => (self.size, SMALLEST, 0),
            None => (self.size, (SMALLEST << run.count.min(8)).min(LARGEST), (run.count - 1).min(MOST_AHEAD)),
        };
        let block = match run.ahead.pop_front().or(prefetched) {
            Some(block) => block,
            None if offset < SMALLEST && (self.end.is_none() || self.size <= SMALLEST) => {
                (run.start, run.current) = (0, self.first_block()?);
                return Ok(());
            }
            // Formats keep their index at the end, and read it backwards.
            None if self.end.is_none() && !goes_on => {
                self.start(offset.min(end - size)..end.min(offset + size))?
            }
            None => self.start(offset..end.min(offset + size))?,
        };
        while run.ahead.len() < most_ahead {
            let next = run.ahead.back().unwrap_or(&block).range.end;
            if next >= end {
                break;
            }
            run.ahead.push_back(self.start(next..end.min(next + size))?);
        }
        (run.start, run.current) = (block.range.start, self.object.receive(&*block.fetch)?);
        Ok(())
    }

    fn start(&self, range: Range<u64>) -> Result<Block> {
        Ok(Block { fetch: self.object.fetch(range.clone())?, range })
    }

    fn first_block(&self) -> Result<Bytes> {
        let fetch = || self.object.receive(&*self.object.fetch(0..self.size.min(SMALLEST))?);
        let Some(tag) = &self.object.meta()?.tag else { return fetch() };
        let name = format!("{} {} {tag}", self.object.identity()?, self.size);
        if let Some((_, bytes)) = FIRST_BLOCKS.lock().iter().find(|(kept, _)| *kept == name) {
            return Ok(bytes.clone());
        }
        let bytes = fetch()?;
        let mut kept = FIRST_BLOCKS.lock();
        kept.push_front((name, bytes.clone()));
        let mut total = 0;
        let fits = |(_, bytes): &&(String, Bytes)| {
            total += bytes.len();
            total <= MOST_KEPT_BYTES
        };
        let count = kept.iter().take(MOST_KEPT).take_while(fits).count();
        kept.truncate(count);
        Ok(bytes)
    }
}
