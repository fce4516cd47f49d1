//! AWS credentials that a command prints, in the form of `credential_process`. It is run again before they expire.

use std::fmt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use rowproof_model::{Error, Result};
use tokio::sync::Mutex;

const TIMEOUT: Duration = Duration::from_secs(60);
/// Credentials are renewed so long before they expire, or halfway if they last less.
const MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Process {
    program: &'static str,
    arguments: Vec<String>,
    /// How errors call it, since the command may hold a secret.
    called: String,
    help: &'static str,
    latest: Mutex<Option<Printed>>,
}

struct Printed {
    credential: Arc<AwsCredential>,
    renewal: Option<Instant>,
}

impl Process {
    pub(super) fn of_profile(profile: &str, command: &str) -> Process {
        Process {
            program: "sh",
            arguments: vec!["-c".to_owned(), command.to_owned()],
            called: format!("the credential_process of the profile `{profile}`"),
            help: "run it by hand: it must print the credentials as JSON, and ask nothing",
            latest: Mutex::default(),
        }
    }

    /// For a profile that assumes a role or uses single sign-on, of which AWS's own program knows every kind.
    pub(super) fn of_aws_cli(profile: &str) -> Process {
        let arguments = ["configure", "export-credentials", &format!("--profile={profile}")];
        Process {
            program: "aws",
            arguments: arguments.map(str::to_owned).into(),
            called: format!("`aws configure export-credentials`, which the profile `{profile}` needs,"),
            help: "install version 2 of the AWS CLI and run that by hand; the profile may need `aws sso login`",
            latest: Mutex::default(),
        }
    }

    async fn run(&self) -> Result<Printed> {
        let failure = |how: String| Error::new(format!("{} {how}", self.called)).with_help(self.help);
        let mut command = Command::new(self.program);
        // What it says on standard error may hold a secret.
        command.args(&self.arguments).stdin(Stdio::null()).stderr(Stdio::null());
        let ended =
            tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(move || command.output())).await;
        match ended {
            Ok(Ok(Ok(output))) if output.status.success() => {
                parse(&output.stdout).ok_or_else(|| failure("printed no credentials".to_owned()))
            }
            Ok(Ok(Ok(output))) => Err(failure(format!("failed ({})", output.status))),
            Ok(Ok(Err(error))) => Err(failure(format!("could not be started: {error}"))),
            _ => Err(failure(format!("did not finish within {TIMEOUT:?}"))),
        }
    }
}

fn parse(json: &[u8]) -> Option<Printed> {
    let json: serde_json::Value = serde_json::from_slice(json).ok()?;
    let text = |name: &str| json.get(name)?.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
    let (key_id, secret_key, token) = (text("AccessKeyId")?, text("SecretAccessKey")?, text("SessionToken"));
    let expiry = text("Expiration").map(|time| time.parse::<Timestamp>()).transpose().ok()?;
    let left =
        expiry.map(|expiry| Duration::try_from(expiry.duration_since(Timestamp::now())).unwrap_or_default());
    let renewal = left.and_then(|left| Instant::now().checked_add(left - MARGIN.min(left / 2)));
    Some(Printed { credential: Arc::new(AwsCredential { key_id, secret_key, token }), renewal })
}

#[async_trait]
impl CredentialProvider for Process {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut latest = self.latest.lock().await;
        let printed = match latest.take().filter(|it| it.renewal.is_none_or(|due| Instant::now() < due)) {
            Some(printed) => printed,
            None => (self.run().await)
                .map_err(|error| object_store::Error::Generic { store: "S3", source: Box::new(error) })?,
        };
        Ok(Arc::clone(&latest.insert(printed).credential))
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.called)
    }
}
