//! A proxy on loopback for HTTP requests without a body, which records them and spoils chosen answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// What becomes of a request.
pub enum Answer {
    Whole,
    /// The connection is closed halfway through the answer's body.
    Cut,
    /// Nothing follows half of the body, until the client gives up.
    Stalled,
    /// The server does not see the header of this name.
    Without(&'static str),
    /// The server sees this parameter first in the URL's query, if it has one.
    With(&'static str),
    /// The proxy answers by itself: a status, lines of headers, and a body.
    Own(u16, &'static str, String),
}

type Choice = Box<dyn FnMut(&str) -> Answer + Send>;

struct State {
    choose: Choice,
    requests: Vec<String>,
}

pub struct HttpProxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl HttpProxy {
    pub fn to(server_port: u16) -> HttpProxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen on loopback");
        let port = listener.local_addr().expect("a listener has an address").port();
        let state = Arc::new(Mutex::new(State { choose: Box::new(|_| Answer::Whole), requests: Vec::new() }));
        let weak = Arc::downgrade(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = weak.upgrade() else { break };
                thread::spawn(move || serve(client, server_port, &state));
            }
        });
        HttpProxy { port, state }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}:{}", Ipv4Addr::LOCALHOST, self.port)
    }

    /// `choose` is given each request's first line and headers, one request at a time, before the server is.
    pub fn answer(&self, choose: impl FnMut(&str) -> Answer + Send + 'static) {
        self.state.lock().unwrap().choose = Box::new(choose);
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

/// One request to a connection.
fn serve(mut client: TcpStream, server_port: u16, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let request: String = lines.map(|line| line + "\r\n").collect();
    if request.is_empty() {
        return Ok(());
    }
    let answer = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        (state.choose)(&request)
    };
    let request = match &answer {
        Answer::Own(status, headers, body) => {
            let length = format!("Connection: close\r\nContent-Length: {}", body.len());
            return write!(client, "HTTP/1.1 {status} \r\n{headers}{length}\r\n\r\n{body}");
        }
        Answer::Without(name) => {
            request.split_inclusive('\n').filter(|line| !line.starts_with(name)).collect()
        }
        Answer::With(parameter) => request.replacen('?', &format!("?{parameter}&"), 1),
        _ => request,
    };
    let (mut server, mut response) = (TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?, Vec::new());
    server.write_all(format!("{request}Connection: close\r\n\r\n").as_bytes())?;
    // SeaweedFS sometimes leaves the connection open, though it says that it closes it.
    let mut piece = vec![0; 64 << 10];
    while !is_whole(&request, &response) {
        match server.read(&mut piece)? {
            0 => break,
            count => response.extend_from_slice(&piece[..count]),
        }
    }
    if matches!(answer, Answer::Cut | Answer::Stalled) {
        let body = body_start(&response).unwrap_or(0);
        response.truncate(body.midpoint(response.len()));
    }
    client.write_all(&response)?;
    if matches!(answer, Answer::Stalled) {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}

fn body_start(response: &[u8]) -> Option<usize> {
    response.windows(4).position(|bytes| bytes == b"\r\n\r\n").map(|at| at + 4)
}

fn is_whole(request: &str, response: &[u8]) -> bool {
    let Some(start) = body_start(response) else { return false };
    let head = String::from_utf8_lossy(&response[..start]).to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
    match length {
        _ if request.starts_with("HEAD") => true,
        Some(length) => response.len() >= start + length,
        None => head.contains("chunked") && response.ends_with(b"\r\n0\r\n\r\n"),
    }
}
