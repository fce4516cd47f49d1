//! `Only::Keyed` for a file behind an agent. The caller's keying cannot be sent, so the file's key columns are
//! fetched once, into a temporary index. That turns each key into its spellings, which the agent can look for.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;

use rowproof_hashing::KeyIndex;
use rowproof_model::{Keying, Read, Result, RowBuf, TableName, WriteMark};

use super::session::Session;
use crate::lock;
use crate::message::{Call, OwnedRead};

/// Each holds a temporary file open.
const MOST_INDEXES: usize = 16;

/// A table, its key's columns, and the keying's name.
type Search = (TableName, Vec<usize>, String);

#[derive(Default)]
pub(super) struct Spellings(Mutex<HashMap<Search, (Option<WriteMark>, KeyIndex)>>);

impl Spellings {
    /// At least every row of `read`, which is of `columns`, to which `keying` gives one of `keys`. The table is read
    /// again if it has another `mark`.
    pub(super) fn of(
        &self,
        session: &Session,
        (read, columns): (&Read<'_>, &[usize]),
        mark: Option<WriteMark>,
        keying: Keying<'_>,
        keys: &[&[u8]],
    ) -> Result<Vec<RowBuf>> {
        let (mut indexes, search) =
            (lock(&self.0), (read.table.name.clone(), columns.to_vec(), keying.name.into()));
        if indexes.len() >= MOST_INDEXES && !indexes.contains_key(&search) {
            indexes.clear();
        }
        indexes.retain(|known, (then, _)| *known != search || *then == mark);
        let (_, index) = match indexes.entry(search) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let call = Call::Scan(OwnedRead::of(read).into());
                new.insert((mark, KeyIndex::build(session.scan(&call, columns.len())?, keying)?))
            }
        };
        index.find(keys, true)
    }
}
