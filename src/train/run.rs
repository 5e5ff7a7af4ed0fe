//! A run from start to end: check, validate, step, keep the best, report.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::folder::{self, RunFolder};
use super::log::{self, LogLine, Watch};
use super::methods::Method;
use super::optimizer::AdamW;
use super::step::Trainer;
use super::supply::Supply;
use super::validation::{Best, Validation};
use super::{TrainConfig, TrainOptions};
use crate::data::{Dataset, Record};
use crate::eval::{self, Comparison};
use crate::local::{LocalModel, Provenance};
use crate::progress::Progress;
use crate::report::{self, SampleGroup, TrainingReport};
use crate::seed;

const DEFAULT_RANK: usize = 16;
const SAMPLE_GROUPS: usize = 60;

pub struct Outcome {
    /// The steps that were taken.
    pub steps: usize,
    /// That the run collapsed or stopped early, and which step was kept.
    pub notes: Vec<String>,
    /// Before and after, on the validation data.
    pub comparison: Option<Comparison>,
}

/// Trains `policy` with `method`, replacing any run in `out`, and leaves it with the kept adapter.
pub fn train_model(
    policy: &mut LocalModel,
    data: &Dataset,
    method: &dyn Method,
    config: &TrainConfig,
    out: &Path,
) -> Result<Outcome> {
    let options = &config.options;
    let mut supply = Supply::new(data, method, policy, (options, &config.local), out.join(folder::CYCLES))?;
    let held_out = supply.hold_out(&config.data, policy)?;
    attach_adapter(policy, options)?;
    let settings = resolved(config, policy)?;
    let folder = RunFolder::create(out, &settings)?;

    let validation = held_out.map(|held_out| supply.validation(held_out, policy)).transpose()?.flatten();
    let before = validation
        .as_ref()
        .map(|validation| validation.report(policy, &out.join(folder::BEFORE)))
        .transpose()?;

    let seen = policy.provenance.take().map(|earlier| earlier.training_images).unwrap_or_default();
    policy.provenance = Some(Provenance::new(policy.model.image_size(), options.style.clone(), seen));
    policy.name = out.display().to_string();
    let mut run = Run { options, method, folder, validation, notes: Vec::new(), samples: Vec::new() };
    let steps = run.take_steps(policy, supply)?;

    let after = run
        .validation
        .as_ref()
        .map(|validation| validation.report(policy, &out.join(folder::AFTER)))
        .transpose()?;
    let comparison = before
        .zip(after)
        .map(|(before, after)| eval::compare(&[("before", &before), ("after", &after)]))
        .transpose()?;
    let page = TrainingReport {
        title: format!(
            "{} trained with --method {}",
            config.model,
            settings["method"].as_str().unwrap_or_default()
        ),
        notes: run.notes,
        settings: serde_json::to_value(&settings)?,
        samples: run.samples,
        comparison: comparison.as_ref(),
    };
    report::training_page(out, &page)?;
    Ok(Outcome { steps, notes: page.notes, comparison })
}

/// Starts a new adapter, unless the model comes with one to go on training.
fn attach_adapter(policy: &mut LocalModel, options: &TrainOptions) -> Result<()> {
    if let Some(adapter) = policy.model.adapter() {
        let (rank, alpha) = (adapter.rank(), adapter.alpha());
        ensure!(
            options.lora_rank.is_none_or(|given| given == rank)
                && options.lora_alpha.is_none_or(|given| given == alpha),
            "{} has an adapter of rank {rank} and alpha {alpha}, which this run would continue; for another, export it first",
            policy.name
        );
        return Ok(());
    }
    let rank = options.lora_rank.unwrap_or(DEFAULT_RANK);
    let alpha = options.lora_alpha.unwrap_or(2.0 * rank as f64);
    policy.model.set_adapter(policy.model.new_adapter(
        rank,
        alpha,
        seed::derive(options.seed, "adapter", &[]),
    )?)
}

