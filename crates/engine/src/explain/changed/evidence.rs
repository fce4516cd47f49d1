//! Deciding which changes in one column are more than chance.
//!
//! A change that one row shows plainly is accepted. Any other needs several rows, and must pass the tests for its kind.
//! It *surprises* if random values would hardly ever fit it in so many of the column's rows. It *stands out* if it has
//! far more rows than its rivals, the same change with another amount or value, which show what chance gives to one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use rowproof_model::Reason;

use super::change::{Change, Clue};
use super::claim::Claim;
use super::frequent::Frequent;
use super::record::{Cell, Record};
use super::stand_ins::hash;
use super::times::TICKS;
use super::zones::{self, Shifted, Times};

pub(super) const LEAST_ROWS: u64 = 3;

/// So many rows with one change, and none without it, are no coincidence.
const UNANIMOUS_ROWS: u64 = 20;

/// A change stands out if it has so many times the rows of a rival.
pub(super) const LEAD: u64 = 3;

/// The odds against chance, in bits: for a random value, and for one that is a little off.
const ODDS: f64 = 16.0;
const NEAR_ODDS: f64 = 10.0;

/// Different values in the source are counted up to so many: for one change, and for the column.
const VARIED: usize = 8;
const MOST_SOURCES: usize = 256;

/// What the rows that fit one change add up to.
#[derive(Clone, Default)]
struct Support {
    rows: u64,
    is_plain: bool,
    bits: u64,
    near_bits: u64,
    sole: u64,
    /// The hashes of a few of the source's values.
    sources: Vec<u64>,
    /// For a constant, the rows that have it in the source. Random damage leads away from a value as often as to it.
    reversed: u64,
    /// The rows that look stale.
    older: u64,
    times: Times,
}

impl Support {
    fn add_source(&mut self, source: u64) {
        if self.sources.len() < VARIED && !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }

    fn absorb(&mut self, other: Support) {
        let Support { rows, is_plain, bits, near_bits, sole, sources, reversed, older, times } = other;
        self.rows += rows;
        self.is_plain |= is_plain;
        self.bits += bits;
        self.near_bits += near_bits;
        self.sole += sole;
        sources.into_iter().for_each(|source| self.add_source(source));
        self.reversed += reversed;
        self.older += older;
        self.times.absorb(times);
    }
}

/// The rows of one column that no claim has taken yet.
#[derive(Clone)]
pub(super) struct Evidence {
    rows: u64,
    supports: HashMap<Change, Support>,
    /// A change with fewer rows may have been overlooked.
    least: u64,
    /// The rows for each `Clues::closeness`.
    close: BTreeMap<i8, u64>,
    sources: BTreeSet<u64>,
}

/// What is known of the table.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// The rows that both sides have, or 0 if that is not known yet.
    pub paired: u64,
    /// Whether this is the clock column, and the rows that look stale are to be left for that claim.
    pub spares_stale: bool,
}

impl Evidence {
    pub(super) fn new(frequent: Frequent) -> Self {
        let least = frequent.least();
        let supports = frequent.candidates().map(|change| (change, Support::default())).collect();
        Evidence { rows: 0, supports, least, close: BTreeMap::new(), sources: BTreeSet::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.supports.is_empty()
    }

    pub(super) fn add<'a>(
        &mut self,
        record: &Record<'_>,
        cell: &Cell<'_>,
        clues: impl Iterator<Item = &'a Clue>,
    ) {
        let source = hash(cell.rows().source);
        self.rows += 1;
        if let Some(closeness) = cell.clues.closeness {
            *self.close.entry(closeness).or_default() += 1;
        }
        if self.sources.len() < MOST_SOURCES {
            self.sources.insert(source);
        }
        if let Some(support) = self.supports.get_mut(&Change::Constant(source)) {
            support.reversed += 1;
        }
        for clue in clues {
            let Some(support) = self.supports.get_mut(&clue.change) else { continue };
            support.rows += 1;
            support.is_plain |= clue.is_plain();
            support.bits += u64::from(clue.bits);
            support.near_bits += u64::from(clue.near_bits);
            support.sole += u64::from(clue.is_sole);
            support.older += u64::from(record.is_edited && record.lag.is_some_and(|lag| lag > 0));
            support.add_source(source);
            if matches!(clue.change, Change::Shifted(shift) if zones::is_offset(shift)) {
                support.times.add(cell);
            }
        }
    }

