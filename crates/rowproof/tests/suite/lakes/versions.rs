//! Which version is read, and for how long.

use std::fs;
use std::io::{BufRead, BufReader};

use super::{compare, copy, numbered, written};
use crate::cli::Rowproof;

/// Has a copy of a Delta table end at `version`, and gives a way to commit the later ones again.
pub(super) fn rewind(table: &str, version: u32) -> impl Fn(u32) + use<> {
    let log = format!("{table}/_delta_log");
    for later in version + 1..10 {
        let _ = fs::rename(format!("{log}/{later:020}.json"), format!("{log}/.{later}"));
        let _ = fs::remove_file(format!("{log}/{later:020}.crc"));
    }
    move |version| fs::rename(format!("{log}/.{version}"), format!("{log}/{version:020}.json")).unwrap()
}

#[test]
fn the_version_is_named_in_the_plan_the_report_and_the_audit_record() {
    let (rowproof, lake) = (Rowproof::new(), written("cases/delta_history"));
    let rows = numbered(&rowproof, 0..20);
    rowproof.run(&["plan", &rows, &lake]).assert_exit(0).assert_mentions(&["Delta Lake version 2"]);
    let outcome = compare(&rowproof, &rows, &lake, &["--key", "id"]);
    outcome.assert_exit(1).assert_differences(&[r#"changed t ["15"]"#]);
    assert!(outcome.records("table")[0]["notes"].to_string().contains("target: Delta Lake version 2"));
    assert!(outcome.records("run")[0]["audit"].to_string().contains(r#""start_position":"version 2""#));
    let outcome =
        compare(&rowproof, &written("rows"), &written("lakes"), &["delta_checkpoint", "iceberg_types"]);
    let audit = outcome.assert_exit(0).records("run")[0]["audit"].to_string();
    assert!(audit.contains("delta_checkpoint version 2, iceberg_types snapshot "), "{audit}");
}

#[test]
fn an_address_can_ask_for_an_earlier_version() {
    let (rowproof, delta, iceberg) =
        (Rowproof::new(), written("cases/delta_history"), written("cases/iceberg_history"));
    let metadata = fs::read_dir(format!("{iceberg}/metadata")).unwrap().map(|entry| entry.unwrap().path());
    let first = metadata.into_iter().find(|path| path.to_str().unwrap().contains("/00001-")).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&fs::read(&first).unwrap()).unwrap();
    let time = |millis: i64| jiff::Timestamp::from_millisecond(millis).unwrap();
    let committed = fs::metadata(format!("{delta}/_delta_log/{:020}.json", 0)).unwrap().modified().unwrap();
    let rows = numbered(&rowproof, 0..10);
    for address in [
        format!("{delta}?version=0"),
        format!("{delta}?as-of={}", jiff::Timestamp::try_from(committed).unwrap()),
        first.display().to_string(),
        // The column had its old name then.
        format!("{iceberg}?version=first"),
        format!("{iceberg}?version={}", json["current-snapshot-id"]),
        format!("{iceberg}?as-of={}", time(json["snapshot-log"][0]["timestamp-ms"].as_i64().unwrap())),
        written("cases/iceberg_compressed.gz.metadata.json?version=first"),
    ] {
        compare(&rowproof, &rows, &address, &[]).assert_exit(0);
    }
    let outcome = compare(&rowproof, &format!("{delta}?version=1"), &delta, &["--key", "id"]);
    outcome.assert_exit(1).assert_differences(&[r#"changed delta_history ["15"]"#]);
    for (one, same) in [
        (format!("{delta}?version=2"), delta),
        (format!("{iceberg}?version=first"), first.display().to_string()),
    ] {
        compare(&rowproof, &one, &same, &[]).assert_exit(2).assert_mentions(&["the same table"]);
    }
    fs::write(&rows, "id,at\n1,2020-07-01T12:00:00Z\n").unwrap();
    compare(&rowproof, &rows, &written("cases/delta_zoneless?partition-zone=Europe/Berlin"), &[])
        .assert_exit(0);
}

#[test]
fn a_time_whose_snapshot_has_expired_does_not_lead_to_an_earlier_one() {
    let (rowproof, lake) = (Rowproof::new(), written("cases/iceberg_expired"));
    let millis = fs::read_to_string(format!("{lake}/expired_millis")).unwrap().parse().unwrap();
    let address = format!("{lake}?as-of={}", jiff::Timestamp::from_millisecond(millis).unwrap());
    compare(&rowproof, &numbered(&rowproof, 0..1), &address, &[])
        .assert_exit(2)
        .assert_mentions(&["no snapshot as of"]);
    compare(&rowproof, &numbered(&rowproof, 0..3), &format!("{lake}?as-of=2200-01-01T00:00:00Z"), &[])
        .assert_exit(0);
}

#[test]
fn a_copy_of_an_iceberg_folder_is_read_from_its_own_files() {
    let rowproof = Rowproof::new();
    let (original, copy) = (written("lakes/iceberg_types"), copy(&rowproof, "lakes/iceberg_types"));
    compare(&rowproof, &original, &copy, &[]).assert_exit(0).assert_mentions(&["was written at"]);
    fs::remove_dir_all(format!("{copy}/data")).unwrap();
    compare(&rowproof, &original, &copy, &[]).assert_exit(2).assert_mentions(&["is gone"]);
}

#[test]
fn shards_read_the_version_that_was_planned_for_as_long_as_it_can_be_read() {
    let rowproof = Rowproof::new();
    let (rows, lake) = (numbered(&rowproof, 0..20), copy(&rowproof, "cases/delta_history"));
    let (commit, path) = (rewind(&lake, 1), |name: &str| rowproof.home().join(name).display().to_string());
    rowproof
        .run(&["plan", &rows, &lake, "--key", "id", "--shards", "2", "--save", &path("plan")])
        .assert_exit(0);
    let shard = |n| {
        rowproof.run(&["compare", &rows, &lake, "--plan", &path("plan"), "--shard", n, "--output", &path(n)])
    };
    shard("0").assert_exit(0);
    commit(2);
    shard("1").assert_exit(0);
    rowproof.run(&["merge", &path("0"), &path("1")]).assert_exit(0).assert_mentions(&["version 1"]);
    let added = fs::read_to_string(format!("{lake}/_delta_log/{:020}.json", 1)).unwrap();
    fs::remove_file(format!(
        "{lake}/{}",
        added.split(r#""path":""#).nth(1).unwrap().split('"').next().unwrap()
    ))
    .unwrap();
    shard("0").assert_exit(2).assert_mentions(&["the version that was planned can no longer be read"]);
}

#[test]
fn a_resumed_run_goes_on_with_its_snapshot() {
    let rowproof = Rowproof::new();
    let (rows, lake) = (numbered(&rowproof, 0..20_000), copy(&rowproof, "lakes/iceberg_sail_3"));
    let (newest, hidden) = (format!("{lake}/metadata/v4.metadata.json"), format!("{lake}/hidden"));
    fs::remove_file(format!("{lake}/metadata/version-hint.text")).unwrap();
    fs::rename(&newest, &hidden).unwrap();
    // It cannot finish, since it has more to print than a pipe holds.
    let mut child =
        rowproof.command(&["compare", &rows, &lake, "--key", "id", "--format", "jsonl"]).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(r#""type":"difference""#)));
    child.kill().unwrap();
    child.wait().unwrap();
    fs::rename(&hidden, &newest).unwrap();
    let outcome = rowproof.run(&["compare", "--resume", "--format", "jsonl"]);
    assert_eq!(outcome.assert_exit(1).records("table")[0]["target_rows"], 666);
}
