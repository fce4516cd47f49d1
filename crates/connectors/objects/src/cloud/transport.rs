//! Timeouts and retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, CredentialProvider, RetryConfig};
use rowproof_model::{Error, Result};

use super::runtime::Task;

/// The pauses between so many attempts come to about half a minute.
pub(super) const ATTEMPTS: usize = 11;
/// A server that has never answered is more likely mistyped than down.
const FIRST_ATTEMPTS: u32 = 3;
const SILENCE: Duration = Duration::from_secs(30);
/// Outside its cloud, nothing answers at a metadata service's address.
const METADATA_PATIENCE: Duration = Duration::from_secs(3);

/// No limit is put on a whole request, since a slow link may take long over one.
pub(super) fn options(endpoint: Option<&str>) -> Result<ClientOptions> {
    let scheme = endpoint.map(|url| url.split_once("://").map_or("", |(scheme, _)| scheme));
    let is_odd = |c: char| "@?#".contains(c) || !c.is_ascii_graphic();
    if !matches!(scheme, None | Some("http" | "https")) || endpoint.is_some_and(|url| url.contains(is_odd)) {
        return Err(Error::new("the store's endpoint is not a plain http:// or https:// URL")
            .with_help("give it as https://HOST:PORT, without a login or parameters"));
    }
    let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE);
    Ok(options.with_allow_http(scheme == Some("http")))
}

pub(super) fn retries(attempts: usize) -> RetryConfig {
    let backoff = BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(15),
        base: 3.,
    };
    RetryConfig { backoff, max_retries: attempts.saturating_sub(1), retry_timeout: 4 * SILENCE }
}

/// Whether a metadata service gives this machine credentials.
pub(super) fn has_identity<T: 'static>(
    service: &Arc<dyn CredentialProvider<Credential = T>>,
) -> Result<bool> {
    let service = Arc::clone(service);
    Task::run(async move {
        let answer = tokio::time::timeout(METADATA_PATIENCE, service.get_credential()).await;
        Ok(matches!(answer, Ok(Ok(_))))
    })
}

/// Changes which failures the `object_store` crate retries.
#[derive(Debug)]
pub(super) struct Transport;

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Service { client, has_answered: false.into(), failures: 0.into() }))
    }
}

#[derive(Debug)]
struct Service {
    client: HttpClient,
    has_answered: AtomicBool,
    /// Before the first answer.
    failures: AtomicU32,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let query = request.uri().query().unwrap_or_default();
        let is_listing = query.split('&').any(|pair| ["list-type=2", "comp=list"].contains(&pair));
        let response = self.client.execute(request).await.map_err(|error| {
            let is_hopeless = !self.has_answered.load(Ordering::Relaxed)
                && self.failures.fetch_add(1, Ordering::Relaxed) >= FIRST_ATTEMPTS - 1;
            if is_hopeless { HttpError::new(HttpErrorKind::Unknown, error) } else { error }
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        if !is_listing {
            return Ok(response);
        }
        // The crate resumes an object's body that is cut, but not a listing's.
        let (head, body) = response.into_parts();
        let body = body.bytes().await.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?;
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}
