//! A value from the log is the very one that a scan gives, or there is none.

use rowproof_conformance::engines::mysql::cases::{Case, numbers_and_bits, particular, strings, times};

use super::*;

/// Each type's values are inserted between two other columns, which shows that their lengths are read rightly too.
/// Gives the types of which some value was not read.
fn unread(follower: &mut Follower, prefix: &str, cases: &[(&str, Vec<&str>)]) -> Vec<String> {
    let each = |sql: &dyn Fn(String, &str, &[&str]) -> String| {
        String::from_iter(
            cases.iter().enumerate().map(|(at, case)| sql(format!("{prefix}{at}"), case.0, &case.1)),
        )
    };
    let create =
        each(&|name, kind, _| format!("CREATE TABLE {name} (id int PRIMARY KEY, v {kind} NULL, z int);"));
    follower.fixture.execute(&create);
    follower.catch_up();
    let tables = (0..cases.len()).map(|at| follower.watched(&format!("{prefix}{at}"))).collect();
    follower.heard = Heard { tables, wants_versions: true, ..Heard::default() };
    follower.follow();
    follower.fixture.execute(&each(&|name, _, values| {
        let rows =
            values.iter().chain(&["NULL"]).enumerate().map(|(id, value)| format!("({id}, {value}, 7)"));
        format!("INSERT INTO {name} VALUES {};", Vec::from_iter(rows).join(", "))
    }));
    follower.catch_up();

    let (heard, mut unread) = (&follower.heard, Vec::new());
    for (at, watched) in heard.tables.iter().enumerate() {
        let kind = cases[at].0;
        let logged = heard.keys.iter().zip(&heard.versions).filter(|((table, _), _)| *table == at);
        let logged = Vec::from_iter(logged.map(|(_, version)| version.as_ref().unwrap()));
        let scanned = follower.fixture.values(&watched.table, &[0, 1, 2]);
        if logged.len() != scanned.len() || logged.iter().any(|version| version[1].is_none()) {
            unread.push(kind.to_owned());
        }
        assert!(
            !logged.is_empty()
                || heard.lines.iter().any(|line| line.starts_with(&format!("all of {prefix}{at}:")))
        );
        for (version, row) in logged.iter().zip(&scanned) {
            for (column, (logged, scanned)) in version.iter().zip(row.as_row().split_each()).enumerate() {
                if column != 1 || logged.is_some() {
                    assert_eq!(logged.as_ref(), Some(&scanned.to_buf()), "{kind}");
                }
            }
        }
    }
    unread
}

fn of(cases: &[Case]) -> Vec<(&str, Vec<&str>)> {
    cases.iter().map(|case| (case.declared, case.constants().collect())).collect()
}

#[test]
fn every_type_is_read_as_a_scan_reads_it() {
    let mut follower = Follower::new("", &[]);
    let is_mariadb = follower.fixture.is_mariadb();
    let usual = Vec::from_iter([numbers_and_bits(), times(), strings(), particular()].into_iter().flatten());
    let mut cases = of(&usual);
    let clocks =
        "'-838:59:58.987654'; '-00:00:00.01'; '-00:00:01'; '-01:02:03.00456'; '0:0:0'; '100:20:30.405'";
    cases.extend(
        ["time(1)", "time(2)", "time(3)", "time(4)", "time(5)"]
            .map(|kind| (kind, clocks.split("; ").collect())),
    );
    let moments = vec!["'2024-02-29 23:59:58.123456'", "0"];
    cases.extend(
        ["datetime(1)", "datetime(4)", "timestamp(2)", "timestamp(3)"].map(|kind| (kind, moments.clone())),
    );
    let many = |kind: &str, count: u32| {
        format!("{kind}({})", Vec::from_iter((1..=count).map(|at| format!("'m{at}'"))).join(","))
    };
    let (large_enum, large_set) = (many("enum", 300), many("set", 64));
    cases.extend([
        ("char(255) CHARACTER SET utf8mb4", vec!["REPEAT('🌲', 255)", "'a '"]),
        ("char(64) CHARACTER SET utf8mb4", vec!["REPEAT('🌲', 64)"]),
        ("binary(255)", vec!["x'0100'"]),
        ("varchar(300) CHARACTER SET latin1", vec!["REPEAT('é', 300)", "x'818d8f909d80ff'"]),
        ("char(2) CHARACTER SET ucs2", vec!["'東'", "'†'", "''"]),
        ("char(2) CHARACTER SET utf32", vec!["'🌲 '"]),
        ("char(2) CHARACTER SET utf16le", vec!["'🌲 '", "'†'"]),
        ("varchar(9) CHARACTER SET sjis", vec!["'plain'"]),
        ("tinytext", vec!["'a'"]),
        ("mediumblob", vec!["REPEAT('a', 70000)"]),
        ("decimal(19,9)", vec!["-1000000000.000000001", "0.1"]),
        ("float(7,3)", vec!["1.1"]),
        (&large_enum, vec!["'m300'", "'m1'"]),
        (&large_set, vec!["'m64,m1'"]),
        ("enum('🌲','?')", vec!["1", "2"]),
    ]);
    if follower.fixture.is("MariaDB", &[10, 10]) {
        let addresses =
            "'::1'; '::1.2.3.4'; '1:0:2:3:4:5:6:7'; '1:0:0:2:3:0:0:4'; '1::'; '1:2:3:4:5:6:7:8'; '::1:0:0'";
        cases.push(("inet6", addresses.split("; ").collect()));
        cases.push(("uuid", vec!["'123e4567-e89b-12d3-a456-426614174000'"]));
        cases.push(("text COMPRESSED", vec!["REPEAT('a', 999)"]));
        cases.push(("varchar(255) CHARACTER SET latin1 COMPRESSED", vec!["REPEAT('a', 255)"]));
    }
    let mut unread = unread(&mut follower, "t", &cases);
    unread.retain(|kind| !kind.contains("COMPRESSED") && (is_mariadb || kind != "json"));
    assert_eq!(
        unread,
        ["varchar(9) CHARACTER SET cp1250", "varchar(9) CHARACTER SET cp932", "enum('🌲','?')"]
    );
}

#[test]
fn times_in_the_old_format_are_read_unless_they_have_a_fraction() {
    let mut follower = Follower::new("", &[]);
    if !follower.fixture.is_mariadb() {
        return;
    }
    follower.fixture.execute("SET GLOBAL mysql56_temporal_format = OFF");
    let moments = vec!["'2024-02-29 23:59:58'", "0"];
    let mut cases = Vec::from(["datetime", "timestamp", "datetime(3)"].map(|kind| (kind, moments.clone())));
    cases.push(("time", vec!["'-838:59:58'", "'1:2:3'"]));
    let unread = unread(&mut follower, "old", &cases);
    follower.fixture.execute("SET GLOBAL mysql56_temporal_format = ON");
    assert_eq!(unread, ["datetime(3)"]);
    assert_lines(&follower.logged(), &["rows", "rows", "coarsely: `v` has MariaDB 5.3's", "rows"], "a check");
}
