//! Hashing a column in one loop, without building rows.

use arrow_buffer::NullBuffer;
use rowproof_model::{RowBuf, Value, ValueHasher};

use super::conversion::{Conversion, Spare};
use super::form::Form;
use super::meaning::Meaning;
use super::values::{Stored, Values};

impl Conversion {
    /// Adds to each of `sums` the hash of the value that `push` gives for its row. `None` where that fails.
    pub fn hash(
        &self,
        values: &Values,
        hasher: &ValueHasher,
        spare: &mut Spare,
        sums: &mut [u64],
    ) -> Option<()> {
        if sums.len() != values.len() {
            return None;
        }
        if let Form::Plain(meaning) = *self.form() {
            return hash_plain(meaning, values, hasher, &mut spare.digits, sums);
        }
        let mut cell = RowBuf::new();
        Sums { sums, nulls: None, hasher }.add(|at| {
            cell.clear();
            self.push(values, at, spare, &mut cell)?;
            Some(hasher.hash(cell.as_row().get(0)?))
        })
    }
}

/// The usual types have a loop each, in which the meaning is a constant and so costs nothing.
fn hash_plain(
    meaning: Meaning,
    values: &Values,
    hasher: &ValueHasher,
    spare: &mut String,
    sums: &mut [u64],
) -> Option<()> {
    let sums = Sums { sums, nulls: values.nulls.as_ref().filter(|nulls| nulls.null_count() > 0), hasher };
    if let Stored::Integers(all) = &values.stored
        && let Some((least, hashes)) = hash_span(meaning, all, hasher, spare)
    {
        return sums.add(|at| hashes.get(all.get(at)?.wrapping_sub(least) as usize).copied());
    }
    macro_rules! each {
        (|$at:ident| $value:expr) => {
            sums.add(
                #[inline(always)]
                |$at| Some(hasher.hash($value?)),
            )
        };
    }
    match (&values.stored, meaning) {
        (Stored::Integers(all), Meaning::Signed(_)) => {
            each!(|at| Meaning::Signed(64).of_integer(*all.get(at)?, spare))
        }
        (Stored::Integers(all), Meaning::Date) => each!(|at| Meaning::Date.of_integer(*all.get(at)?, spare)),
        (Stored::Integers(all), Meaning::Decimal { precision, scale }) => {
            each!(|at| Meaning::Decimal { precision, scale }.of_integer(*all.get(at)?, spare))
        }
        (Stored::Integers(all), _) => each!(|at| meaning.of_integer(*all.get(at)?, spare)),
        (Stored::Doubles(all), _) => each!(|at| all.get(at).copied().map(Value::Float64)),
        (Stored::Bytes(all), Meaning::Text) => each!(|at| Meaning::Text.of_bytes(all.get(at), spare)),
        (Stored::Indirect { positions, values: entries }, _) if entries.len() <= positions.len() => {
            let mut hashes = vec![0; entries.len()];
            match hash_plain(meaning, entries, hasher, spare, &mut hashes) {
                Some(()) => sums.add(|at| hashes.get(*positions.get(at)?).copied()),
                // No row may use the entry that failed.
                None => each!(|at| values.value(at, meaning, spare)),
            }
        }
        _ => each!(|at| values.value(at, meaning, spare)),
    }
}

/// The least of `all`, and the hash of each integer from that to the greatest. `None` unless those are far fewer than
/// `all`, as dates and small amounts are.
fn hash_span(
    meaning: Meaning,
    all: &[i64],
    hasher: &ValueHasher,
    spare: &mut String,
) -> Option<(i64, Vec<u64>)> {
    let (mut least, mut greatest) = (*all.first()?, *all.first()?);
    for some in all.chunks(256) {
        some.iter().for_each(|&one| (least, greatest) = (least.min(one), greatest.max(one)));
        if greatest.abs_diff(least) >= all.len() as u64 / 3 {
            return None;
        }
    }
    let hash = |stored| Some(hasher.hash(meaning.of_integer(stored, spare)?));
    Some((least, (least..=greatest).map(hash).collect::<Option<_>>()?))
}

struct Sums<'a> {
    sums: &'a mut [u64],
    nulls: Option<&'a NullBuffer>,
    hasher: &'a ValueHasher,
}

impl Sums<'_> {
    /// `hash` is not asked about a NULL, in whose place Arrow may store anything.
    #[inline(always)]
    fn add(self, mut hash: impl FnMut(usize) -> Option<u64>) -> Option<()> {
        let null = self.hasher.hash(Value::Null);
        let sums = self.sums.iter_mut().enumerate();
        match self.nulls {
            Some(nulls) => {
                for (at, sum) in sums {
                    *sum = sum.wrapping_add(if nulls.is_null(at) { null } else { hash(at)? });
                }
            }
            None => {
                for (at, sum) in sums {
                    *sum = sum.wrapping_add(hash(at)?);
                }
            }
        }
        Some(())
    }
}
