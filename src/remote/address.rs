//! Where requests go, and which key goes with them.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

const OPENAI_KEY_VARIABLE: &str = "OPENAI_API_KEY";

/// The chat completions URL for a server's address, its base URL, or that URL itself.
///
/// No message here repeats the text, which may hold a key.
pub fn completions_url(endpoint: &str) -> Result<Url> {
    let url = Url::parse(endpoint.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("the endpoint is not a URL such as http://localhost:8000/v1")?;
    ensure!(
        url.username().is_empty()
            && url.password().is_none()
            && url.query_pairs().all(|(name, _)| name == "api-version"),
        "the endpoint's URL holds credentials or a query, which would be saved with the results; \
         put the key in an environment variable and name it with --api-key-env"
    );
    let base = url.path().trim_end_matches('/');
    let base = if base.is_empty() { "/v1" } else { base.strip_suffix("/chat/completions").unwrap_or(base) };
    url.set_path(&format!("{base}/chat/completions"));
    url.set_fragment(None);
    Ok(url)
}

pub fn is_openai(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    url.scheme() == "https" && (host == "api.openai.com" || host.ends_with(".api.openai.com"))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The key in the variable that the user named. With none named, OpenAI gets `OPENAI_API_KEY` and
/// other hosts get nothing: many people always have it set, and a typo must not give it away.
pub fn key(
    url: &Url,
    named: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>> {
    let Some(variable) = named.or(is_openai(url).then_some(OPENAI_KEY_VARIABLE)) else {
        return Ok(None);
    };
    let key = environment(variable).unwrap_or_default().trim().to_owned();
    if key.is_empty() {
        // What does not look like a name is most likely the key itself.
        if variable.contains(|character: char| character.is_lowercase() || character == '-') {
            bail!("--api-key-env takes the name of an environment variable that is set, not the key itself");
        }
        bail!("the environment variable {variable} is not set; export the API key in it");
    }
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "the key in {variable} has spaces or characters that no API key has; copy it again"
    );
    Ok(Some(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_form_of_an_address_works() {
        for path in ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1#docs"] {
            let url = completions_url(&format!("http://localhost:8000{path}")).unwrap();
            assert_eq!(url.as_str(), "http://localhost:8000/v1/chat/completions");
        }
        let url = completions_url("https://example.com/openai/v1?api-version=preview").unwrap();
        assert_eq!(url.as_str(), "https://example.com/openai/v1/chat/completions?api-version=preview");
    }

    #[test]
    fn a_bad_address_is_refused_without_being_repeated() {
        for endpoint in
            ["https://me:secret@example.com", "https://example.com/v1?key=secret", "secret:8000", "secret"]
        {
            assert!(!format!("{:#}", completions_url(endpoint).unwrap_err()).contains("secret"));
        }
    }

    #[test]
    fn the_default_key_goes_only_to_openai() {
        let environment = |name: &str| (name == "OPENAI_API_KEY").then(|| "sk-1\n".to_owned());
        let key = |endpoint, named| key(&completions_url(endpoint)?, named, environment);
        assert_eq!(key("https://api.openai.com", None).unwrap().as_deref(), Some("sk-1"));
        assert_eq!(key("http://localhost", Some("OPENAI_API_KEY")).unwrap().as_deref(), Some("sk-1"));
        for endpoint in ["http://api.openai.com", "https://api.openai.com.example.com", "http://localhost"] {
            assert_eq!(key(endpoint, None).unwrap(), None);
        }
        assert!(key("http://localhost", Some("OTHER_KEY")).unwrap_err().to_string().contains("OTHER_KEY"));
        assert!(!key("http://localhost", Some("sk-pasted")).unwrap_err().to_string().contains("sk-pasted"));
    }
}
