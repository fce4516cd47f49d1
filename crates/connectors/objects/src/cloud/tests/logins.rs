//! Where credentials come from. Each client is given its whole environment, in which every address is on loopback.

use rowproof_model::{ErrorKind, Result};
use rowproof_testkit::{Answer, HttpProxy, Seaweed};
use tempfile::TempDir;

use super::super::environment::Environment;
use super::super::{aws, connect, transport};
use super::proxy;
use crate::bucket::Bucket;
use crate::store::Store;

const OFFLINE: &str = "AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true";

/// Lists the bucket twice. `variables` is split at spaces, and a later one wins.
fn list(url: &str, variables: &str) -> Result<()> {
    let pairs = OFFLINE.split(' ').chain(variables.split(' ')).filter_map(|pair| pair.split_once('='));
    let environment = Environment::of(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let client = connect(&Bucket::parse(url)?.unwrap().0, &environment)?;
    (0..2).try_for_each(|_| client.list("nothing/", true, 1).map(drop))
}

/// The cause and the remedy.
fn refusal(url: &str, variables: &str) -> String {
    let error = list(url, variables).unwrap_err();
    format!("{error}; {}", error.help().unwrap())
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)) && !text.contains("hunter2"), "{text}");
}

#[test]
fn keys_and_endpoints_come_from_variables_profiles_and_commands() {
    let (proxy, home, secret) = (proxy(), TempDir::new().unwrap(), Seaweed::shared().secret_key());
    let (endpoint, id, folder) = (proxy.endpoint(), Seaweed::KEY_ID, home.path().display());
    let printed = |expiry: &str| {
        let json =
            format!(r#"{{"AccessKeyId": "{id}", "SecretAccessKey": "{secret}", "Expiration": "{expiry}"}}"#);
        format!("endpoint_url = {endpoint}\ncredential_process = echo >>{folder}/runs; echo '{json}'")
    };
    let config = format!(
        "[default]\nendpoint_url = {endpoint}\nregion = eu-west-1\n# region = no\n\
         [profile audit]\nservices = local\n[services local]\ns3 =\n  endpoint_url = {endpoint}\n\
         [profile lasting]\n{}\n[profile expired]\n{}\n\
         [profile broken]\nendpoint_url = {endpoint}\ncredential_process = echo hunter2; exit 3\n",
        printed("2999-01-01T00:00:00Z"),
        printed("2001-01-01T00:00:00+00:00"),
    );
    let keys = format!("aws_access_key_id = {id}\r\naws_secret_access_key={secret}\r\n");
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(home.path().join(".aws/config"), config).unwrap();
    std::fs::write(home.path().join(".aws/credentials"), format!("[default]\n{keys}[audit]\n{keys}"))
        .unwrap();

    list("s3://lake", &format!("HOME={folder}")).unwrap();
    assert_has(&proxy.take_requests()[0], &["/eu-west-1/s3/"]);
    list("s3://lake", &format!("HOME={folder} AWS_PROFILE=audit AWS_DEFAULT_REGION=us-west-2")).unwrap();
    assert_has(&proxy.take_requests()[0], &["/us-west-2/s3/"]);
    let wrong = format!("HOME={folder} AWS_ACCESS_KEY_ID={id} AWS_SECRET_ACCESS_KEY=hunter2");
    assert_has(&refusal("s3://lake", &wrong), &["403", "SignatureDoesNotMatch", "from the environment"]);
    let elsewhere = self::proxy();
    list("s3://audit@lake", &format!("{wrong} AWS_ENDPOINT_URL={}", elsewhere.endpoint())).unwrap();
    assert!(elsewhere.take_requests().is_empty());
    for (profile, runs) in [("lasting", 1), ("expired", 3)] {
        list("s3://lake", &format!("HOME={folder} AWS_PROFILE={profile}")).unwrap();
        assert_eq!(std::fs::read(home.path().join("runs")).unwrap().len(), runs);
    }
    assert_has(&refusal("s3://broken@lake", &wrong), &["credential_process", "`broken`", "3"]);
    assert_has(&refusal("s3://absent@lake", &wrong), &["no profile `absent`"]);
}

#[test]
fn without_keys_the_instance_is_asked_and_then_only_a_public_bucket_opens() {
    let (proxy, instance, secret) = (proxy(), proxy(), Seaweed::shared().secret_key());
    let plain = format!(
        "AWS_ENDPOINT_URL={} AWS_EC2_METADATA_SERVICE_ENDPOINT={}",
        proxy.endpoint(),
        instance.endpoint()
    );
    let on_ec2 = format!("{plain} AWS_EC2_METADATA_DISABLED=false");
    list("s3://public", &plain).unwrap();
    assert_has(&refusal("s3://lake", &plain), &["no credentials were found", "AWS_PROFILE"]);
    assert!(instance.take_requests().is_empty());
    instance.answer(|_| Answer::Own(404, "", String::new()));
    assert_has(&refusal("s3://lake", &on_ec2), &["no credentials were found"]);
    let keys = format!(
        r#"{{"AccessKeyId": "{}", "SecretAccessKey": "{secret}", "Token": "session", "Expiration": "2999-01-01T00:00:00Z"}}"#,
        Seaweed::KEY_ID
    );
    instance.answer(move |it| {
        Answer::Own(200, "", if it.contains("/role ") { keys.clone() } else { "role".to_owned() })
    });
    proxy.answer(|_| Answer::Own(200, "", "<ListBucketResult/>".to_owned()));
    list("s3://lake", &on_ec2).unwrap();
    assert_has(
        &proxy.take_requests().pop().unwrap(),
        &["x-amz-security-token: session", "Credential=rowproof/"],
    );
}

#[test]
fn a_failure_says_what_the_store_said_without_any_secret() {
    let proxy = proxy();
    let login = "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=x AWS_SESSION_TOKEN=hunter2 AWS_MAX_ATTEMPTS=2";
    let variables = format!("{login} AWS_ENDPOINT_URL={}", proxy.endpoint());
    let echo =
        "<Error><Code>ExpiredToken</Code><Message>hunter2 is old</Message><Token-0>hunter2</Token-0></Error>";
    proxy.answer(move |_| Answer::Own(400, "", echo.to_owned()));
    assert_has(&refusal("s3://lake", &variables), &["400", "ExpiredToken", "are current"]);
    proxy.answer(|_| Answer::Own(301, "x-amz-bucket-region: ap-south-1\r\n", String::new()));
    assert_has(&refusal("s3://lake", &variables), &["another region", "AWS_REGION"]);
    let options = transport::options(Some(&proxy.endpoint())).unwrap();
    assert_eq!(aws::region_of(proxy.endpoint() + "/lake", options).unwrap().unwrap(), "ap-south-1");
    proxy.take_requests();
    proxy.answer(|_| Answer::Own(503, "", String::new()));
    assert_eq!(list("s3://lake", &variables).unwrap_err().kind(), ErrorKind::Disconnected);
    assert_eq!(proxy.take_requests().len(), 2);
    let with_login = proxy.endpoint().replace("//", "//me:hunter2@");
    assert_has(
        &refusal("s3://lake", &format!("{login} AWS_ENDPOINT_URL={with_login}")),
        &["without a login"],
    );
}

/// Neither cloud's server runs here, so this shows only what would be sent to it.
#[test]
fn google_and_azure_are_sent_the_credentials_that_their_variables_give() {
    let store = HttpProxy::to(0);
    store.answer(|_| Answer::Own(403, "", "<Error><Code>Denied</Code></Error>".to_owned()));
    let (endpoint, sent) = (store.endpoint(), || store.take_requests().concat());
    assert_has(&refusal("gs://lake", &format!("GOOGLE_BASE_URL={endpoint}")), &["no credentials", "gcloud"]);
    assert!(!sent().contains("authorization"));
    let google = format!("GOOGLE_BASE_URL={endpoint} GOOGLE_OAUTH_ACCESS_TOKEN=hunter2");
    assert_has(&refusal("gcs://lake", &google), &["403", "Denied"]);
    assert!(sent().contains("authorization: Bearer hunter2"));
    let signed = format!("AccountName=one;BlobEndpoint={endpoint};SharedAccessSignature=sv=1&sig=hunter2");
    assert_has(
        &refusal("az://lake", &format!("AZURE_STORAGE_CONNECTION_STRING={signed}")),
        &["403", "Denied"],
    );
    assert!(sent().contains("sig=hunter2"));
    let keyed = format!("AZURE_STORAGE_ENDPOINT={endpoint} AZURE_STORAGE_KEY=hunter22");
    assert_has(&refusal("az://lake", &keyed), &["AZURE_STORAGE_ACCOUNT"]);
    assert_has(&refusal("abfss://lake@two.dfs.core.windows.net", &keyed), &["403"]);
    assert!(sent().contains("authorization: SharedKey two:"));
}
