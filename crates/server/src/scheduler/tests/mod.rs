//! The queue, on a virtual clock.

mod trouble;

use jiff::{SignedDuration, Timestamp};
use rowproof_model::{Error, Verdict};

use super::definition::JobFiles;
use super::queue::JobQueue;
use super::*;
use crate::{JobCommand, JobState, files};

const SETTINGS: Settings = Settings { max_jobs: 2, retries: 3, backoff: SignedDuration::from_mins(1) };

struct World {
    queue: JobQueue,
    files: JobFiles,
    now: Timestamp,
    /// How long each run takes, in minutes, and how it ends.
    runs: (i64, Verdict),
    /// Of the files that are written from now on.
    writes: bool,
    /// The jobs whose runs make no progress and never end, and whether a server shows their lock.
    blocked: Vec<(String, bool)>,
}

impl World {
    fn at(time: &str, jobs: &[(&str, &str)]) -> World {
        let (queue, now) = (JobQueue::new(SETTINGS, Default::default(), b"key"), time.parse().unwrap());
        let mut world = World {
            queue,
            files: JobFiles::new(),
            now,
            runs: (1, Verdict::Identical),
            writes: false,
            blocked: Vec::new(),
        };
        jobs.iter().for_each(|(name, schedule)| world.write(name, name, schedule));
        world
    }

    fn write(&mut self, file: &str, name: &str, schedule: &str) {
        let webhook = Webhook::new("http://127.0.0.1/hook").ok();
        let definition = schedule.parse().map(|schedule| Definition {
            name: name.to_owned(),
            path: file.into(),
            file_hash: FileHash::of(format!("{schedule:?}{}", self.writes).as_bytes()),
            schedule: Some(schedule),
            targets: vec!["copy".to_owned()],
            writes: self.writes,
            is_settled: true,
            webhook: webhook.clone(),
            ..Definition::default()
        });
        let mistake = |error| Mistake { error, webhook: webhook.map(Box::new) };
        self.files.insert(file.into(), definition.map_err(mistake));
        self.queue.update(&self.files, self.now);
    }

    fn write_watch(&mut self, name: &str, edition: u64) {
        let definition = Definition {
            name: name.to_owned(),
            path: "watch".into(),
            file_hash: FileHash(edition),
            targets: vec!["copy".to_owned()],
            is_settled: true,
            is_watch: true,
            ..Definition::default()
        };
        self.files.insert("watch".into(), Ok(definition));
        self.queue.update(&self.files, self.now);
    }

    /// The starts and stops of watches in that many minutes. With `fails`, each dies as soon as it has started.
    fn watch(&mut self, minutes: i64, fails: bool) -> Vec<String> {
        let mut events = Vec::new();
        for _ in 0..minutes {
            let (now, time) = (self.now, self.now.strftime("%H:%M"));
            events
                .extend(self.queue.start_watches(now).iter().map(|(job, _)| format!("{} {time}", job.name)));
            for job in self.queue.jobs.values_mut().filter(|job| job.is_watching()) {
                if job.watchers["copy"].is_stopping {
                    events.push(job.finish_watch("copy", Ok(()), &SETTINGS, now));
                } else if fails {
                    job.finish_watch("copy", Err(Error::new("no route")), &SETTINGS, now);
                }
            }
            self.now += SignedDuration::from_mins(1);
        }
        events
    }

