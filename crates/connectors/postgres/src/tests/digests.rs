//! Digests differ exactly when rows do.

use std::collections::{BTreeMap, HashSet};

use rowproof_model::{Blocks, DigestForm, Hashed, Hashing, Only, Portable, Type};

use super::samples::{SETUP, create_samples, samples};
use super::*;

/// For each block, its count of rows and the sum of their hashes.
type Digests = BTreeMap<i64, (u64, u64)>;

#[track_caller]
fn digests(connection: &mut dyn Connection, table: &Table, rows: &Hashing, blocks: &Blocks) -> Digests {
    let lines = lines(connection, &Read::new(table, Output::Digests { rows, blocks }));
    let numbers = lines.iter().map(|line| line.split('|').map(|n| n.parse().unwrap()).collect::<Vec<i128>>());
    numbers.map(|numbers| (numbers[0] as i64, (numbers[1] as u64, numbers[2] as u64))).collect()
}

/// In blocks by the last column, two of its values to a block.
#[track_caller]
fn by_last_column(connection: &mut dyn Connection, table: &Table, rows: &Hashing) -> Digests {
    digests(connection, table, rows, &Blocks::Stride { column: table.columns.len() - 1, width: 2 })
}

fn in_form(DigestForm { scheme, form }: &DigestForm, salt: u64, columns: &[usize]) -> Hashing {
    let columns = columns.iter().map(|&column| Hashed { column, form: form.clone() }).collect();
    Hashing { scheme: scheme.clone(), salt, columns }
}

/// Every column but the last, each in its cheapest form, for the native scheme and the portable ones.
fn every_scheme(table: &Table, salt: u64) -> [Hashing; 3] {
    let native = table.columns[0].digest_forms[0].scheme.clone();
    assert!(native.starts_with("postgres-"));
    [native, Portable::Sha256.word().to_owned(), Portable::Md5.word().to_owned()].map(|scheme| {
        let cheapest = |column: usize| {
            let offer = table.columns[column].digest_forms.iter().find(|offer| offer.scheme == scheme);
            Hashed { column, form: offer.unwrap().form.clone() }
        };
        Hashing { columns: (0..table.columns.len() - 1).map(cheapest).collect(), scheme, salt }
    })
}

#[track_caller]
fn assert_all_differ(digests: &Digests, blocks: usize, context: &dyn std::fmt::Debug) {
    assert_eq!(digests.values().collect::<HashSet<_>>().len(), blocks, "{context:?}: {digests:?}");
}

