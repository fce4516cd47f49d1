use std::path::Path;
use std::sync::Arc;

use rowproof_model::{Advice, Result, RowBuf, Type, Value};
use rowproof_testkit::fuzz;

use super::Survey;
use crate::test_scans::{self, advice, shown};

/// In pieces of `piece_bytes`, of which the last is read first.
fn in_pieces(paths: &[&Path], advice: &Advice, piece_bytes: u64) -> Result<Vec<RowBuf>> {
    let survey = Survey::of(&Vec::from_iter(paths.iter().map(|&path| path.into())), piece_bytes)?;
    let mut rows = Vec::new();
    for file in super::open(&Arc::new(survey), advice)?.iter().rev() {
        let columns = Vec::from_iter(0..file.shape().columns.len());
        for piece in (0..file.shape().pieces).rev() {
            rows.splice(..0, test_scans::agreed(columns.len(), || file.scan(&columns, piece..piece + 1))?);
        }
    }
    Ok(rows)
}

/// However the file is cut, it has the same rows or the same error.
fn rows(content: impl AsRef<[u8]>, advice: &Advice) -> Result<Vec<RowBuf>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let whole = in_pieces(&[file.path()], advice, 1 << 30);
    assert_eq!(in_pieces(&[file.path()], advice, 3).ok().as_ref(), whole.as_ref().ok());
    whole
}

