//! AWS Signature Version 4 for a catalog's requests, with the credentials that S3 would be read with.

use std::collections::HashMap;
use std::sync::Arc;

use ::iceberg::ErrorKind;
use async_trait::async_trait;
use delta_kernel::object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use delta_kernel::object_store::client::{HttpRequest as Unsigned, HttpRequestBody};
use iceberg_catalog_rest::{AuthManager, AuthSession, HttpClient, HttpRequest};
use rowproof_model::{Error, Result};
use rowproof_objects::aws_login;

type Properties = HashMap<String, String>;

#[derive(Clone)]
pub(super) struct Signer {
    credentials: AwsCredentialProvider,
    service: String,
    region: String,
}

impl Signer {
    pub(super) fn new(service: &str, region: Option<&str>) -> Result<Signer> {
        let (credentials, usual) = aws_login()?.ok_or_else(|| {
            Error::new("there are no AWS credentials to sign the catalog's requests with").with_help(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile in AWS_PROFILE",
            )
        })?;
        let region = region.map(str::to_owned).or(usual).ok_or_else(|| {
            Error::new("no region is known to sign for")
                .with_help("set AWS_REGION, or add &region=NAME to the address")
        })?;
        Ok(Signer { credentials, service: service.to_owned(), region })
    }
}

impl std::fmt::Debug for Signer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Signer(..)")
    }
}

#[async_trait]
impl AuthManager for Signer {
    async fn init_session(&self, _: &HttpClient, _: &Properties) -> ::iceberg::Result<Box<dyn AuthSession>> {
        Ok(Box::new(self.clone()))
    }

    async fn catalog_session(
        &self,
        _: &HttpClient,
        _: &Properties,
    ) -> ::iceberg::Result<Arc<dyn AuthSession>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl AuthSession for Signer {
    /// No request that only reads has a body.
    async fn authenticate(&self, request: &mut HttpRequest) -> ::iceberg::Result<()> {
        let failed = |why: &str| ::iceberg::Error::new(ErrorKind::Unexpected, why);
        let credential = self.credentials.get_credential().await;
        let credential =
            credential.map_err(|_| failed("no AWS credentials were found to sign the request"))?;
        let mut copy = Unsigned::new(HttpRequestBody::empty());
        *copy.method_mut() = request.method().clone();
        *copy.uri_mut() = request.url_str().parse().map_err(|_| failed("the URL cannot be signed"))?;
        let signed =
            AwsAuthorizer::new(&credential, &self.service, &self.region).try_authorize(&mut copy, None);
        signed.map_err(|_| failed("the request cannot be signed"))?;
        request.headers_mut().extend(copy.headers().clone());
        Ok(())
    }
}
