//! A write load made to fool a recheck.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use rowproof_testkit::{Endpoint, Engine, Load, Replica};

use super::values;

/// Their `n` only rises.
pub const COUNTERS: Range<u64> = 0..20;
/// Their `flag` goes from A to B and back; in the second half `n` rises too.
const TOGGLES: Range<u64> = 100..300;
const COUNTING_TOGGLES: u64 = 200;
/// Deleted, and inserted again as they were.
const CYCLES: Range<u64> = 300..400;
/// Updated now and then.
const WARM: Range<u64> = 400..1000;
/// Never written.
pub const COLD: Range<u64> = 1000..2000;
/// Inserted in turn, and deleted a while later.
const FIRST_NEW: u64 = 10_000;
const LIFE_IN_STEPS: u64 = 30;

/// Too long to be stored in the row, so PostgreSQL does not send it again with each update.
pub const LONG_NOTE: &str = "repeat('right', 600)";

/// Creates `table` with its rows.
pub fn define(replica: &Replica, table: &str) {
    replica.define(&definition(replica.engine(), table));
    replica.on_source(&first_rows(table));
    replica.catch_up();
}

pub fn definition(engine: Engine, table: &str) -> String {
    let storage = format!("ALTER TABLE {table} ALTER note SET STORAGE EXTERNAL");
    format!(
        "CREATE TABLE {table} (id int PRIMARY KEY, n int, flag int, note text); {}",
        if engine == Engine::Postgres { &storage } else { "DO 0" }
    )
}

pub fn first_rows(table: &str) -> String {
    let (long, short) =
        (values(COUNTERS, &format!("0, 0, {LONG_NOTE}")), values(TOGGLES.start..COLD.end, "0, 0, 'right'"));
    format!("INSERT INTO {table} VALUES {long}, {short}")
}

pub fn start(source: &Endpoint, table: &str, seed: u64) -> Load {
    let (table, mut random, mut absent) = (table.to_owned(), Rng::with_seed(seed), BTreeSet::new());
    let step = move |step: u64| {
        let mut some = |ids: Range<u64>, count| -> BTreeSet<u64> {
            (0..count).map(|_| random.u64(ids.clone())).collect()
        };
        let list = |ids: &BTreeSet<u64>| ids.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        let (counted, toggled, cycled) =
            (&some(COUNTERS, 10) | &some(WARM, 1), some(TOGGLES, 40), some(CYCLES, 20));
        let inserted = cycled.intersection(&absent).copied().chain([FIRST_NEW + step]);
        let inserted = values(inserted, "0, 0, 'right'");
        absent = &absent ^ &cycled;
        let expired = step.checked_sub(LIFE_IN_STEPS).map(|step| FIRST_NEW + step);
        let deleted = cycled.into_iter().chain(expired).collect();
        format!(
            "UPDATE {table} SET n = n + 1 WHERE id IN ({});
            UPDATE {table} SET flag = 1 - flag, n = n + CASE WHEN id < {COUNTING_TOGGLES} THEN 0 ELSE 1 END
            WHERE id IN ({});
            BEGIN; DELETE FROM {table} WHERE id IN ({}); INSERT INTO {table} VALUES {inserted}; COMMIT;",
            list(&counted),
            list(&toggled),
            list(&deleted)
        )
    };
    Load::start(source, Replica::DATABASE, Duration::from_millis(10), step)
}
