//! Schemas that use every kind of object, moved by real tools: whole, and then with parts dropped.

use std::process::Command;

use rowproof_testkit::{Engine, Flavor, Scratch, programs};

use super::{assert_finds, assert_finds_and_mends, not_compared, structure};
use crate::cli::Rowproof;
use crate::fixtures::database;

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn mariadb() -> Scratch {
    let source = Scratch::of(Flavor::MariaDb);
    source.execute(include_str!("mariadb.sql"));
    source
}

fn mariadb_dump(source: &Scratch, options: &[&str]) -> Scratch {
    let (server, target) = (source.endpoint(), Scratch::of(Flavor::MariaDb));
    let mut dump = Command::new(programs::find(&["mariadb-dump"]).unwrap());
    dump.args([
        "--no-defaults",
        "--protocol=tcp",
        "-h",
        &server.host,
        "-P",
        &server.port.to_string(),
        "-u",
        &server.user,
    ]);
    target.execute(&output_of(dump.env("MYSQL_PWD", &server.password).args(options).arg(source.name())));
    target
}

#[test]
fn pg_dump_loses_nothing_and_each_later_loss_is_found() {
    let (source, target) =
        (database(Engine::Postgres, include_str!("postgres.sql")), Scratch::new(Engine::Postgres));
    target.execute(&output_of(Command::new(programs::find(&["pg_dump"]).unwrap()).arg(source.url())));
    let whole = Rowproof::new().compare(&source, &target, &["--structure"]);
    assert_finds(&whole, &[]);
    assert_eq!(not_compared(&whole), "the rows of views, privileges, policies, comments and storage options");

    // Other names, and additions that refuse no row.
    target.execute(
        "ALTER TABLE sale RENAME CONSTRAINT buyer TO fk_1; ALTER INDEX sale_open RENAME TO ix_1;
         ALTER TABLE customer RENAME CONSTRAINT adult TO ck_1; ALTER TRIGGER stamped ON sale RENAME TO tr_1;
         ALTER SEQUENCE customer_id_seq RENAME TO sq_1; ALTER TABLE customer ALTER age TYPE integer;
         CREATE INDEX ON sale (note); CREATE UNIQUE INDEX ON sale (id, note); CREATE VIEW more AS SELECT 1 AS one;
         ALTER TABLE customer ADD synced_at timestamp UNIQUE, ADD origin text NOT NULL DEFAULT 'copy';
         CREATE TABLE staging (id integer)",
    );
    assert_finds(&structure(&source, &target, &[]), &[]);

    target.execute(
        "ALTER TABLE sale DROP CONSTRAINT fk_1, DROP CONSTRAINT referrer, DROP CONSTRAINT no_overlap, DROP CONSTRAINT taxed;
         ALTER TABLE sale ADD FOREIGN KEY (referrer_id) REFERENCES customer ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;
         ALTER TABLE sale ALTER placed_at DROP DEFAULT, ALTER status SET DEFAULT 'paid', ALTER customer_id DROP NOT NULL;
         ALTER TABLE sale ALTER note TYPE varchar(40), ALTER doubled DROP EXPRESSION, DISABLE TRIGGER tr_1;
         ALTER TABLE sale ADD CONSTRAINT small CHECK (id < 1000), ADD tenant integer NOT NULL DEFAULT 1;
         ALTER TABLE sale ALTER tenant DROP DEFAULT;
         ALTER TABLE customer DROP CONSTRAINT customer_email_key, DROP CONSTRAINT ck_1;
         ALTER TABLE customer ADD CHECK (age >= 18 AND age <= 150) NOT VALID, ADD CONSTRAINT one_age UNIQUE (age);
         DROP INDEX customer_tags, ix_1, event_2024_day, spend_key; DROP TABLE event_2025;
         UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'sale_by_day'::regclass;
         ALTER TABLE event DROP CONSTRAINT event_pkey; ALTER TABLE letter NO INHERIT document;
         CREATE OR REPLACE VIEW open_sale AS SELECT id, total FROM sale WHERE status <> 'void';
         DROP FUNCTION tax(numeric, numeric), api.version; CREATE OR REPLACE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 2';
         DROP SEQUENCE invoice_no; ALTER SEQUENCE countdown RESTART; SELECT setval('sale_id_seq', 2)",
    );
    let lost = [
        "changed check customer.adult +",
        "missing unique customer.customer_email_key +",
        "extra unique customer.one_age",
        "missing index customer.customer_tags +",
        "missing primary_key event.event_pkey +",
        "changed check event.partitions",
        "changed check document.children",
        "missing index event.event_2024.event_2024_day +",
        "changed column sale.customer_id +",
        "changed column sale.doubled",
        "changed column sale.note",
        "extra column sale.tenant +",
        "missing default sale.placed_at +",
        "changed default sale.status +",
        "missing unique sale.no_overlap +",
        "missing foreign_key sale.buyer +",
        "changed foreign_key sale.referrer",
        "missing check sale.taxed +",
        "extra check sale.small",
        "changed index sale.sale_by_day +",
        "missing index sale.sale_open +",
        "changed trigger sale.stamped +",
        "changed sequence sale.sale_id_seq +",
        "changed view open_sale",
        "missing unique spend.spend_key +",
        "missing routine tax(numeric, numeric)",
        "missing routine api.version",
        "changed routine tidy",
        "missing sequence invoice_no",
        "changed sequence countdown +",
    ];
    assert_finds_and_mends(&source, &target, &[], &lost);
}

