//! What a watch says, checked against what really happened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Choices, DateTime, Difference, Kind, Persistence, Proof, Proven, Reporter, Result, RunResult, Side,
    Sides, Subject, Verdict, WatchReporter, WatchStatus,
};

use super::connection::unpacked;
use super::server::Key;
use super::stage::Stage;
use super::world::World;

/// The kinds of the differences under each table's keys.
pub type Differences = BTreeMap<(String, Key), Vec<Kind>>;

fn place(difference: &Difference) -> (String, Key) {
    let key = difference.row().split_at(difference.subject.key_len).0;
    (difference.subject.name().to_owned(), unpacked(key))
}

impl World {
    /// The naive comparison of each side as it was after a commit, without the tables that have been made, dropped or
    /// widened since. A table that the target lacks, or has other columns of, differs under the empty key.
    pub fn differences(&self, at: Sides<usize>) -> Differences {
        let tables = Sides::from_fn(|side| &self.servers[side].commits[at[side]].after);
        let mut all = Differences::new();
        for (name, source) in tables.source {
            if Side::BOTH.into_iter().any(|side| self.servers[side].is_reshaped_after(at[side], name)) {
                continue;
            }
            let Some(target) = tables.target.get(name).filter(|target| target.width == source.width) else {
                all.insert((name.clone(), Key::new()), Vec::new());
                continue;
            };
            for key in source.differing_keys(target) {
                let kinds = match (source.of(key).len(), target.of(key).len()) {
                    (source, target) if source == target => vec![Kind::Changed],
                    (source, target) if source > target => vec![Kind::Missing; source - target],
                    (source, target) => vec![Kind::Extra; target - source],
                };
                all.insert((name.clone(), key.clone()), kinds);
            }
        }
        all
    }

    /// The same, without the keys that have been written since.
    fn lasting_differences(&self, at: Sides<usize>) -> Differences {
        let mut all = self.differences(at);
        all.retain(|(table, key), _| {
            Side::BOTH.into_iter().all(|side| !self.servers[side].is_written_after(at[side], table, key))
        });
        all
    }

    /// A proof that says that neither side was written must give just what a full comparison at its positions would.
    fn check_is_exact(&mut self, result: &RunResult, found: &[Difference]) {
        let is_unwritten = |proof: &&Proof| proof.written.all(|&written| written == Some(false));
        let Some(proof) = result.proof.as_ref().filter(is_unwritten) else { return };
        let [_, at] = self.claimed(&proof.as_of);
        let is_reshaped = |table: &str| {
            Side::BOTH.into_iter().any(|side| self.servers[side].is_reshaped_after(at[side], table))
        };
        let real = BTreeSet::from_iter(self.differences(at).into_keys().filter(|(_, key)| !key.is_empty()));
        let given = BTreeSet::from_iter(found.iter().map(place).filter(|(table, _)| !is_reshaped(table)));
        if result.verdict != Verdict::Failed && given != real {
            self.violate(format!(
                "a proof of unwritten sides is wrong at {at:?}: {given:?}, and not {real:?}"
            ));
        }
    }

    /// The last commits that were visible before `time`, which the clock gives only to the millisecond.
    fn before(&self, time: Duration) -> Sides<usize> {
        self.servers.as_ref().map(|server| server.visible(time.saturating_sub(Duration::from_millis(1))))
    }

    /// A claim holds both at its time and at its positions.
    fn claimed(&self, proven: &Proven) -> [Sides<usize>; 2] {
        let by_time = self.before(Stage::elapsed_at(proven.at));
        let of = |side| {
            proven.positions[side].as_ref().map_or(by_time[side], |shown: &String| shown.parse().unwrap())
        };
        [by_time, Sides::from_fn(of)]
    }

    /// Whether the source lately hid a write of the key from queries, and no log could tell the watch of it. Nothing
    /// then shows that the target is merely ahead.
    fn was_hidden_unlogged(&self, table: &str, key: &Key) -> bool {
        let followed = self.servers.source.followed.get(table);
        self.servers.source.commits.iter().any(|commit| {
            commit.visible_at > commit.time
                && commit.visible_at + Duration::from_secs(10) > self.now
                && followed.is_none_or(|&since| since > commit.time)
                && commit.changes.iter().any(|change| change.table == table && change.key == *key)
        })
    }

