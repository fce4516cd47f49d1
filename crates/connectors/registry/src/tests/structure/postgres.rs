use rowproof_model::structure::State;
use rowproof_testkit::{Replica, Replication};

use super::*;

const EXTENSIONS: &str = "CREATE EXTENSION citext; CREATE EXTENSION pg_trgm;";

const SHOP: &str = r#"
CREATE TYPE mood AS ENUM ('sad', 'it''s "ok"'); CREATE TYPE pair AS (m mood, n int);
CREATE DOMAIN code AS varchar(5) NOT NULL DEFAULT 'x' CHECK (VALUE <> ''); CREATE DOMAIN strict_code AS code;
CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
CREATE SEQUENCE ticket INCREMENT -2 CYCLE; CREATE SEQUENCE spare START 7; SELECT nextval('ticket');
CREATE TABLE p (a serial, b bigint GENERATED ALWAYS AS IDENTITY, PRIMARY KEY (a, b));
INSERT INTO p DEFAULT VALUES;
CREATE TABLE t (
    a int, b bigint, "Odd ""name" smallint DEFAULT -1, email citext, who text COLLATE blind, c strict_code,
    m mood DEFAULT 'sad', two pair, tags char(2)[], n numeric(5, -2), f real DEFAULT 1.5, ok bool DEFAULT true,
    at timestamptz(3) DEFAULT now(), since timestamptz DEFAULT '2020-01-01 09:00+09', day date DEFAULT now(),
    u uuid DEFAULT gen_random_uuid(), j jsonb DEFAULT '{"b": 1, "a": []}', raw bytea DEFAULT '\x00ff',
    st varchar(9) CHECK (st IN ('b', 'a')), k int DEFAULT nextval('ticket'), label text DEFAULT 'T' || nextval('spare'),
    g numeric GENERATED ALWAYS AS (a * n + 1) STORED, span int4range, host inet,
    UNIQUE NULLS NOT DISTINCT (a, email) INCLUDE (n) DEFERRABLE,
    EXCLUDE USING gist (span WITH &&) WHERE (ok),
    FOREIGN KEY (a, b) REFERENCES p MATCH FULL ON DELETE SET NULL (b) ON UPDATE CASCADE INITIALLY DEFERRED);
ALTER TABLE t ADD CHECK (a BETWEEN 1 AND 9 AND email <> '') NOT VALID;
CREATE UNIQUE INDEX ON t (lower(st), a DESC NULLS LAST) WHERE NOT ok;
CREATE INDEX ON t USING gin (label gin_trgm_ops); CREATE INDEX ON t USING hash (u);
CREATE TABLE log (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE log0 PARTITION OF log FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE log1 PARTITION OF log FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE note (id int REFERENCES log) PARTITION BY RANGE (id);
CREATE TABLE note0 PARTITION OF note FOR VALUES FROM (0) TO (9);
CREATE VIEW v WITH (security_barrier) AS
    SELECT x.a, 'c' AS kind FROM t x WHERE st IN ('a', 'b') AND a BETWEEN 1 AND 2 AND email = 'e' AND m = 'sad'
    UNION SELECT a, 'p' FROM p;
CREATE MATERIALIZED VIEW mv AS SELECT a FROM p WITH NO DATA; CREATE UNIQUE INDEX ON mv (a);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
CREATE FUNCTION half(m mood, e citext, n int[]) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int);
CREATE TRIGGER one BEFORE UPDATE OF a OR INSERT ON t FOR EACH ROW WHEN (NEW.st IN ('a', 'b')) EXECUTE FUNCTION stamp();
CREATE TRIGGER two AFTER DELETE ON log FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE RULE keep AS ON DELETE TO note DO INSTEAD NOTHING;
"#;

