//! The filter and the paging of a table's page, as its query gives them.

use std::collections::BTreeMap;

use rowproof_formats::report::html::row;
use rowproof_model::{Kind, Result};
use rowproof_store::{Cursor, Store, StoredRun, StoredTable};

use super::parts::encoded;
use crate::http::cursor;

const PAGE: u32 = 50;

pub(super) struct Search {
    pub cursor: Cursor,
    /// How many matches the earlier pages have shown.
    pub passed: u64,
}

pub(super) struct Matches {
    pub rows: Vec<String>,
    /// The query of the next page, if there is one.
    pub next: Option<String>,
}

impl Search {
    pub fn parse(query: &BTreeMap<String, String>) -> Option<Search> {
        let given = |name: &str| query.get(name).filter(|text| !text.is_empty());
        let cursor = Cursor {
            kind: given("kind").map(|word| Kind::from_word(word).ok_or(())).transpose().ok()?,
            column: given("column").map(|text| text.parse::<u16>().map(usize::from)).transpose().ok()?,
            key_prefix: given("key").cloned(),
            ..cursor::decode(given("after").map(String::as_str))?
        };
        let passed = given("passed").map(|text| text.parse::<u32>()).transpose().ok()?;
        Some(Search { cursor, passed: passed.unwrap_or(0).into() })
    }

    pub fn is_filtered(&self) -> bool {
        self.cursor.kind.is_some() || self.cursor.column.is_some() || self.cursor.key_prefix.is_some()
    }

    /// The query of the first page.
    pub fn first(&self) -> String {
        let Cursor { kind, column, key_prefix, .. } = &self.cursor;
        let (kind, column) = (kind.map(Kind::word), column.map(|at| at.to_string()));
        let key = encoded(key_prefix.as_deref().unwrap_or_default());
        format!("?kind={}&column={}&key={key}", kind.unwrap_or_default(), column.unwrap_or_default())
    }

    pub fn find(&self, store: &Store, of: (&StoredRun, &StoredTable)) -> Result<Matches> {
        let (mut rows, mut end) = (Vec::new(), self.cursor.clone());
        let count = store.page(of, &mut end, PAGE, &mut |difference| {
            rows.push(row(difference));
            Ok(())
        })?;
        let has_more = count == PAGE && store.page(of, &mut end.clone(), 1, &mut |_| Ok(()))? > 0;
        let (after, passed) = (cursor::encode(&end), self.passed + u64::from(count));
        let next = has_more.then(|| format!("{}&after={after}&passed={passed}", self.first()));
        Ok(Matches { rows, next })
    }
}
