//! Finds the servers' and clients' programs, which are often not on the `PATH`.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::command::run;

/// Folders to search before all others, separated as in `PATH`.
pub const SEARCH_VARIABLE: &str = "ROWPROOF_TEST_PROGRAMS";

pub const POSTGRES: &[&str] = &["initdb"];
pub const POSTGRES_CLIENT: &[&str] = &["psql"];
pub const MARIADB: &[&str] = &["mariadbd", "mysqld"];
pub const MARIADB_CLIENT: &[&str] = &["mariadb", "mysql"];
pub const CHROMIUM: &[&str] = &["chromium", "chromium-browser", "google-chrome"];
pub const CHROMIUM_DRIVER: &[&str] = &["chromedriver"];

/// A release from conda-forge, in an environment of its own. [`find`] does not look there, so it never displaces the
/// system's release.
pub struct Pinned {
    pub name: &'static str,
    pub packages: &'static [&'static str],
    /// The file whose presence shows that it is installed.
    pub file: &'static str,
}

pub const MYSQL_9: Pinned =
    Pinned { name: "mysql-9", packages: &["mysql-server=9", "mysql-client=9"], file: "bin/mysqld" };
pub const MYSQL_5_7: Pinned = Pinned { name: "mysql-5.7", packages: &["mysql=5.7.20"], file: "bin/mysqld" };
pub const POSTGRES_18: Pinned =
    Pinned { name: "postgis-18", packages: &["postgresql=18", "postgis"], file: "bin/initdb" };
pub const SEAWEEDFS: Pinned = Pinned { name: "seaweedfs", packages: &["seaweedfs=4.18"], file: "bin/weed" };
pub const ACTIONLINT: Pinned =
    Pinned { name: "actionlint", packages: &["actionlint=1.7"], file: "bin/actionlint" };
pub const DUCKDB: Pinned = Pinned {
    name: "duckdb",
    packages: &["libduckdb=1.5"],
    file: if cfg!(target_os = "macos") { "lib/libduckdb.dylib" } else { "lib/libduckdb.so" },
};

/// What [`python`] has installed. Its folder keeps a copy once they all are.
pub const REQUIREMENTS: &str = include_str!("../requirements.txt");

impl Pinned {
    pub fn prefix(&self) -> PathBuf {
        conda_folder().join("pinned").join(self.name)
    }

    pub fn is_installed(&self) -> bool {
        owns_conda_folder() && self.prefix().join(self.file).is_file()
    }

    /// The folder of its programs.
    #[track_caller]
    pub fn bin(&self) -> PathBuf {
        self.folder("bin")
    }

    /// The folder of its libraries.
    #[track_caller]
    pub fn lib(&self) -> PathBuf {
        self.folder("lib")
    }

    #[track_caller]
    fn folder(&self, name: &str) -> PathBuf {
        assert!(self.is_installed(), "cannot find {}: `cargo xtask test` installs it", self.name);
        self.prefix().join(name)
    }
}

/// The interpreter of a virtual environment that has the [`REQUIREMENTS`].
#[track_caller]
pub fn python() -> PathBuf {
    assert!(has_python(), "cannot find the tests' Python packages: `cargo xtask test` installs them");
    python_folder().join("bin/python")
}

/// The folder of the library of one of [`python`]'s ADBC drivers, such as `postgresql`.
#[track_caller]
pub fn adbc_folder(driver: &str) -> PathBuf {
    let versions = fs::read_dir(python().with_file_name("../lib")).unwrap().flatten();
    let mut folders =
        versions.map(|version| version.path().join(format!("site-packages/adbc_driver_{driver}")));
    folders.find(|folder| folder.is_dir()).expect("the tests' Python has no such ADBC driver")
}

pub fn python_folder() -> PathBuf {
    conda_folder().join("python")
}

pub fn has_python() -> bool {
    let installed = fs::read_to_string(python_folder().join("requirements.txt"));
    owns_conda_folder()
        && installed.is_ok_and(|installed| REQUIREMENTS.lines().all(|line| installed.contains(line)))
}

/// The first of `names` in the first folder that has any of them.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    folders().iter().find_map(|folder| find_in(folder, names))
}

pub(crate) fn find_in(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

#[track_caller]
pub(crate) fn require(names: &[&str]) -> PathBuf {
    find(names)
        .unwrap_or_else(|| panic!("cannot find {}: `cargo xtask test` installs it", names.join(" or ")))
}

/// Holds one conda environment for each package that `cargo xtask test` installed. It is outside the home
/// folder because root runs PostgreSQL as another user, who must be able to read it.
pub fn conda_folder() -> PathBuf {
    PathBuf::from(format!("/var/tmp/rowproof-programs-{}", user_id()))
}

/// Anyone can create a folder in /var/tmp, so only our own is trusted.
pub fn owns_conda_folder() -> bool {
    fs::symlink_metadata(conda_folder()).is_ok_and(|folder| folder.uid() == user_id())
}

pub fn is_root() -> bool {
    user_id() == 0
}

fn user_id() -> u32 {
    static ID: LazyLock<u32> = LazyLock::new(|| id(&["-u"]));
    *ID
}

pub(crate) fn id(arguments: &[&str]) -> u32 {
    run(Command::new("id").args(arguments)).trim().parse().expect("id prints a number")
}

fn folders() -> Vec<PathBuf> {
    let listed = |variable| {
        let list = env::var_os(variable).filter(|list| !list.is_empty());
        list.map_or(Vec::new(), |list| env::split_paths(&list).collect())
    };
    let mut folders = listed(SEARCH_VARIABLE);
    // Before the PATH, where Debian's psql is a slow Perl wrapper.
    folders.extend(bin_folders(Path::new("/usr/lib/postgresql"), &[""]));
    folders.extend(listed("PATH"));
    folders.extend(["/usr/sbin", "/usr/local/sbin", "/usr/libexec"].map(PathBuf::from));
    for homebrew in ["/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"] {
        folders.extend(bin_folders(Path::new(homebrew), &["postgresql", "mariadb", "pgbouncer"]));
    }
    if owns_conda_folder() {
        folders.extend(bin_folders(&conda_folder(), &[""]));
    }
    folders
}

/// The `bin` of each child of `parent` whose name has one of the prefixes, highest version first.
fn bin_folders(parent: &Path, prefixes: &[&str]) -> Vec<PathBuf> {
    let mut names: Vec<String> = fs::read_dir(parent)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect();
    names.sort_unstable_by(|a, b| b.cmp(a));
    names.iter().map(|name| parent.join(name).join("bin")).collect()
}
