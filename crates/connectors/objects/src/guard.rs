//! The crates that decode a format trust a file in places. Here their panics are caught.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// `None` if `work` panics, which prints nothing.
pub fn caught<T>(work: impl FnOnce() -> T) -> Option<T> {
    let was_guarded = set_guarded(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    set_guarded(was_guarded);
    outcome.ok()
}

/// Says whether this thread's panics become errors, and so are not to be printed. Returns what held before.
pub(crate) fn set_guarded(is_guarded: bool) -> bool {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
    IS_GUARDED.replace(is_guarded)
}
