//! How a model proposes pairs.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use serde::{Deserialize, Serialize};

use crate::open::{Access, SecondModel, without_secrets};
use crate::respond::Responder;

const HEADING: &str = "Pairs written by a model";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// The model writes both questions, as in the paper
    Free,
    /// It fills in a frame, from which the second question follows; for small models
    Framed,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct ProposeOptions {
    /// What the images are and what matters in them, to steer the questions
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    pub about: Option<String>,
    /// The categories to write pairs in [default: action, counting, spatial, causal, commonsense, temporal]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = HEADING)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// How much of a pair the model writes [default: free, if it passes a short test of reasoning]
    #[arg(long, help_heading = HEADING)]
    pub form: Option<Form>,
    /// A folder of your own prompts and categories; `samesight data templates` starts one
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    pub templates: Option<PathBuf>,
}

/// For `eval` and `train`, which propose pairs where the data has no questions.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct BareImageOptions {
    /// Pairs drafted about each image, where the data has no questions [default: 6]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    pub per_image: Option<usize>,
    #[command(flatten)]
    #[serde(flatten)]
    pub propose: ProposeOptions,
    /// Another model to write the pairs [default: the model itself]
    #[arg(long, value_name = "M", help_heading = HEADING)]
    pub proposer: Option<String>,
    /// The API that serves the proposer [default: the model's --endpoint, if any]
    #[arg(long, value_name = "URL", requires = "proposer", help_heading = HEADING)]
    #[serde(serialize_with = "without_secrets")]
    pub proposer_endpoint: Option<String>,
    /// The environment variable with the key for --proposer-endpoint [default: OPENAI_API_KEY for api.openai.com]
    #[arg(long, value_name = "NAME", requires = "proposer_endpoint", help_heading = HEADING)]
    pub proposer_api_key_env: Option<String>,
}

impl BareImageOptions {
    pub(super) fn open_proposer(&self, access: Access) -> Result<Option<Box<dyn Responder + Sync>>> {
        let (name, endpoint, api_key_env) =
            (&self.proposer, &self.proposer_endpoint, &self.proposer_api_key_env);
        SecondModel { role: "proposer", name, endpoint, api_key_env }.open(access)
    }
}
