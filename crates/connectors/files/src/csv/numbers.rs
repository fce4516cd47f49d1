//! Numbers with decimal commas and thousands marks.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub const BOTH: [Decimal; 2] = [Decimal::Point, Decimal::Comma];

    /// Puts `text` into `plain` as `-1234.5`, and says whether it is a number under this convention.
    pub fn respell(self, text: &[u8], plain: &mut Vec<u8>) -> bool {
        let (point, thousands) = if self == Decimal::Point { (b'.', b',') } else { (b',', b'.') };
        plain.clear();
        let mut rest = match text {
            [b'-', rest @ ..]
            | [0xe2, 0x88, 0x92, rest @ ..]
            | [b'(', rest @ .., b')']
            | [rest @ .., b'-'] => {
                plain.push(b'-');
                rest
            }
            [b'+', rest @ ..] | rest => rest,
        };
        let has_zero_first = rest.starts_with(b"0");
        let (first, mut last) = (take_digits(&mut rest, plain), None);
        while let Some(after) = after_group_mark(rest, thousands) {
            rest = after;
            // India groups by two, before the last three.
            let follows_group = matches!(last.replace(take_digits(&mut rest, plain)), None | Some(2 | 3));
            if has_zero_first || !(1..=3).contains(&first) || !follows_group {
                return false;
            }
        }
        let mut digits = first;
        if let Some(after) = rest.strip_prefix(&[point]) {
            plain.push(b'.');
            rest = after;
            digits += take_digits(&mut rest, plain);
        }
        plain.extend_from_slice(rest);
        let has_sound_end = match rest {
            [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
                !exponent.is_empty() && exponent.iter().all(u8::is_ascii_digit)
            }
            _ => rest.is_empty(),
        };
        digits > 0 && last.is_none_or(|last| last == 3) && has_sound_end
    }

    pub fn word(self) -> &'static str {
        if self == Decimal::Point { "point" } else { "comma" }
    }
}

fn take_digits(rest: &mut &[u8], plain: &mut Vec<u8>) -> usize {
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    plain.extend_from_slice(digits);
    *rest = after;
    digits.len()
}

/// Apostrophes and the no-break spaces are marks under either convention.
fn after_group_mark(text: &[u8], thousands: u8) -> Option<&[u8]> {
    match text {
        [mark, rest @ ..] if [thousands, b' ', b'\''].contains(mark) => Some(rest),
        [0xc2, 0xa0, rest @ ..] | [0xe2, 0x80, 0xaf | 0x89 | 0x99, rest @ ..] => Some(rest),
        _ => None,
    }
}

pub(crate) fn has_mark(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'.' | b','))
}

/// Whether a number would lose part of it: a postal code's leading zero, or a telephone number's plus sign.
#[inline]
pub(crate) fn is_code(text: &[u8]) -> bool {
    match text {
        [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}
