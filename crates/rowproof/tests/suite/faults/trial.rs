//! What a seed stands for.

use fastrand::Rng;
use rowproof_model::{Side, Sides};
use rowproof_testkit::{Effect, Engine, Way};

use super::disk::Place;
use super::tables::{Change, Drift};
use crate::fixtures::SERVERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Stream,
    Digest,
    Sorted,
    Checksum,
    Live,
    /// The second part of a comparison whose first was killed.
    Resume,
    Repair,
    Refresh,
    Structure,
    /// The target has older versions of some rows.
    Latest,
    /// A second source, which meets no fault, has some of the rows.
    Sources,
    SourcesRepair,
    /// The target drifts under a running watch, which is then asked for a proof.
    Watch,
}

impl Operation {
    const ALL: [Operation; 15] = {
        use Operation::*;
        // A repair and a watch have the most phases, so they come up twice. Their second places are where the first
        // cycle has a full disk, so that it has every operation.
        [
            Stream,
            Digest,
            Watch,
            Checksum,
            Sorted,
            Live,
            Resume,
            Repair,
            Refresh,
            Repair,
            Structure,
            Latest,
            Sources,
            SourcesRepair,
            Watch,
        ]
    };

    pub fn writes(self) -> bool {
        matches!(self, Operation::Repair | Operation::Refresh | Operation::SourcesRepair)
    }

    /// After `run` comes the name of a job that `Scene::command` writes.
    pub fn arguments(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Operation::Stream => &["compare", "--method=stream"],
            Operation::Digest => &["compare", "--method=digest"],
            Operation::Sorted => &["compare", "--method=stream", "--local-sort", "--memory=1MB"],
            Operation::Checksum => &["compare", "--mode=checksum"],
            Operation::Live => &["compare", "--retry-delay=5ms", "--retry-max=3", "--retry-list-keys=20"],
            Operation::Resume => &["compare", "--method=stream", "--resume"],
            Operation::Repair => &["repair", "--apply", "--batch-size=25"],
            Operation::Refresh => &["refresh", "--apply", "--no-undo"],
            Operation::Structure => &["compare", "--structure"],
            Operation::Latest => &["run", "latest"],
            Operation::Sources => &["run", "sources"],
            Operation::SourcesRepair => &["run", "sources-repair"],
            Operation::Watch => return vec!["watch", "--retry-delay=5ms", "--retry-max=1", "--threads=2"],
        };
        let patience = (!self.writes()).then_some("--reconnect-for=700ms");
        own.iter()
            .copied()
            .chain(["--partitions=4", "--threads=2", "--format=jsonl"])
            .chain(patience)
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It lasts until the program has ended.
    Lasting(Effect),
    /// It lasts for the trial's `millis`.
    Passing(Effect),
    Restart,
    Table(Change),
    Disk(Place),
}

/// Seeds take these in turn.
const CYCLE: [Fault; 24] = {
    use Effect::{Cut, Freeze, Outage, Stall, Trickle};
    use Fault::{Disk, Lasting, Passing, Restart, Table};
    [
        Lasting(Cut),
        Lasting(Stall),
        Passing(Trickle),
        Table(Change::Retype),
        Disk(Place::Spill),
        Lasting(Outage),
        Lasting(Cut),
        Lasting(Stall),
        Table(Change::Drop),
        Disk(Place::Store),
        Passing(Outage),
        Lasting(Freeze),
        Lasting(Cut),
        Table(Change::Truncate),
        Disk(Place::Journal),
        Lasting(Stall),
        Passing(Trickle),
        Table(Change::AddColumn),
        Disk(Place::Report),
        Lasting(Cut),
        Passing(Freeze),
        Table(Change::DropColumn),
        Lasting(Stall),
        Restart,
    ]
};

/// The databases that a trial needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    pub engines: Sides<Engine>,
    /// The side whose server is the trial's own, to restart.
    pub private: Option<Side>,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub seed: u64,
    pub engines: Sides<Engine>,
    pub operation: Operation,
    pub drift: Drift,
    pub fault: Fault,
    pub side: Side,
    pub way: Way,
    /// How far into the traffic of an unharmed run the fault comes, or how much of its room a disk has.
    pub share: f64,
    pub millis: u64,
}

impl Trial {
    pub fn of(seed: u64) -> Trial {
        let mut random = Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let (cycle, place) = (seed as usize / CYCLE.len(), seed as usize % CYCLE.len());
        let fault = CYCLE[place];
        let mut engines = Sides::from_fn(|_| random.choice(SERVERS).unwrap());
        if fault == Fault::Restart {
            // Fewer settings need fewer private servers.
            engines.target = engines.source;
        }
        let operation = match fault {
            Fault::Disk(place) => random.choice(place.users().iter().copied()).unwrap(),
            // Each cycle starts one operation later, so every fault meets every operation.
            _ => Operation::ALL[(place + cycle) % Operation::ALL.len()],
        };
        // One difference is the easiest to lose, and many give rechecks, batches and files enough to do.
        let drift = match random.u8(..5) {
            _ if operation == Operation::Live || matches!(fault, Fault::Disk(_)) => Drift::Many,
            0 if !operation.writes() && operation != Operation::Watch => Drift::None,
            0..3 => Drift::one(&mut random),
            _ => Drift::Many,
        };
        let side = random.choice(Side::BOTH).unwrap();
        let way = random.choice([Way::ToServer, Way::ToClient]).unwrap();
        Trial {
            seed,
            engines,
            operation,
            drift,
            fault,
            side,
            way,
            share: random.f64(),
            millis: random.u64(20..900),
        }
    }

    pub fn setting(&self) -> Setting {
        Setting { engines: self.engines, private: (self.fault == Fault::Restart).then_some(self.side) }
    }

    pub fn changes(&self, change: Change) -> bool {
        self.fault == Fault::Table(change)
    }
}
