//! The help, the hints and the docs say only what is so.

mod examples;
mod flags;
mod guides;
mod help;
mod links;
mod messages;
mod options;

use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::Rowproof;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
}

/// Every Markdown file, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let top = fs::read_dir(repository()).unwrap().map(|entry| entry.unwrap().path());
    let below = ["docs", "crates"].into_iter().flat_map(|folder| files_under(&repository().join(folder)));
    top.chain(below).filter(|path| has_extension(path, &["md"])).map(with_text).collect()
}

fn with_text(path: PathBuf) -> (PathBuf, String) {
    let text = fs::read_to_string(&path).unwrap();
    (path, text)
}

/// Each command that the program lists, with its help.
fn commands() -> Vec<(String, String)> {
    let rowproof = Rowproof::new();
    let help = rowproof.run(&["--help"]).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !["", "help"].contains(name))
        .map(|name| (name.to_owned(), rowproof.run(&[name, "--help"]).assert_exit(0).stdout.clone()))
        .collect()
}
