//! The judge reads marked keys on both sides. It clears those that agree, and makes suspects of the others.
//!
//! One agreeing read is enough, fence or no fence: a later change on either side is marked, and so read again.

use std::sync::Arc;

use rowproof_model::{Result, Side};

use super::by_value::keys_of;
use super::marks::{Front, Origin};
use super::reading::{MAX_KEYS, MarkedKeys};
use super::steps::Steps;
use super::table::Rereading;
use super::turn::Turn;
use crate::lookup::{RowLookup, may_be_scanned};
use crate::scan::Reader;

impl Steps<'_> {
    pub(super) fn judge(&self) -> Result<bool> {
        let (watch, start) = (self.watch, self.watch.now());
        let Some(mut turn) = watch.take_turn()? else { return Ok(false) };
        let outcome = self.work(&mut turn);
        watch.context.stop.check()?;
        let (mut board, now) = (watch.board.lock(), watch.now());
        let tick = board.next_tick();
        match &outcome {
            Ok(fronts) => watch.remove_fronts(&mut board, turn.id, fronts)?,
            Err(_) => drop(board.want_plan()),
        }
        let Some(table) = board.tables.get_mut(&turn.id) else { return Ok(true) };
        (table.is_being_judged, table.row_bytes) = (false, turn.row_bytes);
        match outcome {
            Ok(_) if turn.is_covered => {}
            Ok(fronts) => {
                table.judging_failure = Default::default();
                table.rereading = Rereading { wanted: table.rereading.wanted, ..turn.rereading };
                let has_values =
                    fronts.iter().flat_map(|it| &it.entries).any(|marks| !marks.values.is_empty());
                if has_values && table.counts.records > 0 {
                    table.rereading.wanted = tick;
                }
                // Without an index each batch costs a scan of the table, so the server gets as long a rest.
                let is_costly = Side::BOTH.into_iter().any(|side| may_be_scanned(&turn.plan, side));
                table.judge_after = if is_costly { now + now.saturating_sub(start) } else { now };
            }
            Err(error) => table.judge_after = now + table.judging_failure.add(vec![error]),
        }
        table.conclude();
        Ok(true)
    }

    /// Returns the marks that are done with.
    fn work(&self, turn: &mut Turn) -> Result<Vec<Front>> {
        let (watch, plan, id) = (self.watch, Arc::clone(&turn.plan), turn.id);
        let front = |&(origin, span): &(Origin, _)| watch.front(id, origin, span, MAX_KEYS as u64);
        let fronts = turn.spans.iter().map(front).collect::<Result<Vec<_>>>()?;
        if turn.is_covered {
            return Ok(fronts);
        }
        let reader = Reader::new(&watch.context, &watch.request.strategy, &plan, &watch.throttle);
        let mut marked = MarkedKeys::default();
        for Front { origin, entries, .. } in &fronts {
            entries
                .iter()
                .flat_map(|marks| &marks.lookups)
                .for_each(|lookup| marked.add(lookup.clone(), false));
            let Origin::Log(side) = *origin else { continue };
            for key in entries.iter().flat_map(|marks| &marks.keys) {
                marked.add(RowLookup::of_key(&plan, side, key.as_row()), true);
            }
            let named = Vec::from_iter(entries.iter().flat_map(|marks| &marks.values));
            let mut keys = watch.context.retrying(|_| keys_of(&reader, side, &named))?;
            while let Some(lookup) = keys.pop()? {
                marked.add(lookup, true);
                if marked.count() >= 2 * MAX_KEYS {
                    self.judge_keys(turn, &reader, std::mem::take(&mut marked))?;
                }
            }
        }
        if turn.rereading.wanted > turn.rereading.done {
            let (wanted, from) = turn.rereading.next.take().unwrap_or((turn.rereading.wanted, Vec::new()));
            let next = watch.records_from(id, (&from, turn.batch_keys()), |record| {
                marked.add(record.lookup, false);
                Ok(())
            })?;
            turn.rereading.done = if next.is_none() { wanted } else { turn.rereading.done };
            turn.rereading.next = next.map(|next| (wanted, next));
        }
        self.judge_keys(turn, &reader, marked).map(|()| fronts)
    }
}
