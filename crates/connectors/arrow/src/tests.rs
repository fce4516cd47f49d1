use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int16Type, Int32Type};
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, i256};
use arrow_schema::{DataType, Field, UnionFields};
use half::f16;
use rowproof_model::{Advice, RowBuf, RowHasher};

use super::{Conversion, Form, MOST_DEPTH, Spare, Values};

/// An `extension` of two words is the vendor and the name of an opaque type.
fn field_of(array: &dyn Array, extension: Option<&str>) -> Field {
    let mut metadata = HashMap::new();
    let mut set =
        |key: &str, value: &str| metadata.insert(format!("ARROW:extension:{key}"), value.to_owned());
    if let Some((vendor, name)) = extension.and_then(|words| words.split_once(' ')) {
        set("name", "arrow.opaque");
        set("metadata", &format!(r#"{{"type_name": "{name}", "vendor_name": "{vendor}"}}"#));
    } else if let Some(name) = extension {
        set("name", name);
    }
    Field::new("c", array.data_type().clone(), true).with_metadata(metadata)
}

/// The column's name for its type, and its values. Each must hash in a column as it does in a row, in a slice too.
fn read_as(array: &dyn Array, extension: Option<&str>, advice: Option<&Advice>) -> String {
    let field = field_of(array, extension);
    let conversion = Conversion::new(Form::of(&field).unwrap(), advice);
    let (hasher, spare) = (RowHasher::new(7, &[(0, false)]), &mut Spare::default());
    let mut cells = |array: &dyn Array| {
        let (values, mut sums) = (Values::of(array).unwrap(), vec![hasher.start(); array.len()]);
        conversion.hash(&values, &hasher.of_column(0)[0], spare, &mut sums).unwrap();
        assert_eq!(conversion.push(&values, array.len(), spare, &mut RowBuf::new()), None);
        Vec::from_iter(sums.into_iter().enumerate().map(|(at, sum)| {
            let mut cell = RowBuf::new();
            conversion.push(&values, at, spare, &mut cell).unwrap();
            assert_eq!(hasher.finish(sum), hasher.hash(cell.as_row()), "{cell:?} of {field}");
            cell.as_row().get(0).unwrap().to_string()
        }))
    };
    let whole = cells(array);
    assert_eq!(cells(&array.slice(1, array.len() - 1)), whole[1..]);
    format!("{}: {}", conversion.column("c", true).declared, whole.join(" "))
}

#[track_caller]
fn check(array: impl Array, expected: &str) {
    assert_eq!(read_as(&array, None, None), expected);
}

#[test]
fn numbers_keep_every_digit() {
    check(NullArray::new(2), "null: NULL NULL");
    check(BooleanArray::from(vec![Some(true), None, Some(false)]), "boolean: true NULL false");
    check(Int8Array::from(vec![None, Some(i8::MIN)]), "int8: NULL -128");
    check(Int16Array::from(vec![1, i16::MIN]), "int16: 1 -32768");
    check(Int32Array::from(vec![1, i32::MIN]), "int32: 1 -2147483648");
    check(Int64Array::from(vec![1, i64::MIN]), "int64: 1 -9223372036854775808");
    check(UInt8Array::from(vec![1, u8::MAX]), "uint8: 1 255");
    check(UInt16Array::from(vec![1, u16::MAX]), "uint16: 1 65535");
    check(UInt32Array::from(vec![1, u32::MAX]), "uint32: 1 4294967295");
    check(UInt64Array::from(vec![1, u64::MAX]), "uint64: 1 18446744073709551615");
    check(Float16Array::from(vec![f16::from_f32(-1.5), -f16::NAN]), "float16: -1.5 NaN");
    check(Float32Array::from(vec![0.1, f32::INFINITY]), "float: 0.1 Infinity");
    check(Float64Array::from(vec![Some(0.1), None, Some(-0.0)]), "double: 0.1 NULL -0");
    check(
        Decimal32Array::from(vec![100, -150]).with_precision_and_scale(9, 2).unwrap(),
        "decimal(9,2): 1 -1.5",
    );
    check(
        Decimal64Array::from(vec![0, -15]).with_precision_and_scale(9, -2).unwrap(),
        "decimal(9,-2): 0 -1500",
    );
    let wide =
        Decimal128Array::from(vec![10i128.pow(30), 10i128.pow(30) + 1]).with_precision_and_scale(38, 30);
    check(wide.unwrap(), "decimal(38,30): 1 1.000000000000000000000000000001");
    let widest = Decimal256Array::from(vec![None, Some(i256::MINUS_ONE), Some(i256::from_parts(0, 1))]);
    check(
        widest.with_precision_and_scale(76, 1).unwrap(),
        "decimal(76,1): NULL -0.1 34028236692093846346337460743176821145.6",
    );
}

#[test]
fn many_rows_of_few_values_hash_as_any_others() {
    for least in [i64::MIN, -2, i64::MAX - 4] {
        let values = Vec::from_iter((0..600).map(|at| least + at % 5));
        let nulls = Vec::from_iter((0..600).map(|at| at % 7 != 6));
        let array = Decimal64Array::new(values.into(), Some(nulls.into())).with_precision_and_scale(18, 0);
        let read = read_as(&array.unwrap(), None, None);
        assert!(read.starts_with(&format!("decimal(18,0): {least} {} ", least + 1)), "{read}");
    }
}

#[test]
fn times_keep_their_units() {
    check(Date32Array::from(vec![-1, i32::MAX]), "date: 1969-12-31 infinity");
    check(Date64Array::from(vec![0, -1]), "timestamp(3): 1970-01-01T00:00:00 1969-12-31T23:59:59.999");
    check(Time32SecondArray::from(vec![0, 61]), "time(0): 00:00:00 00:01:01");
    check(Time32MillisecondArray::from(vec![0, 1]), "time(3): 00:00:00 00:00:00.001");
    check(Time64MicrosecondArray::from(vec![0, 1]), "time(6): 00:00:00 00:00:00.000001");
    check(Time64NanosecondArray::from(vec![0, 1]), "time(9): 00:00:00 00:00:00.000000001");
    check(TimestampSecondArray::from(vec![None, Some(-1)]), "timestamp(0): NULL 1969-12-31T23:59:59");
    check(
        TimestampNanosecondArray::from(vec![None, Some(1)]).with_timezone("+05:30"),
        "timestamp(9) in UTC: NULL 1970-01-01T00:00:00.000000001Z",
    );
    let interval = |months, days, micros| rowproof_model::Interval { months, days, micros };
    check(
        DurationSecondArray::from(vec![None, Some(-2)]),
        &format!("duration(0): NULL {}", interval(0, 0, -2_000_000)),
    );
    check(DurationNanosecondArray::from(vec![None, Some(-1)]), "duration(9): NULL PT-0.000000001S");
    check(
        IntervalYearMonthArray::from(vec![None, Some(-14)]),
        &format!("interval: NULL {}", interval(-14, 0, 0)),
    );
    check(
        IntervalDayTimeArray::from(vec![None, Some(IntervalDayTime::new(2, -3))]),
        &format!("interval: NULL {}", interval(0, 2, -3000)),
    );
    check(
        IntervalMonthDayNanoArray::from(
            [3000, 3].map(|nanos| IntervalMonthDayNano::new(1, -2, nanos)).to_vec(),
        ),
        &format!("interval: {} P1M-2DT0.000000003S", interval(1, -2, 3)),
    );
}

#[test]
fn text_and_bytes_are_the_same_in_every_layout() {
    let texts = vec![Some("a"), None, Some(""), Some("longer-than-a-view"), Some("a"), Some("a")];
    let expected = "string: a NULL  longer-than-a-view a a";
    check(StringArray::from(texts.clone()), expected);
    check(LargeStringArray::from(texts.clone()), expected);
    check(StringViewArray::from(texts.clone()), expected);
    check(DictionaryArray::<Int8Type>::from_iter(texts.clone()), expected);
    check(RunArray::<Int16Type>::from_iter(texts), expected);
    check(DictionaryArray::<Int8Type>::from_iter([None::<&str>; 2]), "string: NULL NULL");
    let bytes = vec![None, Some(&b"\xff\0"[..])];
    check(BinaryArray::from(bytes.clone()), "binary: NULL 0xff00");
    check(LargeBinaryArray::from(bytes.clone()), "binary: NULL 0xff00");
    check(BinaryViewArray::from(bytes.clone()), "binary: NULL 0xff00");
    check(
        FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.into_iter(), 2).unwrap(),
        "binary: NULL 0xff00",
    );
}

#[test]
fn extensions_give_their_meaning() {
    let uuid = FixedSizeBinaryArray::try_from_iter([[0x11; 16]].into_iter()).unwrap();
    assert_eq!(read_as(&uuid, Some("arrow.uuid"), None), "uuid: 11111111-1111-1111-1111-111111111111");
    assert_eq!(read_as(&StringArray::from(vec!["{}"]), Some("arrow.json"), None), "json: {}");
    assert_eq!(read_as(&Int8Array::from(vec![0, 2]), Some("arrow.bool8"), None), "boolean: false true");
}

#[test]
fn an_opaque_type_is_decoded_or_refused() {
    let read = |array: &dyn Array, name| read_as(array, Some(name), None);
    let wide = FixedSizeBinaryArray::try_from_iter([[0; 16], [0xff; 16]].into_iter()).unwrap();
    assert_eq!(read(&wide, "DuckDB hugeint"), "int128: 0 -1");
    assert_eq!(read(&wide, "DuckDB uhugeint"), format!("uint128: 0 {}", u128::MAX));
    let bytes = |all: &[&[u8]]| BinaryArray::from_iter_values(all);
    assert_eq!(read(&bytes(&[b"\x80\0\x01\x7b", b"\x7f\xff\xfe\x84"]), "DuckDB bignum"), "decimal: 123 -123");
    assert_eq!(read(&bytes(&[b"\x05\xfd", b"\x07\xfe\x01"]), "DuckDB bit"), "bits: 101 000000001");
    let noon = FixedSizeBinaryArray::try_from_iter([b"\xef\xd2\0\0\xb0\xeb\x0e\x0a"].into_iter()).unwrap();
    assert_eq!(read(&noon, "DuckDB time_tz"), "time with a zone: 12:00:00+01");
    let numerals = ["1.50", "nan", "-inf", "100000000000000000000.1"];
    let expected = "decimal: 1.5 NaN -Infinity 100000000000000000000.1";
    assert_eq!(read(&StringArray::from(numerals.to_vec()), "PostgreSQL numeric"), expected);
    assert_eq!(read(&DictionaryArray::<Int8Type>::from_iter(numerals), "PostgreSQL numeric"), expected);
    // A writer that cannot pass a type's values on may store NULL for each.
    for array in [&NullArray::new(1) as &dyn Array, &bytes(&[b"a"])] {
        let within = Field::new_list("c", field_of(array, Some("PostgreSQL inet")), true);
        assert!(Form::of(&within).unwrap_err().to_string().contains("`c` holds the type PostgreSQL inet"));
    }
}

#[test]
fn only_a_value_that_a_row_has_can_fail() {
    let seconds = TimestampSecondArray::new(vec![i64::MAX - 1, 0].into(), Some(vec![false, true].into()));
    check(seconds.clone(), "timestamp(0): NULL 1970-01-01T00:00:00");
    let entries = Arc::new(TimestampSecondArray::new(seconds.values().clone(), None));
    let dictionary = DictionaryArray::new(Int8Array::from(vec![None, Some(1)]), entries.clone());
    check(dictionary, "timestamp(0): NULL 1970-01-01T00:00:00");
    let conversion =
        Conversion::new(Form::of(&Field::new("c", entries.data_type().clone(), true)).unwrap(), None);
    let (values, hasher) = (Values::of(&*entries).unwrap(), RowHasher::new(0, &[(0, false)]));
    assert_eq!(conversion.push(&values, 0, &mut Spare::default(), &mut RowBuf::new()), None);
    assert_eq!(conversion.hash(&values, &hasher.of_column(0)[0], &mut Spare::default(), &mut [0; 2]), None);
}

#[test]
fn lists_are_arrays_unless_a_table_is_created_from_lists_of_lists() {
    let lists = [Some(vec![Some(1), None]), None, Some(vec![Some(2), Some(3)])];
    let expected = "list of int32: {1,NULL} NULL {2,3}";
    let inner = ListArray::from_iter_primitive::<Int32Type, _, _>(lists.clone());
    check(inner.clone(), expected);
    check(LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists.clone()), expected);
    check(ListViewArray::from_iter_primitive::<Int32Type, _, _>(lists.clone()), expected);
    check(LargeListViewArray::from_iter_primitive::<Int32Type, _, _>(lists.clone()), expected);
    check(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(lists, 2), expected);
    let element = Arc::new(Field::new("element", inner.data_type().clone(), true));
    let outer =
        ListArray::new(element, arrow_buffer::OffsetBuffer::from_lengths([0, 3]), Arc::new(inner), None);
    check(outer.clone(), "list of list of int32: {} {{1,NULL},NULL,{2,3}}");
    assert_eq!(
        read_as(&outer, None, Some(&Advice::default())),
        "list of list of int32: [] [[1,null],null,[2,3]]"
    );
}

