use std::fs;
use std::os::unix::fs::PermissionsExt;

use rowproof_conformance::fuzz::converse;
use rowproof_model::{RowBuf, Value};
use rowproof_testkit::fuzz::{self, Replay};
use rowproof_testkit::{Engine, Scratch};

use super::change_log::line::{self, Change, Datum, Line};
use super::change_log::long_line::LongLine;
use super::change_log::text::TextDecoder;
use super::config::Config;
use super::decode::Decoder;
use super::types::{Base, Native};
use super::write::binary;

const TABLE: &str = "CREATE TYPE mood AS ENUM ('a');
    CREATE TABLE t (id int PRIMARY KEY, n numeric(40, 5), c char(3), b varbit, at timestamptz(3), d date, t time,
                    i interval, j jsonb, a numeric[], m mood, parent int REFERENCES t);
    INSERT INTO t VALUES (1, -1e30, 'é', B'101', '2024-02-29 12:00Z', '0044-03-15 BC', '24:00', '1 day', '{}',
                          '[0:1][1:1]={{1.5},{NULL}}', 'a', 1)";

/// Each without its length. A login that is proved by random numbers cannot be played again, so it is left out.
fn messages(mut said: &[u8]) -> Vec<Vec<u8>> {
    let mut messages = vec![b"R\0\0\0\0".to_vec()];
    while let Some((&[tag, a, b, c, d], rest)) = said.split_first_chunk() {
        let body;
        (body, said) = rest.split_at(u32::from_be_bytes([a, b, c, d]) as usize - 4);
        messages.extend((tag != b'R').then(|| [&[tag], body].concat()));
    }
    messages
}

