//! Faults: the ways in which a key's rows differ. Each has an id, which stays the same while the wrong values do.

use std::collections::HashMap;

use rowproof_model::{Kind, Row, RowBuf, Sides, Value};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::merge::Finding;

/// One way in which a finding is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub id: u64,
    /// The id that the scan gave it. The scan sees one copy of a repeated key, and does not count the others.
    pub as_scanned: u64,
    /// Its position among the findings, and its column if the row is changed.
    pub finding: usize,
    pub column: Option<usize>,
}

impl Fault {
    /// An id that stays the same while the same column is wrong, or the same side lacks the row, whatever the values.
    pub(super) fn shape(&self) -> u64 {
        self.column.map_or(self.as_scanned, |column| hash([&column.to_le_bytes()[..]]))
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part);
    }
    hasher.digest()
}

/// A missing or extra row is one fault, whatever its values. A changed row has one for each differing column, which
/// hashes both values. Under a repeated key, each surplus copy is one, which hashes both sides' `counts`.
pub(crate) fn faults(findings: &[Finding], counts: Sides<usize>) -> Vec<Fault> {
    let (mut faults, mut copies) = (Vec::new(), HashMap::<u64, u64>::new());
    for (at, finding) in findings.iter().enumerate() {
        let rows = finding.rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row).unwrap_or_default());
        let kind = finding.kind.word().as_bytes();
        let mut add = |id, column: Option<usize>| {
            let as_scanned = if column.is_some() { id } else { hash([kind]) };
            faults.push(Fault { id, as_scanned, finding: at, column })
        };
        if finding.kind == Kind::Changed {
            let all = rows.map(|row| Vec::from_iter(row.split_each().map(Row::as_bytes)));
            for &column in &finding.columns {
                let cells = all.as_ref().map(|all| all.get(column).copied().unwrap_or_default());
                add(hash([&column.to_le_bytes(), cells.source, cells.target]), Some(column));
            }
        } else if counts.source + counts.target == 1 {
            add(hash([kind]), None);
        } else {
            let sizes = counts.map(usize::to_le_bytes);
            let row =
                hash([kind, rows.source.as_bytes(), rows.target.as_bytes(), &sizes.source, &sizes.target]);
            let copy = copies.entry(row).and_modify(|copy| *copy += 1).or_default();
            add(hash([&row.to_le_bytes()[..], &copy.to_le_bytes()]), None);
        }
    }
    faults
}

/// Hashes of one side's rows under a key, which tell a changing counter from other changes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ValueHashes {
    /// Of the numeric values, and of all the other values.
    pub numbers: u64,
    pub others: u64,
}

/// `None` for no rows.
pub(super) fn value_hashes<'a>(rows: impl Iterator<Item = Row<'a>>) -> Option<ValueHashes> {
    rows.fold(None, |all: Option<ValueHashes>, row| {
        let of = |numbers: bool| {
            let is_number = |value| matches!(value, Value::Number(_) | Value::Float32(_) | Value::Float64(_));
            let cells = row.split_each().map(Row::as_bytes).zip(row.values());
            hash(cells.filter(|&(_, value)| is_number(value) == numbers).map(|(packed, _)| packed))
        };
        let ValueHashes { numbers, others } = all.unwrap_or_default();
        Some(ValueHashes { numbers: numbers.wrapping_add(of(true)), others: others.max(of(false)) })
    })
}
