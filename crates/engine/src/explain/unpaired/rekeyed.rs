//! Finding unpaired rows whose values the other side has under another key.
//!
//! Where the old keys and the new overlap, the partner is one side of a changed row, so those take part too. Rows with
//! few distinct values would find partners by chance, so the pairs count only if something shows that they did not.

use foldhash::HashSet;
use rowproof_model::{Result, Side, Sides};
use xxhash_rust::xxh3::xxh3_64;

use super::FEWEST_ROWS;
use super::chance::{at_least, is_remote};
use super::entry::{Content, Entry, content_in};
use super::spool::Spool;
use super::survey::{Surveyor, Witnesses};
use crate::queue::Queue;

/// What is added to the source's key to give the target's, if that is one number for every pair.
type Shift = Option<i128>;

#[derive(Clone, Copy, Default)]
pub(super) struct Rekeying {
    pub shift: Shift,
    /// For each side, the changed rows whose values on that side the other has under another key too.
    pub changed: Sides<u64>,
}

/// Marks the rekeyed rows in `unpaired`, which is sorted and stays so.
pub(super) fn mark(
    unpaired: &mut Sides<Spool>,
    changed: &Spool,
    surveyors: &mut Sides<Surveyor<'_>>,
    key_len: usize,
) -> Result<Rekeying> {
    let may_pair = |side: Side| may_meet(&[&unpaired[side]], &[&unpaired[side.other()], changed]);
    if !may_pair(Side::Source)? && !may_pair(Side::Target)? {
        return Ok(Rekeying::default());
    }
    let scratch = &changed.scratch;
    let by_content =
        Spool::sorted_by(scratch, &[&unpaired.source, &unpaired.target, changed], |entry, key| {
            key.extend_from_slice(&entry.content().0.to_be_bytes());
            key.extend_from_slice(entry.order());
        })?;
    let (mut census, mut paired) = (Census::default(), Queue::new(&scratch.folder));
    let (mut group, mut content) = (Group::default(), Content(0));
    let mut close = |group: Group, content: Content| {
        if census.add(&group, content) { paired.push(&content.0) } else { Ok(()) }
    };
    by_content.try_each(|entry| {
        if entry.content() != content {
            close(std::mem::take(&mut group), content)?;
        }
        content = entry.content();
        group.add(entry, key_len);
        Ok(())
    })?;
    close(group, content)?;
    let side = if unpaired.source.len > 0 { Side::Source } else { Side::Target };
    if paired.len() == 0
        || !(census.is_proof() || census.is_borne_out(&mut surveyors[side], &unpaired[side])?)
    {
        return Ok(Rekeying::default());
    }
    let (mut marked, mut next) = (Sides::from_fn(|_| Spool::new(scratch)), paired.pop()?);
    by_content.try_each(|entry| {
        while next.is_some_and(|next| next < entry.content().0) {
            next = paired.pop()?;
        }
        let is_rekeyed = next == Some(entry.content().0) && !entry.key_repeats;
        if entry.is_changed { Ok(()) } else { marked[entry.side].push(entry.marked(is_rekeyed)) }
    })?;
    drop(by_content);
    *unpaired = Sides { source: marked.source.sorted()?, target: marked.target.sorted()? };
    Ok(Rekeying { shift: census.shift.flatten(), changed: census.changed })
}

/// Whether a content in `some` may be on the other side in `others`. Usually none is, and this saves a sort.
fn may_meet(some: &[&Spool], others: &[&Spool]) -> Result<bool> {
    const MOST_HELD: u64 = 200_000;
    let size = |spools: &[&Spool]| spools.iter().map(|spool| spool.len).sum::<u64>();
    let (few, many) = if size(some) <= size(others) { (some, others) } else { (others, some) };
    if !(1..=MOST_HELD).contains(&size(few)) {
        return Ok(size(few) > 0);
    }
    let (mut wanted, mut meets) = (HashSet::default(), false);
    for spool in few {
        spool.each(|entry| wanted.extend([(entry.side.other(), entry.content())]))?;
    }
    for spool in many {
        spool.each(|entry| meets |= wanted.contains(&(entry.side, entry.content())))?;
    }
    Ok(meets)
}

