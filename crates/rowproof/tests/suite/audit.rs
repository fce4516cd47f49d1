//! The audit record: versions, servers, users, times, log positions and options, in every run and every report.

use rowproof_testkit::{Engine, Replica, Replication, Scratch, Server};
use serde_json::{Value, json};

use crate::agents::VIA;
use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{DRIFT, database, drifted, numbered};
use crate::shards::Sharded;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[track_caller]
fn audit(outcome: &Outcome) -> Value {
    outcome.records("run").pop().unwrap_or_else(|| panic!("{}", outcome.transcript()))["audit"].take()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// The one part of a comparison of two addresses.
#[track_caller]
fn part(source: &str, target: &str, more: &[&str]) -> Value {
    let arguments = [&["compare", source, target, "t", "--format=jsonl"], more].concat();
    audit(&Rowproof::new().run(&arguments))["parts"][0].take()
}

#[track_caller]
fn assert_known(side: &Value) {
    for field in ["version", "identity", "user", "start_position", "end_position"] {
        assert!(side[field].is_string(), "{field} in {side}");
    }
}

#[test]
fn a_user_who_may_only_select_gets_the_whole_record_in_every_report() {
    let (source, target) = drifted(Engine::Postgres, Engine::MariaDb, 9);
    let (readers, rowproof) = ([&source, &target].map(Scratch::create_reader), Rowproof::new());
    let lsn = || source.select("SELECT pg_current_wal_insert_lsn()").remove(0);
    let (before, began) = (lsn(), jiff::Timestamp::now().as_second());
    let outcome =
        rowproof.run(&["compare", &readers[0].url, &readers[1].url, "--trim=filler", "--format=jsonl"]);
    let record = audit(outcome.assert_exit(1));
    let part = &record["parts"][0];
    assert_eq!(record["options"], json!({"mode": "rows", "trim": "filler"}));
    let [started, ended] = ["started", "ended"].map(|it| text(&part[it]).parse::<jiff::Timestamp>().unwrap());
    assert!(began <= started.as_second() && started <= ended && part["rowproof"] == VERSION, "{part}");

    assert_known(&part["source"]);
    let [start, end] =
        ["start_position", "end_position"].map(|it| text(&part["source"][it]).replace("LSN ", ""));
    let in_order = format!(
        "SELECT '{before}'::pg_lsn <= '{start}' AND '{start}'::pg_lsn <= '{end}' AND '{end}'::pg_lsn <= '{}'",
        lsn()
    );
    assert_eq!(source.select(&in_order), ["t"]);
    let system = source.select("SELECT system_identifier FROM pg_control_system()").remove(0);
    assert!(
        text(&part["source"]["identity"])
            .ends_with(&format!("/{}, system identifier {system}", source.name()))
    );
    assert_eq!(part["source"]["user"], readers[0].name);
    assert_eq!(part["target"]["user"], format!("{}@%", readers[1].name));
    assert!(text(&part["target"]["identity"]).starts_with(&target.select("SELECT @@hostname")[0]));

    let sides =
        ["source", "target"].map(|side| part[side].as_object().unwrap().values().filter_map(Value::as_str));
    let facts = Vec::from_iter(sides.into_iter().flatten().chain([VERSION, "trim"]));
    for format in ["text", "jsonl", "json", "csv", "junit", "markdown", "html"] {
        let shown = rowproof.run(&["show", "--format", format]);
        shown.assert_exit(1).assert_mentions(&facts);
        assert!(readers.iter().all(|reader| !shown.stdout.contains(&reader.password)), "{format}");
    }
}

#[test]
fn what_a_user_may_not_read_is_unknown_and_the_rest_is_stated() {
    let (source, target) = drifted(Engine::Postgres, Engine::Sqlite, 9);
    let reader = source.create_reader();
    source.execute("REVOKE EXECUTE ON FUNCTION pg_control_system, pg_current_wal_insert_lsn FROM PUBLIC");
    let side = &part(&reader.url, &target.url(), &[])["source"];
    assert!(
        side["user"] == reader.name && side["start_position"].is_null() && side["end_position"].is_null()
    );
    assert!(text(&side["identity"]).ends_with(source.name()), "{side}");
    let outcome = Rowproof::new().run(&["compare", &reader.url, &target.url()]);
    outcome.assert_exit(1).assert_mentions(&["log position unknown"]);
}

#[test]
fn a_repair_moves_the_targets_position_and_an_undo_has_a_record_too() {
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite] {
        let ((source, target), rowproof) = (drifted(Engine::Sqlite, engine, 9), Rowproof::new());
        let repaired =
            rowproof.between("repair", &source, &target, &["--apply", "--max-changes=5", "--format=jsonl"]);
        let record = audit(repaired.assert_exit(0));
        assert_eq!(record["options"], json!({"apply": true, "max_changes": "5"}));
        let has_moved = |side: &Value| text(&side["start_position"]) != text(&side["end_position"]);
        assert!(
            has_moved(&record["parts"][0]["target"]) && !has_moved(&record["parts"][0]["source"]),
            "{record}"
        );
        rowproof.run(&["show"]).assert_mentions(&[text(&record["parts"][0]["target"]["end_position"])]);
        let id = repaired.records("run")[0]["id"].clone();
        let undone = audit(
            rowproof.run(&["repair", "--undo", text(&id), &target.url(), "--format=jsonl"]).assert_exit(0),
        );
        assert!(undone["options"]["undo"] == id && has_moved(&undone["parts"][0]["target"]), "{undone}");
    }
}

