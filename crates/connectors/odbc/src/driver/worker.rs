//! A session on a thread of its own. A call into a driver cannot be interrupted, so it is made there, and whoever
//! waits for it can give up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rowproof_model::{Cancel, Error, ErrorKind, Result};

use super::Odbc;
use super::profile::fill;
use super::session::Session;

const POLL: Duration = Duration::from_millis(25);
/// The longest wait for a query to be stopped, and for a session to log out.
const PATIENCE: Duration = Duration::from_secs(2);
/// Drivers keep large buffers on the stack.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce(&Session) + Send>;

pub(super) struct Worker {
    jobs: Sender<Job>,
    ended: Receiver<()>,
    pub canceller: Arc<Canceller>,
}

pub(super) struct Canceller {
    database: Odbc,
    is_cancelled: AtomicBool,
    is_lost: AtomicBool,
    is_busy: Arc<AtomicBool>,
    /// The server's instance, and the statement with which another session there stops this one's query.
    stop: OnceLock<(String, String)>,
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name("odbc".to_owned()).stack_size(STACK_BYTES).spawn(work);
    spawned.map(drop).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
}

fn lost(what: &str) -> Error {
    Error::new(what)
        .with_kind(ErrorKind::Disconnected)
        .with_help("check that the server is up and can be reached")
}

impl Worker {
    pub fn open(database: &Odbc) -> Result<Worker> {
        let ((jobs, queue), (end, ended), (reply, login)) = (channel::<Job>(), channel(), channel());
        let (is_cancelled, is_lost, is_busy, stop) = Default::default();
        let canceller =
            Arc::new(Canceller { database: database.clone(), is_cancelled, is_lost, is_busy, stop });
        let worker = Worker { jobs, ended, canceller: canceller.clone() };
        spawn(move || {
            match canceller.log_in() {
                Ok(session) if reply.send(Ok(())).is_ok() => canceller.serve(&session, queue),
                outcome => drop(reply.send(outcome.map(drop))),
            }
            let _ = end.send(());
        })?;
        worker.wait(&login, Some(Instant::now() + database.0.attributes.login_timeout()?))?;
        Ok(worker)
    }

    pub fn start(&self, job: impl FnOnce(&Session) + Send + 'static) -> Result<()> {
        self.jobs.send(Box::new(job)).map_err(|_| lost("the connection is closed"))
    }

    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = channel();
        self.start(move |session| drop(reply.send(job(session))))?;
        self.wait(&answer, None)
    }

    /// Only a login has a `deadline`.
    pub fn wait<T>(&self, answers: &Receiver<Result<T>>, deadline: Option<Instant>) -> Result<T> {
        let answer = loop {
            match answers.recv_timeout(POLL) {
                _ if self.canceller.is_cancelled.load(Ordering::SeqCst) => break Err(Error::interrupted()),
                Ok(answer) => break answer,
                Err(RecvTimeoutError::Disconnected) => break Err(lost("the ODBC driver failed")),
                Err(_) if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    self.canceller.is_busy.store(true, Ordering::SeqCst);
                    break Err(lost("the login timed out")
                        .with_help("check that the server can be reached, or add LoginTimeout=SECONDS"));
                }
                Err(_) => {}
            }
        };
        answer.inspect_err(|error| {
            self.canceller.is_lost.fetch_or(error.kind() == ErrorKind::Disconnected, Ordering::SeqCst);
        })
    }

    pub fn is_usable(&self) -> bool {
        !self.canceller.is_cancelled.load(Ordering::SeqCst) && !self.canceller.is_lost.load(Ordering::SeqCst)
    }
}

impl Drop for Worker {
    /// A driver may crash if the process ends while it is logging out.
    fn drop(&mut self) {
        self.jobs = channel().0;
        let is_stuck = !self.is_usable() && self.canceller.is_busy.load(Ordering::SeqCst);
        let _ = self.ended.recv_timeout(if is_stuck { 4 * POLL } else { PATIENCE });
    }
}

impl Canceller {
    fn log_in(&self) -> Result<Session> {
        let session = self.database.0.server.connect(|| {
            let session = Session::open(&self.database)?;
            session.describe_server().map(|instance| (session, instance))
        })?;
        session.extras.read_only.map_or(Ok(()), |statement| session.execute(statement))?;
        if let Some((own_number, template)) = session.extras.cancel
            && let Some((instance, number)) = session.instance()?.zip(session.value(own_number)?)
        {
            self.stop.get_or_init(|| (instance, fill(template, &[("", &number)])));
        }
        Ok(session)
    }

    fn serve(&self, session: &Session, queue: Receiver<Job>) {
        for job in queue {
            self.is_busy.store(true, Ordering::SeqCst);
            if !self.is_cancelled.load(Ordering::SeqCst) {
                job(session);
            }
            self.is_busy.store(false, Ordering::SeqCst);
        }
        // Some drivers commit when they log out.
        let _ = session.connection.rollback();
    }
}

impl Cancel for Canceller {
    /// Where the engine has no statement for it, the query runs on until it gives a row or the process ends.
    fn cancel(&self) {
        let is_first = !self.is_cancelled.swap(true, Ordering::SeqCst);
        let Some((instance, statement)) = self.stop.get().filter(|_| is_first).cloned() else { return };
        let (database, is_busy, (done, finished)) = (self.database.clone(), self.is_busy.clone(), channel());
        let deadline = Instant::now() + PATIENCE;
        let runs_on = move || {
            thread::sleep(POLL);
            is_busy.load(Ordering::SeqCst) && Instant::now() < deadline
        };
        let stop = move || {
            let Some(session) = runs_on().then(|| Session::open(&database)).transpose()? else {
                return Ok(());
            };
            // A balancer may have led to another server, where the number is someone else's.
            if session.instance()? == Some(instance) {
                // More than once, since the query may not have arrived yet.
                while session.execute(&statement).is_ok() && runs_on() {}
            }
            Ok::<_, Error>(())
        };
        if spawn(move || drop(done.send(stop()))).is_ok() {
            let _ = finished.recv_timeout(PATIENCE);
        }
    }

    /// ODBC has no way to ask.
    fn awaited_lock(&self) -> Option<String> {
        None
    }
}
