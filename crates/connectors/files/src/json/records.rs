//! Objects as rows. A key that an object lacks is NULL.

use rowproof_model::{Error, Result};

use super::keys::Keys;
use super::objects::{Objects, unquoted, written};
use crate::mixed::{Cell, Records};

pub(super) struct JsonRecords<'a, I> {
    keys: &'a Keys,
    /// The files or pieces that have not been started.
    later: I,
    objects: Option<Objects>,
    /// For each key, its place among the current object's members.
    members: Vec<Option<usize>>,
    spare: Vec<u8>,
}

impl<'a, I> JsonRecords<'a, I> {
    pub fn new(keys: &'a Keys, later: I) -> Self {
        JsonRecords { keys, later, objects: None, members: vec![None; keys.all.len()], spare: Vec::new() }
    }
}

impl<I: Iterator<Item = Result<Objects>>> Records for JsonRecords<'_, I> {
    fn advance(&mut self) -> Result<bool> {
        while !self.objects.as_mut().map_or(Ok(false), Objects::advance)? {
            self.objects = self.later.next().transpose()?;
            if self.objects.is_none() {
                return Ok(false);
            }
        }
        self.members.fill(None);
        let mut likeliest = 0;
        for (member, (name, _)) in self.objects.iter().flat_map(Objects::members).enumerate() {
            let at = self.keys.find(unquoted(name, &mut self.spare)?, likeliest);
            let at = at.ok_or_else(|| Error::new("it has a key that it lacked when the run began"))?;
            (self.members[at], likeliest) = (Some(member), at + 1);
        }
        Ok(true)
    }

    fn line(&self) -> u64 {
        self.objects.as_ref().map_or(0, |objects| objects.line)
    }

    fn place(&self, _column: usize) -> String {
        format!("line {}", self.line())
    }

    #[inline]
    fn cell<'a>(&'a self, column: usize, spare: &'a mut Vec<u8>) -> Result<Cell<'a>> {
        let member = self.members.get(column).and_then(|&at| self.objects.as_ref()?.member(at?));
        match member.map_or(Cell::Null, |(_, value)| written(value)) {
            Cell::Text(string) => unquoted(string, spare).map(Cell::Text),
            other => Ok(other),
        }
    }
}
