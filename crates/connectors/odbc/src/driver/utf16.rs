//! The UTF-16 in which drivers give text.

/// Half a surrogate pair is kept as three bytes that are not UTF-8, so that it differs from all other text.
pub(super) fn push_utf16(units: &[u16], text: &mut Vec<u8>) {
    if units.iter().all(|unit| *unit < 0x80) {
        return text.extend(units.iter().map(|unit| *unit as u8));
    }
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded.map_err(|half| half.unpaired_surrogate()) {
            Ok(character) => text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(half) => text.extend([0xed, 0x80 | ((half >> 6) as u8 & 0x3f), 0x80 | (half as u8 & 0x3f)]),
        }
    }
}
