//! Takes a catalog query's row apart, from left to right.

use std::str::FromStr;

use rowproof_model::Result;

use crate::client::garbled;

pub struct Fields<'a>(std::slice::Iter<'a, Option<String>>);

impl<'a> Fields<'a> {
    pub fn of(record: &'a (impl AsRef<[Option<String>]> + ?Sized)) -> Self {
        Fields(record.as_ref().iter())
    }

    pub fn optional<T: FromStr>(&mut self) -> Result<Option<T>> {
        let text = self.0.next().ok_or_else(garbled)?;
        text.as_deref().map(|text| text.parse().map_err(|_| garbled())).transpose()
    }

    pub fn value<T: FromStr>(&mut self) -> Result<T> {
        self.optional()?.ok_or_else(garbled)
    }

    /// NULL is false.
    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.optional()? == Some('t'))
    }

    /// Numbers between spaces, as an `int2vector` or an `oidvector` is written.
    pub fn list<T: FromStr>(&mut self) -> Result<Vec<T>> {
        self.value::<String>()?.split_whitespace().map(|word| word.parse().map_err(|_| garbled())).collect()
    }
}
