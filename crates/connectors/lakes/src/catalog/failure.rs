//! A failed request, without the bodies and headers that the crate's errors quote. Those may hold tokens and keys.

use std::error::Error as _;

use ::iceberg::ErrorKind as Theirs;
use rowproof_model::{Error, ErrorKind};

pub(super) struct Failure {
    pub status: Option<u16>,
    /// Whether another try, after a new login, may succeed.
    pub may_pass: bool,
    error: Error,
}

impl Failure {
    pub(super) fn of(error: &::iceberg::Error, secret: Option<&str>) -> Failure {
        let status = status(&error.to_string());
        let is_unreached = error.source().is_some_and(|cause| cause.is::<reqwest::Error>());
        let hidden =
            |text: &str| secret.map_or_else(|| text.to_owned(), |secret| text.replace(secret, "***"));
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = hidden(&cause.map_or_else(|| error.message().to_owned(), ToString::to_string));
        let worded = match (error.kind(), status) {
            (Theirs::NamespaceNotFound | Theirs::TableNotFound, _) => {
                Error::new("the catalog does not have it").with_help("check its name, and the address's `warehouse`")
            }
            _ if is_unreached => Error::new(format!("cannot reach the catalog: {cause}"))
                .with_help("check its host and port, and whether it takes http or https")
                .with_kind(ErrorKind::Disconnected),
            (_, Some(status @ (401 | 403 | 419))) => Error::new(format!("the catalog refused the login (HTTP {status})"))
                .with_help("give it TOKEN as :TOKEN@HOST, an OAuth client as ID:SECRET@HOST, or sign with ?sigv4=SERVICE"),
            (_, Some(status)) => Error::new(format!("the catalog answered with HTTP {status}"))
                .with_help("check the address's path, which /v1/config must follow, its `warehouse` and its login"),
            _ => Error::new(format!("the catalog's answer cannot be used: {cause:.300}"))
                .with_help("check that the address leads to an Iceberg REST catalog"),
        };
        Failure {
            status,
            may_pass: is_unreached || matches!(status, Some(401 | 419 | 429 | 500..)),
            error: worded,
        }
    }
}

/// The crate shows it only in its text.
fn status(text: &str) -> Option<u16> {
    let after = |label: &str| text.split_once(label)?.1.get(..3)?.parse().ok();
    after("{ status: ").or_else(|| after("code: "))
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        failure.error
    }
}