const FACTS: &str = r#"
p.a identity ByDefault
!p.a default
p.b identity Always
p PrimaryKey (a, b)
t.Odd "name holds -32768..32767
t.Odd "name default -1
t.email holds unicode
t.email ignores case
t.who ignores case accents
t.c holds unicode 5 characters
t.c not null
t.c default 'x'
t check c <> ''
t.m holds Enum(["sad", "it's \"ok\""])
t.m default 'sad'
t.two holds Other("(m mood, n integer)")
t.tags holds unicode 2 characters padded[]
t.n holds Decimal { limits: Some((5, -2)), is_unsigned: false }
t.f default 1.5
t.ok default 1
t.at holds Timestamp { digits: 3, has_zone: true, years: None }
t.at default CURRENT_TIMESTAMP
t.since default '2020-01-01 00:00:00'
t.day default CURRENT_DATE
t.u default NEW_UUID
t.j default '{"a":[],"b":1}'
t.raw default x'00ff'
t.k identity ByDefault
!t.label identity
t.label default CONCAT ('T', ~nextval ('spare'))
t.g generated (a * n) + 1
t.host holds Other("inet")
t check st IN ('a', 'b')
t check (a >= 1) AND (a <= 9) AND (email <> '') NotValidated
t Unique (a, email) with n nulls equal Deferrable
t Exclusion gist (span &&) where ok = 1
t Unique (LOWER (st), a desc nulls moved) where ok = 0
t Plain gin (label gin_trgm_ops)
t Plain Hash (u)
t foreign key (a, b) p (a, b) delete SetNull update Cascade only b full Deferred
log by HASH (id) in 2 for every row
log0 partition of log
note by RANGE (id) in 1
note foreign key (id) log (id)
!note foreign key (id) log0
view v
view mv materialized Disabled
mv Unique (a)
t trigger BEFORE INSERT UPDATE
log trigger AFTER DELETE
!log0 trigger
note trigger INSTEAD OF DELETE
function stamp() for triggers
function half(mood, citext, integer[])
aggregate total(integer)
!function citext
sequence ticket of t.k next -3 by -2 cycles
sequence spare next 7 by 1 unused
sequence p_a_seq of p.a next 2 by 1
sequence p_b_seq of p.b next 2 by 1
!unread
"#;

#[test]
fn everything_is_read_by_meaning_and_alike_after_a_dump_from_another_schema() {
    let source = scratch(Engine::Postgres, &format!("{EXTENSIONS}{SHOP}"));
    let original = structure(&source.url());
    assert_has(&original, FACTS);
    #[cfg(feature = "odbc")]
    assert_eq!(structure(&source.odbc_url()), original);

    let moved = scratch(
        Engine::Postgres,
        &format!("{EXTENSIONS} CREATE SCHEMA \"A b\"; SET search_path = \"A b\", public; {SHOP}"),
    );
    // The one beside the client, which is of the server's release.
    let pg_dump = std::path::Path::new(moved.endpoint().client("").get_program()).with_file_name("pg_dump");
    let dump = std::process::Command::new(pg_dump).arg(moved.url()).output().unwrap();
    let target = scratch(Engine::Postgres, &String::from_utf8(dump.stdout).unwrap());
    let copy = connect(&target.url()).structure(&["A b".to_owned()]).unwrap();
    assert_eq!(lines(&copy), lines(&original));
    assert_eq!(definitions(&copy), definitions(&original));

    // A reader is denied nothing but where the sequences stand.
    let hidden = structure(&source.create_reader().url);
    assert_eq!((&hidden.tables, definitions(&hidden)), (&original.tables, definitions(&original)));
    assert_has(&hidden, "sequence spare next hidden by 1");
}

