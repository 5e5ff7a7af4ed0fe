//! One call to the server, tried until it succeeds or is given up.

use std::io::Read;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use rand::RngExt;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url, blocking};
use serde_json::Value;

use super::request::Optional;
use super::response::{self, Failure};
use super::{EndpointOptions, address};
use crate::respond::{Outcome, Reply};
use crate::seed;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A longer Retry-After means a used-up quota, which is better waited out between runs.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// When this many calls in a row fail on every try, the server is taken to be down.
const MOST_FAILURES_IN_A_ROW: usize = 64;
const LARGEST_RESPONSE_BYTES: u64 = 16 << 20;
const LONGEST_MESSAGE: usize = 500;

/// What the calls so far have shown of the server.
#[derive(Default)]
struct Learnt {
    refused: Vec<Optional>,
    has_answered: bool,
    failures_in_a_row: usize,
    /// A Retry-After holds back every call, not only the one that got it.
    paused_until: Option<Instant>,
}

pub struct Client {
    pub url: Url,
    pub model: String,
    http: blocking::Client,
    key: Option<String>,
    timeout: Duration,
    retries: u32,
    learnt: Mutex<Learnt>,
    /// Why no further call can succeed.
    fatal: OnceLock<String>,
}

impl Client {
    pub fn new(url: Url, model: &str, key: Option<String>, options: &EndpointOptions) -> Result<Self> {
        let mut http = blocking::Client::builder()
            .user_agent(concat!("samesight/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(Policy::none());
        if address::is_loopback(&url) {
            http = http.no_proxy();
        } else if key.is_some() && url.scheme() == "http" {
            eprintln!("warning: the API key travels unencrypted to {url}; use https if the server has it");
        }
        let refused = address::is_openai(&url).then_some(Optional::MaxTokens).into_iter().collect();
        Ok(Self {
            url,
            model: model.to_owned(),
            http: http.build()?,
            key,
            timeout: Duration::from_secs(options.timeout.into()),
            retries: options.retries,
            learnt: Mutex::new(Learnt { refused, ..Learnt::default() }),
            fatal: OnceLock::new(),
        })
    }

    pub fn ensure_usable(&self) -> Result<()> {
        match self.fatal.get() {
            Some(reason) => bail!("{}: {reason}", self.url),
            None => Ok(()),
        }
    }

    /// `body` builds the request without the fields that the server has refused. `number` tells
    /// concurrent calls apart, so that they do not all try again at the same moment.
    pub fn call(&self, number: u64, body: impl Fn(&[Optional]) -> Value) -> Outcome {
        let mut jitter = seed::rng(number, "back-off", &[]);
        let mut retries = 0;
        loop {
            self.wait_out_pause();
            if let Some(reason) = self.fatal.get() {
                return Err(reason.clone());
            }
            let failure = match self.attempt(&body) {
                Ok(reply) => {
                    let mut learnt = self.learnt();
                    (learnt.has_answered, learnt.failures_in_a_row) = (true, 0);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            match failure {
                Failure::Passing(_) if retries < self.retries => {}
                // A server that has answered may be restarting; one that never has is a wrong address.
                Failure::Unreachable(_) if retries < self.retries && self.learnt().has_answered => {}
                failure => return Err(self.give_up(failure)),
            }
            let back_off = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(retries)).min(LONGEST_BACK_OFF);
            thread::sleep(back_off.mul_f64(jitter.random_range(0.5..1.0)));
            retries += 1;
        }
    }

    fn attempt(&self, body: &impl Fn(&[Optional]) -> Value) -> Result<Reply, Failure> {
        loop {
            let refused = self.learnt().refused.clone();
            let body = body(&refused);
            let (status, response) = self.post(&body)?;
            if status.is_success() {
                return response::reply(&response);
            }
            let complaint = response::complaint(&response);
            let is_newly_refused =
                |field: &Optional| body.get(field.field()).is_some() && field.is_refused_by(&complaint);
            match Optional::ALL.into_iter().find(is_newly_refused) {
                Some(field) if matches!(status.as_u16(), 400 | 422) => self.leave_out(field),
                _ => {
                    return Err(response::failure(
                        status,
                        &complaint,
                        &self.model,
                        self.learnt().has_answered,
                    ));
                }
            }
        }
    }

    fn post(&self, body: &Value) -> Result<(StatusCode, Vec<u8>), Failure> {
        // Set on the request, the time-out covers the whole body and not each read of it.
        let mut request = self.http.post(self.url.clone()).timeout(self.timeout).json(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().map_err(|error| self.not_sent(error))?;
        let status = response.status();
        if let Some(wait) =
            response::retry_after(response.headers(), SystemTime::now()).filter(|_| !status.is_success())
        {
            self.pause(wait)?;
        }
        let mut bytes = Vec::new();
        let read = response.take(LARGEST_RESPONSE_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| Failure::Passing(format!("the response was cut off: {error}")))?;
        Ok((status, bytes))
    }

    fn not_sent(&self, error: reqwest::Error) -> Failure {
        let (is_connect, is_timeout) = (error.is_connect(), error.is_timeout());
        let cause = anyhow::Error::from(error).root_cause().to_string();
        if is_connect {
            Failure::Unreachable(format!(
                "cannot connect ({cause}); check the address and that the server is running"
            ))
        } else if is_timeout {
            Failure::Passing(format!(
                "no response in {} s; raise --timeout or lower --concurrency",
                self.timeout.as_secs()
            ))
        } else {
            Failure::Passing(format!("the connection failed: {cause}"))
        }
    }

    fn leave_out(&self, field: Optional) {
        let mut learnt = self.learnt();
        if learnt.refused.contains(&field) {
            return;
        }
        learnt.refused.push(field);
        if field == Optional::Temperature {
            eprintln!(
                "warning: {} refuses a temperature, so it samples its replies, and some contradictions will be chance",
                self.model
            );
        } else if field == Optional::ResponseFormat {
            eprintln!("The server refuses structured output, so only the prompt asks for the reply's form.");
        }
    }

    fn pause(&self, wait: Duration) -> Result<(), Failure> {
        if wait > LONGEST_PAUSE {
            return Err(Failure::Fatal(format!(
                "the server asks for a pause of {} s; run again after it",
                wait.as_secs()
            )));
        }
        let mut learnt = self.learnt();
        learnt.paused_until = learnt.paused_until.max(Some(Instant::now() + wait));
        Ok(())
    }

    fn wait_out_pause(&self) {
        let left = || self.learnt().paused_until?.checked_duration_since(Instant::now());
        while let Some(wait) = left() {
            thread::sleep(wait);
        }
    }

    /// The failure's message, which ends the run too where no other call can do better.
    fn give_up(&self, failure: Failure) -> String {
        match failure {
            Failure::Rejected(message) => self.printable(&message),
            Failure::Fatal(message) | Failure::Unreachable(message) => {
                self.fatal.get_or_init(|| self.printable(&message)).clone()
            }
            Failure::Passing(message) => {
                let message = self.printable(&message);
                let mut learnt = self.learnt();
                learnt.failures_in_a_row += 1;
                if learnt.failures_in_a_row >= MOST_FAILURES_IN_A_ROW {
                    self.fatal.get_or_init(|| {
                        format!("{MOST_FAILURES_IN_A_ROW} calls in a row failed, the last with: {message}")
                    });
                }
                message
            }
        }
    }

    /// A message may quote the server, which may quote the key or send a whole page.
    fn printable(&self, message: &str) -> String {
        let message = self.key.as_ref().map_or(message.to_owned(), |key| message.replace(key, "[key]"));
        let characters =
            message.chars().map(|character| if character.is_control() { ' ' } else { character });
        characters.take(LONGEST_MESSAGE).collect()
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().expect("nothing panics while holding the lock")
    }
}
