use std::sync::Arc;

use rowproof_model::{
    Basis, ByKind, Command, Date, Difference, Heading, Kind, Lack, Logged, Mode, NANOS_PER_SECOND,
    Persistence, Proof, Proven, RowBuf, RunResult, Sides, Subject, TableResult, TableWatchPlan, Value,
    WatchPlan,
};

use super::*;
use crate::ReportOptions;

const HOSTILE: &str = "<b>`x`\u{1b}[2J\n";

fn at(seconds: i64) -> DateTime {
    Date { year: 2026, month: 3, day: 1 }.midnight().plus(seconds * NANOS_PER_SECOND).unwrap()
}

fn start() -> RunStart {
    let addresses = Sides { source: "sqlite:a".to_owned(), target: "sqlite:b".to_owned() };
    RunStart { id: "RUN".to_owned(), started: at(0), addresses, mode: Mode::Rows, from: None }
}

fn subject(name: &str) -> Arc<Subject> {
    Arc::new(Subject {
        names: Sides::from_fn(|_| Some(name.to_owned())),
        selector: name.to_owned(),
        columns: vec![Heading { name: "id".to_owned(), ..Heading::default() }],
        key_len: 1,
        ..Subject::default()
    })
}

fn missing(subject: &Arc<Subject>, key: &str, second: i64) -> [Difference; 1] {
    [Difference {
        subject: subject.clone(),
        kind: Kind::Missing,
        order: Vec::new(),
        rows: Sides { source: Some(RowBuf::from_iter([Value::text(key)])), target: None },
        columns: Vec::new(),
        held_keys: Sides::default(),
        key_repeats: false,
        is_copy: false,
        block: None,
        persistence: Persistence::Persistent,
        evidence: None,
        checked: at(second),
    }]
}

/// Of one table that the logs keep proven.
fn status(second: i64) -> WatchStatus {
    let table = TableStatus {
        name: "orders".to_owned(),
        selector: "orders".to_owned(),
        basis: Basis::Logs,
        proven: Some(Proven { at: at(second - 1), positions: Sides::default() }),
        ..TableStatus::default()
    };
    WatchStatus { at: at(second), logs: Sides::default(), waiting_for: None, tables: vec![table] }
}

fn plain(bytes: &[u8]) -> String {
    anstream::adapter::strip_str(str::from_utf8(bytes).unwrap()).to_string()
}

fn written(format: Format, events: impl FnOnce(&mut dyn WatchOutput)) -> String {
    let mut bytes = Vec::new();
    events(&mut *watch_output(format, &mut bytes, &start(), 2, true).unwrap());
    plain(&bytes)
}

#[test]
fn a_flood_is_counted_and_the_next_minute_is_listed_again() {
    let orders = subject("orders");
    let text = written(Format::Text, |out| {
        (0..10_000).for_each(|key| out.differs(&missing(&orders, &key.to_string(), 1)).unwrap());
        for second in [2, 3, 61] {
            out.status(&WatchStatus { tables: Vec::new(), ..status(second) }).unwrap();
        }
        out.differs(&missing(&orders, HOSTILE, 62)).unwrap();
        (0..3).for_each(|_| out.resolved(&missing(&orders, "0", 1), at(63)).unwrap());
        (0..3).for_each(|_| out.gap(std::slice::from_ref(&orders), "it was truncated", at(64)).unwrap());
        out.ended(&[]).unwrap();
    });
    let expected = r"2026-03-01 00:00:00  watch RUN of sqlite:a → sqlite:b; times are UTC
2026-03-01 00:00:01  orders  missing  id='0'
2026-03-01 00:00:01  orders  missing  id='1'
2026-03-01 00:00:03  orders: 9,998 more differences not listed here. To list the open ones: rowproof show RUN --format jsonl
2026-03-01 00:01:02  orders  missing  id='<b>`x`\u{1b}[2J\n'
2026-03-01 00:01:03  orders  resolved  id='0'  was missing
2026-03-01 00:01:03  orders  resolved  id='0'  was missing
2026-03-01 00:01:04  gap: comparing orders again, because it was truncated
2026-03-01 00:01:04  orders: 1 more resolved
2026-03-01 00:01:04  gap: comparing orders again, because it was truncated (2 more times)
2026-03-01 00:01:04  The watch has stopped. Its last status: No table is watched yet.
";
    assert_eq!(text, expected);
}

