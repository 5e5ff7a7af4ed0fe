//! The arguments that name a model.

use anyhow::Result;

use crate::local::{LocalModel, LocalOptions, Provenance};
use crate::open::Access;
use crate::prompt::PromptStyle;
use crate::remote::{self, EndpointOptions};
use crate::respond::Responder;

#[derive(Clone, clap::Args)]
pub struct ModelArgs {
    /// A Hub id, a model, run or adapter folder, or a name at --endpoint
    #[arg(long, value_name = "M")]
    pub model: String,
    /// Longest edge of an image, in pixels [default: the model's own, up to about 1,300 tokens]
    #[arg(long, value_name = "N")]
    pub image_size: Option<u32>,
    #[command(flatten)]
    pub local: LocalOptions,
    #[command(flatten)]
    pub endpoint: EndpointOptions,
}

impl ModelArgs {
    pub fn access(&self) -> Access<'_> {
        Access { image_size: self.image_size, local: &self.local, api: &self.endpoint }
    }

    pub fn open(&self) -> Result<Box<dyn Responder + Sync>> {
        self.access().open(&self.model)
    }

    /// The model at `--endpoint`, if one was given.
    pub fn connect(&self) -> Result<Option<Box<dyn Responder + Sync>>> {
        remote::connect(&self.endpoint, &self.model, self.image_size)
    }

    pub fn load(&self) -> Result<LocalModel> {
        LocalModel::open(&self.model, self.image_size, &self.local)
    }

    /// `given`, with what it leaves open taken from the run that the model was trained in.
    pub fn style(&self, given: &PromptStyle) -> Result<PromptStyle> {
        Provenance::style(&self.model, given)
    }
}
