//! Choosing a table's claims from its spool, in rounds.
//!
//! A round reads the values that no claim has taken twice: once to find the frequent changes, and once to add up their
//! evidence exactly. Each column then accepts its best claims. It stays open until a round gives it none.

use std::io;

use super::change::{Change, Clue};
use super::claim::{Accepted, Claim, Stale};
use super::column::Columns;
use super::evidence::{Evidence, LEAD, LEAST_ROWS, Setting};
use super::frequent::Frequent;
use super::record::{Cell, Record};
use super::spool::Spool;
use super::times::HOUR;
use super::zones;

const MOST_ROUNDS: usize = 16;

/// About how many changes are weighed at a time, in all the open columns together.
const MOST_CANDIDATES: usize = 16_384;

struct Search<'a> {
    spool: &'a mut Spool,
    accepted: Accepted,
    /// A bit for each record, which is set once the claims have taken all its values.
    taken: Vec<u64>,
}

/// `paired` counts the rows that both sides have, and is 0 if that is not known yet.
pub(super) fn accept(
    spool: &mut Spool,
    changed: &[bool],
    columns: &Columns,
    paired: u64,
) -> io::Result<Accepted> {
    let accepted = Accepted { own: vec![Vec::new(); columns.len()], ..Accepted::default() };
    let mut search = Search { taken: vec![0; spool.len().div_ceil(64)], spool, accepted };
    let mut open: Vec<usize> = (0..columns.len()).filter(|&at| changed[at]).collect();
    // Whether rows are stale rests on what else explains the clock, and decides what the other columns' rows prove.
    if let Some(clock) = columns.clock().filter(|clock| open.contains(clock) && open.len() > 1) {
        search.rounds(vec![clock], Setting { paired, spares_stale: true })?;
        search.accepted.stale = search.stale(clock)?;
        open.retain(|&column| column != clock || search.accepted.stale.is_none());
    }
    search.rounds(open, Setting { paired, spares_stale: false })?;
    Ok(search.accepted)
}

impl Search<'_> {
    fn rounds(&mut self, mut open: Vec<usize>, setting: Setting) -> io::Result<()> {
        for _ in 0..MOST_ROUNDS {
            if open.is_empty() {
                break;
            }
            let share = (MOST_CANDIDATES / open.len()).clamp(8, 4096) as u64;
            let mut frequent: Vec<Option<Frequent>> = self.accepted.own.iter().map(|_| None).collect();
            open.iter().for_each(|&column| frequent[column] = Some(Frequent::new(share)));
            self.each_left(|_, cell, is_stale| {
                if let Some(Some(frequent)) = frequent.get_mut(cell.column) {
                    telling(cell, is_stale).for_each(|clue| frequent.add(clue));
                }
            })?;
            let weighed =
                |frequent: Option<Frequent>| frequent.map(Evidence::new).filter(|it| !it.is_empty());
            let mut evidence: Vec<_> = frequent.into_iter().map(weighed).collect();
            if evidence.iter().all(Option::is_none) {
                break;
            }
            self.each_left(|record, cell, is_stale| {
                let mut clues = telling(cell, is_stale).peekable();
                if let Some(Some(evidence)) = evidence.get_mut(cell.column)
                    && (!is_stale || clues.peek().is_some())
                {
                    evidence.add(record, cell, clues);
                }
            })?;
            open.retain(|&column| {
                let (claims, leaves_rows) =
                    evidence[column].take().map(|it| it.choose(setting)).unwrap_or_default();
                let goes_on = leaves_rows && !claims.is_empty();
                self.accepted.own[column].extend(claims);
                goes_on
            });
        }
        Ok(())
    }

    /// Passes on each value that its column's own claims have not taken, and whether its row is stale.
    fn each_left(&mut self, mut take: impl FnMut(&Record<'_>, &Cell<'_>, bool)) -> io::Result<()> {
        let Search { spool, accepted, taken } = self;
        spool.each(|number, bytes| {
            let (word, bit) = (&mut taken[number / 64], 1 << (number % 64));
            if *word & bit == 0 {
                let record = Record::from_bytes(bytes)?;
                let is_stale = accepted.is_stale(&record);
                let left = record.cells.iter().filter(|cell| accepted.own_place(cell).is_none());
                if left.map(|cell| take(&record, cell, is_stale)).count() == 0 {
                    *word |= bit;
                }
            }
            Ok(())
        })
    }

    /// Accepts that rows are stale if the clock's remaining differences lean that way. Random times are as often newer
    /// as older, and come as often without another change as a clock that merely runs slow.
    fn stale(&mut self, clock: usize) -> io::Result<Option<Stale>> {
        let offset = |claim: &Claim| match *claim {
            Claim::Change(Change::Shifted(shift)) if zones::is_offset(shift) => -shift,
            Claim::Zone(_) => 14 * HOUR,
            _ => 0,
        };
        let margin = self.accepted.own[clock].iter().map(offset).fold(0, i128::max);
        let (mut stale, mut newer, mut alone) = (0, 0, 0i64);
        self.each_left(|record, cell, _| match record.lag.filter(|_| cell.column == clock) {
            Some(lag) if !record.is_edited => alone += lag.signum() as i64,
            Some(lag) if lag > margin => stale += 1,
            Some(lag) if lag < 0 => newer += 1,
            _ => {}
        })?;
        let leans = stale >= LEAD * newer + LEAST_ROWS && alone <= stale as i64;
        Ok(leans.then_some(Stale { clock, margin }))
    }
}

/// An update can change a value in any way, so in a stale row only plain clues count.
fn telling<'a>(cell: &'a Cell<'_>, is_stale: bool) -> impl Iterator<Item = &'a Clue> {
    cell.clues.all.iter().filter(move |clue| !is_stale || clue.is_plain())
}
