//! What is known of a table's matching rows.
//!
//! The scan cannot tell: digests leave most of those rows unread, and a resumed run does not see them again. So they
//! come from small reads, which are chosen by the unpaired rows and the ends of the key alone. A whole run makes only the reads that it turns
//! out to need. A shard makes all that the merge could need, and keeps their answers in its result.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rowproof_model::{Result, RowBuf, Sides};
use serde::{Deserialize, Serialize};

use super::entry::{EntryBuf, order_in};
use super::reads::{Reads, logged};
use super::spool::Spool;
use super::{FEWEST_ROWS, anchors};

/// In a large table, a gap is looked for only if it holds one in this many of the unpaired rows.
const GAP_SHARE: u64 = 64;

/// Shards' result files hold it, so the names of its fields, and of those within it, are a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Survey(pub(super) Sides<Answers>);

/// The answers to the reads for one side's unpaired rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Answers {
    /// All the side's rows, if they are few.
    all: Option<Vec<Seen>>,
    gaps: BTreeSet<Gap>,
    /// The rows around each anchor, by its key's bytes in hex.
    around: BTreeMap<String, Vec<Seen>>,
    /// Rows from all over the table. A tenant that was lost only from some time on has none around the anchors.
    throughout: Option<Vec<Seen>>,
}

/// A row that a read gave, as in `Entry`. It may be unpaired itself.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Seen {
    pub place: Vec<u8>,
    pub row: RowBuf,
}

/// Two keys' bytes, with no matching row between them. An absent end is open.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Gap {
    pub below: Option<Vec<u8>>,
    pub above: Option<Vec<u8>>,
}

impl Gap {
    pub(super) fn holds(&self, order: &[u8]) -> bool {
        self.below.as_deref().is_none_or(|below| below < order) && !self.ends_before(order)
    }

    pub(super) fn ends_before(&self, order: &[u8]) -> bool {
        self.above.as_deref().is_some_and(|above| above <= order)
    }
}

impl Survey {
    /// Adds another shard's.
    pub(crate) fn absorb(&mut self, other: &Survey) {
        for (own, other) in [(&mut self.0.source, &other.0.source), (&mut self.0.target, &other.0.target)] {
            own.all = own.all.take().or_else(|| other.all.clone());
            own.throughout = own.throughout.take().or_else(|| other.throughout.clone());
            own.gaps.extend(other.gaps.iter().cloned());
            own.around.extend(other.around.clone());
        }
    }
}

/// Matching rows, and the unpaired rows that they are set against.
pub(super) struct Witnesses {
    pub rows: Vec<Seen>,
    /// Whether `rows` are all the matching rows that there are.
    pub are_all: bool,
    /// Each anchor, with the number of matching rows around it. Empty if `are_all`.
    pub anchors: Vec<(EntryBuf, usize)>,
}

/// Answers questions about one side's matching rows, and reads what it does not know yet, if it can.
pub(super) struct Surveyor<'a> {
    reads: Option<Reads<'a>>,
    pub answers: Answers,
    has_tried_all: bool,
}

impl<'a> Surveyor<'a> {
    pub(super) fn new(reads: Option<Reads<'a>>, answers: Answers) -> Self {
        Surveyor { reads, answers, has_tried_all: false }
    }

    /// Makes every read that a search among these and other shards' rows could ask for. Here and below, `unpaired` is
    /// sorted.
    pub(super) fn read_ahead(&mut self, unpaired: &Spool) -> Result<()> {
        if unpaired.len > 0 && !self.is_small() {
            self.read_gaps(unpaired, 1)?;
            // Once a read has failed, the others would be of no use.
            if anchors::choose(unpaired)?.iter().all(|anchor| self.around(anchor).is_some()) {
                self.throughout();
            }
        }
        Ok(())
    }

    fn is_small(&mut self) -> bool {
        if let (Some(reads), false) = (self.reads, std::mem::replace(&mut self.has_tried_all, true)) {
            self.answers.all = reads.all();
        }
        self.answers.all.is_some()
    }

    /// The gaps that are known to hold many of `unpaired`, in order, each with the number that it holds.
    pub(super) fn gaps(&mut self, unpaired: &Spool) -> Result<Vec<(Gap, u64)>> {
        let (gaps, fewest): (Vec<Gap>, _) = if self.is_small() {
            let matching = matching(self.answers.all.iter().flatten(), unpaired)?;
            let keys: BTreeSet<&[u8]> = matching.iter().map(|seen| order_in(&seen.place)).collect();
            let keys = || keys.iter().map(|key| Some(key.to_vec()));
            let ends = [None].into_iter().chain(keys()).zip(keys().chain([None]));
            (ends.map(|(below, above)| Gap { below, above }).collect(), FEWEST_ROWS)
        } else {
            // Smaller gaps are found by luck, which would differ with the number of shards.
            let fewest = self.read_gaps(unpaired, FEWEST_ROWS)?;
            (self.answers.gaps.iter().cloned().collect(), fewest)
        };
        let (mut counts, mut at) = (vec![0; gaps.len()], 0);
        unpaired.each(|entry| {
            at += gaps[at..].iter().take_while(|gap| gap.ends_before(entry.order())).count();
            if gaps.get(at).is_some_and(|gap| gap.holds(entry.order())) {
                counts[at] += 1;
            }
        })?;
        Ok(gaps.into_iter().zip(counts).filter(|&(_, rows)| rows >= fewest).collect())
    }

