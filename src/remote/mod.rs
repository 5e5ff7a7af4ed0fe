//! Models behind an OpenAI-compatible API.

mod address;
mod client;
mod request;
mod response;

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::client::Client;
use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt, Responder};

const DEFAULT_CONCURRENCY: u16 = 8;
const DEFAULT_TIMEOUT: u32 = 120;
const DEFAULT_RETRIES: u32 = 4;
/// About 1,200 tokens for a 4:3 photo on Qwen3-VL, near the budget of a local model.
const DEFAULT_IMAGE_SIZE: u32 = 1280;
/// A batch ends with its slowest call, so each connection gets several calls to even that out.
const CALLS_PER_CONNECTION: usize = 8;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "API")]
pub struct EndpointOptions {
    /// Ask an OpenAI-compatible API, such as http://localhost:8000/v1
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// The environment variable with the key [default: OPENAI_API_KEY for api.openai.com, else no key]
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
    /// Calls in flight at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..=512))]
    pub concurrency: u16,
    /// Longest wait for one response
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Further tries of a call that failed for a passing reason
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RETRIES)]
    pub retries: u32,
}

impl Default for EndpointOptions {
    fn default() -> Self {
        Self {
            endpoint: None,
            api_key_env: None,
            concurrency: DEFAULT_CONCURRENCY,
            timeout: DEFAULT_TIMEOUT,
            retries: DEFAULT_RETRIES,
        }
    }
}

/// The model `name` at the endpoint, or `None` where no endpoint was given. Sends nothing yet.
pub fn connect(
    options: &EndpointOptions,
    name: &str,
    image_size: Option<u32>,
) -> Result<Option<Box<dyn Responder + Sync>>> {
    let Some(endpoint) = &options.endpoint else { return Ok(None) };
    ensure!(image_size != Some(0), "--image-size must be at least 1");
    let url = address::completions_url(endpoint)?;
    let key = address::key(&url, options.api_key_env.as_deref(), |name| std::env::var(name).ok())?;
    Ok(Some(Box::new(RemoteModel {
        client: Client::new(url, name, key, options)?,
        connections: ThreadPoolBuilder::new().num_threads(options.concurrency.into()).build()?,
        image_size: image_size.unwrap_or(DEFAULT_IMAGE_SIZE),
    })))
}

struct RemoteModel {
    client: Client,
    /// A thread for each call in flight.
    connections: ThreadPool,
    image_size: u32,
}

impl Responder for RemoteModel {
    fn identity(&self) -> ModelIdentity {
        ModelIdentity {
            name: self.client.model.clone(),
            fingerprint: self.client.url.to_string(),
            image_size: Some(self.image_size),
            dtype: None,
        }
    }

    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>> {
        self.client.ensure_usable()?;
        // Each image is encoded once, by the first call that needs it, while other calls wait on the server.
        let encoded: HashMap<_, _> =
            prompts.iter().flat_map(|prompt| &prompt.images).map(|image| (image, OnceLock::new())).collect();
        let data_url = |image| {
            let encode = || request::data_url(image, self.image_size).map_err(|error| format!("{error:#}"));
            encoded[image].get_or_init(encode).as_deref()
        };
        let ask = |number: usize| {
            let prompt = &prompts[number];
            let images = prompt.images.iter().map(data_url).collect::<Result<Vec<_>, _>>()?;
            self.client.call(number as u64, |refused| {
                request::body(&self.client.model, prompt, &images, decoding, refused)
            })
        };
        let outcomes: Vec<Outcome> = self
            .connections
            .install(|| (0..prompts.len()).into_par_iter().with_max_len(1).map(ask).collect());
        // Replies that were paid for are handed over; the next call then reports what went wrong.
        if !outcomes.iter().any(Result::is_ok) {
            self.client.ensure_usable()?;
        }
        Ok(outcomes)
    }

    fn batch_size(&self) -> usize {
        self.connections.current_num_threads() * CALLS_PER_CONNECTION
    }
}
