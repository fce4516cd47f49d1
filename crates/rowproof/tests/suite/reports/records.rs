//! docs/records.schema.json has every field that the program writes, and no other.

use std::collections::BTreeSet;
use std::fs;

use rowproof_testkit::Engine::{Postgres, Sqlite};
use serde_json::Value;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{DRIFT, database, numbered};
use crate::watching::Watcher;

struct Schema {
    root: Value,
    /// The fields that have been met, each by its JSON pointer in `root`.
    met: BTreeSet<String>,
}

impl Schema {
    fn read() -> Schema {
        let text = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/records.schema.json"));
        Schema { root: serde_json::from_str(&text.unwrap()).unwrap(), met: BTreeSet::new() }
    }

    #[track_caller]
    fn check(&mut self, outcome: &Outcome) {
        assert!(!outcome.stdout.is_empty(), "{}", outcome.transcript());
        for record in serde_json::Deserializer::from_str(&outcome.stdout).into_iter::<Value>() {
            let record = record.unwrap();
            let pointer = format!("/$defs/{}", record["type"].as_str().unwrap_or("document"));
            assert!(
                self.root["oneOf"].as_array().unwrap().iter().any(|it| it["$ref"] == format!("#{pointer}"))
            );
            let met = self.fields(&pointer, &record).unwrap_or_else(|fault| panic!("{fault}\n{record}"));
            self.met.extend(met);
        }
    }

    /// The fields of `value`, if it fits the schema at `pointer`. Unlike a validator, it refuses one that is not listed.
    fn fields(&self, pointer: &str, value: &Value) -> Result<Vec<String>, String> {
        let schema = self.root.pointer(pointer).ok_or(format!("{pointer} is not documented"))?;
        let list = |keyword: &str| {
            schema[keyword].as_array().cloned().unwrap_or_else(|| vec![schema[keyword].clone()])
        };
        if let Some(other) = schema["$ref"].as_str() {
            return self.fields(&other[1..], value);
        }
        if let Some(choices) = schema["anyOf"].as_array() {
            let tries = (0..choices.len()).map(|at| self.fields(&format!("{pointer}/anyOf/{at}"), value));
            return tries.reduce(|first, next| first.or_else(|fault| next.or(Err(fault)))).unwrap();
        }
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_u64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let is_listed = |keyword: &str| schema.get(keyword).is_some() && list(keyword).contains(value);
        let has_all = list("required").iter().filter_map(Value::as_str).all(|name| value.get(name).is_some());
        if !(list("type").contains(&kind.into()) || is_listed("enum") || is_listed("const")) || !has_all {
            return Err(format!("{value} does not fit {pointer}"));
        }
        let mut met = Vec::new();
        for item in value.as_array().into_iter().flatten() {
            met.extend(self.fields(&format!("{pointer}/items"), item)?);
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            let field = match schema.get("additionalProperties") {
                Some(_) => format!("{pointer}/additionalProperties"),
                None => format!("{pointer}/properties/{name}"),
            };
            met.extend(self.fields(&field, member)?);
            met.push(field);
        }
        Ok(met)
    }

    /// The fields at or under `pointer` that no record has had.
    fn unmet(&self, pointer: &str) -> Vec<String> {
        let members = self.root.pointer(pointer).unwrap().as_object().into_iter().flat_map(|it| it.keys());
        let under = members.flat_map(|name| self.unmet(&format!("{pointer}/{name}")));
        let is_field = pointer.rsplit('/').nth(1) == Some("properties");
        under.chain((is_field && !self.met.contains(pointer)).then(|| pointer.to_owned())).collect()
    }
}

#[test]
fn the_schema_has_exactly_the_fields_that_are_written() {
    let (mut schema, rowproof) = (Schema::read(), Rowproof::new());
    let tables = numbered(20)
        + "CREATE TABLE u (id integer PRIMARY KEY, n numeric(9, 4)); CREATE TABLE bare (n integer);";
    let source = database(
        Postgres,
        &format!(
            "{tables} INSERT INTO u VALUES (1, 1.2345); ALTER TABLE u ALTER n SET DEFAULT 1; CREATE VIEW v AS SELECT 1 AS n"
        ),
    );
    let drift = "UPDATE t SET filler = filler || ' ' WHERE id > 9; CREATE TABLE spare (id integer)";
    let target = database(Postgres, &format!("{}{DRIFT}{drift}", tables.replace("9, 4", "9, 2")));
    let (source_url, target_url) = (source.url(), target.url());
    let run = |line: &str| {
        let words = shlex::split(&line.replace("BOTH", &format!("'{source_url}' '{target_url}'"))).unwrap();
        rowproof.run(&Vec::from_iter(words.iter().map(String::as_str)))
    };
    let job = rowproof.home().join("job.toml");
    fs::write(
        &job,
        format!("source = '{source_url}'\ntarget = '{target_url}'\n[[table]]\nname = 't'\ntrim = 'filler'"),
    )
    .unwrap();
    schema.check(&run("compare BOTH --structure --exclude-table spare --format json"));
    let first = run("show --kind missing --format jsonl");
    schema.check(&first);
    let id = first.records("run")[0]["id"].as_str().unwrap().to_owned();
    for line in [
        &format!("compare --from {id}"),
        "compare BOTH t --retry-delay 1ms --retry-max 1 --fence-query 'SELECT now()'",
        &format!("run '{}'", job.display()),
        "compare BOTH t nothing --where nonsense",
        "plan BOTH --watch --exclude-table spare",
        "repair BOTH t u",
        "repair BOTH t --where nonsense --keep-going",
        "compare BOTH t",
        "repair BOTH t --apply",
        "history",
    ] {
        schema.check(&run(&format!("{line} --format jsonl")));
    }

    // SQLite has no log, so this watch needs none of the shared server's slots.
    let (source, target) = (database(Sqlite, &numbered(9)), database(Sqlite, &(numbered(9) + DRIFT)));
    let flags = ["--retry-delay=1ms", "--retry-max=1", "--sweep-every=100ms"];
    let mut watcher =
        Watcher::start(rowproof.command(&[&["watch", &source.url(), &target.url()], &flags[..]].concat()));
    schema.check(&run("prove --format jsonl"));
    watcher.wait_for("difference", |_| true);
    target.execute("DELETE FROM t WHERE id = -1");
    watcher.wait_for("resolved", |_| true);
    [&source, &target].into_iter().for_each(|side| side.execute("ALTER TABLE t ADD added integer"));
    watcher.wait_for("gap", |_| true);
    schema.check(&watcher.stop());
    assert_eq!(schema.unmet(""), [""; 0], "no record had these");
}
