//! Installs the programs that the tests need and the machine lacks.

use std::env::consts::ARCH;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;

use rowproof_testkit::programs::{self, Pinned};

use crate::system::{at, write};

pub struct Need {
    name: &'static str,
    /// The programs that must be found, each by any of its names.
    programs: &'static [&'static [&'static str]],
    /// The files that must exist, each in any of the system's folders for libraries.
    libraries: &'static [&'static str],
    /// Packages, with spaces between them.
    debian: &'static str,
    homebrew: &'static str,
    conda: &'static [&'static str],
}

pub const POSTGRES: Need = Need {
    name: "PostgreSQL",
    programs: &[programs::POSTGRES, programs::POSTGRES_CLIENT],
    libraries: &[],
    debian: "postgresql",
    homebrew: "postgresql@17",
    conda: &["postgresql"],
};

pub const MARIADB: Need = Need {
    name: "MariaDB",
    programs: &[programs::MARIADB, programs::MARIADB_CLIENT],
    libraries: &[],
    debian: "mariadb-server",
    homebrew: "mariadb",
    // conda-forge's `mariadb` is a Python driver, so MySQL stands in.
    conda: &["mysql-server", "mysql-client"],
};

pub const POSTGIS: Need = Need {
    name: "PostGIS",
    programs: &[],
    libraries: &["postgis-3.so"],
    debian: "postgresql-postgis",
    homebrew: "postgis",
    conda: &[],
};

/// Debian names the package after PostgreSQL's version, and apt takes a pattern.
pub const PGLOGICAL: Need = Need {
    name: "pglogical",
    programs: &[],
    libraries: &["pglogical.so"],
    debian: "^postgresql-[0-9]+-pglogical$",
    homebrew: "",
    conda: &[],
};

pub const GALERA: Need = Need {
    name: "Galera",
    programs: &[&["rsync"], &["ss", "lsof"]],
    libraries: &["galera/libgalera_smm.so"],
    debian: "galera-4 rsync iproute2",
    homebrew: "",
    conda: &[],
};

pub const PGLOADER: Need = Need {
    name: "pgloader",
    programs: &[&["pgloader"]],
    libraries: &[],
    debian: "pgloader",
    homebrew: "pgloader",
    conda: &[],
};

pub const PGBOUNCER: Need = Need {
    name: "PgBouncer",
    programs: &[&["pgbouncer"]],
    libraries: &[],
    debian: "pgbouncer",
    homebrew: "pgbouncer",
    conda: &[],
};

pub const SQLITE_CLIENT: Need = Need {
    name: "SQLite's shell",
    programs: &[&["sqlite3"]],
    libraries: &[],
    debian: "sqlite3",
    homebrew: "sqlite",
    conda: &["sqlite"],
};

pub const OPENSSL: Need = Need {
    name: "OpenSSL",
    programs: &[&["openssl"]],
    libraries: &[],
    debian: "openssl",
    homebrew: "openssl",
    conda: &["openssl"],
};

pub const ODBC: Need = Need {
    name: "unixODBC",
    programs: &[],
    libraries: &["libodbc.so"],
    debian: "unixodbc-dev",
    homebrew: "unixodbc",
    conda: &[],
};

pub const ODBC_DRIVERS: Need = Need {
    name: "the ODBC drivers of PostgreSQL and MariaDB",
    programs: &[],
    libraries: &["psqlodbcw.so", "libmaodbc.so"],
    debian: "odbc-postgresql odbc-mariadb",
    homebrew: "psqlodbc mariadb-connector-odbc",
    conda: &[],
};

pub const VIRTUOSO: Need = Need {
    name: "Virtuoso",
    programs: &[&["virtuoso-t"]],
    libraries: &["virtodbc_r.so"],
    debian: "virtuoso-opensource-7-bin libvirtodbc0",
    homebrew: "virtuoso",
    conda: &[],
};

pub const CHROMIUM: Need = Need {
    name: "Chromium",
    programs: &[programs::CHROMIUM, programs::CHROMIUM_DRIVER],
    libraries: &[],
    debian: "chromium chromium-driver",
    homebrew: "chromium chromedriver",
    conda: &[],
};

pub const OPENSSH: Need = Need {
    name: "OpenSSH",
    programs: &[&["sshd"], &["ssh"], &["ssh-keygen"]],
    libraries: &[],
    debian: "openssh-server openssh-client",
    homebrew: "openssh",
    conda: &["openssh"],
};

const PYTHON: Need = Need {
    name: "Python",
    programs: &[&["python3"]],
    libraries: &[],
    debian: "python3 python3-venv",
    homebrew: "python",
    conda: &["python=3.12"],
};

pub const CURL: Need = Need {
    name: "curl",
    programs: &[&["curl"]],
    libraries: &[],
    debian: "curl",
    homebrew: "curl",
    conda: &["curl"],
};

pub const GNU_TIME: Need = Need {
    name: "time",
    programs: &[&["time"]],
    libraries: &[],
    debian: "time",
    homebrew: "gnu-time",
    conda: &[],
};

pub const DEBHELPER: Need = Need {
    name: "debhelper",
    programs: &[&["dh"], &["dpkg-buildpackage"]],
    libraries: &[],
    debian: "debhelper",
    homebrew: "",
    conda: &[],
};

pub const CARGO_DENY: Need = Need {
    name: "cargo-deny",
    programs: &[&["cargo-deny"]],
    libraries: &[],
    debian: "",
    homebrew: "cargo-deny",
    conda: &["cargo-deny=0.19"],
};

