//! A watch: one full comparison, kept current from both sides' change logs.
//!
//! ```text
//! drain ──► marks ──► gate ──► judge ──► records ──► recheck ──► a WatchReporter
//! compare ────┘ ▲                                       │
//!               └───────────────────────────────────────┘
//! ```
//!
//! A *mark* says that a key must be read again. The *judge* reads marked keys on both sides, and keeps a *record* of
//! each that does not agree. Only the judge's own agreeing read removes a record. So once every mark up to some
//! position has been judged, the records hold every key that can differ there, and `prove` reads only those.
//!
//! Marks and records are in the `WatchState`. What the jobs know of them, and of each other, is on the `Board`.

mod board;
mod by_value;
mod catch_up;
mod check;
mod compare;
mod drain;
mod due;
mod follow;
mod gate;
mod judge;
mod listener;
mod marks;
mod planning;
mod prove;
mod reading;
mod recheck;
mod records;
mod restore;
mod status;
mod steps;
mod store;
mod suspects;
mod table;
mod turn;

use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Error, LogOptions, Mode, Result, Sides, WatchReporter, WatchState};

use crate::live::LoggedVersions;
use crate::throttle::Throttle;
use crate::{Context, Live, Request, Strategy};
use board::Board;
pub use check::plan_watch;

#[derive(Clone, Debug, Default)]
pub struct WatchOptions {
    pub logs: Sides<LogOptions>,
    /// How often tables that rest on the logs are compared in full all the same. By default that is daily where a
    /// server may keep writes out of its log, and otherwise never.
    pub sweep_every: Option<Duration>,
}

pub struct Watch<'a> {
    id: String,
    caller: &'a Context,
    /// Has a stop of its own, which follows the caller's.
    context: Context,
    /// The caller's, made to recheck differences and to outlast a table that fails.
    request: Request,
    live: Live,
    /// Whether the watch starts although some tables cannot be planned.
    keeps_going: bool,
    options: &'a WatchOptions,
    state: &'a dyn WatchState,
    throttle: Throttle,
    versions: LoggedVersions,
    board: Mutex<Board>,
    /// Why the watch cannot go on.
    fatal: Mutex<Option<Error>>,
}

impl<'a> Watch<'a> {
    /// `id` is the watch's own run. If `state` holds an earlier watch's, this one goes on from it where it can.
    pub fn new(
        id: &str,
        context: &'a Context,
        request: &'a Request,
        options: &'a WatchOptions,
        state: &'a dyn WatchState,
    ) -> Self {
        let (watched, live) = for_watching(request);
        Watch {
            id: id.to_owned(),
            caller: context,
            context: context.with_own_stop(),
            throttle: Throttle::new(&watched.strategy),
            request: watched,
            live,
            keeps_going: request.strategy.keep_going,
            options,
            state,
            versions: LoggedVersions::default(),
            board: Mutex::default(),
            fatal: Mutex::default(),
        }
    }

    /// Blocks until the context's stop is requested, or the watch cannot start or go on.
    pub fn run(&self, reporter: &mut dyn WatchReporter) -> Result<(), Vec<Error>> {
        let outcome = match self.begin(reporter) {
            Ok(steps) => {
                steps.run_on_threads();
                steps.end()
            }
            Err(_) if self.caller.stop.is_requested() => Ok(()),
            Err(errors) => Err(errors),
        };
        self.context.stop.request();
        outcome
    }

    fn now(&self) -> Duration {
        self.context.clock.elapsed()
    }

    /// For errors of the state and of the reporter, which end the watch.
    fn or_end<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            self.fatal.lock().get_or_insert_with(|| error.clone());
            self.context.stop.request();
        })
    }

    /// An error as plain text, which nothing can redact later.
    fn in_words(&self, error: &Error) -> String {
        let error = if self.request.strategy.redact { error.clone().redacted() } else { error.clone() };
        error.help().map_or_else(|| error.to_string(), |help| format!("{error} ({help})"))
    }
}

fn for_watching(request: &Request) -> (Request, Live) {
    let live = request.strategy.live.clone().unwrap_or_else(Live::for_watch);
    let strategy = Strategy { live: Some(live.clone()), keep_going: true, ..request.strategy.clone() };
    (Request { strategy, structure: false, ..request.clone() }, live)
}

fn check_request(Request { strategy, .. }: &Request) -> Result<()> {
    if !matches!(strategy.mode, Mode::Rows | Mode::Keys) {
        return Err(Error::new(format!(
            "a watch follows single rows, so it has no `{}` mode",
            strategy.mode
        ))
        .with_help("leave --mode out, or use --mode keys; `rowproof prove --structure` adds the structure"));
    }
    if strategy.max_differences.is_some() {
        return Err(Error::new("a watch must know every difference, so it cannot stop at --max-differences")
            .with_help("leave that option out"));
    }
    Ok(())
}