#[test]
fn mariadb_dump_loses_routines_unless_it_is_asked_for_them() {
    let source = mariadb();
    assert_finds(
        &structure(&source, &mariadb_dump(&source, &[]), &[]),
        &["missing routine tax", "missing routine tidy"],
    );
    let target = mariadb_dump(&source, &["--routines"]);
    assert_finds(&Rowproof::new().compare(&source, &target, &["--structure"]), &[]);

    target.execute(
        "ALTER TABLE sale DROP FOREIGN KEY buyer, DROP FOREIGN KEY referrer, DROP KEY by_day, ALTER status DROP DEFAULT;
         ALTER TABLE sale ADD FOREIGN KEY (referrer_id) REFERENCES customer (id), MODIFY changed_at timestamp NULL,
             MODIFY placed_at datetime NOT NULL DEFAULT current_timestamp, AUTO_INCREMENT = 1;
         ALTER TABLE customer DROP CONSTRAINT adult, DROP KEY by_bio, ALTER INDEX by_name IGNORED,
             MODIFY email varchar(200) COLLATE utf8mb4_bin NOT NULL, MODIFY bio text CHARACTER SET utf8mb3;
         DROP TRIGGER noted; CREATE TRIGGER aged BEFORE UPDATE ON customer FOR EACH ROW SET NEW.age = 20;
         DROP VIEW open_sale; CREATE OR REPLACE PROCEDURE tidy() DELETE FROM sale; ALTER SEQUENCE invoice_no RESTART;
         CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO CALL tidy()",
    );
    let lost = [
        "changed column customer.email",
        "changed column customer.bio",
        "missing check customer.adult +",
        "missing index customer.by_bio +",
        "changed index customer.by_name +",
        "extra trigger customer.aged",
        "changed column sale.placed_at",
        "missing default sale.status +",
        "missing default sale.changed_at",
        "missing foreign_key sale.buyer +",
        "changed foreign_key sale.referrer",
        "missing index sale.by_day +",
        "missing trigger sale.noted",
        "changed sequence sale.id +",
        "missing view open_sale",
        "changed routine tidy",
        "extra routine nightly",
        "changed sequence invoice_no +",
    ];
    assert_finds_and_mends(&source, &target, &[], &lost);
}

