//! The OpenAPI document against the real routes and answers, in both directions.

use std::collections::BTreeSet;

use rowproof_testkit::{Engine, wait_until};
use serde_json::Value;

use super::Served;
use super::wire::{FORMATS, ROUTES, ask, filled};
use crate::fixtures::{database, drifted};

struct Contract<'a> {
    served: &'a Served,
    document: Value,
    /// Each `Schema.field` that an answer has had.
    seen: BTreeSet<String>,
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

impl Contract<'_> {
    fn operation(&self, route: &str) -> Value {
        let (method, path) = route.split_once(' ').unwrap();
        self.document["paths"][path][method.to_lowercase()].clone()
    }

    /// Asks, holds the answer to what is documented for its status, and gives that status.
    fn check(&mut self, route: &str, run: &str, query: &str) -> u16 {
        let reply = ask(self.served, &(filled(route, run) + query), &[]);
        let responses = &self.operation(route)["responses"];
        let documented = responses.get(reply.status.to_string()).unwrap_or(&responses["default"]);
        let given = reply.header("content-type");
        match entries(&documented["content"]).find(|(name, _)| given.starts_with(name.as_str())) {
            Some((_, content)) if content["schema"]["$ref"].is_string() => {
                self.hold(&reply.json(), &content["schema"], "")
            }
            Some(_) => {}
            None => assert!(reply.body.is_empty() && documented["content"].is_null(), "{route}: {reply:?}"),
        }
        reply.status
    }

    fn hold(&mut self, value: &Value, schema: &Value, owner: &str) {
        if let Some(pointer) = schema["$ref"].as_str() {
            let schema = self.document.pointer(&pointer[1..]).expect(pointer).clone();
            return self.hold(value, &schema, pointer.rsplit('/').next().unwrap());
        }
        if let Some(choices) = schema["oneOf"].as_array() {
            let choice = choices.iter().find(|choice| (choice["type"] == "null") == value.is_null());
            return self.hold(value, choice.unwrap(), owner);
        }
        // A value that may be null has a list of two types.
        let choice =
            |types: &Vec<Value>| types.iter().find(|name| (*name == "null") == value.is_null()).cloned();
        let kind = schema["type"].as_array().and_then(choice).unwrap_or(schema["type"].clone());
        match (kind.as_str().unwrap(), value) {
            ("object", Value::Object(_)) => self.hold_fields(value, schema, owner),
            ("array", Value::Array(items)) => {
                items.iter().for_each(|item| self.hold(item, &schema["items"], owner))
            }
            ("string", Value::String(text)) => {
                assert!(
                    schema["enum"].as_array().is_none_or(|words| words.contains(value)),
                    "{owner}: {text}"
                );
                assert!(schema["format"] != "date-time" || text.parse::<jiff::Timestamp>().is_ok(), "{text}");
            }
            ("integer", _) if value.is_u64() => {}
            ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) | ("null", Value::Null) => {}
            _ => panic!("in {owner}, {value} is not {schema}"),
        }
    }

    fn hold_fields(&mut self, value: &Value, schema: &Value, owner: &str) {
        for name in schema["required"].as_array().into_iter().flatten() {
            assert!(value.get(name.as_str().unwrap()).is_some(), "{owner} lacks {name}");
        }
        for (name, field) in entries(value) {
            match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                None => panic!("{owner}.{name} is not documented"),
                Some(any) if *any == true || any.as_object().is_some_and(|it| it.is_empty()) => {}
                Some(schema) => self.hold(field, schema, owner),
            }
            self.seen.insert(format!("{owner}.{name}"));
        }
    }

    fn check_run(&mut self, run: &str) {
        for route in ["GET /api/v1/runs/{run}", "GET /api/v1/runs/{run}/tables/{table}/differences"] {
            assert_eq!(self.check(route, run, ""), 200);
        }
    }

    fn unseen(&self) -> Vec<String> {
        let schemas = entries(&self.document["components"]["schemas"]);
        let fields = schemas.flat_map(|(owner, schema)| {
            entries(&schema["properties"]).map(move |(name, _)| format!("{owner}.{name}"))
        });
        fields.filter(|field| !self.seen.contains(field)).collect()
    }
}

