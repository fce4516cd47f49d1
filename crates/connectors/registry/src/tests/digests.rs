//! In each form of each portable scheme and of our own, a value has one hash on every engine, and no other value has it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rowproof_conformance::engines::{MARIADB, POSTGRES, SQLITE};
use rowproof_conformance::samples::{Sample, create, stored};
use rowproof_conformance::{Engine, Subject, hundred, ids, number};
use rowproof_model::{
    Blocks, Date, DigestForm, Hashed, Hashing, LOCAL_SCHEME, Only, Output, Portable, Read, RowBuf, Table,
    Type, Value,
};

const SERVERS: [Engine; 2] = [POSTGRES, MARIADB];

/// A type on PostgreSQL and on MariaDB, and a way to draw a constant that both read alike.
type Shared = ([&'static str; 2], fn(&mut Rng) -> String);

const SHARED: &[Shared] = &[
    (["boolean", "bit(1)"], |random| random.bool().to_string()),
    (["boolean", "tinyint(1)"], |random| random.bool().to_string()),
    (["smallint", "mediumint"], |random| random.i16(..).to_string()),
    (["bigint", "bigint"], |random| (random.i64(..) >> random.u32(..64)).to_string()),
    (["numeric(20)", "bigint unsigned"], |random| random.u64(..).to_string()),
    (["int", "year"], |random| random.u32(1901..=2155).to_string()),
    (["numeric(15,2)", "decimal(15,2)"], |random| decimal(random, 2)),
    (["numeric", "decimal(65,30)"], |random| decimal(random, 30)),
    (["numeric(30,9)", "decimal(20,3)"], |random| decimal(random, 3)),
    (["text", "varchar(40)"], |random| text(random, "aA ,:N1é東🌲")),
    (["varchar(9)", "longtext"], |random| text(random, "aA ,:N1é東🌲")),
    (["text", "varchar(9) CHARACTER SET latin1"], |random| text(random, "a é€")),
    (["char(9)", "char(12) CHARACTER SET utf16"], |random| text(random, "a \t🌲")),
    (["mood", "enum('high','low')"], |random| format!("'{}'", random.choice(["low", "high"]).unwrap())),
    (["bytea", "blob"], |random| format!("x'{}'", text(random, "0f").replace('\'', "").repeat(2))),
    (["uuid", "char(36)"], |random| format!("'{}'", Value::Uuid(random.u128(..).to_be_bytes()))),
    (["date", "date"], |random| format!("'{}'", Date::from_days(random.i64(-719_000..2_900_000)))),
    (["time", "time(6)"], |random| format!("'{}'", time(random))),
    (["timestamp", "datetime(6)"], |random| moment(random, -719_000..2_900_000)),
    (["timestamptz", "timestamp(6) NULL"], |random| moment(random, 1..24_000)),
    (["timestamptz", "datetime(6)"], |random| moment(random, -719_000..2_900_000)),
];

fn decimal(random: &mut Rng, most_places: usize) -> String {
    let fraction = String::from_iter(
        (0..random.usize(1..=most_places)).map(|_| random.choice(['0', '0', '7']).unwrap()),
    );
    format!(
        "{}{}.{fraction}",
        random.choice(["", "-"]).unwrap(),
        random.choice([0, 0, 5, 100, 987_654_321]).unwrap()
    )
}

fn text(random: &mut Rng, letters: &str) -> String {
    let letters = Vec::from_iter(letters.chars());
    format!("'{}'", String::from_iter((0..random.usize(..6)).map(|_| random.choice(&letters).unwrap())))
}

fn time(random: &mut Rng) -> String {
    let [hours, minutes, seconds] = [0; 3].map(|_| random.choice([0, 9, 10, 20]).unwrap());
    format!("{hours:02}:{minutes:02}:{seconds:02}.{}", decimal(random, 6).split_once('.').unwrap().1)
}

fn moment(random: &mut Rng, days: std::ops::Range<i64>) -> String {
    format!("'{} {}'", Date::from_days(random.i64(days)), time(random))
}

fn shared_samples(engine: Engine) -> Vec<Sample> {
    let random = &mut Rng::with_seed(3);
    let sample = |(types, draw): &Shared| {
        let constants = (0..40).map(|_| draw(random));
        match engine.name {
            "PostgreSQL" => {
                Sample::new(types[0], constants.map(|constant| (constant.replace("x'", "'\\x"), "")))
            }
            _ => Sample::new(types[1], constants.map(|constant| (constant, ""))),
        }
    };
    SHARED.iter().map(sample).collect()
}

fn hashing(DigestForm { scheme, form }: &DigestForm) -> Hashing {
    let columns = vec![Hashed { column: 1, form: form.clone() }];
    Hashing { scheme: scheme.clone(), salt: 0x0123_4567_89ab_cdef, columns }
}

fn common_forms(table: &Table) -> impl Iterator<Item = &DigestForm> {
    let is_common =
        |form: &&DigestForm| Portable::from_word(&form.scheme).is_some() || form.scheme == LOCAL_SCHEME;
    table.columns[1].digest_forms.iter().filter(is_common)
}

/// Its connection offers our scheme beside the server's.
fn hashing_subject(engine: Engine, sql: &str) -> Subject {
    Subject::new(engine, |url| crate::open_hashing(url, None).unwrap(), sql)
}

/// Each block's count and sum.
fn digests(
    subject: &mut Subject,
    table: &Table,
    form: &DigestForm,
    blocks: &Blocks,
) -> BTreeMap<i128, (i128, u64)> {
    let rows = subject.read(&Read::new(table, Output::Digests { rows: &hashing(form), blocks }));
    rows.iter().map(|row| (number(row, 0), (number(row, 1), number(row, 2) as u64))).collect()
}

/// Gives each row of a sample a block of its own.
const EACH_ROW: Blocks = Blocks::Stride { column: 0, width: 2 };

#[test]
fn equal_tables_on_different_engines_have_equal_digests_and_blocks() {
    let mut subjects =
        SERVERS.map(|engine| hashing_subject(engine, &create(engine, &shared_samples(engine))));
    let [postgres, mariadb] =
        subjects.each_mut().map(|subject| stored(subject, &shared_samples(subject.engine)));
    for (((one, _), (other, _)), (types, _)) in postgres.iter().zip(&mariadb).zip(SHARED) {
        let forms =
            Vec::from_iter(common_forms(one).filter(|form| common_forms(other).any(|own| own == *form)));
        let local = forms.iter().filter(|form| form.scheme == LOCAL_SCHEME).count();
        assert!(forms.len() > local, "{types:?} share no portable form");
        assert!(
            local > 0 || ["uuid", "char(36)"] == *types || types[1] == "bit(1)",
            "{types:?} share no local form"
        );
        for form in forms {
            let key = hashing(form);
            let answers = subjects.iter_mut().zip([one, other]).map(|(subject, table)| {
                let hashed = digests(subject, table, form, &Blocks::Hash { key: key.clone(), count: 8 });
                let only = Some(Only::Blocks { key: &key, count: 8, blocks: &[0, 5, 6] });
                let fetched = subject.numbers(&Read { only, ..ids(table) });
                let counted: i128 = [0, 5, 6].iter().filter_map(|block| Some(hashed.get(block)?.0)).sum();
                assert_eq!(fetched.len() as i128, counted, "{types:?} as {form:?}");
                (digests(subject, table, form, &EACH_ROW), hashed, fetched)
            });
            let answers = Vec::from_iter(answers);
            assert_eq!(answers[0], answers[1], "{types:?} as {form:?}");
        }
    }
}

/// Alike for values that must hash alike.
fn meaning(value: Value<'_>) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bool(value) => Some(u8::from(value).to_string()),
        Value::Instant(moment) => Some(moment.to_string()),
        other => Some(other.to_string()),
    }
}

fn has_spellings(kind: &Type) -> bool {
    match kind {
        Type::Array(element) => has_spellings(element),
        _ => matches!(kind, Type::Float32 | Type::Float64 | Type::Json),
    }
}

#[test]
fn across_all_types_and_engines_a_form_gives_each_edge_value_a_hash_of_its_own() {
    let (mut by_hash, mut by_value) = (BTreeMap::new(), BTreeMap::new());
    for engine in SERVERS {
        let samples = (engine.samples)();
        let subject = &mut hashing_subject(engine, &create(engine, &samples));
        for (table, values) in stored(subject, &samples) {
            let has_spellings = has_spellings(&table.columns[1].kind);
            for form in common_forms(&table) {
                for (row, (_, hash)) in
                    values.iter().zip(digests(subject, &table, form, &EACH_ROW).into_values())
                {
                    let value = meaning(row.as_row().get(0).unwrap());
                    by_hash
                        .entry((format!("{form:?}"), hash))
                        .or_insert_with(BTreeSet::new)
                        .insert(value.clone());
                    if !has_spellings {
                        by_value
                            .entry((format!("{form:?}"), value))
                            .or_insert_with(BTreeSet::new)
                            .insert(hash);
                    }
                }
            }
        }
    }
    assert!(by_value.len() > 200);
    assert_eq!(Vec::from_iter(by_hash.iter().filter(|(_, values)| values.len() > 1)), []);
    assert_eq!(Vec::from_iter(by_value.iter().filter(|(_, hashes)| hashes.len() > 1)), []);
}

#[test]
fn our_scheme_tells_apart_all_that_a_loose_column_can_store() {
    let samples = (SQLITE.samples)();
    let subject = &mut hashing_subject(SQLITE, &create(SQLITE, &samples));
    let mut hashes = BTreeMap::new();
    for (table, values) in stored(subject, &samples) {
        for form in common_forms(&table) {
            for (value, (_, hash)) in
                values.iter().zip(digests(subject, &table, form, &EACH_ROW).into_values())
            {
                assert_eq!(*hashes.entry(value.clone()).or_insert(hash), hash, "{value:?}");
            }
        }
    }
    assert!(hashes.len() > 20);
    assert_eq!(BTreeSet::from_iter(hashes.values()).len(), hashes.len());
}

#[test]
fn under_our_scheme_a_block_holds_the_same_rows_whatever_is_asked_of_it() {
    let subject = &mut hashing_subject(POSTGRES, &hundred(POSTGRES));
    let table = &subject.table("t");
    let over = |columns: &[usize]| Hashing {
        scheme: LOCAL_SCHEME.to_owned(),
        salt: 7,
        columns: columns.iter().map(|&column| Hashed { column, form: "number".to_owned() }).collect(),
    };
    let key = over(&[2, 1]);
    let (blocks, only) = (
        Blocks::Hash { key: key.clone(), count: 16 },
        Some(Only::Blocks { key: &key, count: 4, blocks: &[3, 1] }),
    );
    let mut picked = |output: Output<'_>| subject.read(&Read { only, ..Read::new(table, output) });
    let rows = picked(Output::Rows { columns: &[0], order: &[0], window: None });
    assert!((25..75).contains(&rows.len()) && rows.iter().all(|row| row.as_row().cells().count() == 1));
    let ids = |rows: &[RowBuf], at| BTreeSet::from_iter(rows.iter().map(|row| number(row, at)));
    assert_eq!(ids(&picked(Output::unordered(&[2, 1, 0])), 2), ids(&rows, 0));
    let versioned = picked(Output::Versioned { columns: &[0] });
    assert_eq!(ids(&versioned, 0), ids(&rows, 0));
    assert!(versioned.iter().all(|row| row.as_row().cells().count() == 2 && number(row, 1) > 9));
    assert_eq!(number(&picked(Output::Count)[0], 0), rows.len() as i128);
    for columns in [&[0][..], &[2, 1], &[0, 1, 2]] {
        let finer = picked(Output::Digests { rows: &over(columns), blocks: &blocks });
        assert!(finer.iter().all(|block| number(block, 0) % 2 == 1));
        assert_eq!(finer.iter().map(|block| number(block, 1)).sum::<i128>(), rows.len() as i128);
    }
}
