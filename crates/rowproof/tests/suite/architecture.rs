//! The rules of ARCHITECTURE.md that the compiler does not keep.

use std::fs;
use std::path::{Path, PathBuf};

/// Each crate, and those of ours that it may depend on. Tests may also use `testkit`.
const LAYERS: [(&str, &[&str]); 11] = [
    ("model", &[]),
    ("engine", &["model"]),
    ("connectors", &["model"]),
    ("store", &["model"]),
    ("formats", &["model"]),
    ("app", &["model", "engine", "connectors", "store", "formats"]),
    ("compat", &["model", "engine", "connectors", "store", "formats", "app"]),
    ("server", &["model", "store", "formats"]),
    ("rowproof", &["model", "engine", "connectors", "store", "formats", "app", "compat", "server"]),
    ("testkit", &[]),
    ("bench", &["model", "store", "testkit"]),
];

/// The crates under `connectors` that engines share, and those of ours that each may depend on.
const SHARED_BY_CONNECTORS: [(&str, &[&str]); 9] = [
    ("arrow", &["model"]),
    ("objects", &["model"]),
    ("lakes", &["model", "arrow", "objects"]),
    ("net", &["model"]),
    ("sql", &["model"]),
    ("hashing", &["model"]),
    ("entry", &["model", "net"]),
    ("agent", &["model", "net", "sql", "hashing", "entry"]),
    ("conformance", &["model", "sql", "entry", "agent", "testkit"]),
];
/// Every other crate there, but the registry, is one engine's connector.
const OPEN_TO_A_CONNECTOR: &[&str] =
    &["model", "arrow", "objects", "lakes", "net", "sql", "hashing", "entry"];

