//! A session on a thread of its own. A driver may ignore a cancel, so whoever waits for it must be able to give up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use adbc_core::CancelHandle;
use parking_lot::Mutex;
use rowproof_model::{Cancel, CancelFlag, Error, ErrorKind, Result};

use super::database::Adbc;
use super::session::Session;

const POLL: Duration = Duration::from_millis(25);
/// The longest wait for a query to be stopped, and for a session to log out.
const PATIENCE: Duration = Duration::from_secs(2);
/// DuckDB plans a query by recursion, on the thread that asks.
const STACK_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce(&mut Session) + Send>;

pub(crate) struct Worker {
    jobs: Sender<Job>,
    ended: Receiver<()>,
    is_lost: AtomicBool,
    pub canceller: Arc<Canceller>,
}

#[derive(Default)]
pub(crate) struct Canceller {
    pub flag: CancelFlag,
    /// Of the statement that is running.
    pub running: Arc<Mutex<Option<Arc<dyn CancelHandle>>>>,
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name("adbc".to_owned()).stack_size(STACK_BYTES).spawn(work);
    spawned.map(drop).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
}

fn failed() -> Error {
    Error::new("the ADBC driver failed").with_help("try another version of it")
}

impl Worker {
    pub fn open(database: &Adbc) -> Result<Worker> {
        let ((jobs, queue), (end, ended), (reply, login)) = (channel::<Job>(), channel(), channel());
        let (canceller, login_by) = (Arc::<Canceller>::default(), database.0.address.connect_timeout()?);
        let worker = Worker { jobs, ended, is_lost: AtomicBool::new(false), canceller: canceller.clone() };
        let database = database.clone();
        spawn(move || {
            match database.0.server.connect(|| Session::open(&database.0, canceller.clone())) {
                Ok(mut session) if reply.send(Ok(())).is_ok() => {
                    queue.iter().for_each(|job| job(&mut session))
                }
                outcome => drop(reply.send(outcome.map(drop))),
            }
            let _ = end.send(());
        })?;
        worker.wait(&login, Some(Instant::now() + login_by)).map_err(|error| match error.kind() {
            ErrorKind::Cancelled => Error::new("the login timed out")
                .with_kind(ErrorKind::Disconnected)
                .with_help("check that the server can be reached, or add connect_timeout=SECONDS"),
            _ => error,
        })?;
        Ok(worker)
    }

    pub fn start(&self, job: impl FnOnce(&mut Session) + Send + 'static) -> Result<()> {
        self.jobs.send(Box::new(job)).map_err(|_| failed())
    }

    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = channel();
        self.start(move |session| drop(reply.send(job(session))))?;
        self.wait(&answer, None)
    }

    /// At the `deadline`, the work is cancelled.
    pub fn wait<T>(&self, answers: &Receiver<Result<T>>, deadline: Option<Instant>) -> Result<T> {
        loop {
            let answer = answers.recv_timeout(POLL);
            // What a driver says after a cancel is not to be trusted: it may call a stream that it cut short whole.
            self.canceller.flag.check()?;
            match answer {
                Ok(answer) => {
                    let is_lost = answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Disconnected);
                    self.is_lost.fetch_or(is_lost, Ordering::SeqCst);
                    return answer;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    self.is_lost.store(true, Ordering::SeqCst);
                    return Err(failed());
                }
                Err(_) if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    self.canceller.cancel();
                    return Err(
                        Error::new("the query reached its time limit").with_kind(ErrorKind::Cancelled)
                    );
                }
                Err(_) => {}
            }
        }
    }

    pub fn is_usable(&self) -> bool {
        !self.canceller.flag.is_set() && !self.is_lost.load(Ordering::SeqCst)
    }
}

impl Drop for Worker {
    /// A driver may crash if the process ends while it is logging out.
    fn drop(&mut self) {
        self.jobs = channel().0;
        let _ = self.ended.recv_timeout(PATIENCE);
    }
}

impl Cancel for Canceller {
    fn cancel(&self) {
        if self.flag.is_set() {
            return;
        }
        self.flag.cancel();
        let (running, (done, finished), deadline) =
            (self.running.clone(), channel(), Instant::now() + PATIENCE);
        let stop = move || {
            let statement = || running.lock().clone().filter(|_| Instant::now() < deadline);
            // More than once, since the query may not have reached the server yet.
            while let Some(statement) = statement() {
                let _ = statement.try_cancel();
                thread::sleep(POLL);
            }
            let _ = done.send(());
        };
        // On a thread, since a driver's cancel waits for a server that may have gone silent.
        if spawn(stop).is_ok() {
            let _ = finished.recv_timeout(PATIENCE);
        }
    }

    /// ADBC has no way to ask.
    fn awaited_lock(&self) -> Option<String> {
        None
    }
}
