//! What equal means, as a table; and key bytes, which must agree with it.

use rowproof_model::{Column, RowBuf, Side, Sides, Type, Value};

use super::{Allowances, Judgement, Rule, Tolerance, convert};

/// `TYPE VALUE`, a verdict, `TYPE VALUE`, and any options. `==` is equal, `~=` equal by an allowance, and `!=`
/// different. A type after `?` is only a hint. Text is in quotes; elsewhere quotes keep a value as text.
const EQUALITY: &str = r#"
    text NULL == text NULL
    text NULL != text ''
    text NULL != text 'NULL'
    int NULL != int 0
    json NULL != json null
    text NULL == text '' --empty-is-null
    text NULL != text ' ' --empty-is-null
    text NULL == text ' ' --empty-is-null --trim
    int NULL != int 0 --empty-is-null
    int[] NULL != int[] {}
    text[] {NULL} != text[] {""} --empty-is-null

    int 5 == decimal 5.000
    int 5 != decimal 5.0000000000000000000000001
    int 9007199254740993 != decimal 9007199254740992
    decimal 1e40 == decimal 10000000000000000000000000000000000000000.0
    decimal -0.5 != decimal 0.5
    decimal NaN == decimal NaN
    decimal NaN != decimal Infinity
    bool true == int 1
    bool false == decimal 0.0
    bool true != int 2
    bool true != int -1
    int 7 == text '7'
    int 7 != text '007'
    int 7 != text '7 '
    decimal 1.5 == text '1.50'
    decimal NaN == text 'NaN'
    decimal -Infinity == text '-Infinity'
    bits '101' == int 5
    bits '100000001' == bytes \x0101
    bits '01' != bits '1'

    double NaN == double NaN
    double NaN == single NaN
    double -0 == double 0
    double Infinity != double -Infinity
    double 0.1 != double 0.10000000000000002
    double 0.5 == single 0.5
    double 0.1 == single 0.1
    double 0.123456789 != single 0.123456789
    double 0.123456789 ~= single 0.123456789 --allow-rounding
    double 0.123456789 ~= single 0.123456789 --tolerance=0.001
    double 0.1 != single 0.10000001 --allow-rounding
    double[] {0.5,0.123456789} != single[] {0.5,0.123456789}
    double[] {0.5,0.123456789} ~= single[] {0.5,0.123456789} --allow-rounding
    decimal 19.99 == single 19.99
    decimal 0.100000001490116119384765625 == single 0.1
    decimal 0.100000001490116119384765625 == single 0.1 --exact
    decimal 0.10000000149011612 == single 0.1
    decimal 123456789.12 != single 123456792
    decimal 123456789.12 ~= single 123456792 --allow-rounding
    decimal 9007199254740993 != double 9007199254740992
    decimal 1e-60 != single 0
    json 0.123456789 != single 0.123456789
    text '02134' != double 2134
    text '+4930123' != double 4930123
    text '1e20' == double 1e20
    text '1.2E4' == double 12000
    text '12E3' != double 12000
    text '6.00' == single 6
    text '0.10000000000000001' == double 0.1
    text '9007199254740993' != double 9007199254740992
    text '{007}' != int[] {7}
    double 0.1 != single 0.1 --exact
    double 0.1 != single 0.10000001
    double 1e300 != single Infinity
    decimal 0.1 == double 0.1
    decimal 0.10000000000000000001 != double 0.1
    decimal 0.10000000000000000001 ~= double 0.1 --allow-rounding
    decimal 0.10000000000000000001 != double 0.1 --exact
    decimal 0.1 != double 0.10000000000000002
    decimal 1e400 != double Infinity
    decimal NaN == double NaN
    int 9007199254740992 == double 9007199254740992
    int 9007199254740993 != double 9007199254740992
    int 16777217 != single 16777216 --allow-rounding
    double 1.0 ~= double 1.1 --tolerance=0.1
    double 1.0 != double 1.1000001 --tolerance=0.1
    double NaN != double 1 --tolerance=1e300
    double Infinity != double 1e308 --tolerance=1e400
    double NULL != double 0 --tolerance=1
    decimal 1 != decimal 1.01 --tolerance=0.1
    decimal 1 ~= decimal 1.1 --tolerance=v=0.1
    int 9007199254740992 != int 9007199254740994 --tolerance=v=1
    decimal 1e-400 != decimal 3e-400 --tolerance=v=1e-400

    text 'a' != text 'A'
    text 'é' != text 'e'
    text 'a' != text 'a '
    text 'a' == text 'a  ' --trim
    text 'a' != text ' a' --trim
    char 'a' != text 'a '
    char 'a' == ?text 'a  '
    enum 'low' == text 'low'
    bytes \x61 != bytes \x6100
    bytes \x61 != bytes \x6120 --trim
    bytes \x61 == text 'a'

    timestamp6 2024-01-01T10:00 == instant6 2024-01-01T19:00+09
    timestamp6 2024-01-01T19:00 == instant6 2024-01-01T10:00Z --time-zone=+09:00
    timestamp6 2024-01-01T10:00 != instant6 2024-01-01T10:00Z --time-zone=+09:00
    instant6 2024-01-01T10:00Z == instant6 2024-01-01T10:00Z --time-zone=+09:00
    timestamp6 2024-07-01T12:00 == instant6 2024-07-01T10:00Z --time-zone=Europe/Berlin
    timestamp6 2024-10-27T02:30 == instant6 2024-10-27T01:30Z --time-zone=Europe/Berlin
    instant6 2024-10-27T00:30Z != instant6 2024-10-27T01:30Z --time-zone=Europe/Berlin
    instant6 2024-10-27T00:30Z != ?text '2024-10-27 01:30:00Z' --time-zone=Europe/Berlin
    timestamp6 2024-01-01T10:00:00.6 != timestamp0 2024-01-01T10:00:00
    timestamp6 2024-01-01T10:00:00.6 ~= timestamp0 2024-01-01T10:00:00 --allow-rounding
    timestamp6 2024-12-31T23:59:59.5 ~= timestamp0 2025-01-01T00:00:00 --allow-rounding
    timestamp6 2024-01-01T10:00:00.4 != timestamp0 2024-01-01T10:00:01 --allow-rounding
    timestamp6 2024-01-01T10:00:00.6 != timestamp0 2024-01-01T10:00:00 --exact
    timestamp6 2024-01-01T10:00:00.000001 != timestamp6 2024-01-01T10:00:00
    timestamp6 2024-01-01T00:00 == date 2024-01-01
    timestamp6 2024-01-01T18:00 != date 2024-01-01
    timestamp6 2024-01-01T18:00 ~= date 2024-01-01 --allow-rounding
    timestamp6 2024-01-01T18:00 != date 2024-01-02 --allow-rounding
    time6 -00:00:01.6 ~= time0 -00:00:02 --allow-rounding
    time6 00:00:01.6 != time0 00:00:01
    time6 -00:00:01 != time6 00:00:01
    time6 24:00 != time6 00:00
    date 0000-00-00 != date NULL
    date 0000-00-00 == date NULL --zero-date-is-null
    timestamp0 0000-00-00T00:00 == instant6 NULL --zero-date-is-null
    date 2019-00-00 != date NULL --zero-date-is-null
    date 2019-02-31 != date 2019-03-03
    date infinity != date 9999-12-31
    date infinity == timestamp6 infinity
    date 0044-03-15 BC != date 0044-03-15
    interval P1M != interval P30D
    interval P1D != interval PT24H
    interval P1Y == interval P12M
    interval PT90M == time6 01:30

    json {"a":1,"b":[2]} == json { "b": [2.0], "a": 1e0 }
    json "\u00e9" == text '"é"'
    json [1,2] != json [2,1]
    json 1 != json "1"
    json 10 != json 1
    json 0.1 != json 0.01
    json -0.5 != json 0.5
    json -0 == json 0
    json 100.5 != json 10.05
    json 9007199254740993 != json 9007199254740992
    json {"a":null} != json {}
    json [[]] != json []
    json "a" != text 'a'
    json [1,null] == int[] {1,NULL}
    uuid a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 == text 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
    uuid a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 == bytes \xa0eebc999c0b4ef8bb6d6bb9bd380a11
    uuid a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 != bytes \xa0eebc999c0b4ef8bb6d6bb9bd380a10
    uuid 00000000-0000-0000-0000-000000000000 != text ''
    int[] {1,2} == decimal[] {1.0,2}
    int[] {1,2} != int[] {1,2,NULL}
    int[] {1,2} != int[] {{1,2}}
    text[] {a,b} != text[] {"a,b"}
    text[] {NULL} != text[] {"NULL"}
    int[] {1,2} == text '[1, 2]'
    int[] {1,2} != text '[0:1]={1,2}'
    int[] [0:0][2:3]={{1,2}} == text '[0:0][2:3]={{1, 2}}'
    int[] [0:0][2:3]={{1,2}} != text '[0:0][1:2]={{1,2}}'

    int 7 == ?int 7
    int 7 == ?int 7.0
    int 7 != ?int 7.5
    int 7 == ?text '7'
    int 7 != ?text '007'
    int 6 == ?text '6.00'
    decimal 7 != ?text '007'
    decimal 12000 != ?text '12E3'
    decimal 0.0000001 == ?text '1E-7'
    ?int 7 != ?text '007'
    int 0 != ?int 'seven'
    int 0 != ?int ''
    decimal 0.1 == ?decimal 0.1
    decimal 9007199254740993 != ?decimal 9007199254740992
    double 0.1 == ?text '0.1'
    bool true == ?int 1
    bool true == ?text 'TRUE'
    bool true != ?int 2
    text '7' == ?int 7
    text '007' != ?int 7
    text 'a' == ?bytes \x61
    date 2024-01-02 == ?text '2024-01-02'
    date 2024-01-02 != ?text '02/01/2024'
    instant6 2024-01-01T10:00Z == ?timestamp6 '2024-01-01 19:00:00+09:00'
    instant6 2024-01-01T10:00Z != ?timestamp6 1704103200
    instant6 2023-04-05T06:07:08.25Z == ?timestamp6 '2023-04-05 06:07:08.25 +0000 UTC'
    instant6 2023-04-05T06:07:08Z == ?timestamp6 '2023-04-05 08:07:08 +0200 CEST m=+0.012345601'
    instant6 2023-04-05T06:07:08Z == ?timestamp6 '2023-04-05 02:37:08 -0330 -0330'
    instant6 2023-04-05T08:07:08Z != ?timestamp6 '2023-04-05 08:07:08 +0200 CEST'
    instant6 2023-04-05T06:07:08Z != ?timestamp6 '2023-04-05 06:07:08 +0000 UTC or so'
    instant6 2024-01-01T10:00Z == ?timestamp6 1704103200 --epoch=s
    instant6 2024-01-01T10:00Z != ?timestamp6 1704103200 --epoch=ms
    instant6 2024-01-01T10:00:00.123456Z == ?timestamp6 1704103200.123456 --epoch=s
    instant6 2024-01-01T10:00Z == ?timestamp6 '2024-01-01 10:00:00' --epoch=s
    instant6 2024-01-01T10:00:00.5Z != int 1704103200 --epoch=s
    instant6 2024-01-01T10:00:00.5Z ~= int 1704103200 --epoch=s --allow-rounding
    instant6 1969-12-31T23:59:59.999Z == int -1 --epoch=ms
    instant6 2024-01-01T10:00Z != int 1704103200000000001 --epoch=ns
    instant6 2024-01-01T10:00Z == text '1704103200000000' --epoch=us
    instant6 2024-01-01T10:00Z != decimal 1e30 --epoch=days
    timestamp6 2024-01-01T19:00 == int 1704103200 --epoch=s --time-zone=+09:00
    date 2024-01-01 == int 19723 --epoch=days --time-zone=-09:00
    date[] {2024-01-01,NULL} == int[] {19723,NULL} --epoch=days
    ?text '2024-01-01' == ?int 19723 --epoch=days
    json {"a":1} == ?text '{ "a" : 1 }'
    json {"a":1} != ?text '{"a":1'
    ?text '1' != ?text '1.0'
    ?other 1 != ?other '1'
    ?other 1 == ?other 1.0
    ?other 9007199254740993 != ?other 9007199254740992.0
    ?other 'a' != ?other \x61
    ?json '{"a":1}' == ?text '{ "a":1 }'
