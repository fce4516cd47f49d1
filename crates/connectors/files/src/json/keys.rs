//! The keys of a table's objects, which are its columns.

use std::collections::HashMap;

use rowproof_model::{Error, Result};

use super::objects::{Objects, unquoted, written};
use crate::mixed::Seen;

const MOST_KEYS: usize = 10_000;

#[derive(Default)]
pub(super) struct Keys {
    /// In the order in which they first appear.
    pub all: Vec<Key>,
    positions: HashMap<Vec<u8>, usize>,
    pub rows: u64,
}

#[derive(Default)]
pub(super) struct Key {
    pub name: String,
    pub seen: Seen,
    /// How many rows have it, and the number of the last.
    pub rows: u64,
    last_row: u64,
}

impl Keys {
    /// Most objects list their keys in one order, so the one after the last is the `likeliest`.
    #[inline]
    pub fn find(&self, name: &[u8], likeliest: usize) -> Option<usize> {
        let is_likeliest = self.all.get(likeliest).is_some_and(|key| key.name.as_bytes() == name);
        if is_likeliest { Some(likeliest) } else { self.positions.get(name).copied() }
    }

    fn find_or_add(&mut self, name: &[u8], likeliest: usize) -> Result<usize> {
        if let Some(at) = self.find(name, likeliest) {
            return Ok(at);
        }
        if self.all.len() == MOST_KEYS {
            return Err(Error::new(
                "the objects have over 10,000 different keys, and each would be a column",
            )
            .with_help("write the keys that vary within a nested object"));
        }
        self.positions.insert(name.to_vec(), self.all.len());
        self.all.push(Key { name: String::from_utf8_lossy(name).into_owned(), ..Key::default() });
        Ok(self.all.len() - 1)
    }

    /// Takes in the current object.
    pub fn see(&mut self, objects: &Objects, spare: &mut Vec<u8>) -> Result<()> {
        self.rows += 1;
        let mut likeliest = 0;
        for (name, value) in objects.members() {
            let at = self.find_or_add(unquoted(name, spare)?, likeliest)?;
            let key = &mut self.all[at];
            if key.last_row == self.rows {
                return Err(Error::new(format!("an object has the key `{}` twice", key.name))
                    .with_help("readers disagree on which value counts, so give one of them another name"));
            }
            (key.rows, key.last_row, likeliest) = (key.rows + 1, self.rows, at + 1);
            key.seen.see(written(value));
        }
        Ok(())
    }

    /// Takes in the keys of the rows that follow.
    pub fn add(&mut self, later: &Keys) -> Result<()> {
        self.rows += later.rows;
        for (likeliest, key) in later.all.iter().enumerate() {
            let at = self.find_or_add(key.name.as_bytes(), likeliest)?;
            self.all[at].seen.add(key.seen);
            self.all[at].rows += key.rows;
        }
        Ok(())
    }
}
