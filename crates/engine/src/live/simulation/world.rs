//! A source, its replica, and the replication between them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use rowproof_model::{RowBuf, Side, Value};

use super::life::{Life, Values};
use super::log::{Drain, LogSetting};
use crate::tests::clock::VirtualClock;
use crate::{Batching, Clock, Live};

const BEAT_MILLIS: u128 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Watch {
    #[default]
    Timers,
    Fence,
    Heartbeat,
    /// The beats take a path of their own, without any lag.
    OvertakingHeartbeat,
}

#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub lives: BTreeMap<i64, Life>,
    pub keyless: bool,
    pub versions: bool,
    pub watch: Watch,
    pub lag: Duration,
    /// While replication stands still: briefly for a spike, or for good.
    pub stall: Range<Duration>,
    pub longest_call: Duration,
    pub log: Option<LogSetting>,
    pub live: Live,
    pub batching: Batching,
}

#[derive(Debug)]
pub struct Query {
    pub side: Side,
    pub time: Duration,
    pub is_range: bool,
    pub ids: Vec<i64>,
}

pub struct World {
    pub setting: Setting,
    pub clock: Arc<VirtualClock>,
    pub queries: Mutex<Vec<Query>>,
    pub drain: Mutex<Option<Drain>>,
    random: Mutex<Rng>,
}

impl Setting {
    /// The source's time up to which the target has applied everything.
    pub fn applied(&self, now: Duration) -> Duration {
        if self.stall.contains(&now) { self.stall.start } else { now }.saturating_sub(self.lag)
    }

    pub fn worst_lag(&self) -> Duration {
        self.lag + (self.stall.end - self.stall.start)
    }
}

impl World {
    pub fn new(setting: Setting, seed: u64) -> Arc<World> {
        let random = Mutex::new(Rng::with_seed(seed));
        Arc::new(World {
            setting,
            clock: Arc::default(),
            queries: Mutex::default(),
            drain: Mutex::default(),
            random,
        })
    }

    /// Lets a call take its time, and returns the moment within it at which the server answers.
    pub fn call(&self) -> Duration {
        let half = self.setting.longest_call.as_micros() as u64 / 2;
        let pass = || self.clock.advance(Duration::from_micros(self.random.lock().u64(..=half)));
        pass();
        let now = self.clock.elapsed();
        pass();
        self.read_log();
        now
    }

    pub fn rows(&self, side: Side, id: i64, now: Duration, versioned: bool) -> Vec<RowBuf> {
        let Some(life) = self.setting.lives.get(&id) else { return Vec::new() };
        let row = |values: Values, version: Option<u32>| {
            let version = version.filter(|_| self.setting.versions);
            let version = version.map_or(Value::Null, |version| Value::integer(version.into()));
            [id].into_iter().chain(values).map(Value::integer).chain(versioned.then_some(version)).collect()
        };
        match side {
            Side::Source => life.source(now).into_iter().map(|(values, at)| row(values, Some(at))).collect(),
            Side::Target => {
                life.target(self.setting.applied(now)).into_iter().map(|values| row(values, None)).collect()
            }
        }
    }

    pub fn beat(&self, side: Side) -> u128 {
        let now = self.call();
        let trails = side == Side::Target && self.setting.watch == Watch::Heartbeat;
        if trails { self.setting.applied(now) } else { now }.as_millis() / BEAT_MILLIS
    }
}
