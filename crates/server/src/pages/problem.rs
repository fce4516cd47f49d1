//! A refused or failed request, as a page. Programs get the same `Problem` as JSON.

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use maud::{Markup, html};

use super::frame::{Refresh, document, frame};
use super::parts;
use crate::http::Problem;

/// For every route, and outside the guard: a person should never be left looking at JSON.
pub async fn show_problems_to_browsers(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT);
    let is_browser = accepted.is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html"));
    let response = next.run(request).await;
    if is_browser { show_problem(response).await } else { response }
}

/// Replaces the JSON of a `Problem` with a page, and keeps its other headers. Any other response stays as it is.
pub(super) async fn show_problem(mut response: Response) -> Response {
    let Some(Problem { status, error }) = response.extensions_mut().remove() else { return response };
    let title = status.canonical_reason().unwrap_or("Error");
    let page = match status {
        StatusCode::UNAUTHORIZED => for_strangers("Log in with the token", &log_in()),
        StatusCode::FORBIDDEN => for_strangers(title, &parts::error(&error)),
        _ => {
            let body =
                html! { h1 { (title) } (parts::error(&error)) p { a href="/" { "Back to the jobs" } } };
            frame(title, Refresh::Never, &body)
        }
    };
    let mut head = response.into_parts().0;
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.extend(page.headers().clone());
    Response::from_parts(head, page.into_body())
}

fn log_in() -> Markup {
    html! {
        p { "The token was missing or wrong. When your browser asks, give any user name, and the token as the password." }
        p { "The server says where its token is kept when it starts. Whoever runs it can tell you." }
        p { a.button href="" { "Try again" } }
    }
}

/// Without the usual frame, whose links and script would each ask for the token again.
fn for_strangers(title: &str, body: &Markup) -> Response {
    document(title, None, &html! { main { h1.refusal { (title) } (body) } })
}
