//! Picking from rows that come in key order, with one key's newest in memory at a time.

use rowproof_model::{Fill, Result, Row, Side};

use super::{Newest, Picker};
use crate::merge::{InOrder, KeyedBatch};
use crate::plan::TablePlan;

/// The rows of `supply` that count. It hands them all through if the side needs no picking.
pub(crate) struct Picked<'a, S> {
    supply: S,
    picker: Option<Picker<'a>>,
    read: KeyedBatch,
    spare: KeyedBatch,
    /// The first row of `read` that the picker has not seen.
    at: usize,
    fill: Fill,
    key: Vec<u8>,
    newest: Newest,
}

impl<'a, S: InOrder> Picked<'a, S> {
    /// `width` is as in `Picker::new`.
    pub(crate) fn new(supply: S, plan: &'a TablePlan, side: Side, width: usize) -> Self {
        Picked {
            supply,
            picker: plan.picking[side].is_needed().then(|| Picker::new(plan, side, width)),
            read: KeyedBatch::new(usize::MAX),
            spare: KeyedBatch::new(usize::MAX),
            at: 0,
            fill: Fill::More,
            key: Vec::new(),
            newest: Newest::default(),
        }
    }

    /// Passes on each row with its key, until `take` returns false.
    pub(crate) fn each(mut self, mut take: impl FnMut(&[u8], Row<'_>) -> Result<bool>) -> Result<()> {
        let (mut keyed, mut fill) = (KeyedBatch::new(usize::MAX), Fill::More);
        while fill == Fill::More {
            keyed.clear();
            fill = self.fill(&mut keyed)?;
            for (key, row) in (0..).map_while(|at| keyed.get(at)) {
                if !take(key, row)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The last row stays, so that the supply can check the order of the next.
    fn read_more(&mut self) -> Result<()> {
        if let Some((key, row)) = self.at.checked_sub(1).and_then(|last| self.read.get(last)) {
            self.spare.push(key, row);
        }
        std::mem::swap(&mut self.read, &mut self.spare);
        self.spare.clear();
        self.at = self.read.rows.len();
        self.fill = self.supply.fill(&mut self.read)?;
        Ok(())
    }
}

impl<S: InOrder> InOrder for Picked<'_, S> {
    fn fill(&mut self, keyed: &mut KeyedBatch) -> Result<Fill> {
        let before = keyed.rows.len();
        loop {
            let Some(picker) = &mut self.picker else { return self.supply.fill(keyed) };
            let next = self.read.get(self.at);
            if next.is_none() && self.fill == Fill::More {
                self.read_more()?;
                continue;
            }
            // Without versions each row stands alone, however often its key repeats.
            if next.is_none_or(|(key, _)| key != self.key || picker.picking.versions.is_empty()) {
                self.newest.rows().for_each(|row| keyed.push(&self.key, row.as_row()));
                self.newest.clear();
                let Some((key, _)) = next else { return Ok(Fill::End) };
                key.clone_into(&mut self.key);
            }
            next.map(|(_, row)| picker.see(&mut self.newest, row)).transpose()?;
            self.at += 1;
            if keyed.rows.len() > before && keyed.rows.is_full() {
                return Ok(Fill::More);
            }
        }
    }
}
