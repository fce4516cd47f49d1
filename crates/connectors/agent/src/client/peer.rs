//! A running agent, and what to tell the user when it fails.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rowproof_model::{Error, ErrorKind, Result, Via};

use super::child::{Child, Pipes};
use crate::greeting::{self, AGENT, CLIENT, Unheard, Wait};
use crate::line::{Fault, Line};
use crate::lock;

/// A start may include a person typing a password, and so gets this many times the timeout.
const STARTING: u32 = 4;
/// How long a command has to exit once its pipes are closed. An agent cancels its queries in that time.
const EXITING: Duration = Duration::from_secs(2);
/// How long one that has had the same Ctrl-C has to put the terminal back, after its prompt for a password.
const TIDYING: Duration = Duration::from_millis(200);
const NOT_FOUND: i32 = 127;

const BY_HAND: &str = "run the command by hand: it must start `rowproof agent`, and pass standard input on";
const ONLY_THE_AGENT: &str = "nothing but the agent may write to standard output: silence the login scripts on \
                              that host, or have them write to standard error";

pub struct Peer {
    pub(crate) line: Arc<Line>,
    /// Absent where the agent is a thread of a test.
    child: Mutex<Option<Child>>,
    failure: OnceLock<Error>,
}

impl Peer {
    pub(super) fn start(via: &Via, timeout: Duration) -> Result<Peer> {
        let wait = Wait::from_now(timeout * STARTING);
        let (child, pipes) = Child::spawn(via).map_err(|error| {
            Error::new(format!("cannot run the agent's command: {error}")).with_help("it is run by `sh`")
        })?;
        Peer::greet(pipes, Some(child), timeout, wait)
    }

    pub fn over(pipes: Pipes, timeout: Duration) -> Result<Peer> {
        Peer::greet(pipes, None, timeout, Wait::from_now(timeout * STARTING))
    }

    fn greet(
        (input, mut output): Pipes,
        mut child: Option<Child>,
        timeout: Duration,
        wait: Wait,
    ) -> Result<Peer> {
        let heard = greeting::hear(input, AGENT, wait).and_then(|(input, _)| {
            greeting::say(&mut output, CLIENT, Some(timeout)).map(|()| input).map_err(|_| Unheard::Ended)
        });
        let why = match heard {
            Ok(input) => {
                let line = Line::start(input, output, timeout, None);
                return Ok(Peer { line, child: Mutex::new(child), failure: OnceLock::new() });
            }
            Err(why) => why,
        };
        drop(output);
        Err(unstarted(why, child.as_mut(), timeout * STARTING))
    }

    /// For a channel's fault, which may be the whole line's.
    pub(super) fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Cancelled => Error::interrupted(),
            Fault::Closed => Error::new("the agent ended this connection")
                .with_help("check its host's memory and limits, and that both hosts have the same build"),
            Fault::TooLarge => Error::new("a row or a batch is too large for the agent, at over 1.5 GiB")
                .with_help("leave out the largest column")
                .or_smaller_batches(),
            Fault::Ended | Fault::Silent(_) | Fault::Garbled => {
                self.line.fail(fault);
                self.failure.get_or_init(|| lost(fault, lock(&self.child).as_mut())).clone()
            }
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let is_hung = matches!(self.line.fault(), Some(Fault::Silent(_)));
        self.line.fail(Fault::Ended);
        if let Some(child) = lock(&self.child).as_mut() {
            child.end(if is_hung { Duration::ZERO } else { EXITING });
        }
    }
}

/// Ends the command. Returns its exit code, and the words that follow an error's own.
fn post_mortem(child: Option<&mut Child>, timeout: Duration) -> (Option<i32>, String) {
    let Some(child) = child else { return (None, String::new()) };
    let (status, words) = (child.end(timeout), child.last_words());
    let ending = status.map(|status| format!(" ({status})")).unwrap_or_default();
    let said = if words.is_empty() { words } else { format!("; its command said: {words}") };
    (status.and_then(|status| status.code()), ending + &said)
}

fn unstarted(why: Unheard, child: Option<&mut Child>, waited: Duration) -> Error {
    let printed = |text: &str| child.as_ref().map_or(text.to_owned(), |child| child.hidden(text));
    let (message, help) = match &why {
        Unheard::Interrupted => {
            let _ = child.and_then(|child| child.end(TIDYING));
            return Error::interrupted();
        }
        Unheard::Ended => ("the agent did not start".to_owned(), BY_HAND),
        Unheard::Late => (
            format!("the agent did not answer within {waited:?}"),
            "run the command by hand, to see what it waits for; ROWPROOF_AGENT_TIMEOUT allows more time",
        ),
        Unheard::Other(text) => (
            format!("the command printed {:?} in place of the agent's greeting", printed(text)),
            ONLY_THE_AGENT,
        ),
        Unheard::Terminal => {
            ("the agent's output passes through a terminal".to_owned(), "leave -t out of the command")
        }
        Unheard::Version(theirs) => (
            format!("the agent is {}, and this is {}", theirs.escape_debug(), greeting::own_version()),
            "install the same version on both hosts",
        ),
    };
    let (code, ending) =
        post_mortem(child, if matches!(why, Unheard::Ended) { EXITING } else { Duration::ZERO });
    match why {
        Unheard::Ended if code == Some(NOT_FOUND) => Error::new(message + &ending)
            .with_help("a program was not found: install rowproof on that host, or give its whole path"),
        Unheard::Ended | Unheard::Late => {
            Error::new(message + &ending).with_kind(ErrorKind::Disconnected).with_help(help)
        }
        Unheard::Other(_) => Error::new(message + &ending).with_help(help),
        Unheard::Terminal | Unheard::Version(_) | Unheard::Interrupted => Error::new(message).with_help(help),
    }
}

fn lost(fault: Fault, child: Option<&mut Child>) -> Error {
    let (_, ending) = post_mortem(child, if fault == Fault::Ended { EXITING } else { Duration::ZERO });
    match fault {
        Fault::Silent(time) => Error::new(format!("the agent has sent nothing for {time:?}{ending}"))
            .with_kind(ErrorKind::Disconnected)
            .with_help("check the network and the agent's host; ROWPROOF_AGENT_TIMEOUT allows more time"),
        Fault::Ended => Error::new(format!("the agent ended unexpectedly{ending}"))
            .with_kind(ErrorKind::Disconnected)
            .with_help("check the network, and the memory and logs of the agent's host"),
        _ => Error::new(format!("the agent sent something other than rowproof's protocol{ending}"))
            .with_help(ONLY_THE_AGENT),
    }
}
