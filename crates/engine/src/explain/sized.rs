//! Sizes, and bytes that follow their size, as the spools hold them.

#[inline]
pub(super) fn write_size(size: usize, out: &mut Vec<u8>) {
    match u8::try_from(size) {
        Ok(size) if size < u8::MAX => out.push(size),
        _ => out.extend([u8::MAX].into_iter().chain((size as u64).to_le_bytes())),
    }
}

#[inline]
pub(super) fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    write_size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

#[inline]
pub(super) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline]
pub(super) fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    match take(bytes)? {
        [u8::MAX] => usize::try_from(u64::from_le_bytes(take(bytes)?)).ok(),
        [size] => Some(size.into()),
    }
}

#[inline]
pub(super) fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = take_size(bytes)?;
    bytes.split_off(..size)
}
