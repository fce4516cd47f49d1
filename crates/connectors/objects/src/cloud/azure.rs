//! Azure's Blob Storage, which also serves Data Lake Storage and OneLake.

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use rowproof_model::{Error, Result};

use super::client::Client;
use super::environment::{Environment, Settings};
use super::errors::Wording;
use super::transport::{self, Transport};
use crate::bucket::Bucket;

const ACCOUNT: &str = "azure_storage_account_name";
const ENDPOINT: &str = "azure_storage_endpoint";
const KEY: &str = "azure_storage_account_key";
const SAS: &str = "azure_storage_sas_key";
const EMULATOR: &str = "azure_storage_use_emulator";
const CLI: &str = "azure_use_azure_cli";
const UNSIGNED: &str = "azure_skip_signature";
const CREDENTIALS: [&str; 7] = [
    KEY,
    SAS,
    "azure_storage_token",
    "azure_storage_client_secret",
    "azure_federated_token_file",
    "azure_fabric_session_token",
    "azure_credential_type",
];

pub(super) fn connect(bucket: &Bucket, environment: &Environment) -> Result<Client> {
    let settings = settings(bucket, environment);
    let is_emulated = settings.is_true(EMULATOR);
    let account = settings.get(ACCOUNT).or(is_emulated.then_some("devstoreaccount1")).ok_or_else(|| {
        Error::new("nothing names its storage account")
            .with_help("set AZURE_STORAGE_ACCOUNT, or give the URL as az://CONTAINER@ACCOUNT/KEY")
    })?;
    let endpoint = settings.get(ENDPOINT).map(|url| url.trim_end_matches('/').to_owned());
    let builder = MicrosoftAzureBuilder::new().with_client_options(transport::options(endpoint.as_deref())?);
    let mut builder = (settings.apply(builder, MicrosoftAzureBuilder::with_config))
        .with_container_name(&bucket.name)
        .with_retry(transport::retries(transport::ATTEMPTS))
        .with_http_connector(Transport);
    let mut wording = Wording::new(bucket, environment);
    let build = |builder: MicrosoftAzureBuilder| builder.build().map_err(|error| wording.explain(&error));
    let profile = environment.path("AZURE_CONFIG_DIR", ".azure").map(|it| it.join("azureProfile.json"));
    let login = match () {
        () if settings.is_true(UNSIGNED) => None,
        () if is_emulated || settings.has_any(&CREDENTIALS) || settings.is_true(CLI) => {
            Some("the environment")
        }
        () if profile.is_some_and(|file| is_logged_in(&file)) && !settings.has_any(&[CLI]) => {
            builder = builder.with_use_azure_cli(true);
            Some("`az login`")
        }
        () => {
            transport::has_identity(build(builder.clone())?.credentials())?.then_some("the managed identity")
        }
    };
    let store = build(builder.with_skip_signature(login.is_none()))?;
    let usual = format!("https://{account}.blob.core.windows.net");
    let identity = format!("{}/{}", endpoint.as_deref().unwrap_or(&usual), bucket.name);
    (wording.login, wording.endpoint) = (login.map(str::to_owned), endpoint);
    Ok(Client::new(store, identity, wording))
}

/// The Azure CLI keeps the file after a logout, without any user.
fn is_logged_in(profile: &std::path::Path) -> bool {
    std::fs::read(profile).is_ok_and(|json| String::from_utf8_lossy(&json).contains("\"user\""))
}

fn settings(bucket: &Bucket, environment: &Environment) -> Settings {
    let mut settings = Settings::of::<AzureConfigKey>(&environment.starting_with("AZURE_"));
    settings.fall_back(ACCOUNT, environment.get("AZURE_STORAGE_ACCOUNT"));
    settings.fall_back(KEY, environment.get("AZURE_STORAGE_KEY"));
    settings.fall_back("azure_msi_endpoint", environment.get("IDENTITY_ENDPOINT"));
    if let Some(text) = environment.get("AZURE_STORAGE_CONNECTION_STRING") {
        settings.overlay(connection_string(text), &[&CREDENTIALS, &[ACCOUNT, ENDPOINT]]);
    }
    // Another account's endpoint would give that account's container of the same name.
    if let (Some((own, _)), Some(other)) = (&bucket.account, settings.get(ACCOUNT))
        && own != other
    {
        settings.remove(&[ENDPOINT, KEY, SAS]);
    }
    settings.overlay(
        Settings::of::<AzureConfigKey>(&bucket.settings),
        &[&[&CREDENTIALS[..], &[UNSIGNED]].concat()],
    );
    if let Some((account, domain)) = &bucket.account {
        settings.set(ACCOUNT, account);
        settings
            .fall_back(ENDPOINT, domain.map(|domain| format!("https://{account}.blob.{domain}")).as_deref());
    }
    settings
}

fn connection_string(text: &str) -> Settings {
    let pairs = || text.split(';').filter_map(|pair| pair.trim().split_once('='));
    let part =
        |name: &str| pairs().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let in_endpoint =
        || part("BlobEndpoint")?.split_once("://")?.1.split_once(".blob.").map(|(name, _)| name);
    let account = part("AccountName").or_else(in_endpoint);
    let by_suffix =
        account.zip(part("EndpointSuffix")).map(|(name, suffix)| format!("https://{name}.blob.{suffix}"));
    let mut settings = Settings::default();
    settings.fall_back(ACCOUNT, account);
    settings.fall_back(ENDPOINT, part("BlobEndpoint").or(by_suffix.as_deref()));
    settings.fall_back(KEY, part("AccountKey"));
    settings.fall_back(SAS, part("SharedAccessSignature"));
    settings.fall_back(EMULATOR, part("UseDevelopmentStorage"));
    settings
}
