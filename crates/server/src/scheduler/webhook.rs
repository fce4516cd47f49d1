//! Posts an alert to a webhook, in the form that its receiver accepts.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Result};
use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Its address is often its secret, so nothing prints or stores it.
#[derive(Clone, derive_more::Debug)]
#[debug("Webhook")]
pub struct Webhook {
    address: Uri,
    receiver: Receiver,
}

#[derive(Clone, Copy)]
enum Receiver {
    GoogleChat,
    /// A workflow of Microsoft Teams, Power Automate or Logic Apps.
    Workflow,
    Other,
}

const WORKFLOW_DOMAINS: [&str; 4] =
    [".logic.azure.com", ".logic.azure.us", ".api.powerplatform.com", ".powerplatform.microsoft.us"];

impl Receiver {
    fn at(address: &Uri) -> Receiver {
        match address.host().unwrap_or_default().to_ascii_lowercase().as_str() {
            "chat.googleapis.com" => Receiver::GoogleChat,
            host if WORKFLOW_DOMAINS.iter().any(|domain| host.ends_with(domain)) => Receiver::Workflow,
            _ => Receiver::Other,
        }
    }

    fn body(self, alert: &Value) -> Value {
        let (mut body, text) = (alert.clone(), &alert["text"]);
        match (self, body.as_object_mut()) {
            // It refuses any field that it does not know.
            (Receiver::GoogleChat, _) => return json!({ "text": text }),
            // Teams' own workflows post the card. One that a user wrote may read the other fields.
            (Receiver::Workflow, Some(fields)) => {
                // Unlike a TextBlock, a TextRun is not read as Markdown.
                let block =
                    json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] });
                let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": [block] });
                let attachment = json!({
                    "contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card,
                });
                fields.insert("type".to_owned(), json!("message"));
                fields.insert("attachments".to_owned(), json!([attachment]));
            }
            _ => {}
        }
        body
    }
}

impl Webhook {
    pub fn new(address: &str) -> Result<Webhook> {
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
        let webhook = |address| Webhook { receiver: Receiver::at(&address), address };
        address.trim().parse().ok().filter(is_web).map(webhook).ok_or_else(|| {
            Error::new("the webhook is not a web address").with_help("write it like https://HOST/PATH")
        })
    }

    pub(super) fn post(&self, alert: &Value) -> Result<()> {
        let body = self.receiver.body(alert);
        let agent = ureq::Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("rowproof/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls())
            .build()
            .new_agent();
        match agent.post(&self.address).content_type("application/json").send(body.to_string()) {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(Error::new(format!("it answered {}", response.status()))),
            Err(ureq::Error::BadUri(_)) => Err(Error::new("its address cannot be used")),
            Err(error) => Err(Error::new(error.to_string())),
        }
    }
}

// The ring provider lacks post-quantum key exchange, but builds with only a C compiler.
#[allow(deprecated)]
fn tls() -> TlsConfig {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = found.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    use super::*;

    /// What `address` would be sent. It goes to a listener of our own instead.
    fn sent_to(address: &str, alert: &Value) -> Value {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let webhook = Webhook { address: ours, ..Webhook::new(address).unwrap() };
        let receiver = std::thread::spawn(move || {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            stream.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
            let body =
                serde_json::Deserializer::from_reader(&mut stream).into_iter().next().unwrap().unwrap();
            stream.get_mut().write_all(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n").unwrap();
            body
        });
        webhook.post(alert).unwrap();
        receiver.join().unwrap()
    }

    #[test]
    fn each_chat_gets_a_body_that_it_accepts() {
        let alert = json!({ "version": 1, "job": "shop", "text": "east: different" });
        let google = sent_to("https://chat.googleapis.com/v1/spaces/x/messages?key=k", &alert);
        assert_eq!(google, json!({ "text": "east: different" }));
        for host in ["prod-1.westus.logic.azure.com:443", "x.0.environment.api.powerplatform.com"] {
            let body = sent_to(&format!("https://{host}/workflows/x"), &alert);
            let attachment = &body["attachments"][0];
            assert_eq!((&body["type"], &body["job"]), (&json!("message"), &alert["job"]));
            assert_eq!(attachment["contentType"], "application/vnd.microsoft.card.adaptive");
            assert_eq!(attachment["content"]["type"], "AdaptiveCard");
            assert_eq!(attachment["content"]["body"][0]["inlines"][0]["text"], alert["text"]);
        }
        for other in ["https://chat.googleapis.com.example/", "https://hooks.example/a.logic.azure.com"] {
            assert_eq!(sent_to(other, &alert), alert);
        }
    }
}