#[test]
fn a_difference_from_before_the_start_is_not_told_as_news() {
    let orders = subject("orders");
    let text = written(Format::Text, |out| {
        out.differs(&missing(&orders, "old", -1)).unwrap();
        out.differs(&missing(&orders, "new", 1)).unwrap();
    });
    assert!(text.contains("id='old'  (left open by the last watch)\n"), "{text}");
    assert!(text.ends_with("id='new'\n"), "{text}");
}

#[test]
fn a_busy_hour_with_nothing_wrong_takes_a_few_lines() {
    let busy = |second| {
        let mut status = status(second);
        status.tables[0].backlog = second as u64 % 7;
        status.waiting_for = (second % 3 == 0).then(|| "the target".to_owned());
        status
    };
    let text = written(Format::Text, |out| (1..3600).for_each(|second| out.status(&busy(second)).unwrap()));
    assert_eq!(text.matches("No differences in 1 table, as of").count(), 6, "{text}");
    assert_eq!(text.lines().count(), 9, "{text}");
}

#[test]
fn the_log_tells_of_a_lost_log_a_long_wait_and_an_error() {
    let troubled = |second| {
        let mut status = WatchStatus { at: at(second), ..status(1) };
        status.logs.source.problem = Some("the slot is gone".to_owned());
        status.waiting_for = Some("the target to catch up".to_owned());
        let table = &mut status.tables[0];
        (table.basis, table.sweep_reason) = (Basis::Sweep, Some("the source has no log".to_owned()));
        table.errors = Vec::from_iter((second > 30).then(|| Error::new("it is locked").with_help("wait")));
        status
    };
    let text = written(Format::Text, |out| {
        out.status(&status(1)).unwrap();
        (2..50).for_each(|second| out.status(&troubled(second)).unwrap());
    });
    for line in [
        "not following the source's log: the slot is gone",
        "orders rests on the sweep, because the source has no log",
        "No differences in 1 table, as of 00:00:00 (12 s ago). Waiting for the target to catch up.",
        "cannot compare orders: it is locked; help: wait",
        "1 table cannot be compared, as of",
    ] {
        assert_eq!(text.matches(line).count(), 1, "{line} in {text}");
    }
}

#[test]
fn jsonl_has_every_event_and_no_run_record() {
    let orders = subject("orders");
    let text = written(Format::Jsonl, |out| {
        out.planned(std::slice::from_ref(&orders), &Default::default()).unwrap();
        (0..3).for_each(|_| out.differs(&missing(&orders, "7", 1)).unwrap());
        out.resolved(&missing(&orders, "7", 1), at(2)).unwrap();
        out.gap(std::slice::from_ref(&orders), "why", at(3)).unwrap();
        (4..16).for_each(|second| out.status(&status(second)).unwrap());
        out.ended(&[Error::new("no disk")]).unwrap();
    });
    let records: Vec<serde_json::Value> = text.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let types = Vec::from_iter(records.iter().map(|record| record["type"].as_str().unwrap())).join(" ");
    assert_eq!(
        types,
        "start watching difference difference difference resolved gap status status status watch_end"
    );
    let resolved = r#"{"type":"resolved","table":"orders","kind":"missing","key":{"id":"7"},"at":"2026-03-01T00:00:02Z"}"#;
    assert!(text.contains(resolved), "{text}");
    assert_eq!(records[9]["tables"][0]["proven_as_of"], "2026-03-01T00:00:14Z");
    assert_eq!(records[10]["errors"][0], "no disk");
}

