//! Before a verdict that depends on a row being absent, checks that the lookups did not simply miss it.

use rowproof_model::{Result, Sides};

use super::Rechecker;
use super::case::Case;
use super::fence::FenceOutcome;
use super::ruling::Ruling;
use crate::lookup::{RowLookup, look_outside_filter, scan_for_missed};

impl Rechecker<'_> {
    /// `cases` are of one table, and about to be settled. If a row turns up after all, its rechecks start again.
    pub(super) fn check_absences(&self, cases: &mut [&mut Case<'_>]) -> Result<()> {
        let (reader, table) = (cases[0].reader, cases[0].suspect.table);
        let flags = |lookup: &RowLookup| (lookup.needs_scan, lookup.left_filter);
        let before: Vec<_> = cases.iter().map(|case| flags(&case.suspect.lookup)).collect();
        let mut unverified = Vec::new();
        for case in cases.iter_mut() {
            let (not_found, is_gone) = (case.not_found(), case.is_gone());
            let lookup = &mut case.suspect.lookup;
            // A scan is costly, and most rows that are gone were deleted. Any others show up in the table's next
            // reading.
            let needs_check = match is_gone {
                true if self.reads_again => {
                    Sides::from_fn(|side| lookup.may_be_missed(reader.plan, side)).any(|&may| may)
                        && self.state_of(table).is_gone_again(&lookup.key)
                }
                true => true,
                false => !case.agreed && case.fence != FenceOutcome::TimedOut,
            };
            unverified.extend(needs_check.then_some((lookup, not_found)));
        }
        scan_for_missed(reader, &mut unverified)?;
        let gone = cases.iter_mut().filter(|case| case.is_gone() && !case.suspect.lookup.left_filter);
        look_outside_filter(reader, &mut Vec::from_iter(gone.map(|case| &mut case.suspect.lookup)))?;
        for (case, before) in cases.iter_mut().zip(before) {
            if flags(&case.suspect.lookup) != before {
                case.suspect.history.restart();
                (case.agreed, case.ruling) = (false, Ruling::None);
            }
        }
        Ok(())
    }
}
