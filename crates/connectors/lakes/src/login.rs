//! How a REST catalog is reached.

use rowproof_model::Result;

/// Asked at each login, since a token may expire.
pub type Secret = Box<dyn Fn() -> Result<Option<String>> + Send + Sync>;

pub struct CatalogLogin {
    /// What `/v1/config` follows.
    pub uri: String,
    /// With one, the secret is an OAuth client's. Without, it is a bearer token.
    pub client: Option<String>,
    pub secret: Secret,
    /// Under the names that Iceberg's clients give them, such as `warehouse`.
    pub properties: Vec<(String, String)>,
    /// The AWS service for which requests are signed.
    pub signing_name: Option<String>,
    pub signing_region: Option<String>,
    /// Whether to read the files with the keys that the catalog hands out, if it does.
    pub takes_keys: bool,
}
