//! One column with one cause: its words, and its option, under which the tables must then be identical.

use super::*;

/// `wanted` is `cause: text`, followed by the option if there is one.
#[track_caller]
fn check(kinds: &'static str, pairs: impl IntoIterator<Item = Pair>, wanted: &str) -> Explanation {
    let rows: Vec<_> = pairs.into_iter().map(|pair| vec![pair]).collect();
    let mut found = explain(&[("v", kinds)], &rows);
    let line =
        |one: &Explanation| format!("{}: {} {}", one.cause, one.text, one.option.as_deref().unwrap_or(""));
    assert_eq!(found.iter().map(line).collect::<String>().trim(), wanted, "{:?}", rows[0]);
    if let Some(option) = &found[0].option {
        assert_eq!(explain_under(scope(option), &[("v", kinds)], &rows), [], "{option}");
    }
    found.remove(0)
}

const PLAIN: &str = "
    text                | Zoë Müller       | ZoÃ« MÃ¼ller      | mojibake: UTF-8 that was read as Windows-1252
    text                | it’s             | itÃ¢â‚¬â„¢s       | mojibake: UTF-8 that was read as Windows-1252, twice
    text                | SÃO              | SÃƒO              | mojibake: UTF-8 that was read as Windows-1252
    text                | cafÃ©            | café              | mojibake: UTF-8 that was read as Windows-1252, in the source
    text                | 5 €              | 5 â\u{82}¬        | mojibake: UTF-8 that was read as ISO-8859-1
    text                | Привет           | РџСЂРёРІРµС‚      | mojibake: UTF-8 that was read as Windows-1251
    text                | Привет           | Ïðèâåò            | mojibake: Windows-1251 that was read as Windows-1252
    text                | 你好             | 浣犲ソ            | mojibake: UTF-8 that was read as GBK
    text                | café             | 0x636166e9        | mojibake: Windows-1252 that was read as UTF-8
    json                | [\"é\"]          | [\"Ã©\"]          | mojibake: UTF-8 that was read as Windows-1252
    text                | é😀?             | é??               | replaced_characters: 4-byte characters, such as emoji, became '?'
    text                | a😀b             | a????b            | replaced_characters: 4-byte characters, such as emoji, became '?'
    text                | é in 東京        | é in ??           | replaced_characters: characters outside ASCII became '?'
    text                | café             | caf\u{fffd}       | replaced_characters: characters outside ASCII became U+FFFD
    text                | naïve            | nave              | replaced_characters: characters outside ASCII were dropped
    text                | Crème brûlée     | Creme brulee      | replaced_characters: letters lost their accents
    text                | hi 😀 there      | hi_               | truncated: cut at the first 4-byte character
    text>varchar(5)     | añejo rum        | añejo             | truncated: cut to 5 characters
    text>char(5)        | dark rum         | dark              | truncated: cut to 5 characters
    text                | paid             | paid__            | whitespace: differs only in trailing spaces --trim v
    text                | _paid            | paid              | whitespace: differs only in white space
    text                | a^b              | ab                | whitespace: differs only in line endings
    text                | Straße           | STRASSE           | case: changed to upper case
    text                | Anna@B.org       | anna@b.org        | case: changed to lower case
    text                | é                | e\u{301}          | normalization: the same text, in Unicode's decomposed form (NFD)
    text                | ﬁn               | fin               | normalization: the same text under Unicode's compatibility forms (NFKC)
    text                |                  | ∅                 | empty_as_null: empty values became NULL --empty-is-null
    bytes               |                  | ∅                 | empty_as_null: empty values became NULL
    date                | 0000-00-00       | ∅                 | empty_as_null: zero dates became NULL --zero-date-is-null
    text                | ∅                |                   | null_as_value: NULL became '' --empty-is-null
    date                | ∅                | 0000-00-00        | null_as_value: NULL became 0000-00-00 --zero-date-is-null
    bigint              | ∅                | 0                 | null_as_value: NULL became 0
    decimal>real        | 123456789.12     | 123456789.12      | rounded: differs only by rounding to a single-precision float --allow-rounding v
    double              | 19.99            | 19.989999771118164 | rounded: rounded to a single-precision float
    bigint>double       | 9007199254740993 | 9007199254740992  | rounded: rounded to a double-precision float
    decimal>decimal(5,2) | 1.005           | 1.01              | rounded: rounded to 2 decimal places --tolerance v=0.005
    decimal>bigint      | -7.9             | -7                | rounded: cut to whole numbers --tolerance v=1
    timestamp>timestamp(0) | 2024-03-01 12:00:00.6 | 2024-03-01 12:00:01 | rounded: differs only by rounding to whole seconds --allow-rounding v
    bigint>tinyint      | 300              | 127               | overflow: clamped to the range of a signed 8-bit integer
    bigint>unsigned     | -3               | 0                 | overflow: clamped to the range of an unsigned 16-bit integer
    bigint              | 3000000000       | -1294967296       | overflow: wrapped round to the range of a signed 32-bit integer
    decimal>decimal(5,2) | -1234.5         | -999.99           | overflow: clamped to the column's limit, ±999.99
    double>real         | 1e300            | 3.4028235e38      | overflow: beyond the range of a single-precision float
    timestamp           | 2040-01-01       | 2038-01-19 03:14:07 | overflow: clamped to the limit of a type, 2038-01-19
    instant             | 2040-01-01       | 0000-00-00        | overflow: out of range, and stored as the zero date
    time                | 4000000          | 3020399           | overflow: clamped to the longest time that the type holds
    text                | Straße           | Strasse           | unexplained: no common cause
    text                | a                | A                 | unexplained: no common cause
    text                | paid in full     | paid              | unexplained: no common cause
    decimal             | 19.99            | 20                | unexplained: no common cause
    decimal             | 12345.67         | 123456.7          | unexplained: no common cause
    bigint              | ∅                | 17                | unexplained: no common cause
    timestamp           | 2024-03-01 12:00 | 2024-03-01 13:00  | unexplained: no common cause
";

#[test]
fn one_row_is_enough_only_where_it_cannot_be_chance() {
    for line in PLAIN.trim().lines() {
        let [kinds, source, target, wanted] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
            panic!()
        };
        check(kinds, [[source, target].map(|text| text.replace('_', " ").replace('^', "\r"))], wanted);
    }
}

