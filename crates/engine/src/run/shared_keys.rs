//! Finding the keys that several sources hold, among those that the merge saw repeat in the source.

use std::collections::BTreeMap;

use rowproof_model::{Result, Side, counted};

use crate::lookup::{BatchBudget, RowLookup, fetch_compared, take_batch};
use crate::plan::TablePlan;
use crate::queue::Queue;
use crate::scan::Reader;
use crate::union::listed;

/// How many keys a note names, and how many notes a table gets.
const MOST_NAMED: usize = 10;
const MOST_NOTES: usize = 20;

/// Each key, and whether any of its rows was found to differ.
pub(super) type RepeatedKeys = Queue<(RowLookup, bool)>;

/// The keys that the same sources hold.
#[derive(Default)]
struct Group {
    count: u64,
    /// The lowest few, as they are shown, by their key bytes.
    named: BTreeMap<Vec<u8>, String>,
}

/// Asks each source for `keys`, and returns notes on those that several hold. Any of those with no other difference
/// goes to `keep`.
pub(super) fn find(
    reader: &Reader<'_>,
    mut keys: RepeatedKeys,
    mut keep: impl FnMut(RowLookup) -> Result<()>,
) -> Result<Vec<String>> {
    let (mut groups, mut others) = (BTreeMap::<Vec<String>, Group>::new(), 0);
    let budget = BatchBudget::of(reader.strategy.batching.list_keys).with_scans(reader.strategy);
    while keys.len() > 0 {
        let batch = take_batch(&mut keys, budget, |(lookup, _)| (reader.plan, lookup.bytes))?;
        let lookups = Vec::from_iter(batch.iter().map(|(lookup, _)| lookup));
        let found = fetch_compared(reader, (Side::Source, false), &lookups)?;
        for ((lookup, differs), held) in batch.into_iter().zip(found).filter(|(_, held)| held.is_shared()) {
            if groups.len() < MOST_NOTES || groups.contains_key(&held.sources) {
                groups.entry(held.sources).or_default().add(reader.plan, &lookup);
            } else {
                others += 1;
            }
            if !differs {
                keep(lookup)?;
            }
        }
    }
    let notes = groups.iter().map(|(sources, group)| group.note(sources, reader.strategy.redact));
    let rest = (others > 0).then(|| format!("other sources share {}", counted(others, "more key")));
    Ok(notes.chain(rest).collect())
}

impl Group {
    fn add(&mut self, plan: &TablePlan, lookup: &RowLookup) {
        self.count += 1;
        let Some(key) = lookup.spellings.source.first() else { return };
        let key = plan.row_rules().shown(Side::Source, key.as_row());
        let values = plan.subject.key().iter().zip(key.as_row().values());
        let shown = Vec::from_iter(values.map(|(heading, value)| format!("{}={value}", heading.name)));
        self.named.insert(lookup.key.clone(), shown.join(" "));
        if self.named.len() > MOST_NAMED {
            self.named.pop_last();
        }
    }

    fn note(&self, sources: &[String], redact: bool) -> String {
        let note = format!("the sources {} share {}", listed(sources), counted(self.count, "key"));
        let (named, more) =
            (Vec::from_iter(self.named.values().cloned()), self.count - self.named.len() as u64);
        match () {
            () if redact => note,
            () if more == 0 => format!("{note}: {}", named.join(", ")),
            () => format!("{note}: {} and {more} more", named.join(", ")),
        }
    }
}
