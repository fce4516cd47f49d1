//! The ways in which one value can have become another, and how much one pair of values says for each.

use std::cmp::Reverse;

use rowproof_model::{Reason, Side};
use serde::{Deserialize, Serialize};

use super::encodings::Encoding;
use crate::explain::sized::{take, take_size, write_size};

/// Stored explanations hold the names of the variants and their fields.
///
/// Of two changes that hold for equally many rows the earlier is taken, so the narrower comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Change {
    EmptyAsNull,
    ZeroDateAsNull,
    /// NULL became the value that has this hash.
    NullAs(u64),
    TrailingSpaces,
    LineEndings,
    Whitespace,
    UpperCased,
    LowerCased,
    Case,
    Composed,
    Decomposed,
    Canonical,
    Compatible,
    /// `garbled` is the side that holds the misread text.
    Mojibake {
        garbled: Side,
        twice: bool,
        written: Encoding,
        read: Encoding,
    },
    FourByteMarked(char),
    Marked(char),
    FourByteDropped,
    Dropped,
    Unaccented,
    CutAtFourByte,
    CutToCharacters(u64),
    CutToBytes(u64),
    /// What `--allow-rounding` accepts.
    Narrowed,
    Places {
        cut: bool,
        places: i8,
    },
    Float {
        single: bool,
    },
    Digits(u8),
    /// `tick` is in nanoseconds.
    Ticks {
        cut: bool,
        tick: Reverse<i64>,
    },
    Clamped {
        bits: u8,
        signed: bool,
    },
    Wrapped {
        bits: Reverse<u8>,
        signed: bool,
    },
    /// To the largest value that the column's digits can spell.
    ClampedToNines,
    ClampedFloat,
    /// To the limit that lies in this year.
    ClampedMoment(i32),
    ClampedDuration,
    WrappedMoment,
    /// The target is later by so many nanoseconds.
    Shifted(i128),
    /// By `digits * 10^exponent`.
    Scaled {
        divided: bool,
        digits: i64,
        exponent: i8,
    },
    /// With the column at this position.
    Swapped(usize),
    /// The target holds the source's value of the column at this position.
    MovedFrom(usize),
    /// The target holds the value that has this hash.
    Constant(u64),
}

impl Change {
    pub(super) fn reason(self) -> Reason {
        use Change::*;
        match self {
            EmptyAsNull | ZeroDateAsNull => Reason::EmptyAsNull,
            NullAs(_) => Reason::NullAsValue,
            TrailingSpaces | LineEndings | Whitespace => Reason::Whitespace,
            UpperCased | LowerCased | Case => Reason::Case,
            Composed | Decomposed | Canonical | Compatible => Reason::Normalization,
            Mojibake { .. } => Reason::Mojibake,
            FourByteMarked(_) | Marked(_) | FourByteDropped | Dropped | Unaccented => {
                Reason::ReplacedCharacters
            }
            CutAtFourByte | CutToCharacters(_) | CutToBytes(_) => Reason::Truncated,
            Narrowed | Places { .. } | Float { .. } | Digits(_) | Ticks { .. } => Reason::Rounded,
            Clamped { .. } | Wrapped { .. } | ClampedToNines | ClampedFloat => Reason::Overflow,
            ClampedMoment(_) | ClampedDuration | WrappedMoment => Reason::Overflow,
            Shifted(_) => Reason::TimeShift,
            Scaled { .. } => Reason::Scaled,
            Swapped(_) | MovedFrom(_) => Reason::SwappedColumns,
            Constant(_) => Reason::Constant,
        }
    }
}

/// A change that holds for one pair of values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clue {
    pub change: Change,
    /// A random value in the target's place would fit the change about once in `2^bits`.
    pub bits: u8,
    /// The same for a value that is only a little off, or is cut at a random place.
    pub near_bits: u8,
    /// For a cut, whether no other length would give these values.
    pub is_sole: bool,
}

impl Clue {
    /// The `bits` of a clue that needs no second row.
    const PLAIN: u8 = u8::MAX;

    pub(super) fn is_plain(&self) -> bool {
        self.bits == Clue::PLAIN
    }
}

/// All that one pair of values shows.
#[derive(Debug, Default)]
pub(super) struct Clues {
    pub all: Vec<Clue>,
    /// How near the values are, if they are numbers or times, or if one starts the other. See `Clue::near_bits`.
    pub closeness: Option<i8>,
}

impl Clues {
    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.closeness = None;
    }

    /// Nearly every value has a `Constant`, whose hash is quicker to copy than to encode.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[
            self.closeness.is_some().into(),
            self.closeness.unwrap_or(0).cast_unsigned(),
        ]);
        write_size(self.all.len(), out);
        for &Clue { change, bits, near_bits, is_sole } in &self.all {
            let is_constant = matches!(change, Change::Constant(_));
            out.extend_from_slice(&[bits, near_bits, u8::from(is_constant) << 1 | u8::from(is_sole)]);
            match change {
                Change::Constant(hash) => out.extend_from_slice(&hash.to_le_bytes()),
                // Memory takes every write.
                other => drop(postcard::to_io(&other, &mut *out)),
            }
        }
    }

    /// Becomes the clues that `bytes` begins with, and takes those.
    pub(super) fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
        let [is_close, closeness] = take(bytes)?;
        self.closeness = (is_close != 0).then_some(closeness.cast_signed());
        self.all.clear();
        for _ in 0..take_size(bytes)? {
            let [bits, near_bits, flags] = take(bytes)?;
            let change;
            if flags & 2 == 0 {
                (change, *bytes) = postcard::take_from_bytes(bytes).ok()?;
            } else {
                change = Change::Constant(u64::from_le_bytes(take(bytes)?));
            }
            self.all.push(Clue { change, bits, near_bits, is_sole: flags & 1 != 0 });
        }
        Some(())
    }

    /// Adds a change that could not be chance.
    pub(super) fn plain(&mut self, change: Change) {
        self.weigh(change, true, 0, 0);
    }

    pub(super) fn weigh(&mut self, change: Change, is_plain: bool, bits: u32, near_bits: u32) {
        let [bits, near_bits] = [bits, near_bits].map(|bits| bits.min(32) as u8);
        let bits = if is_plain { Clue::PLAIN } else { bits };
        self.all.push(Clue { change, bits, near_bits, is_sole: false });
    }

    pub(super) fn has(&self, change: Change) -> bool {
        self.all.iter().any(|clue| clue.change == change)
    }

    /// The nanoseconds by which the target's time is later.
    pub(super) fn shift(&self) -> Option<i128> {
        self.all
            .iter()
            .find_map(|clue| if let Change::Shifted(nanos) = clue.change { Some(nanos) } else { None })
    }
}

/// The number of binary digits in `number`.
pub(super) fn width(number: u128) -> u32 {
    u128::BITS - number.leading_zeros()
}
