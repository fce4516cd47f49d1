//! Names that differ only in case and separators, and tables under a prefix or a suffix.

use std::fs;

use rowproof_testkit::Engine;

use super::{Channel, DRIFTED, PAIRS};

#[test]
fn columns_pair_without_their_separators_and_options_take_either_name() {
    let source = "CREATE TABLE t (orderId int PRIMARY KEY, shipNote varchar(9), seenBy int);
        INSERT INTO t VALUES (1,'a',1), (2,'b',2), (3,'c',3);";
    let target = "CREATE TABLE t (order_id int PRIMARY KEY, ship_note varchar(9), seen_by int);
        INSERT INTO t VALUES (2,'x',2), (3,'c',0), (9,'z',9);";
    for engines in &PAIRS[..2] {
        let channel = Channel::new(*engines, source, target, "--key order_id --exclude seen_by");
        channel.assert_differences(&DRIFTED);
        channel.run("compare", &[]).assert_mentions(&["is compared with the target's `ship_note`"]);
        channel.assert_repairs("SELECT * FROM t ORDER BY 1", &["1|a|1", "2|b|2", "3|c|0"]);
    }
    let channel = Channel::new(PAIRS[3], source, target, "");
    channel.run("structure", &[]).assert_exit(0);
    let file = channel.rowproof.home().join("t.csv");
    fs::write(&file, "Order ID,Ship Note,Seen By\n1,a,1\n2,b,2\n3,c,3\n").unwrap();
    channel.rowproof.run(&["compare", &channel.source.url(), file.to_str().unwrap(), "t"]).assert_exit(0);
}

#[test]
fn a_name_that_two_could_pair_with_is_not_paired() {
    let (source, target) =
        ("CREATE TABLE t (id int, ab int)", "CREATE TABLE t (id int, a_b int, \"a-b\" int)");
    let channel = Channel::new((Engine::Sqlite, Engine::Sqlite), source, target, "");
    channel.run("compare", &[]).assert_exit(2).assert_mentions(&["only the source has the column `ab`"]);
    channel.run("compare", &["--map", "ab=a_b"]).assert_exit(0);
    channel.run("compare", &["--target-expression", "ab=a_b + 1"]).assert_exit(0);
}

#[test]
fn tables_pair_without_their_separators_and_under_a_prefix_or_a_suffix() {
    let long = "x".repeat(62);
    let table = |name: &str, id| {
        format!("CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES ({id});")
    };
    let source = table("OrderLines", 1) + &table(&long, 1);
    let target = table("order_lines", 1) + &table("raw_order_lines", 2) + &table("order_lines_v2", 1);
    let channel = Channel::new((Engine::Sqlite, Engine::Postgres), &source, &target, "");
    for name in ["OrderLines", "order_lines"] {
        channel.run("compare", &[name]).assert_exit(0).assert_mentions(&["differ only in separators"]);
    }
    channel
        .run("compare", &["*=*_v2", "--exclude-table", "x*"])
        .assert_exit(0)
        .assert_mentions(&["order_lines_v2"]);
    channel.run("compare", &[]).assert_exit(1).assert_mentions(&["differ only in separators"]);
    channel.run("refresh", &["*=raw_*", "--create", "--apply"]).assert_exit(0);
    assert_eq!(channel.target.select("SELECT id FROM raw_order_lines"), ["1"]);
    channel.run("compare", &["*=raw_*"]).assert_exit(0);
}

#[test]
fn a_like_name_gives_way_to_an_exclusion_a_named_partner_and_a_view() {
    let source = "CREATE TABLE order_items (id int PRIMARY KEY); INSERT INTO order_items VALUES (1);";
    let target = "CREATE TABLE orderitems (id int PRIMARY KEY); INSERT INTO orderitems VALUES (7);
        CREATE TABLE other (id int PRIMARY KEY);";
    for (view, line, written) in [
        ("", &["--exclude-table", "orderitems"][..], "order_items"),
        ("", &["*", "order_items=other"][..], "other"),
        ("CREATE VIEW orderitems AS SELECT 7 AS id", &[][..], "order_items"),
    ] {
        let channel = Channel::new((Engine::Sqlite, Engine::Sqlite), &format!("{source}{view}"), target, "");
        channel.run("refresh", &[line, &["--create", "--apply"]].concat());
        assert_eq!(channel.target.select("SELECT id FROM orderitems"), ["7"], "{line:?}");
        assert_eq!(channel.target.select(&format!("SELECT id FROM {written}")), ["1"], "{line:?}");
    }
}
