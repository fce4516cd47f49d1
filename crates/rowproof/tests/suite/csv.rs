//! CSV files against tables and against each other.

use rowproof_testkit::Engine::{MariaDb, Postgres};
use rowproof_testkit::Scratch;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

const TABLE: &str = "CREATE TABLE t (id integer PRIMARY KEY, name text, price decimal(10,3), day date);";
const ROWS: &str = "INSERT INTO t VALUES (1, 'Müller', 1234.5, '2024-02-01'), (2, NULL, NULL, '2024-02-13');";
const CLEAN: &str = "id,name,price,day\n1,Müller,1234.5,2024-02-01\n2,,,2024-02-13\n";
const VARIANTS: [&[u8]; 6] = [
    CLEAN.as_bytes(),
    "sep=;\r\nOrders;;;\r\n\r\n ID ;Name;Price;Day;\r\n1;Müller;1.234,50;01.02.2024;\r\n;;;;\r\n2;;;13.02.2024;\r\n"
        .as_bytes(),
    "\u{feff}id|name|price|day\r1|Müller|1,234.50|2/1/2024\r2|||2/13/2024".as_bytes(),
    "1\tMüller\t1234.500\t2024-02-01\n2\t\\N\t\\N\t2024-02-13\n".as_bytes(),
    "id, name, price, day\n1, \"Müller\", 1234.5, 1 Feb 2024\n2, , , 13 Feb 2024\n".as_bytes(),
    "id, name, price, day\n1,\"Müller\", 1234.5, 2024-02-01\n2, , , 2024-02-13\n".as_bytes(),
];

fn run(verb: &str, file: &[u8], target: &str, arguments: &[&str]) -> Outcome {
    let rowproof = Rowproof::new();
    let path = rowproof.home().join("t.csv");
    std::fs::write(&path, file).unwrap();
    rowproof.run(&[&[verb, path.to_str().unwrap(), target], arguments].concat())
}

#[test]
fn variants_equal_the_table_and_the_clean_file() {
    let (table, folder) = (database(Postgres, &[TABLE, ROWS].concat()), Rowproof::new());
    let clean = folder.home().join("clean.csv");
    std::fs::write(&clean, CLEAN).unwrap();
    for file in VARIANTS {
        run("compare", file, &table.url(), &[]).assert_exit(0);
    }
    for file in &VARIANTS[..3] {
        run("compare", file, clean.to_str().unwrap(), &["--key", "id"]).assert_exit(0);
    }
}

#[test]
fn doubts_and_faults_name_their_line_and_remedy() {
    let table = database(Postgres, TABLE);
    for (row, words) in [
        ("1,a,1,01/02/2024", "dates=dmy"),
        ("1,a,\"1,234\",", "decimal=comma"),
        ("1,NULL,1,2024-02-13", "null=NULL"),
        ("1,n/a,1,2024-02-13", "null=n/a"),
        ("1,a,n/a,", "null=n/a"),
        ("1,a,1,#N/A", "null=#N/A"),
        ("-----,-,-,-", "header=1"),
        ("1,a,1,13/02/1999\n2,a,1,02/13/1999", "line 3"),
        ("1,\"a\nb\",1,\n2,a", "line 4"),
        ("1,\"a,1,", "never closed"),
    ] {
        let file = format!("id,name,price,day\n{row}\n");
        run("compare", file.as_bytes(), &table.url(), &[]).assert_exit(2).assert_mentions(&[words]);
    }
}

#[test]
fn an_empty_file_is_an_empty_table_only_when_that_is_said() {
    let table = database(Postgres, TABLE);
    run("compare", b"", &table.url(), &[]).assert_exit(2).assert_mentions(&["header=none"]);
    run("compare", b"", &table.url(), &["--csv", "header=none"]).assert_exit(0);
}

#[test]
fn negatives_may_be_written_as_accountants_do() {
    let table = database(Postgres, &[TABLE, "INSERT INTO t (id, price) VALUES (-1, -2.5)"].concat());
    run("compare", b"id,name,price,day\n1-,,(2.50),\n", &table.url(), &[]).assert_exit(0);
    compare_files(b"id,n\n1,2.5-\n", b"id,n\n1,-2.5\n", &[]).assert_exit(0);
}

