//! AUTO_INCREMENT counters, and MariaDB's SEQUENCE objects.

use std::collections::{BTreeMap, HashMap};

use rowproof_model::structure::{Identity, Sequence, Table, Values};
use rowproof_model::{Result, TableName};

use super::Reader;
use crate::Record;
use crate::mysql::{cached_values, drawn_from, qualified};
use crate::structure::{AskAll, counter};

impl Reader<'_> {
    /// `listed` has each table's name, its type and its counter.
    pub(super) fn read_sequences(
        &mut self,
        ask: &mut AskAll<'_>,
        listed: &[Record],
        tables: &mut [Table],
    ) -> Result<()> {
        let counters: HashMap<_, _> = listed.iter().map(|it| (it.text(0), it.number::<i128>(2))).collect();
        let own = listed.iter().filter(|record| record.text(1) == "SEQUENCE");
        let mut objects: BTreeMap<TableName, Vec<_>> =
            own.map(|it| (self.name(it.text(0)), Vec::new())).collect();
        for Table { name, columns, .. } in tables {
            for column in columns {
                if column.identity.is_some() {
                    // MySQL shows NULL for a counter that was never used.
                    let next = counters.get(name.name.as_str()).copied().flatten().unwrap_or(1);
                    let max = if let Values::Integer { max, .. } = column.kind.values {
                        max
                    } else {
                        i64::MAX.into()
                    };
                    self.structure.sequences.push(counter(name, &column.name, next, max));
                } else if let Some(sequence) =
                    column.default.as_ref().and_then(|it| drawn_from(&it.text, self.schema))
                {
                    (column.identity, column.default) = (Some(Identity::ByDefault), None);
                    objects.entry(sequence).or_default().push((name.clone(), column.name.clone()));
                }
            }
        }
        let fields = "next_not_cached_value, increment, cache_size, start_value, minimum_value, maximum_value, cycle_option";
        let queries =
            Vec::from_iter(objects.keys().map(|name| format!("SELECT {fields} FROM {}", qualified(name))));
        for ((name, feeds), answer) in objects.into_iter().zip(ask(&queries)?) {
            // One may feed tables in several of the schemas.
            match self.structure.sequences.iter_mut().find(|known| known.name.as_ref() == Some(&name)) {
                Some(known) => known.feeds.extend(feeds),
                None => {
                    let record = answer.ok().and_then(|mut rows| rows.pop()).unwrap_or_default();
                    self.structure.sequences.push(Sequence { name: Some(name), feeds, ..state(&record) });
                }
            }
        }
        Ok(())
    }
}

/// `record` is empty if this user may not read it.
fn state(record: &Record) -> Sequence {
    let [next, step, cache, start, min, max] = [0, 1, 2, 3, 4, 5].map(|at| record.number::<i128>(at));
    // A step of 0 stands for the server's own, which rises.
    let step = step.filter(|&step| step != 0).unwrap_or(1);
    Sequence {
        next,
        cached: cached_values(next.unwrap_or(0), step, cache.unwrap_or(0), start.unwrap_or(0)),
        is_unused: next.is_some() && next == start,
        step,
        min: min.unwrap_or(1),
        max: max.unwrap_or(i64::MAX.into()),
        cycles: record.flag(6),
        ..Sequence::default()
    }
}