fn framed(messages: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let frame =
        |(&tag, body): (&u8, &[u8])| [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat();
    messages.iter().filter_map(|message| message.as_ref().split_first()).flat_map(frame).collect()
}

#[test]
fn a_servers_messages() {
    let (scratch, replay) = (Scratch::new(Engine::Postgres), Replay::new(".s.PGSQL.5432"));
    scratch.execute(TABLE);
    let (server, folder) = (scratch.endpoint(), replay.folder().display());
    let login = format!("user={}&password={}", server.user, server.password);
    let url = format!("postgres:///{}?host={folder}&{login}&sslmode=disable", scratch.name());
    let talk = || converse(&mut *super::tests::open_in(&url, &|_| None)?.connect()?);
    let messages = messages(&replay.record(server, || assert_eq!(talk(), Ok(1))));
    drop(scratch);
    let words =
        b"\xf5|\xf6EC40001\0Mx\0\0 \xf5|\xf6R\0\0\0\x05salt \xf5|\xf6R\0\0\0\x0aSCRAM-SHA-256\0 t f {}";
    fuzz::bytes(100, &[fuzz::join(&messages), framed(&messages)], words, |input| {
        let parts = fuzz::parts(input);
        replay.say(if parts.len() > 1 { framed(&parts) } else { input.to_vec() });
        talk().is_ok_and(|rows| rows > 0)
    });
}

const BASES: [Base; 12] = {
    use Base::*;
    [Numeric, Bool, Int8, Float4, Padded, Date, Time, Timestamptz, Uuid, Jsonb, Interval, Bits]
};

fn encoded(base: Base, value: Value<'_>) -> Option<Vec<u8>> {
    let (mut field, shown) = (Vec::new(), value.to_string());
    let text = if let Value::Text(text) | Value::Json(text) = value { text } else { shown.as_bytes() };
    binary::field(base, value, text, &mut field).map(|()| field.split_off(4))
}

fn decoded(native: Native, field: &[u8]) -> Option<RowBuf> {
    let (row, mut out) = ([&[0, 1][..], &(field.len() as u32).to_be_bytes(), field].concat(), RowBuf::new());
    Decoder::new(vec![native]).row(&row, &mut out).map(|()| out)
}

/// The input is read as a value of each type, and as an array of each.
#[test]
fn binary_values() {
    let mut numbers = RowBuf::new();
    assert!(
        ["-1.5", "123456789012345678901234567890.0625"]
            .iter()
            .all(|text| numbers.push_number(text.as_bytes()))
    );
    let mut samples: Vec<_> =
        numbers.as_row().values().map(|it| encoded(Base::Numeric, it).unwrap()).collect();
    samples.extend([vec![0, 0, 0, 9], vec![0, 0, 0, 3, 0xa0, 0, 0, 0], vec![1; 16]]);
    samples.push([2, 1, 20, 2, 0, 1, 1, 8, 0, 7, -1].map(i32::to_be_bytes).concat());
    fuzz::bytes(1500, &samples, b"\xc0\0 \x40\0 \x27\x10", |field| {
        let mut is_accepted = false;
        for base in BASES {
            let native = Native { base, ..Native::default() };
            decoded(Native { array: true, ..native }, field);
            let Some(row) = decoded(native, field) else { continue };
            let again = encoded(base, row.as_row().get(0).unwrap());
            assert!(again.is_none_or(|again| decoded(native, &again).as_ref() == Some(&row)), "{base:?}");
            is_accepted = true;
        }
        is_accepted
    });
}

/// The input is a line of the change log, which must not depend on its pieces. Each of its values is read as each type.
#[test]
fn logged_changes() {
    let labels = [" a[t]:", " \"b'\"[t]:"].map(|label| label.as_bytes().to_vec());
    let samples = [
        "COMMIT 731",
        "table s.t, \"a\"\".b\".u: TRUNCATE: cascade",
        "table s.t: INSERT: a[t]:-1.5e3 \"b'\"[t]:'0044-03-15 12:00:00.5+00 BC'",
        "table s.t: DELETE: a[t]:'-1 years +2 mons 3 days -04:05:06.7' \"b'\"[t]:'[0:1]={\"\\\\x00\",NULL}'",
        "table s.t: UPDATE: old-key: a[t]:B'01' new-tuple: a[t]:unchanged-toast-datum \"b'\"[t]:'it''s'",
    ];
    fuzz::bytes(1500, &samples, "null infinity 2147483647 4294967295 '' \\x 24:00:00 $", |input| {
        let (mut long, (first, second)) = (LongLine::default(), input.split_at(input.len() / 2));
        assert_eq!(long.add(first, false), None);
        assert!(long.add(second, true) == Some(input) || input.len() > 100_000);
        let tuple = match Line::parse(input) {
            Some(Line::Change { change: Change::Insert(rest), .. }) => line::new_tuple(rest, &labels),
            Some(Line::Change { change: Change::Delete(rest), .. }) => line::old_tuple(rest, &labels),
            Some(Line::Change { change: Change::Update(rest), .. }) => {
                line::update(rest, &labels).map(|it| it.1)
            }
            other => return other.is_some(),
        };
        for datum in tuple.iter().flatten() {
            let Datum::Text(text) = datum else { continue };
            for base in BASES.into_iter().chain([Base::Money, Base::Bytea]) {
                for array in [false, true] {
                    let mut out = RowBuf::new();
                    let is_read = TextDecoder { base, array, money_scale: 2 }.push(text, &mut out).is_some();
                    assert!(!is_read || out.as_row().values().count() == 1, "{base:?}");
                }
            }
        }
        tuple.is_some()
    });
}

/// The input is a URL, a password file and a service file. Nothing is contacted.
#[test]
fn settings() {
    let home = tempfile::tempdir().unwrap();
    let environment = |name: &str| match name {
        "HOME" => Some(home.path().display().to_string()),
        "PGSSLMODE" => Some("disable".to_owned()),
        _ => None,
    };
    let samples = [
        ["postgres://me@a:1,[::1]/d?connect_timeout=5", "a:1:*:me:p\\:w\r\n#x\n*:*:*:*:y", ""],
        ["postgresql:///?service=s", "", "# x\n[s]\nhost=a,b\nport=1,2\nuser=u\nhostaddr=127.0.0.1,::1\n[t]"],
    ];
    fuzz::bytes(600, &samples.map(fuzz::join), "&port= &host= &options= %2F %00 *:", |input| {
        let [url, passwords, services] = fuzz::parts(input)[..] else { return false };
        for (name, content) in [(".pgpass", passwords), (".pg_service.conf", services)] {
            fs::write(home.path().join(name), content).unwrap();
            fs::set_permissions(home.path().join(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        Config::resolve(&String::from_utf8_lossy(url), &environment).map(|it| it.to_string()).is_ok()
    });
}