#[test]
fn maps_structs_and_unions_are_json() {
    let mut maps = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    maps.append(false).unwrap();
    maps.keys().append_slice(&[1, 2]);
    maps.values().extend([Some("a\"\n"), None]);
    maps.append(true).unwrap();
    check(maps.finish(), r#"map: NULL {"1":"a\"\u000a","2":null}"#);
    let fields = [Field::new("n", DataType::Int32, true), Field::new("d", DataType::Date32, true)];
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from(vec![None, Some(1), Some(2)])),
        Arc::new(Date32Array::from(vec![0, 1, 2])),
    ];
    check(
        StructArray::new(fields.to_vec().into(), columns.clone(), Some(vec![true, false, true].into())),
        r#"struct: {"n":null,"d":"1970-01-01"} NULL {"n":2,"d":"1970-01-03"}"#,
    );
    let members = UnionFields::try_new([5, 2], fields).unwrap();
    let union = |offsets: Option<Vec<i32>>| {
        UnionArray::try_new(members.clone(), vec![2, 5, 5].into(), offsets.map(Into::into), columns.clone())
            .unwrap()
    };
    check(union(None), r#"union: {"d":"1970-01-01"} {"n":1} {"n":2}"#);
    check(union(Some(vec![2, 0, 1])), r#"union: {"d":"1970-01-03"} NULL {"n":1}"#);
}

#[test]
fn a_type_that_is_nested_without_end_is_refused() {
    let nested = |depth| {
        (0..depth).fold(Field::new("c", DataType::Null, true), |inner, _| Field::new_list("c", inner, true))
    };
    assert!(Form::of(&nested(MOST_DEPTH)).is_ok());
    assert!(Form::of(&nested(MOST_DEPTH + 1)).unwrap_err().to_string().contains("`c` is nested"));
}
