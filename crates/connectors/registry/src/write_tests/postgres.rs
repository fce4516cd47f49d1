//! What only PostgreSQL has.

use rowproof_conformance::engines::postgres::scratch_in;
use rowproof_model::{Date, Interval, Number, Only, Time};
use rowproof_testkit::Server;

use super::*;

fn target(sql: &str) -> Target {
    Target::new(Engine::Postgres, sql)
}

#[test]
fn what_the_server_would_cut_or_round_is_refused_by_column() {
    let number = |units, scale| Value::Number(Number::scaled(units, scale).unwrap());
    let long = "x".repeat(64);
    let cases = [
        ("varchar(2)", Value::text("ab ")),
        ("char(2)", Value::text("abc")),
        ("name", Value::text(&long)),
        ("\"char\"", Value::text("ab")),
        ("text", Value::text("a\0")),
        ("text", Value::Text(b"\xff")),
        ("bit(3)", Value::text("1010")),
        ("mood", Value::text("odd")),
        ("int", number(15, 1)),
        ("smallint", number(32768, 0)),
        ("numeric(4,2)", number(1005, 3)),
        ("numeric(4,2)", number(100, 0)),
        ("numeric(4,2)", Value::Float64(f64::INFINITY)),
        ("money", number(1, 3)),
        ("real", Value::Float64(0.1)),
        ("date", Value::Date(Date::ZERO)),
        ("time(0)", Value::Time(Time(500_000_000))),
        ("timetz(0)", Value::text("12:00:00.5+00")),
        ("interval year", Value::Interval(Interval { months: 13, days: 0, micros: 0 })),
        ("interval(0)", Value::Interval(Interval { months: 0, days: 0, micros: 1 })),
    ];
    let columns: Vec<String> =
        cases.iter().enumerate().map(|(at, (declared, _))| format!("c{at} {declared}")).collect();
    let mut target =
        target(&format!("CREATE TYPE mood AS ENUM ('low'); CREATE TABLE t ({})", columns.join(", ")));
    let (t, script) = (target.subject("t"), target.script());
    let mut writer = target.writer(&[&t]);
    for (at, (declared, value)) in cases.into_iter().enumerate() {
        assert!(script.objection(&t.table.columns[at], value).is_some(), "{declared}");
        let edit = Edit { after: Some([(at, value)].into_iter().collect()), ..Edit::default() };
        assert_fails(script.edit(t.edited(), &edit), &format!("`c{at}`"));
        writer.begin(&[t.edited()]).unwrap();
        assert_fails(writer.apply(t.edited(), &[edit]), &format!("`c{at}`"));
    }
}

