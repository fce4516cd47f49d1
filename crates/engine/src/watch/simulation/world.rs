//! A source, a target, the replicator between them, and everything that befalls them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use rowproof_model::{Side, Sides};

use super::server::{Contents, Logging, PARENT, Server, Tables, VALUE, Values};

/// The table in which one row may be written all the time, and that row's id.
const HOT: (&str, i64) = ("a", 0);
const HOT_PERIOD: Duration = Duration::from_millis(10);

/// A table that no log shows, as if it were a view.
pub const UNLOGGED: &str = "view";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Write,
    KeyChange,
    LargeTransaction,
    Cascade,
    Truncation,
    Rewrite,
    NewColumn,
    NewTable,
    DroppedTable,
    LateVisibility,
    HotRow,
    /// The replicator loses part of each of the next few commits.
    Loss,
    /// One of the events above, but on the target.
    StrayWrite,
    /// A wrong row is set right.
    Repair,
    Stall,
    LostReader,
    Outage,
    PurgedLog,
    Failover,
    /// Some of the next scans end in an error, part of the way through.
    FailedQueries,
    Kill,
    PowerLoss,
    Proof,
}

/// A way in which a log or a saved state breaks its contract. Each has the effect of a fault in the watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lie {
    /// What has been read is said to be visible.
    Visible,
    /// A key that a row has left is not named.
    OldKey,
    /// The state never outlasts a loss of power, so that the log is released too early.
    Durable,
    /// The stamps never change.
    Stamps,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogKind {
    None,
    /// Every new reader starts at the end.
    Temporary,
    Lasting,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub is_fenced: bool,
    pub logs: Sides<LogKind>,
    pub lag: Duration,
    pub rows: i64,
    /// Each seed draws from only some of the events, so that a rare one is not always hidden by the others.
    pub events: Vec<Event>,
    pub between_events: Duration,
    /// Whether the hot row is a counter, or else a flag.
    pub hot_row_counts: bool,
    /// A column of the hot row, and what the replicator adds to it each time.
    pub skew: Option<(usize, i64)>,
    pub lie: Option<Lie>,
}

pub struct World {
    pub setting: Setting,
    pub random: Rng,
    pub now: Duration,
    pub servers: Sides<Server>,
    /// The tables and ids whose rows a fault has ever touched. All other rows are healthy.
    pub tainted: BTreeSet<(String, i64)>,
    /// The events that are for the watch's own process, and have yet to be acted on.
    pub requests: Vec<Event>,
    pub events_left: u32,
    pub failures: u32,
    /// From the hot row's next write until it comes to rest.
    pub hot: std::ops::Range<Duration>,
    pub counts: BTreeMap<Event, u64>,
    pub story: Vec<String>,
    /// The promises that were broken.
    pub violations: Vec<String>,
    next_event: Duration,
    stalled_until: Duration,
    losses: u32,
    /// The side whose next commit is slow to become visible.
    late: Option<Side>,
}

pub fn millis(random: &mut Rng, choices: &[u64]) -> Duration {
    let most = choices[random.usize(..choices.len())];
    Duration::from_millis(random.u64(most / 2..=most))
}

impl Event {
    pub const ALL: [Event; 23] = {
        use Event::*;
        [
            Write,
            KeyChange,
            LargeTransaction,
            Cascade,
            Truncation,
            Rewrite,
            NewColumn,
            NewTable,
            DroppedTable,
            LateVisibility,
            HotRow,
            Loss,
            StrayWrite,
            Repair,
            Stall,
            LostReader,
            Outage,
            PurgedLog,
            Failover,
            FailedQueries,
            Kill,
            PowerLoss,
            Proof,
        ]
    };
}

