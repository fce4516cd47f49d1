//! A watch outlives the files that it began with.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::Pair;

/// As an export job would: the old file stays whole for whoever has it open.
fn replace(path: &Path, contents: &[u8]) {
    let new = path.with_extension("new");
    fs::write(&new, contents).unwrap();
    fs::rename(new, path).unwrap();
}

#[test]
fn a_database_file_that_is_replaced_is_read_anew() {
    let (pair, other) = (Pair::equal(5), Pair::equal(4));
    let [target, shorter] = [&pair, &other].map(|pair| pair.target.url().replacen("sqlite:", "", 1));
    let mut watcher = pair.start("watch BOTH");
    watcher.settle(0);
    replace(Path::new(&target), &fs::read(shorter).unwrap());
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&[r#"missing t ["4"]"#]);
    watcher.settle(1);
}

#[test]
fn a_database_file_that_is_copied_over_is_read_anew() {
    // Both files have had as many commits, which is all that tells a connection to forget its pages.
    let (pair, other) = (Pair::equal(5), Pair::equal(4));
    let [target, shorter] = [&pair, &other].map(|pair| pair.target.url().replacen("sqlite:", "", 1));
    // Both have one time too, as from a reproducible build.
    let copy = |contents: &[u8]| {
        let mut file = fs::File::options().write(true).open(&target).unwrap();
        file.write_all(contents).and_then(|()| file.set_modified(UNIX_EPOCH)).unwrap();
    };
    let [whole, shorter] = [&target, &shorter].map(|path| fs::read(path).unwrap());
    copy(&whole);
    let source = fs::File::options().write(true).open(pair.source.url().replacen("sqlite:", "", 1));
    source.unwrap().set_modified(UNIX_EPOCH).unwrap();
    let mut watcher = pair.start("watch BOTH");
    watcher.settle(0);
    copy(&shorter);
    watcher.settle(1);
    copy(&whole);
    pair.run("prove").assert_exit(0);
    copy(&shorter);
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&[r#"missing t ["4"]"#]);
}

#[cfg(unix)]
#[test]
fn a_link_to_a_database_file_is_followed_anew() {
    let (pair, other, folder) = (Pair::equal(5), Pair::equal(4), tempfile::tempdir().unwrap());
    let (link, new) = (folder.path().join("current.db"), folder.path().join("new"));
    let lead_to = |pair: &Pair| {
        std::os::unix::fs::symlink(pair.target.url().replacen("sqlite:", "", 1), &new).unwrap();
        fs::rename(&new, &link).unwrap();
    };
    lead_to(&pair);
    let _watcher = pair.start(&format!("watch {} sqlite:{}", pair.source.url(), link.display()));
    pair.run("prove").assert_exit(0);
    lead_to(&other);
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&[r#"missing t ["4"]"#]);
}

#[test]
fn files_that_are_replaced_or_added_are_read_anew() {
    let (pair, folder) = (Pair::equal(1), tempfile::tempdir().unwrap());
    let [source, target] = ["source", "target"].map(|side| folder.path().join(side));
    for side in [&source, &target] {
        fs::create_dir(side).unwrap();
        fs::write(side.join("t.csv"), "id,n\n1,1\n2,2\n").unwrap();
    }
    let mut watcher = pair.start(&format!("watch {} {} --key id", source.display(), target.display()));
    watcher.settle(0);
    replace(&target.join("t.csv"), b"id,n\n1,1\n2,3\n");
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&[r#"changed t ["2"]"#]);
    watcher.settle(1);
    replace(&source.join("t.csv"), b"id,n\n1,1\n2,3\n");
    pair.run("prove").assert_exit(0);
    fs::write(source.join("u.csv"), "id\n1\n").unwrap();
    pair.run("prove").assert_exit(1).assert_mentions(&["only the source has this table"]);
}
