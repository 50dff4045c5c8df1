//! An HTTP server on the loopback address, which fails in the ways that it is told to.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

/// What to do with one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Status(u16),
    Redirect(&'static str),
    /// Close the connection after this many bytes of the body.
    Truncated(usize),
    /// The same, after a whole chunk of a body that states no length.
    TruncatedChunk(usize),
    /// Go silent after this many bytes of the body, until released.
    Stall(usize),
    IgnoreRange,
}

#[derive(Clone, Default)]
pub struct Page {
    pub body: Vec<u8>,
    /// How many more times the body is sent, to make a large file of a small one.
    pub repeats: usize,
    /// Whether there is no `ETag`.
    pub untagged: bool,
    /// For the next requests, in order.
    pub faults: VecDeque<Fault>,
}

#[derive(Default)]
struct State {
    pages: HashMap<String, Page>,
    /// Each path, and the first byte that was asked for.
    requests: Vec<(String, usize)>,
    stalled: usize,
}

#[derive(Clone)]
pub struct Server {
    port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let handle = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = handle.clone();
                std::thread::spawn(move || server.respond(stream));
            }
        });
        server
    }

    pub fn prefix(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub fn publish(&self, path: &str, page: Page) {
        self.shared.0.lock().pages.insert(path.into(), page);
    }

    pub fn serve(&self, path: &str, body: impl AsRef<[u8]>, faults: &[Fault]) {
        self.publish(
            path,
            Page { body: body.as_ref().into(), faults: faults.to_vec().into(), ..Page::default() },
        );
    }

    /// Returns the requests since the last call, by path and then in order.
    pub fn requests(&self) -> Vec<(String, usize)> {
        let mut requests = std::mem::take(&mut self.shared.0.lock().requests);
        requests.sort_by_key(|(path, _)| path.clone());
        requests
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().into_iter().map(|(path, _)| path).collect()
    }

    pub fn starts(&self) -> Vec<usize> {
        self.requests().into_iter().map(|(_, start)| start).collect()
    }

    pub fn stalled(&self) -> usize {
        self.shared.0.lock().stalled
    }

    pub fn release(&self) {
        self.shared.1.notify_all();
    }

    fn respond(&self, mut stream: TcpStream) -> io::Result<()> {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            head.iter().find_map(|line| line.to_lowercase().strip_prefix(name).map(String::from))
        };
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let range_start =
            header("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap());

        let (page, fault) = {
            let mut state = self.shared.0.lock();
            state.requests.push((path[1..].into(), range_start));
            match state.pages.get_mut(&path[1..]) {
                Some(page) => (page.clone(), page.faults.pop_front()),
                None => (Page::default(), Some(Fault::Status(404))),
            }
        };
        let (tag, size) =
            (format!("\"{}\"", super::sha256(&page.body)), page.body.len() * (page.repeats + 1));
        let whole =
            fault == Some(Fault::IgnoreRange) || header("if-range: ").is_some_and(|theirs| theirs != tag);
        let start = if whole { 0 } else { range_start };
        let (status, mut headers, length) = match fault {
            Some(Fault::Status(status)) => (status, String::new(), 0),
            Some(Fault::Redirect(to)) => (302, format!("Location: /{to}\r\n"), 0),
            _ if start == 0 => (200, String::new(), size),
            _ if start >= size => (416, String::new(), 0),
            _ => (206, format!("Content-Range: bytes {start}-{}/{size}\r\n", size - 1), size - start),
        };
        if !page.untagged {
            headers += &format!("ETag: {tag}\r\n");
        }
        let framing = match fault {
            Some(Fault::TruncatedChunk(bytes)) => format!("Transfer-Encoding: chunked\r\n\r\n{bytes:x}\r\n"),
            _ => format!("Content-Length: {length}\r\n\r\n"),
        };
        stream.write_all(
            format!("HTTP/1.1 {status} -\r\nConnection: close\r\n{headers}{framing}").as_bytes(),
        )?;
        if length == 0 {
            return Ok(());
        }

        let mut body = &page.body[start..];
        if let Some(Fault::Truncated(bytes) | Fault::TruncatedChunk(bytes) | Fault::Stall(bytes)) = fault {
            io::copy(&mut (&mut body).take(bytes as u64), &mut stream)?;
            match fault {
                Some(Fault::Truncated(_)) => return Ok(()),
                Some(Fault::TruncatedChunk(_)) => return stream.write_all(b"\r\n"),
                _ => {}
            }
            let mut state = self.shared.0.lock();
            state.stalled += 1;
            self.shared.1.wait(&mut state);
        }
        stream.write_all(body)?;
        (0..page.repeats).try_for_each(|_| stream.write_all(&page.body))
    }
}