#[test]
fn every_layout_has_the_same_rows() {
    let layouts = [
        "{\"a\":1,\"b\":\"x\\n\"}\n{\"a\":2}\n{\"b\":\"}\",\"\\u0061\":null}\n",
        "\u{feff}{\"a\":1,\"b\":\"x\\n\"}\r\n\r\n  \r\n{ \"a\" : 2 }\r\n\u{feff}{\"b\":\"}\"}",
        r#"[{"a":1,"b":"x\n"},{"a":2},{"b":"}"}]"#,
        "[\n{\"a\":1,\"b\":\"x\\n\"},\n{\"a\":2}\n]\n[]\n[{\"b\":\"}\"}]\n",
        "{\n  \"a\": 1,\n  \"b\": \"x\\n\"\n}\n{\n  \"a\": 2\n}{\"b\":\"}\"}",
    ];
    let utf_16 = format!("\u{feff}{}", layouts[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = zstd::encode_all(layouts[2].as_bytes(), 1).unwrap();
    for content in layouts.map(Vec::from).into_iter().chain([utf_16, packed]) {
        assert_eq!(shown(&rows(content, &Advice::default()).unwrap()), ["1|'x\n'", "2|NULL", "NULL|'}'"]);
    }
}

#[test]
fn a_value_keeps_all_that_it_holds() {
    let (decimal, array) = (Type::Decimal { limits: None }, Type::Array(Box::new(Type::Date)));
    let cases = [
        (
            Type::signed(64),
            "9007199254740993 true \"12\" \"02134\" 1e3",
            "9007199254740993 1 12 '02134' 1000",
        ),
        (decimal, "0.1000000000000000000000001 NaN", "0.1000000000000000000000001 NaN"),
        (Type::Float64, "0.10000000000000001 9007199254740993 -Infinity", "0.1 9007199254740993 -Infinity"),
        (Type::TEXT, "1.50 \"NULL\" \"\" [1] false null", "'1.50' 'NULL' '' '[1]' 'false' NULL"),
        (Type::Date, "\"01/02/2024\" \"13/02/2024\" \"soon\"", "2024-02-01 2024-02-13 'soon'"),
        (
            Type::Instant { digits: 9 },
            "\"2024-02-01T01:00:00.000000001+01:00\"",
            "2024-02-01T00:00:00.000000001Z",
        ),
        (Type::Json, "{\"n\":1.10} \"12\" 12 null", "{\"n\":1.10} \"12\" 12 NULL"),
        (Type::Json, "\"[1]\" \"word\"", "'[1]' \"word\""),
        (array, "[\"2024-02-01\"]", "'[\"2024-02-01\"]'"),
    ];
    for (kind, values, expected) in cases {
        let content = String::from_iter(values.split(' ').map(|value| format!("{{\"a\":{value}}}\n")));
        assert_eq!(shown(&rows(content, &advice("", &[kind])).unwrap()).join(" "), expected);
    }
    let bytes = rows(r#"{"a":"AP8="}"#, &advice("bytes=base64", &[Type::Bytes])).unwrap();
    assert_eq!(bytes, [RowBuf::from_iter([Value::Bytes(&[0, 255])])]);
}

#[test]
fn a_key_of_any_row_or_part_is_a_column_of_all() {
    let folder = tempfile::tempdir().unwrap();
    let parts = ["{\"a\":1}\n".repeat(3000) + "{\"late\":true}\n", String::new(), "{\"a\":0.5}".to_owned()];
    let paths = ["1", "2", "3"].map(|name| folder.path().join(name));
    paths.iter().zip(parts).for_each(|(path, part)| std::fs::write(path, part).unwrap());
    let rows = in_pieces(&paths.each_ref().map(|path| &**path), &Advice::default(), 5000).unwrap();
    assert_eq!(shown(&rows[2999..]), ["1|NULL", "NULL|true", "0.5|NULL"]);
}

#[test]
fn a_fault_is_named_with_its_line() {
    let cases: [(&[u8], &str); 14] = [
        (b"{\"a\":\"x", "ends within the object that starts on line 3"),
        (b"{\"a\":1", "cut off"),
        (b"[{\"a\":null},", "array is never closed"),
        (b"{\"a\":\"x\n{\"a\":\"y\"}\n", "line 3 is not JSON"),
        (b"{\"a\":01}", "line 3 is not JSON"),
        (b"{\"a\":1,}", "line 3 is not JSON: expected a name"),
        (b"{\n\"a\":1\n\"b\":2}", "line 5 is not JSON, in the object from line 3"),
        (b"{\"a\":\"\xe9\"}", "line 3 is not JSON"),
        (b"{\"a\":1,\"\\u0061\":1}", "line 3: an object has the key `a` twice"),
        (b"[1,2]", "line 3 has something other than a JSON object"),
        (b"{\"a\":null},{\"a\":null}", "line 3 has something other"),
        (b"{\"a\":\"\\ud800\"}", "line 3, `a`: a string has half of a surrogate pair"),
        (b"{\"a\":\"01/02/2024\"}", "line 3, `a`: `01/02/2024` may have its day or its month first"),
        (b"{\"a\":1e999999999}", "line 3, `a`: `1e999999999` has too many digits"),
    ];
    for (row, words) in cases {
        let error =
            rows([b"{\"a\":null}\n\n", row].concat(), &advice("", &[Type::Date])).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = rows(r#"{"data":[{"a":1}]}"#, &advice("", &[Type::Date])).unwrap_err().to_string();
    assert!(error.contains("may hold the rows under `data`"), "{error}");
}

#[test]
fn only_an_array_or_the_user_can_say_that_there_are_no_rows() {
    assert!(rows("\n", &advice("", &[Type::Date])).unwrap_err().to_string().contains("the file is empty"));
    assert_eq!(rows("", &advice("header=none", &[Type::Date])).unwrap(), []);
    assert_eq!(rows("[ ]", &advice("", &[Type::Date])).unwrap(), []);
}

#[test]
fn json_is_told_from_csv_that_holds_it() {
    for start in ["{\"a\":1}\n{\"a\":2}", " [\n {\"a\": \"cut", "[]", "{}"] {
        assert!(super::starts_with_object(start.as_bytes()), "{start}");
    }
    for start in ["{\"a\":1}\t5\n", "[id],[name]\n", "{0f8fad5b-d9cb},1", "[],1", "a,b", ""] {
        assert!(!super::starts_with_object(start.as_bytes()), "{start}");
    }
}

/// A file that is read must be JSON, with as many objects as it has rows.
#[test]
fn fuzzed_files() {
    let samples = [
        "{\"a\":1.5,\"b\":\"x\\\"\\u00e9\",\"c\":\"2024-02-29T12:00:00Z\",\"d\":{\"e\":[1,null]}}\n{\"a\":-2e3,\"d\":true}\n",
        "[\r\n {\"a\": \"1\", \"b\": null},\r\n {\"c\": \"29 Feb 2024\", \"d\": \"[]\"}\r\n]",
    ];
    let kinds = [Type::Decimal { limits: None }, Type::TEXT, Type::Instant { digits: 6 }, Type::Json];
    fuzz::bytes(200, &samples, r#"{ } [ ] , : " \ \ud83d \u0000 null true e+ "a": {"a":1}"#, |content| {
        let [typed, alone] = [&kinds[..], &[]].map(|kinds| rows(content, &advice("", kinds)));
        let values = serde_json::Deserializer::from_slice(content).into_iter::<serde_json::Value>();
        let count = |value: serde_json::Value| value.as_array().map_or(1, Vec::len);
        let counts: Result<Vec<_>, _> = values.map(|value| value.map(count)).collect();
        match (alone, counts) {
            (Ok(rows), Ok(counts)) => assert_eq!(rows.len(), counts.iter().sum::<usize>()),
            (Ok(_), Err(error)) => {
                let text = String::from_utf8_lossy(content);
                let is_extended =
                    ["NaN", "Infinity", "\u{feff}", "\\ud"].iter().any(|word| text.contains(word));
                assert!(
                    is_extended
                        || error.to_string().contains("out of range")
                        || error.to_string().contains("recursion")
                );
            }
            (Err(_), _) => {}
        }
        typed.is_ok()
    });
}
