//! `rowproof demo`: two small shop databases that have drifted apart.

use std::path::{Path, PathBuf};

use clap::Args;
use rowproof_app::shell::quote;
use rowproof_app::{Action, Job};
use rowproof_model::Error;

use super::screen::print;
use super::{Outcome, Status, between};

const SHOP: &str = include_str!("demo/shop.sql");
const DRIFT: &str = include_str!("demo/drift.sql");

#[derive(Args)]
pub struct DemoArguments {
    /// Where to put the databases [default: a new temporary folder]
    folder: Option<PathBuf>,
}

/// Differences are what the demo is for, so they do not make it fail.
pub fn run(arguments: &DemoArguments) -> Outcome {
    let folder = folder(arguments.folder.as_deref()).map_err(|error| {
        Error::new(format!("cannot create the demo's folder: {error}"))
            .with_help("name one that you can write to: rowproof demo FOLDER")
    })?;
    let [source, target] = ["shop.db", "replica.db"].map(|name| folder.join(name));
    if let Some(taken) = [&source, &target].into_iter().find(|path| path.exists()) {
        return Err(Error::new(format!("{} exists already", taken.display()))
            .with_help("name another folder, or none")
            .into());
    }
    for (path, sql) in [(&source, SHOP.to_owned()), (&target, format!("{SHOP}{DRIFT}"))] {
        rowproof_connectors::create_sqlite(path, &sql)
            .map_err(|error| error.context(format!("cannot create {}", path.display())))?;
    }
    let [source, target] = [source, target].map(|path| path.display().to_string());
    let both = format!("{} {}", quote(&source), quote(&target));
    print(&format!(
        "Created a shop's database, and a replica that has drifted from it.\n\n$ rowproof compare {both}\n"
    ))?;
    between::run(&Job::new(Action::Compare, source, target))?;
    let ideas = [
        ("list the rows of one cause", "show --table orders --cause key_range".to_owned()),
        ("see the checks and choices", format!("plan {both}")),
        ("forgive the empty text", format!("compare {both} customers --empty-is-null")),
        ("compare some of the rows", format!("compare {both} orders --where \"placed >= '2026-03-01'\"")),
        ("see the fix", format!("repair {both}")),
        ("apply it; its last line gives the command that undoes it", format!("repair {both} --apply")),
    ];
    print("\nMore to try (in a checkout, `cargo run --release --` stands for `rowproof`):\n")?;
    ideas.iter().try_for_each(|(what, command)| print(&format!("  # {what}\n  rowproof {command}\n")))?;
    Ok(Status::Identical)
}

fn folder(given: Option<&Path>) -> std::io::Result<PathBuf> {
    match given {
        Some(folder) => std::fs::create_dir_all(folder).map(|()| folder.to_owned()),
        None => Ok(tempfile::Builder::new().prefix("rowproof-demo-").rand_bytes(4).tempdir()?.keep()),
    }
}