    /// Adds the evidence of other rows for the same changes.
    pub(super) fn absorb(&mut self, other: Evidence) {
        let Evidence { rows, supports, least: _, close, sources } = other;
        self.rows += rows;
        for (change, support) in supports {
            self.supports.entry(change).or_default().absorb(support);
        }
        close.into_iter().for_each(|(closeness, rows)| *self.close.entry(closeness).or_default() += rows);
        self.sources = self.sources.union(&sources).copied().take(MOST_SOURCES).collect();
    }

    /// The next claims to accept, and whether they leave any rows.
    pub(super) fn choose(mut self, setting: Setting) -> (Vec<Claim>, bool) {
        self.supports.retain(|_, support| support.is_plain || support.rows >= self.least);
        let mut ranked: Vec<_> = self.supports.iter().map(|(&change, support)| (change, support)).collect();
        // A constant fits the rows of a clamp too, and a stray row should not tip the balance.
        let score = |change, rows: u64| rows * if matches!(change, Change::Constant(_)) { 3 } else { 4 };
        // Text that spells a rounded number or time is often the start of the source's as well.
        ranked.sort_by_key(|&(change, support)| {
            (Reverse(score(change, support.rows)), change.reason() == Reason::Truncated, change)
        });
        let mut families = BTreeMap::<Reason, Vec<(Change, &Support)>>::new();
        ranked.iter().for_each(|&one| families.entry(one.0.reason()).or_default().push(one));
        let is_proven = |&(change, support): &(Change, &Support)| {
            let family = families.get(&change.reason()).map_or(&[][..], Vec::as_slice);
            support.is_plain
                || (self.is_proven(change, support, family) && !is_stale(change, support, setting))
        };
        // Plain changes of different kinds hardly share rows, so the best of each kind can be taken at once.
        let plain = families.values().filter(|family| family.iter().any(|(_, support)| support.is_plain));
        let mut chosen: Vec<_> = plain.filter_map(|family| family.iter().copied().find(is_proven)).collect();
        chosen.sort_by_key(|&(change, support)| (Reverse(support.rows), change));
        if chosen.is_empty() {
            let shifts = ranked.iter().filter_map(|&(change, Support { rows, times, .. })| match change {
                Change::Shifted(shift) => Some(Shifted { shift, rows: *rows, times }),
                _ => None,
            });
            if let Some(zone) = zones::find(&shifts.collect::<Vec<_>>()) {
                return (vec![Claim::Zone(zone)], true);
            }
            chosen.extend(ranked.iter().copied().find(is_proven));
        }
        let leaves_rows = chosen.iter().all(|(_, support)| support.rows < self.rows);
        (chosen.into_iter().map(|(change, _)| Claim::Change(change)).collect(), leaves_rows)
    }

