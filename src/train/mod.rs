//! Training with GRPO. One loop serves every method; see [`methods`] to add one.

pub(crate) mod advantage;
mod bare;
mod checkpoint;
mod course;
mod crew;
mod dry_run;
mod folder;
mod forecast;
mod host;
mod inputs;
mod journal;
mod log;
mod manifest;
pub mod methods;
mod objective;
mod optimizer;
mod options;
mod order;
mod rehearsal;
mod rollouts;
mod run;
mod settings;
mod shard;
mod shelf;
mod step;
mod stop;
mod supply;
mod tensorboard;
mod trainer;
mod transcript;
mod trial;
mod tuning;
mod validation;
mod workshop;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use self::advantage::{Divisor, Scope};
pub use self::dry_run::dry_run;
use self::folder::RunFolder;
pub use self::folder::{CONFIG as CONFIG_FILE, Existing};
pub use self::forecast::{Forecast, Stage, Trial};
pub use self::objective::{Loss, ObjectiveOptions};
pub use self::options::{MethodName, TrainOptions};
pub use self::run::{Outcome, train_model};
pub use self::stop::{Stopped, save_on_signals};
pub use self::tuning::{Schedule, TuningOptions, VisionPart};
use crate::data::{DataOptions, Dataset};
use crate::local::{self, LocalModel, LocalOptions, Provenance, Worker};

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

impl TrainConfig {
    /// What the options name that may be a file or folder to read.
    fn inputs(&self) -> impl Iterator<Item = &Path> {
        let TrainOptions { validation, cycles, bare, .. } = &self.options;
        let named = [Some(&self.model), validation.as_ref(), cycles.writer.as_ref(), bare.proposer.as_ref()];
        let paths = [Some(&self.data.data), self.data.image_dir.as_ref(), bare.propose.templates.as_ref()];
        named.into_iter().flatten().map(Path::new).chain(paths.into_iter().flatten().map(Path::new))
    }

    /// The checks that need no model, so that they come before a download.
    fn open_data(&self, out: &Path, existing: Existing) -> Result<(RunFolder, Dataset)> {
        self.options.check()?;
        let folder = RunFolder::check(out, existing)?;
        folder.spare(self.inputs())?;
        Ok((folder, Dataset::open(&self.data, &["train"])?))
    }

    /// As [`Self::open_model`], with any workers doing the same.
    fn lead(&self) -> Result<(LocalModel, Self)> {
        local::fetch_for_workers(&self.model)?;
        Worker::hand_all(&())?;
        self.open_model()
    }

    /// The model, and this config with what it leaves open taken from that model's own run.
    fn open_model(&self) -> Result<(LocalModel, Self)> {
        let mut config = self.clone();
        config.options.style = Provenance::style(&self.model, &self.options.style)?;
        Ok((LocalModel::open(&self.model, self.image_size, &self.local)?, config))
    }
}

/// Opens the data and the model, checks both, and trains into `out`.
pub fn train(config: &TrainConfig, out: &Path, existing: impl Into<Existing>) -> Result<Outcome> {
    let (mut folder, data) = config.open_data(out, existing.into())?;
    let (mut policy, config) = config.lead()?;
    let method = config.options.build_method()?;
    let data = bare::with_pairs(data, &policy, &config, &mut folder)?;
    run::run(&mut policy, &data, &*method, &config, folder)
}

/// A worker's part in [`train`], from where the leader first hands it a task.
pub fn follow(config: &TrainConfig, worker: &mut Worker) -> Result<()> {
    let (mut policy, config) = config.open_model()?;
    crew::follow(worker, &mut policy, &*config.options.build_method()?, &config.options)
}
