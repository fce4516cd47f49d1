use std::path::Path;

use rowproof_model::{Advice, Result, RowBuf, Type, Value};
use rowproof_testkit::fuzz;

use crate::test_scans::{self, advice};

const WORDS: &str =
    r#""" \N \\ \. NULL NA sep=; rows) Feb PM AM T Z +05:30 e+ 0x \x null= header= years= dates="#;

/// In pieces of a few bytes, the file must have the same rows, or be refused as well.
fn rows(path: &Path, advice: &Advice) -> Result<Vec<RowBuf>> {
    let file = super::open(&path.into(), Some(advice))?;
    let columns = Vec::from_iter(0..file.shape().columns.len());
    let whole = test_scans::agreed(columns.len(), || file.scan(&columns, 0..1));
    let piece_bytes = (path.metadata().unwrap().len() / 16).max(3);
    assert_eq!(in_pieces(path, advice, piece_bytes).ok().as_ref(), whole.as_ref().ok());
    whole
}

/// The last piece is read first, since any thread may be ahead.
fn in_pieces(path: &Path, advice: &Advice, piece_bytes: u64) -> Result<Vec<RowBuf>> {
    let file = super::open_in_pieces(&path.into(), Some(advice), piece_bytes)?;
    let (columns, mut rows) = (Vec::from_iter(0..file.shape().columns.len()), Vec::new());
    for piece in (0..file.shape().pieces).rev() {
        rows.splice(..0, test_scans::rows(&mut *file.scan(&columns, piece..piece + 1)?)?);
    }
    Ok(rows)
}

/// The input is settings and a file, which is read against typed columns and against none.
#[test]
fn files() {
    use Type::*;
    let file = tempfile::NamedTempFile::new().unwrap();
    let kinds = [Decimal { limits: None }, Type::TEXT, Instant { digits: 6 }, Time { digits: 3 }, Bytes];
    let samples = [
        ["", "a,b,c,d,e\n1.5,\"x\"\"\n\",2024-02-29 12:00:00.5+01:00,-838:59:59,\\x00ff\n-2e3,,,,\n"],
        ["dates=dmy years=1950", "\u{feff}sep=;\r\na;b;c;d;e\r\n1.234,5;é;29.02.24 1:05 PM;10:00;0x00\r\n"],
        ["header=none columns=a,b,c,d,e", "1\ta\\tb\t2024-02-29\t\\N\t\\N\n2\t\\\\\t\\N\t00:00:01\t\\N\n"],
        ["footer=count null=NA", "a|b|c|d|e\n1|NA|29-Feb-2024 10:00|NA|NA\n(1 row)\n"],
    ];
    fuzz::bytes(200, &samples.map(fuzz::join), WORDS, |input| {
        let [settings, content] = fuzz::parts(input)[..] else { return false };
        std::fs::write(&file, content).unwrap();
        let settings = String::from_utf8_lossy(settings);
        [&kinds[..], &[]].map(|kinds| rows(file.path(), &advice(&settings, kinds)).is_ok())[0]
    });
}

#[test]
fn quoted_text_comes_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let advice =
        advice("separator=, quote=double escape=none encoding=utf-8", &[Type::signed(32), Type::TEXT]);
    fuzz::text(200, &["a \"b\",\r\n\\c"], WORDS, |text| {
        std::fs::write(&file, format!("a,b\n1,\"{}\"\n2,x\n", text.replace('"', "\"\""))).unwrap();
        let Ok(rows) = rows(file.path(), &advice) else { return false };
        let row = |key, text| RowBuf::from_iter([Value::integer(key), Value::text(text)]);
        assert_eq!(rows, [row(1, text), row(2, "x")]);
        true
    });
}

/// Most of these fields hold what would pass for whole rows, if a piece started inside them.
#[test]
fn a_file_has_the_same_rows_wherever_it_is_cut() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cases = [
        ("", "a,b\n1,\"x\n2,y\n3,z\"\n4,\"\"\"\n5,\"\"\"\n6,5\" disk\n7,\"\n\"\n\n8,w", 5),
        ("", "\u{feff}Title\r\n\r\na,b\r\n1,\"x\r\n2,y\"\r\n3,y\rz\r\n4,\u{feff}\r\n", 3),
        ("", "a;b\r1;\"x\r2;y\"\r3;z\r", 2),
        ("header=none escape=backslash", "1\tx\\\n2\\\ty\n3\t\\\\\n4\t\\N\n", 3),
        ("quote=single escape=backslash", "a,b\n1,'x\\'\n2,y'\n3,\"z\n4,w\n", 3),
        ("quote=none", "a,b\n1,\"x\n2,y\"\n", 2),
    ];
    for (settings, content, count) in cases {
        std::fs::write(&file, content).unwrap();
        let advice = advice(settings, &[Type::signed(32), Type::TEXT]);
        let whole = rows(file.path(), &advice).unwrap();
        assert_eq!(whole.len(), count, "{content:?}");
        for bytes in 1..content.len() as u64 {
            assert!(
                super::open_in_pieces(&file.path().into(), Some(&advice), bytes).unwrap().shape().pieces > 1
            );
            assert_eq!(in_pieces(file.path(), &advice, bytes).unwrap(), whole, "{content:?} by {bytes}");
        }
    }
}

#[test]
fn a_fault_in_a_later_piece_is_reported_with_its_line_in_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let advice = advice("", &[Type::signed(32), Type::TEXT]);
    let sound = "1,\"x\ny\"\n2,z\n".repeat(3000);
    for (row, fault) in [("3,y,z", "has 3 fields"), ("3,\"y\"z", "has text after"), ("3,\"y", "has ")] {
        std::fs::write(&file, format!("a,b\n{sound}{row}\n{sound}")).unwrap();
        let error = in_pieces(file.path(), &advice, 5000).unwrap_err().to_string();
        assert!(error.contains(&format!("line 9002 {fault}")), "{error}");
    }
}
