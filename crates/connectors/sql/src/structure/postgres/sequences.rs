//! Sequences, where they stand, and the columns that they number.

use std::collections::HashSet;

use rowproof_model::Result;
use rowproof_model::structure::{Identity, Sequence, Structure};

use crate::Record;
use crate::postgres::qualified;
use crate::structure::{AskAll, all_rows};

/// How many one transaction reads. Each takes a lock, and the server's stack limits the length of a UNION.
const AT_ONCE: usize = 500;

pub(super) fn read(ask: &mut AskAll<'_>, records: &[Record], structure: &mut Structure) -> Result<()> {
    let groups = Vec::from_iter(records.chunk_by(|one, next| one.name_at(0) == next.name_at(0)));
    let mut all = Vec::from_iter(groups.iter().map(|records| sequence(records)));
    let readable = Vec::from_iter((0..groups.len()).filter(|&at| groups[at][0].flag(6)));
    for some in readable.chunks(AT_ONCE) {
        let query = |&at: &usize| {
            format!("SELECT {at}, last_value, is_called FROM {}", qualified(&groups[at][0].name_at(0)))
        };
        let [positions] = all_rows(ask, [Vec::from_iter(some.iter().map(query)).join(" UNION ALL ")])?;
        for position in positions {
            let Some(at) = position.number::<usize>(0).filter(|&at| at < all.len()) else { continue };
            let (sequence, last) = (&mut all[at], position.number::<i64>(1));
            let step = if position.flag(2) { sequence.step } else { 0 };
            sequence.next = last.map(|last| i128::from(last) + step);
            sequence.is_unused = !position.flag(2) && last == groups[at][0].number(7);
        }
    }
    let fed: HashSet<_> =
        all.iter().flat_map(|it| &it.feeds).map(|(table, column)| (table, column)).collect();
    for table in &mut structure.tables {
        for column in table.columns.iter_mut().filter(|column| fed.contains(&(&table.name, &column.name))) {
            (column.identity, column.default) = (column.identity.or(Some(Identity::ByDefault)), None);
        }
    }
    structure.sequences = all;
    Ok(())
}

/// `records` has one row at least.
fn sequence(records: &[Record]) -> Sequence {
    let number = |at| records[0].number::<i64>(at).map_or(0, i128::from);
    let fed = records.iter().filter(|record| !record.text(10).is_empty());
    Sequence {
        name: Some(records[0].name_at(0)),
        feeds: fed.map(|record| (record.name_at(8), record.owned(10))).collect(),
        step: number(2),
        min: number(3),
        max: number(4),
        cycles: records[0].flag(5),
        ..Sequence::default()
    }
}