    /// `family` holds the changes of the same cause, the commonest first.
    fn is_proven(&self, change: Change, support: &Support, family: &[(Change, &Support)]) -> bool {
        let (rows, sources) = (support.rows, support.sources.len() as u64);
        let surprises = |bits: f64| rows >= LEAST_ROWS && bits >= choice_bits(self.rows, rows) + ODDS;
        let near = |closeness: i8| self.close.range(closeness..).map(|(_, rows)| rows).sum::<u64>();
        let surprises_near =
            |closeness: i8| support.near_bits as f64 >= choice_bits(near(closeness), rows) + NEAR_ODDS;
        // Among prices in steps of 0.25, a quarter of those that are one step off are whole. Rounding makes all so.
        let just = |closeness: i8| self.close.get(&closeness).copied().unwrap_or(0);
        let is_rounding = |closeness: i8| surprises_near(closeness) && 4 * rows >= 3 * just(closeness);
        let (is_surprising, is_varied) = (surprises(support.bits as f64), sources >= LEAST_ROWS);
        // Up to `most` of a family may stand out together, as when two causes of one kind are mixed.
        let stands_out = |most: usize, least: u64, reversed: u64| {
            let rows_at =
                |place: usize| family.get(place).map_or(self.least.saturating_sub(1), |one| one.1.rows);
            let leads = |count: usize| {
                let leaders = family.get(..count).unwrap_or_default();
                leaders.iter().any(|leader| leader.0 == change)
                    && rows_at(count - 1) >= LEAD * rows_at(count).max(reversed) + least
            };
            (1..=most).any(leads)
        };
        let is_default = support.bits > 0;
        match change {
            Change::NullAs(_) => {
                (is_default && family.len() == 1 && self.least <= 1) || stands_out(1, LEAST_ROWS, 0)
            }
            Change::Constant(_) => {
                let is_one_way = support.reversed == 0 && (is_default || rows == self.rows);
                let is_any = is_varied || (rows >= UNANIMOUS_ROWS && (sources > 1 || is_one_way));
                // In a column of few values, every random value is one of a few constants.
                let most = if sources == VARIED as u64 { 3 } else { 1 };
                is_any && stands_out(most, if is_default { LEAST_ROWS } else { 5 }, support.reversed)
            }
            Change::Shifted(shift) => {
                let opposite = self.supports.get(&Change::Shifted(-shift)).filter(|_| shift != 0);
                (sources > 1 || zones::is_offset(shift))
                    && stands_out(2, LEAST_ROWS, opposite.map_or(0, |opposite| opposite.rows))
            }
            Change::Scaled { .. } => is_surprising && is_varied && stands_out(2, LEAST_ROWS, 0),
            Change::CutToCharacters(_) | Change::CutToBytes(_) => {
                let is_rival = |other: &Change| *other != change && is_same_kind(*other, change);
                let rivals =
                    || family.iter().filter(|(other, _)| is_rival(other)).map(|(_, rival)| rival.sole);
                let too_near = || rivals().filter(|sole| rows < LEAD * sole + LEAST_ROWS);
                // One status may start another. Amid other damage, that counts once, however many rows have the two.
                let is_repeated = sources < VARIED as u64 && 4 * rows < 3 * self.rows;
                let share = if is_repeated { sources as f64 / rows as f64 } else { 1.0 };
                // Codes of one length that lose their last character leave no other place for the cut.
                let is_unanimous = rows >= UNANIMOUS_ROWS && rows == near(0);
                surprises(support.bits as f64 * share)
                    && (surprises_near(0) || is_unanimous)
                    && too_near().nth(1).is_none()
            }
            Change::Places { places, .. } => {
                // 300.4 that became 300 did not lose its tens.
                is_surprising && is_varied && is_rounding(places) && (places >= 0 || 2 * just(places) >= rows)
            }
            Change::Float { .. } | Change::Digits(_) => is_surprising && is_varied && surprises_near(i8::MIN),
            Change::Ticks { tick: Reverse(tick), .. } => {
                let closeness = TICKS.iter().position(|&other| other == i128::from(tick)).unwrap_or_default();
                is_surprising && is_varied && is_rounding(closeness as i8)
            }
            Change::Swapped(_) | Change::MovedFrom(_) => {
                let columns = if matches!(change, Change::Swapped(_)) { 2.0 } else { 1.0 };
                is_varied
                    && surprises((support.bits as f64).min(rows as f64 * columns * self.bits_of_a_value()))
            }
            _ => is_surprising && (is_varied || change.reason() != Reason::Overflow),
        }
    }

    /// How surprising it can be that a value is one particular value of this column, which may have few.
    fn bits_of_a_value(&self) -> f64 {
        let distinct = self.sources.len() as f64;
        let repeats = self.sources.len() < MOST_SOURCES && distinct < 0.9 * self.rows as f64;
        if repeats { distinct.log2() } else { 2.0 * distinct.log2() + 1.0 }
    }
}

fn is_same_kind(one: Change, other: Change) -> bool {
    std::mem::discriminant(&one) == std::mem::discriminant(&other)
}

/// Whether a clock's shift or constant is better read as rows that missed an update. A mistake in copying the clock
/// spoils most of a table, or else changes nothing more in its rows.
fn is_stale(change: Change, support: &Support, setting: Setting) -> bool {
    setting.spares_stale
        && matches!(change, Change::Shifted(_) | Change::Constant(_))
        && 2 * support.rows <= setting.paired
        && 4 * support.older >= 3 * support.rows
}

/// At least the bits that it takes to say which `chosen` of `all` rows are meant. Chance has so many tries.
fn choice_bits(all: u64, chosen: u64) -> f64 {
    let part =
        |rows: u64| if rows == 0 { 0.0 } else { rows as f64 * (all.max(rows) as f64 / rows as f64).log2() };
    part(chosen) + part(all.saturating_sub(chosen))
}
