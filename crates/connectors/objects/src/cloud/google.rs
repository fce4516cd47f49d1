//! Google Cloud Storage, with application default credentials.

use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use rowproof_model::Result;

use super::client::Client;
use super::environment::{Environment, Settings};
use super::errors::Wording;
use super::transport::{self, Transport};
use crate::bucket::Bucket;

const DEFAULT_FILE: &str = "google_application_credentials";
const TOKEN: &str = "google_bearer_token";
const UNSIGNED: &str = "google_skip_signature";
const LOGIN: [&str; 5] =
    [DEFAULT_FILE, TOKEN, "google_service_account", "google_service_account_key", UNSIGNED];
const ENDPOINT: &str = "google_base_url";

pub(super) fn connect(bucket: &Bucket, environment: &Environment) -> Result<Client> {
    let settings = settings(bucket, environment);
    let endpoint = settings.get(ENDPOINT).map(|url| url.trim_end_matches('/').to_owned());
    let builder =
        GoogleCloudStorageBuilder::new().with_client_options(transport::options(endpoint.as_deref())?);
    let builder = (settings.apply(builder, GoogleCloudStorageBuilder::with_config))
        .with_bucket_name(&bucket.name)
        .with_retry(transport::retries(transport::ATTEMPTS))
        .with_http_connector(Transport);
    let mut wording = Wording::new(bucket, environment);
    let build = |builder: GoogleCloudStorageBuilder| builder.build().map_err(|error| wording.explain(&error));
    let login = match () {
        () if settings.is_true(UNSIGNED) => None,
        () if settings.has_any(&LOGIN[..4]) => Some(settings.get(DEFAULT_FILE).unwrap_or("the environment")),
        () if environment.is_true("NO_GCE_CHECK") => None,
        () => transport::has_identity(build(builder.clone())?.credentials())?
            .then_some("the machine's service account"),
    };
    let store = build(builder.with_skip_signature(login.is_none()))?;
    let identity = format!("{}/{}", endpoint.as_deref().unwrap_or("gs:/"), bucket.name);
    (wording.login, wording.endpoint) = (login.map(str::to_owned), endpoint);
    Ok(Client::new(store, identity, wording))
}

fn settings(bucket: &Bucket, environment: &Environment) -> Settings {
    let mut settings = Settings::of::<GoogleConfigKey>(&environment.starting_with("GOOGLE_"));
    settings.fall_back(TOKEN, environment.get("GOOGLE_OAUTH_ACCESS_TOKEN"));
    if let Some(host) = environment.get("STORAGE_EMULATOR_HOST") {
        let scheme = if host.contains("://") { "" } else { "http://" };
        settings.fall_back(ENDPOINT, Some(&format!("{scheme}{}", host.trim_end_matches('/'))));
        settings.fall_back(UNSIGNED, Some("true"));
    }
    settings.overlay(Settings::of::<GoogleConfigKey>(&bucket.settings), &[&LOGIN]);
    if !settings.has_any(&LOGIN[..4]) {
        let folder = environment.path("CLOUDSDK_CONFIG", ".config/gcloud");
        let file = folder.map(|it| it.join("application_default_credentials.json")).filter(|it| it.is_file());
        settings.fall_back(DEFAULT_FILE, file.as_deref().and_then(|file| file.to_str()));
    }
    settings
}
