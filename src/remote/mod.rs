//! Models behind an OpenAI-compatible API.

use anyhow::Result;

use crate::respond::Responder;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "API")]
pub struct EndpointOptions {
    /// Ask an OpenAI-compatible API, such as http://localhost:8000/v1
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
}

/// The model `name` at the endpoint, or `None` where no endpoint was given.
pub fn connect(
    _options: &EndpointOptions,
    _name: &str,
    _image_size: Option<u32>,
) -> Result<Option<Box<dyn Responder + Sync>>> {
    Ok(None)
}