#[test]
fn a_small_change_to_any_definition_shows() {
    let code = |schema: &str, [operator, kind, timing]: [&str; 3]| {
        format!(
            "CREATE SCHEMA {schema}; SET search_path = {schema}; CREATE TABLE t (a text);
             CREATE VIEW v AS SELECT a FROM t WHERE a {operator} 'x';
             CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.a = CAST(NEW.a AS {kind}); END';
             CREATE TRIGGER t {timing} INSERT ON t FOR EACH ROW EXECUTE FUNCTION f();"
        )
    };
    let sql = code("one", ["=", "text", "BEFORE"]) + &code("other", ["<>", "date", "AFTER"]);
    let scratch = scratch(Engine::Postgres, &sql);
    let [one, other] =
        ["one", "other"].map(|schema| connect(&scratch.url()).structure(&[schema.into()]).unwrap());
    let is_changed = definitions(&one).into_iter().zip(definitions(&other)).map(|(one, other)| one != other);
    assert_eq!(Vec::from_iter(is_changed), [true; 3]);
}

#[test]
fn mends_add_what_only_this_engine_has() {
    let scratch = scratch(
        Engine::Postgres,
        &format!("{EXTENSIONS}{SHOP} CREATE TABLE bare (LIKE t INCLUDING GENERATED)"),
    );
    scratch.execute("ALTER TABLE t ALTER k DROP DEFAULT; ALTER TABLE t VALIDATE CONSTRAINT t_check");
    let before = structure(&scratch.url());
    let mut mends = lacking(table(&before, "t"), table(&before, "bare"), true);
    for mend in &mut mends {
        if let Change::AddIndex(index) = &mut mend.change {
            index.name += "2";
        }
    }
    apply(&scratch, &mends);
    let mut mended = facts(&structure(&scratch.url()), "bare");
    // The domain's check is now the table's too.
    mended.dedup();
    assert_eq!(mended, facts(&before, "t"));
}

#[test]
fn what_does_not_do_its_work_is_marked_and_can_be_mended() {
    let scratch = scratch(
        Engine::Postgres,
        "CREATE TABLE p (id serial PRIMARY KEY); CREATE TABLE c (a int, b int REFERENCES p); INSERT INTO c VALUES (1), (1);
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER t BEFORE INSERT ON c FOR EACH ROW EXECUTE FUNCTION f(); ALTER TABLE c DISABLE TRIGGER ALL;
         ALTER TABLE c ADD FOREIGN KEY (a) REFERENCES p NOT VALID, ADD CHECK (a > 0) NOT VALID",
    );
    scratch.try_execute("CREATE UNIQUE INDEX CONCURRENTLY ON c (a)").unwrap_err();
    let before = structure(&scratch.url());
    assert_has(
        &before,
        "c Unique (a) Invalid
         c foreign key (a) p (id) NotValidated
         c foreign key (b) p (id) Disabled
         c trigger BEFORE INSERT Disabled",
    );
    scratch.execute("DELETE FROM c");
    let child = table(&before, "c");
    let changes = (child.foreign_keys.iter().cloned().map(Change::ActivateForeignKey)).chain([
        Change::ActivateIndex(child.indexes[0].clone()),
        Change::ActivateCheck(child.checks[0].clone()),
        Change::ActivateTrigger(before.triggers[0].clone()),
        Change::Advance { sequence: before.sequences[0].clone(), next: 50 },
    ]);
    apply(&scratch, &Vec::from_iter(changes.map(|it| change(child, it))));
    let after = structure(&scratch.url());
    assert_has(&after, "c Unique (a)\n c foreign key (a) p (id)\n c foreign key (b) p (id)\n c check a > 0");
    assert_eq!((after.triggers[0].state, after.sequences[0].next), (State::Active, Some(50)));
}

#[test]
fn a_standby_is_read_but_for_its_unlogged_sequences() {
    let replica = Replica::start(Replication::Physical);
    replica.define("CREATE TABLE t (id serial PRIMARY KEY); CREATE UNLOGGED SEQUENCE quick");
    replica.catch_up();
    let standby = structure(&replica.target_url());
    assert_eq!(standby.tables, structure(&replica.source_url()).tables);
    assert_has(&standby, "sequence t_id_seq of t.id next 1 by 1 unused\n sequence quick next hidden by 1");
}
