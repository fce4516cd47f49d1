//! SeaweedFS, which is an S3 store and an Iceberg REST catalog. Objects are written with curl.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::folder::Folder;
use super::supervisor::{LOG, Launch, Supervisor};
use super::{HOST, START_LIMIT, free_port};
use crate::command::{or_fail, try_run};
use crate::programs::SEAWEEDFS;

const PORTS: [&str; 9] = [
    "master.port",
    "master.port.grpc",
    "s3.port",
    "s3.port.iceberg",
    "s3.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

/// It has the buckets `lake`, and `public`, which anyone may read. An object is named as `BUCKET/KEY`.
pub struct Seaweed {
    supervisor: Supervisor,
    folder: Folder,
    /// In the order of `PORTS`.
    ports: Vec<u16>,
}

impl Seaweed {
    pub const KEY_ID: &str = "rowproof";

    /// Started by the first test that needs it, which takes seconds, and ended with this process.
    pub fn shared() -> &'static Seaweed {
        static SERVER: LazyLock<Seaweed> = LazyLock::new(Seaweed::start);
        &SERVER
    }

    pub fn start() -> Seaweed {
        let (folder, mut ports) = (Folder::create(None, false), BTreeSet::new());
        while ports.len() < PORTS.len() {
            ports.insert(free_port());
        }
        let (key_id, secret) = (Seaweed::KEY_ID, folder.password());
        let users = format!(
            r#"{{"identities": [
                {{"name": "{key_id}", "credentials": [{{"accessKey": "{key_id}", "secretKey": "{secret}"}}],
                  "actions": ["Admin", "Read", "Write", "List", "Tagging"]}},
                {{"name": "anonymous", "actions": ["Read:public", "List:public"]}}]}}"#
        );
        let settings = format!(
            "server -s3 -dir=. -ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.peers=none \
             -s3.config=users.json -s3.localSocket=s3.socket -filer.localSocket=filer.socket \
             -volume.max=500 -volume.minFreeSpace=0 -master.volumeSizeLimitMB=256"
        );
        folder.write("users.json", users);
        let numbers = PORTS.iter().zip(&ports).map(|(name, port)| format!("-{name}={port}"));
        let arguments = settings.split(' ').map(str::to_owned).chain(numbers).collect();
        let launch = Launch { program: SEAWEEDFS.bin().join("weed"), arguments, stop_signal: "KILL" };
        let supervisor = Supervisor::spawn(&launch, &folder);
        let mut server = Seaweed { supervisor, folder, ports: ports.into_iter().collect() };
        let deadline = Instant::now() + START_LIMIT;
        while server.curl(&format!("request = PUT\n{}", server.url("lake"))).is_err() {
            let log = || server.folder.read(LOG).unwrap_or_default();
            let has_ended = server.supervisor.has_ended();
            assert!(!has_ended && Instant::now() < deadline, "SeaweedFS did not start:\n{}", log());
            thread::sleep(Duration::from_millis(50));
        }
        server.bucket("public");
        // Its first writes fail, or take many seconds, if several come at once.
        server.put("lake/first", "x");
        server.delete("lake/first");
        server
    }

    pub fn s3_port(&self) -> u16 {
        self.ports[2]
    }

    pub fn s3_endpoint(&self) -> String {
        format!("http://{HOST}:{}", self.s3_port())
    }

    /// It takes requests that are signed as for S3.
    pub fn iceberg_endpoint(&self) -> String {
        format!("http://{HOST}:{}", self.ports[3])
    }

    pub fn secret_key(&self) -> String {
        self.folder.password()
    }

    /// The variables with which an AWS client reaches this server, and looks nowhere else for anything.
    pub fn environment(&self) -> Vec<(String, String)> {
        let variables = [
            ("AWS_ENDPOINT_URL", self.s3_endpoint()),
            ("AWS_ACCESS_KEY_ID", Seaweed::KEY_ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", self.secret_key()),
            ("AWS_REGION", "us-east-1".to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
            ("AWS_CONFIG_FILE", self.folder.file("absent")),
            ("AWS_SHARED_CREDENTIALS_FILE", self.folder.file("absent")),
            ("NO_PROXY", HOST.to_owned()),
        ];
        variables.map(|(name, value)| (name.to_owned(), value)).into()
    }

    #[track_caller]
    pub fn bucket(&self, name: &str) {
        or_fail(self.curl(&format!("request = PUT\n{}", self.url(name))));
    }

    /// A bucket that is also a warehouse of the Iceberg catalog.
    #[track_caller]
    pub fn table_bucket(&self, name: &str) {
        self.shell(&format!("s3tables.bucket -create -name {name} -account 000000000000"));
    }

    /// A name that ends in a slash makes a folder's marker.
    #[track_caller]
    pub fn put(&self, object: &str, bytes: impl AsRef<[u8]>) {
        let file = tempfile::NamedTempFile::new().expect("cannot create a temporary file");
        fs::write(&file, bytes).expect("cannot write a temporary file");
        let body = format!(
            "data-binary = \"@{}\"\nheader = Content-Type:application/octet-stream",
            file.path().display()
        );
        or_fail(self.curl(&format!("request = PUT\n{body}\n{}", self.url(object))));
    }

    /// Copies the file at `path`, or all that is below it, to `object` or below that.
    #[track_caller]
    pub fn upload(&self, path: &Path, object: &str) {
        or_fail(self.curl(&self.uploads(path, object)));
    }

    fn uploads(&self, path: &Path, object: &str) -> String {
        let Ok(entries) = path.read_dir() else {
            return format!("upload-file = \"{}\"\n{}", path.display(), self.url(object));
        };
        let below = |entry: fs::DirEntry| {
            self.uploads(&entry.path(), &format!("{object}/{}", entry.file_name().display()))
        };
        entries.map(|entry| below(entry.expect("cannot list a folder"))).collect()
    }

    #[track_caller]
    pub fn delete(&self, object: &str) {
        or_fail(self.curl(&format!("request = DELETE\n{}", self.url(object))));
    }

    /// Runs commands in SeaweedFS's own shell.
    #[track_caller]
    pub fn shell(&self, commands: &str) -> String {
        let mut shell = self.folder.command(SEAWEEDFS.bin().join("weed"));
        shell.args(["shell", &format!("-master={HOST}:{}.{}", self.ports[0], self.ports[1])]);
        or_fail(try_run(&mut shell, &format!("{commands}\n")))
    }

    /// As a line for `curl`.
    fn url(&self, object: &str) -> String {
        let escaped = |byte: u8| match byte {
            _ if byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        format!("url = {}/{}\n", self.s3_endpoint(), object.bytes().map(escaped).collect::<String>())
    }

    /// `requests` is in the form of curl's configuration files.
    fn curl(&self, requests: &str) -> Result<String, String> {
        let mut curl = Command::new("curl");
        curl.args([
            "--disable",
            "--no-progress-meter",
            "--fail",
            "--fail-early",
            "--globoff",
            "--noproxy",
            "*",
        ]);
        curl.args([
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--header",
            "x-amz-content-sha256:UNSIGNED-PAYLOAD",
        ]);
        curl.args(["--retry", "3", "--config", "-"]);
        try_run(&mut curl, &format!("user = {}:{}\n{requests}", Seaweed::KEY_ID, self.secret_key()))
    }
}