fn rows(make: impl Fn(i64) -> Pair) -> impl Iterator<Item = Pair> {
    (1..=40).map(make)
}

#[test]
fn rows_that_agree_prove_what_one_cannot() {
    let words = |n: i64| format!("{n} ünïcödé wörds {}", "and so on, ".repeat(n as usize % 5 + 3));
    let start = |n, count| words(n).chars().take(count).collect::<String>();
    check("text", rows(|n| pair(words(n), start(n, 20))), "truncated: cut to 20 characters");
    let mixed = |n: i64| "x".repeat(n as usize % 7) + &"é東".repeat(9);
    let cut = |n| pair(mixed(n), &mixed(n)[..mixed(n).floor_char_boundary(16)]);
    check("text", rows(cut), "truncated: cut to 16 bytes");
    check("bytes", rows(|n| pair(format!("{n:x>40}"), "x".repeat(16))), "truncated: cut to 16 bytes");
    check("text", rows(|_| pair("usd", "USD")), "case: changed to upper case");
    check("decimal", rows(|n| pair(format!("{n}.25"), n * 100 + 25)), "scaled: multiplied by 100");
    check("double", rows(|n| pair(n as f64 * 1.7, n as f64 * 1.7 / 1024.0)), "scaled: divided by 1,024");
    check("decimal", rows(|n| pair(n * 10, n * 11)), "scaled: multiplied by 1.1");
    check("bigint", rows(|n| pair(n, -n)), "scaled: the sign is reversed");
    let sevenths = |n: i64| n as f64 + 1.0 / 7.0;
    let rounded = "rounded: rounded to 3 decimal places --tolerance v=0.0005";
    check("double", rows(|n| pair(sevenths(n), format!("{:.3}", sevenths(n)))), rounded);
    let printed = |n| pair(sevenths(n * n), format!("{:.5e}", sevenths(n * n)));
    check("double", rows(printed), "rounded: rounded to 6 significant digits");
    check(
        "bigint",
        rows(|n| pair(40_000 * n, 32_767)),
        "overflow: clamped to the range of a signed 16-bit integer",
    );
    check("bigint", rows(|n| pair(n % 2, 0)), "constant: replaced by 0");
    let secret = check("text", rows(|n| pair(n, "secret")), "constant: replaced by 'secret'");
    assert_eq!(secret.redacted_text, "replaced by one value");
    check("text", rows(|n| pair(n, NULL)), "constant: replaced by NULL");
    check("text", rows(|_| pair(NULL, "n/a")), "null_as_value: NULL became 'n/a'");
}

#[test]
fn short_codes_and_flags_have_causes_too() {
    let countries = |n: i64| ["USA", "DEU", "FRA"][n as usize % 3];
    check("text", rows(|n| pair(countries(n), &countries(n)[..2])), "truncated: cut to 2 characters");
    check("text", rows(|_| pair("in_progress", "in_progres")), "truncated: cut to 10 characters");
    check("text", rows(|_| pair("Y", "N")), "constant: replaced by 'N'");
    let loaded = rows(|n| pair(time(n * n * 1001), "2025-01-03 04:05:06"));
    check("timestamp", loaded, "constant: replaced by 2025-01-03 04:05:06");
}

#[test]
fn whole_numbers_can_be_rounded() {
    let millis = |n: i64| NEW_YEAR * 1000 + n * n * 7919;
    let seconds = rows(|n| pair(millis(n), millis(n) / 1000 * 1000));
    check("bigint", seconds, "rounded: cut to multiples of 1,000 --tolerance v=1000");
    let hundreds = rows(|n| pair(n * 7919, (n * 7919 + 50) / 100 * 100));
    check("bigint", hundreds, "rounded: rounded to multiples of 100 --tolerance v=50");
    let round = rows(|n| pair(format!("{n}00.37"), n * 100));
    check("decimal", round, "rounded: rounded to whole numbers --tolerance v=0.5");
}

