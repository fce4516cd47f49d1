//! Digests in the server, against the model's definition and against every kind of change.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use ring::digest::{SHA256, digest};
use rowproof_conformance::engines::mysql::cases::{Case, numbers_and_bits, particular, strings, times};
use rowproof_model::{Blocks, Column, DigestForm, Hashed, Hashing, Value};
use rowproof_sql::hex;

use super::*;

const ONE_BLOCK: Blocks = Blocks::Stride { column: 0, width: i64::MAX };

/// For each block, its count of rows and the sum of their hashes.
type Sums = BTreeMap<i128, (i128, u64)>;

fn hashing(scheme: &str, salt: u64, forms: &[(usize, &str)]) -> Hashing {
    let columns = forms.iter().map(|&(column, form)| Hashed { column, form: form.to_owned() }).collect();
    Hashing { scheme: scheme.to_owned(), salt, columns }
}

/// Every column in its cheapest form.
fn whole_rows(table: &Table, scheme: &str, salt: u64) -> Hashing {
    let forms = table.columns.iter().map(|column| column.digest_forms[0].form.as_str()).enumerate();
    hashing(scheme, salt, &forms.collect::<Vec<_>>())
}

fn schemes(table: &Table) -> Vec<&str> {
    let mut schemes: Vec<&str> =
        table.columns[0].digest_forms.iter().map(|form| form.scheme.as_str()).collect();
    schemes.dedup();
    assert!(!schemes.is_empty());
    schemes
}

fn in_server(fixture: &mut Fixture, table: &Table, rows: &Hashing, blocks: &Blocks) -> Sums {
    let sums = fixture.read(&Read::new(table, Output::Digests { rows, blocks }));
    sums.iter().map(|sum| (number(sum, 0), (number(sum, 1), number(sum, 2) as u64))).collect()
}

/// The token as the model's documentation defines it, or as this connector defines a form of its own.
fn token(form: &str, value: Value<'_>) -> Vec<u8> {
    let sha256 = |bytes: &[u8]| hex(digest(&SHA256, bytes).as_ref()).into_bytes();
    let point = |x: f64| [&[1, 1, 0, 0, 0][..], &x.to_le_bytes(), &[0; 8]].concat();
    let bytes = match value {
        Value::Null => return b"N".to_vec(),
        Value::Float32(float) => return point(float.into()),
        Value::Float64(float) => return point(float),
        Value::Bool(truth) => vec![b'0' + u8::from(truth)],
        Value::Text(bytes) | Value::Bytes(bytes) | Value::Json(bytes) => bytes.to_vec(),
        Value::Timestamp(moment) | Value::Instant(moment) => {
            moment.to_string().replace('T', " ").into_bytes()
        }
        other => other.to_string().into_bytes(),
    };
    match form {
        "number" | "decimal(0)" | "date" | "time" | "datetime" => bytes,
        "text" | "mysql:bytes" => [format!("{}:", bytes.len()).into_bytes(), bytes].concat(),
        "text-sha256" | "bytes-sha256" | "mysql:json" => sha256(&bytes),
        "mysql:vector" => {
            let text = value.to_string();
            let elements =
                text.trim_matches(['[', ']']).split(',').map(|element| element.parse::<f32>().unwrap());
            sha256(&elements.flat_map(f32::to_le_bytes).collect::<Vec<_>>())
        }
        _ => {
            let places: usize = form.strip_prefix("decimal(").unwrap().trim_end_matches(')').parse().unwrap();
            let text = value.to_string();
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            format!("{whole}.{fraction:0<places$}").into_bytes()
        }
    }
}

fn row_hash(hashing: &Hashing, row: &RowBuf) -> u64 {
    let mut input = format!("{:016x}", hashing.salt).into_bytes();
    for Hashed { column, form } in &hashing.columns {
        input.push(b',');
        input.extend(token(form, row.as_row().get(*column).unwrap()));
    }
    let hash = match hashing.scheme.as_str() {
        "md5" => Md5::digest(&input).to_vec(),
        _ => digest(&SHA256, &input).as_ref().to_vec(),
    };
    u64::from_be_bytes(*hash.first_chunk().unwrap())
}