impl Setting {
    pub fn draw(random: &mut Rng) -> Setting {
        use Event::*;
        let mut events = vec![Write, Write, Write, Loss, Proof];
        events.extend(Event::ALL.into_iter().filter(|_| random.u8(..3) == 0));
        // Some faults show only when two or three events come close together, so one seed in three has little else.
        let themes: [&[Event]; 4] = [
            &[Cascade, Cascade, Loss, Write, StrayWrite],
            &[Write, Write, StrayWrite, Loss, LostReader, Kill],
            &[Write, Write, Loss, LateVisibility, LateVisibility, Kill, Proof],
            &[Truncation, LargeTransaction, Loss, LateVisibility, Proof],
        ];
        if let Some(theme) = themes.get(random.usize(..themes.len() * 3)) {
            events = theme.to_vec();
        }
        let kinds = [LogKind::Lasting, LogKind::Lasting, LogKind::Lasting, LogKind::Temporary];
        Setting {
            is_fenced: random.u8(..3) > 0,
            logs: Sides::from_fn(
                |_| if random.u8(..10) == 0 { LogKind::None } else { kinds[random.usize(..4)] },
            ),
            lag: millis(random, &[0, 10, 100, 400]),
            rows: [3, 8, 8, 20, 20, 120][random.usize(..6)],
            events,
            between_events: millis(random, &[20, 200, 1000]),
            hot_row_counts: random.bool(),
            skew: None,
            lie: None,
        }
    }
}

fn new_row(random: &mut Rng, rows: i64) -> Values {
    vec![random.i64(..).rem_euclid(rows * 2), random.i64(0..4), random.i64(0..3)]
}

fn new_table(random: &mut Rng, rows: i64, is_keyless: bool) -> Arc<Contents> {
    let mut contents = Contents { is_keyless, width: 3, ..Contents::default() };
    (0..rows).for_each(|_| contents.put(new_row(random, rows)));
    Arc::new(contents)
}

impl World {
    pub fn new(setting: Setting, mut random: Rng) -> World {
        let mut tables = Tables::new();
        for (name, odds) in [(HOT.0, 1), ("b", 2), ("keyless", 3), (UNLOGGED, 6)] {
            if random.u8(..odds) == 0 {
                tables.insert(name.to_owned(), new_table(&mut random, setting.rows, name == "keyless"));
            }
        }
        World {
            events_left: random.u32(5..60),
            setting,
            random,
            now: Duration::ZERO,
            servers: Sides::from_fn(|_| Server::new(tables.clone())),
            tainted: BTreeSet::new(),
            requests: Vec::new(),
            counts: BTreeMap::new(),
            story: Vec::new(),
            violations: Vec::new(),
            next_event: Duration::ZERO,
            hot: Duration::ZERO..Duration::ZERO,
            stalled_until: Duration::ZERO,
            losses: 0,
            failures: 0,
            late: None,
        }
    }

    pub fn tell(&mut self, line: String) {
        self.story.push(format!("{:8.3} {line}", self.now.as_secs_f64()));
    }

    pub fn violate(&mut self, promise: String) {
        self.tell(format!("BROKEN: {promise}"));
        self.violations.push(promise);
    }

    /// Whether the scan that starts now fails.
    pub fn draw_failure(&mut self) -> bool {
        let fails = self.events_left > 0 && self.failures > 0 && self.random.bool();
        self.failures -= u32::from(fails);
        fails
    }

    /// Whether nothing more will happen, and everything is applied and visible.
    pub fn is_at_rest(&self) -> bool {
        let is_calm = |server: &Server| server.head().visible_at.max(server.down_until) <= self.now;
        let is_applied = self.servers.target.head().applied == self.servers.source.end();
        self.events_left == 0 && self.hot.is_empty() && is_applied && self.servers.all(is_calm)
    }

    /// Lets everything that is due in the next `duration` happen, in order.
    pub fn advance(&mut self, duration: Duration) {
        let until = self.now + duration;
        loop {
            let unapplied = self.servers.source.commits.get(self.servers.target.head().applied + 1);
            let due = [
                unapplied.map(|commit| (commit.time + self.setting.lag).max(self.stalled_until)),
                (!self.hot.is_empty()).then_some(self.hot.start),
                (self.events_left > 0).then_some(self.next_event),
            ];
            let Some(time) = due.into_iter().flatten().min().filter(|&time| time <= until) else { break };
            self.now = self.now.max(time);
            match due.map(|due| due == Some(time)) {
                [true, _, _] => self.replicate(),
                [_, true, _] => self.write_hot_row(),
                _ => self.draw_event(),
            }
        }
        self.now = until;
    }

