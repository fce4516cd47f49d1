//! Files that are not plain text: those that decompress to it, and the names of the others.

use std::io::{self, BufRead, BufReader, Read};

use rowproof_model::{Error, Result};
use rowproof_objects::Location;

pub(super) type Input = Box<dyn Read + Send>;

/// Formats of tables, which `infer` does not know.
const TABLES: [(&[u8], &str); 7] = [
    (b"PAR1", "compressed Parquet"),
    (b"Obj\x01", "Avro"),
    (b"ORC", "ORC"),
    (b"ARROW1", "compressed Arrow"),
    (b"\xff\xff\xff\xff", "an Arrow stream"),
    (b"PGDMP", "a pg_dump archive"),
    (b"PGCOPY\n", "PostgreSQL's binary COPY"),
];

/// The bytes of all of a file's streams, and whether they were compressed.
pub(super) fn decompressed(path: &Location) -> io::Result<(Input, bool)> {
    let mut file = BufReader::with_capacity(128 << 10, path.open()?);
    let input: Input = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        // pzstd starts with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(file)?)
        }
        _ => return Ok((Box::new(file), false)),
    };
    Ok((input, true))
}

/// A signature alone proves nothing, since a header may start with a bitmap's `BM`. It takes a zero byte too.
///
/// MariaDB's `INTO OUTFILE` writes a BIT as its bytes, zeros included. So a field may be one zero byte, and may hold
/// any number of them if the other side `has_bits`.
pub(super) fn refuse_binary(start: &[u8], has_bits: bool) -> Result<()> {
    let table = TABLES.iter().find(|(signature, _)| start.starts_with(signature));
    let other =
        || infer::get(start).map(|kind| format!("a .{} file ({})", kind.extension(), kind.mime_type()));
    let name = table.map(|(_, name)| (*name).to_owned()).or_else(other);
    if let Some(name) = name.filter(|_| start.contains(&0) || start.starts_with(b"%PDF-")) {
        return Err(Error::new(format!("it is {name}, and not CSV"))
            .with_help("unpack it, or export its rows as CSV, Parquet or JSON Lines"));
    }
    let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut fields = line.split(|byte| b"\t,;|\"\r".contains(byte));
    if !has_bits && fields.any(|field| field.len() > 1 && field.contains(&0)) {
        return Err(Error::new("line 1 has a zero byte, so the file is binary, or not in UTF-8")
            .with_help("save it as CSV in UTF-8, or name its encoding, as in --csv encoding=utf-16le"));
    }
    Ok(())
}