"#;

const VERDICTS: [&str; 3] = [" == ", " ~= ", " != "];

/// Values of one type, ascending, between bars.
const ASCENDING: &[(&str, &str)] = &[
    (
        "decimal",
        "-Infinity|-1e40|-18446744073709551616|-18446744073709551615.5|-256|-255.5|-255|-1.25|-1.2|-1|-1e-30|0|1e-30\
         |0.000000000000000001|0.09|0.1|1|1.2|1.25|255|256|9223372036854775807|9223372036854775808\
         |18446744073709551616|1e40|Infinity|NaN",
    ),
    ("double", "-Infinity|-1e300|-1|-5e-324|0|5e-324|0.1|0.10000000000000002|1e300|Infinity|NaN"),
    ("text", "''|'\0'|'\0\0'|'\0a'|'\u{1}'|' '|'A'|'a'|'a\0'|'a '|'ab'|'é'|'\u{ffff}'|'\u{1f600}'"),
    ("bytes", r"\x|\x00|\x0000|\x00ff|\x01|\xff|\xff00|\xffff"),
    (
        "date",
        "-infinity|0044-03-15 BC|0000-00-00|0001-01-01|2019-00-00|2019-02-31|2019-03-01|9999-12-31|infinity",
    ),
    ("timestamp6", "1969-12-31T23:59:59.999999|1970-01-01T00:00|1970-01-01T00:00:00.000001|1970-01-01T23:00"),
    ("time6", "-838:00|-00:00:00.5|00:00|00:00:00.000001|24:00|838:00"),
    ("?other", r"-1e30|-2|-1.5|0|0.5|9007199254740992.0|9007199254740993|1e30|''|'1'|'a'|\x|\x00"),
];