    fn commit(&mut self, side: Side, logging: Logging, tables: Tables) {
        let is_late = self.late.take_if(|late| *late == side).is_some();
        let hidden_for = if is_late { millis(&mut self.random, &[30, 500, 8000]) } else { Duration::ZERO };
        let server = &mut self.servers[side];
        server.commit(self.now, hidden_for, logging, tables);
        let Server { commits, .. } = server;
        let (position, changes) = (commits.len() - 1, &commits[commits.len() - 1].changes);
        let changes = changes.iter().take(6).map(|it| format!("{} {:?} to {:?}", it.table, it.old, it.new));
        let line =
            format!("{side} #{position} {logging:?} hidden {hidden_for:?}: {:?}", Vec::from_iter(changes));
        self.tell(line);
    }

    fn write_hot_row(&mut self) {
        self.hot.start += HOT_PERIOD.mul_f64(0.5 + self.random.f64());
        let mut tables = self.servers.source.head().after.clone();
        let contents = Arc::make_mut(tables.get_mut(HOT.0).unwrap());
        let mut row = contents.of(&vec![HOT.1]).first().cloned().unwrap_or(vec![HOT.1, 0, 0]);
        row[VALUE] = if self.setting.hot_row_counts { row[VALUE] + 1 } else { row[VALUE] ^ 1 };
        contents.put(row);
        self.commit(Side::Source, Logging::Keys, tables);
    }

    /// Applies the source's next commit, even one that the source does not show yet.
    fn replicate(&mut self) {
        let (applied, mut tables) =
            (self.servers.target.head().applied + 1, self.servers.target.head().after.clone());
        let commit = &self.servers.source.commits[applied];
        tables.retain(|name, _| commit.after.contains_key(name));
        for (name, original) in &commit.after {
            let copy = tables.entry(name.clone()).or_insert_with(|| original.clone());
            if copy.width != original.width {
                let copy = Arc::make_mut(copy);
                copy.width = original.width;
                copy.rewrite(Some);
            }
        }
        let is_lossy = self.losses > 0 && !commit.changes.is_empty();
        self.losses -= u32::from(is_lossy);
        for change in &commit.changes {
            if is_lossy && self.random.bool() {
                self.tainted.insert((change.table.clone(), change.key[0]));
                continue;
            }
            let copy = Arc::make_mut(tables.get_mut(&change.table).unwrap());
            change.old.iter().for_each(|row| copy.remove(row));
            for mut row in change.new.clone() {
                if let Some((column, by)) = self.setting.skew.filter(|_| (&*change.table, row[0]) == HOT) {
                    row[column] += by;
                    self.tainted.insert((change.table.clone(), row[0]));
                }
                copy.put(row);
            }
        }
        self.commit(Side::Target, commit.logging, tables);
        self.servers.target.commits.last_mut().unwrap().applied = applied;
    }