/// The rows with one content. Each side's come in the order of their keys.
#[derive(Default)]
struct Group {
    rows: Sides<u64>,
    changed: Sides<u64>,
    /// Each side's first key, and a hash of how far its others are from that.
    keys: Sides<Option<(i128, u64)>>,
    has_other_keys: bool,
}

impl Group {
    fn add(&mut self, entry: Entry<'_>, key_len: usize) {
        // Its partner could be under the same key.
        if entry.key_repeats {
            return;
        }
        self.rows[entry.side] += 1;
        self.changed[entry.side] += u64::from(entry.is_changed);
        match entry.row.get(0).and_then(|key| key.as_i128()).filter(|_| key_len == 1) {
            Some(key) => {
                let (first, spacing) = self.keys[entry.side].get_or_insert((key, 0));
                *spacing = spacing.wrapping_add(xxh3_64(&key.wrapping_sub(*first).to_le_bytes()));
            }
            None => self.has_other_keys = true,
        }
    }

    fn shift(&self) -> Shift {
        let (source, target) = self.keys.source.zip(self.keys.target)?;
        target.0.checked_sub(source.0).filter(|_| source.1 == target.1 && !self.has_other_keys)
    }
}

#[derive(Default)]
struct Census {
    rows: Sides<u64>,
    /// The rows of one side that are in groups with as many on the other.
    pairs: u64,
    /// Those of them that are one side of a changed row.
    changed: Sides<u64>,
    /// The groups of just two rows: with one on each side, and with both on one.
    across: u64,
    alongside: u64,
    /// Whether any side has one content twice.
    has_repeats: bool,
    has_poor_pair: bool,
    /// Absent until there is a pair.
    shift: Option<Shift>,
}

impl Census {
    /// Returns whether the group has unpaired rows, each of which has a partner.
    fn add(&mut self, group: &Group, content: Content) -> bool {
        let Sides { source, target } = group.rows;
        self.rows = Sides { source: self.rows.source + source, target: self.rows.target + target };
        self.has_repeats |= source.max(target) > 1;
        self.alongside += u64::from(source + target == 2 && source != target);
        if source != target || source == 0 {
            return false;
        }
        self.pairs += source;
        self.across += u64::from(source == 1);
        self.has_poor_pair |= !content.is_rich();
        self.shift = Some(group.shift().filter(|&shift| self.shift.is_none_or(|known| known == Some(shift))));
        Side::BOTH.into_iter().for_each(|side| self.changed[side] += group.changed[side]);
        group.changed != group.rows
    }

    /// Whether the differences alone show that the pairs are not by chance.
    fn is_proof(&self) -> bool {
        let Sides { source, target } = self.rows.map(|rows| rows as f64);
        let (across, alongside) = (self.across as f64, self.alongside as f64);
        // Two rows that agree by chance are as likely to be on one side as any two rows are.
        let share = 2.0 * source * target / ((source + target) * (source + target - 1.0));
        let chance = at_least(self.across, self.across + self.alongside, share);
        let are_mostly_true = across * (1.0 - share) >= 10.0 * alongside * share;
        let is_shifted = self.shift.flatten().is_some() && (self.across >= 4 || self.pairs >= FEWEST_ROWS);
        is_shifted || (are_mostly_true && is_remote(chance))
    }

    /// For a few pairs: whether the table's rows are so unlike each other that none would agree by chance.
    fn is_borne_out(&self, surveyor: &mut Surveyor<'_>, unpaired: &Spool) -> Result<bool> {
        let are_distinct = |witnesses: &Witnesses| {
            let mut contents = HashSet::default();
            witnesses.rows.iter().all(|seen| contents.insert(content_in(&seen.place)))
        };
        if self.has_repeats {
            return Ok(false);
        }
        let Some(witnesses) = surveyor.witnesses(unpaired, are_distinct)? else { return Ok(false) };
        // No two of these rows agree, so two rows agree at most about once in as many tries.
        let tries = (witnesses.rows.len() as f64).powi(2) / 2.0;
        let by_chance = self.rows.source as f64 * self.rows.target as f64 / tries;
        Ok(!self.has_poor_pair || by_chance < self.pairs as f64 / 100.0)
    }
}
