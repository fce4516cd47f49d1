//! The claims that were accepted for a table, and which of them a changed value belongs to.

use rowproof_model::Reason;
use serde::{Deserialize, Serialize};

use super::change::Change;
use super::record::{Cell, Record};
use super::zones::ZoneShift;

/// Stored explanations hold the names of the variants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Claim {
    Change(Change),
    Zone(ZoneShift),
    Stale(Stale),
    Rekeyed,
    Unexplained,
}

/// The claim that the target missed an update: its clock column is older, and another column has changed too.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stale {
    pub clock: usize,
    /// The clock must be behind by more than this, which a mistaken zone could account for.
    pub margin: i128,
}

impl Claim {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Claim::Change(change) => change.reason(),
            Claim::Zone(_) => Reason::TimeZone,
            Claim::Stale(_) => Reason::Stale,
            Claim::Rekeyed => Reason::Rekeyed,
            Claim::Unexplained => Reason::Unexplained,
        }
    }
}

/// Where a changed value is counted, within its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Place {
    /// Under the column's own claim at this position.
    Own(usize),
    Stale,
    Unexplained,
}

#[derive(Clone, Default)]
pub(super) struct Accepted {
    /// Each column's changes and zones. A value belongs to the first that holds.
    pub own: Vec<Vec<Claim>>,
    /// Takes what is left of a stale row, in every column.
    pub stale: Option<Stale>,
    /// Whether every row is known to be under another key, which then explains whatever is left.
    pub are_rekeyed: bool,
}

impl Accepted {
    pub(super) fn own_place(&self, cell: &Cell<'_>) -> Option<usize> {
        self.own.get(cell.column)?.iter().position(|claim| match claim {
            Claim::Change(change) => cell.clues.has(*change),
            Claim::Zone(zone) => zone.holds(cell),
            Claim::Stale(_) | Claim::Rekeyed | Claim::Unexplained => false,
        })
    }

    pub(super) fn is_stale(&self, record: &Record<'_>) -> bool {
        self.stale.is_some_and(|Stale { clock, margin }| {
            record.is_edited
                && record.lag.is_some_and(|lag| lag > margin)
                && record.cells.iter().any(|cell| cell.column == clock && self.own_place(cell).is_none())
        })
    }

    pub(super) fn places<'a, 'r>(
        &'a self,
        record: &'a Record<'r>,
    ) -> impl Iterator<Item = (&'a Cell<'r>, Place)> {
        let rest = if self.is_stale(record) { Place::Stale } else { Place::Unexplained };
        record.cells.iter().map(move |cell| (cell, self.own_place(cell).map_or(rest, Place::Own)))
    }

    pub(super) fn claim(&self, column: usize, place: Place) -> Claim {
        let claim = match place {
            Place::Own(at) => self.own.get(column).and_then(|claims| claims.get(at)).cloned(),
            Place::Stale => self.stale.map(Claim::Stale),
            Place::Unexplained => self.are_rekeyed.then_some(Claim::Rekeyed),
        };
        claim.unwrap_or(Claim::Unexplained)
    }
}
