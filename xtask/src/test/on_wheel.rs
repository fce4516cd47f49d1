//! The Python package's tests. They run on its wheel, installed in an environment of its own.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use rowproof_testkit::programs;

use crate::metadata::Metadata;
use crate::system::{at, output_of};
use crate::{exit_code_of, wheel};

/// The program must have been built for the tests. `arguments` are pytest's.
pub fn run(arguments: &[String], variables: &[(&str, OsString)]) -> Result<ExitCode, String> {
    let (metadata, work) = (Metadata::read()?, tempfile::tempdir().map_err(at(&std::env::temp_dir()))?);
    let wheel = wheel::package(&metadata, wheel::Purpose::Tests, work.path())?;

    let (tools, environment) = (|| Command::new(programs::python()), work.path().join("environment"));
    output_of(tools().args(["-m", "venv", "--without-pip"]).arg(&environment))?;
    let python = environment.join("bin/python");
    output_of(
        tools().args(["-m", "pip", "--python"]).arg(&python).args(["install", "--no-index"]).arg(wheel),
    )?;

    // pytest, and the libraries that the package is tried with, are those that the other tests use.
    let libraries =
        output_of(tools().args(["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]))?;
    let mut pytest = Command::new(python);
    pytest.args(["-m", "pytest", "--quiet"]).args(arguments).current_dir(&metadata.workspace_root);
    pytest.env("PYTHONPATH", libraries.trim()).env_remove("ROWPROOFDB_PROGRAM");
    exit_code_of(pytest.envs(variables.iter().cloned()))
}
