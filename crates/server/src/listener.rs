//! The web server: accepts connections, limits them, and passes their requests through the guard to the routes.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use futures_util::future::select;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rowproof_model::{Error, Result};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tower_http::normalize_path::NormalizePath;

use crate::control::Control;
use crate::http::Site;
use crate::http::connections::Connection;
use crate::http::guard::Guard;
use crate::selection::Claims;
use crate::{api, pages};

/// Only requests that are being answered can reach it, since `Connection` limits those that wait.
const MAX_CONNECTIONS: usize = 512;
/// How many connections the system holds until they are accepted. Beyond it, a client waits a second to try again.
const BACKLOG: i32 = 4096;
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// It also closes an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client may stop reading a response.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

const SECURITY_HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cache-control", "no-store"),
    // Under "no-referrer", browsers would post our own forms with the origin "null".
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    guard: Guard,
}

impl Listener {
    /// `allowed_hosts` are names without ports.
    pub fn bind(address: SocketAddr, token: &str, allowed_hosts: Vec<String>) -> Result<Listener> {
        let guard = Guard::new(token, allowed_hosts)?;
        let failed = |error| {
            Error::new(format!("cannot listen on {address}: {error}"))
                .with_help("choose another address or port")
        };
        let socket = TcpListener::bind(address).map_err(failed)?;
        socket2::SockRef::from(&socket).listen(BACKLOG).map_err(failed)?;
        socket.set_nonblocking(true).map_err(failed)?;
        Ok(Listener { address: socket.local_addr().map_err(failed)?, socket, guard })
    }

    /// Blocks for as long as the process lives.
    pub fn serve(self, control: Arc<dyn Control>, home: PathBuf, claims: Claims) -> Result<()> {
        let routes = api::router().merge(pages::router()).with_state(Site {
            control,
            home,
            claims,
            proofs: Arc::default(),
        });
        // The routes are one service behind the guard, so that a request is checked before it is even routed.
        let guarded = Router::new()
            .fallback_service(routes)
            .layer(from_fn_with_state(self.guard, Guard::middleware))
            .layer(from_fn(pages::show_problems_to_browsers))
            .layer(map_response(async |response: Response| (SECURITY_HEADERS, response).into_response()));
        let failed = |error| Error::new(format!("cannot start the web server: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        // `axum::serve` has no limit on connections, and no setting for hyper's limits.
        runtime.block_on(async {
            let mut socket = tokio::net::TcpListener::from_std(self.socket).map_err(failed)?;
            let (slots, waiting) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), Arc::default());
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let (stream, _) = axum::serve::Listener::accept(&mut socket).await;
                let connection =
                    serve_connection(stream, guarded.clone(), Connection::new(Arc::clone(&waiting)));
                tokio::spawn(async move { (connection.await, slot) });
                // A request that has arrived is read before a flood of new connections can evict its own.
                tokio::task::yield_now().await;
            }
            Ok(())
        })
    }
}

async fn serve_connection(stream: TcpStream, router: Router, connection: Arc<Connection>) {
    // A download's headers and body are written separately, and the body must not wait for an acknowledgement.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    let (routes, own) =
        (TowerToHyperService::new(NormalizePath::trim_trailing_slash(router)), Arc::clone(&connection));
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        let (answering, response) = (own.answering(), routes.call(request));
        async move { response.await.map(|response| answering.with(response)) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    let served = builder.serve_connection(TokioIo::new(Box::pin(stream)), service);
    select(pin!(served), pin!(connection.evicted())).await;
}