fn block(blocks: &Blocks, row: &RowBuf) -> i128 {
    match blocks {
        Blocks::Stride { column, width } => number(row, *column) / i128::from(*width),
        Blocks::Hash { key, count } => ((row_hash(key, row) >> 32) % u64::from(*count)).into(),
    }
}

fn by_definition(rows: &[RowBuf], hashing: &Hashing, blocks: &Blocks) -> Sums {
    let mut sums = Sums::new();
    for row in rows {
        let (count, sum) = sums.entry(block(blocks, row)).or_default();
        (*count, *sum) = (*count + 1, sum.wrapping_add(row_hash(hashing, row)));
    }
    sums
}

fn all_rows(fixture: &mut Fixture, table: &Table) -> Vec<RowBuf> {
    fixture.values(table, &Vec::from_iter(0..table.columns.len()))
}

fn every_case() -> Vec<Case> {
    [numbers_and_bits(), times(), strings(), particular()].into_iter().flatten().collect()
}

/// Creates `t`, with a column of each type and each of its values in some row.
fn every_type(fixture: &mut Fixture, nullable: bool) -> Table {
    let cases = every_case();
    let null = if nullable { "NULL" } else { "NOT NULL" };
    let columns = cases.iter().enumerate().map(|(at, case)| format!(", c{at} {} {null}", case.declared));
    let row = |id: usize| {
        let value = |case: &Case| {
            let constants: Vec<&str> = case.constants().chain(nullable.then_some("NULL")).collect();
            format!(", {}", constants[id % constants.len()])
        };
        format!("({id}{})", cases.iter().map(value).collect::<String>())
    };
    fixture.execute(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY {}); INSERT INTO t VALUES {}",
        columns.collect::<String>(),
        (0..12).map(row).collect::<Vec<_>>().join(", ")
    ));
    fixture.table("t")
}

#[test]
fn every_form_of_every_type_hashes_as_the_model_defines() {
    let (mut fixture, mut random) = (Fixture::new(""), fastrand::Rng::with_seed(1));
    for nullable in [false, true] {
        let table = every_type(&mut fixture, nullable);
        let rows = all_rows(&mut fixture, &table);
        for (position, column) in table.columns.iter().enumerate() {
            assert!(!column.digest_forms.is_empty(), "{}", column.declared);
            for DigestForm { scheme, form } in &*column.digest_forms {
                let hashing = hashing(scheme, random.u64(..) >> random.u32(..64), &[(position, form)]);
                let expected = by_definition(&rows, &hashing, &ONE_BLOCK);
                let declared = &column.declared;
                assert_eq!(
                    in_server(&mut fixture, &table, &hashing, &ONE_BLOCK),
                    expected,
                    "{declared} as {form}"
                );
            }
        }
        for scheme in schemes(&table) {
            let hashing = whole_rows(&table, scheme, random.u64(..));
            let blocks = Blocks::Hash { key: whole_rows(&table, scheme, 7), count: 4 };
            assert_eq!(
                in_server(&mut fixture, &table, &hashing, &blocks),
                by_definition(&rows, &hashing, &blocks)
            );
        }
    }
}

#[test]
fn the_portable_scheme_is_offered_wherever_the_server_has_md5() {
    let mut fixture =
        Fixture::new("CREATE TABLE t (id int, long_text longtext); CREATE VIEW v AS SELECT id FROM t");
    let table = fixture.table("t");
    assert_eq!(schemes(&table).contains(&"md5"), fixture.scratch.try_select("SELECT MD5('')").is_ok());
    assert!(table.columns[1].digest_forms.iter().all(|form| form.form == "text-sha256"));
    assert!(fixture.table("v").columns[0].digest_forms.is_empty());
}

