//! The token that the server makes for itself when it is given none.

use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rowproof_model::{Error, Result};
use rowproof_store::private;

/// The token, and the file under `home` that holds it. It is made on the first call.
pub fn own_token(home: &Path) -> Result<(String, PathBuf)> {
    let path = home.join("serve").join("token");
    let token = read_or_make(&path).map_err(|error| {
        Error::new(format!("cannot use the token in {}: {error}", path.display()))
            .with_help("delete that file to get a new token, or give one with --token-file")
    })?;
    Ok((token, path))
}

fn read_or_make(path: &Path) -> io::Result<String> {
    let file = private::open_or_create(path)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other("other users may read or write it"));
    }
    let fresh = URL_SAFE_NO_PAD.encode(private::random_secret()?) + "\n";
    String::from_utf8(private::keep_secret(file, fresh.as_bytes())?).map_err(io::Error::other)
}
