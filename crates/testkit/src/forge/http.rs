//! Just enough blocking HTTP: one request to a connection, and no chunks.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

/// By name in lower case.
type Headers = BTreeMap<String, String>;

/// A request to a forge.
#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `POST`.
    pub method: String,
    /// The path and query.
    pub target: String,
    pub(super) headers: Headers,
    pub(super) body: Vec<u8>,
}

/// A forge's answer.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) status: u16,
    pub(super) headers: Headers,
    pub(super) body: Vec<u8>,
}

impl Call {
    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The body, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Whether it changes what the pull request shows.
    pub fn is_write(&self) -> bool {
        let is_query = self.json()["query"].as_str().is_some_and(|text| text.starts_with("query"));
        let is_api = self.target.starts_with("/api/") && !self.target.ends_with("/access_tokens");
        self.method != "GET" && is_api && !is_query
    }

    /// Whether it posts inline comments.
    pub fn is_review(&self) -> bool {
        self.method == "POST"
            && ["/reviews", "/discussions"].iter().any(|it| self.target.ends_with(it))
    }

    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.target.split_once('?')?.1.split('&');
        pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub(super) fn send_to(&self, port: u16) -> io::Result<Answer> {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        let opening = format!("{} {} HTTP/1.0", self.method, self.target);
        write_message(&mut stream, &opening, &self.headers, &self.body)?;
        let mut reader = BufReader::new(stream);
        let ((words, headers), mut body) = (read_head(&mut reader)?, Vec::new());
        reader.read_to_end(&mut body)?;
        let status = words.get(1).and_then(|word| word.parse().ok());
        Ok(Answer { status: status.ok_or(io::ErrorKind::InvalidData)?, headers, body })
    }
}

impl Answer {
    /// An answer in JSON.
    pub fn new(status: u16, body: &Value) -> Self {
        let answer = Self { status, headers: Headers::new(), body: body.to_string().into() };
        answer.header("content-type", "application/json")
    }

    /// An error in the form that all three forges use.
    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, &json!({"message": message}))
    }

    /// Adds a header, whose name is in lower case.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_owned(), value.to_owned());
        self
    }
}

/// The words of the first line, and the headers.
fn read_head(reader: &mut impl BufRead) -> io::Result<(Vec<String>, Headers)> {
    let mut first = String::new();
    reader.read_line(&mut first)?;
    Ok((first.split_whitespace().map(str::to_owned).collect(), read_headers(reader)?))
}

pub(super) fn read_headers(reader: &mut impl BufRead) -> io::Result<Headers> {
    let mut headers = Headers::new();
    for line in reader.lines() {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    Ok(headers)
}

fn write_message(
    to: &mut TcpStream,
    first: &str,
    headers: &Headers,
    body: &[u8],
) -> io::Result<()> {
    let mut headers = headers.clone();
    headers.insert("content-length".to_owned(), body.len().to_string());
    headers.insert("connection".to_owned(), "close".to_owned());
    let lines: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    to.write_all(&[format!("{first}\r\n{lines}\r\n").as_bytes(), body].concat())
}

/// Answers one request at a time, until it is dropped.
pub(super) struct Server {
    pub(super) port: u16,
    stop: Arc<AtomicBool>,
}

impl Server {
    pub(super) fn start(answer: impl Fn(Call) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let port = listener.local_addr().expect("it is bound").port();
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                // Tests kill the client.
                let _ = stream.and_then(|mut stream| serve(&mut stream, &answer));
            }
        });
        Self { port, stop }
    }
}

fn serve(stream: &mut TcpStream, answer: &impl Fn(Call) -> Answer) -> io::Result<()> {
    let mut reader = BufReader::new(&*stream);
    let (words, headers) = read_head(&mut reader)?;
    let [method, target, _] = words.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    let mut body =
        vec![0; headers.get("content-length").and_then(|it| it.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let Answer { status, headers, body } = answer(Call { method, target, headers, body });
    write_message(stream, &format!("HTTP/1.1 {status} Answer"), &headers, &body)
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
