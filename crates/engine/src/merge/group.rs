//! Comparing the rows of one key that were fetched again, with the same merge as the scan.

use rowproof_model::{Fill, Kind, Result, Row, RowBuf, Sides};

use super::{FindingRef, FindingSink, InOrder, KeyedBatch, Merger};
use crate::Strategy;
use crate::plan::TablePlan;

/// A `FindingRef` that owns its rows.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub kind: Kind,
    pub rows: Sides<Option<RowBuf>>,
    pub columns: Vec<usize>,
    pub key_repeats: bool,
    pub is_copy: bool,
}

impl Finding {
    pub(crate) fn with_key<'a>(&'a self, key: &'a [u8]) -> FindingRef<'a> {
        let rows = self.rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
        FindingRef {
            key,
            kind: self.kind,
            rows,
            columns: &self.columns,
            key_repeats: self.key_repeats,
            is_copy: self.is_copy,
        }
    }
}

impl From<FindingRef<'_>> for Finding {
    fn from(FindingRef { kind, rows, columns, key_repeats, is_copy, .. }: FindingRef<'_>) -> Self {
        Finding {
            kind,
            rows: rows.map(|row| row.map(Row::to_buf)),
            columns: columns.to_vec(),
            key_repeats,
            is_copy,
        }
    }
}

impl FindingSink for Vec<Finding> {
    fn found(&mut self, found: FindingRef<'_>) -> Result<()> {
        self.push(found.into());
        Ok(())
    }
}

/// The differences among rows that share a key. Values after the compared columns are ignored.
pub(crate) fn compare_group(
    plan: &TablePlan,
    strategy: &Strategy,
    rows: Sides<&[RowBuf]>,
) -> Result<Vec<Finding>> {
    let mut merger = Merger::new(plan, strategy, Vec::new());
    match (rows.source, rows.target) {
        (source, target) if source == target && (source.len() < 2 || !merger.pairs_once) => {}
        ([source], [target]) => merger.pair(&[], Sides { source, target }.map(RowBuf::as_row))?,
        _ => {
            let mut supplies = rows.map(|rows| {
                move |keyed: &mut KeyedBatch| {
                    rows.iter().for_each(|row| keyed.push(&[], row.as_row()));
                    Ok(Fill::End)
                }
            });
            merger.merge(supplies.as_mut().map(|supply| supply as &mut dyn InOrder))?;
        }
    }
    Ok(merger.findings)
}
