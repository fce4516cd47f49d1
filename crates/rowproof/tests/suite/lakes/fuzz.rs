//! Lakes in which one file of metadata or deletes has one seeded change.
//!
//! `fuzz::bytes` starts its test anew in each process, which would write all the lakes again. Its splices could also
//! make a path lead to another host, which none of these changes can.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use rowproof_testkit::fuzz;

use super::{compare, copy, written};
use crate::cli::Rowproof;

const TABLES: [&str; 8] = [
    "delta_partitions",
    "iceberg_partitions",
    "delta_vectors",
    "iceberg_sail_3",
    "delta_checkpoint",
    "iceberg_deletes",
    "delta_mapped_id",
    "iceberg_evolved",
];

/// All but the Parquet files of rows.
fn metadata(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_rows = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "parquet") && !folder.ends_with("_delta_log")
    };
    paths
        .filter(|path| !is_rows(path))
        .flat_map(|path| if path.is_dir() { metadata(&path) } else { vec![path] })
        .collect()
}

fn change(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    let number = (at..bytes.len()).find(|&at| at > 0 && bytes[at - 1] == b':' && bytes[at].is_ascii_digit());
    match (random.u8(..5), number) {
        (0, _) => bytes.truncate(at),
        (1 | 2, Some(start)) => {
            let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let other = random.choice(["0", "1", "-1", "2147483647", "9223372036854775807", "null"]).unwrap();
            bytes.splice(start..start + digits, other.bytes());
        }
        _ => bytes[at] = [0, 1, 0x7f, 0xff, bytes[at] ^ 1][random.usize(..5)],
    }
}

#[test]
fn damaged_metadata_brings_a_verdict_or_an_error() {
    let (seeds, mut refused) = (fuzz::seeds(16), 0);
    for seed in seeds.clone() {
        let (rowproof, table) = (Rowproof::new(), TABLES[seed as usize % TABLES.len()]);
        let (lake, mut random) = (copy(&rowproof, &format!("lakes/{table}")), Rng::with_seed(seed));
        let mut files = metadata(Path::new(&lake));
        files.sort();
        let file = random.choice(&files).unwrap();
        let mut bytes = fs::read(file).unwrap();
        change(&mut bytes, &mut random);
        fs::write(file, bytes).unwrap();
        let outcome = compare(
            &rowproof,
            &written(&format!("rows/{table}.parquet")),
            &lake,
            &["--summary", "--no-store"],
        );
        let is_sound = matches!(outcome.code, Some(0..=2)) && !outcome.stderr.contains("panicked");
        assert!(is_sound, "seed {seed} changed {}\n{}", file.display(), outcome.transcript());
        refused += u64::from(outcome.code == Some(2));
    }
    assert!(refused > 0 || seeds.count() < TABLES.len(), "no change was in a file that is read");
}