#[test]
fn agents_and_poolers_give_the_servers_own_answers() {
    let (source, target) = drifted(Engine::Postgres, Engine::MariaDb, 9);
    let pooler = Server::pgbouncer(source.endpoint()).start();
    let direct = part(&source.url(), &target.url(), &[]);
    for other in [
        part(&source.url(), &target.url(), &VIA),
        part(&source.url_at_port(pooler.port()), &target.url(), &[]),
    ] {
        assert_known(&other["source"]);
        for (side, field) in
            [("source", "identity"), ("source", "user"), ("target", "identity"), ("target", "user")]
        {
            assert_eq!(other[side][field], direct[side][field]);
        }
    }
}

#[cfg(feature = "odbc")]
#[test]
fn odbc_gives_the_same_answers_as_a_native_address() {
    let (source, target) = drifted(Engine::Postgres, Engine::MariaDb, 9);
    let [native, odbc] = [Scratch::url, Scratch::odbc_url].map(|url| part(&url(&source), &url(&target), &[]));
    for side in ["source", "target"] {
        assert_known(&odbc[side]);
        assert_eq!(
            [&odbc[side]["identity"], &odbc[side]["user"]],
            [&native[side]["identity"], &native[side]["user"]]
        );
    }
}

#[test]
fn a_replica_that_has_caught_up_states_its_sources_position() {
    for kind in [Replication::Physical, Replication::Binlog] {
        let replica = Replica::start(kind);
        replica.on_source(&numbered(3));
        let [source, target] = replica.create_reader("auditor");
        if kind == Replication::Binlog && replica.is_mysql() {
            // Without this, MySQL tells only its GTID set.
            replica.on_source("GRANT REPLICATION CLIENT ON *.* TO auditor");
        }
        replica.catch_up();
        let part = part(&source, &target, &[]);
        ["source", "target"].iter().for_each(|side| assert_known(&part[side]));
        assert_ne!(part["source"]["identity"], part["target"]["identity"]);
        if kind == Replication::Physical {
            assert!(text(&part["target"]["identity"]).starts_with("standby "), "{part}");
            continue;
        }
        let name = if replica.is_mysql() { "server_uuid" } else { "server_id" };
        let id = format!("{name} {}", replica.on_source(&format!("SELECT @@{name}"))[0]);
        assert!(text(&part["source"]["identity"]).ends_with(&id), "{id} in {part}");
        assert!(text(&part["source"]["end_position"]).contains(", binary log "), "{part}");
        let variable = if replica.is_mysql() { "gtid_executed" } else { "gtid_binlog_pos" };
        let gtids = format!("GTID {}", replica.on_source(&format!("SELECT @@global.{variable}"))[0]);
        assert!(text(&part["source"]["end_position"]).starts_with(&gtids), "{gtids} in {part}");
        assert!(text(&part["target"]["end_position"]).contains(&gtids[5..]), "{gtids} in {part}");
    }
}

