//! Picking some of a table's stored differences, for the pages and the API alike.
//!
//! The store's indexes serve a kind, a column and a key. A cause and a likeness are tested row by row, for a bounded time.

use std::time::{Duration, Instant};

use rowproof_model::{Difference, Explanation, Kind, Result, Sample};
use rowproof_store::{Cursor, Store, StoredRun, StoredTable, TypedKey};

const MAX_SEARCH_TIME: Duration = Duration::from_secs(2);
/// Fewer digits in a row would be found in the hashes of a redacted run by chance.
const MIN_HASH_DIGITS: usize = 8;

/// Gives the positions of the explanations that counted a difference.
pub type Counting = Box<dyn Fn(&Difference) -> Vec<usize>>;
/// Reads the claims of all of a table's explanations. Only the engine can, which the server does not know.
pub type Claims = fn(&[Explanation]) -> Counting;

pub struct Selection<'a> {
    store: &'a Store,
    of: (&'a StoredRun, &'a StoredTable),
    /// The filters that indexes serve, and a key before which nothing passes.
    indexed: Cursor,
    likeness: Option<TypedKey>,
    /// The explanations of which one must have counted a difference.
    causes: Option<(Vec<usize>, Counting)>,
    /// Whether it is known without reading that nothing passes.
    is_empty: bool,
}

/// Why reading stopped. A cursor is at the last difference that was looked at.
pub enum Stop {
    End,
    Asked(Cursor),
    OutOfTime(Cursor),
}

impl<'a> Selection<'a> {
    pub fn new(
        store: &'a Store,
        of: (&'a StoredRun, &'a StoredTable),
        kind: Option<Kind>,
        column: Option<usize>,
    ) -> Self {
        Selection {
            store,
            of,
            indexed: Cursor { kind, column, ..Cursor::default() },
            likeness: None,
            causes: None,
            is_empty: false,
        }
    }

    /// Narrows it to a key, or to the keys that start with these values. If no stored difference has such a key, it
    /// stays as it is, and the answer is false.
    pub fn with_key(&mut self, typed: &str) -> Result<bool> {
        for spelling in TypedKey::new(typed, &self.of.1.subject).spellings() {
            if self.first_with(spelling)?.is_some() {
                self.indexed.key_prefix = Some(spelling.clone());
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn with_likeness(&mut self, typed: &str) {
        let has_hash =
            typed.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= MIN_HASH_DIGITS);
        self.is_empty |= self.of.0.header.redacted && !has_hash;
        self.likeness = Some(TypedKey::new(typed, &self.of.1.subject));
    }

    /// Narrows it to the rows that the explanations at the positions `asked` counted. They replace its column.
    pub fn with_causes(&mut self, claims: Claims, all: &[Explanation], asked: Vec<usize>) -> Result<()> {
        let own = Vec::from_iter(asked.iter().filter_map(|&at| all.get(at)));
        let column = |it: &Explanation| it.column.filter(|_| it.kind == Kind::Changed);
        if let Some(first) = own.first() {
            let kind = Some(first.kind).filter(|&kind| own.iter().all(|it| it.kind == kind));
            self.indexed.kind = self.indexed.kind.or(kind);
            self.indexed.column = column(first).filter(|&at| own.iter().all(|it| column(it) == Some(at)));
        }
        if let [Explanation { kind: Kind::Changed, sample: Some(sample), .. }] = own.as_slice() {
            self.indexed.key = self.order_of(sample)?.unwrap_or_default();
        }
        self.is_empty |= asked.is_empty();
        self.causes = Some((asked, claims(all)));
        Ok(())
    }

    /// An explanation's sample is its first row, so a rare cause need not be searched for up to there.
    fn order_of(&self, sample: &Sample) -> Result<Option<Vec<u8>>> {
        let values = Vec::from_iter(sample.key.as_row().values().map(|value| value.to_string()));
        let is_sample = |one: &Difference| one.row().split_at(one.subject.key_len).0 == sample.key.as_row();
        Ok(self.first_with(&values.join(","))?.filter(is_sample).map(|one| one.order))
    }

    fn first_with(&self, key_prefix: &str) -> Result<Option<Difference>> {
        let (mut cursor, mut first) =
            (Cursor { key_prefix: Some(key_prefix.to_owned()), ..Cursor::default() }, None);
        self.store.page(self.of, &mut cursor, 1, &mut |one| {
            first = Some(one.clone());
            Ok(())
        })?;
        Ok(first)
    }

    /// Goes on from the place of `from`, in its direction, while `take` returns true. That gets each one's number too.
    pub fn read(&self, from: Cursor, mut take: impl FnMut(&Difference, i64) -> Result<bool>) -> Result<Stop> {
        if self.is_empty {
            return Ok(Stop::End);
        }
        let mut cursor = self.indexed.clone();
        if from.is_reversed || from.key >= cursor.key {
            (cursor.key, cursor.number, cursor.is_reversed) = (from.key, from.number, from.is_reversed);
        }
        let (deadline, mut is_asked, mut is_late) = (Instant::now() + MAX_SEARCH_TIME, false, false);
        self.store.walk(self.of, &mut cursor, &mut |one, number| {
            match self.passes(one) {
                true => is_asked = !take(one, number)?,
                false => is_late = Instant::now() > deadline,
            }
            Ok(!is_asked && !is_late)
        })?;
        Ok(match () {
            () if is_asked => Stop::Asked(cursor),
            () if is_late => Stop::OutOfTime(cursor),
            () => Stop::End,
        })
    }

    fn passes(&self, one: &Difference) -> bool {
        self.likeness.as_ref().is_none_or(|key| key.resembles(one))
            && self
                .causes
                .as_ref()
                .is_none_or(|(asked, counting)| counting(one).iter().any(|at| asked.contains(at)))
    }
}
