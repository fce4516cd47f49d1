//! Ctrl-C, and the signal that a service manager stops a process with.

use std::sync::Arc;
use std::time::Duration;

#[cfg(not(unix))]
use ctrlc::set_handler;
use rowproof_engine::Stop;
use rowproof_model::{Error, Result};

use super::Status;
use super::screen::{set_bar, tell_errors};
use super::stderr_terminal::StderrTerminal;

/// How long a stopped run may take to wind down. A connection attempt cannot be cancelled.
const GRACE: Duration = Duration::from_secs(3);

pub fn stop_on_signal(stop: Arc<Stop>) -> Result<()> {
    on_signal(move || {
        stop.request();
        rowproof_connectors::agent::abandon_starts();
        end_after_grace();
    })
}

pub fn end_after_grace() {
    std::thread::sleep(GRACE);
    set_bar(None);
    if let Some(terminal) = StderrTerminal::open() {
        terminal.wipe();
    }
    tell_errors(&[Error::interrupted()]);
    std::process::exit(Status::Failed as i32);
}

pub fn on_signal(handler: impl FnMut() + Send + 'static) -> Result<()> {
    set_handler(handler).map_err(|error| Error::new(format!("cannot watch for Ctrl-C: {error}")))
}

/// As Ctrl-C would.
pub fn signal_self() {
    #[cfg(unix)]
    if signal_hook::low_level::raise(signal_hook::consts::SIGTERM).is_ok() {
        return;
    }
    std::process::exit(Status::Failed as i32);
}

/// SIGHUP is left alone, so that a run under `nohup` outlives its terminal.
#[cfg(unix)]
fn set_handler(handler: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::Builder::new().spawn(move || signals.forever().next().map(|_| handler())).map(drop)
}
