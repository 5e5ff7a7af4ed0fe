//! How cycles are made.

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use crate::data::View;
use crate::local::LocalOptions;
use crate::open::{Access, SecondModel, without_secrets};
use crate::respond::Responder;

const SAMPLES: usize = 8;
const DRAFTS: usize = 1;
const VARIANTS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct CycleOptions {
    /// The views that backward questions come from [default: both]
    #[arg(long, value_name = "VIEWS", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub backward: Vec<View>,
    /// Replies sampled to find a candidate, and to see whether a cycle closes [default: 8]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    pub samples: Option<usize>,
    /// Backward questions written per candidate and view, of which the best is kept [default: 1]
    #[arg(long, value_name = "N", conflicts_with = "no_filter", value_parser = RangedU64ValueParser::<usize>::new().range(0..=64))]
    pub drafts: Option<usize>,
    /// Other rows of its table that a record's open question is also asked about, where it closes [default: 3]
    #[arg(long, value_name = "N", conflicts_with_all = ["no_filter", "gold_candidates"], value_parser = RangedU64ValueParser::<usize>::new().range(0..=64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variants: Option<usize>,
    /// The paper's form: one sampled candidate, one backward question per view, and no filter
    #[arg(long)]
    pub no_filter: bool,
    /// Take the records' labels as candidates; the result is then no longer label-free
    #[arg(long)]
    pub gold_candidates: bool,
    /// A stronger model to write the backward questions
    #[arg(long, value_name = "M")]
    pub writer: Option<String>,
    /// The API that serves the writer [default: it is a local model]
    #[arg(long, value_name = "URL", requires = "writer")]
    #[serde(serialize_with = "without_secrets")]
    pub writer_endpoint: Option<String>,
    /// The environment variable with the key for --writer-endpoint [default: OPENAI_API_KEY for api.openai.com]
    #[arg(long, value_name = "NAME", requires = "writer_endpoint")]
    pub writer_api_key_env: Option<String>,
}

impl CycleOptions {
    pub fn backward_views(&self) -> Vec<View> {
        if self.backward.is_empty() { vec![View::Image, View::Text] } else { self.backward.clone() }
    }

    pub(super) fn samples(&self) -> usize {
        self.samples.unwrap_or(SAMPLES)
    }

    pub(super) fn drafts(&self) -> usize {
        if self.no_filter { 1 } else { self.drafts.unwrap_or(DRAFTS) }
    }

    pub(super) fn variants(&self) -> usize {
        if self.no_filter || self.gold_candidates { 0 } else { self.variants.unwrap_or(VARIANTS) }
    }

    pub fn open_writer(
        &self,
        image_size: Option<u32>,
        local: &LocalOptions,
    ) -> Result<Option<Box<dyn Responder + Sync>>> {
        let (name, endpoint, api_key_env) = (&self.writer, &self.writer_endpoint, &self.writer_api_key_env);
        SecondModel { role: "writer", name, endpoint, api_key_env }.open(Access {
            image_size,
            local,
            api: &Default::default(),
        })
    }
}
