//! `cargo xtask kubernetes`: the printed objects, under a real API server and Job controller.
//!
//! There is no node, so none of this is tested: the image, scheduling, limits on CPU and memory, the read-only
//! root, seccomp, `fsGroup`, a real volume or eviction, `kubectl logs`, `rollout status` and `exec`, and the Jobs'
//! deadlines.

// This is a test, so a failed check or a broken set-up panics.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod checks;
mod cluster;
mod comparison;
mod kubelet;

use std::env;
use std::process::{ExitCode, Output};

use serde_json::Value;

use crate::{cargo, install};
use cluster::Cluster;
use comparison::Comparison;

pub fn run() -> Result<ExitCode, String> {
    install::ensure(&[install::POSTGRES, install::MARIADB, install::OPENSSL, install::ODBC])?;
    install::ensure(&[install::KUBERNETES])?;
    let built = cargo().args(["build", "--package", "rowproof", "--all-features"]).status();
    if !built.is_ok_and(|status| status.success()) {
        return Err("cannot build rowproof".to_owned());
    }
    let program = env::current_exe().map_err(|error| error.to_string())?.with_file_name("rowproof");
    let cluster = Cluster::start();
    println!("{}", cluster.versions());
    let comparison = Comparison::new(&cluster, &program);
    for (promise, check) in checks::ALL {
        check(&comparison);
        println!("ok: {promise}");
    }
    Ok(ExitCode::SUCCESS)
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