#[test]
fn in_every_form_of_every_type_each_value_hashes_differently_and_alike_in_another_database() {
    let doubled = samples().into_iter().map(|sample| format!("UPDATE {} SET n = 2 * n;", sample.table));
    let sql = create_samples() + &doubled.collect::<String>();
    // The second database's enums and other types have other OIDs.
    let scratches = [scratch(&sql), scratch(&sql)];
    let mut connections = scratches.each_ref().map(|scratch| connect(&scratch.url()));
    let names: Vec<TableName> = samples().iter().map(|sample| public(&sample.table)).collect();
    let tables = connections.each_mut().map(|connection| connection.describe(&names).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for (at, sample) in samples().iter().enumerate() {
        let tables = tables.each_ref().map(|tables| tables[at].as_ref().unwrap());
        assert!(tables[0].columns[0].digest_forms.len() >= 2, "{}", sample.declared);
        for form in &*tables[0].columns[0].digest_forms {
            let hashing = in_form(form, random.u64(..), &[0]);
            let [here, there] =
                [0, 1].map(|side| by_last_column(&mut *connections[side], tables[side], &hashing));
            assert_all_differ(&here, sample.inputs.len() + 1, &(sample.declared, form));
            assert_eq!(here, there, "{} in {form:?}", sample.declared);
        }
    }
}

#[test]
fn values_that_trade_columns_or_rows_change_the_digest_for_every_type() {
    // Each block holds a pair of values: in the columns of one row, and then in two rows that have keys.
    let pairs = samples().into_iter().map(|sample| {
        let (t, block) = (sample.table, "2 * (100 * a.n + b.n)");
        format!(
            "CREATE VIEW {t}_columns AS SELECT a.v AS a, b.v AS b, {block} AS n FROM {t} a, {t} b;
             CREATE VIEW {t}_rows AS SELECT id, CASE id WHEN 1 THEN a.v ELSE b.v END AS v, {block} AS n
                 FROM {t} a, {t} b, generate_series(1, 2) id;"
        )
    });
    let scratch = scratch(&(create_samples() + &pairs.collect::<String>()));
    let connection = &mut *connect(&scratch.url());
    let mut random = fastrand::Rng::with_seed(2);
    for shape in ["columns", "rows"] {
        let names: Vec<_> =
            samples().iter().map(|sample| public(&format!("{}_{shape}", sample.table))).collect();
        for (table, sample) in connection.describe(&names).unwrap().into_iter().zip(samples()) {
            let (table, blocks) = (table.unwrap(), (sample.inputs.len() + 1).pow(2));
            for hashing in every_scheme(&table, random.u64(..)) {
                assert_all_differ(
                    &by_last_column(connection, &table, &hashing),
                    blocks,
                    &(sample.declared, hashing),
                );
            }
        }
    }
}

#[test]
fn any_one_or_two_changed_bits_change_the_digest() {
    let mut random = fastrand::Rng::with_seed(3);
    let from_bits = [
        "x # (1::int8 << 63)",
        "x * 0.0001",
        "(x * 0.01)::money",
        "timestamp '2000-01-01' + (x || ' microseconds')::interval",
        "timestamptz '2000-01-01Z' + (x || ' microseconds')::interval",
        "(x || ' microseconds')::interval",
        "ARRAY[x]",
        "to_jsonb(x)",
    ];
    let views = from_bits.iter().enumerate().map(|(at, value)| {
        format!(
            "CREATE VIEW v{at} AS SELECT {value} AS v, 2 * (100 * i + j) AS n FROM generate_series(0, 61) i,
                 generate_series(i, 61) j, LATERAL (SELECT {} # ((1::int8 << i) | (1::int8 << j)) AS x) bits;",
            random.i64(0..1 << 62)
        )
    });
    let scratch = scratch(&views.collect::<String>());
    let connection = &mut *connect(&scratch.url());
    for (at, value) in from_bits.iter().enumerate() {
        let table = describe(connection, &format!("v{at}"));
        for hashing in every_scheme(&table, random.u64(..)) {
            assert_all_differ(&by_last_column(connection, &table, &hashing), 62 * 63 / 2, value);
        }
    }
}

#[test]
fn changes_to_neighbouring_columns_do_not_cancel() {
    let scratch = scratch(
        "CREATE TABLE t (a int8, b int8, c numeric, d int8, e float8, f float8, g text, h text, n serial);
         INSERT INTO t SELECT * FROM unnest('{0,1}'::int8[]) a, unnest('{0,1,-1}'::int8[]) b,
             unnest('{0,5,50000,NaN,NULL}'::numeric[]) c, unnest('{0,1}'::int8[]) d,
             unnest('{0,1,NULL}'::float8[]) e, unnest('{0,1}'::float8[]) f,
             unnest(ARRAY['', 'a', 'a,1:a', NULL]) g, unnest(ARRAY['', 'a', 'a,1:a']) h;
         UPDATE t SET n = 2 * n",
    );
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    for hashing in [0, 1, u64::MAX].into_iter().flat_map(|salt| every_scheme(&table, salt)) {
        assert_all_differ(&by_last_column(connection, &table, &hashing), 4320, &hashing);
    }
}

#[test]
fn equal_values_hash_alike_in_every_form_that_two_types_share() {
    let pairs = [
        ("smallint NOT NULL", "bigint", "-7"),
        ("boolean NOT NULL", "integer NOT NULL", "1"),
        ("oid", "numeric(12, 2)", "4294967295"),
        ("numeric(9, 2) NOT NULL", "numeric", "-10.5"),
        ("numeric(9, 2)", "numeric", "NaN"),
        ("money", "cents", "100"),
        ("char(9) NOT NULL", "varchar(5) COLLATE blind", "\u{e9}a"),
        ("mood", "citext", "low"),
        ("timestamp(3)", "timestamptz NOT NULL", "2024-01-01 00:00:00.5+00"),
        ("date NOT NULL", "date", "infinity"),
        ("float8 NOT NULL", "float8", "0.1"),
        ("uuid NOT NULL", "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("numeric(9, 3)[]", "numeric[]", "[0:4]={10,100.5,0,NULL,0.01}"),
        ("int[]", "money[]", "{10,NULL}"),
        ("char(5)[]", "mood[]", "{low,NULL}"),
    ];
    let tables = pairs.iter().enumerate().map(|(at, (a, b, value))| {
        let nulls = if format!("{a}{b}").contains("NOT NULL") { "" } else { ", (NULL, NULL, 2)" };
        format!("CREATE TABLE t{at} (a {a}, b {b}, n int); INSERT INTO t{at} VALUES ('{value}', '{value}', 0){nulls};")
    });
    let scratch = scratch(&(SETUP.to_owned() + &tables.collect::<String>()));
    let connection = &mut *connect(&scratch.url());
    for (at, pair) in pairs.iter().enumerate() {
        let table = describe(connection, &format!("t{at}"));
        let [a, b] = [0, 1].map(|column| &table.columns[column].digest_forms);
        let shared: Vec<_> = a.iter().filter(|form| b.contains(form)).collect();
        assert!(shared.len() >= 2 && Portable::from_word(&shared[0].scheme).is_none(), "{pair:?}");
        for form in shared {
            let [a, b] =
                [0, 1].map(|column| by_last_column(connection, &table, &in_form(form, 7, &[column])));
            assert_eq!(a, b, "{pair:?} in {form:?}");
        }
    }
}

#[test]
fn text_hashes_alike_in_the_forms_that_two_encodings_share() {
    let sql = "CREATE TABLE t AS SELECT '\u{e9}'::char(2) AS a, ARRAY['\u{e9}'] AS b, '\"\u{e9}\"'::json AS c, 0 AS n";
    let [utf8, latin1, raw] = ["UTF8", "LATIN1", "SQL_ASCII"].map(|encoding| {
        let scratch = scratch_in(encoding, sql);
        let connection = &mut *connect(&scratch.url());
        let table = describe(connection, "t");
        let forms = (0..3)
            .flat_map(|at| table.columns[at].digest_forms.iter().map(move |form| in_form(form, 7, &[at])));
        forms.map(|hashing| (by_last_column(connection, &table, &hashing), hashing)).collect::<Vec<_>>()
    });
    assert_eq!(utf8, raw);
    assert_eq!(utf8[1..], latin1[1..]);
    assert_ne!(utf8[0].1, latin1[0].1);
}

#[test]
fn the_portable_schemes_hash_the_tokens_that_the_model_defines() {
    let scratch = scratch(
        "CREATE TABLE t AS SELECT true AS a, (-0.5)::numeric(5, 2) AS b, 40.00 AS c, '\u{e9} '::char(4) AS d, NULL::int AS e,
             'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid AS f, ''::bytea AS g, date '2024-02-29' AS h,
             time '23:59:01.50' AS i, timestamptz '2024-02-29 09:00+09' AS j, 0 AS n",
    );
    let input = "00000000000000ff,1,-0.50,40,2:\u{e9},N,36:a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,\
        e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855,2024-02-29,23:59:01.5,2024-02-29 00:00:00";
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let [_, sha256, md5] = every_scheme(&table, 0xff);
    for (rows, hex) in
        [(sha256, format!("encode(sha256('{input}'), 'hex')")), (md5, format!("md5('{input}')"))]
    {
        let hash = u64::from_str_radix(&scratch.select(&format!("SELECT {hex}")).concat()[..16], 16).unwrap();
        let found = digests(connection, &table, &rows, &Blocks::Hash { key: rows.clone(), count: 1 << 30 });
        assert_eq!(found, Digests::from([((hash >> 32) as i64 % (1 << 30), (1, hash))]));
    }
}

#[test]
fn blocks_are_even_salted_and_can_be_fetched() {
    let scratch = scratch("CREATE TABLE t AS SELECT id::int2, 0 AS n FROM generate_series(-4000, 3999) id");
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    assert_eq!(table.columns[0].kind, Type::signed(16));
    for (key, resalted) in every_scheme(&table, 1).into_iter().zip(every_scheme(&table, 2)) {
        let found = digests(connection, &table, &key, &Blocks::Hash { key: key.clone(), count: 8 });
        assert!(found.keys().copied().eq(0..8) && found.values().all(|(rows, _)| (850..1150).contains(rows)));
        let only = Some(Only::Blocks { key: &key, count: 8, blocks: &[1, 6] });
        let fetched = lines(connection, &Read { only, ..first_column(&table) });
        assert_eq!(fetched.len() as u64, found[&1].0 + found[&6].0);
        assert_ne!(by_last_column(connection, &table, &key), by_last_column(connection, &table, &resalted));

        let strides = digests(connection, &table, &key, &Blocks::Stride { column: 0, width: 3000 });
        assert!(strides.iter().map(|(block, (rows, _))| (*block, *rows)).eq([
            (-1, 1001),
            (0, 5999),
            (1, 1000)
        ]));
    }
}

#[test]
fn every_column_of_the_widest_table_counts() {
    let columns: String =
        (0..1599).map(|at| format!("c{at} {}, ", ["numeric", "int8", "text"][at % 3])).collect();
    let changed = [0, 1, 47, 48, 49, 89, 90, 1597, 1598];
    let rows = changed.map(|at| format!("INSERT INTO t (c{at}, n) VALUES ('1', {});", 2 * at)).concat();
    let scratch =
        scratch(&format!("CREATE TABLE t ({columns} n int); INSERT INTO t (n) VALUES (-2); {rows}"));
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    for hashing in every_scheme(&table, 5) {
        assert_all_differ(&by_last_column(connection, &table, &hashing), changed.len() + 1, &hashing.scheme);
    }
}

#[test]
fn a_null_that_the_description_ruled_out_hides_no_row() {
    let scratch = scratch("CREATE TABLE t (a text NOT NULL, b text, n int)");
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    scratch
        .execute("ALTER TABLE t ALTER a DROP NOT NULL; INSERT INTO t VALUES (NULL, 'x', 0), (NULL, 'y', 2)");
    for hashing in every_scheme(&table, 5) {
        assert_all_differ(&by_last_column(connection, &table, &hashing), 2, &hashing.scheme);
    }
}

#[test]
fn walking_an_index_gives_the_digests_that_grouping_does() {
    // The names are those that the walk gives its own parts.
    let scratch = scratch(
        "CREATE TABLE s (k int8, t int, d text, s int, PRIMARY KEY (k, t));
         INSERT INTO s SELECT k, t, 'x' || t, 0 FROM generate_series(1, 2) t, (
             SELECT generate_series(-20, 20) UNION VALUES (-9223372036854775808), (-9223372036854775807),
                 (5000), (9223372036854775806), (9223372036854775807)) keys(k) ORDER BY k, t",
    );
    let mut connection = connect(&scratch.url());
    let table = describe(&mut *connection, "s");
    let [rows, ..] = every_scheme(&table, 7);
    let bound = |key: Option<i128>| {
        let mut bound = rowproof_model::RowBuf::new();
        bound.push_decimal(key?, 0);
        Some(bound)
    };
    let ends = [(None, None), (Some(-9), Some(10)), (None, Some(-3)), (Some(21), None), (Some(30), Some(40))];
    for (from, to) in ends.into_iter().chain([(Some(-(1 << 70)), Some(1 << 70))]) {
        let keys = rowproof_model::KeyRange { columns: vec![0, 1], from: bound(from), to: bound(to) };
        let range = rowproof_model::Range::Keys(keys);
        for width in [2, 8, 1 << 62] {
            let output = Output::Digests { rows: &rows, blocks: &Blocks::Stride { column: 0, width } };
            let walked = Read { range: &range, ..Read::new(&table, output) };
            let grouped = Read { filter: Some("true"), ..walked.clone() };
            assert!(!connection.explain(&walked).unwrap().contains("GROUP BY"));
            assert!(connection.explain(&grouped).unwrap().contains("GROUP BY"));
            let [walked, grouped] = [walked, grouped]
                .map(|read| std::collections::BTreeSet::from_iter(lines(&mut *connection, &read)));
            assert_eq!(walked, grouped, "from {from:?} to {to:?} by {width}");
        }
    }
}