pub const CARGO_MACHETE: Need = Need {
    name: "cargo-machete",
    programs: &[&["cargo-machete"]],
    libraries: &[],
    debian: "",
    homebrew: "",
    conda: &["cargo-machete=0.9"],
};

/// Debian has no API server.
pub const KUBERNETES: Need = Need {
    name: "Kubernetes",
    programs: &[&["etcd"], &["kube-apiserver"], &["kube-controller-manager"], &["kubectl"]],
    libraries: &[],
    debian: "",
    homebrew: "",
    conda: &["etcd", "kubernetes-server", "kubernetes-client"],
};

/// Returns the folder of its programs.
pub fn pinned(release: &Pinned) -> Result<PathBuf, String> {
    if !release.is_installed() {
        create_environment(&release.prefix(), release.packages);
    }
    release.is_installed().then(|| release.bin()).ok_or_else(|| {
        format!(
            "cannot install {} from conda-forge\nhelp: install micromamba, and check that {} is yours",
            release.packages.join(" and "),
            programs::conda_folder().display()
        )
    })
}

/// Makes the virtual environment of [`programs::python`].
pub fn python() -> Result<(), String> {
    if programs::has_python() {
        return Ok(());
    }
    ensure(&[PYTHON])?;
    let folder = programs::python_folder();
    fs::create_dir_all(&folder).map_err(at(&folder))?;
    let create = || {
        let python = programs::find(&["python3"]);
        python.is_some_and(|python| succeeds(Command::new(python).args(["-m", "venv"]).arg(&folder)))
    };
    // Debian's Python can be there without its `venv` module.
    let create_with_apt = || {
        with_apt(&[&PYTHON]);
        create()
    };
    let mut pip = Command::new(folder.join("bin/pip"));
    pip.args(["install", "--quiet", "--no-compile"]);
    pip.args(programs::REQUIREMENTS.lines().filter(|line| !line.starts_with('#')));
    if programs::owns_conda_folder() && (create() || create_with_apt()) && succeeds(&mut pip) {
        return write(&folder.join("requirements.txt"), programs::REQUIREMENTS);
    }
    Err(format!(
        "cannot install the tests' Python packages\nhelp: install Python 3.10 or later, and check that {} is yours",
        programs::conda_folder().display()
    ))
}

/// Tries apt, then conda-forge. The error says what to install by hand.
pub fn ensure(needs: &[Need]) -> Result<(), String> {
    for install in [with_apt, with_conda] {
        let lacking = lacking(needs);
        if lacking.is_empty() {
            return Ok(());
        }
        install(&lacking);
    }
    let lacking = lacking(needs);
    if lacking.is_empty() { Ok(()) } else { Err(advice(&lacking)) }
}

fn lacking(needs: &[Need]) -> Vec<&Need> {
    let is_met = |need: &Need| {
        need.programs.iter().all(|names| programs::find(names).is_some())
            && need.libraries.iter().all(|name| has_library(name))
    };
    needs.iter().filter(|need| !is_met(need)).collect()
}

fn has_library(name: &str) -> bool {
    let debian = format!("/usr/lib/{ARCH}-linux-gnu");
    let folders = [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib", "/opt/homebrew/lib"].map(Path::new);
    let names = [name.to_owned(), format!("odbc/{name}"), name.replace(".so", ".dylib")];
    // PostgreSQL's extensions are beside its programs.
    let extensions = programs::find(programs::POSTGRES).map(|program| program.with_file_name("../lib"));
    folders
        .into_iter()
        .chain(extensions.as_deref())
        .any(|folder| names.iter().any(|name| folder.join(name).exists()))
}

fn with_apt(needs: &[&Need]) {
    let packages = Vec::from_iter(needs.iter().flat_map(|need| need.debian.split_whitespace()));
    if !packages.is_empty() && programs::find(&["apt-get"]).is_some() && succeeds(apt_get().arg("update")) {
        succeeds(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(packages));
    }
}

fn apt_get() -> Command {
    let mut command = Command::new("env");
    if !programs::is_root() {
        command.arg("sudo");
        if !io::stdin().is_terminal() {
            command.arg("--non-interactive");
        }
        command.arg("env");
    }
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command
}

fn with_conda(needs: &[&Need]) {
    for need in needs.iter().filter(|need| !need.conda.is_empty()) {
        create_environment(&programs::conda_folder().join(need.name.to_lowercase()), need.conda);
    }
}

fn create_environment(prefix: &Path, packages: &[&str]) {
    let Some(micromamba) = programs::find(&["micromamba"]) else { return };
    let mut command = Command::new(micromamba);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    succeeds(command.arg("--prefix").arg(prefix).args(packages));
}

fn succeeds(command: &mut Command) -> bool {
    eprintln!("running {command:?}");
    command.status().is_ok_and(|status| status.success())
}

fn advice(needs: &[&Need]) -> String {
    let list = |field: fn(&Need) -> &str, separator| {
        Vec::from_iter(needs.iter().map(|need| field(need)).filter(|text| !text.is_empty())).join(separator)
    };
    let mut remedies = String::new();
    for (command, packages) in [
        ("sudo apt-get install", list(|need| need.debian, " ")),
        ("brew install", list(|need| need.homebrew, " ")),
    ] {
        if !packages.is_empty() {
            remedies += &format!("run `{command} {packages}`, or ");
        }
    }
    if needs.iter().any(|need| !need.conda.is_empty()) {
        remedies += "install micromamba, or ";
    }
    format!(
        "cannot find or install {}\nhelp: {remedies}set {} to the folders that hold the programs",
        list(|need| need.name, " and "),
        programs::SEARCH_VARIABLE,
    )
}
