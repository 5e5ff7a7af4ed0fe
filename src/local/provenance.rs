//! What a trained model remembers of its run. The file lies beside the weights, so that it goes
//! along with an adapter or an export.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use samesight_model::Adapter;
use serde::{Deserialize, Serialize};

use crate::output;
use crate::prompt::PromptStyle;

/// A run's adapter, within its folder.
pub const ADAPTER_FOLDER: &str = "adapter";
/// The whole model of a run with `--full`, within its folder.
pub const MODEL_FOLDER: &str = "model";
pub const WEIGHT_FOLDERS: [&str; 2] = [ADAPTER_FOLDER, MODEL_FOLDER];
const FILE: &str = "samesight.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    format_version: u32,
    pub image_size: Option<u32>,
    pub prompt: PromptStyle,
    /// The digests of the images that this run, and any run that it continued, trained on.
    pub training_images: BTreeSet<String>,
}

/// For a run, its adapter or its model; for anything else, `name` itself.
pub(super) fn weights_folder(name: &Path) -> PathBuf {
    let (adapter, model) = (name.join(ADAPTER_FOLDER), name.join(MODEL_FOLDER));
    let of_run = Adapter::is_in(&adapter).then_some(adapter).or(model.join(FILE).is_file().then_some(model));
    of_run.filter(|_| !name.join("config.json").exists()).unwrap_or_else(|| name.to_owned())
}

impl Provenance {
    pub fn new(image_size: Option<u32>, prompt: PromptStyle, training_images: BTreeSet<String>) -> Self {
        Self { format_version: FORMAT_VERSION, image_size, prompt, training_images }
    }

    /// `None` for a model that samesight did not train.
    pub fn of(model: &str) -> Result<Option<Self>> {
        let path = weights_folder(Path::new(model)).join(FILE);
        if !path.is_file() {
            return Ok(None);
        }
        let provenance: Self = output::read_json(&path)?;
        ensure!(
            provenance.format_version <= FORMAT_VERSION,
            "{} is from a newer samesight; upgrade",
            path.display()
        );
        Ok(Some(provenance))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        output::write_json(&folder.join(FILE), self)
    }

    /// `given`, with what it leaves open taken from the run that `model` was trained in.
    pub fn style(model: &str, given: &PromptStyle) -> Result<PromptStyle> {
        let Some(Self { prompt: trained, .. }) = Self::of(model)? else { return Ok(given.clone()) };
        if given.instruction.is_some() || given.reasoning {
            return Ok(given.clone());
        }
        let max_new_tokens = given.max_new_tokens.or(trained.max_new_tokens);
        Ok(PromptStyle { max_new_tokens, min_new_tokens: given.min_new_tokens, ..trained })
    }
}
