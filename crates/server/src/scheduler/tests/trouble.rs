//! Runs that are stuck, and files that are broken or change at a bad moment.

use super::*;
use crate::scheduler::stuck::MAX_STUCK;

const NOON: &str = "0 12 * * * UTC";

impl World {
    fn edit(&mut self, file: &str, change: impl FnOnce(&mut Definition)) {
        change(self.files.get_mut(std::path::Path::new(file)).unwrap().as_mut().unwrap());
        self.queue.update(&self.files, self.now);
    }
}

#[test]
fn stuck_runs_give_up_their_slots_and_are_announced_once() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 1h"), ("b", "every 1h"), ("c", "every 2m")]);
    world.blocked = vec![("a".into(), true), ("b".into(), false)];
    assert_eq!(world.pass(2), ["a 00:00", "b 00:00", "c 00:01"]);
    let stuck = Vec::from_iter(world.queue.statuses(world.now).iter().map(|job| job.stuck.is_some()));
    assert_eq!(stuck, [true, true, false]);
    assert_eq!([world.told("a"), world.told("b")], [vec!["stuck"], vec![]], "one slow query is no alarm");
    assert_eq!(world.pass(18).len(), 8);
    world.blocked.clear();
    world.pass(1);
    assert_eq!([world.told("a"), world.told("b")], [["stuck", "identical"]; 2]);
}

#[test]
fn a_job_that_allows_long_queries_is_given_the_time() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 1d")]);
    world.edit("a", |job| job.longest_wait = std::time::Duration::from_secs(3600));
    world.blocked = vec![("a".into(), false)];
    world.pass(60);
    assert!(world.queue.statuses(world.now)[0].stuck.is_none() && world.told("a").is_empty());
}

#[test]
fn stuck_runs_are_bounded_and_none_that_writes_is_stopped() {
    let mut world = World::at(MIDNIGHT, &[]);
    for number in 10..30 {
        let name = format!("job {number}");
        world.writes = number < 14;
        world.write(&name, &name, "every 1d");
        world.blocked.push((name, true));
    }
    world.pass(2);
    // What counts is the version that is running.
    world.writes = false;
    world.write("job 10", "job 10", NOON);
    world.write("quick", "quick", "every 1m");
    for _ in 0..3 {
        let mut starts = Vec::new();
        // On this clock, making room for one job takes two minutes, and about ten are waiting.
        for _ in 0..40 {
            starts.extend(world.pass(1));
            assert!(world.queue.running().count() <= SETTINGS.max_jobs + MAX_STUCK);
        }
        assert!(starts.iter().any(|start| start.starts_with("quick")), "{starts:?}");
    }
    let writers = world.queue.running().filter(|it| it.definition.writes);
    assert_eq!(writers.filter(|it| it.since.as_second() % 3600 < 120).count(), 4);
}

#[test]
fn a_job_that_was_stuck_lets_the_others_go_first() {
    let mut world = World::at(MIDNIGHT, &[("a", "every 1d"), ("b", NOON)]);
    world.blocked = vec![("a".into(), true)];
    world.pass(2);
    world.command(JobCommand::Cancel).unwrap();
    world.pass(1);
    world.command(JobCommand::Run).unwrap();
    world.queue.command("b", JobCommand::Run, None, world.now).unwrap();
    assert_eq!(world.pass(1), ["b 00:03", "a 00:03"]);
}

#[test]
fn a_file_that_is_broken_from_the_start_is_announced_once() {
    let mut world = World::at(MIDNIGHT, &[("a", "soon")]);
    world.pass(1);
    assert_eq!(world.told("a"), ["broken"]);
    world.restart_after(5);
    world.pass(5);
    world.write("a", "a", "every 1h");
    assert_eq!(world.pass(2), ["a 00:11"]);
    world.write("a", "a", "soon");
    assert!(world.command(JobCommand::Run).is_err());
    world.pass(2);
    assert_eq!(world.told("a"), ["broken", "identical", "broken"]);
}

#[test]
fn a_half_saved_file_is_not_run_however_long_it_stays_so() {
    let outline = |names: &str| Outline::new(names.split(' ').map(String::from).collect(), "");
    let mut world = World::at(MIDNIGHT, &[("a", "every 10m")]);
    world.edit("a", |job| (job.outline, job.is_settled) = (outline("source name where"), false));
    assert!(world.pass(1).is_empty());
    world.edit("a", |job| job.is_settled = true);
    assert_eq!(world.pass(2), ["a 00:01"]);
    world.edit("a", |job| (job.outline, job.name) = (outline("source"), "unnamed".into()));
    assert!(world.pass(60).is_empty());
    world.restart_after(1);
    assert!(world.pass(60).is_empty() && world.queue.whole_file("a").is_err());
    assert_eq!((world.states(), world.told("a")), (vec![JobState::Broken], vec!["broken"]));
}

#[test]
fn a_request_holds_only_for_the_version_that_it_was_made_for() {
    let mut world = World::at(MIDNIGHT, &[("a", NOON), ("b", "every 1d"), ("c", "every 1d")]);
    let shown = world.queue.statuses(world.now)[0].version.clone();
    world.runs.0 = 5;
    world.pass(1);
    world.queue.command("a", JobCommand::Run, Some(&shown), world.now).unwrap();
    world.writes = true;
    world.write("a", "a", NOON);
    assert!(world.queue.command("a", JobCommand::Run, Some(&shown), world.now).is_err());
    assert!(world.pass(60).is_empty());
}

#[test]
fn a_shorter_file_that_replaces_the_old_one_is_trusted_unless_it_writes() {
    let outline = |names: &str, second| {
        let mut outline = Outline::new(names.split(' ').map(String::from).collect(), "");
        outline.created = Some(std::time::UNIX_EPOCH + std::time::Duration::from_secs(second));
        outline
    };
    for (writes, created, is_broken) in [(false, 2, false), (false, 1, true), (true, 2, true)] {
        let mut world = World::at(MIDNIGHT, &[("a", NOON)]);
        world.edit("a", |job| (job.outline, job.writes) = (outline("source where", 1), writes));
        world.edit("a", |job| job.outline = outline("source", created));
        assert_eq!(world.states() == [JobState::Broken], is_broken, "{writes} {created}");
    }
}

#[test]
fn a_write_does_not_go_on_if_a_restart_has_changed_its_target() {
    for (target, starts) in [("", 1), ("another", 0)] {
        let mut world = World::at(MIDNIGHT, &[("a", NOON)]);
        world
            .edit("a", |job| (job.writes, job.checks) = (true, [("copy".into(), Default::default())].into()));
        world.command(JobCommand::Run).unwrap();
        let job = world.files.values_mut().next().unwrap().as_mut().unwrap();
        job.checks.get_mut("copy").unwrap().question.whole = target.into();
        world.restart_after(1);
        assert_eq!(world.pass(5).len(), starts);
    }
}

#[test]
fn a_watch_whose_file_is_mended_gets_its_all_clear() {
    use crate::scheduler::watch_alert::Sighting;
    let mut world = World::at(MIDNIGHT, &[("a", NOON)]);
    world.edit("a", |job| job.is_watch = true);
    let sound = world.files.clone();
    world.write("a", "a", "soon");
    world.pass(2);
    world.queue.update(&sound, world.now);
    let seen =
        Sighting { state: crate::watch::WatchState::Identical, run: None, open: 0, proven_as_of: None };
    world.queue.jobs.get_mut("a").unwrap().queue_watch_alert(&[("copy".into(), seen)].into(), world.now);
    assert_eq!(world.told("a"), ["broken", "identical"]);
}
