//! A chat completions server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

impl Request {
    /// The first line of the prompt.
    pub fn question(&self) -> &str {
        let content = &self.body["messages"][0]["content"];
        let text = content.as_array().and_then(|parts| parts.last()).map_or(content, |part| &part["text"]);
        text.as_str().unwrap().lines().next().unwrap()
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` gets each request and how many came before it, and returns the raw response.
    pub fn start(answer: impl Fn(&Request, usize) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || {
                    let request = read_request(&stream);
                    let earlier = {
                        let mut requests = requests.lock().unwrap();
                        requests.push(request.clone());
                        requests.len() - 1
                    };
                    // A client that timed out has hung up.
                    stream.write_all(answer(&request, earlier).as_bytes()).ok();
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let body = length.map(|length| serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap());
    Request { body: body.unwrap_or_default(), head }
}

/// Each of `headers` ends in CRLF.
pub fn http(status: u16, headers: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} Status\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n{body}",
        body.len()
    )
}

pub fn finished(content: Value, finish_reason: &str) -> String {
    let choice =
        json!({"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason});
    http(
        200,
        "",
        &json!({"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 2}}).to_string(),
    )
}

pub fn says(text: &str) -> String {
    finished(text.into(), "stop")
}

pub fn error(status: u16, message: &str) -> String {
    http(status, "", &json!({"error": {"message": message}}).to_string())
}

/// The names of the ways in which one call can fail.
pub const FAULTS: [&str; 9] = ["429", "500", "400", "null", "list", "cut", "broken", "thinking", "silent"];

/// The response with the fault that the question names; a plain yes if it names none.
pub fn fault(request: &Request) -> String {
    match request.question() {
        "429" => http(429, "retry-after: 0\r\n", "slow down"),
        "500" => error(500, "out of memory"),
        "400" => error(400, "max_tokens is too large for this prompt"),
        "null" => finished(Value::Null, "stop"),
        "list" => finished(json!([{"type": "text", "text": "Yes"}]), "stop"),
        "cut" => says("Yes").strip_suffix('}').unwrap().to_owned(),
        "broken" => http(200, "", "{\"choices\": ["),
        "thinking" => finished("".into(), "length"),
        "silent" => loop {
            thread::park();
        },
        _ => says("Yes"),
    }
}
