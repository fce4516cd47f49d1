//! The checks that every request must pass: the token, the `Host` header (against DNS rebinding), the origin (against
//! cross-site requests) and the size of the body.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use ring::hmac;
use rowproof_model::{Error, Result};

use super::problem::Problem;

const MAX_BODY_BYTES: u64 = 4096;
/// They need no token. The page that asks for one needs the last two.
const PUBLIC_PATHS: [&str; 3] = ["/healthz", "/style.css", "/icon.svg"];

#[derive(Clone)]
pub struct Guard {
    /// A MAC made with the token as its key. Verifying a MAC takes constant time, and comparing strings does not.
    token: hmac::Tag,
    allowed_hosts: Vec<String>,
}

fn key(token: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A Bearer token, or the password of HTTP Basic under any user's name.
fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = text(headers, "authorization")?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => STANDARD.decode(value.trim()).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from),
        _ => None,
    }
}

fn is_cross_origin(method: &Method, headers: &HeaderMap, host: &str) -> bool {
    let is_ours =
        |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host));
    // Another site, such as a chat that shows an alert, may link to a page. It cannot read the page.
    let follows_link = method == Method::GET && text(headers, "sec-fetch-dest") == Some("document");
    text(headers, "origin").is_some_and(|origin| !is_ours(origin))
        || text(headers, "sec-fetch-site")
            .is_some_and(|site| !matches!(site, "same-origin" | "none") && !follows_link)
}

impl Guard {
    pub fn new(token: &str, allowed_hosts: Vec<String>) -> Result<Self> {
        if token.trim().is_empty() {
            return Err(Error::new("the token is empty").with_help("use a long random text"));
        }
        Ok(Guard { token: hmac::sign(&key(token.trim().as_bytes()), &[]), allowed_hosts })
    }

    pub async fn middleware(State(guard): State<Guard>, request: Request, next: Next) -> Response {
        let (method, path) = (request.method(), request.uri().path());
        let is_public = PUBLIC_PATHS.contains(&path) && matches!(*method, Method::GET | Method::HEAD);
        if let Some((status, reason)) = guard.refusal(method, is_public, request.headers()) {
            let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"rowproof\"")];
            let challenge = (status == StatusCode::UNAUTHORIZED).then_some(challenge);
            return ([(header::CONNECTION, "close")], challenge, Problem::new(status, reason))
                .into_response();
        }
        if percent_decode_str(path).decode_utf8().is_err() {
            return Problem::invalid("the address is not percent-encoded UTF-8").into_response();
        }
        let is_stranger = is_public && !guard.has_token(request.headers());
        (is_stranger.then_some([(header::CONNECTION, "close")]), next.run(request).await).into_response()
    }

    /// A public route needs no token, and must pass the other checks.
    fn refusal(
        &self,
        method: &Method,
        is_public: bool,
        headers: &HeaderMap,
    ) -> Option<(StatusCode, &'static str)> {
        let host = text(headers, "host").unwrap_or_default();
        let is_large = |length: &str| !length.parse().is_ok_and(|length: u64| length <= MAX_BODY_BYTES);
        if !self.allows_host(host) {
            Some((StatusCode::FORBIDDEN, "this host name is not among the server's allowed hosts"))
        } else if is_cross_origin(method, headers, host) {
            Some((StatusCode::FORBIDDEN, "requests from another origin are refused"))
        } else if !is_public && !self.has_token(headers) {
            Some((StatusCode::UNAUTHORIZED, "send the token as a Bearer token, or as the password"))
        } else if headers.contains_key("transfer-encoding")
            || text(headers, "content-length").is_some_and(is_large)
        {
            Some((StatusCode::PAYLOAD_TOO_LARGE, "no request needs a body: send none"))
        } else {
            None
        }
    }

    /// DNS rebinding needs a host name, so any IP address is allowed.
    fn allows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        offered_token(headers)
            .is_some_and(|offered| hmac::verify(&key(&offered), &[], self.token.as_ref()).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_token_is_refused() {
        assert!(Guard::new(" ", vec![]).is_err());
    }

    #[test]
    fn one_wrong_header_refuses_a_request() {
        let guard = Guard::new("key", vec!["proof.test".into()]).unwrap();
        for (name, value, status) in [
            ("host", "proof.test:80", None),
            ("host", "[::1]:80", None),
            ("host", "other.test", Some(403)),
            ("authorization", "Basic dTprZXk=", None),
            ("authorization", "Bearer ke", Some(401)),
            ("authorization", "", Some(401)),
            ("origin", "http://localhost:80", None),
            ("origin", "http://localhost:81", Some(403)),
            ("origin", "null", Some(403)),
            ("sec-fetch-site", "same-site", Some(403)),
            ("content-length", "4097", Some(413)),
            ("transfer-encoding", "chunked", Some(413)),
        ] {
            let mut headers = HeaderMap::new();
            for (name, value) in [("host", "localhost:80"), ("authorization", "Bearer key"), (name, value)] {
                headers.insert(name, value.parse().unwrap());
            }
            assert_eq!(
                guard.refusal(&Method::POST, false, &headers).map(|it| it.0.as_u16()),
                status,
                "{name}: {value}"
            );
        }
    }
}
