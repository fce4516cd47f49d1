//! Wording a failed request. The `object_store` crate's own messages are long, and quote whole answers, in which a
//! store repeats the tokens that it refuses.

use std::error::Error as StdError;
use std::sync::Arc;

use object_store::RetryError;
use object_store::client::HttpError;
use rowproof_model::{Error, ErrorKind};

use super::environment::Environment;
use crate::bucket::{Bucket, Cloud};

const SECRET_NAMES: [&str; 5] = ["SECRET", "KEY", "TOKEN", "CONNECTION_STRING", "PROXY"];
/// Anything shorter would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;
const MOST_QUOTED: usize = 300;

#[derive(Clone)]
pub(super) struct Wording {
    cloud: Cloud,
    secrets: Arc<[String]>,
    /// Where the credentials came from. `None` if none was found.
    pub login: Option<String>,
    pub endpoint: Option<String>,
}

impl Wording {
    pub(super) fn new(bucket: &Bucket, environment: &Environment) -> Wording {
        let variables =
            ["AWS_", "AZURE_", "GOOGLE_"].into_iter().flat_map(|it| environment.starting_with(it));
        let is_secret = |(name, value): &(String, String)| {
            let name = name.to_uppercase();
            SECRET_NAMES.iter().any(|it| name.contains(it))
                && !name.ends_with("_FILE")
                && value.len() >= SHORTEST_SECRET
        };
        let secrets =
            variables.chain(bucket.settings.iter().cloned()).filter(is_secret).map(|(_, it)| it).collect();
        Wording { cloud: bucket.cloud, secrets, login: Some("the environment".to_owned()), endpoint: None }
    }

    pub(super) fn explain(&self, error: &object_store::Error) -> Error {
        if let Some(own) = find::<Error>(error) {
            return own.clone();
        }
        let store = self.endpoint.as_ref().map_or("the store".to_owned(), |it| format!("the store at {it}"));
        let request = find::<RetryError>(error);
        if let Some(status) = request.and_then(RetryError::status) {
            let body = request.and_then(RetryError::body).unwrap_or_default();
            let (code, message) = (element(body, "Code"), element(body, "Message"));
            let reason = code.map_or(String::new(), |code| {
                format!(" ({})", self.cleaned(&message.map_or(code.to_owned(), |it| format!("{code}: {it}"))))
            });
            return self.advise(
                Error::new(format!("{store} answered {status}{reason}")),
                status.as_u16(),
                code,
            );
        }
        if find::<HttpError>(error).is_some() {
            let cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
            return Error::new(format!("the connection to {store} failed: {}", self.cleaned(&cause)))
                .with_kind(ErrorKind::Disconnected)
                .with_help("check the network, the endpoint and its certificate");
        }
        match error {
            _ if request.is_some() => Error::new(format!("{store} keeps the bucket in another region"))
                .with_help("set AWS_REGION to the bucket's"),
            object_store::Error::InvalidPath { source } => {
                Error::new(format!("it holds a key that is no path: {}", self.cleaned(&source.to_string())))
                    .with_help("move that object out of the folder")
            }
            _ => Error::new(self.cleaned(&error.to_string())).with_help("check the store's settings"),
        }
    }

    fn advise(&self, error: Error, status: u16, code: Option<&str>) -> Error {
        let how = self.cloud.credentials_help();
        match (status, code, &self.login) {
            (408 | 429 | 500.., ..) => {
                error.with_kind(ErrorKind::Disconnected).with_help("try again once the store has recovered")
            }
            (_, Some("AuthorizationHeaderMalformed"), _) => error.with_help("set AWS_REGION to the bucket's"),
            (_, Some("InvalidObjectState" | "BlobArchived"), _) => error.with_help("restore it from its archive"),
            (400 | 401 | 403 | 409, _, None) => error.context("no credentials were found").with_help(how),
            (400 | 401 | 403, _, Some(login)) => error.with_help(format!(
                "check that the credentials from {login} are current, and may list the bucket and read its objects"
            )),
            _ => error.with_help("check the URL and the endpoint"),
        }
    }

    /// One line, without secrets or the parameters of any URL.
    fn cleaned(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        let words = text.lines().next().unwrap_or_default().split(' ');
        let words = words.map(|word| if word.contains("://") { word.split('?').next() } else { Some(word) });
        let line = words.flatten().collect::<Vec<_>>().join(" ");
        line.trim_end_matches('.').chars().filter(|c| !c.is_control()).take(MOST_QUOTED).collect()
    }
}

/// Whether the object that was asked for is no longer the same.
pub(super) fn is_gone(error: &object_store::Error) -> bool {
    matches!(status(error), Some(404 | 412 | 416))
}

pub(super) fn is_refusal(error: &object_store::Error) -> bool {
    matches!(status(error), Some(401 | 403))
}

fn status(error: &object_store::Error) -> Option<u16> {
    Some(find::<RetryError>(error)?.status()?.as_u16())
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |&error| error.source())
}

fn find<T: StdError + 'static>(error: &object_store::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split('<').next()
}
