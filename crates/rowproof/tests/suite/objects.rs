//! Tables in an object store: SeaweedFS, behind a proxy that counts the requests and spoils answers.

use std::fs;
use std::ops::Range;
use std::process::{Child, Command};
use std::sync::{Arc, mpsc};

use parquet::data_type::Int64Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rowproof_model::{Batch, Fill, Output, Read, TableName, Via, read_all};
use rowproof_testkit::{Answer, Engine, HttpProxy, Seaweed};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{DRIFTED, database, numbers};

const AGENT: &str = concat!("'", env!("CARGO_BIN_EXE_rowproof"), "' agent");

/// The program, in a folder of its own, with the store as its only cloud.
struct Client {
    rowproof: Rowproof,
    proxy: HttpProxy,
}

impl Client {
    fn new() -> Client {
        Client { rowproof: Rowproof::new(), proxy: HttpProxy::to(Seaweed::shared().s3_port()) }
    }

    fn environment(&self) -> Vec<(String, String)> {
        let mut variables = Seaweed::shared().environment();
        variables.push(("AWS_ENDPOINT_URL_S3".to_owned(), self.proxy.endpoint()));
        variables
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = self.rowproof.command(&Vec::from_iter(line.split(' ')));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs(self.environment()).env("DAY", "2027-01-01").current_dir(self.rowproof.home());
        command
    }

