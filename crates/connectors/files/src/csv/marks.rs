//! Finding where any of some bytes occur, 64 positions at a time. Fields are short, so searching for each one's end
//! costs several times as much as finding many ends at once.

/// None of them is zero.
#[derive(Clone, Copy)]
pub(super) struct Marks(pub [u8; 5]);

impl Marks {
    /// Their positions in `text` from `start` on, ascending.
    #[inline(always)]
    pub fn find(self, text: &[u8], start: usize) -> impl Iterator<Item = usize> {
        let (mut next, mut found) = (start, 0u64);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while found == 0 {
                    let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
                    found = match rest.first_chunk() {
                        Some(block) => bits(block, self.0),
                        None => last_bits(rest, self.0),
                    };
                    next += 64;
                }
                let at = next - 64 + found.trailing_zeros() as usize;
                found &= found - 1;
                Some(at)
            },
        )
    }
}

#[cold]
fn last_bits(rest: &[u8], marks: [u8; 5]) -> u64 {
    let mut block = [0; 64];
    block[..rest.len()].copy_from_slice(rest);
    bits(&block, marks)
}

#[inline(always)]
fn bits(block: &[u8; 64], [a, b, c, d, e]: [u8; 5]) -> u64 {
    // Without branches, so that the compiler compares many bytes at a time.
    let mut found = [0; 64];
    for (found, &byte) in found.iter_mut().zip(block) {
        *found = u8::from((byte == a) | (byte == b) | (byte == c) | (byte == d) | (byte == e));
    }
    // The product gathers the lowest bit of each of eight bytes in its highest byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    found.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}