    /// The starts in that many minutes. One that goes on with a round has a `+`.
    fn pass(&mut self, minutes: i64) -> Vec<String> {
        let mut starts = Vec::new();
        for _ in 0..minutes {
            let (now, (length, verdict)) = (self.now, self.runs);
            let mut round = Round::new(now);
            round.targets.insert(
                "copy".into(),
                TargetOutcome { verdict, run: None, problem: None, missed_deadline: false, started: None },
            );
            for (name, job) in &mut self.queue.jobs {
                let Some(running) = &mut job.running else { continue };
                let blocked = self.blocked.iter().find(|(own, _)| own == name);
                let lock = blocked.filter(|(_, is_shown)| *is_shown).map(|_| "a lock".to_owned());
                let beats = if blocked.is_some() { 0 } else { now.as_second().unsigned_abs() };
                running.hear(Pulse { beats, lock }, now);
                let is_over = blocked.is_none() && now.duration_since(running.since).as_mins() >= length;
                if job.gives_way() {
                    job.finish(&Round::new(now).fail_unfinished(&["copy".into()], "stuck"), &SETTINGS, now);
                } else if is_over || job.is_cancelled() {
                    job.finish(&round, &SETTINGS, now);
                }
            }
            self.queue.tick(now);
            while let Some((job, began)) = self.queue.start_one(now) {
                starts.push(format!(
                    "{} {}{}",
                    job.name,
                    now.strftime("%H:%M"),
                    if began < now { "+" } else { "" }
                ));
            }
            self.now += SignedDuration::from_mins(1);
        }
        starts
    }

    fn restart_after(&mut self, minutes: i64) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.json");
        files::save(&path, &self.queue.states()).unwrap();
        self.now += SignedDuration::from_mins(minutes);
        self.queue = JobQueue::new(SETTINGS, files::load(&path).unwrap().unwrap(), b"key");
        self.queue.update(&self.files, self.now);
    }

    fn command(&mut self, command: JobCommand) -> Result<(), Error> {
        self.queue.command("a", command, None, self.now)
    }

    /// The standing in each of a job's alerts.
    fn told(&self, job: &str) -> Vec<&str> {
        self.queue.jobs[job].state.alerts.iter().filter_map(|alert| alert.body["standing"].as_str()).collect()
    }

    fn states(&self) -> Vec<JobState> {
        self.queue.statuses(self.now).iter().map(|job| job.state).collect()
    }
}

const MIDNIGHT: &str = "2026-01-01T00:00:00Z";

#[test]
fn a_nightly_job_runs_once_a_night_through_both_changes_of_the_clocks() {
    let starts = |from| World::at(from, &[("a", "30 2 * * * Europe/Berlin")]).pass(3 * 24 * 60);
    assert_eq!(starts("2026-03-28T00:00:00Z"), ["a 01:30", "a 01:30", "a 00:30"]);
    assert_eq!(starts("2026-10-24T00:00:00Z"), ["a 00:30", "a 00:30", "a 01:30"]);
}

#[test]
fn an_hourly_job_keeps_its_pace_through_both_changes_of_the_clocks() {
    for from in ["2026-03-28T23:00:00Z", "2026-10-24T23:00:00Z"] {
        let starts = World::at(from, &[("a", "15 * * * * Europe/Berlin")]).pass(4 * 60);
        assert_eq!(starts, ["a 23:15", "a 00:15", "a 01:15", "a 02:15"]);
    }
}

#[test]
fn a_slow_job_never_overlaps_itself() {
    let mut world = World::at(MIDNIGHT, &[("a", "*/10 * * * * UTC")]);
    world.runs.0 = 25;
    assert_eq!(world.pass(75), ["a 00:10", "a 00:40", "a 01:10"]);
    assert!(world.command(JobCommand::Run).is_err());
}

#[test]
fn jobs_beyond_the_limit_wait_their_turn() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 6m"), ("b", "every 6m"), ("c", "every 6m")]);
    world.runs.0 = 5;
    assert_eq!(world.pass(1), ["a 00:00", "b 00:00"]);
    assert_eq!(world.states(), [JobState::Running, JobState::Running, JobState::Queued]);
    assert_eq!(world.pass(10), ["c 00:05", "a 00:06", "b 00:10"]);
}

#[test]
fn a_failure_is_retried_ever_later_and_then_left_to_the_schedule() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 1h")]);
    world.runs.1 = Verdict::Failed;
    assert_eq!(world.pass(61), ["a 00:00", "a 00:02+", "a 00:05+", "a 00:10+", "a 01:00"]);
    world.runs.1 = Verdict::Different;
    assert!(world.pass(59).is_empty());
    assert_eq!(world.queue.statuses(world.now)[0].failures, 0);
}