#[test]
fn a_guard_matches_what_the_server_made_of_the_text_that_was_written() {
    let mut target = target("CREATE TABLE t (j jsonb, c char(4), r int4range, i inet)");
    let (t, row) = (target.subject("t"), r#"{"b":1,"a":2}|a  |[1,2]|::0001/128"#);
    target.write(Way::Script, &t, vec![insert(row)]);
    target.assert_holds(&t, r#"{"a": 2, "b": 1}|a|[1,3)|::1"#);
    target.write(Way::Script, &t, vec![delete(row)]);
    target.assert_holds(&t, "");
}

#[test]
fn an_identity_column_is_updated_and_stays_generated_always() {
    let mut target = target(
        "CREATE TABLE t (k int PRIMARY KEY, id int GENERATED ALWAYS AS IDENTITY); INSERT INTO t VALUES (1)",
    );
    let t = target.subject("t");
    target.write(Way::Writer, &t, vec![update("1|1", "_|5")]);
    target.write(Way::Script, &t, vec![update("1|5", "_|6")]);
    target.write(Way::Writer, &t, vec![update("1|6", "2|6")]);
    target.assert_holds(&t, "2|6");
    assert!(target.scratch.try_execute("UPDATE t SET id = 1").is_err());
}

#[test]
fn a_row_in_another_partition_or_in_a_child_is_left_alone() {
    let mut target = target(
        "CREATE TABLE t (a int, b int) PARTITION BY LIST (a); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE t2 PARTITION OF t DEFAULT; CREATE TABLE p (a int); CREATE TABLE child () INHERITS (p);",
    );
    let [t, p, child] = ["t", "p", "child"].map(|name| target.subject(name));
    for way in WAYS {
        target.scratch.execute("TRUNCATE t, p; INSERT INTO t VALUES (1,1), (2,2), (1,3); INSERT INTO p VALUES (1); INSERT INTO child VALUES (1)");
        target.write(way, &t, vec![delete("2|2")]);
        target.write(way, &t, vec![update("1|3", "4")]);
        target.write(way, &p, vec![delete("1")]);
        target.assert_holds(&t, "1|1 4|3");
    }
    let mut writer = target.writer(&[&p]);
    writer.clear(&[p.edited()]).and_then(|()| writer.commit()).unwrap();
    target.assert_holds(&child, "1");
}

#[test]
fn skipped_triggers_and_rules_of_every_partition_end_as_they_were() {
    let mut target = target(
        "CREATE TABLE t (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE t1 PARTITION OF t DEFAULT;
        CREATE TABLE c (a int REFERENCES t); CREATE TABLE d (a int REFERENCES t1);
        CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
        CREATE TRIGGER cloned AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION no();
        CREATE TRIGGER always AFTER INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION no();
        CREATE TRIGGER off AFTER INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION no();
        CREATE RULE ignored AS ON INSERT TO t DO INSTEAD NOTHING;
        ALTER TABLE t1 ENABLE ALWAYS TRIGGER always, DISABLE TRIGGER off",
    );
    let states =
        "SELECT oid, tgenabled FROM pg_trigger UNION SELECT oid, ev_enabled FROM pg_rewrite ORDER BY 1";
    let (t, before) = (target.subject("t"), target.scratch.select(states));
    assert_eq!(t.constraints.triggers, ["always", "cloned", "ignored"]);
    assert_eq!([t.constraints.referrers.len(), target.subject("t1").constraints.referrers.len()], [2, 2]);
    assert_fails(target.try_write(Way::Writer, &[(&t, vec![insert("1")])]), "touched 0");
    target.options.triggers = Triggers::Skip;
    target.write(Way::Writer, &t, vec![insert("1")]);
    target.write(Way::Script, &t, vec![insert("2")]);
    target.assert_holds(&t, "1 2");
    assert_eq!(target.scratch.select(states), before);
    let mut reader = Target::at(&target.scratch.create_reader().url, target.scratch);
    assert!(reader.subject("t").constraints.cannot_skip_triggers.is_some());
}

#[test]
fn row_security_fails_a_write_and_a_user_who_may_not_truncate_deletes() {
    let scratch = Scratch::new(Engine::Postgres);
    let user = scratch.create_user();
    scratch.execute(&format!(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id serial); INSERT INTO t VALUES (1); INSERT INTO u VALUES (1);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT ALL ON t TO {0}; GRANT SELECT, DELETE ON u TO {0}",
        user.name
    ));
    let mut target = Target::at(&user.url, scratch);
    let (t, u) = (target.subject("t"), target.subject("u"));
    assert!(t.constraints.unwritable.is_some());
    assert_fails(target.writer(&[&t]).apply(t.edited(), &[delete("1")]), "BYPASSRLS");
    assert_fails(target.writer(&[&t]).clear(&[t.edited()]), "BYPASSRLS");
    assert_fails(target.writer(&[&u]).apply(u.edited(), &[insert("2")]), "grant this user INSERT");
    assert_fails(load(&mut *target.writer(&[&u]), &u, &[]), "grant this user INSERT");
    assert!(target.connection.sequences(&[&u.table]).unwrap()[0][0].is_hidden);
    let mut writer = target.writer(&[&u]);
    writer.clear(&[u.edited()]).and_then(|()| writer.commit()).unwrap();
    target.assert_holds(&u, "");
}

#[test]
fn a_sequence_keeps_its_step_and_direction() {
    let mut target = target(
        "CREATE SEQUENCE s INCREMENT 10 START 3; CREATE TABLE t (a int DEFAULT nextval('s'), b int DEFAULT nextval('s') * 2,
        c int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1))",
    );
    let (t, script) = (target.subject("t"), target.script());
    for (sequence, last) in target.connection.sequences(&[&t.table]).unwrap()[0].iter().zip([45, -8]) {
        target.scratch.run_script(&script.advance(&t.table, sequence, last));
    }
    let found = target.connection.sequences(&[&t.table]).unwrap().remove(0);
    assert_eq!(found.iter().map(|it| (it.column, it.next)).collect::<Vec<_>>(), [(0, 53), (2, -9)]);
}