fn kind(name: &str) -> Type {
    if let Some(element) = name.strip_suffix("[]") {
        return Type::Array(Box::new(kind(element)));
    }
    let stem = name.trim_end_matches(char::is_numeric);
    let digits = name[stem.len()..].parse().unwrap_or(0);
    match stem {
        "bool" => Type::Boolean,
        "int" => Type::signed(64),
        "decimal" => Type::Decimal { limits: None },
        "single" => Type::Float32,
        "double" => Type::Float64,
        "text" => Type::TEXT,
        "char" => Type::Text { padded: true, max_chars: None },
        "enum" => Type::Enum,
        "bits" => Type::Bits,
        "bytes" => Type::Bytes,
        "date" => Type::Date,
        "time" => Type::Time { digits },
        "timestamp" => Type::Timestamp { digits },
        "instant" => Type::Instant { digits },
        "interval" => Type::Interval,
        "uuid" => Type::Uuid,
        "json" => Type::Json,
        "other" => Type::Other,
        _ => panic!("unknown type `{name}`"),
    }
}

fn column(name: &str) -> Column {
    Column { kind: kind(name.trim_start_matches('?')), loose: name.starts_with('?'), ..Column::default() }
}

fn value(column: &Column, text: &str) -> RowBuf {
    let one = |value| RowBuf::from_iter([value]);
    let parsed = |kind: &Type| {
        let mut row = RowBuf::new();
        assert!(convert::parse(text, kind, &mut row), "`{text}` is no {kind:?}");
        row
    };
    match &column.kind {
        _ if text == "NULL" => one(Value::Null),
        _ if text.starts_with('\'') => one(Value::text(&text[1..text.len() - 1])),
        _ if text.starts_with("\\x") => parsed(&Type::Bytes),
        _ if column.loose => {
            one(text.parse().map_or_else(|_| Value::Float64(text.parse().unwrap()), Value::integer))
        }
        Type::Float32 => one(Value::Float32(text.parse().unwrap())),
        Type::Float64 => one(Value::Float64(text.parse().unwrap())),
        // Only a float may be spelled in any way.
        Type::Decimal { .. } => parsed(&Type::Float64),
        Type::Array(element) if matches!(**element, Type::Float32 | Type::Float64) => {
            let (element, mut row) =
                (Column { kind: (**element).clone(), ..Column::default() }, RowBuf::new());
            let items = text.trim_matches(['{', '}']).split(',');
            row.push_array(1, |row| items.for_each(|item| row.push_row(value(&element, item).as_row())));
            row
        }
        kind => parsed(kind),
    }
}

