//! Finding out why no rows come: a lock, of which the user is told, or a long query.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rowproof_model::Side;

use super::Context;
use super::threads::ticking;
use super::timeout::NOTICEABLE;

/// Each check opens a connection, so the pause between checks doubles, up to this many times `NOTICEABLE`.
const LONGEST_PAUSE: u32 = 16;

impl Context {
    /// Runs `work`. Whenever it makes no progress for a while, asks the servers whether a lock is the cause.
    pub(crate) fn reporting_locks<T>(&self, work: impl FnOnce() -> T) -> T {
        let (mut steps, mut idle_ticks, mut is_told) = (self.progress.steps(), 0u32, false);
        let mut inquiry: Option<JoinHandle<bool>> = None;
        let look = || {
            let answered = inquiry.take_if(|asked| asked.is_finished());
            is_told |= answered.is_some_and(|asked| asked.join().unwrap_or(false));
            let before = std::mem::replace(&mut steps, self.progress.steps());
            if steps != before {
                (idle_ticks, is_told) = (0, false);
                return None::<()>;
            }
            idle_ticks = idle_ticks.saturating_add(1);
            let is_due = idle_ticks.is_power_of_two() || idle_ticks % LONGEST_PAUSE == 0;
            if is_due && inquiry.is_none() {
                inquiry = Some(self.inquire(is_told));
            }
            None
        };
        ticking(NOTICEABLE, look, work).0
    }

    /// Looks for a lock on a new thread, which returns whether it found one. Nothing joins it: the server may hang.
    fn inquire(&self, is_told: bool) -> JoinHandle<bool> {
        let leases = Side::BOTH.map(|side| (side, self.pools[side].leases()));
        let progress = Arc::clone(&self.progress);
        thread::spawn(move || {
            let notice = leases.iter().find_map(|(side, handles)| {
                let lock = handles.iter().find_map(|handle| handle.awaited_lock())?;
                progress.set_awaited_lock(format!("{lock}, in the {side}"));
                Some(format!("{side}: to read rows, waiting for {lock}"))
            });
            match &notice {
                Some(notice) if !is_told => tracing::info!("{notice}"),
                None if leases.iter().flat_map(|(_, handles)| handles).any(|handle| handle.is_at_work()) => {
                    progress.note_server_at_work();
                }
                _ => {}
            }
            notice.is_some()
        })
    }
}
