//! Clues in two texts, or two strings of bytes.

use std::ops::RangeInclusive;

use rowproof_model::{Side, Sides, Type};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::change::{Change, Clues, width};
use super::column::ColumnFacts;
use super::encodings;

/// What converters write for a character that they cannot.
const MARKS: [char; 4] = ['?', char::REPLACEMENT_CHARACTER, '¿', '\u{1a}'];

/// The limits in bytes of the types that declare no length.
const TYPE_LIMITS: [u64; 2] = [(1 << 16) - 1, (1 << 24) - 1];

/// Shorter text may fit a change by chance, as a random letter may be the source's in another case.
pub(super) const PLAIN_BYTES: usize = 4;

pub(super) fn common_start(bytes: Sides<&[u8]>) -> usize {
    bytes.source.iter().zip(bytes.target).take_while(|(source, target)| source == target).count()
}

pub(super) fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

pub(super) fn observe_bytes(bytes: Sides<&[u8]>, clues: &mut Clues) {
    if let Some(lost) = bytes.source.strip_prefix(bytes.target) {
        let kept = bytes.target.len() as u64;
        weigh_cuts(Change::CutToBytes, kept..=kept, &TYPE_LIMITS, lost.len(), clues);
    }
}

/// Unless `is_text`, a side is a document.
pub(super) fn observe(bytes: Sides<&[u8]>, is_text: bool, facts: &ColumnFacts, clues: &mut Clues) {
    find_cuts(bytes, facts, clues);
    let first = common_start(bytes);
    let starts_foreign = bytes.map(|bytes| bytes.get(first).is_some_and(|byte| !byte.is_ascii()));
    if starts_foreign.any(|&is| is) {
        encodings::observe(bytes, first, clues);
    }
    let Ok(texts) = Sides::try_from_fn(|side| str::from_utf8(bytes[side])) else { return };
    let start = texts.source.floor_char_boundary(first);
    let rests = texts.map(|text| text.get(start..).unwrap_or_default());
    find_whitespace(texts, rests, is_text, clues);
    find_case(texts, rests, clues);
    if starts_foreign.any(|&is| is) {
        find_normalization(texts, clues);
    }
    if starts_foreign.source {
        find_replacements(texts, rests, clues);
    }
}

fn find_cuts(bytes: Sides<&[u8]>, facts: &ColumnFacts, clues: &mut Clues) {
    // A character that was cut in two may have been replaced since.
    let whole =
        bytes.target.strip_suffix("\u{fffd}".as_bytes()).filter(|_| !bytes.source.starts_with(bytes.target));
    let kept = whole.unwrap_or(bytes.target);
    let Some(lost @ [next, ..]) = bytes.source.strip_prefix(kept) else { return };
    let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| !is_continuation(byte)).count();
    let spaces = lost.iter().take(4).take_while(|&&byte| byte == b' ' && facts.loses_padding()).count();
    // The limit may lie within spaces that were then trimmed, or within the next character.
    let spaces = spaces.min(lost.len() - 1) as u64;
    let (length, slack) = (kept.len() as u64, spaces + u64::from(next.leading_ones().saturating_sub(1)));
    let least = length + u64::from(whole.is_some());
    weigh_cuts(Change::CutToBytes, least..=length + slack, &TYPE_LIMITS, characters(lost), clues);
    if whole.is_some() || is_continuation(*next) {
        return;
    }
    let declared = match facts.declared(Side::Target) {
        Some(Type::Text { max_chars, .. }) => max_chars.as_slice(),
        _ => &[],
    };
    let length = characters(kept) as u64;
    weigh_cuts(Change::CutToCharacters, length..=length + spaces, declared, characters(lost), clues);
    if *next >= 0xf0 && kept.iter().all(|&byte| byte < 0xf0) {
        clues.plain(Change::CutAtFourByte);
    }
}

/// A cut to any of `lengths` would give the target. One to a length in `limits` is plain.
fn weigh_cuts(
    cut: fn(u64) -> Change,
    lengths: RangeInclusive<u64>,
    limits: &[u64],
    lost: usize,
    clues: &mut Clues,
) {
    let (kept, is_sole) = (*lengths.start(), lengths.start() == lengths.end());
    for length in lengths.filter(|_| kept > 0) {
        clues.closeness = Some(0);
        clues.weigh(cut(length), limits.contains(&length), 3 * kept.min(16) as u32, width(lost as u128 / 2));
        clues.all.last_mut().into_iter().for_each(|clue| clue.is_sole = is_sole);
    }
}

