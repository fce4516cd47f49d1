use std::io::{Cursor, Write};
use std::sync::Arc;

use rowproof_model::{Advice, Result, RowBuf, Type};
use rowproof_testkit::fuzz;

use super::{Sheet, serial};
use crate::test_scans::{self, advice, shown};

/// Style 1 is a date, and style 2 a duration.
fn workbook(sheet: &[u8], is_1904: bool) -> Vec<u8> {
    let link = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let book = format!(
        r#"<workbook xmlns:r="r"><workbookPr date1904="{is_1904}"/><sheets><sheet name="S" r:id="r"/></sheets></workbook>"#
    );
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>"#;
    let parts: [(_, Vec<u8>); 5] = [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").into()),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/s.xml").into()),
        ("xl/workbook.xml", book.into()),
        ("xl/styles.xml", styles.into()),
        ("xl/worksheets/s.xml", sheet.into()),
    ];
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        let stored =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(&content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A line is a row, with `|` between its cells. A cell is text unless a mark starts it: `n:` a number, `d:` a date, `h:`
/// a duration, `b:` a boolean, `#` an error, or `=` a formula without a value.
fn sheet(rows: &str, merged: &str) -> String {
    let cell = |cell: &str| match cell.split_at_checked(2).unwrap_or_default() {
        _ if cell.is_empty() => "<c/>".to_owned(),
        _ if cell.starts_with('#') => format!(r#"<c t="e"><v>{cell}</v></c>"#),
        _ if cell.starts_with('=') => "<c><f>1+1</f><v/></c>".to_owned(),
        ("n:", value) => format!("<c><v>{value}</v></c>"),
        ("d:", value) => format!(r#"<c s="1"><v>{value}</v></c>"#),
        ("h:", value) => format!(r#"<c s="2"><v>{value}</v></c>"#),
        ("b:", value) => format!(r#"<c t="b"><v>{value}</v></c>"#),
        _ => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    let row = |row: &str| format!(r#"<row hidden="1">{}</row>"#, String::from_iter(row.split('|').map(cell)));
    let merged =
        String::from_iter(merged.split_whitespace().map(|cells| format!(r#"<mergeCell ref="{cells}"/>"#)));
    let rows = String::from_iter(rows.lines().map(row));
    format!("<worksheet><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>")
}

/// The last piece is read first.
fn read(content: &[u8], advice: &Advice) -> Result<Vec<RowBuf>> {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, content).unwrap();
    let file = super::open(Arc::new(Sheet::read(&path.path().into(), None)?), advice)?;
    let (columns, mut rows) = (Vec::from_iter(0..file.shape().columns.len()), Vec::new());
    for piece in (0..file.shape().pieces).rev() {
        rows.splice(..0, test_scans::agreed(columns.len(), || file.scan(&columns, piece..piece + 1))?);
    }
    Ok(rows)
}

fn rows(rows: &str, advice: &Advice) -> Result<Vec<String>> {
    read(&workbook(sheet(rows, "").as_bytes(), false), advice).map(|rows| shown(&rows))
}

#[test]
fn a_table_is_found_wherever_it_is_and_no_column_is_lost() {
    let advice = advice("", &[Type::signed(32), Type::TEXT]);
    for layout in ["a|b\nn:1|x\nn:2|", "\n|Report\n\n|a||b\n|n:1||x\n\n|n:2", "n:1|x\nn:2"] {
        assert_eq!(rows(layout, &advice).unwrap(), ["1|'x'", "2|NULL"], "{layout}");
    }
    let late = format!("a|b\n{}n:2|y||stray", "n:1|x\n".repeat(300));
    assert_eq!(rows(&late, &advice).unwrap()[299..], ["1|'x'|NULL", "2|'y'|'stray'"]);
}

#[test]
fn a_cell_keeps_all_that_it_holds() {
    let cases = [
        (
            Type::Decimal { limits: None },
            "n:19.989999999999998 n:0.30000000000000004 1.5 02134",
            "19.99 0.30000000000000004 1.5 '02134'",
        ),
        (
            Type::signed(64),
            "n:9007199254740991 n:1.23456789012345E+18 b:1",
            "9007199254740991 1234567890123450000 1",
        ),
        (Type::Float64, "n:9007199254740993 n:1E-7", "9007199254740992 0.0000001"),
        (Type::TEXT, "n:90210 02134 d:45323", "'90210' '02134' '2024-02-01'"),
        (
            Type::Date,
            "d:1 d:59 d:60 d:61 d:-1 13/02/2024 n:45323",
            "1900-01-01 1900-02-28 '1900-02-29' 1900-03-01 1899-12-29 2024-02-13 45323",
        ),
        (
            Type::Time { digits: 6 },
            "d:0 d:0.33333333333333331 h:1.5 h:-0.25",
            "00:00:00 08:00:00 36:00:00 -06:00:00",
        ),
    ];
    for (kind, cells, expected) in cases {
        assert_eq!(
            rows(&format!("a\n{}", cells.replace(' ', "\n")), &advice("", &[kind])).unwrap().join(" "),
            expected
        );
    }
    let in_1904 = workbook(sheet("a\nd:0\nd:60\nd:43861.5", "").as_bytes(), true);
    let moments = shown(&read(&in_1904, &advice("", &[Type::Timestamp { digits: 0 }])).unwrap());
    assert_eq!(moments, ["1904-01-01T00:00:00", "1904-03-01T00:00:00", "2024-02-01T12:00:00"]);
}

#[test]
fn a_time_loses_its_float_noise_and_keeps_its_fraction() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (days, millis) = (random.u32(61..2_958_465), random.i64(0..86_400_000));
        let exact = f64::from(days) + millis as f64 / 86_400_000.0;
        for digits in [15, 17] {
            let serial = format!("{exact:.*e}", digits - 1).parse().unwrap();
            let nanos = serial::moment(serial, false).and_then(|value| value.as_date_time()).unwrap().nanos;
            assert_eq!(nanos, millis * 1_000_000, "{serial}");
        }
    }
    let shown = |serial| serial::moment(serial, false).unwrap().to_string();
    assert_eq!(shown(45324f64.next_down()), "2024-02-02");
    assert_eq!(shown(45323.5 + 400e-6 / 86_400.0), "2024-02-01T12:00:00.0004");
    assert_eq!(serial::moment(f64::NAN, false), None);
}

#[test]
fn a_doubt_is_named_with_its_cell() {
    let kinds = [Type::signed(32), Type::signed(64)];
    let cases = [
        ("#DIV/0!", "cell B3, `b`: it holds the error #DIV/0!"),
        ("=", "cell B3, `b`: its formula has never been calculated"),
        ("n:9007199254740993", "cell B3, `b`: it is a whole number with more digits than a sheet keeps"),
        ("NULL", "line 3, `b`: `NULL` may be NULL or text"),
    ];
    for (cell, words) in cases {
        let error = rows(&format!("a|b\nn:1|n:1\nn:2|{cell}"), &advice("", &kinds)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(rows("a|b\nn:1|#N/A", &advice("null=#N/A", &kinds)).unwrap(), ["1|NULL"]);
    let merged =
        |cells, advice| read(&workbook(sheet("Title\na|b\nn:1|n:5\nn:2", cells).as_bytes(), false), &advice);
    assert!(merged("A1:B1", advice("", &kinds)).is_ok());
    assert!(merged("A1:B1 B3:B4", advice("", &kinds)).unwrap_err().to_string().contains("B3:B4 are merged"));
    assert!(merged("B3:B4", Advice { ignored: vec!["B".to_owned()], ..advice("", &kinds) }).is_ok());
    assert_eq!([0, 25, 26, 16_383].map(|column| super::reference(column, 1)), ["A1", "Z1", "AA1", "XFD1"]);
}

#[test]
fn what_is_no_workbook_says_what_it_is() {
    let whole = workbook(sheet("a\nn:1234", "").as_bytes(), false);
    let at = memchr::memmem::find(&whole, b"1234").unwrap();
    let flipped = [&whole[..at], b"9", &whole[at + 1..]].concat();
    let cases: [(&[u8], &str); 6] = [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1 and so on", "old format of Office"),
        (b"a,b\n", "is none"),
        (b"", "is empty"),
        (&whole[..whole.len() - 30], "cannot be read as an .xlsx"),
        (&flipped, "cannot be read as an .xlsx"),
        (&workbook(sheet("|", "").as_bytes(), false), "sheets are all empty"),
    ];
    for (content, words) in cases {
        let error = read(content, &Advice::default()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn fuzzed_sheets() {
    let samples = [
        sheet("a|b|c|d\nn:1.5|x|d:45323.25|h:1.5\nn:-2e3||29 Feb 2024|b:1", ""),
        sheet("Title\n\na|b|c|d\nn:1|x", "A1:D1").replace("<row ", r#"<row spans="1:4" "#),
    ];
    let kinds =
        [Type::Decimal { limits: None }, Type::TEXT, Type::Instant { digits: 6 }, Type::Time { digits: 3 }];
    let words =
        r#"<c> </c> <v> </v> <row> </row> <f/> r="XFD9" r="4294967295" t="s" t="d" s="1" &amp; _x000D_ inf"#;
    fuzz::bytes(150, &samples, words, |sheet| {
        [&kinds[..], &[]].map(|kinds| read(&workbook(sheet, false), &advice("", kinds)).is_ok())[0]
    });
}

#[test]
fn fuzzed_archives() {
    fuzz::bytes(50, &[workbook(sheet("a|b\nn:1.5|x", "").as_bytes(), true)], "PK", |content| {
        read(content, &Advice::default()).is_ok()
    });
}
