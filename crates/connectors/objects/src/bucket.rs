//! What an object's URL says before its key: the cloud, the bucket, and whose credentials to use.

use rowproof_model::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
}

/// With Hadoop's, which the metadata of lakes holds.
const SCHEMES: [(&str, Cloud); 10] = [
    ("s3", Cloud::Aws),
    ("s3a", Cloud::Aws),
    ("s3n", Cloud::Aws),
    ("gs", Cloud::Google),
    ("gcs", Cloud::Google),
    ("az", Cloud::Azure),
    ("abfs", Cloud::Azure),
    ("abfss", Cloud::Azure),
    ("wasb", Cloud::Azure),
    ("wasbs", Cloud::Azure),
];

/// A lake's metadata may hold any URL, so credentials go to no other domain unless the user's settings name it.
const AZURE_DOMAINS: [&str; 4] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];

/// No `Debug`, since its settings may be secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    /// The URL up to the key, as it was given.
    pub shown: String,
    pub cloud: Cloud,
    pub name: String,
    /// In `s3://PROFILE@BUCKET`.
    pub profile: Option<String>,
    /// In `az://CONTAINER@ACCOUNT`, with the domain that follows `ACCOUNT.dfs.` if there is one.
    pub account: Option<(String, Option<&'static str>)>,
    /// They take the place of the environment's.
    pub settings: Vec<(String, String)>,
}

/// Whether `address` is meant as an object's URL, be it sound or not.
pub fn is_url(address: &str) -> bool {
    split(address).is_some()
}

fn split(address: &str) -> Option<(&'static str, Cloud, &str)> {
    let (given, rest) = address.split_once("://")?;
    let &(scheme, cloud) = SCHEMES.iter().find(|(scheme, _)| scheme.eq_ignore_ascii_case(given))?;
    Some((scheme, cloud, rest))
}

impl Bucket {
    /// With the key, or `None` for what is no object's URL. An error never repeats the URL, which may hold a secret.
    pub(crate) fn parse(address: &str) -> Result<Option<(Bucket, &str)>> {
        let Some((scheme, cloud, rest)) = split(address) else { return Ok(None) };
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        if rest.contains('?') || (authority.contains(':') && rest.contains('@')) {
            return Err(Error::new(format!("{scheme}:// takes no key, token or other parameter in its URL"))
                .with_help(cloud.credentials_help()));
        }
        let malformed = || {
            Error::new(format!("the {scheme}:// URL does not name a bucket"))
                .with_help(format!("give it as {}", cloud.form()))
        };
        let (name, profile, account) = match (cloud, authority.split_once('@')) {
            (_, None) => (authority, None, None),
            (Cloud::Aws, Some((profile, name))) if is_name(profile) => (name, Some(profile.to_owned()), None),
            (Cloud::Azure, Some((name, host))) => (name, None, Some(account(host).ok_or_else(malformed)?)),
            _ => return Err(malformed()),
        };
        if !is_name(name) {
            return Err(malformed());
        }
        let (shown, name) = (format!("{scheme}://{authority}"), name.to_owned());
        Ok(Some((Bucket { shown, cloud, name, profile, account, settings: Vec::new() }, key)))
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte);
    !text.is_empty() && !text.starts_with('.') && text.bytes().all(is_allowed)
}

fn account(host: &str) -> Option<(String, Option<&'static str>)> {
    let (name, domain) = match host.split_once('.') {
        None => (host, None),
        Some((name, rest)) => {
            let given = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
            (name, Some(AZURE_DOMAINS.into_iter().find(|domain| *domain == given)?))
        }
    };
    is_name(name).then(|| (name.to_owned(), domain))
}

impl Cloud {
    fn form(self) -> &'static str {
        match self {
            Cloud::Aws => "s3://BUCKET/KEY or s3://PROFILE@BUCKET/KEY; AWS_ENDPOINT_URL names another server",
            Cloud::Google => "gs://BUCKET/KEY",
            Cloud::Azure => "az://CONTAINER/KEY or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY",
        }
    }

    pub(crate) fn credentials_help(self) -> &'static str {
        match self {
            Cloud::Aws => "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE",
            Cloud::Google => {
                "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
            }
            Cloud::Azure => "run `az login`, or set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN",
        }
    }
}
