//! One table, as a careful migration would write it for each engine.

use super::*;

const TABLES: &str = "
CREATE TABLE p (id int NOT NULL PRIMARY KEY);
CREATE TABLE bare (id int, p int, qty int, st varchar(9), ok boolean, price decimal(7, 2), at TIMESTAMP_3, raw BYTES);
CREATE TABLE t (
    id int NOT NULL PRIMARY KEY, p int, qty int NOT NULL DEFAULT -1, st varchar(9) DEFAULT 'a''BACKSLASH;',
    ok boolean DEFAULT false, price decimal(7, 2) DEFAULT 0, at TIMESTAMP_3 DEFAULT NOW, raw BYTES DEFAULT HEX,
    FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE, UNIQUE (st, qty),
    CHECK (st IN ('b', 'a') OR st IS NULL), CHECK (qty NOT BETWEEN -9 AND -2 AND price * qty <= 100.50),
    CHECK (NOT ok OR coalesce(price, 0) > 0), CHECK (at >= '2020-01-01'), CHECK (lower(st) NOT LIKE 'x%' AND JOINED <> 'é'),
    CHECK (CASE WHEN qty > 1 THEN price ELSE 1 END <> 0));
CREATE INDEX i ON t (qty, price)";

fn tables(engine: Engine) -> Scratch {
    let words = ["TIMESTAMP_3", "NOW", "BYTES", "HEX", "BACKSLASH", "JOINED"];
    let own = match engine {
        Engine::Postgres => ["timestamp(3)", "now()", "bytea", r"'\x41'", r"\", "st || '-'"],
        Engine::MariaDb => ["datetime(3)", "now(3)", "varbinary(9)", "x'41'", r"\\", "concat(st, '-')"],
        Engine::Sqlite => ["datetime(3)", "CURRENT_TIMESTAMP", "blob", "x'41'", r"\", "st || '-'"],
    };
    scratch(engine, &words.iter().zip(own).fold(TABLES.to_owned(), |sql, (word, own)| sql.replace(word, own)))
}

/// Without what depends on the engine's types.
fn meaning(structure: &Structure, name: &str) -> Vec<String> {
    let mut all = facts(structure, name);
    all.retain(|fact| ![" holds ", " ignores ", " implied"].iter().any(|word| fact.contains(word)));
    all
}

#[test]
fn a_faithful_copy_reads_the_same_and_another_engines_words_mend_it() {
    let [postgres, mysql, sqlite] = [Engine::Postgres, Engine::MariaDb, Engine::Sqlite].map(tables);
    if mysql.endpoint().version().starts_with("MySQL 5.") {
        return;
    }
    let all = [&postgres, &mysql, &sqlite].map(|scratch| structure(&scratch.url()));
    let wanted = meaning(&all[0], "t");
    assert!(wanted.iter().all(|fact| !fact.contains('~')), "{wanted:#?}");
    all.iter().for_each(|each| assert_eq!(meaning(each, "t"), wanted, "{}", each.dialect));

    for (scratch, target, source) in [(&postgres, &all[0], &all[1]), (&mysql, &all[1], &all[2])] {
        apply(scratch, &lacking(table(source, "t"), table(target, "bare"), false));
        assert_eq!(meaning(&structure(&scratch.url()), "bare"), wanted, "{}", target.dialect);
    }
}