    fn check_is_real(&mut self, difference: &Difference) {
        let (table, key) = place(difference);
        let is_healthy = !self.tainted.contains(&(table.clone(), key[0]));
        if self.setting.is_fenced && is_healthy && !self.was_hidden_unlogged(&table, &key) {
            self.violate(format!("a healthy row is persistent behind a fence: {table} {key:?}"));
        }
    }

    /// For a proof that was asked for at `asked`.
    pub fn check_proof(&mut self, asked: Duration, result: &RunResult, found: &[Difference]) {
        let errors = Vec::from_iter(result.all_errors().map(ToString::to_string));
        self.tell(format!(
            "proved {:?} {:?} {errors:?} {:?}",
            result.verdict,
            result.proof,
            persistent(found)
        ));
        found.iter().filter(|it| is_persistent(it)).for_each(|difference| self.check_is_real(difference));
        self.check_is_exact(result, found);
        if result.verdict != Verdict::Identical {
            return;
        }
        let Some(proof) = &result.proof else { return self.violate("identical without a proof".to_owned()) };
        for at in self.claimed(&proof.as_of).into_iter().chain([self.before(asked)]) {
            let missed = self.lasting_differences(at);
            if !missed.is_empty() {
                return self.violate(format!("identical is wrong at {at:?}: {missed:?}"));
            }
        }
    }
}

fn is_persistent(difference: &Difference) -> bool {
    difference.persistence == Persistence::Persistent
}

pub fn persistent(found: &[Difference]) -> Differences {
    let mut all = Differences::new();
    found
        .iter()
        .filter(|it| is_persistent(it))
        .for_each(|it| all.entry(place(it)).or_default().push(it.kind));
    all
}

#[derive(Default)]
pub struct Collected(pub Vec<Difference>);

impl Reporter for Collected {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.0.push(difference.clone());
        Ok(())
    }
}

/// Adds up one watch's events, and checks each as it comes.
pub struct Listener(pub Arc<Stage>);

impl WatchReporter for Listener {
    fn planned(&mut self, tables: &[Arc<Subject>], _choices: &Choices) -> Result<()> {
        let names = Vec::from_iter(tables.iter().map(|table| table.name()));
        let mut world = self.0.world.lock();
        world.tell(format!("planned {names:?}"));
        if let Some(left) = self.0.open.lock().keys().find(|(table, _)| !names.contains(&table.as_str())) {
            world.violate(format!("a difference is still open in a table that has gone: {left:?}"));
        }
        Ok(())
    }

    fn differs(&mut self, differences: &[Difference]) -> Result<()> {
        let (mut world, kinds) = (self.0.world.lock(), Vec::from_iter(differences.iter().map(|it| it.kind)));
        world.tell(format!("differs {:?} {kinds:?} {:?}", place(&differences[0]), differences[0].rows));
        world.check_is_real(&differences[0]);
        self.0.open.lock().insert(place(&differences[0]), kinds);
        Ok(())
    }

    fn resolved(&mut self, differences: &[Difference], _at: DateTime) -> Result<()> {
        let (mut world, place) = (self.0.world.lock(), place(&differences[0]));
        world.tell(format!("resolved {place:?}"));
        if self.0.open.lock().remove(&place).is_none() {
            world.violate(format!("a difference is resolved that was not open: {place:?}"));
        }
        Ok(())
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, _at: DateTime) -> Result<()> {
        let names = Vec::from_iter(tables.iter().map(|table| table.name()));
        self.0.world.lock().tell(format!("gap in {names:?}, because {reason}"));
        Ok(())
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        let (mut world, open) = (self.0.world.lock(), self.0.open.lock());
        for (table, proven) in status.tables.iter().filter_map(|it| Some((&it.name, it.proven.as_ref()?))) {
            for at in world.claimed(proven) {
                let mut missed = world.lasting_differences(at);
                missed.retain(|place, _| place.0 == *table && !open.contains_key(place));
                if !missed.is_empty() {
                    world.violate(format!(
                        "a table is proven ahead of the truth: {proven:?} {at:?} {missed:?}"
                    ));
                }
            }
        }
        *self.0.status.lock() = Some(status.clone());
        Ok(())
    }
}