fn crates() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn dependencies(name: &str, kind: &str) -> Vec<String> {
    let manifest: toml::Table =
        fs::read_to_string(crates().join(name).join("Cargo.toml")).unwrap().parse().unwrap();
    let targets =
        manifest.get("target").and_then(toml::Value::as_table).into_iter().flat_map(|all| all.values());
    let tables = targets.map(|target| target.get(kind)).chain([manifest.get(kind)]);
    tables.flatten().flat_map(|table| table.as_table().unwrap().keys().cloned()).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn crates_depend_in_one_direction() {
    assert_eq!(fs::read_dir(crates()).unwrap().count(), LAYERS.len(), "a crate has no place in LAYERS");
    for (name, allowed) in LAYERS.into_iter().filter(|(name, _)| *name != "connectors") {
        assert_depends_only_on(name, allowed, &["testkit"]);
    }
}

#[track_caller]
fn assert_depends_only_on(name: &str, allowed: &[&str], in_tests: &[&str]) {
    for (kind, also) in
        [("dependencies", &[][..]), ("build-dependencies", &[]), ("dev-dependencies", in_tests)]
    {
        for dependency in dependencies(name, kind).iter().filter(|name| name.starts_with("rowproof")) {
            let own = dependency.trim_start_matches("rowproof-");
            assert!(allowed.contains(&own) || also.contains(&own), "{name} must not depend on {dependency}");
        }
    }
}

#[test]
fn only_the_registry_knows_more_than_one_connector() {
    let folders = fs::read_dir(crates().join("connectors")).unwrap();
    let names = Vec::from_iter(folders.map(|folder| folder.unwrap().file_name().into_string().unwrap()));
    let all = Vec::from_iter(
        names.iter().map(String::as_str).filter(|name| *name != "conformance").chain(["model"]),
    );
    for name in &names {
        let shared = SHARED_BY_CONNECTORS.iter().find(|(shared, _)| shared == name);
        let allowed = shared.map_or(if name == "registry" { &all } else { OPEN_TO_A_CONNECTOR }, |it| it.1);
        // The agent's tests need a database to serve.
        let in_tests = ["testkit", "conformance", if name == "agent" { "sqlite" } else { "" }];
        assert_depends_only_on(&format!("connectors/{name}"), allowed, &in_tests);
    }
}

#[test]
fn the_conformance_suite_runs_each_of_its_checks() {
    let folder = crates().join("connectors/conformance/src");
    let all = String::from_iter(sources(&folder).iter().map(|path| fs::read_to_string(path).unwrap()));
    let checks = all.split("pub fn ").filter_map(|rest| {
        let (name, parameters) = rest.split_once('(')?;
        parameters.trim_start().starts_with("suite: Suite").then_some(name)
    });
    let listed = Vec::from_iter(checks.map(|name| (name, all.contains(&format!("::{name}\n")))));
    assert!(listed.len() > 10 && listed.iter().all(|(_, is_listed)| *is_listed), "{listed:?}");
}

#[test]
fn the_engine_names_no_database_and_writes_no_sql() {
    let names = [
        "postgres", "mysql", "mariadb", "sqlite", "odbc", "oracle", "db2", "altibase", "virtuoso", "parquet",
    ];
    let files = sources(&crates().join("engine/src"));
    assert!(files.len() > 50);
    for path in files.iter().chain([&crates().join("engine/Cargo.toml")]) {
        let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let lower = text.to_lowercase();
        let name = names.iter().find(|name| lower.contains(**name));
        let statement =
            ["\"SELECT ", "\"INSERT ", "\"UPDATE ", "\"DELETE "].iter().find(|sql| text.contains(**sql));
        assert_eq!(name.or(statement), None, "in {}", path.display());
    }
}

/// The first file under `folder`, other than a test, that has one of `words`, and that word.
fn first_mention(folder: &Path, words: &[&'static str]) -> Option<(PathBuf, &'static str)> {
    let is_test = |path: &PathBuf| path.strip_prefix(crates()).unwrap().to_string_lossy().contains("tests");
    sources(folder).into_iter().filter(|path| !is_test(path)).find_map(|path| {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).to_lowercase();
        Some((path, *words.iter().find(|word| text.contains(**word))?))
    })
}

#[test]
fn only_its_own_folder_and_the_front_door_know_another_product() {
    let products = ["hvr", "datacompj", "asntdiff"];
    for name in ["model", "engine", "connectors", "store", "formats", "app", "server"] {
        assert_eq!(first_mention(&crates().join(name), &products), None);
    }
    for product in products {
        let others: Vec<_> = products.into_iter().filter(|other| *other != product).collect();
        assert_eq!(first_mention(&crates().join("compat/src").join(product), &others), None);
    }
}

#[test]
fn the_library_needs_no_argument_parser_and_prints_nothing() {
    for name in ["app", "compat"] {
        let printing = ["println!", "stdout()", "stderr()", "clap"];
        assert_eq!(first_mention(&crates().join(name), &printing), None);
    }
    let mut tree = std::process::Command::new(env!("CARGO"));
    tree.args([
        "tree",
        "--offline",
        "--package=rowproof",
        "--no-default-features",
        "--edges=normal",
        "--prefix=none",
    ]);
    let tree = String::from_utf8(tree.current_dir(crates()).output().unwrap().stdout).unwrap();
    let has = |name: &str| tree.lines().any(|line| line.starts_with(&format!("{name} ")));
    assert!(has("rowproof-app") && !has("clap") && !has("tokio"), "{tree}");
}

#[test]
fn the_engines_modules_depend_in_one_direction() {
    // Each may use only those before it.
    let order = "rule options quoting placeholders context queue sort throttle union plan merge latest scan sequences structure locate lookup explain live run \
                 prior_run numbering shard self_test repair watch";
    let (order, root) = (Vec::from_iter(order.split(' ')), crates().join("engine/src"));
    for path in sources(&root) {
        let top = Path::new(path.strip_prefix(&root).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        if ["lib", "tests"].contains(&module) {
            continue;
        }
        let rank = order.iter().position(|name| *name == module).expect("a module has no place in the order");
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let later = order[rank + 1..].iter().find(|name| text.contains(&format!("crate::{name}")));
        assert_eq!(later, None, "is used by {}", path.display());
    }
}
