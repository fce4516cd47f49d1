//! Finding ranges of the key in which every row is unpaired.
//!
//! Two unpaired rows are known to be neighbours if one's key counts on from the other's, or if they lie in one gap.

use rowproof_model::{Result, Row, Value};

use super::FEWEST_ROWS;
use super::chance::{all_lost, among, is_remote};
use super::entry::{EntryBuf, write_plain};
use super::pattern::Span;
use super::spool::Spool;
use super::survey::Gap;

/// Only this many of the longest are kept.
const MOST: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Stretch {
    pub first: EntryBuf,
    pub last: EntryBuf,
    pub rows: u64,
    /// The gap that it fills from end to end, if that is known.
    pub gap: Option<Gap>,
}

impl Stretch {
    pub(super) fn span(&self) -> Span {
        [&self.first, &self.last].map(|end| end.get().place.to_vec())
    }

    /// Whether no matching row has, in the key's first column, a value from the first row's to the last row's.
    pub(super) fn is_bounded_by_first_column(&self) -> bool {
        let stops = |end: &EntryBuf, beyond: &Option<Vec<u8>>| {
            let mut first = Vec::new();
            write_plain(end.get().key(1), &mut first);
            end.get().order().starts_with(&first)
                && !beyond.as_ref().is_some_and(|key| key.starts_with(&first))
        };
        self.gap.as_ref().is_some_and(|gap| stops(&self.first, &gap.below) && stops(&self.last, &gap.above))
    }
}

/// The longest stretches of neighbours among `unpaired`, which is sorted, in the order of their keys, and
/// the count of the short ones.
pub(super) fn stretches(
    unpaired: &Spool,
    gaps: &[(Gap, u64)],
    key_len: usize,
) -> Result<(Vec<Stretch>, ShortRuns)> {
    let (mut found, mut open) = (Vec::new(), Stretch::default());
    let (mut next_gap, mut open_gap) = (0, None);
    let mut short = ShortRuns::default();
    let mut close = |open: &mut Stretch, gap: Option<usize>| {
        if let Some(runs) = short.0.get_mut(open.rows as usize) {
            *runs += 1;
        } else {
            let gap = gap
                .map(|at| &gaps[at])
                .filter(|(gap, rows)| *rows == open.rows && gap.holds(open.first.get().order()));
            found.push(Stretch { gap: gap.map(|(gap, _)| gap.clone()), ..open.clone() });
        }
        if found.len() >= 2 * MOST {
            keep_longest(&mut found);
        }
        open.rows = 0;
    };
    unpaired.each(|entry| {
        if entry.key_repeats || entry.is_rekeyed {
            return close(&mut open, open_gap);
        }
        next_gap += gaps[next_gap..].iter().take_while(|(gap, _)| gap.ends_before(entry.order())).count();
        let gap = gaps.get(next_gap).filter(|(gap, _)| gap.holds(entry.order())).map(|_| next_gap);
        let last = open.last.get();
        let follows = (gap.is_some() && gap == open_gap)
            || last.order() == entry.order()
            || counts_on(last.key(key_len), entry.key(key_len), key_len);
        if !follows {
            close(&mut open, open_gap);
        }
        if open.rows == 0 {
            open.first.set(entry);
        }
        open.last.set(entry);
        (open.rows, open_gap) = (open.rows + 1, gap);
    })?;
    close(&mut open, open_gap);
    keep_longest(&mut found);
    found.sort_by(|one, other| one.first.get().place.cmp(other.first.get().place));
    Ok((found, short))
}

/// For each length that is too short for a range, how many runs of neighbours have it.
#[derive(Default)]
pub(super) struct ShortRuns([u64; FEWEST_ROWS as usize]);

impl ShortRuns {
    /// Whether a run could grow to `rows` by going on as often as these do. Where losses crowd into a part of the
    /// table, that is much more often than their share of the whole table suggests.
    pub(super) fn could_reach(&self, rows: u64) -> bool {
        let (runs, longer): (u64, u64) = (self.0[1..].iter().sum(), self.0[2..].iter().sum());
        // Of a few runs, all may be longer than one row by chance.
        let goes_on = (longer as f64 / runs as f64).min(0.85);
        longer >= 4 && !is_remote(among(runs) + (rows - 1) as f64 * goes_on.ln())
    }
}

/// Leaves the longest first. Of two that are as long, the one that was first stays first.
fn keep_longest(stretches: &mut Vec<Stretch>) {
    stretches.sort_by_key(|stretch| std::cmp::Reverse(stretch.rows));
    stretches.truncate(MOST);
}

/// Whether `next` is `key` with one more in its last column: 8 after 7, the next day, or `A-008` after `A-007`.
fn counts_on(key: Row<'_>, next: Row<'_>, key_len: usize) -> bool {
    let [(head, last), (next_head, next_last)] =
        [key, next].map(|key| key.split_at(key_len.saturating_sub(1)));
    match (last.get(0).and_then(numbered), next_last.get(0).and_then(numbered)) {
        (Some((prefix, number)), Some((next_prefix, next_number))) => {
            head == next_head && prefix == next_prefix && number.checked_add(1) == Some(next_number)
        }
        _ => false,
    }
}

/// The number that a value ends with, and for text what comes before it and how long it is.
fn numbered(value: Value<'_>) -> Option<((&[u8], usize), i128)> {
    match value {
        Value::Date(date) => Some(((&[], 0), date.days()?.into())),
        Value::Text(text) => {
            let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
            let (prefix, digits) = text.split_at(text.len() - digits);
            Some(((prefix, text.len()), str::from_utf8(digits).ok()?.parse().ok()?))
        }
        other => Some(((&[], 0), other.as_i128()?)),
    }
}

/// The stretches that are too long for chance, longest first. Of `lost + matching` rows, `lost` have no other cause.
pub(super) fn beyond_chance(mut stretches: Vec<Stretch>, mut lost: u64, matching: u64) -> Vec<Stretch> {
    keep_longest(&mut stretches);
    // Where nearly every row is lost, stretches may be beyond chance only together.
    let (mut accepted, mut chance) = (0, 0.0);
    for (at, stretch) in stretches.iter().enumerate() {
        let lengths = if at > accepted { among(stretch.rows) } else { 0.0 };
        chance += among(matching.saturating_add(1)) + lengths;
        chance += all_lost(stretch.rows, lost, lost.saturating_add(matching));
        lost = lost.saturating_sub(stretch.rows);
        if is_remote(chance) || (lost == 0 && at == accepted) {
            (accepted, chance) = (at + 1, 0.0);
        }
    }
    stretches.truncate(accepted);
    stretches
}