/// The config as it is saved: with what the model decided filled in, and paths that hold anywhere.
fn resolved(config: &TrainConfig, policy: &LocalModel) -> Result<toml::Table> {
    let (mut config, adapter) = (config.clone(), policy.model.adapter().context("the model has no adapter")?);
    (config.image_size, config.local.dtype) = (policy.model.image_size(), Some(policy.precision()));
    (config.options.lora_rank, config.options.lora_alpha) = (Some(adapter.rank()), Some(adapter.alpha()));
    (config.options.advantage, config.options.group) =
        (Some(config.options.scope()), Some(config.options.group()));
    let mut table = toml::Table::try_from(&config)?;
    for key in ["data", "model", "validation", "image-dir", "cache-dir", "writer"] {
        if let Some(toml::Value::String(path)) = table.get_mut(key)
            && Path::new(path).exists()
        {
            *path = std::path::absolute(&*path)?.display().to_string();
        }
    }
    Ok(table)
}

struct Run<'a> {
    options: &'a TrainOptions,
    method: &'a dyn Method,
    folder: RunFolder,
    validation: Option<Validation>,
    notes: Vec<String>,
    samples: Vec<SampleGroup>,
}

impl Run<'_> {
    fn take_steps(&mut self, policy: &mut LocalModel, mut supply: Supply) -> Result<usize> {
        let options = self.options;
        let optimizer = AdamW::new(options.weight_decay, options.max_grad_norm);
        let mut trainer = Trainer { options, method: self.method, optimizer };
        let mut progress = Progress::new("Training", options.steps);
        let (mut watch, mut best, mut kept, mut taken) = (Watch::default(), Best::default(), None, 0);

        while taken < options.steps && !best.has_lost(options.patience()) {
            taken += 1;
            progress.paused(|| supply.prepare(taken, policy))?;
            let started = Instant::now();
            let step = trainer.step(policy, taken, supply.batch()?)?;
            remember_images(policy, &step.records)?;
            let mut line = LogLine::new(&step, self.method, started.elapsed().as_secs_f64());

            let is_due = taken % options.validate_every == 0 || taken == options.steps;
            if let Some(validation) = self.validation.as_ref().filter(|_| is_due) {
                let (name, score) = progress.paused(|| validation.score(policy))?;
                line.validation = Some(score);
                if best.offer(taken, score) {
                    self.folder.save_adapter(policy)?;
                    kept = policy.model.adapter().cloned();
                }
                progress.note(&format!(
                    "Step {taken}: validation {:.1} ({name}); best at step {}",
                    100.0 * score,
                    best.step
                ));
            }
            if is_due && self.validation.is_none() {
                self.folder.save_adapter(policy)?;
            }
            self.folder.log(&line)?;
            self.notes.extend(watch.observe(&line).inspect(|warning| progress.note(warning)));
            self.samples.extend(
                log::sample_group(&step).filter(|_| (taken - 1) % options.steps.div_ceil(SAMPLE_GROUPS) == 0),
            );
            progress.status(format!("reward {:.2}", line.reward));
            progress.advance(1);
        }

        let Some(kept) = kept else { return Ok(taken) };
        let stopped =
            if taken < options.steps { format!("Stopped early, at step {taken}. ") } else { String::new() };
        self.notes.push(format!(
            "{stopped}Kept step {}, the best in validation. That choice flatters the validation scores; report those of a separate test set.",
            best.step
        ));
        policy.model.set_adapter(kept).map(|()| taken)
    }
}

fn remember_images(policy: &mut LocalModel, records: &[Record]) -> Result<()> {
    let images = records.par_iter().flat_map(|record| &record.images);
    let digests = images.map(|image| image.digest()).collect::<Result<BTreeSet<_>>>()?;
    policy
        .provenance
        .iter_mut()
        .for_each(|provenance| provenance.training_images.extend(digests.iter().cloned()));
    Ok(())
}
