//! Snappy's raw format, which most Parquet files use. Decoding it is the largest cost of comparing them.
//!
//! Pages of numbers or short texts are mostly elements of a few bytes, in no order that a processor can predict. The
//! `snap` crate branches on each one's kind. Here a short element of either kind takes the same steps, and where the
//! next one starts is worked out beforehand, for many bytes at once.

use std::hint::select_unpredictable;

/// A short element is copied as this many bytes, and the next one overwrites those that are too many.
const SHORT: usize = 16;
/// The input is taken in stretches of this length.
const STRETCH: usize = 1024;
/// No element gives more bytes for each of its own.
const MOST_GROWTH: usize = 22;

/// What an element's first byte says. A copy's offset is the next two bytes under `mask`, and then `high`.
#[derive(Clone, Copy)]
struct Tag {
    length: u8,
    mask: u16,
    high: u16,
}

const TAGS: [Tag; 256] = {
    let mut tags = [Tag { length: 0, mask: 0, high: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let upper = (tag >> 2) as u8;
        tags[tag] = match tag & 3 {
            0 => Tag { length: upper + 1, mask: 0, high: 0 },
            1 => Tag { length: (upper & 7) + 4, mask: 0xff, high: (tag as u16 >> 5) << 8 },
            2 => Tag { length: upper + 1, mask: 0xffff, high: 0 },
            // An offset of four bytes never counts as short.
            _ => Tag { length: u8::MAX, mask: 0, high: 0 },
        };
        tag += 1;
    }
    tags
};

/// `plain`, and then what `compressed` stands for. `None` if that is damaged.
pub(super) fn decompress(plain: &[u8], compressed: &[u8]) -> Option<Vec<u8>> {
    let (header, input) =
        compressed.split_at(compressed.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1);
    let length = header.iter().rev().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7f));
    let length = usize::try_from(length).ok().filter(|length| length / MOST_GROWTH <= input.len())?;
    let mut all = vec![0; plain.len() + length];
    let (start, output) = all.split_at_mut(plain.len());
    start.copy_from_slice(plain);
    let (mut from, mut to, mut sizes) = (0, 0, [0; STRETCH]);
    while from < input.len() {
        let Some(stretch) = input[from..].first_chunk() else {
            (from, to) = element(input, output, from, to)?;
            continue;
        };
        for (size, &tag) in sizes.iter_mut().zip(stretch) {
            *size = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
        }
        let (base, mut at) = (from, 0);
        while at < STRETCH {
            (at, to) = short_elements(stretch, &sizes, output, at, to);
            if at < STRETCH {
                (from, to) = element(input, output, base + at, to)?;
                at = from - base;
            }
        }
        from = base + at;
    }
    (to == output.len()).then_some(all)
}

/// Decodes from `at` up to the first element that is not short or not sound, and says where it stopped on both sides.
#[inline(always)]
fn short_elements(
    stretch: &[u8; STRETCH + SHORT],
    sizes: &[u8; STRETCH],
    output: &mut [u8],
    mut at: usize,
    mut to: usize,
) -> (usize, usize) {
    while at < STRETCH {
        let (tag, next) = (stretch[at], u16::from_le_bytes([stretch[at + 1], stretch[at + 2]]));
        let Tag { length, mask, high } = TAGS[usize::from(tag)];
        let (length, offset, is_literal) =
            (usize::from(length), usize::from(next & mask | high), tag & 3 == 0);
        // A copy that is longer than its offset reads what it has itself written.
        let longest = offset | (usize::from(is_literal) * SHORT);
        if to + SHORT > output.len() || offset > to || length > SHORT || length > longest {
            break;
        }
        let (Some(literal), Some(copied)) =
            (stretch[at + 1..].first_chunk::<SHORT>(), output[to - offset..].first_chunk())
        else {
            break;
        };
        let bytes = *select_unpredictable(is_literal, literal, copied);
        output[to..to + SHORT].copy_from_slice(&bytes);
        (at, to) = (at + usize::from(sizes[at]), to + length);
    }
    (at, to)
}

/// Decodes any one element, and says where the next starts on both sides.
#[inline(always)]
fn element(input: &[u8], output: &mut [u8], from: usize, to: usize) -> Option<(usize, usize)> {
    let tag = usize::from(*input.get(from)?);
    let (kind, upper) = (tag & 3, tag >> 2);
    let extra = [upper.saturating_sub(59), 1, 2, 4][kind];
    let next = from + 1 + extra;
    let number =
        input.get(from + 1..next)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
    if kind == 0 {
        let length = if extra == 0 { upper } else { number }.checked_add(1)?;
        output.get_mut(to..)?.get_mut(..length)?.copy_from_slice(input.get(next..)?.get(..length)?);
        return Some((next + length, to + length));
    }
    let (length, offset) =
        if kind == 1 { ((upper & 7) + 4, tag >> 5 << 8 | number) } else { (upper + 1, number) };
    let start = to.checked_sub(offset).filter(|_| offset > 0 && to + length <= output.len())?;
    let mut done = 0;
    while done < length {
        let some = (offset + done).min(length - done);
        output.copy_within(start..start + some, to + done);
        done += some;
    }
    Some((next, to + length))
}

#[cfg(test)]
mod tests {
    use super::decompress;

    #[test]
    fn it_agrees_with_the_snap_crate_on_sound_input_and_on_damaged() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..40 {
            let mut plain = Vec::new();
            while plain.len() < round * 300 {
                let length = if random.u8(..) < 8 { random.usize(1..400) } else { random.usize(1..20) };
                let most = if random.bool() { 9 } else { 5000 };
                let offset = random.usize(..=plain.len().min(most));
                for _ in 0..length {
                    plain.push(if offset < 2 + round % 2 {
                        random.u8(..)
                    } else {
                        plain[plain.len() - offset]
                    });
                }
                plain.extend(std::iter::repeat_n(0, random.usize(..7)));
            }
            let compressed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            assert_eq!(decompress(b"ab", &compressed), Some([b"ab", &plain[..]].concat()));
            for _ in 0..60 {
                let mut damaged = compressed.clone();
                damaged[random.usize(..compressed.len())] = random.u8(..);
                damaged.truncate(if random.u8(..) < 20 { random.usize(..damaged.len()) } else { usize::MAX });
                assert_eq!(
                    decompress(&[], &damaged),
                    snap::raw::Decoder::new().decompress_vec(&damaged).ok()
                );
            }
        }
        // No encoder in use writes an offset of four bytes.
        assert_eq!(decompress(&[], &[7, 1 << 2, b'a', b'b', 4 << 2 | 3, 2, 0, 0, 0]).unwrap(), b"abababa");
        assert_eq!(decompress(&[], &[0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0]), None);
    }
}
