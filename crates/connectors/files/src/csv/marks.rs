//! Where some bytes occur in a buffer, one bit for each position. Fields are short, so searching for each one's end
//! costs several times as much as finding all the ends at once.

#[derive(Default)]
pub(super) struct Marks(Vec<u64>);

impl Marks {
    /// None of `marks` is zero.
    pub fn find(&mut self, text: &[u8], marks: [u8; 5]) {
        let (blocks, rest) = text.as_chunks();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.0.clear();
        self.0.extend(blocks.iter().map(|block| bits(block, marks)));
        self.0.push(bits(&last, marks));
    }

    /// The positions from `start` on, ascending.
    #[inline]
    pub fn from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut block = start / 64;
        let mut bits = self.0.get(block).map_or(0, |bits| bits & u64::MAX << (start % 64));
        std::iter::from_fn(move || {
            while bits == 0 {
                block += 1;
                bits = *self.0.get(block)?;
            }
            let at = block * 64 + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(at)
        })
    }
}

#[inline]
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