#[test]
fn a_file_is_known_by_its_path_its_size_and_its_time_of_change() {
    let (folder, target) =
        (tempfile::tempdir().unwrap(), database(Engine::Sqlite, "CREATE TABLE t (id int)"));
    let path = folder.path().canonicalize().unwrap().join("t.csv");
    std::fs::write(&path, "id\n1\n").unwrap();
    let changed = std::time::UNIX_EPOCH + std::time::Duration::from_millis(1_709_208_000_500);
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(changed).unwrap();
    let side = &part(&path.to_string_lossy(), &target.url(), &[])["source"];
    assert_eq!(side["identity"], *path.to_string_lossy());
    assert_eq!(
        [&side["start_position"], &side["end_position"]],
        ["5 bytes, changed 2024-02-29T12:00:00.5Z"; 2]
    );
}

#[test]
fn a_resumed_run_a_recheck_and_a_merge_state_each_part_and_the_options_that_they_took_over() {
    let ((source, target), rowproof) = (drifted(Engine::Sqlite, Engine::Sqlite, 9), Rowproof::new());
    let options = json!({"tables": "t", "where": "id < 7", "mode": "rows"});
    let slow = ["t", "--where=id < 7", "--max-rows-per-second=1", "--deadline=500ms"];
    let stopped = rowproof.compare(&source, &target, &slow);
    let id = stopped.assert_exit(2).records("run")[0]["id"].clone();
    let resumed =
        rowproof.run(&["compare", "--resume", text(&id), "--max-rows-per-second=9999", "--format=jsonl"]);
    let record = audit(resumed.assert_exit(1));
    assert_eq!((&record["options"], &record["parts"][0]), (&options, &audit(&stopped)["parts"][0]));
    assert!(record["parts"][1]["target"]["end_position"].is_string(), "{record}");
    rowproof.run(&["show"]).assert_mentions(&["in 2 parts", "--where 'id < 7'"]);

    let rechecked = audit(&rowproof.run(&["compare", "--from", text(&id), "--format=jsonl"]));
    assert_eq!((&rechecked["options"]["where"], &rechecked["options"]["from"]), (&options["where"], &id));

    let merged =
        Sharded::plan(&rowproof, &source, &target, 2, &slow[..2]).run_all().merge(&["--format=jsonl"]);
    let record = audit(merged.assert_exit(1));
    assert_eq!((&record["options"], &record["parts"][1]["shard"]), (&options, &json!(1)));
    assert!(record["parts"][1]["source"]["end_position"].is_string(), "{record}");
    assert_eq!(audit(&rowproof.run(&["show", "--format=jsonl"])), record);
}

#[test]
fn a_tables_own_options_are_stated_and_redaction_hides_their_sql() {
    let (source, target) =
        (database(Engine::Sqlite, &numbered(3)), database(Engine::Sqlite, &(numbered(3) + DRIFT)));
    let rowproof = Rowproof::new();
    let job = rowproof.home().join("job.toml").display().to_string();
    let rest = r#"[defaults]
        where = "filler <> 'zq7'"
        threads = 1
        [[table]]
        name = "t"
        exclude = "filler"
        target_expression = { v = "v + length('zq7')" }"#;
    std::fs::write(&job, format!("source = '{}'\ntarget = '{}'\n{rest}", source.url(), target.url()))
        .unwrap();
    for (more, filter, expression) in
        [(&[][..], "filler <> 'zq7'", "v=v + length('zq7')"), (&["--redact"], "#", "v=#")]
    {
        let record = audit(rowproof.run(&[&["run", &job, "--format=jsonl"], more].concat()).assert_exit(1));
        assert_eq!(record["options"], json!({"tables": "t", "where": filter, "mode": "rows"}));
        let own = json!({"exclude": "filler", "target_expression": expression});
        assert_eq!(record["table_options"], json!([{"table": "t", "options": own}]));
    }
}
