use std::sync::Arc;

use rowproof_model::{
    Date, Difference, Heading, Kind, Neighbour, Numbered, Persistence, RowBuf, Sides, Subject, Value,
};
use rowproof_testkit::fuzz;

use super::{DiffWriter, Records, read};

const WORDS: &str = r#"<row> </row> <column/> <table name="t"> is_null="true" format="hex" &amp; &#0; &#13; &#xD800; &x;
    <![CDATA[ ]]> <!-- --> <!DOCTYPE <? ?> hvr_op"#;

/// Of one difference, in which each side that has the row holds `row`.
fn file(kind: Kind, row: &RowBuf) -> Vec<u8> {
    let columns =
        row.as_row().cells().map(|_| Heading { name: "c".to_owned(), ..Heading::default() }).collect();
    let subject = Arc::new(Subject { columns, key_len: 1, ..Subject::default() });
    let has_row = Sides { source: kind != Kind::Extra, target: kind != Kind::Missing };
    let difference = Difference {
        subject: Arc::clone(&subject),
        kind,
        order: Vec::new(),
        rows: has_row.map(|has| has.then(|| row.clone())),
        columns: vec![1],
        held_keys: Sides::default(),
        key_repeats: false,
        is_copy: false,
        block: None,
        persistence: Persistence::Unknown,
        evidence: None,
        checked: Date::ZERO.midnight(),
    };
    let neighbour =
        (kind == Kind::Missing).then(|| Neighbour { number: 2, row: row.clone(), columns: vec![0] });
    let numbers = has_row.map(|has| has.then_some(1));
    let mut writer = DiffWriter::new(Vec::new(), &subject, false).unwrap();
    writer.write(&Numbered { difference, numbers, neighbour, moved: Sides::default() }).unwrap();
    writer.finish().unwrap()
}

#[test]
fn diff_files() {
    let row =
        RowBuf::from_iter([Value::text("a<b"), Value::Null, Value::Bytes(b"\0\xff"), Value::text("\0")]);
    let samples: Vec<_> = Kind::ALL.iter().map(|&kind| file(kind, &row)).collect();
    fuzz::bytes(500, &samples, WORDS, |bytes| {
        let mut records = Records::new(std::io::sink()).unwrap();
        read(bytes, |entry| records.write(&entry).map_err(rowproof_formats::output_error)).is_ok()
    });
}

#[test]
fn values_come_back_from_a_diff_file() {
    fuzz::bytes(300, &[" a\r\n<b> # &é; "], WORDS, |bytes| {
        let (row, mut found) = (RowBuf::from_iter([Value::Text(bytes), Value::Bytes(bytes)]), None);
        let take = |entry: super::Entry| {
            found = entry.lines.target;
            Ok(())
        };
        read(&file(Kind::Extra, &row)[..], take).unwrap();
        let text = if str::from_utf8(bytes).is_ok() { Value::Text(bytes) } else { Value::Bytes(bytes) };
        assert_eq!(found.unwrap().row, RowBuf::from_iter([text, Value::Bytes(bytes)]));
        true
    });
}
