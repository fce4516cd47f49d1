//! A check by an outside tool: after pgloader has migrated a database, rowproof reports what it lost and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use rowproof_testkit::{Engine, Flavor, Scratch, programs};

use crate::cli::{Rowproof, bare_name};

/// Some of what pgloader 3.6 loses, so that a comparison which finds nothing cannot pass.
const KNOWN_LOSSES: [&str; 4] = ["integers 3 flag", "fractions 3 f", "texts 3 v", "polygons 1 missing"];

#[test]
fn what_pgloader_lost_is_reported_and_nothing_else() {
    // pgloader cannot log in to MySQL 9.
    let source = Scratch::of(Flavor::MariaDb);
    let target = Scratch::new(Engine::Postgres);
    source.execute(include_str!("pgloader.sql"));
    // pgloader stores a DATETIME as an instant in the database's zone.
    target.execute(&format!("ALTER DATABASE {} SET timezone = 'UTC'", target.name()));
    let pgloader = programs::find(&["pgloader"]).expect("`cargo xtask test` installs pgloader");
    let logs = tempfile::tempdir().unwrap();
    let output =
        Command::new(pgloader).arg("--root-dir").arg(logs.path()).args([source.url(), target.url()]).output();
    let log = String::from_utf8_lossy(&output.unwrap().stdout).into_owned();
    assert!(log.contains("Total import time"), "{log}");

    let lost = losses(&source, &target);
    assert!(KNOWN_LOSSES.iter().all(|known| lost.contains(*known)), "{lost:#?}");
    for method in ["--method=stream", "--method=digest"] {
        let outcome = Rowproof::new().compare(&source, &target, &[&format!("*={}.*", source.name()), method]);
        let mut reported = BTreeSet::new();
        for record in outcome.assert_exit(1).records("difference") {
            let (table, id) =
                (bare_name(record["table"].as_str().unwrap()), record["key"]["id"].as_str().unwrap());
            let what: Vec<&str> = match record["kind"].as_str().unwrap() {
                "changed" => {
                    record["columns"].as_array().unwrap().iter().flat_map(|name| name.as_str()).collect()
                }
                kind => vec![kind],
            };
            reported.extend(what.into_iter().map(|what| format!("{table} {id} {what}")));
        }
        assert_eq!(reported, lost);
    }

    // pgloader makes a schema of its own, in which a bare name is not looked for.
    let table = lost.first().unwrap().split(' ').next().unwrap();
    let selector = format!("name it as `{table}={}.{table}`", source.name());
    Rowproof::new().compare(&source, &target, &[table]).assert_exit(2).assert_mentions(&[&selector]);
}

/// `TABLE ID COLUMN` or `TABLE ID missing`, from what the engines' own clients print.
fn losses(source: &Scratch, target: &Scratch) -> BTreeSet<String> {
    let catalog = "SELECT table_name, column_name, data_type FROM information_schema.columns \
                   WHERE table_schema = DATABASE() AND column_name <> 'id'";
    let mut tables: BTreeMap<String, Vec<(String, String)>> = BTreeMap::new();
    for line in source.select(catalog) {
        let [table, column, kind] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        tables.entry(table.into()).or_default().push((column.into(), kind.into()));
    }
    let mut lost = BTreeSet::new();
    for (table, columns) in tables {
        let rows = |database: &Scratch, setting: &str| -> BTreeMap<String, Vec<String>> {
            let output = |(column, kind): &(String, String)| {
                let spelled = spelling(database.engine(), kind).replace('@', column);
                format!(", CASE WHEN {column} IS NULL THEN 'NULL' ELSE {spelled} END")
            };
            let outputs = String::from_iter(columns.iter().map(output));
            let lines =
                database.select(&format!("{setting} SELECT id{outputs} FROM {}.{table}", source.name()));
            let fields = |line: &String| line.split('|').map(str::to_owned).collect::<Vec<_>>();
            lines.iter().map(fields).map(|fields| (fields[0].clone(), fields[1..].to_vec())).collect()
        };
        let copies = rows(target, "");
        for (id, values) in rows(source, "SET time_zone = '+00:00';") {
            let Some(copy) = copies.get(&id) else {
                lost.insert(format!("{table} {id} missing"));
                continue;
            };
            for ((column, kind), (value, copied)) in columns.iter().zip(values.iter().zip(copy)) {
                let is_same_float = ["float", "double"].contains(&kind.as_str())
                    && value.parse::<f64>().is_ok_and(|float| copied.parse() == Ok(float));
                if value != copied && !is_same_float {
                    lost.insert(format!("{table} {id} {column}"));
                }
            }
        }
    }
    lost
}

/// SQL that prints column `@`, of the MariaDB type `kind` or of what pgloader makes of it, alike in both engines.
fn spelling(engine: Engine, kind: &str) -> &'static str {
    let (mariadb, postgres) = match kind {
        "tinyint" => ("@ + 0", "@::int::text"),
        "smallint" | "mediumint" | "int" | "bigint" | "year" | "decimal" | "double" => ("@ + 0", "@::text"),
        "float" => ("CAST(@ AS DOUBLE)", "@::real::float8::text"),
        "bit" => (
            "TRIM(LEADING '0' FROM BIN(@))",
            "ltrim(replace(replace(@::text, 'true', '1'), 'false', '0'), '0')",
        ),
        "date" => ("@", "@::text"),
        "time" => ("TIME_TO_SEC(CAST(@ AS TIME(6)))", "extract(epoch FROM @)::numeric(20,6)::text"),
        "datetime" | "timestamp" => {
            ("DATE_FORMAT(@, '%Y-%m-%d %T.%f')", "to_char(@ AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')")
        }
        "set" => ("LOWER(HEX(@))", "encode(textsend(array_to_string(@, ',', '(null)')), 'hex')"),
        "point" | "linestring" | "polygon" | "geometry" => (
            r"REGEXP_REPLACE(ST_AsText(@), '^[A-Z]+|[()]', '')",
            r"translate(replace(@::text, '),(', ';'), ',;()[]', ' ,')",
        ),
        _ if kind.ends_with("binary") || kind.ends_with("blob") => ("LOWER(HEX(@))", "encode(@, 'hex')"),
        _ => ("LOWER(HEX(CONVERT(@ USING utf8mb4)))", "encode(textsend(@::text), 'hex')"),
    };
    if engine == Engine::MariaDb { mariadb } else { postgres }
}