#[test]
fn text_is_written_in_the_encoding_of_the_database() {
    for (encoding, held) in [("LATIN1", "\u{e9}".as_bytes()), ("SQL_ASCII", b"\xe9'")] {
        let scratch = scratch_in(encoding, "CREATE TABLE t (k text PRIMARY KEY)");
        let mut target = Target::at(&scratch.url(), scratch);
        let (t, row) = (target.subject("t"), Some([(0, Value::Text(held))].into_iter().collect::<Fields>()));
        for (inserts, deletes) in [(Way::Writer, Way::Script), (Way::Script, Way::Writer)] {
            target.write(inserts, &t, vec![Edit { after: row.clone(), ..Edit::default() }]);
            assert_eq!(target.rows(&t)[0].as_row().get(0), Some(Value::Text(held)));
            target.write(deletes, &t, vec![Edit { before: row.clone(), ..Edit::default() }]);
            target.assert_holds(&t, "");
        }
        assert_eq!(
            target.script().objection(&t.table.columns[0], Value::text("\u{6771}")).is_some(),
            encoding == "LATIN1"
        );
    }
}

#[test]
fn a_pooler_is_left_no_state_and_a_refused_key_undoes_nothing() {
    let scratch = Scratch::new(Engine::Postgres);
    scratch.execute("CREATE TYPE mood AS ENUM ('low', 'high'); CREATE TABLE t (k mood PRIMARY KEY)");
    let pooler = Server::pgbouncer(scratch.endpoint()).setting("default_pool_size", "1").start();
    let name = scratch.name().to_owned();
    let state = || {
        pooler.endpoint().query(
            &name,
            "SELECT pg_backend_pid(), string_agg(name || setting, ',' ORDER BY name) FROM pg_settings",
        )
    };
    let (before, mut target) = (state(), Target::at(&scratch.url_at_port(pooler.port()), scratch));
    let (t, keys) = (target.subject("t"), [fields("low").values, fields("odd").values]);
    let mut writer = target.writer(&[&t]);
    assert_fails(load(&mut *writer, &t, &[keys[0].clone(), keys[0].clone()]), "t_pkey");
    writer.begin(&[t.edited()]).unwrap();
    load(&mut *writer, &t, &keys[..1]).unwrap();
    let read = Read {
        only: Some(Only::Keys { columns: &[0], keys: &keys }),
        ..Read::new(&t.table, Output::unordered(&[0]))
    };
    assert_eq!(writer.read(&read, true).unwrap().len(), 1);
    writer.apply(t.edited(), &[insert("high")]).and_then(|()| writer.commit()).unwrap();
    target.assert_holds(&t, "high low");
    assert_eq!(state(), before);
}

/// Citus is not installed. Its catalog table is made by hand, and the locks show which statements were sent.
#[test]
fn a_table_that_citus_distributes_is_locked_without_for_update() {
    let mut target = target(
        "CREATE TABLE spread (id int PRIMARY KEY); CREATE TABLE whole (id int PRIMARY KEY); INSERT INTO spread VALUES (1);
         SET allow_system_table_mods = on;
         CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partmethod \"char\");
         INSERT INTO pg_dist_partition VALUES ('spread', 'h'), ('whole', 'n')",
    );
    for (name, rows, mode) in [("spread", 1, "ExclusiveLock"), ("whole", 0, "RowShareLock")] {
        let subject = target.subject(name);
        let mut writer = target.writer(&[&subject]);
        assert_eq!(
            writer.read(&Read::new(&subject.table, Output::unordered(&[0])), true).unwrap().len(),
            rows
        );
        let held = format!(
            "SELECT mode FROM pg_locks WHERE relation = '{name}'::regclass AND mode <> 'AccessShareLock'
             AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        );
        assert_eq!(target.scratch.select(&held), [mode]);
    }
}
