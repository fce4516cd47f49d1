//! Asks watches for proofs, as `rowproof prove` does. A proof goes on only while its request is held, so a thread holds
//! each until its run has ended. Everything else about a proof is read from the store.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowproof_model::{Error, Result};
use rowproof_store::{ProofRequest, State, Store, StoredRun};

const PAUSE: Duration = Duration::from_millis(20);
const HOLDING_PAUSE: Duration = Duration::from_millis(250);
/// A watch that is alive answers at once, long before its proof is complete.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const DOUBLE_CLICK: Duration = Duration::from_secs(2);
/// For each watch.
const MAX_UNDER_WAY: usize = 4;

#[derive(Default)]
pub struct Proofs(Mutex<Vec<Asked>>);

struct Asked {
    watch: String,
    proof: String,
    answered: Instant,
    holder: JoinHandle<()>,
}

/// Whether a proof that has only just begun will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// It will, since the click may be the second of two.
    Button,
    /// It will not, since a program may have stopped the writes a moment ago.
    Program,
}

impl Proofs {
    /// The id of the proof's run, which has begun.
    pub fn ask(&self, store: Store, watch: &StoredRun, asker: Asker) -> Result<String> {
        check_running(watch)?;
        let mut asked = self.0.lock();
        asked.retain(|it| !it.holder.is_finished() || it.answered.elapsed() < DOUBLE_CLICK);
        let own: Vec<_> = asked.iter().filter(|it| it.watch == watch.start.id).collect();
        if let Some(last) =
            own.last().filter(|it| asker == Asker::Button && it.answered.elapsed() < DOUBLE_CLICK)
        {
            return Ok(last.proof.clone());
        }
        if own.iter().filter(|it| !it.holder.is_finished()).count() >= MAX_UNDER_WAY {
            return Err(Error::new(format!("the watch is already working on {MAX_UNDER_WAY} proofs"))
                .with_help("wait for one of them: they are among the runs"));
        }
        let (request, proof) = begin(&store, watch)?;
        let id = proof.clone();
        let hold = move || {
            while store.find(Some(&id)).is_ok_and(|run| run.state == State::Running) {
                thread::sleep(HOLDING_PAUSE);
            }
            drop(request);
        };
        let holder = thread::Builder::new().spawn(hold);
        let holder = holder.map_err(|error| Error::new(format!("cannot wait for the proof: {error}")))?;
        asked.push(Asked {
            watch: watch.start.id.clone(),
            proof: proof.clone(),
            answered: Instant::now(),
            holder,
        });
        Ok(proof)
    }
}

fn begin(store: &Store, watch: &StoredRun) -> Result<(ProofRequest, String)> {
    let (request, sent) = (ProofRequest::send(store, watch, false)?, Instant::now());
    while sent.elapsed() < ANSWER_TIMEOUT {
        if let Some(proof) = request.answer()? {
            return Ok((request, proof));
        }
        check_running(&store.find(Some(&watch.start.id))?)?;
        thread::sleep(PAUSE);
    }
    Err(Error::new("the watch does not answer")
        .with_help("see whether its process is suspended, or restart its job"))
}

fn check_running(watch: &StoredRun) -> Result<()> {
    let why = match watch.state {
        _ if !watch.is_watch() => "this run is not a watch",
        State::Running => return Ok(()),
        State::Interrupted => "this watch was killed",
        State::Ended => "this watch has ended",
    };
    Err(Error::new(format!("{why}, and only a running watch can prove"))
        .with_help("ask the job's current watch, and start the job if it has none"))
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Command, Date, Mode, RunStart, Sides};
    use rowproof_store::{Inbox, Recorder, RunHeader};

    use super::*;

    #[test]
    fn a_second_click_joins_the_first_and_a_program_never_does() {
        let home = tempfile::tempdir().unwrap();
        let store = || Store::open(home.path()).unwrap();
        let started = Date { year: 2026, month: 3, day: 1 }.midnight();
        let start =
            RunStart { id: "w".into(), started, addresses: Sides::default(), mode: Mode::Rows, from: None };
        let header = RunHeader { command: Command::Watch, ..RunHeader::default() };
        let _running = Recorder::begin(store(), &start, &header, &(), 0).unwrap();
        let mut inbox = Inbox::of(home.path(), "w");
        thread::spawn(move || {
            let requests = std::iter::repeat_with(|| inbox.receive()).flatten();
            requests
                .zip(1..)
                .take(2)
                .for_each(|(request, number)| request.answer(Ok(number.to_string())).unwrap());
            // Dropping it would delete the last answer.
            std::mem::forget(inbox);
        });
        let (proofs, watch) = (Proofs::default(), store().find(None).unwrap());
        let asked = [(Asker::Button, store()), (Asker::Button, store()), (Asker::Program, store())];
        assert_eq!(asked.map(|(asker, store)| proofs.ask(store, &watch, asker).unwrap()), ["1", "1", "2"]);
    }
}