fn allowances<'a>(options: impl Iterator<Item = &'a str>) -> Allowances {
    let mut allow = Allowances::default();
    for option in options {
        match option.split_once('=').unwrap_or((option, "")) {
            ("trim", _) => allow.trim = true,
            ("allow-rounding", _) => allow.rounding = true,
            ("epoch", unit) => allow.epoch = Some(unit.parse().unwrap()),
            ("exact", _) => allow.exact = true,
            ("empty-is-null", _) => allow.empty_is_null = true,
            ("zero-date-is-null", _) => allow.zero_date_is_null = true,
            ("time-zone", zone) => {
                allow.zone = Some(jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(zone).unwrap())
            }
            ("tolerance", given) => {
                let distance = given.trim_start_matches("v=");
                allow.tolerance =
                    Some(Tolerance { distance: distance.parse().unwrap(), floats_only: distance == given });
            }
            _ => panic!("unknown option `{option}`"),
        }
    }
    allow
}

/// One line of `EQUALITY`, read from left to right or the other way.
struct Example {
    line: &'static str,
    rule: Rule,
    values: Sides<RowBuf>,
    verdict: &'static str,
}

fn examples() -> impl Iterator<Item = Example> {
    let example = |line: &'static str, swapped: bool| {
        let mut parts = line.split(" --");
        let claim = parts.next().unwrap();
        let verdict = VERDICTS.into_iter().find(|verdict| claim.contains(verdict)).unwrap();
        let (left, right) = claim.split_once(verdict).unwrap();
        let halves = if swapped {
            Sides { source: right, target: left }
        } else {
            Sides { source: left, target: right }
        };
        let halves = halves.map(|half| half.split_once(' ').unwrap());
        let columns = halves.map(|(kind, _)| column(kind));
        let rule =
            Rule::choose(columns.as_ref(), &allowances(parts)).unwrap_or_else(|| panic!("no rule: {line}"));
        Example { line, rule, values: Sides::from_fn(|side| value(&columns[side], halves[side].1)), verdict }
    };
    let lines = EQUALITY.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(move |line| [example(line, false), example(line, true)])
}

