//! These run on MariaDB and on MySQL, whichever the test kit is given.

use super::*;

/// `/*M!` marks what only MariaDB runs, and `/*!80016` what only MySQL 8 and later do.
const SHOP: &str = r"
CREATE TABLE p (id int unsigned AUTO_INCREMENT PRIMARY KEY, Code char(3) CHARSET latin1, UNIQUE (code)) AUTO_INCREMENT = 40;
CREATE TABLE t (
    id bigint PRIMARY KEY, p int unsigned, qty int NOT NULL DEFAULT -3, `é€` varchar(9) DEFAULT 'it''s\\ 🌲',
    word varchar(9) CHARSET utf8 COLLATE utf8_bin DEFAULT 'NULL', empty_text varchar(3) NOT NULL DEFAULT '',
    ask varchar(3) NOT NULL DEFAULT '🌲', j json, f tinyint(1) DEFAULT true, b bit(1) DEFAULT b'1',
    d decimal(5, 2) unsigned DEFAULT 1.5, raw varbinary(4) DEFAULT x'ff00', tx text, e enum('a', 'b''c') DEFAULT 'a',
    at timestamp(3) NULL DEFAULT current_timestamp(3) ON UPDATE current_timestamp(3), since datetime DEFAULT '2020-01-01',
    g varchar(30) AS (concat(`é€`, '€''\\')) VIRTUAL,
    FOREIGN KEY (p) REFERENCES p (ID) ON DELETE CASCADE ON UPDATE SET NULL,
    CONSTRAINT one CHECK (`é€` IN ('€', 'b') AND NOT f),
    KEY (word(3), qty), UNIQUE (tx(5)), KEY unused (d) /*M! IGNORED */ /*!80016 INVISIBLE */);
CREATE TABLE log (day date) PARTITION BY RANGE (year(day))
    (PARTITION a VALUES LESS THAN (2000), PARTITION b VALUES LESS THAN MAXVALUE);
CREATE VIEW v AS SELECT id, 'x' AS c FROM t WHERE word = 'a' WITH CHECK OPTION;
CREATE TRIGGER one BEFORE INSERT ON t FOR EACH ROW SET NEW.qty = 1;
CREATE FUNCTION half(a int) RETURNS int DETERMINISTIC RETURN a DIV 2;
CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM log;
";

