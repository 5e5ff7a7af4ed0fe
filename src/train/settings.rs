//! A run's options as they are saved in `config.toml`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use clap::{Args, ValueHint};
use toml::{Table, Value};

use super::TrainConfig;
use crate::local::LocalModel;

pub struct Settings {
    /// What repeats the run anywhere: with what the model and the machine decided, and whole paths.
    given: Table,
    /// Those, and the defaults that follow from other options.
    pub resolved: Table,
}

impl Settings {
    /// `policy` has its adapter, if it gets one.
    pub fn new(config: &TrainConfig, policy: &LocalModel) -> Result<Self> {
        let mut config = config.clone();
        (config.image_size, config.local.dtype) = (policy.model.image_size(), Some(policy.precision()));
        let given = with_whole_paths(&config)?;

        let options = &mut config.options;
        (options.advantage, options.group) = (Some(options.scope()), Some(options.group()));
        (options.lr, options.divide_by) = (Some(options.lr()), Some(options.divisor()));
        if options.objective.updates > 1 {
            let (low, high) = options.objective.clips();
            (options.objective.clip, options.objective.clip_high) = (Some(low), Some(high));
        }
        if let Some(adapter) = policy.model.adapter() {
            (options.lora_rank, options.lora_alpha) = (Some(adapter.rank()), Some(adapter.alpha()));
        }
        Ok(Self { given, resolved: with_whole_paths(&config)? })
    }

    /// Derived defaults are comments, so that they follow a flag that is given beside the file.
    pub fn config_file(&self) -> Result<String> {
        let mut text = format!("{}\n# These followed from the options above.\n", self.given);
        for (key, value) in self.resolved.iter().filter(|(key, _)| !self.given.contains_key(*key)) {
            writeln!(text, "# {key} = {value}")?;
        }
        Ok(text)
    }
}

fn with_whole_paths(config: &TrainConfig) -> Result<Table> {
    let mut table = Table::try_from(config)?;
    for option in TrainConfig::augment_args(clap::Command::new("train")).get_arguments() {
        let is_model = option.get_value_names().is_some_and(|names| names == ["M"]);
        if (is_model || option.get_value_hint() == ValueHint::AnyPath)
            && let Some(Value::String(path)) = table.get_mut(option.get_long().unwrap_or(option.get_id().as_str()))
            // A Hub id is no path.
            && (!is_model || Path::new(path).exists())
            && path != super::validation::NONE
        {
            *path = std::path::absolute(&*path)?.display().to_string();
        }
    }
    Ok(table)
}
