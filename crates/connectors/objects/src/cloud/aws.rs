//! S3, and the stores that speak its protocol. Settings are looked for in the same order as by AWS's own programs.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredentialProvider};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody};
use object_store::{Certificate, ClientOptions};
use rowproof_model::{Error, Result};

use super::client::Client;
use super::environment::{Environment, Settings};
use super::errors::Wording;
use super::process::Process;
use super::profile::Profile;
use super::runtime::Task;
use super::transport::{self, Transport};
use crate::bucket::Bucket;

const KEY_ID: &str = "aws_access_key_id";
const TOKEN: &str = "aws_session_token";
const KEYS: [&str; 3] = [KEY_ID, "aws_secret_access_key", TOKEN];
const WEB_IDENTITY: &str = "aws_web_identity_token_file";
const CONTAINER: [&str; 2] =
    ["aws_container_credentials_relative_uri", "aws_container_authorization_token_file"];
const UNSIGNED: &str = "aws_skip_signature";
const LOGIN: [&str; 5] = [KEYS[0], KEYS[1], KEYS[2], WEB_IDENTITY, UNSIGNED];
const ENDPOINTS: [&str; 2] = ["aws_endpoint_url_s3", "aws_endpoint"];
const REGIONS: [&str; 2] = ["aws_region", "aws_default_region"];
const USUAL_REGION: &str = "us-east-1";
/// A profile with one of these gets its credentials from a service.
const INDIRECT: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

enum Login {
    /// By the settings, which came from there.
    Given(String),
    Printed(Process),
    /// By the role of the EC2 instance, if this is one.
    Instance,
    None,
}

/// All that is known of a bucket before it is contacted.
struct Setup {
    builder: AmazonS3Builder,
    options: ClientOptions,
    region: Option<String>,
    wording: Wording,
}

pub(super) fn connect(bucket: &Bucket, environment: &Environment) -> Result<Client> {
    let Setup { builder, options, region, wording } = Setup::of(bucket, environment)?;
    let region = region.unwrap_or_else(|| USUAL_REGION.to_owned());
    let builder = match &wording.endpoint {
        Some(_) => builder,
        None if region.starts_with("cn-") => {
            builder.with_endpoint(format!("https://s3.{region}.amazonaws.com.cn"))
        }
        None => {
            let url = format!("https://s3.{region}.amazonaws.com/{}", bucket.name);
            builder.with_region(region_of(url, options)?.unwrap_or(region))
        }
    };
    let store = builder.build().map_err(|error| wording.explain(&error))?;
    let identity = format!("{}/{}", wording.endpoint.as_deref().unwrap_or("s3:/"), bucket.name);
    Ok(Client::new(store, identity, wording))
}

/// For signing requests to another of AWS's services: the credentials that S3 would get, and the region if one is set.
/// `None` if there are no credentials. It contacts no bucket.
pub fn aws_login() -> Result<Option<(AwsCredentialProvider, Option<String>)>> {
    let Some((bucket, _)) = Bucket::parse("s3://any")? else { return Ok(None) };
    let Setup { builder, region, wording, .. } = Setup::of(&bucket, &Environment::of_process())?;
    let store = builder.build().map_err(|error| wording.explain(&error))?;
    Ok(wording.login.map(|_| (Arc::clone(store.credentials()), region)))
}

