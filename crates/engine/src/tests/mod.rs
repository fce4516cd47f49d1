//! The engine against databases that live in memory, on a clock that only the tests move.

mod care;
mod causes;
pub(crate) mod clock;
mod differential;
mod latest;
pub(crate) mod memory;
mod numbering;
mod pairings;
pub(crate) mod query;
mod resume;
mod scenario;
mod shards;
mod unpaired;

use std::sync::Arc;

use rowproof_model::{Database, Difference, Reporter, Result, RunResult, Sides};

use crate::{Context, Request};
use clock::VirtualClock;
use memory::{Habits, Memory, Stored};

/// `ROWPROOF_SEEDS` gives others.
pub(crate) fn seeds(usual: u64) -> std::ops::Range<u64> {
    if std::env::var_os("ROWPROOF_SEEDS").is_some() { differential::seeds() } else { 0..usual }
}

/// Two databases and the clock that they share with the engine.
pub(crate) struct World {
    clock: Arc<VirtualClock>,
    pub databases: Sides<Memory>,
}

impl World {
    pub fn new(tables: Sides<Stored>, habits: Sides<Habits>) -> World {
        let clock = Arc::new(VirtualClock::default());
        let databases = Sides::from_fn(|side| {
            Memory::new(&side.to_string(), vec![tables[side].clone()], habits[side].clone(), &clock)
        });
        World { clock, databases }
    }

    fn context(&self) -> Context {
        let databases = self.databases.clone().map(|memory| Arc::new(memory) as Arc<dyn Database>);
        Context::new(databases, self.clock.clone(), Arc::default())
    }

    pub fn compare(&self, request: &Request) -> (RunResult, Vec<Difference>) {
        let mut collected = Collected::default();
        (crate::compare(&self.context(), request, &mut collected), collected.0)
    }
}

#[derive(Default)]
struct Collected(Vec<Difference>);

impl Reporter for Collected {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.0.push(difference.clone());
        Ok(())
    }
}
