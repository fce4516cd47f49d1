//! A place among a table's differences, as an address gives it: where a page starts, or which row is meant.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use rowproof_model::Result;
use rowproof_store::{Cursor, Store, StoredRun, StoredTable};

/// A longer key would not fit in an address, so it goes by its start and its hash.
const MAX_KEY_BYTES: usize = 256;

pub fn encode(key: &[u8], number: i64) -> String {
    match key.split_at_checked(MAX_KEY_BYTES) {
        Some((start, _)) => format!("{}.{number}.{}", URL_SAFE_NO_PAD.encode(start), hash(key)),
        None => format!("{}.{number}", URL_SAFE_NO_PAD.encode(key)),
    }
}

fn hash(key: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(&digest(&SHA256, key).as_ref()[..12])
}

/// A cursor with no filter, or `None` if `place` is not from `encode`. Without one, it is at the first difference.
pub fn decode(store: &Store, of: (&StoredRun, &StoredTable), place: Option<&str>) -> Result<Option<Cursor>> {
    let Some(place) = place else { return Ok(Some(Cursor::default())) };
    let mut parts = place.splitn(3, '.');
    let key = parts.next().and_then(|key| URL_SAFE_NO_PAD.decode(key).ok());
    let Some((mut key, number)) = key.zip(parts.next().and_then(|number| number.parse().ok())) else {
        return Ok(None);
    };
    if let Some(wanted) = parts.next() {
        let start = key.clone();
        store.walk(of, &mut Cursor { key: start.clone(), ..Cursor::default() }, &mut |one, _| {
            let is_found = hash(&one.order) == wanted;
            if is_found {
                key.clone_from(&one.order);
            }
            Ok(!is_found && one.order.starts_with(&start))
        })?;
    }
    Ok(Some(Cursor { key, number, ..Cursor::default() }))
}
