//! The protocol, with the agent on threads of this process. The conformance suite runs through it too.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Batch, Connection, Database, Output, Read, Table, TableName, Type, Value, Via, read_all,
};
use rowproof_sqlite::CONNECTOR;
use rowproof_testkit::{Engine, Scratch};
use xxhash_rust::xxh3::xxh3_64;

use super::client::{Peer, with_launch};
use super::line::{Channel, Fault};
use super::message::{Call, Opening, OwnedRead, Reply, decode, encode};
use super::{Agent, Registry, greeting, host, secrets, via};

pub(super) const SQLITE: Registry = Registry { connectors: &[CONNECTOR], open: CONNECTOR.open };

pub(super) fn peer(host: &str) -> Peer {
    let host = if host == "here" { *host::THIS_HOST } else { xxh3_64(host.as_bytes()) };
    let ((input, agent_output), (agent_input, output)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    let pipes = (Box::new(agent_input) as _, Box::new(agent_output) as _);
    std::thread::spawn(move || Agent::start_on(SQLITE, host, pipes, false)?.wait());
    Peer::over((Box::new(input), Box::new(output)), Duration::from_secs(60)).unwrap()
}

fn in_process(address: &str, host: &'static str) -> Arc<dyn Database> {
    with_launch(SQLITE, address.to_owned(), "agent".to_owned(), None, Box::new(move || Ok(peer(host))))
}

fn sqlite(sql: &str) -> Scratch {
    let scratch = Scratch::new(Engine::Sqlite);
    scratch.execute(sql);
    scratch
}

fn describe(connection: &mut dyn Connection) -> Table {
    let name = TableName { schema: "main".to_owned(), name: "t".to_owned() };
    connection.describe(&[name]).unwrap().remove(0).unwrap()
}

#[test]
fn a_file_is_the_same_table_only_on_the_same_host() {
    let file = sqlite("CREATE TABLE t (id int)");
    let on = |host| describe(&mut *in_process(&file.url(), host).connect().unwrap()).identity;
    let direct = describe(&mut *(SQLITE.open)(&file.url(), None).unwrap().connect().unwrap()).identity;
    assert!(on("here") == direct && on("db1") == on("db1"));
    assert!(on("db1") != direct && on("db1") != on("db2"));
}

#[test]
fn a_scan_that_is_not_read_holds_up_no_other_and_a_value_may_span_many_windows() {
    let file = sqlite("CREATE TABLE t (v blob); INSERT INTO t VALUES (zeroblob(5e6)), (zeroblob(5e6))");
    let database = in_process(&file.url(), "here");
    let (mut idle, mut busy) = (database.connect().unwrap(), database.connect().unwrap());
    let table = describe(&mut *busy);
    let read = Read::new(&table, Output::unordered(&[0]));
    let mut stalled = idle.scan(&read).unwrap();
    stalled.fill(&mut Batch::default()).unwrap();
    let rows = read_all(&mut *busy, &read).unwrap();
    assert!(rows.len() == 2 && rows[1].as_row().get(0) == Some(Value::Bytes(&vec![0; 5_000_000])));
    drop(stalled);
    assert!(!idle.is_usable() && busy.is_usable());
}

fn opened(peer: &Peer, address: &str) -> Channel {
    let channel = peer.line.open().unwrap();
    channel
        .say(&Opening {
            address: address.to_owned(),
            password: None,
            client_host: 0,
            writing: None,
            server: None,
        })
        .unwrap();
    channel.receive().unwrap();
    channel
}

#[test]
fn a_damaged_request_ends_at_most_its_own_connection() {
    let file = sqlite("CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    let table = describe(&mut *in_process(&file.url(), "here").connect().unwrap());
    let (peer, mut random) = (peer("here"), fastrand::Rng::with_seed(1));
    let scan = |columns| Call::Scan(OwnedRead::of(&Read::new(&table, Output::unordered(columns))).into());
    for _ in 0..200 {
        let (channel, mut request) = (opened(&peer, &file.url()), encode(&scan(&[0, 1])).unwrap());
        let at = random.usize(..request.len());
        request[at] = random.u8(..);
        channel.send(&request).unwrap();
        assert!(matches!(channel.receive(), Ok(_) | Err(Fault::Closed)));
    }
    let channel = opened(&peer, &file.url());
    channel.say(&scan(&[2])).unwrap();
    let reply = channel.receive().unwrap();
    let Ok(Reply::Done { result: Err(error), .. }) = decode::<Reply<()>>(&reply) else {
        panic!("it was answered")
    };
    assert!(error.to_string().contains("malformed"));
}

#[test]
fn a_type_that_is_nested_without_end_is_refused() {
    let array = encode(&Type::Array(Box::new(Type::Boolean))).unwrap();
    assert!(decode::<Type>(&array).is_ok());
    assert_eq!(decode::<Type>(&vec![array[0]; 1 << 20]), Err(Fault::Garbled));
}

#[test]
fn an_agent_whose_client_falls_silent_ends() {
    let ((_input, agent_output), (agent_input, mut output)) =
        (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    greeting::say(&mut output as &mut dyn Write, greeting::CLIENT, Some(Duration::from_millis(100))).unwrap();
    let agent = Agent::start(SQLITE, Box::new(agent_input), Box::new(agent_output), false).unwrap();
    assert!(agent.wait().unwrap_err().to_string().contains("has sent nothing"));
}

#[test]
fn secrets_are_taken_out_of_a_command_and_nothing_else_is() {
    for command in [
        "sshpass -p § ssh -p 2222 db1 rowproof agent",
        "sshpass -p§ ssh db1 rowproof agent",
        "ssh db1 'PGPASSWORD=§ rowproof agent'",
        "kubectl --token § exec -i db -- rowproof agent",
        "kubectl --token=§ --server https://me:§@api exec -i db -- rowproof agent",
        "sshpass -p \"$PASSWORD\" ssh -o PasswordAuthentication=yes db1 PGPASSFILE=/p rowproof agent",
        "sshpass -e ssh -p 22 db1 rowproof agent",
    ] {
        for secret in ["hunter2", "\"hünter 2\""] {
            let found = secrets::without_secrets(&command.replace('§', secret));
            assert_eq!(found, command.replace('§', secrets::LEFT_OUT));
        }
    }
}

#[test]
fn labels_tell_agents_apart_without_their_commands() {
    let label = |command: &str| via::label(&Via { command: command.to_owned(), folder: String::new() });
    assert_eq!(label("ssh db1  rowproof agent --read-only"), "db1");
    assert!(label("ssh -Ci key -p22 me@db1 rowproof agent").starts_with("db1#"));
    assert_ne!(label("ssh -p 1 db1 rowproof agent"), label("ssh -p 2 db1 rowproof agent"));
    assert_eq!(label("sshpass -p a ssh db1 rowproof agent"), label("sshpass -p b ssh db1 rowproof agent"));
    assert!(label("kubectl exec -i db -- rowproof agent").starts_with("agent#"));
}
