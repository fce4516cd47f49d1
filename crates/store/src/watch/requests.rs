//! How `prove` asks a running watch. Each request is a folder, which its sender keeps locked for as long as it waits.
//!
//! The answer is only the id of a new run, and the proof is then read from the store.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rowproof_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::private::{self, RunLock};
use crate::{Store, StoredRun};

/// Each watch has a folder of its own here, and each request one within that, with these files.
const FOLDER: &str = "requests";
const LOCK: &str = "lock";
const QUESTION: &str = "question";
const ANSWER: &str = "answer";

/// A watch refuses what a newer `prove` asks and it does not know, since its proof would cover less than was meant.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    structure: bool,
}

/// The sender's end. Dropping it withdraws the request, as the end of its process does.
pub struct ProofRequest {
    folder: PathBuf,
    lock: Option<RunLock>,
}

impl ProofRequest {
    pub fn send(store: &Store, watch: &StoredRun, structure: bool) -> Result<ProofRequest> {
        let inbox = store.home.join(FOLDER).join(&watch.start.id);
        let send = || {
            // A name that no request has had, so that no earlier answer can be taken for this one's.
            let folder = inbox.join(hex::encode(&private::random_secret()?[..16]));
            let request = ProofRequest { lock: RunLock::take(folder.join(LOCK))?, folder };
            write_whole(&request.folder.join(QUESTION), &Question { structure }).map(|()| request)
        };
        send().map_err(|error| unusable(&inbox, &error))
    }

    /// The id of the proof's run, once the watch has begun it.
    pub fn answer(&self) -> Result<Option<String>> {
        let answer = read::<Result<String>>(&self.folder.join(ANSWER));
        answer.map_err(|error| unusable(&self.folder, &error))?.transpose()
    }
}

impl Drop for ProofRequest {
    fn drop(&mut self) {
        self.lock = None;
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The watch's end.
pub struct Inbox {
    folder: PathBuf,
    seen: BTreeSet<OsString>,
}

pub struct ReceivedRequest {
    folder: PathBuf,
    pub structure: bool,
}

impl Inbox {
    pub fn of(home: &Path, watch: &str) -> Inbox {
        Inbox { folder: home.join(FOLDER).join(watch), seen: BTreeSet::new() }
    }

    /// The requests that are new since the last call. It deletes those of senders that were killed.
    pub fn receive(&mut self) -> Vec<ReceivedRequest> {
        // The first sender makes the folder.
        let Ok(entries) = fs::read_dir(&self.folder) else { return Vec::new() };
        let (mut received, mut waiting) = (Vec::new(), BTreeSet::new());
        // An answer to a request that was just withdrawn makes its folder again.
        let is_sent = |folder: PathBuf| [QUESTION, ANSWER].iter().any(|file| folder.join(file).exists());
        for entry in entries.flatten().filter(|entry| is_sent(entry.path())) {
            let request = ReceivedRequest { folder: entry.path(), structure: false };
            if request.is_withdrawn() {
                let _ = fs::remove_dir_all(&request.folder);
                continue;
            }
            waiting.insert(entry.file_name());
            if self.seen.contains(&entry.file_name()) {
                continue;
            }
            match read(&request.folder.join(QUESTION)) {
                Ok(Some(Question { structure })) => received.push(ReceivedRequest { structure, ..request }),
                Ok(None) => {}
                Err(_) => {
                    let error = Error::new("the watch cannot read the request");
                    let _ = request
                        .answer(Err(error.with_help("use the rowproof that runs the watch, as its user")));
                }
            }
        }
        self.seen = waiting;
        received
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl ReceivedRequest {
    /// Gives the id of the proof's run, which must be in the store by now, or the reason why there is none.
    pub fn answer(&self, answer: Result<String>) -> Result<()> {
        write_whole(&self.folder.join(ANSWER), &answer).map_err(|error| unusable(&self.folder, &error))
    }

    pub fn is_withdrawn(&self) -> bool {
        !RunLock::is_taken(&self.folder.join(LOCK))
    }
}

/// Deletes the requests to watches that were killed.
pub(super) fn prune(store: &Store) {
    for entry in fs::read_dir(store.home.join(FOLDER)).into_iter().flatten().flatten() {
        if !RunLock::is_taken(&store.lock_path(&entry.file_name().to_string_lossy())) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// The file has its name only once it is whole.
fn write_whole(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("partial");
    private::open_or_create(&draft)?.write_all(&serde_json::to_vec(value)?)?;
    fs::rename(draft, path)
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}

fn unusable(folder: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot pass a request for a proof through {}: {error}", folder.display()))
        .with_help("run prove as the user who runs the watch, and check the free space there")
}