#[test]
fn after_a_restart_an_interrupted_round_goes_on_and_missed_times_run_once() {
    let mut world = World::at(MIDNIGHT, &[("a", "0 * * * * UTC"), ("b", "30 * * * * UTC")]);
    assert_eq!(world.pass(61), ["b 00:30", "a 01:00"]);
    world.restart_after(309);
    assert_eq!(world.pass(51), ["a 06:10+", "b 06:10", "a 06:11", "b 06:30", "a 07:00"]);
}

#[test]
fn a_suspension_outlasts_a_restart_and_a_broken_file() {
    let mut world = World::at(MIDNIGHT, &[("a", "0 * * * * UTC")]);
    world.command(JobCommand::Suspend).unwrap();
    world.write("a", "a", "never");
    world.restart_after(10);
    world.restart_after(10);
    world.write("a", "a", "0 * * * * UTC");
    assert!(world.pass(120).is_empty() && world.command(JobCommand::Run).is_err());
    world.command(JobCommand::Unsuspend).unwrap();
    assert_eq!(world.pass(60), ["a 03:00"]);
}

#[test]
fn a_cancelled_round_is_neither_retried_nor_resumed_nor_announced() {
    let mut world = World::at(MIDNIGHT, &[("a", "0 12 * * * UTC")]);
    world.runs = (30, Verdict::Failed);
    assert!(world.command(JobCommand::Cancel).is_err());
    for restarts in [false, true] {
        world.command(JobCommand::Run).unwrap();
        assert_eq!(world.pass(5).len(), 1);
        world.command(JobCommand::Cancel).unwrap();
        restarts.then(|| world.restart_after(1));
        assert!(world.pass(60).is_empty() && world.queue.jobs["a"].state.alerts.is_empty());
    }
}

#[test]
fn edits_take_effect_and_a_broken_file_or_a_copy_stops_no_other() {
    let mut world = World::at(MIDNIGHT, &[("b", "10 * * * * UTC"), ("c", "20 * * * * UTC")]);
    world.write("a copy", "b", "5 * * * * UTC");
    world.write("c", "c", "soon");
    assert_eq!(world.states(), [JobState::Broken, JobState::Waiting, JobState::Broken]);
    assert_eq!(world.pass(30), ["b 00:10"]);
    world.write("b", "b", "45 * * * * UTC");
    assert_eq!(world.pass(60), ["b 00:45"]);
}

#[test]
fn only_a_change_of_verdict_is_announced() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 10m")]);
    for verdict in
        [Verdict::Identical, Verdict::Different, Verdict::Different, Verdict::Failed, Verdict::Identical]
    {
        world.runs.1 = verdict;
        world.pass(20);
        world.restart_after(0);
    }
    let alerts = world.queue.jobs["a"].state.alerts.iter();
    let told: Vec<_> =
        alerts.map(|alert| format!("{} {}", alert.body["previous"], alert.body["verdict"])).collect();
    assert_eq!(told, [r#""identical" "different""#, r#""different" "failed""#, r#""failed" "identical""#]);
}

#[test]
fn an_edit_ends_the_old_files_round_and_starts_no_repair() {
    for (minutes, writes, expected) in [(1, true, &[][..]), (2, true, &[]), (2, false, &["a 00:02"])] {
        let mut world = World::at(MIDNIGHT, &[("a", "0 12 * * * UTC")]);
        world.runs.1 = Verdict::Failed;
        world.command(JobCommand::Run).unwrap();
        world.pass(minutes);
        world.writes = writes;
        world.write("a", "a", "0 13 * * * UTC");
        assert_eq!(world.pass(if writes { 60 } else { 1 }), expected);
    }
}

#[test]
fn a_retry_does_not_lie_in_wait_through_a_suspension() {
    let mut world = World::at(MIDNIGHT, &[("a", "1 0 * * * UTC")]);
    world.runs.1 = Verdict::Failed;
    world.pass(3);
    world.command(JobCommand::Suspend).unwrap();
    world.pass(36 * 60);
    world.command(JobCommand::Unsuspend).unwrap();
    assert_eq!(world.pass(12 * 60), ["a 00:01"]);
}

#[test]
fn a_clock_that_is_put_back_neither_stops_a_job_nor_repeats_it() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 1h"), ("b", "0 * * * * UTC")]);
    world.pass(30);
    world.now -= SignedDuration::from_hours(24 * 365);
    assert_eq!(world.pass(91), ["b 01:00", "a 01:30", "b 02:00"]);
    world.now -= SignedDuration::from_secs(62);
    world.queue.tick(world.now);
    assert!(world.pass(10).is_empty());
}

