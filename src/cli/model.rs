//! The arguments that name a model.

use anyhow::{Context, Result};

use crate::prompt::PromptStyle;
use crate::remote::{self, EndpointOptions};
use crate::respond::Responder;

#[derive(Clone, clap::Args)]
pub struct ModelArgs {
    /// A Hub id, a model, run or adapter folder, or a name at --endpoint
    #[arg(long, value_name = "M")]
    pub model: String,
    /// Longest edge of an image, in pixels
    #[arg(long, value_name = "N")]
    pub image_size: Option<u32>,
    #[command(flatten)]
    pub endpoint: EndpointOptions,
}

impl ModelArgs {
    pub fn open(&self) -> Result<Box<dyn Responder + Sync>> {
        remote::connect(&self.endpoint, &self.model, self.image_size)?.context("no endpoint")
    }

    /// `given`, with what it leaves open taken from the run that the model was trained in.
    pub fn style(&self, given: &PromptStyle) -> Result<PromptStyle> {
        Ok(given.clone())
    }
}