#[test]
fn the_document_and_the_server_agree() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 5), Served::new());
    served.write_job("shop", &source, &target, "[[table]]\nname = 't'\ntrim = 'filler'");
    served.write_job("live", &source, &target, "[defaults]\nlive = true\nretry_delay = '1ms'");
    served.write_job("slow", &source, &target, "[defaults]\nlive = true\nretry_delay = '1h'");
    let counted = "CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES";
    let [used, behind] = ["(9)", "(1)"].map(|row| database(Engine::Sqlite, &format!("{counted} {row}")));
    served.write_job("shape", &used, &behind, "[defaults]\nmode = 'structure'");
    let named = "CREATE TABLE t (id integer PRIMARY KEY, name text); INSERT INTO t VALUES";
    let [bare, padded] =
        ["(1, 'a')", "(1, 'a ')"].map(|row| database(Engine::Sqlite, &format!("{named} {row}")));
    let bare_copy = database(Engine::Sqlite, &format!("{named} (1, 'a')"));
    served.write_job("padded", &bare, &padded, "");
    served.write_job("mend", &source, &target, "action = 'repair'");
    served.write_job("watch", &bare, &bare_copy, "action = 'watch'");
    served.start(&[]);
    let document = served.json("/api/v1/openapi.json");
    let documented: BTreeSet<_> = entries(&document["paths"])
        .flat_map(|(path, methods)| {
            entries(methods).map(move |(method, _)| format!("{} {path}", method.to_uppercase()))
        })
        .collect();
    assert_eq!(documented, ROUTES.map(String::from).into());

    let mut contract = Contract { served: &served, document, seen: BTreeSet::new() };
    contract.check_run(&served.run_now("live"));
    contract.check_run(&served.run_now("mend"));
    contract.check_run(&served.run_now("shape"));
    contract.check_run(&served.run_now("padded"));
    let watch = served.watch_in("watch", 0, "identical")["run"].as_str().unwrap().to_owned();
    contract.check_run(&watch);
    assert_eq!(contract.check("POST /api/v1/runs/{run}/prove", &watch, ""), 202);
    wait_until("it is proven", || served.runs("watch")[0]["verdict"] == "identical");
    served.rowproof.between("repair", &bare, &padded, &["--apply"]).assert_exit(0);
    contract.check_run(served.runs("watch")[0]["id"].as_str().unwrap());
    let run = served.run_now("shop");
    contract.check_run(&run);
    let (_, page) = served.request("GET", &format!("/runs/{run}"));
    assert!(
        ["no common cause", "Audit record", "--trim filler"].iter().all(|words| page.contains(words)),
        "{page}"
    );
    for format in FORMATS {
        assert_eq!(contract.check("GET /api/v1/runs/{run}/report", &run, &format!("?format={format}")), 200);
    }
    for route in ROUTES {
        // The run that is to be cancelled may have ended, and only a watch can prove.
        let status = contract.check(route, &run, "");
        assert!(
            status < 300 || (status == 409 && (route.ends_with("cancel") || route.ends_with("prove"))),
            "{route}: {status}"
        );
        let (other, allowed) = if route.starts_with("GET") { ("POST", "GET,HEAD") } else { ("GET", "POST") };
        let reply = ask(&served, &format!("{other} {}", filled(route.split_once(' ').unwrap().1, &run)), &[]);
        assert_eq!((reply.status, reply.header("allow")), (405, allowed), "{route}");
    }
    assert_eq!(contract.check("GET /api/v1/runs/{run}", "none", ""), 404);

    served.order("slow", "run");
    let shown = |run: &Value| served.json(&format!("/api/v1/runs/{}", run["id"].as_str().unwrap()));
    wait_until("it shows progress", || {
        served.runs("slow").iter().any(|run| shown(run)["progress"].is_object())
    });
    contract.check_run(served.runs("slow")[0]["id"].as_str().unwrap());
    assert_eq!(contract.unseen(), [""; 0]);
}
