//! The HTTP server, for the page on this machine and for no other site.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use oxhttp::ListeningServer;
use oxhttp::model::header::{CACHE_CONTROL, CONTENT_TYPE, ORIGIN};
use oxhttp::model::{Body, HeaderValue, Method, Request, Response, StatusCode};

use super::picture;
use super::session::{Command, Reply, Session};
use crate::report::THEME;

/// The same after a restart, so that an open page goes on working.
const USUAL_PORT: u16 = 8642;
const MAX_COMMAND_BYTES: usize = 4 << 20;
const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/theme.css", CSS, THEME),
    ("/review.css", CSS, include_str!("page/review.css")),
    ("/review.js", SCRIPT, include_str!("page/review.js")),
    ("/card.js", SCRIPT, include_str!("page/card.js")),
    ("/editor.js", SCRIPT, include_str!("page/editor.js")),
    ("/progress.js", SCRIPT, include_str!("page/progress.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
];

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// A server that is listening.
pub struct Server {
    pub address: SocketAddr,
    listening: ListeningServer,
}

impl Server {
    pub(super) fn start(session: Session, port: Option<u16>) -> Result<Self> {
        // OxHTTP does not tell which port it was given, so a free one is found first.
        let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
        let address = match port {
            Some(port) => {
                free(port).with_context(|| format!("cannot listen on port {port}; choose another --port"))?
            }
            None => free(USUAL_PORT).or_else(|_| free(0))?,
        };
        let session = Mutex::new(session);
        let server = oxhttp::Server::new(move |request| route(&session, request)).bind(address);
        Ok(Self {
            address,
            listening: server.spawn().with_context(|| format!("cannot listen on {address}"))?,
        })
    }

    /// Serves until the process is stopped, which needs no care: no decision is only in memory.
    pub fn wait(self) -> Result<()> {
        Ok(self.listening.join()?)
    }
}

fn route(session: &Mutex<Session>, request: &mut Request<Body>) -> Response<Body> {
    if let Err(error) = admit(request) {
        return response(StatusCode::FORBIDDEN, TEXT, error.to_string());
    }
    let path = request.uri().path();
    let found = match *request.method() {
        Method::POST if path == "/api" => Some(command(session, request)),
        Method::GET => file(path).or_else(|| image(session, path)),
        _ => None,
    };
    found.unwrap_or_else(|| response(StatusCode::NOT_FOUND, TEXT, "not found"))
}

/// Any site that the person has open can make their browser call loopback.
fn admit(request: &Request<Body>) -> Result<()> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // A site can point its own name at 127.0.0.1. The port is free to differ, as it does through an SSH tunnel.
    let host = request.uri().authority().context("no host is named")?;
    ensure!(
        matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]"),
        "this page answers only as 127.0.0.1 or localhost"
    );
    // A link to the page itself may stand anywhere: it holds no data, and cannot be framed.
    let is_own = request.uri().path() == "/"
        || matches!(header("sec-fetch-site"), None | Some("same-origin" | "none"));
    ensure!(
        is_own && header(ORIGIN.as_str()).is_none_or(|origin| origin == format!("http://{host}")),
        "requests from other sites are refused"
    );
    // No form can send this type, and no other site's script without asking first.
    ensure!(
        request.method() != Method::POST || header(CONTENT_TYPE.as_str()) == Some(JSON),
        "a command must be sent as {JSON}"
    );
    Ok(())
}

fn file(path: &str) -> Option<Response<Body>> {
    let &(_, kind, content) = FILES.iter().find(|(name, ..)| *name == path)?;
    Some(response(StatusCode::OK, kind, content))
}

/// `/images/RECORD/NUMBER`. No part of an address is ever a path on disk.
fn image(session: &Mutex<Session>, path: &str) -> Option<Response<Body>> {
    let (key, number) = path.strip_prefix("/images/")?.split_once('/')?;
    let source = session.lock().expect("no holder panics").image(key, number.parse().ok()?)?;
    Some(match picture::encode(&source) {
        Ok((kind, bytes)) => {
            let mut found = response(StatusCode::OK, kind, bytes);
            found.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("private, max-age=600"));
            found
        }
        Err(error) => response(StatusCode::UNPROCESSABLE_ENTITY, TEXT, format!("{error:#}")),
    })
}

fn command(session: &Mutex<Session>, request: &mut Request<Body>) -> Response<Body> {
    let (status, reply) = match read_command(request.body_mut()) {
        Ok(command) => (StatusCode::OK, session.lock().expect("no holder panics").run(command)),
        Err(error) => (StatusCode::BAD_REQUEST, Err(error)),
    };
    let reply = reply.unwrap_or_else(|error| Reply::Error(format!("{error:#}")));
    response(status, JSON, serde_json::json!(reply).to_string())
}

fn read_command(body: &mut Body) -> Result<Command> {
    let mut bytes = Vec::new();
    body.take(MAX_COMMAND_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_COMMAND_BYTES, "the command is over the limit of 4 MiB");
    Ok(serde_json::from_slice(&bytes)?)
}

fn response(status: StatusCode, kind: &'static str, body: impl Into<Body>) -> Response<Body> {
    let builder = Response::builder().status(status).header(CONTENT_TYPE, kind);
    let builder = HEADERS.iter().fold(builder, |builder, &(name, value)| builder.header(name, value));
    builder.body(body.into()).expect("the headers are valid")
}
