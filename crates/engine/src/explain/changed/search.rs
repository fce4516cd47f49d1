//! Choosing a table's claims from its spool, in rounds.
//!
//! A round reads the values that no claim has taken twice: once to find the frequent changes, and once to add up their
//! evidence exactly. Each column then accepts its best claims. It stays open until a round gives it none.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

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
    spool: &'a Spool,
    accepted: Accepted,
    /// A bit for each record, which is set once the claims have taken all its values.
    taken: Vec<AtomicU64>,
}

/// `paired` counts the rows that both sides have, and is 0 if that is not known yet.
pub(super) fn accept(
    spool: &Spool,
    changed: &[bool],
    columns: &Columns,
    paired: u64,
) -> io::Result<Accepted> {
    let accepted = Accepted { own: vec![Vec::new(); columns.len()], ..Accepted::default() };
    let taken = (0..spool.len().div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
    let mut search = Search { taken, spool, accepted };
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
            let start = || {
                let mut frequent: Vec<Option<Frequent>> = self.accepted.own.iter().map(|_| None).collect();
                open.iter().for_each(|&column| frequent[column] = Some(Frequent::new(share)));
                frequent
            };
            let frequent =
                self.sum_left(start, by_column(Frequent::absorb), |frequent, _, cell, is_stale| {
                    if let Some(Some(frequent)) = frequent.get_mut(cell.column) {
                        telling(cell, is_stale).for_each(|clue| frequent.add(clue));
                    }
                })?;
            let weighed =
                |frequent: Option<Frequent>| frequent.map(Evidence::new).filter(|it| !it.is_empty());
            let blank: Vec<_> = frequent.into_iter().map(weighed).collect();
            if blank.iter().all(Option::is_none) {
                break;
            }
            let (start, absorb) = (|| blank.clone(), by_column(Evidence::absorb));
            let mut evidence = self.sum_left(start, absorb, |evidence, record, cell, is_stale| {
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

    /// Like `Spool::sum`, for each value that its column's own claims have not taken. `add` hears whether its row is stale.
    fn sum_left<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        absorb: impl Fn(&mut S, S),
        add: impl Fn(&mut S, &Record<'_>, &Cell<'_>, bool) + Sync,
    ) -> io::Result<S> {
        let Search { spool, accepted, taken } = self;
        let is_left = |number: usize| taken[number / 64].load(Ordering::Relaxed) & 1 << (number % 64) == 0;
        let add_record = |sum: &mut S, number: usize, record: &Record<'_>| {
            let is_stale = accepted.is_stale(record);
            let left = record.cells.iter().filter(|cell| accepted.own_place(cell).is_none());
            if left.map(|cell| add(sum, record, cell, is_stale)).count() == 0 {
                taken[number / 64].fetch_or(1 << (number % 64), Ordering::Relaxed);
            }
        };
        spool.sum(is_left, start, add_record, absorb)
    }

    /// Accepts that rows are stale if the clock's remaining differences lean that way. Random times are as often newer
    /// as older, and come as often without another change as a clock that merely runs slow.
    fn stale(&self, clock: usize) -> io::Result<Option<Stale>> {
        let offset = |claim: &Claim| match *claim {
            Claim::Change(Change::Shifted(shift)) if zones::is_offset(shift) => -shift,
            Claim::Zone(_) => 14 * HOUR,
            _ => 0,
        };
        let margin = self.accepted.own[clock].iter().map(offset).fold(0, i128::max);
        let absorb =
            |own: &mut [i64; 3], other: [i64; 3]| *own = std::array::from_fn(|at| own[at] + other[at]);
        let [stale, newer, alone] = self.sum_left(
            || [0; 3],
            absorb,
            |[stale, newer, alone], record, cell, _| match record.lag.filter(|_| cell.column == clock) {
                Some(lag) if !record.is_edited => *alone += lag.signum() as i64,
                Some(lag) if lag > margin => *stale += 1,
                Some(lag) if lag < 0 => *newer += 1,
                _ => {}
            },
        )?;
        let leans = stale as u64 >= LEAD * newer as u64 + LEAST_ROWS && alone <= stale;
        Ok(leans.then_some(Stale { clock, margin }))
    }
}

/// Makes a way to `absorb` one column's sum into a way to absorb those of all the columns that have one.
fn by_column<T>(absorb: fn(&mut T, T)) -> impl Fn(&mut Vec<Option<T>>, Vec<Option<T>>) {
    move |own, other| {
        let pairs = own.iter_mut().zip(other).filter_map(|(own, other)| own.as_mut().zip(other));
        pairs.for_each(|(own, other)| absorb(own, other));
    }
}

/// An update can change a value in any way, so in a stale row only plain clues count.
fn telling<'a>(cell: &'a Cell<'_>, is_stale: bool) -> impl Iterator<Item = &'a Clue> {
    cell.clues.all.iter().filter(move |clue| !is_stale || clue.is_plain())
}