    fn spawn(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        Outcome::of(self.spawn(line))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.rowproof.home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Returns once the run waits for the rest of an answer, which never comes, about an object called `name`.
    fn stall_at(&self, line: &str, name: &'static str, mut passed: usize) -> Child {
        let (sender, stalled) = mpsc::channel();
        self.proxy.answer(move |request| match passed {
            _ if !request.starts_with("GET") || !request.contains(name) => Answer::Whole,
            0 => sender.send(()).map_or(Answer::Whole, |()| Answer::Stalled),
            _ => {
                passed -= 1;
                Answer::Whole
            }
        });
        let mut child = self.spawn(line);
        while stalled.recv_timeout(std::time::Duration::from_millis(50)).is_err() {
            assert!(child.try_wait().unwrap().is_none(), "{}", Outcome::of(child).transcript());
        }
        child
    }
}

/// `id`, and `v`, which is `id + shift`, in row groups of 5,000 rows. A row takes about 20 bytes.
fn parquet(ids: Range<i64>, shift: i64) -> Vec<u8> {
    let schema = Arc::new(parse_message_type("message m { required int64 id; required int64 v; }").unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    for ids in Vec::from_iter(ids).chunks(5000) {
        let mut group = file.next_row_group().unwrap();
        for values in [ids.to_vec(), ids.iter().map(|id| id + shift).collect()] {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int64Type>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

fn csv(ids: Range<i64>) -> String {
    String::from_iter(["id,v\n".to_owned()].into_iter().chain(ids.map(|id| format!("{id},{id}\n"))))
}

#[test]
fn a_url_works_wherever_a_path_does() {
    let (client, store) = (Client::new(), Seaweed::shared());
    store.put("lake/day=2027-01-01/t/early.parquet", parquet(0..600, 0));
    store.put("lake/day=2027-01-01/t/late é+.parquet", parquet(600..1200, 0));
    store.put("lake/day=2027-01-01/t/_SUCCESS", "");
    let table = database(
        Engine::Postgres,
        &format!(
            "CREATE TABLE t (id integer PRIMARY KEY, v integer); INSERT INTO t SELECT n, n FROM {};
             DELETE FROM t WHERE id = 1; UPDATE t SET v = NULL WHERE id = 2; INSERT INTO t VALUES (-1, 0);",
            numbers(1200)
        ),
    );
    let (url, objects) = (table.url(), "s3://lake/day=2027-01-01/t/*");
    let both = format!("{objects} {url}");

    let found = client.run(&format!("compare {both} --format jsonl"));
    let id = found.assert_exit(1).assert_differences(&DRIFTED).records("run")[0]["id"].clone();
    let mut through_agent = client.command(&format!("compare {both} --format jsonl --source-via"));
    Outcome::of(through_agent.arg(AGENT).spawn().unwrap()).assert_differences(&DRIFTED);
    client.write("jobs/job.toml", format!("source = 's3a://lake/day=${{DAY}}'\ntarget = '{url}'"));
    client.run("run jobs/job.toml --format jsonl").assert_differences(&DRIFTED);
    client.run(&format!("plan {both} --shards 2 --save plan")).assert_exit(0);
    for shard in 0..2 {
        let line = format!("compare {both} --plan plan --shard {shard} --output {shard}.shard --exit-zero");
        client.run(&line).assert_exit(0);
    }
    client.run("merge 0.shard 1.shard --format jsonl").assert_differences(&DRIFTED);
    client.run(&format!("repair {both} --from {} --apply", id.as_str().unwrap())).assert_exit(0);
    client.run(&format!("compare {url} {objects}")).assert_exit(0);

    client.run(&format!("repair {url} {objects} --apply")).assert_exit(2).assert_mentions(&["never writes"]);
    client
        .run(&format!("compare {both} --diff-dir s3://lake/out"))
        .assert_exit(2)
        .assert_mentions(&["never writes"]);
    client
        .run(&format!("compare {objects} S3A://lake/day=2027-01-01/t/*"))
        .assert_exit(2)
        .assert_mentions(&["same"]);
    client
        .run(&format!("compare s3://lake/absent.csv {url}"))
        .assert_exit(2)
        .assert_mentions(&["no such object"]);
    store.put("lake/day=2027-01-01/t/late é+.parquet", parquet(600..1200, 1));
    client.run(&format!("compare {both} --plan plan --shard 0 --output 0.shard")).assert_exit(2);
    store.put("lake/day=2027-01-01/.hoodie/hoodie.properties", "x");
    client.run(&format!("compare {both}")).assert_exit(2).assert_mentions(&["Hudi"]);
}

#[test]
fn a_folder_of_more_than_a_page_of_parts_takes_one_request_for_each() {
    const PARTS: i64 = 100;
    let client = Client::new();
    for part in 0..PARTS {
        client.write(&format!("many/half={}/part-{part}.parquet", part % 2), parquet(part..part + 1, 0));
    }
    Seaweed::shared().upload(&client.rowproof.home().join("many"), "public/many");
    // Only a request without a signature can be changed on its way.
    client
        .proxy
        .answer(|it| if it.contains("max-keys") { Answer::Whole } else { Answer::With("max-keys=40") });
    // It is on the last page.
    client.write("many/half=1/part-99.parquet", parquet(99..100, 1));
    let mut command = client.command("compare s3://public/many many --key id --format jsonl");
    let outcome = Outcome::of(command.env("AWS_SKIP_SIGNATURE", "true").spawn().unwrap());
    outcome.assert_differences(&[r#"changed many ["99"]"#]);
    let requests = client.proxy.take_requests();
    let count = |words: &str| requests.iter().filter(|request| request.contains(words)).count();
    let (of_parts, all) = (count(".parquet HTTP"), requests.len());
    assert!(count("continuation-token") >= 2 && of_parts < 110 && all - of_parts < 60, "{of_parts} of {all}");
}

#[test]
fn faults_are_retried_and_an_object_that_changes_comes_or_goes_is_an_error() {
    let (client, store) = (Client::new(), Seaweed::shared());
    client.write("t.csv", csv(0..40_000));
    for name in ["0.parquet", "0.csv"] {
        let bytes =
            move |ids: Range<i64>| if name == "0.csv" { csv(ids).into_bytes() } else { parquet(ids, 0) };
        let (folder, mut count) = (format!("lake/faults-{name}"), 0);
        let (object, line) = (format!("{folder}/{name}"), format!("compare s3://{folder}/* t.csv --key id"));
        store.put(&object, bytes(0..40_000));
        client.proxy.answer(move |_| {
            count += 1;
            match count % 7 {
                2 => Answer::Cut,
                5 => Answer::Own(503, "", String::new()),
                _ => Answer::Whole,
            }
        });
        client.run(&line).assert_exit(0);
        for change in ["replaced", "joined", "deleted"] {
            let (object, other, mut reads) = (object.clone(), format!("{folder}/1{name}"), 0);
            store.delete(&other);
            store.put(&object, bytes(0..40_000));
            client.proxy.answer(move |request| {
                reads += usize::from(request.contains("range: bytes="));
                if reads == 2 {
                    reads += 1;
                    match change {
                        "replaced" => store.put(&object, bytes(1..40_001)),
                        "joined" => store.put(&other, bytes(0..1)),
                        _ => store.delete(&object),
                    }
                }
                Answer::Whole
            });
            client.run(&line).assert_exit(2).assert_mentions(&[&folder, "changed during the run"]);
        }
    }
}

#[test]
fn ctrl_c_ends_a_stalled_run_which_goes_on_unless_its_objects_have_changed() {
    let (client, store) = (Client::new(), Seaweed::shared());
    let line = "compare s3://lake/stalls t.parquet --key id --format jsonl";
    store.put("lake/stalls/0.parquet", parquet(0..20_000, 0));
    client.write("t.parquet", parquet(0..19_999, 0));
    let interrupt = |name, passed| {
        let child = client.stall_at(line, name, passed);
        assert!(
            Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
        );
        client.proxy.take_requests();
        Outcome::of(child).assert_mentions(&["interrupted"]);
        assert!(!client.proxy.take_requests().concat().contains(name), "it waited for a retry");
    };
    // In the first listing, in the footer, and in the rows.
    interrupt("delimiter", 0);
    interrupt("0.parquet", 0);
    interrupt("0.parquet", 1);
    client.run(&format!("{line} --resume")).assert_differences(&[r#"missing stalls ["19999"]"#]);
    interrupt("0.parquet", 1);
    store.put("lake/stalls/0.parquet", parquet(0..20_000, 1));
    client.run(&format!("{line} --resume")).assert_exit(2).assert_mentions(&["its files"]);
}

#[test]
fn no_secret_reaches_the_output_the_log_or_the_store() {
    let (client, secret) = (Client::new(), Seaweed::shared().secret_key());
    Seaweed::shared().put("lake/secret.csv", csv(0..3));
    client.write("t.csv", csv(0..2));
    client.write("job.toml", format!("source = 's3://lake/secret.csv?token={secret}'\ntarget = 't.csv'"));
    let lines = [
        ("compare s3://lake/secret.csv t.csv -vvv --output report.json".to_owned(), 1),
        (format!("compare s3://id:{secret}@lake/secret.csv t.csv -vvv"), 2),
        (format!("compare t.csv s3://lake/secret.csv?X-Amz-Signature={secret} -vvv --target-via false"), 2),
        ("run job.toml".to_owned(), 2),
    ];
    for (line, exit) in lines {
        let outcome = client.run(&line);
        assert!(
            !outcome.assert_exit(exit).transcript().contains(&secret) && !outcome.stderr.contains(&secret)
        );
    }
    fs::remove_file(client.rowproof.home().join("job.toml")).unwrap();
    let search = Command::new("grep").args(["-rqaF", &secret]).arg(client.rowproof.home()).status();
    assert_eq!(search.unwrap().code(), Some(1));
}

/// The conformance suite needs SQL. These are its promises that hold of files, asked through an agent.
#[test]
fn the_connector_keeps_the_promises_of_the_model() {
    let (client, store) = (Client::new(), Seaweed::shared());
    for object in ["t/0.parquet", "é .'%.parquet"] {
        store.put(&format!("lake/promises/{object}"), parquet(0..100, 0));
    }
    let variables =
        String::from_iter(client.environment().iter().map(|(name, value)| format!("{name}='{value}' ")));
    let via = Via { command: format!("env -i {variables}{AGENT}"), folder: "/".to_owned() };
    let database = rowproof_connectors::agent::open("s3://lake/promises", &via, None).unwrap();
    let mut connection = database.connect().unwrap();
    let schema = connection.server().unwrap().default_schema.unwrap();
    let listed = Vec::from_iter(connection.tables(&schema).unwrap().into_iter().map(|entry| entry.name));
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.name.as_str())), ["t", "é .'%"]);
    let names = [listed[1].clone(), TableName { schema, name: "absent".to_owned() }, listed[0].clone()];
    let described = connection.describe(&names).unwrap();
    let [Ok(odd), Err(_), Ok(table)] = &described[..] else { panic!("{described:?}") };
    assert_ne!(odd.identity, table.identity);
    assert_eq!(read_all(&mut *connection, &Read::new(odd, Output::unordered(&[1, 1]))).unwrap().len(), 100);
    let ids = Read::new(table, Output::unordered(&[0]));
    for most in [1, 7, 100, usize::MAX] {
        let mut scan = connection.scan(&ids).unwrap();
        let (mut batch, mut found, mut fill) = (Batch::with_max_rows(most), Vec::new(), Fill::More);
        while fill == Fill::More {
            batch.clear();
            fill = scan.fill(&mut batch).unwrap();
            assert!(batch.len() <= most && (fill == Fill::End || batch.is_full()));
            found.extend(batch.rows().map(|row| row.get(0).unwrap().as_i128().unwrap()));
        }
        assert_eq!(found, Vec::from_iter(0..100));
    }
    store.put("lake/promises/t/0.parquet", parquet(0..100, 1));
    assert!(read_all(&mut *connection, &ids).unwrap_err().to_string().contains("changed during the run"));
}
