//! A reader's two sessions: one that streams, and one for the questions that it asks meanwhile.

use std::sync::Arc;

use rowproof_model::{Cancel, Error, ErrorKind, Result};

use crate::client::{Client, Failure, Stream};
use crate::literal::string;
use crate::transaction::{FIXED_SETTINGS, query};

const STARTED: &str = "SELECT encode(timestamptz_send(pg_postmaster_start_time()), 'hex')";

/// Making a slot waits for other transactions, so no time limit may apply. Notices would only be passed over.
const STREAM_SETTINGS: [(&str, &str); 6] = [
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("transaction_timeout", "0"),
    ("idle_session_timeout", "0"),
    ("client_min_messages", "error"),
    // Long enough for any pause between two reads. A reader that hangs still loses its temporary slot in the end.
    ("wal_sender_timeout", "5min"),
];

pub const DIRECTLY: &str = "connect to the server itself, since most poolers cannot carry replication";

pub struct Sessions {
    pub stream: Stream,
    pub client: Client,
}

impl Sessions {
    pub fn beside(first: &mut Client) -> Result<Sessions> {
        let (mut stream, mut client) = (replication_session(first)?, first.another()?);
        stream.ask(&settings())?;
        let [started] = query(first, [STARTED])?;
        if query(&mut client, [STARTED])? != [started.clone()] || started != [stream.ask(STARTED)?] {
            return Err(Error::new("a second connection to the same address reached another server")
                .with_help("connect to the server itself, not through a balancer")
                .with_kind(ErrorKind::Disconnected));
        }
        Ok(Sessions { stream, client })
    }

    pub fn canceller(&self) -> Arc<dyn Cancel> {
        Arc::new(Both([self.stream.client().canceller(), self.client.canceller()]))
    }
}

pub fn replication_session(beside: &Client) -> Result<Stream> {
    let open = || -> Result<Stream, Failure> {
        let mut stream = Stream::beside(beside)?;
        // A pooler may ignore the request for replication, and give an ordinary session, which refuses this.
        stream.ask("IDENTIFY_SYSTEM")?;
        Ok(stream)
    };
    open().map_err(|failure| {
        let help = format!("check that this user may replicate, and {DIRECTLY}");
        Error::from(failure).context("cannot open a replication connection").with_help(help)
    })
}

/// The plugin spells values by the session's settings. Those that this server lacks, or fixes, are left alone.
fn settings() -> String {
    let row = |(name, value): &(&str, &str)| format!("({}, {})", string(name), string(value));
    let rows: Vec<String> = FIXED_SETTINGS.iter().chain(&STREAM_SETTINGS).map(row).collect();
    format!(
        "SELECT count(set_config(name, value, false)) FROM (VALUES {}) ours (name, value)
        JOIN pg_settings USING (name) WHERE context = 'user'",
        rows.join(", ")
    )
}

struct Both([Arc<dyn Cancel>; 2]);

impl Cancel for Both {
    fn cancel(&self) {
        self.0.iter().for_each(|session| session.cancel());
    }

    fn awaited_lock(&self) -> Option<String> {
        self.0.iter().find_map(|session| session.awaited_lock())
    }
}
