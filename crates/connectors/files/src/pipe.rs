//! Pipes. A run reads a file several times and a pipe can be read once, so its bytes are first copied to a file. That
//! file has no name, and the system removes it when the process ends in any way.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rowproof_model::{Error, Result};
use rowproof_objects::Location;

const STANDARD_INPUT: &str = "-";
/// Where shells put `<(…)`.
const DESCRIPTORS: [&str; 2] = ["/dev/fd/", "/proc/self/fd/"];

/// The identities of the pipes that this process has in use. Two readers of one would each get some of its bytes.
static CLAIMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) struct Pipe {
    pub copy: Location,
    _claim: Claim,
}

struct Claim(String);

/// Whether `address` can be read only once, or only by this process.
pub fn is_pipe(address: &str) -> bool {
    let is_descriptor =
        |folder: &&str| address.strip_prefix(folder).is_some_and(|rest| rest.parse::<u32>().is_ok());
    is_standard_input(address) || DESCRIPTORS.iter().any(is_descriptor) || is_fifo(Path::new(address))
}

pub(super) fn is_standard_input(address: &str) -> bool {
    [STANDARD_INPUT, "/dev/stdin"].contains(&address)
}

impl Pipe {
    /// Waits until the pipe's writer has closed it.
    pub fn read(address: &str) -> Result<Pipe> {
        let (shown, name) = match address {
            _ if is_standard_input(address) => ("standard input", "stdin".into()),
            _ if DESCRIPTORS.iter().any(|folder| address.starts_with(folder)) => (address, "pipe".into()),
            _ => (address, Path::new(address).file_name().unwrap_or_default().to_string_lossy()),
        };
        let claim = Claim::of(address).ok_or_else(|| {
            Error::new(format!("{shown} is given twice, and a pipe can be read only once"))
                .with_help("give each side a pipe of its own, as in <(COMMAND), or a file")
        })?;
        let failed = |error: io::Error| {
            Error::new(format!("cannot copy {shown} to a temporary file: {error}"))
                .with_help("check that the pipe is open, and that TMPDIR is a folder with enough room")
        };
        let mut input: Box<dyn Read> = match is_standard_input(address) {
            true if io::stdin().is_terminal() => {
                return Err(Error::new("standard input is a terminal")
                    .with_help("pipe the rows in, as in `COMMAND | rowproof compare - TARGET TABLE`"));
            }
            true => Box::new(io::stdin().lock()),
            false => Box::new(File::open(address).map_err(failed)?),
        };
        let mut file = tempfile::tempfile().map_err(failed)?;
        if io::copy(&mut input, &mut file).map_err(failed)? == 0 {
            return Err(Error::new(format!("{shown} is empty: nothing came through the pipe"))
                .with_help("check the command that writes to it, which may have failed"));
        }
        Ok(Pipe { copy: Location::of_open_file(file, shown, &name), _claim: claim })
    }
}

impl Claim {
    fn of(address: &str) -> Option<Claim> {
        let path = if address == STANDARD_INPUT { "/dev/stdin" } else { address };
        let identity = identity(Path::new(path)).unwrap_or_else(|| path.to_owned());
        CLAIMED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(identity.clone())
            .then(|| Claim(identity))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}

#[cfg(unix)]
fn is_fifo(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

#[cfg(unix)]
fn identity(path: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|found| format!("{}/{}", found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn is_fifo(_path: &Path) -> bool {
    false
}

#[cfg(not(unix))]
fn identity(_path: &Path) -> Option<String> {
    None
}