#[test]
fn a_file_that_stays_broken_is_announced_and_its_times_are_not_made_up() {
    let mut world = World::at(MIDNIGHT, &[("a", "0 * * * * UTC")]);
    world.write("a", "a", "soon");
    world.pass(1);
    assert!(world.queue.jobs["a"].state.alerts.is_empty());
    world.pass(149);
    world.write("a", "a", "0 * * * * UTC");
    assert_eq!(world.pass(35), ["a 03:00"]);
    let told: Vec<_> =
        world.queue.jobs["a"].state.alerts.iter().map(|alert| &alert.body["verdict"]).collect();
    assert_eq!(told, ["failed", "identical"]);
}

#[test]
fn a_watch_takes_no_slot_and_needs_none() {
    let mut world = World::at(MIDNIGHT, &[("b", "every 1h"), ("c", "every 1h")]);
    world.runs.0 = 30;
    world.write_watch("a", 1);
    assert_eq!(world.watch(1, false), ["a 00:00"]);
    assert_eq!(world.pass(1), ["b 00:01", "c 00:01"]);
    world.write_watch("a", 2);
    assert_eq!(world.watch(2, false), ["stopped", "a 00:03"]);
    assert_eq!(world.states(), [JobState::Running; 3]);
}

#[test]
fn a_watch_that_dies_is_restarted_ever_later_and_without_end() {
    let mut world = World::at(MIDNIGHT, &[]);
    world.write_watch("a", 1);
    assert_eq!(world.watch(16, true), ["a 00:00", "a 00:01", "a 00:03", "a 00:07", "a 00:15"]);
    let status = &world.queue.statuses(world.now)[0];
    assert_eq!(
        (status.state, status.failures, status.problem.as_deref()),
        (JobState::Retrying, 5, Some("no route"))
    );
    world.command(JobCommand::Run).unwrap();
    assert_eq!(world.watch(2, true), ["a 00:16"]);
    world.write_watch("a", 2);
    assert_eq!(world.watch(2, true), ["a 00:18", "a 00:19"]);
    assert_eq!(world.watch(30, false), ["a 00:21"]);
    assert_eq!(world.watch(2, true), ["a 00:51"]);
}

#[test]
fn a_watch_outlives_a_mistake_in_its_file_but_not_a_suspension_or_its_name() {
    let mut world = World::at(MIDNIGHT, &[]);
    world.write_watch("a", 1);
    world.watch(1, false);
    assert!(world.command(JobCommand::Run).is_err() && world.command(JobCommand::Cancel).is_err());
    world.write("watch", "a", "soon");
    assert!(world.watch(9, false).is_empty());
    world.write_watch("a", 1);
    world.command(JobCommand::Suspend).unwrap();
    assert_eq!(world.watch(5, false), ["stopped"]);
    world.restart_after(0);
    assert!(world.watch(5, false).is_empty());
    world.command(JobCommand::Unsuspend).unwrap();
    assert_eq!(world.watch(1, false), ["a 00:20"]);
    world.write_watch("b", 2);
    assert_eq!(world.watch(3, false), ["stopped", "b 00:23"]);
}
