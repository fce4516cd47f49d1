//! The files that are installed, laid out as under /usr or /usr/local.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::SELECTION;
use crate::metadata::Metadata;
use crate::notices;
use crate::system::{copy, files_under, output_of, write};

const PROGRAM: &str = "bin/rowproof";
const DOCS: &str = "share/doc/rowproof";
const MAN_PAGES: &str = "share/man/man1";
const ZSH: &str = "share/zsh/site-functions";

pub fn lay_out(metadata: &Metadata, prefix: &Path) -> Result<(), String> {
    let (root, program) = (&metadata.workspace_root, prefix.join(PROGRAM));
    copy(&metadata.target_directory.join("release/rowproof"), &program)?;
    output_of(Command::new("strip").arg(&program))?;
    output_of(Command::new(&program).arg("manpages").arg(prefix.join(MAN_PAGES)))?;
    for (shell, folder, name) in [
        ("bash", "share/bash-completion/completions", "rowproof"),
        ("fish", "share/fish/vendor_completions.d", "rowproof.fish"),
        ("zsh", ZSH, "_rowproof"),
    ] {
        write(
            &prefix.join(folder).join(name),
            output_of(Command::new(&program).args(["completions", shell]))?,
        )?;
    }
    copy(&root.join("deploy/rowproof.service"), &prefix.join("lib/systemd/system/rowproof.service"))?;

    let docs = prefix.join(DOCS);
    let mut manual = Vec::from(
        ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"].map(PathBuf::from),
    );
    // The pages link to the examples and the unit.
    for folder in ["docs", "examples", "deploy"] {
        manual.extend(files_under(&root.join(folder))?.into_iter().map(|file| Path::new(folder).join(file)));
    }
    for file in manual {
        copy(&root.join(&file), &docs.join(&file))?;
    }
    write(&docs.join(notices::FILE), notices::text(metadata, SELECTION)?)?;
    // The builder's umask must not reach those who install it.
    output_of(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(prefix)).map(drop)
}
