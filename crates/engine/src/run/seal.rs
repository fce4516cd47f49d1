//! The envelope around a checkpoint or a shard plan: a version, a value in postcard's encoding, and a checksum of both.

use rowproof_model::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// An envelope whose checksum holds, and whose version this release reads.
pub(super) struct Sealed<'a> {
    pub version: u8,
    value: &'a [u8],
}

pub(crate) fn seal(value: &impl Serialize) -> Result<Vec<u8>> {
    seal_with_rest(value, &[])
}

/// `rest` is encoded already.
fn seal_with_rest(start: &impl Serialize, rest: &[u8]) -> Result<Vec<u8>> {
    let bytes = Vec::with_capacity(rest.len() + 32);
    let mut bytes = postcard::to_extend(&(Sealed::VERSION, start), bytes).map_err(unwritable)?;
    bytes.extend_from_slice(rest);
    bytes.extend(checksum(&bytes));
    Ok(bytes)
}

fn unwritable(error: postcard::Error) -> Error {
    Error::new(format!("cannot write a checkpoint: {error}"))
}

/// Items that are encoded as they come. Once sealed, they read as a `Vec`.
#[derive(Default)]
pub(super) struct List {
    len: u64,
    items: Vec<u8>,
}

impl List {
    pub(super) fn push(&mut self, item: &impl Serialize) -> Result<()> {
        postcard::to_io(item, &mut self.items).map_err(unwritable)?;
        self.len += 1;
        Ok(())
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn bytes(&self) -> usize {
        self.items.len()
    }

    /// Leaves the list empty.
    pub(super) fn seal(&mut self) -> Result<Vec<u8>> {
        let sealed = seal_with_rest(&std::mem::take(&mut self.len), &self.items);
        self.items.clear();
        sealed
    }
}

impl<'a> Sealed<'a> {
    /// The version covers the layout, the key bytes, the fingerprint's hashes and what equal means. A change to any of
    /// them needs a new version, and a reader for this one.
    pub(super) const VERSION: u8 = 2;

    pub(super) fn open(sealed: &'a [u8]) -> Result<Self> {
        let intact = sealed.split_last_chunk::<8>().filter(|&(bytes, sum)| checksum(bytes) == *sum);
        match intact.and_then(|(bytes, _)| bytes.split_first()) {
            Some((version @ 1..=Self::VERSION, value)) => Ok(Sealed { version: *version, value }),
            Some((version @ 1.., _)) => Err(Error::new(format!(
                "the run's checkpoints have version {version}, from a newer rowproof"
            ))
            .with_help("upgrade rowproof, or start a new run without --resume")),
            _ => Err(damaged()),
        }
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        postcard::from_bytes(self.value).map_err(|_| damaged())
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64(bytes).to_le_bytes()
}

pub(super) fn damaged() -> Error {
    Error::new("the run's checkpoints are damaged").with_help("start a new run without --resume")
}
