//! The threads that make requests, and how the others wait for them.

use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use rowproof_model::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::guard::set_guarded;
use crate::supervision::cancel_flag;

/// They only decrypt and copy.
const MOST_THREADS: usize = 4;
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Started at the first call, so that a run without objects has no such threads.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        // A Delta log is decoded on them too, and a task's panic reaches whoever waits for it as an error.
        let guard = || _ = set_guarded(true);
        Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("objects")
            .on_thread_start(guard)
            .enable_all()
            .build()
    };
    let started = RUNTIME.get_or_init(start).as_ref();
    started.map_err(|error| Error::new(format!("cannot start the threads that read objects: {error}")))
}

/// Blocks until `future` is done, or until this thread's `supervised` work is cancelled.
pub fn wait_for<F: Future>(future: F) -> Result<F::Output> {
    let (_entered, cancelled) = (runtime()?.enter(), cancel_flag());
    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        cancelled.check()?;
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return Ok(output),
            Poll::Pending => thread::park_timeout(CANCEL_POLL),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Work on the runtime, which stops when this is dropped.
pub(super) struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub(super) fn start(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        Ok(Task(runtime()?.spawn(work)))
    }

    pub(super) fn run(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        wait_for(Task::start(work)?)?
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let broken = |_| Err(Error::new("the store's client broke down").with_help("check its settings"));
        Pin::new(&mut self.0).poll(context).map(|joined| joined.unwrap_or_else(broken))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
