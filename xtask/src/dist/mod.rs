//! `cargo xtask dist`: a tarball, a Python wheel and, where dpkg is, a Debian package.

mod debian;
mod tree;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::metadata::Metadata;
use crate::system::{at, copy, output_of, write};
use crate::{cargo, exit_code_of, install, wheel};

/// What is built, and so whose notices are shipped.
const SELECTION: &[&str] = &["--locked", "--package", "rowproof", "--all-features"];

pub fn run() -> Result<ExitCode, String> {
    install::ensure(&[install::ODBC])?;
    // Before the long build, since these may refuse.
    install::python()?;
    let debian = debian::Builder::find()?;
    let metadata = Metadata::read()?;
    let package = metadata.program()?;
    build(SELECTION)?;
    let out = metadata.target_directory.join("dist");
    if out.exists() {
        fs::remove_dir_all(&out).map_err(at(&out))?;
    }
    fs::create_dir_all(&out).map_err(at(&out))?;
    let work = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;

    let name = format!("rowproof-{}-{ARCH}-{OS}", package.version);
    let prefix = work.path().join(&name);
    tree::lay_out(&metadata, &prefix)?;
    let mut files = vec![tarball(work.path(), &name, &out)?];
    match debian {
        Some(debian) => files.push(debian.build(package, &metadata.workspace_root, &prefix, &out)?),
        None => eprintln!("warning: no .deb is built on a system without dpkg"),
    }
    files.push(python_wheel(&metadata, &work.path().join("wheel"), &out)?);
    write(&out.join("SHA256SUMS"), output_of(Command::new("sha256sum").args(&files).current_dir(&out))?)?;
    files.iter().for_each(|file| println!("{}", out.join(file).display()));
    Ok(ExitCode::SUCCESS)
}

fn build(selection: &[&str]) -> Result<(), String> {
    let code = exit_code_of(cargo().args(["build", "--release"]).args(selection))?;
    if code == ExitCode::SUCCESS { Ok(()) } else { Err("the build failed".to_owned()) }
}

/// Its program lacks ODBC, and replaces the other. Only our few crates above the connectors are compiled again.
fn python_wheel(metadata: &Metadata, work: &Path, out: &Path) -> Result<String, String> {
    build(wheel::SELECTION)?;
    fs::create_dir(work).map_err(at(work))?;
    let wheel = wheel::package(metadata, wheel::Purpose::Release, work)?;
    let file = wheel.file_name().unwrap_or_default().to_string_lossy().into_owned();
    copy(&wheel, &out.join(&file)).map(|()| file)
}

fn tarball(work: &Path, name: &str, out: &Path) -> Result<String, String> {
    let file = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--file"]);
    output_of(tar.arg(out.join(&file)).arg(name).current_dir(work)).map(|_| file)
}
