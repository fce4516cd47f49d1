//! Choosing the unpaired rows whose neighbours are read.
//!
//! The keys are divided by their first bits, as many bits as leave at most `MOST` groups, and each group's first row is
//! an anchor. So a long range of lost rows takes few anchors from the rest. And a shard, which has fewer keys, divides
//! them at least as finely: each anchor of the whole table is also an anchor of the shard that holds it.

use rowproof_model::{Result, Value};

use super::entry::{Entry, EntryBuf};
use super::spool::Spool;

const MOST: usize = 128;

/// `rows` is sorted. Anchors that are far apart come first.
pub(super) fn choose(rows: &Spool) -> Result<Vec<EntryBuf>> {
    let (mut anchors, mut finest) = (Vec::new(), usize::MAX);
    let (mut previous, mut bits) = (Vec::new(), Vec::new());
    rows.each(|entry| {
        write_evenly(entry, &mut bits);
        let depth = if previous.is_empty() { Some(0) } else { first_unequal_bit(&previous, &bits) };
        std::mem::swap(&mut previous, &mut bits);
        anchors.extend(depth.filter(|&depth| depth < finest).map(|depth| (depth, EntryBuf::from(entry))));
        if anchors.len() > MOST {
            finest = anchors.iter().map(|(depth, _)| *depth).max().unwrap_or(finest);
            anchors.retain(|(depth, _)| *depth < finest);
        }
    })?;
    anchors.sort_by_key(|(depth, _)| *depth);
    Ok(anchors.into_iter().map(|(_, anchor)| anchor).collect())
}

/// A number's key bytes start with its length, which would give the numbers below 256 as many groups as all the others.
fn write_evenly(entry: Entry<'_>, out: &mut Vec<u8>) {
    out.clear();
    if let Some(Value::Number(number)) = entry.row.get(0) {
        let whole = number.as_i128().unwrap_or_else(|| number.to_f64().floor() as i128);
        out.extend_from_slice(&(whole ^ i128::MIN).to_be_bytes());
    }
    out.extend_from_slice(entry.order());
}

/// Counted from 1.
fn first_unequal_bit(one: &[u8], other: &[u8]) -> Option<usize> {
    let at = one.iter().zip(other).position(|(one, other)| one != other)?;
    Some(8 * at + (one[at] ^ other[at]).leading_zeros() as usize + 1)
}