impl Setup {
    fn of(bucket: &Bucket, environment: &Environment) -> Result<Setup> {
        let (mut settings, profile) = settings(bucket, environment)?;
        let login = login(&mut settings, &profile, environment);
        let first = |names: [&str; 2]| names.iter().find_map(|name| settings.get(name));
        let (endpoint, region) = (first(ENDPOINTS), first(REGIONS));
        if [settings.get(KEY_ID), settings.get(TOKEN), region].into_iter().flatten().any(is_no_word) {
            return Err(Error::new(
                "AWS's key id, session token or region has a space or an odd character in it",
            )
            .with_help("check how it was copied"));
        }
        let mut options = transport::options(endpoint)?;
        if let Some(path) = environment.get("AWS_CA_BUNDLE").or(profile.get("ca_bundle")) {
            options = authorities(path)?.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        let attempts = environment.get("AWS_MAX_ATTEMPTS").or(profile.get("max_attempts"));
        let attempts = attempts.and_then(|count| count.parse().ok()).unwrap_or(transport::ATTEMPTS);
        let builder = AmazonS3Builder::new().with_client_options(options.clone());
        let builder = (settings.apply(builder, AmazonS3Builder::with_config))
            .with_bucket_name(&bucket.name)
            .with_region(region.unwrap_or(USUAL_REGION))
            .with_retry(transport::retries(attempts))
            .with_http_connector(Transport);
        let mut wording = Wording::new(bucket, environment);
        let build = || builder.clone().build().map_err(|error| wording.explain(&error));
        let (builder, login) = match login {
            Login::Given(origin) => (builder, Some(origin)),
            Login::Printed(process) => {
                (builder.with_credentials(Arc::new(process)), Some(format!("the profile `{}`", profile.name)))
            }
            Login::Instance if transport::has_identity(build()?.credentials())? => {
                (builder, Some("the instance's role".to_owned()))
            }
            Login::Instance | Login::None => (builder.with_skip_signature(true), None),
        };
        (wording.login, wording.endpoint) = (login, endpoint.map(|url| url.trim_end_matches('/').to_owned()));
        Ok(Setup { builder, options, region: region.map(str::to_owned), wording })
    }
}

fn settings(bucket: &Bucket, environment: &Environment) -> Result<(Settings, Profile)> {
    let named = bucket.profile.as_deref().or(environment.get("AWS_PROFILE"));
    let profile =
        Profile::read(named.or(environment.get("AWS_DEFAULT_PROFILE")).unwrap_or("default"), environment)?;
    let mut of_profile = Settings::default();
    of_profile.fall_back(ENDPOINTS[0], profile.get("s3.endpoint_url").or(profile.get("endpoint_url")));
    of_profile.fall_back(REGIONS[0], profile.get("region"));
    let mut variables = Settings::of::<AmazonS3ConfigKey>(&environment.starting_with("AWS_"));
    variables.fall_back("aws_metadata_endpoint", environment.get("AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    // A profile in the URL is for one side alone, so the variables may be meant for the other.
    let (mut settings, over) = if bucket.profile.is_some() {
        variables.remove(&[&LOGIN[..], &ENDPOINTS].concat());
        (variables, of_profile)
    } else {
        (of_profile, variables)
    };
    for over in [over, Settings::of::<AmazonS3ConfigKey>(&bucket.settings)] {
        settings.overlay(over, &[&LOGIN, &ENDPOINTS, &REGIONS]);
    }
    Ok((settings, profile))
}

/// Adds the profile's keys to `settings`, if they are the ones to use.
fn login(settings: &mut Settings, profile: &Profile, environment: &Environment) -> Login {
    if settings.is_true(UNSIGNED) {
        Login::None
    } else if settings.has_any(&KEYS[..2])
        || (settings.has_any(&[WEB_IDENTITY]) && settings.has_any(&["aws_role_arn"]))
    {
        Login::Given("the environment".to_owned())
    } else if INDIRECT.iter().any(|name| profile.get(name).is_some()) {
        Login::Printed(Process::of_aws_cli(&profile.name))
    } else if profile.get(KEY_ID).is_some() {
        settings.remove(&KEYS);
        KEYS.iter().for_each(|name| settings.fall_back(name, profile.get(name)));
        Login::Given(format!("the profile `{}`", profile.name))
    } else if let Some(command) = profile.get("credential_process") {
        Login::Printed(Process::of_profile(&profile.name, command))
    } else if settings.has_any(&CONTAINER) {
        Login::Given("the container's role".to_owned())
    } else if environment.is_true("AWS_EC2_METADATA_DISABLED") {
        Login::None
    } else {
        Login::Instance
    }
}

fn is_no_word(text: &str) -> bool {
    !text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn authorities(path: &str) -> Result<Vec<Certificate>> {
    let found = std::fs::read(path).ok().and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        Error::new(format!("cannot read certificates from {path}"))
            .with_help("set AWS_CA_BUNDLE to a file of certificates in PEM")
    })
}

/// Any of AWS's regions tells anyone where a bucket is. If none answers, the first real request says why.
pub(super) fn region_of(bucket_url: String, options: ClientOptions) -> Result<Option<String>> {
    let ask = async move {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.method_mut(), *request.uri_mut()) = ("HEAD".parse().ok()?, bucket_url.parse().ok()?);
        let response = Transport.connect(&options).ok()?.execute(request).await.ok()?;
        let region = response.headers().get("x-amz-bucket-region")?.to_str().ok()?;
        region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-').then(|| region.to_owned())
    };
    Task::run(async { Ok(ask.await) })
}