    fn draw_event(&mut self) {
        self.events_left -= 1;
        self.next_event = self.now + self.setting.between_events.mul_f64(self.random.f64().powi(2) * 3.0);
        let event = self.setting.events[self.random.usize(..self.setting.events.len())];
        let side = Side::BOTH[self.random.usize(..2)];
        *self.counts.entry(event).or_default() += 1;
        self.tell(format!("{event:?} ({side})"));
        let (until, server) =
            (self.now + millis(&mut self.random, &[100, 1000, 6000]), &mut self.servers[side]);
        if matches!(event, Event::LostReader | Event::Outage | Event::PurgedLog | Event::Failover) {
            server.cut_off_readers();
        }
        match event {
            Event::LateVisibility => self.late = Some(side),
            Event::HotRow => self.hot = self.now..until.min(self.now + Duration::from_secs(2)),
            Event::Loss => self.losses = self.random.u32(1..4),
            Event::Stall => self.stalled_until = until,
            Event::LostReader => {}
            Event::Outage => server.down_until = until,
            Event::PurgedLog => server.purged = server.end(),
            Event::Failover => server.history += 1,
            Event::FailedQueries => self.failures = self.random.u32(1..12),
            Event::Kill | Event::PowerLoss | Event::Proof => self.requests.push(event),
            Event::Repair => self.repair(),
            Event::StrayWrite => {
                use Event::*;
                let event =
                    self.random.choice([Write, Write, Write, KeyChange, Cascade, Truncation, Rewrite]);
                self.write(Side::Target, event.unwrap());
                self.taint_last_write();
            }
            write => self.write(Side::Source, write),
        }
    }

    fn taint_last_write(&mut self) {
        let changes = &self.servers.target.head().changes;
        self.tainted.extend(changes.iter().map(|change| (change.table.clone(), change.key[0])));
    }

    fn repair(&mut self) {
        let mut tables = self.servers.target.head().after.clone();
        let originals = &self.servers.source.commits[self.servers.target.head().applied].after;
        let name = self.random.choice(originals.keys()).unwrap();
        Arc::make_mut(tables.get_mut(name).unwrap()).rows.clone_from(&originals[name].rows);
        self.commit(Side::Target, Logging::Keys, tables);
    }

    fn write(&mut self, side: Side, event: Event) {
        let (random, rows) = (&mut self.random, self.setting.rows);
        let mut tables = self.servers[side].head().after.clone();
        let name = random.choice(tables.keys()).unwrap().clone();
        let contents = Arc::make_mut(tables.get_mut(&name).unwrap());
        let (old, new) = (random.choice(Vec::from_iter(contents.all().cloned())), new_row(random, rows));
        let with = |mut row: Values, column: usize, value: i64| {
            row[column] = value;
            row
        };
        let mut logging = Logging::Keys;
        match (event, old) {
            (Event::Write | Event::KeyChange, Some(old)) if random.u8(..4) > 0 => {
                contents.remove(&old);
                let column = if event == Event::KeyChange { 0 } else { random.usize(1..=contents.width) };
                if column < contents.width {
                    contents.put(with(old, column, new[column.min(VALUE)]));
                }
            }
            (Event::LargeTransaction, _) => {
                contents.rewrite(|row| Some(with(row, VALUE, random.i64(0..9))));
                (0..rows).for_each(|_| contents.put(new_row(random, rows)));
            }
            (Event::Cascade, _) => {
                let (is_kept, parent) = (random.bool(), new[PARENT]);
                contents.rewrite(|row| match row[PARENT] == parent {
                    true => is_kept.then(|| with(row, PARENT, (parent + 1) % 4)),
                    false => Some(row),
                });
                logging = Logging::Parents;
            }
            (Event::Truncation, _) => (contents.rows, logging) = (BTreeMap::new(), Logging::Tables),
            (Event::Rewrite, _) => {
                contents.rewrite(|row| Some(if random.u8(..4) == 0 { with(row, VALUE, 100) } else { row }));
                logging = Logging::Stamps;
            }
            (Event::NewColumn, _) => {
                contents.width += 1;
                contents.rewrite(Some);
                logging = Logging::Stamps;
            }
            (Event::NewTable, _) if tables.len() < 6 => {
                // A name may come back after its table was dropped.
                let (name, position) = (format!("new{}", random.u8(..2)), self.servers[side].commits.len());
                let contents = Contents { stamp: position, ..(*new_table(random, rows, false)).clone() };
                tables.entry(name).or_insert(Arc::new(contents));
            }
            (Event::DroppedTable, _) if name != HOT.0 => drop(tables.remove(&name)),
            _ => Arc::make_mut(tables.get_mut(&name).unwrap()).put(new),
        }
        self.commit(side, logging, tables);
    }
}