/// Here and below, `rests` are the texts from their first difference on.
fn find_whitespace(texts: Sides<&str>, rests: Sides<&str>, is_text: bool, clues: &mut Clues) {
    let same_without = |is_ignored: fn(char) -> bool| {
        let Sides { source, target } = rests.map(|rest| rest.chars().filter(move |&c| !is_ignored(c)));
        source.eq(target)
    };
    if !same_without(char::is_whitespace) {
        return;
    }
    clues.plain(Change::Whitespace);
    if is_text && texts.source.trim_end_matches(' ') == texts.target.trim_end_matches(' ') {
        clues.plain(Change::TrailingSpaces);
    }
    if same_without(|c| c == '\r') {
        clues.plain(Change::LineEndings);
    }
}

fn find_case(texts: Sides<&str>, rests: Sides<&str>, clues: &mut Clues) {
    // `ß` is `SS` in upper case, but it is not `ss` in another case.
    let is_upper =
        |side: Side| rests[side.other()].chars().flat_map(char::to_uppercase).eq(rests[side].chars());
    let lower =
        rests.map(|rest| rest.chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }));
    if !lower.source.eq(lower.target) && !Side::BOTH.into_iter().any(is_upper) {
        return;
    }
    let length = texts.source.len().min(PLAIN_BYTES);
    let changes = [
        (Change::UpperCased, !texts.target.contains(char::is_lowercase)),
        (Change::LowerCased, !texts.target.contains(char::is_uppercase)),
        (Change::Case, true),
    ];
    for (change, _) in changes.into_iter().filter(|(_, holds)| *holds) {
        clues.weigh(change, length == PLAIN_BYTES, 4 * length as u32, 0);
    }
}

fn find_normalization(Sides { source, target }: Sides<&str>, clues: &mut Clues) {
    if !source.nfkd().eq(target.nfkd()) {
        return;
    }
    let changes = [
        (Change::Composed, source.nfc().eq(target.chars())),
        (Change::Decomposed, source.nfd().eq(target.chars())),
        (Change::Canonical, source.nfd().eq(target.nfd())),
        (Change::Compatible, true),
    ];
    changes.into_iter().filter(|(_, holds)| *holds).for_each(|(change, _)| clues.plain(change));
}

fn find_replacements(texts: Sides<&str>, rests: Sides<&str>, clues: &mut Clues) {
    let is_four_byte = |c: char| c.len_utf8() == 4;
    let is_foreign = |c: char| !c.is_ascii();
    if let Some(mark) = rests.target.chars().next().filter(|c| MARKS.contains(c)) {
        // A converter writes one mark for each character, for each byte, or for each half of a surrogate pair.
        let counts: [fn(char) -> usize; 3] = [|_| 1, char::len_utf8, char::len_utf16];
        let is_marked = |is_lost: &dyn Fn(char) -> bool| {
            let marks = |count: usize, rest: &str| {
                rest.chars()
                    .take(count)
                    .eq(std::iter::repeat_n(mark, count))
                    .then_some(count * mark.len_utf8())
            };
            counts.iter().any(|count| replaces(rests, |c, rest| marks(count(c), rest).filter(|_| is_lost(c))))
        };
        if is_marked(&is_foreign) {
            clues.plain(Change::Marked(mark));
            if is_marked(&is_four_byte) {
                clues.plain(Change::FourByteMarked(mark));
            }
        }
    }
    // A text that lost only its end may have been cut, and one that lost everything may have been emptied.
    let length = texts.target.len().min(PLAIN_BYTES);
    let (is_plain, bits) = (length == PLAIN_BYTES && !rests.target.is_empty(), 4 * length as u32);
    let keeps_up_to = |last: char| texts.source.chars().filter(|&c| c <= last).eq(texts.target.chars());
    if keeps_up_to('\u{ffff}') {
        clues.weigh(Change::FourByteDropped, is_plain, bits, 0);
    }
    if ['\u{7f}', '\u{ff}', '\u{ffff}'].into_iter().any(keeps_up_to) {
        clues.weigh(Change::Dropped, is_plain, bits, 0);
    } else if replaces(rests, |c, rest| {
        base_letter(c).filter(|&base| rest.starts_with(base)).map(char::len_utf8)
    }) {
        clues.weigh(Change::Unaccented, is_plain, bits, 0);
    }
}

/// Whether the target is the source with some characters replaced. Given a character and the rest of the target,
/// `stand_in` returns the length of what has replaced it there.
fn replaces(texts: Sides<&str>, stand_in: impl Fn(char, &str) -> Option<usize>) -> bool {
    let rest = texts
        .source
        .chars()
        .try_fold(texts.target, |rest, c| rest.strip_prefix(c).or_else(|| rest.get(stand_in(c, rest)?..)));
    rest == Some("")
}

/// The letter under an accented one.
fn base_letter(accented: char) -> Option<char> {
    let (mut base, mut has_accent) = (None, false);
    decompose_canonical(accented, |part| match is_combining_mark(part) {
        true => has_accent = true,
        false => base = Some(part),
    });
    base.filter(|_| has_accent)
}
