//! How a watch lays itself out in its `WatchState`. Values are in postcard's encoding, and end in a checksum.
//!
//! | key | value |
//! |---|---|
//! | `v` | the layout's version |
//! | `p` side | the position from which that side's log is read after a restart |
//! | `t` table | a `SavedTable` |
//! | `m` table origin tick | `Marks` |
//! | `r` table key | a `Record` |

use rowproof_model::{Error, Result, Side, Sides, StateEdit, Subject};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::marks::Origin;
use super::table::LastComparison;

/// It covers the layout, the key bytes and what equal means. A state of another version is dropped, which costs one
/// comparison of every table.
pub(super) const VERSION: u32 = 1;

pub(super) const VERSION_KEY: &[u8] = b"v";

#[derive(Serialize, Deserialize)]
pub(super) struct SavedTable {
    pub id: TableId,
    pub subject: Subject,
    pub print: Option<u128>,
    pub stamps: Sides<Option<String>>,
    /// Why it must be compared in full, if it must.
    pub need: Option<String>,
    pub compared: Option<LastComparison>,
}

pub(super) fn position_key(side: Side) -> Vec<u8> {
    [b"p", side.word().as_bytes()].concat()
}

pub(super) fn table_key(id: TableId) -> Vec<u8> {
    [&b"t"[..], &id.to_be_bytes()].concat()
}

pub(super) fn marks_key(id: TableId, origin: Origin, tick: Tick) -> Vec<u8> {
    [&b"m"[..], &id.to_be_bytes(), &[origin.number()], &tick.to_be_bytes()].concat()
}

pub(super) fn record_key(id: TableId, key: &[u8]) -> Vec<u8> {
    [&b"r"[..], &id.to_be_bytes(), key].concat()
}

pub(super) fn table_removal(id: TableId) -> Vec<StateEdit> {
    let all_of = |kind: &[u8]| {
        let [from, to] = [id, id + 1].map(|id| [kind, &id.to_be_bytes()].concat());
        StateEdit::DeleteRange { from, to }
    };
    vec![all_of(b"t"), all_of(b"m"), all_of(b"r")]
}

/// The state's own file notices only damage to its structure. A changed byte in a value could lose a difference, and a
/// value under another's key could have a restore read one page for ever.
fn checksum(key: &[u8], value: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(value, xxh3_64(key)).to_le_bytes()
}

fn encode(key: &[u8], value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_stdvec(value).map_err(damaged)?;
    bytes.extend(checksum(key, &bytes));
    Ok(bytes)
}

fn decode<T: DeserializeOwned>(key: &[u8], bytes: &[u8]) -> Result<T> {
    let intact = bytes.split_last_chunk().filter(|&(value, sum)| checksum(key, value) == *sum);
    let (value, _) = intact.ok_or_else(|| damaged("an entry does not match its checksum"))?;
    postcard::from_bytes(value).map_err(damaged)
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the watch's saved state is damaged: {error}")).with_help(
        "delete its folder under `watches` in ROWPROOF_HOME: the next watch compares everything anew",
    )
}

impl Watch<'_> {
    pub(super) fn put(&self, key: Vec<u8>, value: &impl Serialize) -> Result<StateEdit> {
        Ok(StateEdit::Put { value: self.or_end(encode(&key, value))?, key })
    }

    pub(super) fn write(&self, edits: &[StateEdit]) -> Result<()> {
        if edits.is_empty() { Ok(()) } else { self.or_end(self.state.write(edits, false)) }
    }

    pub(super) fn load<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        self.or_end(self.state.get(key))?.map(|value| self.or_end(decode(key, &value))).transpose()
    }

    pub(super) fn load_range<T: DeserializeOwned>(
        &self,
        from: &[u8],
        to: &[u8],
        most: usize,
    ) -> Result<Vec<T>> {
        self.or_end(self.state.range(from, to, most))?
            .iter()
            .map(|(key, value)| self.or_end(decode(key, value)))
            .collect()
    }

    /// Takes the board, so that a table's saves are written in the order of its changes.
    pub(super) fn save_tables(&self, board: &Board, ids: impl IntoIterator<Item = TableId>) -> Result<()> {
        let save = |id: TableId| {
            let table = board.tables.get(&id)?;
            let need = table.need.iter().chain(&table.comparing).find(|need| need.since.is_some());
            let saved = SavedTable {
                id,
                subject: Subject::clone(&table.subject),
                print: table.print,
                stamps: table.stamps.clone(),
                need: need.map(|need| need.reason.clone()),
                compared: table.compared,
            };
            Some(self.put(table_key(id), &saved))
        };
        self.write(&ids.into_iter().filter_map(save).collect::<Result<Vec<_>>>()?)
    }
}

#[cfg(test)]
mod fuzz {
    use rowproof_testkit::fuzz;

    use super::*;

    /// The input is a key and its value.
    #[test]
    fn only_what_was_saved_is_loaded() {
        let (subject, stamps, need) = (Subject::default(), Sides::default(), Some("it is new".to_owned()));
        let table = SavedTable { id: 7, subject, print: Some(9), stamps, need, compared: None };
        let saved = fuzz::join([table_key(7), encode(&table_key(7), &table).unwrap()]);
        fuzz::bytes(1000, &[&saved], "t m r", |input| {
            let [key, value] = fuzz::parts(input)[..] else { return false };
            let is_loaded = decode::<SavedTable>(key, value).is_ok();
            assert_eq!(is_loaded, input == saved);
            is_loaded
        });
    }
}
