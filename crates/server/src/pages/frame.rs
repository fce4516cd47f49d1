//! What surrounds the content of every page: the head, the navigation and the rate of refresh.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use rowproof_formats::text::visible;

/// How often a page reloads its content, which `live.js` does.
#[derive(Clone, Copy)]
pub(super) enum Refresh {
    Never,
    Slow,
    Fast,
}

impl Refresh {
    pub fn live(is_busy: bool) -> Refresh {
        if is_busy { Refresh::Fast } else { Refresh::Slow }
    }

    fn seconds(self) -> Option<u8> {
        match self {
            Refresh::Never => None,
            Refresh::Slow => Some(10),
            Refresh::Fast => Some(1),
        }
    }
}

pub(super) fn frame(title: &str, refresh: Refresh, body: &Markup) -> Response {
    let framed = html! {
        a.skip href="#main" { "Skip to the content" }
        nav.site aria-label="Site" {
            b { img src="/icon.svg" alt="" width="20" height="20"; "rowproof" }
            a href="/" { "Jobs" }
            a href="/runs" { "Runs" }
        }
        p.error id="stale" role="alert" hidden { "This page is out of date: the server does not answer for it." }
        main id="main" data-refresh=[refresh.seconds()] { (body) }
        dialog aria-label="Question" {}
    };
    document(title, Some("/live.js"), &framed)
}

pub(super) fn document(title: &str, script: Option<&str>, body: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (visible(title)) " · rowproof" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
                @if let Some(script) = script { script src=(script) defer {} }
            }
            body { (body) }
        }
    };
    Html(page.into_string()).into_response()
}
