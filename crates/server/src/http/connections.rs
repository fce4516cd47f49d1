//! Keeps connections that do nothing from locking others out. Too many are never made to queue: the one that has waited
//! longest for its next request is closed instead.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::Response;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// For each `Standing`. Together they stay well within the usual limit on open files.
const MAX_WAITING: usize = 128;

/// Strangers have a limit of their own, so that they cannot push out a client that has the token.
#[derive(Clone, Copy)]
enum Standing {
    Stranger,
    Known,
}

/// The connections that wait for a request, by `Standing` and then by when they began to.
#[derive(Default)]
pub struct Waiting {
    queues: [BTreeMap<u64, Arc<Notify>>; 2],
    tickets: u64,
}

pub struct Connection {
    waiting: Arc<Mutex<Waiting>>,
    /// Its place among those that wait, which it may have lost since.
    ticket: Mutex<u64>,
    eviction: Arc<Notify>,
}

/// A connection is not evicted while this lives.
pub struct Answering {
    connection: Arc<Connection>,
    standing: Standing,
}

impl Connection {
    pub fn new(waiting: Arc<Mutex<Waiting>>) -> Arc<Connection> {
        let connection = Connection { waiting, ticket: Mutex::default(), eviction: Arc::default() };
        connection.wait(Standing::Stranger);
        Arc::new(connection)
    }

    /// Ends when the connection is to be closed.
    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    pub fn answering(self: &Arc<Self>) -> Answering {
        self.stop_waiting();
        Answering { connection: Arc::clone(self), standing: Standing::Stranger }
    }

    fn wait(&self, standing: Standing) {
        let mut waiting = self.waiting.lock();
        waiting.tickets += 1;
        let ticket = waiting.tickets;
        *self.ticket.lock() = ticket;
        let queue = &mut waiting.queues[standing as usize];
        queue.insert(ticket, Arc::clone(&self.eviction));
        if queue.len() > MAX_WAITING
            && let Some((_, oldest)) = queue.pop_first()
        {
            oldest.notify_one();
        }
    }

    fn stop_waiting(&self) {
        let ticket = *self.ticket.lock();
        for queue in &mut self.waiting.lock().queues {
            queue.remove(&ticket);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.stop_waiting();
    }
}

impl Answering {
    /// A download is spared until it is sent, since the pools limit their number. Any other answer is short.
    pub fn with(mut self, response: Response) -> Response {
        // Every answer that needs no token closes its connection.
        if !response.headers().contains_key(header::CONNECTION) {
            self.standing = Standing::Known;
        }
        if !response.headers().contains_key(header::CONTENT_DISPOSITION) {
            return response;
        }
        let hold = move |_: &_| {
            let _held = &self;
        };
        response.map(|body| Body::from_stream(body.into_data_stream().inspect(hold)))
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.connection.wait(self.standing);
    }
}