fn key(rule: &Rule, side: Side, value: &RowBuf) -> Vec<u8> {
    let mut key = Vec::new();
    rule.write_key(side, value.as_row().get(0).unwrap(), &mut RowBuf::new(), &mut key);
    key
}

#[test]
fn values_are_equal_exactly_as_documented_whichever_side_holds_which() {
    let is_wrong = |Example { rule, values, verdict, .. }: &Example| {
        let values = values.as_ref().map(|row| row.as_row().get(0).unwrap());
        *verdict
            != match rule.judge(values, &mut Sides::default()) {
                Judgement::Equal => " == ",
                Judgement::Lenient(_) => " ~= ",
                Judgement::Different => " != ",
            }
    };
    assert_eq!(Vec::from_iter(examples().filter(is_wrong).map(|example| example.line)), [""; 0]);
}

#[test]
fn keys_pair_equal_values_and_no_others() {
    let is_wrong = |Example { rule, values, verdict, .. }: &Example| {
        let pairs = key(rule, Side::Source, &values.source) == key(rule, Side::Target, &values.target);
        match *verdict {
            // No tolerance applies to a key, and its times are only ever cut.
            " ~= " => !pairs && !rule.is_lenient(),
            // The two instants of an hour that repeats share a key, and are then found to differ.
            " != " => {
                pairs && !(rule.shifts_times() && rule.converts(Side::Source) != rule.converts(Side::Target))
            }
            _ => !pairs,
        }
    };
    assert_eq!(Vec::from_iter(examples().filter(is_wrong).map(|example| example.line)), [""; 0]);
}