const TABLES: &str = r#"
p.id holds 0..4294967295
p.id identity ByDefault
p.Code holds windows-1252 3 characters padded
p.Code ignores case accents
counter of p.id next 40 by 1
t.qty default -3
t.é€ holds unicode 9 characters
t.é€ default 'it's\ 🌲'
t.word holds unicode up to U+FFFF 9 characters
t.word ignores spaces
t.word default 'NULL'
t.empty_text default ''
t.ask default ~'?'
!t.p default
t.j holds Json
!t check ~json
t.f holds -128..127 flag
t.f default 1
t.b holds Boolean
t.b default 1
t.d holds Decimal { limits: Some((5, 2)), is_unsigned: true }
t.raw holds Bytes { max: Some(4), is_fixed: false }
t.raw default x'ff00'
t.tx holds unicode 65535 bytes
t.e holds Enum(["a", "b'c"])
t.at holds Timestamp { digits: 3, has_zone: true, years: Some((1970, 2038)) }
t.at default CURRENT_TIMESTAMP
t.at on update CURRENT_TIMESTAMP
t.since default '2020-01-01 00:00:00'
t.g generated CONCAT (é€, '€'\')
t foreign key (p) p (id) delete Cascade update SetNull
t Plain (p) implied
t Plain (word:3, qty)
t Unique (tx:5)
log by RANGE (year ( day )) in 2 for every row
"#;

fn is_old(scratch: &Scratch) -> bool {
    scratch.endpoint().version().starts_with("MySQL 5.")
}

#[test]
fn everything_is_read_by_meaning_and_alike_in_a_database_of_another_name() {
    let source = scratch(Engine::MariaDb, SHOP);
    let original = structure(&source.url());
    assert_has(&original, TABLES);
    assert_has(&original, "view v\n t trigger BEFORE INSERT\n function half()\n event tidy()\n !unread");
    if !is_old(&source) {
        assert_has(&original, "t check (é€ IN ('b', '€')) AND (f = 0)\n t Plain (d) Invisible");
    }
    #[cfg(feature = "odbc")]
    if !source.endpoint().is_mysql() {
        assert_eq!(structure(&source.odbc_url()), original);
    }
    let target = scratch(Engine::MariaDb, &SHOP.replace("RETURN a DIV", "return /* it */ a  div"));
    let copy = structure(&target.url());
    assert_eq!((lines(&copy), definitions(&copy)), (lines(&original), definitions(&original)));

    // The counter is as it is now, although its last value was just looked at.
    source.execute("INSERT INTO p (id) VALUES (99)");
    assert_has(&structure(&source.url()), "counter of p.id next 100 by 1");
}

#[test]
fn what_a_user_cannot_see_is_said_to_be_unread() {
    let scratch = scratch(Engine::MariaDb, SHOP);
    let whole = structure(&scratch.url());
    let reader = structure(&scratch.create_reader().url);
    assert_eq!(reader.tables, whole.tables);
    assert_has(&reader, "view v hidden\n unread trigger\n unread routine\n !unread view\n !t trigger");

    let (user, name) = (scratch.create_user(), scratch.name());
    scratch.execute(&format!(
        "GRANT SELECT, TRIGGER ON {name}.t TO {0}; GRANT SELECT (id) ON {name}.p TO {0}",
        user.name
    ));
    let partial = structure(&user.url);
    assert_eq!(facts(&partial, "t"), facts(&whole, "t"));
    assert_has(
        &partial,
        "t trigger BEFORE INSERT\n unread trigger of p\n !unread trigger of t\n unread column of p\n unread view",
    );
}

#[test]
fn what_only_one_of_the_two_has_is_read_and_mended() {
    let scratch = scratch(Engine::MariaDb, "CREATE TABLE p (id int AUTO_INCREMENT PRIMARY KEY)");
    if is_old(&scratch) {
        return;
    }
    let (sql, wanted, mended) = match scratch.endpoint().is_mysql() {
        true => (
            "CREATE TABLE t (a varchar(9), u char(36) DEFAULT (uuid()), j json DEFAULT (json_array()),
                UNIQUE ((lower(a))), KEY (u) INVISIBLE, CHECK (a <> '') NOT ENFORCED)",
            "t.j default '[]'\n t Unique (LOWER (a))\n t check a <> '' Disabled",
            "t check a <> ''",
        ),
        false => (
            "CREATE SEQUENCE s START 5 INCREMENT 2 NOCACHE; SELECT nextval(s);
             CREATE TABLE t (a int DEFAULT nextval(s), u char(36) DEFAULT uuid(), j json DEFAULT '[ ]', KEY (u) IGNORED);
             CREATE TABLE past (id int PRIMARY KEY, s timestamp(6) AS ROW START, e timestamp(6) AS ROW END,
                PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING",
            "t.j default '[]'\n t.a identity ByDefault\n sequence s of t.a next 7 by 2\n past PrimaryKey (id)\n !s.",
            "sequence s of t.a next 51 by 2",
        ),
    };
    scratch.execute(sql);
    let before = structure(&scratch.url());
    assert_has(&before, &format!("{wanted}\n t.u default NEW_UUID\n t Plain (u) Invisible"));
    let own = table(&before, "t");
    let hidden = own.indexes.iter().filter(|index| index.name == "u").cloned().map(Change::ActivateIndex);
    let changes = (hidden.chain(own.checks.iter().cloned().map(Change::ActivateCheck)))
        .chain(before.sequences.iter().map(|it| Change::Advance { sequence: it.clone(), next: 51 }));
    apply(&scratch, &Vec::from_iter(changes.map(|it| change(own, it))));
    assert_has(&structure(&scratch.url()), &format!("{mended}\n t Plain (u)\n counter of p.id next 51 by 1"));
}

#[test]
fn a_change_of_not_null_keeps_the_rest_of_the_column() {
    let columns = |[a, b]: [&str; 2]| {
        format!(
            "CREATE TABLE t (a varchar(9) CHARSET latin1 {a} COMMENT 'NOT NULL, it''s', \
             b timestamp(2) {b} DEFAULT current_timestamp(2) ON UPDATE current_timestamp(2))"
        )
    };
    let (scratch, wanted) = (
        scratch(Engine::MariaDb, &columns(["NULL", "NOT NULL"])),
        scratch(Engine::MariaDb, &columns(["NOT NULL", "NULL"])),
    );
    let before = structure(&scratch.url());
    let set = |column: &str, nullable| {
        change(table(&before, "t"), Change::SetNullable { column: column.into(), nullable })
    };
    apply(&scratch, &[set("a", false), set("b", true)]);
    assert_eq!(scratch.select("SHOW CREATE TABLE t"), wanted.select("SHOW CREATE TABLE t"));
}
