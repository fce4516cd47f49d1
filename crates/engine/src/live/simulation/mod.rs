//! The rechecker against a source and a replica that are being written, on one thread and a virtual clock.

mod connection;
mod hot_rows;
mod life;
mod log;
mod moves;
mod timing;
mod verdicts;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Database, Kind, RowBuf, Side, Sides};

use super::{Follower, Next, RecheckListener, RecheckResult, Rechecker, Suspect};
use crate::merge::compare_group;
use crate::plan::Plan;
use crate::scan::Reader;
use crate::throttle::Throttle;
use crate::{Clock, Context, Live, Request, Strategy};
use connection::Simulated;
use world::{Watch, World};

#[derive(Clone, Debug, PartialEq)]
enum Verdict {
    InFlight,
    Unsettled,
    /// The kind and columns of each persistent finding.
    Persistent(Vec<(Kind, Vec<usize>)>),
}

#[derive(Debug)]
struct Outcome {
    verdict: Verdict,
    found: Duration,
    /// When its last recheck began.
    judged: Duration,
}

/// When the scan reads each side's rows of a key. It never sees both at the same moment.
type Visit = (i64, Sides<Duration>);

#[derive(Default)]
struct Inbox(Mutex<Vec<(i64, Verdict)>>);

impl RecheckListener for Inbox {
    fn settled(&self, suspect: Suspect, settled: RecheckResult) {
        let key =
            suspect.lookup.spellings.source.iter().chain(&suspect.lookup.spellings.target).next().unwrap();
        let verdict = match settled {
            RecheckResult::InFlight => Verdict::InFlight,
            RecheckResult::Dropped => panic!("the table was halted"),
            RecheckResult::Wrong { judged, .. } => {
                assert!(!judged.is_empty(), "a suspect is wrong in no way");
                let persistent = judged.into_iter().filter(|judged| !judged.faults.is_empty());
                let findings: Vec<_> =
                    persistent.map(|one| (one.finding.kind, one.finding.columns)).collect();
                if findings.is_empty() { Verdict::Unsettled } else { Verdict::Persistent(findings) }
            }
        };
        self.0.lock().push((key.as_row().get(0).unwrap().as_i128().unwrap() as i64, verdict));
    }

    fn saw_lag(&self, _table: usize, _lag: Duration) {}
}

fn request(world: &World) -> Request {
    let setting = &world.setting;
    let has_beat = matches!(setting.watch, Watch::Heartbeat | Watch::OvertakingHeartbeat);
    let live = Live { fence_query: has_beat.then(|| "beat".to_owned()), ..setting.live.clone() };
    let strategy = Strategy { live: Some(live), batching: setting.batching, ..Strategy::default() };
    Request { strategy, ..Request::default() }
}

/// Scans, with the rechecks beside it, until every suspect has its verdict. Keys that the scan cleared have none.
fn simulate(world: &Arc<World>, mut visits: Vec<Visit>) -> BTreeMap<i64, Outcome> {
    let databases =
        Sides::from_fn(|side| Arc::new(Simulated { world: world.clone(), side }) as Arc<dyn Database>);
    let (context, request) = (Context::new(databases, world.clone(), Arc::default()), request(world));
    let (plan, strategy) = (Plan::make(&context, &request).unwrap(), &request.strategy);
    let (throttle, inbox) = (Throttle::new(strategy), Inbox::default());
    let readers = [Reader::new(&context, strategy, plan.tables().next().unwrap(), &throttle)];
    let mut rechecker =
        Rechecker::new(&context, strategy.live.as_ref().unwrap(), &strategy.temp_dir, &readers, &inbox, true);
    if world.setting.log.is_some() {
        let first = visits.iter().map(|(_, times)| times.source).min().unwrap_or_default();
        let versions = world.start_log(readers[0].plan, first);
        rechecker = rechecker.with_follower(Arc::new(Follower::new(&versions)));
    }

    let end = |(_, times): &Visit| times.source.max(times.target);
    visits.sort_by_key(|visit| std::cmp::Reverse(end(visit)));
    let (mut pending, mut outcomes) = (BTreeMap::new(), BTreeMap::new());
    loop {
        world.read_log();
        let now = world.clock.elapsed();
        while let Some(visit) = visits.pop_if(|visit| end(visit) <= now) {
            pending.extend(scan(world, &rechecker, &readers[0], visit).then_some((visit.0, end(&visit))));
        }
        let next = rechecker.step().unwrap();
        for (id, verdict) in inbox.0.lock().drain(..) {
            let found = pending.remove(&id).expect("a suspect is settled once");
            outcomes.insert(id, Outcome { verdict, found, judged: now });
        }
        let due = match next {
            Next::Again => continue,
            Next::WaitUntil(due) => Some(due),
            Next::Idle => None,
        };
        let Some(wake) = due.into_iter().chain(visits.last().map(end)).min() else { break };
        world.clock.advance(wake.saturating_sub(now));
    }
    assert!(pending.is_empty(), "suspects were forgotten: {pending:?}");
    outcomes
}

/// Returns whether the key became a suspect.
fn scan(world: &World, rechecker: &Rechecker<'_>, reader: &Reader<'_>, (id, times): Visit) -> bool {
    let rows: Sides<Vec<RowBuf>> = Sides::from_fn(|side| world.rows(side, id, times[side], false));
    let findings = compare_group(reader.plan, reader.strategy, rows.as_ref().map(Vec::as_slice)).unwrap();
    let Some(first) = findings.first() else { return false };
    let side = if rows.source.is_empty() { Side::Target } else { Side::Source };
    let key = reader.plan.key_of(side, rows[side][0].as_row());
    rechecker.suspect(0, &first.with_key(&key)).unwrap();
    true
}
