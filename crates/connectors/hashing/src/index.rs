//! Rows by the hashes of their keys, in a temporary file that SQLite keeps and removes. Files have no index of their
//! own, whether they are read here or by an agent.

use std::collections::HashSet;

use rowproof_model::{Error, Keying, Result, Row, RowBuf, Scan, try_each_batch};
use rusqlite::Connection;
use xxhash_rust::xxh3::xxh3_64;

pub struct KeyIndex(Connection);

impl KeyIndex {
    pub fn build(scan: impl Scan, keying: Keying<'_>) -> Result<KeyIndex> {
        let file = Connection::open("").map_err(no_room)?;
        let create = "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE copy (hash INTEGER, cells BLOB)";
        file.execute_batch(create).map_err(no_room)?;
        let mut insert = file.prepare("INSERT INTO copy VALUES (?, ?)").map_err(no_room)?;
        each_hashed(scan, keying, |hash, row| {
            insert.execute((hash, row.as_bytes())).map(drop).map_err(no_room)
        })?;
        drop(insert);
        file.execute_batch("CREATE INDEX by_hash ON copy (hash); COMMIT").map_err(no_room)?;
        Ok(KeyIndex(file))
    }

    /// At least the rows that have one of `keys`. With `distinct`, equal rows count once.
    pub fn find(&self, keys: &[&[u8]], distinct: bool) -> Result<Vec<RowBuf>> {
        let query =
            format!("SELECT {} cells FROM copy WHERE hash = ?", if distinct { "DISTINCT" } else { "ALL" });
        let (mut select, mut rows) = (self.0.prepare(&query).map_err(no_room)?, Vec::new());
        for hash in hashes(keys) {
            let cells = |row: &rusqlite::Row<'_>| Ok(Row::from_bytes(row.get_ref(0)?.as_blob()?).to_buf());
            for row in select.query_map([hash], cells).map_err(no_room)? {
                rows.push(row.map_err(no_room)?);
            }
        }
        Ok(rows)
    }
}

/// As `KeyIndex::find`, by reading all of `scan`.
pub fn find_by_scan(scan: impl Scan, keying: Keying<'_>, keys: &[&[u8]]) -> Result<Vec<RowBuf>> {
    let (wanted, mut rows) = (hashes(keys), Vec::new());
    each_hashed(scan, keying, |hash, row| {
        rows.extend(wanted.contains(&hash).then(|| row.to_buf()));
        Ok(())
    })?;
    Ok(rows)
}

fn each_hashed(
    mut scan: impl Scan,
    keying: Keying<'_>,
    mut take: impl FnMut(i64, Row<'_>) -> Result<()>,
) -> Result<()> {
    let mut key = Vec::new();
    try_each_batch(&mut |batch| scan.fill(batch), |batch| {
        batch.rows().try_for_each(|row| {
            key.clear();
            (keying.write)(row, &mut key);
            take(xxh3_64(&key).cast_signed(), row)
        })
    })
}

fn hashes(keys: &[&[u8]]) -> HashSet<i64> {
    keys.iter().map(|key| xxh3_64(key).cast_signed()).collect()
}

fn no_room(error: rusqlite::Error) -> Error {
    Error::new(format!("cannot keep a temporary index of the file: {error}"))
        .with_help("set TMPDIR to a folder with room for its rows")
}