    /// Finds every gap that holds at least the number of rows that it returns. A gap with its share of all the shards'
    /// rows has that share of the rows of at least one shard, so that shard finds it.
    fn read_gaps(&mut self, unpaired: &Spool, fewest: u64) -> Result<u64> {
        let step = unpaired.len.div_ceil(GAP_SHARE).max(fewest);
        let (mut reads, gaps) = (self.reads.filter(|reads| reads.finds_gaps()), &mut self.answers.gaps);
        let mut passed = 0;
        unpaired.each(|entry| {
            passed += 1;
            let Some(reading) = reads.filter(|_| passed % step == 0) else { return };
            if !gaps.last().is_some_and(|gap| gap.holds(entry.order())) {
                match logged(reading.gap_at(entry)) {
                    Some(gap) => gaps.extend(gap),
                    None => reads = None,
                }
            }
        })?;
        Ok(step)
    }

    fn around(&mut self, anchor: &EntryBuf) -> Option<&Vec<Seen>> {
        let name = hex::encode(anchor.get().order());
        if !self.answers.around.contains_key(&name) {
            let rows = self.reads?.around(anchor.get())?;
            self.answers.around.insert(name.clone(), rows);
        }
        self.answers.around.get(&name)
    }

    fn throughout(&mut self) -> Option<&Vec<Seen>> {
        if self.answers.throughout.is_none() {
            self.answers.throughout = self.reads?.throughout();
        }
        self.answers.throughout.as_ref()
    }

    /// The witnesses' rows, and matching rows from all over the table. `None` if a read failed.
    pub(super) fn widen(&mut self, witnesses: Witnesses, unpaired: &Spool) -> Result<Option<Vec<Seen>>> {
        if witnesses.are_all {
            return Ok(Some(witnesses.rows));
        }
        self.throughout().map(|far| matching(witnesses.rows.iter().chain(far), unpaired)).transpose()
    }

    /// Gathers witnesses for as long as `is_open` says that those so far leave the question open. More witnesses must
    /// never reopen it. `None` if it was closed, or if a read failed.
    pub(super) fn witnesses(
        &mut self,
        unpaired: &Spool,
        is_open: impl Fn(&Witnesses) -> bool,
    ) -> Result<Option<Witnesses>> {
        let mut witnesses = Witnesses { rows: Vec::new(), are_all: self.is_small(), anchors: Vec::new() };
        if witnesses.are_all {
            witnesses.rows = matching(self.answers.all.iter().flatten(), unpaired)?;
            return Ok(Some(witnesses).filter(is_open));
        }
        witnesses.anchors = anchors::choose(unpaired)?.into_iter().map(|anchor| (anchor, 0)).collect();
        let mut around: Vec<Vec<Seen>> = Vec::new();
        while is_open(&witnesses) {
            let waiting = &witnesses.anchors[around.len()..];
            if waiting.is_empty() {
                return Ok(Some(witnesses));
            }
            // Scattered rows are shown for what they are by the first few reads.
            for (anchor, _) in waiting.iter().take(if around.len() < 8 { 1 } else { around.len() }) {
                let Some(rows) = self.around(anchor) else { return Ok(None) };
                around.push(rows.clone());
            }
            witnesses.rows = matching(around.iter().flatten(), unpaired)?;
            let mut unclaimed: HashSet<&[u8]> = witnesses.rows.iter().map(|seen| &seen.place[..]).collect();
            // A row that lies near two anchors is evidence only once.
            for ((_, count), rows) in witnesses.anchors.iter_mut().zip(&around) {
                *count = rows.iter().filter(|seen| unclaimed.remove(&seen.place[..])).count();
            }
        }
        Ok(None)
    }
}

/// The distinct rows among `seen` whose keys both sides have.
fn matching<'a>(seen: impl Iterator<Item = &'a Seen>, unpaired: &Spool) -> Result<Vec<Seen>> {
    let seen: BTreeMap<&[u8], &Seen> = seen.map(|seen| (&seen.place[..], seen)).collect();
    if seen.is_empty() {
        return Ok(Vec::new());
    }
    let (mut rest, mut matching) = (seen.into_values().peekable(), Vec::new());
    unpaired.each(|entry| {
        while let Some(seen) = rest.next_if(|seen| order_in(&seen.place) <= entry.order()) {
            if entry.key_repeats || order_in(&seen.place) != entry.order() {
                matching.push(seen.clone());
            }
        }
    })?;
    matching.extend(rest.cloned());
    Ok(matching)
}
