//! Two databases with known differences, and what an operator does to compare them in a cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rowproof_testkit::{Scratch, Server, User, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use super::cluster::Cluster;
use super::kubelet::Kubelet;
use super::{list, printed, text};

pub const SHARDS: usize = 4;
/// Full of what YAML, Kubernetes, a shell or the template might act on.
const NOTE: &str = "@NAME@ $(JOB_COMPLETION_INDEX) $$ `x` \"y\" it''s #: é\u{2028}😀";
pub const DIFFERENCES: [&str; 3] = ["changed 3000", "extra 9000", "missing 7"];

pub struct Comparison<'a> {
    pub cluster: &'a Cluster,
    pub kubelet: Kubelet<'a>,
    program: &'a Path,
    pub source: (Scratch, User),
    pub target: (Scratch, User),
    pub folder: TempDir,
    // Last, so that the databases are dropped first.
    _servers: [Server; 2],
}

/// What one `plan --kubernetes` printed.
pub struct Objects {
    pub name: String,
    pub file: PathBuf,
    pub warnings: String,
}

fn database(server: &Server, fill: &str) -> (Scratch, User) {
    let database = Scratch::on(server);
    database
        .execute(&format!("CREATE TABLE t (id integer PRIMARY KEY, v integer, note varchar(99)); {fill}"));
    println!("{}", database.select("SELECT version()").concat());
    let reader = database.create_reader();
    (database, reader)
}

impl<'a> Comparison<'a> {
    pub fn new(cluster: &'a Cluster, program: &'a Path) -> Self {
        let servers = [Server::postgres().start(), Server::mariadb().start()];
        let rows: Vec<_> = (0..8000).map(|id| format!("({id}, {id}, '')")).collect();
        let fill = format!("INSERT INTO t VALUES {};", rows.join(","));
        // Only the filter, arriving intact, hides the row with the note.
        let drift = format!(
            "DELETE FROM t WHERE id = 7; UPDATE t SET v = 0 WHERE id = 3000;
             INSERT INTO t VALUES (9000, 0, ''), (9001, 0, '{NOTE}');"
        );
        Comparison {
            cluster,
            kubelet: Kubelet::new(cluster, program),
            program,
            source: database(&servers[0], &format!("{fill} ANALYZE t;")),
            target: database(&servers[1], &(fill + &drift)),
            folder: TempDir::new().unwrap(),
            _servers: servers,
        }
    }

    pub fn rowproof(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(self.program);
        command.env("ROWPROOF_HOME", self.folder.path().join("home")).current_dir(self.folder.path());
        command.args(arguments).output().unwrap()
    }

    pub fn plan(&self, flags: &[&str]) -> Objects {
        let (source, target) = (&self.source.1, &self.target.1);
        let (shards, filter) = (format!("--shards={SHARDS}"), format!("--where=note <> '{NOTE}'"));
        let usual = ["plan", &source.url, &target.url, &shards, &filter, "--kubernetes"];
        let output = self.rowproof(&[&usual, flags].concat());
        let (warnings, yaml) = (String::from_utf8_lossy(&output.stderr).into_owned(), printed(output));
        assert!(!yaml.contains(&source.password) && !yaml.contains(&target.password));
        let name = yaml.lines().find_map(|line| line.strip_prefix("  name: ")).unwrap().to_owned();
        let file = self.folder.path().join(format!("{name}.yaml"));
        fs::write(&file, yaml).unwrap();
        Objects { name, file, warnings }
    }

    /// From files that end in a line break, as an editor leaves them.
    pub fn create_secret(&self, name: &str) {
        let sides = [("source-password", &self.source.1), ("target-password", &self.target.1)];
        let [source, target] = sides.map(|(key, user)| {
            let path = self.folder.path().join(key);
            fs::write(&path, format!("{}\n", user.password)).unwrap();
            format!("--from-file={}", path.display())
        });
        self.cluster.kubectl(&["create", "secret", "generic", name, &source, &target]);
    }

    /// `labels` narrows them, each after a comma.
    pub fn pods(&self, objects: &Objects, component: &str, labels: &str) -> Vec<Value> {
        let name = &objects.name;
        let selector =
            format!("app.kubernetes.io/instance={name},app.kubernetes.io/component={component}{labels}");
        list(&self.cluster.get(&["pods", "--selector", &selector])["items"]).to_vec()
    }

    /// Waits until a controller has created one.
    pub fn pending(&self, objects: &Objects, component: &str, labels: &str) -> Value {
        let mut found = None;
        wait_until(&format!("there was a new pod: {component}{labels}"), || {
            let pods = self.pods(objects, component, labels);
            found = pods.into_iter().find(|pod| pod["status"]["phase"] == "Pending");
            found.is_some()
        });
        found.unwrap()
    }

    pub fn shard(&self, objects: &Objects, index: usize) -> Value {
        self.pending(objects, "shard", &format!(",batch.kubernetes.io/job-completion-index={index}"))
    }

    /// Runs the next pod of a shard, and gives its log.
    #[track_caller]
    pub fn run_shard(&self, objects: &Objects, index: usize, wanted: i32) -> String {
        let (code, log) = self.kubelet.start(&self.shard(objects, index)).finish();
        assert_eq!(code, wanted, "{log}");
        log
    }

    /// Waits for a Job's end, and gives it as `TYPE REASON`, with the Job's status.
    pub fn outcome(&self, job: &str) -> (String, Value) {
        let mut found = None;
        wait_until(&format!("{job} ended"), || {
            let status = &self.cluster.get(&["job", job])["status"];
            let is_end = |condition: &&Value| ["Complete", "Failed"].contains(&text(&condition["type"]));
            let end = list(&status["conditions"]).iter().find(is_end);
            found =
                end.map(|end| (format!("{} {}", text(&end["type"]), text(&end["reason"])), status.clone()));
            found.is_some()
        });
        found.unwrap()
    }

    /// As docs/reference/scaling.md says.
    pub fn create_jobs_again(&self, objects: &Objects) {
        let (file, jobs) = (objects.file.to_str().unwrap(), "app.kubernetes.io/component in (shard,merge)");
        self.cluster.kubectl(&["delete", "-f", file, "-l", jobs, "--cascade=foreground"]);
        self.cluster.kubectl(&["create", "-f", file, "-l", jobs]);
    }
}