#[test]
fn only_a_proven_watch_with_nothing_open_is_clean() {
    let with = |change: fn(&mut TableStatus)| {
        let mut both = status(5);
        both.tables.extend(status(3).tables);
        change(&mut both.tables[0]);
        (verdict(&both), proven_as_of(&both))
    };
    assert_eq!(with(|_| {}), (Verdict::Identical, Some(at(2))));
    assert_eq!(with(|table| table.proven = None), (Verdict::Inconclusive, None));
    let alone =
        |table: &mut TableStatus| (table.only_on, table.proven) = (Some(rowproof_model::Side::Source), None);
    assert_eq!(with(alone), (Verdict::Different, Some(at(2))));
    assert_eq!(with(|table| table.backlog = 9).0, Verdict::Identical);
    assert_eq!(with(|table| table.unsettled = 1).0, Verdict::Inconclusive);
    assert_eq!(with(|table| table.has_gap = true).0, Verdict::Inconclusive);
    assert_eq!(with(|table| table.is_stale = true).0, Verdict::Inconclusive);
    assert_eq!(with(|table| table.errors.push(Error::new("no"))).0, Verdict::Failed);
    assert_eq!(with(|table| table.open = ByKind { extra: 1, ..ByKind::default() }).0, Verdict::Different);
    assert_eq!(verdict(&WatchStatus { tables: Vec::new(), ..status(1) }), Verdict::Inconclusive);
}

#[test]
fn every_report_of_a_proof_says_when_and_whether_the_source_was_written() {
    let orders = subject("orders");
    let table = TableResult {
        found: ByKind { missing: 1, ..ByKind::default() },
        ..TableResult::new(orders.clone(), Verdict::Different)
    };
    let clean = Arc::new(Subject { number: 1, ..Subject::clone(&subject("items")) });
    let positions = Sides { source: Some("LSN 0/16".to_owned()), target: Some(HOSTILE.to_owned()) };
    let run = RunResult {
        verdict: Verdict::Different,
        tables: vec![table, TableResult::new(clean, Verdict::Identical)],
        proof: Some(Proof {
            watch: "WATCH".to_owned(),
            as_of: Proven { at: at(9), positions },
            written: Sides { source: Some(true), target: Some(false) },
        }),
        ..RunResult::default()
    };
    for &format in Format::ALL {
        let mut bytes = Vec::new();
        let mut reporter = ReportOptions::new(Command::Compare, format).writing_to(&mut bytes).unwrap();
        reporter.start(&start()).unwrap();
        reporter.difference(&missing(&orders, "7", 1)[0]).unwrap();
        reporter.finish(&run).unwrap();
        drop(reporter);
        let text = plain(&bytes);
        let expected: &[&str] = match format {
            Format::Json | Format::Jsonl => &[
                r#""proof":{"watch":"WATCH","as_of":"2026-03-01T00:00:09Z","source_position":"LSN 0/16""#,
                r#""source_written":true,"target_written":false"#,
            ],
            _ => &[
                "1 of 2 tables differs, and the source was still being written",
                "Proven as of 2026-03-01 00:00:09 UTC by watch WATCH: source at LSN 0/16, target at",
                r"\u{1b}[2J\n",
                "The target was not being written.",
            ],
        };
        expected.iter().for_each(|words| assert!(text.contains(words), "{words} in {text}"));
        assert!(!text.contains("source rows") && !text.contains("not read to its end"), "{text}");
        match format {
            Format::Text => {
                assert!(text.contains("items          0       0         0   identical"), "{text}")
            }
            Format::Html | Format::Junit => assert!(!text.contains("<b>`"), "{text}"),
            _ => {}
        }
    }
}

#[test]
fn a_plan_gives_each_statement_on_a_line_of_its_own() {
    let lack = |problem: &str, statement: &str, then: Option<&str>| Lack {
        problem: problem.to_owned(),
        statement: Some(statement.to_owned()),
        then: then.map(str::to_owned),
    };
    let logged = Sides { source: Some(Logged::No(lack("it is unlogged", HOSTILE, None))), target: None };
    let watch = WatchPlan {
        lacks: Sides { source: vec![lack("it is off", "SET a = 'on'", Some("restart"))], target: Vec::new() },
        unlogged: Sides::default(),
        tables: vec![TableWatchPlan { name: "orders".to_owned(), basis: Basis::Sweep, logged }],
    };
    let expected = "
source log: cannot be followed
  it is off
      SET a = 'on';
    then: restart
  does not cover orders: it is unlogged
    the statement cannot be shown exactly here: --format jsonl has it

target log: none is followed

1 of 1 table would rest on the sweep, and be compared in full for each proof: orders.
";
    assert_eq!(plain(crate::text::watch::plan::section(&watch).as_bytes()), expected);
}