#[test]
fn blocks_hold_the_rows_that_the_model_puts_in_them() {
    let mut fixture = Fixture::new(&format!(
        "CREATE TABLE t (id bigint PRIMARY KEY, u bigint unsigned NOT NULL);
         INSERT INTO t SELECT n - 500, ~n FROM {};
         INSERT INTO t VALUES (-9223372036854775808, 0), (9223372036854775807, 1)",
        numbers(3)
    ));
    let table = fixture.table("t");
    let rows = all_rows(&mut fixture, &table);
    for scheme in schemes(&table) {
        let (all, key) = (whole_rows(&table, scheme, 3), hashing(scheme, 4, &[(0, "number")]));
        let strides = [(0, 2), (0, 7), (0, i64::MAX), (1, 2), (1, 100)]
            .map(|(column, width)| Blocks::Stride { column, width });
        let hashes = [1, 16, 1 << 30].map(|count| Blocks::Hash { key: key.clone(), count });
        for blocks in strides.iter().chain(&hashes) {
            assert_eq!(
                in_server(&mut fixture, &table, &all, blocks),
                by_definition(&rows, &all, blocks),
                "{blocks:?}"
            );
        }
        let chosen = rows.iter().filter(|row| [3, 9].contains(&block(&hashes[1], row)));
        let only = Only::Blocks { key: &key, count: 16, blocks: &[3, 9] };
        assert_eq!(
            fixture.ids(&table, &Range::All, Some(only)),
            Vec::from_iter(chosen.map(|row| number(row, 0)))
        );
    }
}

/// Makes each change to a fresh copy of `t`. The digest must change exactly when the rows do. Returns how many did.
fn count_noticed(fixture: &mut Fixture, changes: &[String]) -> usize {
    fixture.execute("CREATE TABLE copy LIKE t");
    let (table, copy) = (fixture.table("t"), fixture.table("copy"));
    let hashings: Vec<Hashing> = schemes(&table).iter().map(|scheme| whole_rows(&table, scheme, 5)).collect();
    let state = |fixture: &mut Fixture, table: &Table| {
        let sums: Vec<Sums> =
            hashings.iter().map(|rows| in_server(fixture, table, rows, &ONE_BLOCK)).collect();
        (all_rows(fixture, table), sums)
    };
    let (rows, sums) = state(fixture, &table);
    let noticed = changes.iter().filter(|change| {
        fixture.execute(&format!(
            "DELETE FROM copy; INSERT INTO copy SELECT * FROM t ORDER BY id DESC; {change}"
        ));
        let (changed_rows, changed_sums) = state(fixture, &copy);
        let is_changed = changed_rows != rows;
        assert!(
            sums.iter().zip(&changed_sums).all(|(before, after)| (before != after) == is_changed),
            "{change}"
        );
        is_changed
    });
    noticed.count()
}

#[test]
fn in_every_type_one_changed_or_swapped_value_changes_the_digest() {
    let (mut fixture, mut random) = (Fixture::new(""), fastrand::Rng::with_seed(2));
    let table = every_type(&mut fixture, true);
    let mut changes = vec![String::new()];
    for Column { name, .. } in &table.columns[1..] {
        // Neighbouring rows differ in every column.
        let id = random.usize(..11);
        let swap = format!("t.id = {} - copy.id AND copy.id IN ({id}, {id} + 1)", 2 * id + 1);
        let one = format!("t.id = {id} + 1 AND copy.id = {id}");
        let pairing = if random.bool() { swap } else { one };
        changes.push(format!("UPDATE copy JOIN t ON {pairing} SET copy.{name} = t.{name}"));
    }
    assert_eq!(count_noticed(&mut fixture, &changes), changes.len() - 1);
}

