//! Finding the parts in which two texts differ.

use std::ops::Range;
use std::time::Instant;

use rowproof_model::{Side, Sides};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// So few pieces take no time to match, so their marks do not depend on how busy the machine is.
const FEW_PIECES: usize = 1000;
/// A longer stretch is one change.
const MAX_BYTES: usize = 4 << 20;
/// How many changes are looked into for smaller ones.
const MAX_REFINED: usize = 50;

/// The bytes that each side has in one place. One side may have none.
pub(super) type Change = Sides<Range<usize>>;

/// The texts are equal outside these. After `deadline`, fewer and wider changes are given.
pub(super) fn changes(texts: Sides<&str>, deadline: Instant) -> Vec<Change> {
    let all = trimmed(texts, texts.map(|text| 0..text.len()));
    let mut by_word: Vec<Change> = Vec::new();
    for change in split(texts, &all, words, deadline) {
        match by_word.last_mut() {
            // Unrelated sentences have their spaces in common.
            Some(last) if &texts.source[last.source.end..change.source.start] == " " => {
                *last = Sides::from_fn(|side| last[side].start..change[side].end);
            }
            _ => by_word.push(change),
        }
    }
    let refine = |(at, change): (usize, Change)| match trimmed(texts, change) {
        change if at < MAX_REFINED => by_character(texts, change, deadline),
        change => vec![change],
    };
    by_word.into_iter().enumerate().flat_map(refine).filter(|change| !change.all(Range::is_empty)).collect()
}

/// Unrelated words share some letters by chance, so a change is divided only if most of it is equal.
fn by_character(texts: Sides<&str>, change: Change, deadline: Instant) -> Vec<Change> {
    let parts = split(texts, &change, characters, deadline);
    let is_mostly_equal =
        |side: Side| 4 * parts.iter().map(|part| part[side].len()).sum::<usize>() <= change[side].len();
    if Side::BOTH.into_iter().all(is_mostly_equal) { parts } else { vec![change] }
}

/// Without the start and the end that both sides share.
fn trimmed(texts: Sides<&str>, change: Change) -> Change {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(source, target)| source == target).map(|(c, _)| c.len_utf8()).sum()
    }
    let Sides { source, target } = Sides::from_fn(|side| &texts[side][change[side].clone()]);
    let start = shared(source.chars().zip(target.chars()));
    let end = shared(source[start..].chars().rev().zip(target[start..].chars().rev()));
    change.map(|range| range.start + start..range.end - end)
}

/// The changes inside `within`, in whole pieces.
fn split(texts: Sides<&str>, within: &Change, cut: fn(&str) -> Vec<&str>, deadline: Instant) -> Vec<Change> {
    if within.any(|range| range.is_empty() || range.len() > MAX_BYTES) {
        return vec![within.clone()];
    }
    let pieces = Sides::from_fn(|side| cut(&texts[side][within[side].clone()]));
    let deadline = (pieces.source.len() + pieces.target.len() > FEW_PIECES).then_some(deadline);
    let (mut changes, mut start) = (Vec::new(), within.as_ref().map(|range| range.start));
    for step in capture_diff_slices_deadline(Algorithm::Myers, &pieces.source, &pieces.target, deadline) {
        let (tag, source, target) = step.as_tag_tuple();
        let passed = Sides { source, target };
        let bytes = |side: Side| -> usize {
            pieces[side].get(passed[side].clone()).unwrap_or_default().iter().map(|piece| piece.len()).sum()
        };
        let change = Sides::from_fn(|side| start[side]..start[side] + bytes(side));
        start = change.as_ref().map(|range| range.end);
        changes.extend((tag != DiffTag::Equal).then_some(change));
    }
    changes
}

/// Each run of letters and digits, and each other character.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let letters = text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len());
        let (word, rest) = text.split_at(letters.max(first.len_utf8()));
        words.push(word);
        text = rest;
    }
    words
}

fn characters(text: &str) -> Vec<&str> {
    text.split_inclusive(|_: char| true).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(source: &str, target: &str) -> Vec<String> {
        let all = changes(Sides { source, target }, Instant::now());
        all.into_iter().map(|it| format!("{}>{}", &source[it.source], &target[it.target])).collect()
    }

    #[test]
    fn each_change_is_found_alone() {
        assert_eq!(found("red fox, and a dog", "rod fox, and a big dog"), ["e>o", "> big"]);
        assert_eq!(found("0x00112233445566778899", "0x0f1122334455667788f9"), ["0>f", "9>f"]);
        assert_eq!(found("東京都の北にある大きな町", "西京都の北にある大きな村"), ["東>西", "町>村"]);
        assert_eq!(found("one two", "half past"), ["one two>half past"]);
        assert_eq!(found("a b", "a  b"), ["> "]);
        assert_eq!(found("same", "same"), [""; 0]);
    }

    #[test]
    fn all_that_is_unmarked_is_equal_even_when_time_has_run_out() {
        let mut state = 1_u32;
        let mut text = |length| -> String {
            let mut next = || {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                ['a', 'é', ' ', ',', '東'][(state >> 16) as usize % 5]
            };
            (0..length).map(|_| next()).collect()
        };
        for length in (0..200).chain([5_000]) {
            let texts = Sides { source: text(length), target: text(length / 2 + 7) };
            let mut rests = texts.clone();
            for change in changes(texts.as_ref().map(String::as_str), Instant::now()).into_iter().rev() {
                Side::BOTH.into_iter().for_each(|side| rests[side].replace_range(change[side].clone(), "|"));
            }
            assert_eq!(rests.source, rests.target, "{texts:?}");
        }
    }
}