#[test]
fn hashing_two_files_finds_what_sorting_them_does() {
    let row = |id: u32| format!("{id},name {},{}.5,2024-02-13\n", id % 9, id % 100);
    let source = format!("id,name,price,day\n{}{}", String::from_iter((0..5000).map(row)), row(7));
    let target = format!("id,name,price,day\n{}{}", String::from_iter((1..5001).rev().map(row)), row(8));
    let folder = Rowproof::new();
    let path = folder.home().join("target.csv");
    std::fs::write(&path, target.replace("\n44,name 8,", "\n44,name 9,")).unwrap();
    for (key, count) in [(&["--key", "id"][..], 5), (&[], 6)] {
        let [hashed, sorted] = ["digest", "stream"].map(|method| {
            let arguments = [key, &["--method", method, "--format", "jsonl"]].concat();
            let outcome = run("compare", source.as_bytes(), path.to_str().unwrap(), &arguments);
            outcome.assert_exit(1);
            assert!(outcome.stdout.contains(&format!(r#""method":"{method}""#)), "{}", outcome.stdout);
            let differences = outcome.stdout.lines().filter(|line| line.contains(r#""type":"difference""#));
            Vec::from_iter(differences.map(|line| line.split(r#","checked""#).next().unwrap().to_owned()))
        });
        assert_eq!((&hashed, hashed.len()), (&sorted, count));
    }
}

fn export(table: &Scratch, arguments: &[&str]) -> Vec<u8> {
    table.endpoint().client(table.name()).args(arguments).output().unwrap().stdout
}

#[test]
fn exports_of_the_real_clients_equal_their_tables() {
    let table = database(
        Postgres,
        &[TABLE, ROWS, r#"INSERT INTO t VALUES (3, E'"a\\b\n\t', 0, NULL), (4, '', 0, NULL)"#].concat(),
    );
    for sql in ["COPY t TO STDOUT", "COPY t TO STDOUT CSV", "COPY t TO STDOUT CSV HEADER"] {
        run("compare", &export(&table, &["-c", sql]), &table.url(), &[]).assert_exit(0);
    }
    table.execute("DELETE FROM t WHERE id > 2");
    for form in ["--csv", "-F|"] {
        let file = export(&table, &["-Ptuples_only=off", form, "-c", "TABLE t"]);
        run("compare", &file, &table.url(), &[]).assert_exit(0);
    }
    let table = database(
        MariaDb,
        &[TABLE, ROWS, r"INSERT INTO t VALUES (3, 'a\\b\n\t', 0, NULL), (4, '', 0, NULL)"].concat(),
    );
    let file = export(&table, &["--skip-raw", "--column-names", "-e", "SELECT * FROM t"]);
    run("compare", &file, &table.url(), &["--csv", "null=NULL"]).assert_exit(0);
}

#[test]
fn a_file_repairs_and_creates_a_table() {
    let table =
        database(Postgres, &[TABLE, "INSERT INTO t VALUES (1, 'x', 0, NULL), (9, 'y', 0, NULL)"].concat());
    run("repair", VARIANTS[1], &table.url(), &["--apply"]).assert_exit(0);
    run("compare", CLEAN.as_bytes(), &table.url(), &[]).assert_exit(0);
    table.execute("DROP TABLE t");
    run("refresh", CLEAN.as_bytes(), &table.url(), &["--apply", "--create", "--csv", "types=inferred"])
        .assert_exit(0);
    assert_eq!(table.select("SELECT price + id, day + 1 FROM t WHERE id = 1"), ["1235.5|2024-02-02"]);
}

#[test]
fn a_doubt_beyond_the_sampled_rows_stops_the_run_too() {
    let table = database(Postgres, TABLE);
    let sound = String::from_iter((1..=3000).map(|id| format!("{id},name,1.25,2024-02-13\n")));
    for (row, words) in [("0,NULL,1,2024-02-13", "null=NULL"), ("0,a,\"1,5\",2024-02-13", "decimal")] {
        let file = format!("id,name,price,day\n{sound}{row}\n");
        run("refresh", file.as_bytes(), &table.url(), &["--apply"])
            .assert_exit(2)
            .assert_mentions(&["line 3002", words]);
        assert_eq!(table.select("SELECT count(*) FROM t"), ["0"]);
    }
}

#[test]
fn what_only_looks_like_a_difference_is_explained() {
    let table = database(Postgres, &[TABLE, ROWS].concat());
    for (file, words) in [
        (format!("{CLEAN}Total,,1234.5,\n"), "units or totals"),
        (CLEAN.replace("2024-02-01", "45323"), "serial dates"),
        (CLEAN.replace("Müller", "Müller "), "spaces around `name`"),
        (CLEAN.replace("13\n", "1"), "cut off"),
    ] {
        run("compare", file.as_bytes(), &table.url(), &[]).assert_exit(1).assert_mentions(&[words]);
    }
}

#[test]
fn every_stream_of_a_compressed_file_is_read_and_a_cut_one_is_an_error() {
    let table = database(Postgres, &[TABLE, ROWS].concat());
    // Each holds `CLEAN` in two streams, the second of which is its last row.
    let files: [&[u8]; 4] = [
        include_bytes!("csv/two-streams.csv.gz"),
        include_bytes!("csv/two-streams.csv.bz2"),
        include_bytes!("csv/two-streams.csv.xz"),
        include_bytes!("csv/two-streams.csv.zst"),
    ];
    for file in files {
        run("compare", file, &table.url(), &[]).assert_exit(0);
        for kept in [file.len() - 1, file.len() - 20, 12] {
            run("compare", &file[..kept], &table.url(), &[]).assert_exit(2).assert_mentions(&["cut off"]);
        }
    }
}

fn compare_files(source: &[u8], target: &[u8], arguments: &[&str]) -> Outcome {
    let folder = Rowproof::new();
    let path = folder.home().join("target.csv");
    std::fs::write(&path, target).unwrap();
    run("compare", source, path.to_str().unwrap(), arguments)
}

#[test]
fn a_binary_file_is_named_and_never_read_as_text() {
    for (file, words) in [
        (&b"PK\x03\x04\x14\0\0\0"[..], "zip"),
        (b"7z\xbc\xaf\x27\x1c\0\x04", "7z"),
        (b"%PDF-1.4\n", "pdf"),
        (b"Obj\x01\x04\0", "Avro"),
        (b"\x01\x02\0\x03", "binary"),
    ] {
        compare_files(file, file, &[]).assert_exit(2).assert_mentions(&[words]);
    }
    compare_files(b"BMI,id\n1,2\n", b"BMI,id\n1,2\n", &[]).assert_exit(0);
}

#[test]
fn text_is_utf_8_unless_a_mark_or_a_setting_says_otherwise() {
    let table = database(Postgres, &[TABLE, "INSERT INTO t (id, name) VALUES (1, '£')"].concat());
    let latin = b"id,name,price,day\n1,\xa3,,\n";
    run("repair", latin, &table.url(), &["--apply"]).assert_exit(2).assert_mentions(&["line 2", "encoding="]);
    run("compare", latin, &table.url(), &["--csv", "encoding=windows-1252"]).assert_exit(0);
    let wide = Vec::from_iter("\u{feff}id,name,price,day\n1,£,,\n".encode_utf16().flat_map(u16::to_le_bytes));
    run("compare", &wide, &table.url(), &[]).assert_exit(0);
    run("compare", &wide[2..], &table.url(), &[]).assert_exit(2).assert_mentions(&["encoding=utf-16le"]);
    run("compare", &wide[2..], &table.url(), &["--csv", "encoding=utf-16le"]).assert_exit(0);
    compare_files(b"a\xa3\n1\n", b"a\xa4\n1\n", &[]).assert_exit(2).assert_mentions(&["line 1", "encoding="]);
    compare_files(b"a\n\x82\n", b"a\n\x83\n", &["--csv", "encoding=shift_jis"]).assert_exit(2);
}

#[test]
fn only_what_is_bare_and_named_is_null() {
    let table = database(Postgres, &[TABLE, "INSERT INTO t (id) VALUES (1)"].concat());
    for (row, settings, exit) in [
        ("1,,#N/A,", &["null=#N/A", "null="][..], 0),
        ("1,,\"#N/A\",", &[], 1),
        ("1,,\"#N/A\",", &["null=#N/A", "null="], 1),
        ("1,,\"\",", &[], 1),
        ("1,\\N,\\N,\\N", &[], 0),
        ("1,\\N,\\N,\\N", &["null=none"], 1),
    ] {
        let file = format!("id,name,price,day\n{row}\n");
        let arguments = Vec::from_iter(settings.iter().flat_map(|&setting| ["--csv", setting]));
        run("compare", file.as_bytes(), &table.url(), &arguments).assert_exit(exit);
    }
    let (word, empty) = (b"id,n\n1,5\n2,n/a\n", b"id,n\n1,5\n2,\n");
    compare_files(word, word, &[]).assert_exit(0);
    compare_files(word, empty, &[]).assert_exit(2).assert_mentions(&["null=n/a"]);
    compare_files(word, empty, &["--csv", "null=none"]).assert_exit(1);
}

#[test]
fn a_line_that_may_be_a_row_is_shown_or_refused() {
    let (lower, upper) = (b"alice,paris\nbob,rome\n", b"ALICE,paris\nbob,rome\n");
    compare_files(lower, upper, &[]).assert_exit(2).assert_mentions(&["header=none"]);
    compare_files(lower, upper, &["--csv", "header=none"]).assert_exit(1);
    compare_files(lower, lower, &[]).assert_exit(0).assert_mentions(&["its header (alice, paris)"]);
    let hidden = compare_files(lower, lower, &["--redact"]);
    assert!(!hidden.assert_exit(2).transcript().contains("alice"), "{}", hidden.transcript());
    compare_files(b"name,city\nbob,rome\n", b"NAME,CITY\nbob,rome\n", &["--key", "name"]).assert_exit(0);
    compare_files(b"id,city\n1,a\n2,b\n", b"ID,CITY\n1,a\n2,b\n", &["--redact"]).assert_exit(0);
}

#[test]
fn what_a_type_would_lose_is_a_difference() {
    let table = database(
        Postgres,
        "CREATE TABLE t (n bigint, f float8, at timestamp(0)); \
         INSERT INTO t VALUES (33123456789, 0.30000000000000004, '2024-02-01 10:00')",
    );
    for (row, exit) in [
        ("33123456789,0.30000000000000004,2024-02-01 10:00:00", 0),
        ("033123456789,0.30000000000000004,2024-02-01 10:00:00", 1),
        ("+33123456789,0.30000000000000004,2024-02-01 10:00:00", 1),
        ("33123456789,0.300000000000000049,2024-02-01 10:00:00", 1),
        ("33123456789,0.30000000000000004,2024-02-01 10:00:00.4", 1),
    ] {
        run("compare", format!("n,f,at\n{row}\n").as_bytes(), &table.url(), &[]).assert_exit(exit);
    }
    for settings in [&[][..], &["--csv", "types=inferred"]] {
        let (marked, plain) = (b"id,n\n1,\"1,000.5\"\n2,7\n3,02134\n", b"id,n\n1,1000.5\n2,7\n3,2134\n");
        compare_files(marked, plain, settings).assert_exit(1);
    }
}

#[test]
fn sqlcmd_s_dashes_padding_and_footer_are_not_rows() {
    let table = database(Postgres, &[TABLE, ROWS].concat());
    let narrow =
        "id,name,price,day\n--,----,-----,---\n1,Müller,1234.500,2024-02-01\n2,NULL,NULL,2024-02-13\n";
    let padded = "id ,name   ,price    ,day       \n---,-------,---------,----------\n  \
                  1,Müller , 1234.500,2024-02-01\n  2,NULL   ,     NULL,2024-02-13\n";
    for (rows, footer, exit) in [
        (narrow, "", 0),
        (narrow, "\n(2 rows affected)\n", 0),
        (padded, "\n(2 rows affected)\n", 0),
        (narrow, "\n(3 rows affected)\n", 2),
    ] {
        let file = [rows, footer].concat().replace('\n', "\r\n");
        run("compare", file.as_bytes(), &table.url(), &["--csv", "null=NULL"]).assert_exit(exit);
    }
    compare_files(b"id\n--\n1\n2\n\n(2 rows affected)\n", b"id\n1\n2\n", &[]).assert_exit(0);
}

#[test]
fn bits_and_bytes_are_read_as_mysql_exports_them_and_not_guessed_elsewhere() {
    let table = database(
        MariaDb,
        "CREATE TABLE t (id int(3) zerofill PRIMARY KEY, flag bit(1), bits bit(10), data blob); \
         INSERT INTO t VALUES (1, 0, 1000, 'cafe'), (2, 1, 49, '')",
    );
    // MySQL escapes a zero byte, and MariaDB does not.
    for file in [
        &b"001\t\0\t\x03\xe8\tcafe\n002\t\x01\t\x001\t\n"[..],
        b"002,\x01,\x001,\"\"\n001,\0,\x03\xe8,cafe\n",
    ] {
        run("compare", file, &table.url(), &["--csv", "bytes=raw", "--csv", "null=none"]).assert_exit(0);
    }
    for file in
        [&b"001\t\\0\t\x03\xe8\tcafe\n002\t\x01\t\\01\t\n"[..], b"001,\\0,\x03\xe8,cafe\n002,\x01,\\01,\n"]
    {
        run("compare", file, &table.url(), &[]).assert_exit(0);
    }
    let file = b"id,flag,bits,data\n1,0,1111101000,cafe\n2,1,0000110001,\"\"\n";
    run("compare", file, &table.url(), &[]).assert_exit(2).assert_mentions(&["bytes=hex"]);
    run("compare", file, &table.url(), &["--csv", "bytes=raw"]).assert_exit(0);
}

#[test]
fn quotes_between_tabs_are_dropped_only_where_the_writer_is_seen_to_quote() {
    let table = database(
        MariaDb,
        r#"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '"a"'), (2, 'b')"#,
    );
    let batch = export(&table, &["--skip-raw", "--column-names", "-e", "SELECT * FROM t"]);
    run("repair", &batch, &table.url(), &["--apply"]).assert_exit(2).assert_mentions(&["quote=none"]);
    run("compare", &batch, &table.url(), &["--csv", "quote=none"]).assert_exit(0);
    compare_files(&batch, b"id\tv\n1\ta\n2\tb\n", &[]).assert_exit(2);
    for file in ["id\tv\n1\t\"\"\"a\"\"\"\n2\t\"b\"\n", "\"id\"\t\"v\"\n1\t\"\"\"a\"\"\"\n2\tb\n"] {
        run("compare", file.as_bytes(), &table.url(), &[]).assert_exit(0);
    }
    let enclosed = b"1\t\"a\"\n2\t\\N\n3\t\\N\n";
    run("compare", enclosed, &table.url(), &[]).assert_exit(2).assert_mentions(&["quote=double"]);
    compare_files(b"id\tv\r\n1\t\"a, b\"\r\n", b"id,v\n1,\"a, b\"\n", &["--key", "id"]).assert_exit(0);
}

#[test]
fn a_first_line_with_a_uuid_is_a_row() {
    let table = database(
        Postgres,
        "CREATE TABLE t (id uuid PRIMARY KEY, name text); INSERT INTO t VALUES (md5('a')::uuid, 'Ann')",
    );
    run("compare", &export(&table, &["-c", "COPY t TO STDOUT"]), &table.url(), &[]).assert_exit(0);
}

#[test]
fn a_bit_that_is_off_in_the_first_line_does_not_make_a_file_binary() {
    for (engine, kind) in [(MariaDb, "bit(1)"), (Postgres, "boolean"), (Postgres, "bit(1)")] {
        let (off, on) = if kind == "boolean" { ("false", "true") } else { ("b'0'", "b'1'") };
        let sql = format!("CREATE TABLE t (id int, flag {kind}); INSERT INTO t VALUES (1, {off}), (2, {on})");
        let table = database(engine, &sql);
        for file in ["1\t\0\n2\t\x01\n", "1,\0\n2,\x01\n", "\"1\",\"\0\"\r\n\"2\",\"\x01\"\r\n"] {
            run("compare", file.as_bytes(), &table.url(), &[]).assert_exit(0);
        }
    }
}

/// Each field of text holds what would pass for rows, if a thread started to read inside it.
#[test]
fn a_large_file_is_read_in_pieces_whatever_its_quotes_hold() {
    let (folder, lines) = (Rowproof::new(), "7,seven\n".repeat(1000));
    let write = |name: &str, ids: std::ops::Range<i32>, changed: i32| {
        let row = |id| format!("{id},\"{lines}{}\"\n", id == changed);
        let path = folder.home().join(name);
        std::fs::write(&path, format!("id,text\n{}", String::from_iter(ids.map(row)))).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let (source, target) = (write("a.csv", 0..600, -1), write("b.csv", 1..601, 590));
    for method in ["stream", "digest"] {
        let options = ["--key", "id", "--partitions", "2", "--method", method, "--format", "jsonl"];
        let outcome = folder.run(&[&["compare", &source, &target], &options[..]].concat());
        outcome.assert_exit(1).assert_differences(&[
            r#"missing a ["0"]"#,
            r#"changed a ["590"]"#,
            r#"extra a ["600"]"#,
        ]);
    }
}