#[test]
fn what_pgloader_loses_is_found_and_what_it_renames_is_not() {
    let (source, target) = (mariadb(), Scratch::new(Engine::Postgres));
    // pgloader takes current_timestamp(3) for text, and stops.
    source.execute("ALTER TABLE sale MODIFY placed_at datetime NOT NULL DEFAULT current_timestamp");
    let (pgloader, logs) = (programs::find(&["pgloader"]).unwrap(), tempfile::tempdir().unwrap());
    let log = output_of(
        Command::new(pgloader).arg("--root-dir").arg(logs.path()).args([source.url(), target.url()]),
    );
    assert!(log.contains("Total import time"), "{log}");
    let lost = [
        "changed column customer.email",
        "missing check customer.adult +",
        "changed column sale.doubled",
        "missing trigger sale.noted",
        "changed sequence sale.id +",
        "missing view open_sale",
        "missing routine tax",
        "missing routine tidy",
        "missing sequence invoice_no",
    ];
    let outcome = structure(&source, &target, &[]);
    assert_finds(&outcome, &lost);
    outcome.assert_mentions(&["ON UPDATE clause `changed_at`"]);

    target.execute(&format!(
        "SET search_path = {}; ALTER TABLE sale DROP CONSTRAINT buyer, ALTER status DROP DEFAULT, ALTER placed_at DROP NOT NULL",
        source.name()
    ));
    let dropped = [
        "missing foreign_key sale.buyer +",
        "missing default sale.status +",
        "changed column sale.placed_at +",
    ];
    assert_finds_and_mends(&source, &target, &[], &[&lost[..], &dropped].concat());
}

#[test]
fn a_sqlite_copy_may_be_spelled_in_any_way() {
    let source = database(
        Engine::Sqlite,
        "CREATE TABLE customer (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL COLLATE NOCASE UNIQUE,
             age INT CHECK (age BETWEEN 18 AND 150), name TEXT DEFAULT 'unknown');
         CREATE TABLE sale (id INTEGER PRIMARY KEY, customer_id INT NOT NULL REFERENCES customer ON DELETE CASCADE,
             total REAL, doubled REAL AS (total * 2), note TEXT);
         CREATE INDEX big ON sale (customer_id) WHERE total > 100;
         CREATE VIEW open_sale AS SELECT id FROM sale WHERE note IS NULL;
         CREATE TRIGGER noted AFTER INSERT ON sale BEGIN UPDATE sale SET note = 'x' WHERE id = NEW.id; END;
         INSERT INTO customer (email) VALUES ('a'), ('b'), ('c'); DELETE FROM customer WHERE id = 3",
    );
    let respelled = database(
        Engine::Sqlite,
        r#"create table "CUSTOMER" ([id] integer primary key autoincrement, "Email" varchar(20) collate nocase not null,
             age bigint, name text default ('unknown'), constraint c check (18 <= age and age <= 150));
           create unique index u on customer (email);
           create table sale (id integer, customer_id integer not null, total double, doubled double generated always as
             ((total*2)), note clob, primary key (id), foreign key (customer_id) references customer (id) on delete cascade);
           create index other on sale (customer_id) where (total > 100);
           create view open_sale as select id from sale /* unchanged */ where note is null;
           create trigger renamed after insert on sale begin update sale set note = 'x' where id = new.id; end;
           insert into customer (id, email) values (3, 'c'); delete from customer"#,
    );
    assert_finds(&structure(&source, &respelled, &[]), &[]);
    let damaged = database(
        Engine::Sqlite,
        "CREATE TABLE customer (id INTEGER PRIMARY KEY AUTOINCREMENT, email TEXT NOT NULL UNIQUE,
             age INT CHECK (age BETWEEN 18 AND 120), name INT DEFAULT 'unknown');
         CREATE TABLE sale (id INTEGER PRIMARY KEY, customer_id INT NOT NULL, total REAL, doubled REAL AS (total * 3));
         CREATE VIEW open_sale AS SELECT id FROM sale;
         INSERT INTO customer (email) VALUES ('a'), ('b')",
    );
    let lost = [
        "changed column customer.email",
        "changed column customer.name",
        "changed check customer.age BETWEEN 18 AND 150",
        "changed sequence customer.id +",
        "changed column sale.doubled",
        "missing column sale.note",
        "missing foreign_key sale.(customer_id)",
        "missing index sale.big +",
        "missing trigger sale.noted",
        "changed view open_sale",
    ];
    assert_finds_and_mends(&source, &damaged, &[], &lost);
}
