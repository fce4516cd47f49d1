//! Requests are made deep inside decoders, which know of no cancel, and which take a failed read for a damaged file.
//! So both are passed around them, by way of the thread.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rowproof_model::{CancelFlag, Error, Result};

/// They wait for a distant server, and use little processor time.
const MOST_THREADS: usize = 16;

struct Supervision {
    cancelled: Arc<CancelFlag>,
    failure: Option<Error>,
}

thread_local! {
    static CURRENT: RefCell<Option<Supervision>> = const { RefCell::new(None) };
}

/// Runs `work`, whose waits for a store end once it is `cancelled`. If one of its reads fails, that is the outcome,
/// whatever `work` made of it.
pub fn supervised<T>(cancelled: &Arc<CancelFlag>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = CURRENT.replace(Some(Supervision { cancelled: Arc::clone(cancelled), failure: None }));
    let outcome = work();
    CURRENT.replace(outer).and_then(|ended| ended.failure).map_or(outcome, Err)
}

/// As `supervised`, under the same cancel as the work around it. A failed read is only this work's outcome, so that
/// the caller can reword it.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    supervised(&cancel_flag(), work)
}

/// For long work that waits for no store.
pub fn check_cancelled() -> Result<()> {
    cancel_flag().check()
}

/// That of the work which this thread is doing.
pub(crate) fn cancel_flag() -> Arc<CancelFlag> {
    CURRENT.with_borrow(|current| current.as_ref().map(|it| Arc::clone(&it.cancelled))).unwrap_or_default()
}

/// Keeps `error` for `supervised`, and gives it the form that readers expect.
pub(crate) fn failed(error: Error) -> io::Error {
    CURRENT.with_borrow_mut(|current| {
        if let Some(current) = current {
            current.failure.get_or_insert_with(|| error.clone());
        }
    });
    io::Error::other(error)
}

/// What `work` gives for each item, in their order. If it `is_remote`, several are worked on at once. It stops at an
/// error.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    is_remote: bool,
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    if !is_remote || items.len() < 2 {
        return items.iter().map(work).collect();
    }
    let (cancelled, next, has_failed) = (cancel_flag(), AtomicUsize::new(0), AtomicBool::new(false));
    let share = || {
        let mut done = Vec::new();
        while !has_failed.load(Ordering::Relaxed) {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(at) else { break };
            let outcome = supervised(&cancelled, || work(item));
            has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            done.push((at, outcome));
        }
        done
    };
    let mut done = std::thread::scope(|scope| {
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, share).ok();
        let others: Vec<_> = (1..items.len().min(MOST_THREADS)).filter_map(start).collect();
        let mut done = share();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}