#[test]
fn a_float_may_be_copied_with_more_digits_than_it_needs_but_a_source_decimal_keeps_all_of_its_own() {
    for (float, long) in
        [("single 19.99", "decimal 19.9899997711"), ("double 0.1", "decimal 0.10000000000000001")]
    {
        let is_equal = |halves: Sides<&str>| {
            let halves = halves.map(|half| half.split_once(' ').unwrap());
            let columns = halves.map(|(kind, _)| column(kind));
            let rule = Rule::choose(columns.as_ref(), &Allowances::default()).unwrap();
            let rows = Sides::from_fn(|side| value(&columns[side], halves[side].1));
            let judged =
                rule.judge(rows.as_ref().map(|row| row.as_row().get(0).unwrap()), &mut Sides::default());
            let pairs = key(&rule, Side::Source, &rows.source) == key(&rule, Side::Target, &rows.target);
            assert_eq!(pairs, judged == Judgement::Equal);
            pairs
        };
        assert!(is_equal(Sides { source: float, target: long }), "{float}");
        assert!(!is_equal(Sides { source: long, target: float }), "{long}");
    }
}

#[test]
fn types_with_no_equal_values_have_no_rule() {
    for (source, target) in [("int", "date"), ("uuid", "int"), ("time6", "timestamp6"), ("int[]", "date[]")] {
        let columns = Sides { source, target }.map(column);
        assert!(Rule::choose(columns.as_ref(), &Allowances::default()).is_none(), "{source} and {target}");
    }
}

#[test]
fn key_bytes_ascend_with_the_values_and_none_begins_another() {
    for (name, values) in ASCENDING {
        let column = column(name);
        let rule = Rule::choose(Sides { source: &column, target: &column }, &Allowances::default()).unwrap();
        let keys = values.split('|').map(|text| (key(&rule, Side::Source, &value(&column, text)), text));
        for pair in keys.collect::<Vec<_>>().windows(2) {
            assert!(pair[0].0 < pair[1].0 && !pair[1].0.starts_with(&pair[0].0), "{name}: {pair:?}");
        }
    }
}

#[test]
fn key_bytes_order_any_two_decimals_as_their_values() {
    let (random, column) = (&mut fastrand::Rng::with_seed(1), column("decimal"));
    let rule = Rule::choose(Sides { source: &column, target: &column }, &Allowances::default()).unwrap();
    let mut number = || {
        let text = format!("{}e{:+}", random.i128(..) >> random.u32(40..128), random.i32(-24..4));
        (text.parse::<bigdecimal::BigDecimal>().unwrap(), key(&rule, Side::Source, &value(&column, &text)))
    };
    let mut numbers: Vec<_> = (0..5000).map(|_| number()).collect();
    numbers.sort();
    for pair in numbers.windows(2) {
        assert_eq!(pair[0].0.cmp(&pair[1].0), pair[0].1.cmp(&pair[1].1), "{pair:?}");
    }
}

