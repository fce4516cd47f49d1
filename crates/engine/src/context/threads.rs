//! Running work on scoped threads. The calling thread always does a share of it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use rowproof_model::{ErrorKind, Result, Side, Sides};

#[cfg(test)]
thread_local! {
    /// Keeps the sides and the rechecks on one thread, so that a simulation's calls come in the same order every time.
    pub(crate) static IN_TURN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Only ever in a simulation.
pub(crate) fn is_in_turn() -> bool {
    #[cfg(test)]
    return IN_TURN.get();
    #[cfg(not(test))]
    false
}

/// Runs `work` for both sides at once.
pub(crate) fn both<T: Send>(work: impl Fn(Side) -> T + Sync) -> Sides<T> {
    if is_in_turn() {
        return Sides::from_fn(work);
    }
    thread::scope(|scope| {
        let target = scope.spawn(|| work(Side::Target));
        Sides { source: work(Side::Source), target: join(target) }
    })
}

/// Runs `work` for both sides at once. An error names its side.
pub(crate) fn try_both<T: Send>(work: impl Fn(Side) -> Result<T> + Sync) -> Result<Sides<T>> {
    match both(|side| work(side).map_err(|error| error.on(side))) {
        Sides { source: Ok(source), target: Ok(target) } => Ok(Sides { source, target }),
        // Report the side that failed, not the one that was stopped because of it.
        Sides { source: Err(stopped), target: Err(cause) } if stopped.kind() == ErrorKind::Interrupted => {
            Err(cause)
        }
        Sides { source: Err(error), .. } | Sides { target: Err(error), .. } => Err(error),
    }
}

/// Runs `work` on `count` threads, or on one if that is zero.
pub(crate) fn in_parallel<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|_| scope.spawn(&work)).collect();
        std::iter::once(work()).chain(others.into_iter().map(join)).collect()
    })
}

/// Runs `work`. Meanwhile another thread calls `tick` after every `pause`, until that returns a value.
pub fn ticking<T, U: Send>(
    pause: Duration,
    mut tick: impl FnMut() -> Option<U> + Send,
    work: impl FnOnce() -> T,
) -> (T, Option<U>) {
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let pauses = move || (ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)).then_some(());
        let ticker = scope.spawn(move || std::iter::from_fn(pauses).find_map(|()| tick()));
        let value = work();
        drop(working);
        (value, join(ticker))
    })
}

pub(crate) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
