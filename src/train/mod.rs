//! Training with GRPO. One loop serves every method; see [`methods`] to add one.

pub(crate) mod advantage;
mod folder;
mod log;
pub mod methods;
mod optimizer;
mod options;
mod order;
mod run;
mod step;
mod supply;
mod validation;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use self::advantage::{Divisor, Scope};
pub use self::options::{MethodName, TrainOptions};
pub use self::run::{Outcome, train_model};
use crate::data::{DataOptions, Dataset};
use crate::local::{LocalModel, LocalOptions, Provenance};

/// All that decides a run. Its fields are the flags of `samesight train` and the keys of its
/// config file.
#[derive(Clone, Debug, clap::Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct TrainConfig {
    #[command(flatten)]
    #[serde(flatten)]
    pub data: DataOptions,
    /// A Hub id, or a model, run or adapter folder
    #[arg(long, value_name = "M")]
    pub model: String,
    /// Longest edge of an image, in pixels [default: the model's own, up to about 1,300 tokens]
    #[arg(long, value_name = "N")]
    pub image_size: Option<u32>,
    #[command(flatten)]
    #[serde(flatten)]
    pub options: TrainOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub local: LocalOptions,
}

/// Opens the data and the model, checks both, and trains into `out`.
pub fn train(config: &TrainConfig, out: &Path, overwrite: bool) -> Result<Outcome> {
    config.options.check()?;
    let validation = config.options.validation.as_deref().unwrap_or_default();
    folder::check(out, overwrite, &[&config.data.data, Path::new(&config.model), Path::new(validation)])?;
    let data = Dataset::open(&config.data, &["train"])?;
    let mut config = config.clone();
    config.options.style = Provenance::style(&config.model, &config.options.style)?;
    let mut policy = LocalModel::open(&config.model, config.image_size, &config.local)?;
    train_model(&mut policy, &data, &*config.options.build_method(), &config, out)
}
