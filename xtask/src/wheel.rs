//! The Python wheel, which maturin packages as pyproject.toml says.
//!
//! maturin cannot be handed a program that is already built, and its own `cargo rustc` would compile most crates a
//! second time. So it is given `xtask/prebuilt-cargo` for cargo, which answers that call with the program's path.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rowproof_testkit::programs;
use serde_json::json;

use crate::metadata::Metadata;
use crate::system::{at, files_under, output_of, write};
use crate::{cargo, install, notices};

/// The features that pyproject.toml names.
pub const SELECTION: &[&str] = &["--locked", "--package", "rowproof", "--features", "lakes"];

/// pyproject.toml takes this among the licences, if it is there.
const NOTICES: &str = "LICENSE-THIRD-PARTY";

pub enum Purpose {
    /// It must need no library that some Linux lacks, and its name says which glibc it needs.
    Release,
    /// It holds the tests' program, which has every feature, and is for this machine alone.
    Tests,
}

/// Packages the program that was last built for `purpose`. Gives the wheel's path, in the empty folder `work`.
pub fn package(metadata: &Metadata, purpose: Purpose, work: &Path) -> Result<PathBuf, String> {
    install::python()?;
    let (root, package) = (&metadata.workspace_root, metadata.program()?);
    let (built, arguments) = match purpose {
        Purpose::Release => ("release/rowproof", ["--release", "--auditwheel=check"]),
        Purpose::Tests => ("debug/rowproof", ["--compression-method=stored", "--auditwheel=skip"]),
    };
    let (program, out) = (work.join("rowproof"), work.join("wheel"));
    output_of(Command::new("strip").arg("-o").arg(&program).arg(metadata.target_directory.join(built)))?;
    let artifact = json!({
        "reason": "compiler-artifact",
        "package_id": package.id,
        "manifest_path": package.folder().join("Cargo.toml"),
        "target": { "name": "rowproof", "kind": ["bin"], "crate_types": ["bin"], "src_path": "src/main.rs" },
        "profile": { "opt_level": "0", "debug_assertions": false, "overflow_checks": false, "test": false },
        "features": [],
        "filenames": [program],
        "executable": program,
        "fresh": true,
    });
    let mut maturin = Command::new(programs::python().with_file_name("maturin"));
    maturin.arg("build").args(arguments).arg("--target-dir").arg(work).arg("--out").arg(&out);
    maturin.env("CARGO", root.join("xtask/prebuilt-cargo")).env("REAL_CARGO", cargo().get_program());
    maturin.env("PREBUILT_ARTIFACT", artifact.to_string()).current_dir(root);

    let notices = root.join(NOTICES);
    write(&notices, notices::text(metadata, SELECTION)?)?;
    let packaged = output_of(&mut maturin);
    fs::remove_file(&notices).map_err(at(&notices))?;
    packaged?;
    Ok(out.join(files_under(&out)?.first().ok_or("maturin made no wheel")?))
}
