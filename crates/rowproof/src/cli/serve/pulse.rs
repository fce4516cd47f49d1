//! Tells the server whether a round's worker is getting anywhere. It needs no store, so it works under `no_store` too.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rowproof_engine::Progress;
use rowproof_server::Pulse;

const PAUSE: Duration = Duration::from_millis(500);

/// Follows the last run whose progress it was sent, until the sender is dropped. `record` is the round's file.
pub fn start(record: &Path) -> Sender<Arc<Progress>> {
    let ((sender, runs), record) = (mpsc::channel(), record.to_owned());
    std::thread::spawn(move || {
        let (mut progress, mut signs, mut pulse) = (Arc::<Progress>::default(), 0, Pulse::default());
        loop {
            let is_new = match runs.recv_timeout(PAUSE) {
                Ok(next) => {
                    progress = next;
                    true
                }
                Err(RecvTimeoutError::Timeout) => false,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let (lock, before) =
                (progress.awaited_lock(), std::mem::replace(&mut signs, progress.signs_of_life()));
            let is_alive = is_new || signs != before || (lock.is_none() && progress.is_pausing());
            let fresh = Pulse { beats: pulse.beats + u64::from(is_alive), lock };
            if fresh != pulse {
                fresh.save(&record);
                pulse = fresh;
            }
        }
    });
    sender
}
