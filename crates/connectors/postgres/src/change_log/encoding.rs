//! From the database's encoding, in which the plugin's lines come, to UTF-8, in which a scan's text does.

use std::collections::HashMap;

use rowproof_model::Result;

use crate::catalog::Fields;
use crate::client::{Client, Failure, garbled};
use crate::literal::bytea;
use crate::replication::rows;

/// The SQLSTATEs for bytes that are no character, and for a character that Unicode lacks.
const UNTRANSLATABLE: [&str; 2] = ["22021", "22P05"];

/// The server is asked about each character once, so that the answer is the one that a scan gets.
#[derive(Default)]
pub struct Transcoder {
    known: HashMap<Vec<u8>, String>,
    converted: Vec<u8>,
}

impl Transcoder {
    pub fn utf8<'a>(&'a mut self, client: &mut Client, text: &'a [u8]) -> Result<&'a [u8]> {
        if client.announced().stores_utf8() || text.is_ascii() {
            return Ok(text);
        }
        self.converted.clear();
        let mut rest = text;
        while let Some((&first, after)) = rest.split_first() {
            if first.is_ascii() {
                self.converted.push(first);
                rest = after;
                continue;
            }
            let character;
            (character, rest) = rest.split_at(width(&client.announced().encoding, first).min(rest.len()));
            if !self.known.contains_key(character) {
                self.known.insert(character.to_vec(), convert(client, character)?);
            }
            self.converted.extend(self.known.get(character).map(String::as_bytes).unwrap_or_default());
        }
        Ok(&self.converted)
    }
}

/// The bytes of a character that is not ASCII. Besides UTF-8, a database that we can read has several only under EUC.
fn width(encoding: &str, first: u8) -> usize {
    match (encoding, first) {
        ("EUC_TW", 0x8e) => 4,
        _ if !encoding.starts_with("EUC") => 1,
        (_, 0x8f) => 3,
        _ => 2,
    }
}

/// No scan can read a character that the server cannot convert, so any stand-in will do.
fn convert(client: &mut Client, character: &[u8]) -> Result<String> {
    match rows(client, &format!("SELECT convert_from({}, getdatabaseencoding())", bytea(character))) {
        Ok(rows) => Fields::of(rows.first().ok_or_else(garbled)?).value(),
        Err(Failure::Server(refusal)) if UNTRANSLATABLE.contains(&refusal.sqlstate.as_str()) => {
            Ok(char::REPLACEMENT_CHARACTER.into())
        }
        Err(failure) => Err(failure.into()),
    }
}