#[test]
fn text_counts_as_the_number_or_time_that_it_spells() {
    check("text", rows(|n| pair(format!("{n}.250"), n * 100 + 25)), "scaled: multiplied by 100");
    let rate = |n: i64| n as f64 / 41.0;
    let rates = rows(|n| pair(rate(n), format!("{:.2}", rate(n))));
    check("text", rates, "rounded: rounded to 2 decimal places");
    let clamped = rows(|n| pair(n << 32, i32::MAX));
    check("text", clamped, "overflow: clamped to the range of a signed 32-bit integer");
    let at = |n: i64| time(NEW_YEAR + n * 4001);
    check("text", rows(|n| pair(format!("{}.7{n:02}7", at(n)), at(n))), "rounded: cut to whole seconds");
    check("text", rows(|n| pair(format!("00{n}"), format!("0{n}0"))), "unexplained: no common cause");
}

#[test]
fn a_shift_is_told_from_a_zone_by_the_seasons() {
    let at = |n: i64| NEW_YEAR + n * 9 * DAY + n * 4001;
    let shifted = |by: i64| rows(move |n| pair(time(at(n)), time(at(n) + by)));
    let zoned = |zone, sign: i64| rows(move |n| pair(time(at(n)), time(at(n) + sign * offset(zone, at(n)))));
    let denver = "time_zone: the target is 7 or 6 hours earlier, as America/Denver is from UTC";
    check("timestamp", zoned("America/Denver", 1), denver);
    check("text", zoned("America/Denver", 1), denver);
    check("instant>timestamp", zoned("America/Denver", 1), &format!("{denver} --time-zone America/Denver"));
    let fine = zoned("America/Denver", 1).map(|[source, target]| [source + ".25", target]);
    let both = ", and one side is rounded --time-zone America/Denver --allow-rounding v";
    check("instant>timestamp(0)", fine, &format!("{denver}{both}"));
    let berlin = "time_zone: the target is 1 or 2 hours earlier, as UTC is from Europe/Berlin";
    let to_utc = || zoned("Europe/Berlin", 1).map(|[utc, local]| [local, utc]);
    check("timestamp>instant", to_utc(), &format!("{berlin} --time-zone Europe/Berlin"));
    // No option reads an instant as a local time.
    check("instant>timestamp", to_utc(), berlin);
    check("timestamp", to_utc().chain([pair("2024-03-31 02:30", "2024-03-31 01:30")]), berlin);
    let daily = (0..365).map(|day| NEW_YEAR + day * DAY);
    let london = daily.map(|at| pair(time(at), time(at + offset("Europe/London", at))));
    check("timestamp", london, "time_zone: the target is 1 hour later, as Europe/London is from UTC");
    check("timestamp", shifted(3600), "time_shift: the target is 1 hour later");
    check(
        "instant>timestamp",
        shifted(-25_200),
        "time_shift: the target is 7 hours earlier --time-zone=-07:00",
    );
    let india = "time_shift: the target is 5 hours 30 minutes earlier --time-zone +05:30";
    check("timestamp>instant", shifted(-19_800), india);
    check("date", shifted(1462 * DAY), "time_shift: the target is 1,462 days later");
    check(
        "time",
        rows(|n| pair(n * 2000, (n * 2000 + 7200) % DAY)),
        "time_shift: the target is 2 hours later",
    );
    let fractions = rows(|n| pair(format!("{}.{n:03}7", time(at(n))), time(at(n))));
    check("timestamp", fractions, "rounded: rounded to whole seconds");
}

#[test]
fn no_option_accepts_a_long_stand_in_for_null() {
    let wanted = format!("null_as_value: NULL became '{}…'", "x".repeat(60));
    check("text", rows(|_| pair(NULL, "x".repeat(1000))), &wanted);
}

#[test]
fn a_wrong_time_zone_option_is_put_right() {
    let rows: Vec<_> =
        rows(|n| vec![time(NEW_YEAR + n * DAY); 2].try_into().unwrap()).map(|pair| vec![pair]).collect();
    let found = explain_under(scope("--time-zone Asia/Tokyo"), &[("v", "instant>timestamp")], &rows);
    assert_eq!(counts(&found), [(1, Reason::TimeShift, 40)]);
    assert_eq!(found[0].option.as_deref(), Some("--time-zone UTC"));
}

#[test]
fn an_option_quotes_its_column() {
    let found = explain(&[("a, b's", "text")], &[vec![pair("x", "x ")]]);
    assert_eq!(shlex::split(found[0].option.as_ref().unwrap()).unwrap(), ["--trim", "\"a, b's\""]);
}

#[test]
fn a_sample_of_long_values_shows_where_they_part() {
    let long = "é".repeat(100_000);
    let padded = [pair(&long, format!("{long}{}", " ".repeat(1000)))];
    let found = check("text", padded, "whitespace: differs only in trailing spaces --trim v");
    let values = found.sample.unwrap().values.map(|row| row.unwrap().as_row().get(0).unwrap().to_string());
    let end = format!("…{}", "é".repeat(20));
    assert_eq!(values, Sides { target: format!("{end}{}…", " ".repeat(80)), source: end });
}