/// Every value in `EQUALITY`, with its type.
fn all_values() -> Vec<(&'static str, Column, RowBuf)> {
    let claims = EQUALITY.lines().filter_map(|line| line.trim().split(" --").next());
    let halves = claims.flat_map(|claim| VERDICTS.into_iter().find_map(|verdict| claim.split_once(verdict)));
    let halves: std::collections::BTreeSet<&str> = halves.flat_map(<[&str; 2]>::from).collect();
    let stored = |half: &'static str| {
        let (name, text) = half.split_once(' ').unwrap();
        (half, column(name), value(&column(name), text))
    };
    halves.into_iter().map(stored).collect()
}

#[test]
fn plain_key_bytes_are_those_of_a_rule_with_no_option() {
    for (text, _, value) in all_values() {
        let mut plain = Vec::new();
        super::write_plain_key(value.as_row().get(0).unwrap(), &mut plain);
        assert_eq!(plain, key(&Rule::default(), Side::Source, &value), "{text}");
    }
}

#[test]
fn values_have_the_same_plain_value_if_and_only_if_they_have_the_same_plain_key() {
    let plain = |(text, _, value): (&'static str, Column, RowBuf)| {
        let (mut plain, is_canonical) =
            (RowBuf::new(), value.as_row().cells().all(|cell| cell.is_canonical()));
        super::push_plain(value.as_row().get(0).unwrap(), &mut plain);
        assert!(!is_canonical || plain == value, "{text}");
        (text, key(&Rule::default(), Side::Source, &value), plain)
    };
    let all = Vec::from_iter(all_values().into_iter().map(plain));
    for (one, other) in all.iter().flat_map(|one| all.iter().map(move |other| (one, other))) {
        assert_eq!(one.1 == other.1, one.2 == other.2, "{} and {}", one.0, other.0);
    }
}

#[test]
fn for_any_two_values_of_any_types_the_rule_is_symmetric_and_keys_agree_with_it() {
    let (values, mut wrong) = (all_values(), Vec::new());
    for options in ["", "exact", "allow-rounding", "epoch=ms", "trim empty-is-null zero-date-is-null"] {
        let allow = allowances(options.split_whitespace());
        let outcome = |pair: Sides<&(&str, Column, RowBuf)>| {
            let rule = Rule::choose(pair.map(|(_, column, _)| column), &allow)?;
            let judged =
                rule.judge(pair.map(|(.., row)| row.as_row().get(0).unwrap()), &mut Sides::default());
            let pairs = key(&rule, Side::Source, &pair.source.2) == key(&rule, Side::Target, &pair.target.2);
            let excused = matches!(judged, Judgement::Lenient(_)) && rule.is_lenient();
            Some((judged, pairs == (judged != Judgement::Different) || excused))
        };
        for (at, source) in values.iter().enumerate() {
            for target in &values[at..] {
                let there = outcome(Sides { source, target });
                if there != outcome(Sides { source: target, target: source })
                    || there.is_some_and(|(_, agree)| !agree)
                {
                    wrong.push(format!("{} against {} {options}: {there:?}", source.0, target.0));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn empty_text_is_null_where_a_side_cannot_tell_them_apart() {
    let plain = Column { kind: Type::TEXT, ..Column::default() };
    let conflating = Column { empty_is_null: true, ..plain.clone() };
    let rule = Rule::choose(Sides { source: &plain, target: &conflating }, &Allowances::default()).unwrap();
    let differs = |text| {
        rule.judge(Sides { source: Value::text(text), target: Value::Null }, &mut Sides::default())
            == Judgement::Different
    };
    assert!(!differs("") && differs(" "));
}
