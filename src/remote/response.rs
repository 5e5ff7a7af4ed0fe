//! What a server's response means.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::respond::Reply;

/// Why a call gave no reply, by what to do about it.
pub enum Failure {
    /// Worth another try.
    Passing(String),
    /// The server will not answer this prompt.
    Rejected(String),
    /// No connection was made.
    Unreachable(String),
    /// No call can succeed.
    Fatal(String),
}

/// The reply in the body of a successful response.
pub fn reply(body: &[u8]) -> Result<Reply, Failure> {
    let body: Value = serde_json::from_slice(body)
        .map_err(|error| Failure::Passing(format!("the response is not JSON: {error}")))?;
    let choice = &body["choices"][0];
    let truncated = choice["finish_reason"] == "length";
    let count = |field: &str| body["usage"][field].as_u64().unwrap_or(0) as usize;
    match (choice["message"]["content"].as_str(), choice["finish_reason"].as_str()) {
        (None | Some(""), Some("length")) => Err(Failure::Rejected(
            "the model used all its tokens before it answered, as one that thinks first does; raise --max-new-tokens".to_owned(),
        )),
        (_, Some("content_filter")) => Err(Failure::Rejected("the server's content filter stopped the reply".to_owned())),
        (_, Some("abort" | "error")) => Err(Failure::Passing("the server broke off the reply".to_owned())),
        (Some(text), _) => Ok(Reply {
            text: text.to_owned(),
            truncated,
            prompt_tokens: count("prompt_tokens"),
            reply_tokens: count("completion_tokens"),
        }),
        (None, _) => Err(Failure::Passing(match message(&body) {
            Some(message) => format!("the server reported: {message}"),
            None => "the response has no string at choices[0].message.content".to_owned(),
        })),
    }
}

/// The error text, wherever OpenAI, vLLM, Ollama or FastAPI puts it.
fn message(body: &Value) -> Option<&str> {
    [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]]
        .into_iter()
        .find_map(Value::as_str)
}

/// What the body of an unsuccessful response says.
pub fn complaint(body: &[u8]) -> String {
    let json = serde_json::from_slice(body).unwrap_or_default();
    message(&json).map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}

/// `has_answered` says that the same key and model have already been given a reply.
pub fn failure(status: StatusCode, complaint: &str, model: &str, has_answered: bool) -> Failure {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.to_lowercase().contains(phrase));
    let fatal = |cure: &str| Failure::Fatal(format!("{cure} (HTTP {status}: {complaint})"));
    let is_unknown_model = complaint.contains(model)
        && says(&["not found", "not exist", "invalid model", "unknown model", "pinned"]);
    match status.as_u16() {
        300..=399 => fatal(
            "the server redirects, and a redirect could carry the key and images elsewhere; give the final address",
        ),
        // Once a key has worked, 403 is how some gateways turn down one prompt.
        code @ (401 | 403) if code == 401 || !has_answered => {
            fatal("access was refused; check the key, and name the variable that holds it with --api-key-env")
        }
        404 | 405 => {
            fatal(&format!("check the model name `{model}`, and that the address is the API's base URL"))
        }
        400 | 422 if is_unknown_model => fatal(&format!("the server has no model `{model}`")),
        400 | 422 if says(&["min_tokens"]) => {
            fatal("the server cannot enforce a shortest reply; leave out --min-new-tokens")
        }
        code @ (402 | 429)
            if code == 402 || says(&["billing"]) && says(&["current quota"]) && !says(&["retry"]) =>
        {
            fatal("the account has no credit left")
        }
        408 | 409 | 429 | 500.. => Failure::Passing(format!("HTTP {status}: {complaint}")),
        _ => Failure::Rejected(format!("HTTP {status}: {complaint}")),
    }
}

/// How long the server asks to be left alone: a number of seconds, or until a date.
pub fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2015 07:28:00 GMT").unwrap();
        let wait =
            |value: &str| retry_after(&HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]), now);
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("Wed, 21 Oct 2015 07:28:30 GMT"), Some(Duration::from_secs(30)));
        assert_eq!(wait("Wed, 21 Oct 2015 07:00:00 GMT"), Some(Duration::ZERO));
        assert_eq!([wait("-1"), wait("1e99"), wait("soon")], [None; 3]);
    }
}
