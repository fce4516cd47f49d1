//! Reading claims back from stored explanations, to tell which of them counted a difference.

use std::collections::BTreeMap;

use rowproof_model::{Difference, Explanation, Kind};
use serde::{Deserialize, Serialize};

use super::claim::{Accepted, Claim, Place};
use super::column::{ColumnFacts, Columns};
use super::record::Record;

/// No table has more columns, so a later position comes from a damaged store.
const MOST_COLUMNS: usize = 1 << 16;

/// `Explanation::claim` of a changed column. The names of its fields are a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredClaim {
    pub place: Place,
    pub claim: Claim,
    pub facts: ColumnFacts,
}

impl StoredClaim {
    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

pub(in crate::explain) struct Picker {
    columns: Columns,
    accepted: Accepted,
    /// For each column and place, the position of its explanation.
    positions: BTreeMap<(usize, Place), usize>,
}

impl Picker {
    pub(in crate::explain) fn of(explanations: &[Explanation]) -> Self {
        let read = |(position, one): (usize, &Explanation)| {
            let column = one.column.filter(|&column| one.kind == Kind::Changed && column < MOST_COLUMNS)?;
            Some((column, serde_json::from_str::<StoredClaim>(&one.claim).ok()?, position))
        };
        let mut stored: Vec<_> = explanations.iter().enumerate().filter_map(read).collect();
        stored.sort_by_key(|(column, stored, _)| (*column, stored.place));
        let width = stored.last().map_or(0, |(column, ..)| column + 1);
        let mut accepted = Accepted { own: vec![Vec::new(); width], ..Accepted::default() };
        let (mut columns, mut positions) = (vec![ColumnFacts::default(); width], BTreeMap::new());
        for (column, StoredClaim { mut place, claim, facts }, position) in stored {
            match claim {
                Claim::Stale(stale) => accepted.stale = Some(stale),
                Claim::Rekeyed | Claim::Unexplained => {}
                own => {
                    // A claim that was left with no rows has no explanation, so the later ones move up.
                    place = Place::Own(accepted.own[column].len());
                    accepted.own[column].push(own);
                }
            }
            columns[column] = facts;
            positions.insert((column, place), position);
        }
        Picker { columns: Columns::new(columns), accepted, positions }
    }

    pub(in crate::explain) fn counting(&self, difference: &Difference) -> Vec<usize> {
        let mut record = Record::default();
        record.describe(difference, &self.columns);
        let places = self.accepted.places(&record);
        places.filter_map(|(cell, place)| self.positions.get(&(cell.column, place)).copied()).collect()
    }
}