#[test]
fn the_smallest_and_the_most_symmetric_changes_change_the_digest() {
    let mut fixture = Fixture::new(
        "CREATE TABLE t (id int PRIMARY KEY, n bigint, m bigint, d decimal(65,30), f float, g double, at timestamp(6) NULL,
           span time(6), a varchar(9), b varchar(9) CHARACTER SET latin1, x varbinary(9), y varbinary(9));
         INSERT INTO t VALUES (1, 4611686018427387904, 12, 0.5, 7654321, -1.2345678901234567e-300, '2020-01-01', '0:0:0.5',
           'a,1:b', 'c', ',', ''), (2, 1, 23, 0, 0, 0, NULL, 0, 'N', NULL, '', NULL)",
    );
    let mut random = fastrand::Rng::with_seed(3);
    let mut changes: Vec<String> = [
        "d = -d WHERE id = 1",
        "g = -g WHERE id = 1",
        "span = '-0:0:0.5' WHERE id = 1",
        "d = d + 0.000000000000000000000000000001 WHERE id = 1",
        "f = 7654321.5 WHERE id = 1",
        "g = -1.2345678901234568e-300 * (1 + 3e-16) WHERE id = 1",
        "n = 23, m = 1 WHERE id = 2",
        "n = 12, m = 3 WHERE id = 2",
        "n = n + 3 - 2 * id",
        "a = 'a', b = 'b,1:c' WHERE id = 1",
        "a = 'a,1:bc', b = '' WHERE id = 1",
        "x = '', y = ',' WHERE id = 1",
        "a = NULL WHERE id = 2",
        "b = 'N' WHERE id = 2",
        "b = '' WHERE id = 2",
        "x = NULL, y = '' WHERE id = 2",
        "d = NULL WHERE id = 2",
        "at = 0 WHERE id = 2",
        "b = 'C' WHERE id = 1",
        "b = 'c ' WHERE id = 1",
    ]
    .map(str::to_owned)
    .into();
    for bit in [0, 31, 32, 62].into_iter().chain((0..3).map(|_| random.u32(..48))) {
        changes.push(format!("n = n ^ (1 << {bit}) WHERE id = 1"));
        changes.push(format!("at = at + INTERVAL (1 << {}) MICROSECOND WHERE id = 1", bit.min(48)));
    }
    changes.iter_mut().for_each(|change| change.insert_str(0, "UPDATE copy SET "));
    assert_eq!(count_noticed(&mut fixture, &changes), changes.len());
}

#[test]
fn a_table_altered_since_it_was_described_fails_its_digest() {
    let mut fixture =
        Fixture::new("CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL); INSERT INTO t VALUES (1, 1)");
    let table = fixture.table("t");
    let rows = whole_rows(&table, schemes(&table)[0], 6);
    let read = Read::new(&table, Output::Digests { rows: &rows, blocks: &ONE_BLOCK });
    fixture.execute("ALTER TABLE t MODIFY v int NULL; INSERT INTO t VALUES (2, NULL)");
    assert_fails(fixture.try_read(&read), &["--method stream"]);
    fixture.execute("DELETE FROM t WHERE v IS NULL; ALTER TABLE t MODIFY v float NOT NULL");
    assert_fails(fixture.try_read(&read), &["`v` has changed"]);
}

#[test]
fn a_row_too_long_to_concatenate_is_hashed_exactly_or_is_an_error() {
    let server = rowproof_testkit::Server::mariadb().start();
    let mut fixture = Fixture::on(
        Scratch::on(&server),
        "CREATE TABLE t (id int PRIMARY KEY, a text, b blob, c text CHARACTER SET latin1);
         INSERT INTO t VALUES (1, REPEAT('a', 50000), REPEAT('b', 50000), REPEAT('é', 50000));
         SET GLOBAL max_allowed_packet = 16384",
    );
    let under_old_limit = fixture.table("t");
    fixture.reconnect(&fixture.scratch.url());
    let table = fixture.table("t");
    let (values, rows) = (all_rows(&mut fixture, &table), whole_rows(&table, schemes(&table)[0], 8));
    assert_eq!(in_server(&mut fixture, &table, &rows, &ONE_BLOCK), by_definition(&values, &rows, &ONE_BLOCK));

    let rows = whole_rows(&under_old_limit, schemes(&table)[0], 8);
    let read = Read::new(&table, Output::Digests { rows: &rows, blocks: &ONE_BLOCK });
    assert_fails(fixture.try_read(&read), &["max_allowed_packet"]);
}
