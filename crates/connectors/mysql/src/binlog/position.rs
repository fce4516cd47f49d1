//! Places in a binary log, and where the log ends.

use std::time::SystemTime;

use rowproof_model::{Error, LogPosition, Result};
use rowproof_sql::{hex, topology};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::error::{PRIVILEGE_NEEDED, malformed};
use crate::query::{Record, attempt};

/// SHOW BINLOG EVENTS found no event at the offset, or no such file.
const NO_EVENT: u16 = 1220;

/// A reset log uses its files' names again, so a place also holds what tells its file from a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: u64,
    pub offset: u64,
    /// When the file was begun, in seconds. Only a reader knows it.
    pub begun: u32,
    /// The offset and the number of the last XID event that was read in this file.
    pub last_xid: Option<(u64, u64)>,
    /// When it was found to be visible, by this machine's clock.
    pub seen: Option<SystemTime>,
}

impl Place {
    /// From a name such as `binlog.000042`.
    pub fn parse(name: &str, offset: u64) -> Option<Place> {
        Some(Place { file: name.rsplit_once('.')?.1.parse().ok()?, offset, ..Place::default() })
    }

    pub fn seen_now(self) -> Place {
        Place { seen: Some(SystemTime::now()), ..self }
    }

    pub fn order(&self) -> u128 {
        u128::from(self.file) << 64 | u128::from(self.offset)
    }
}

/// One server's series of files.
#[derive(Default)]
pub struct Log {
    pub history: String,
    stem: String,
}

impl Log {
    /// The log, and its end.
    pub fn find(connection: &mut MySqlConnection) -> Result<(Log, Place)> {
        let unreadable = |error: Error| error.with_help("see what `rowproof plan --watch` says is lacking");
        let status = match attempt(&mut connection.wire, connection.facts.log_status())? {
            Err(refusal) if refusal.code == PRIVILEGE_NEEDED => return Err(unreadable(refusal.into())),
            answer => {
                answer?.pop().ok_or_else(|| unreadable(Error::new("the server keeps no binary log")))?
            }
        };
        Log::of(connection, &status)
    }

    /// From the answer to `Facts::log_status`.
    pub fn of(connection: &MySqlConnection, status: &Record) -> Result<(Log, Place)> {
        let end = status.number(1).and_then(|offset| Place::parse(status.text(0), offset));
        let stem = status.text(0).rsplit_once('.').map_or("", |(stem, _)| stem).to_owned();
        let history = fingerprint([&connection.facts.instance, &stem]);
        Ok((Log { history, stem }, end.ok_or_else(|| malformed("a position"))?))
    }

    pub fn file_name(&self, place: &Place) -> String {
        format!("{}.{:06}", self.stem, place.file)
    }

    pub fn position(&self, place: &Place) -> Result<LogPosition> {
        Ok(LogPosition {
            history: self.history.clone(),
            order: place.order(),
            shown: format!("binary log {}:{}", self.file_name(place), place.offset),
            native: topology::native(place)?,
        })
    }

    /// Whether the server's file of that name still holds the last commit that was read from it.
    pub fn still_holds(&self, connection: &mut MySqlConnection, place: &Place) -> Result<bool> {
        let Some((offset, xid)) = place.last_xid else { return Ok(true) };
        let show = format!("SHOW BINLOG EVENTS IN {} FROM {offset} LIMIT 1", quoted(&self.file_name(place)));
        match attempt(&mut connection.wire, &show)? {
            Err(refusal) if refusal.code == NO_EVENT => Ok(false),
            answer => Ok(answer?.iter().any(|event| event.last().contains(&format!("xid={xid} ")))),
        }
    }
}

pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut hash = Sha1::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hex(&hash.finalize()[..12])
}
