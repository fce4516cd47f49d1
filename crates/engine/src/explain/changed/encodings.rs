//! Clues that text was written in one encoding and read in another.

use encoding_rs::CoderResult;
use rowproof_model::{Side, Sides, worded};

use super::change::{Change, Clues};
use super::text::PLAIN_BYTES;

worded! {
    /// Many texts are misread alike in several encodings, so the likelier come first.
    pub enum Encoding {
        Utf8 = "UTF-8",
        Windows1252 = "Windows-1252",
        Latin1 = "ISO-8859-1",
        Windows1250 = "Windows-1250",
        Windows1251 = "Windows-1251",
        Latin2 = "ISO-8859-2",
        Latin9 = "ISO-8859-15",
        Windows1253 = "Windows-1253",
        Windows1254 = "Windows-1254",
        Windows1255 = "Windows-1255",
        Windows1256 = "Windows-1256",
        Windows1257 = "Windows-1257",
        Koi8 = "KOI8-R",
        Ibm866 = "IBM866",
        MacRoman = "Mac Roman",
        Gbk = "GBK",
        ShiftJis = "Shift_JIS",
        EucJp = "EUC-JP",
        EucKr = "EUC-KR",
        Big5 = "Big5",
    }
}

impl Encoding {
    /// `None` for ISO-8859-1, which the web's standard takes for Windows-1252.
    fn codec(self) -> Option<&'static encoding_rs::Encoding> {
        Some(match self {
            Encoding::Latin1 => return None,
            Encoding::Utf8 => encoding_rs::UTF_8,
            Encoding::Windows1252 => encoding_rs::WINDOWS_1252,
            Encoding::Windows1250 => encoding_rs::WINDOWS_1250,
            Encoding::Windows1251 => encoding_rs::WINDOWS_1251,
            Encoding::Latin2 => encoding_rs::ISO_8859_2,
            Encoding::Latin9 => encoding_rs::ISO_8859_15,
            Encoding::Windows1253 => encoding_rs::WINDOWS_1253,
            Encoding::Windows1254 => encoding_rs::WINDOWS_1254,
            Encoding::Windows1255 => encoding_rs::WINDOWS_1255,
            Encoding::Windows1256 => encoding_rs::WINDOWS_1256,
            Encoding::Windows1257 => encoding_rs::WINDOWS_1257,
            Encoding::Koi8 => encoding_rs::KOI8_R,
            Encoding::Ibm866 => encoding_rs::IBM866,
            Encoding::MacRoman => encoding_rs::MACINTOSH,
            Encoding::Gbk => encoding_rs::GBK,
            Encoding::ShiftJis => encoding_rs::SHIFT_JIS,
            Encoding::EucJp => encoding_rs::EUC_JP,
            Encoding::EucKr => encoding_rs::EUC_KR,
            Encoding::Big5 => encoding_rs::BIG5,
        })
    }

    /// Whether `bytes` in this encoding are `text`. It decodes a little at a time, to stop at the first difference.
    fn reads(self, mut bytes: &[u8], text: &str) -> bool {
        let Some(codec) = self.codec() else {
            return bytes.iter().map(|&byte| char::from(byte)).eq(text.chars());
        };
        let (mut decoder, mut piece, mut rest) =
            (codec.new_decoder_without_bom_handling(), [0; 24], text.as_bytes());
        loop {
            let (outcome, read, written, _) = decoder.decode_to_utf8(bytes, &mut piece, true);
            let Some(after) = rest.strip_prefix(&piece[..written]) else { return false };
            (bytes, rest) = (&bytes[read..], after);
            if outcome == CoderResult::InputEmpty {
                return rest.is_empty();
            }
        }
    }

    /// The bytes that were read as `text`, for the two western encodings.
    fn bytes_of(self, text: &str) -> Option<Vec<u8>> {
        let Some(codec) = self.codec() else { return text.chars().map(|c| u8::try_from(c).ok()).collect() };
        // Its last character is U+2122, so other scripts are ruled out without encoding them.
        let (bytes, _, is_lossy) = text.chars().all(|c| c <= '\u{2122}').then(|| codec.encode(text))?;
        (!is_lossy).then(|| bytes.into_owned())
    }
}

/// `first` is the position of the first byte that differs.
pub(super) fn observe(bytes: Sides<&[u8]>, first: usize, clues: &mut Clues) {
    // All of these encodings read ASCII alike, and read nothing else as ASCII.
    let start = bytes.source.iter().take(first).take_while(|byte| byte.is_ascii()).count();
    let (length, rests) = (bytes.source.len().min(PLAIN_BYTES), bytes.map(|bytes| &bytes[start..]));
    if rests.any(|rest| rest.first().is_none_or(u8::is_ascii)) {
        return;
    }
    for garbled in Side::BOTH {
        let Ok(right) = str::from_utf8(rests[garbled.other()]) else { continue };
        let mut found = |written, read, twice| {
            let is_plain = written == Encoding::Utf8 || length == PLAIN_BYTES;
            clues.weigh(Change::Mojibake { garbled, twice, written, read }, is_plain, 4 * length as u32, 0);
        };
        let legacy = || Encoding::ALL.iter().copied().filter(|&encoding| encoding != Encoding::Utf8);
        // A decoder gives U+FFFD for any bytes that it cannot read, so that character shows nothing of what was written.
        let writers = |bytes: &[u8]| {
            let is_written = |written: &Encoding| written.reads(bytes, right) && !right.contains('\u{fffd}');
            legacy().filter(is_written).collect::<Vec<_>>()
        };
        let Ok(wrong) = str::from_utf8(rests[garbled]) else {
            writers(rests[garbled]).into_iter().for_each(|written| found(written, Encoding::Utf8, false));
            continue;
        };
        // Misread UTF-8 never gets shorter, and a text that is nothing but marks has been replaced.
        if wrong.len() >= right.len() && wrong.chars().any(|c| !c.is_ascii() && c != '\u{fffd}') {
            let readers = legacy().filter(|read| read.reads(right.as_bytes(), wrong));
            readers.for_each(|read| found(Encoding::Utf8, read, false));
        }
        for read in [Encoding::Windows1252, Encoding::Latin1] {
            let Some(bytes) = read.bytes_of(wrong) else { continue };
            if str::from_utf8(&bytes).is_ok_and(|once| read.reads(right.as_bytes(), once)) {
                found(Encoding::Utf8, read, true);
            }
            writers(&bytes).into_iter().for_each(|written| found(written, read, false));
        }
    }
}
