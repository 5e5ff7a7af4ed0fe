//! `train --dry-run`: a run's checks and a little of each part of its work, of which nothing is kept.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use samesight_model::{Demand, Slot};

use super::folder::{Existing, RunFolder};
use super::forecast::{Forecast, Stage};
use super::rehearsal::Rehearsal;
use super::run::{self, Start};
use super::trainer::make_trainable;
use super::trial::{self, Lap, TowerClock};
use super::{TrainConfig, TrainOptions, bare, host, validation};
use crate::data::Dataset;
use crate::local::{self, LocalModel};
use crate::ranks;
use crate::respond::Responder;

/// Of data without questions, pairs are written about this many images.
const BARE_IMAGES: usize = 8;
/// A master weight and AdamW's two moments.
const CHECKPOINT_BYTES: usize = 12;

/// Fetches the models, checks all that a run into `out` would check, and works out what it costs on
/// `ranks` processes (by default those that are running). Nothing is written to `out`.
pub fn dry_run(
    config: &TrainConfig,
    out: Option<(&Path, Existing)>,
    ranks: Option<usize>,
) -> Result<Forecast> {
    let scratch = tempfile::tempdir()?;
    let (out, existing) = out.unwrap_or((scratch.path(), Existing::Replace));
    let (mut folder, data) = config.open_data(out, existing)?;
    // First, so that a node which cannot open the device still has the model afterwards.
    let checkpoint = local::locate(&config.model)?;
    let (mut policy, config) = config.lead()?;
    let (options, ranks) = (&config.options, ranks.unwrap_or(ranks::size()));
    let method = options.build_method()?;

    let mut stages = Vec::new();
    let (data, scale) = with_some_pairs(data, &policy, &config, (&mut folder, scratch.path()), &mut stages)?;
    let model_bytes = policy.model.plan_memory(Demand::default())?.weight_bytes
        / policy.model.dtype().size_in_bytes()
        * size_of::<f32>();
    let memory = make_trainable(&mut policy, options, ranks)?;
    let Start { supply, held_out, manifest, .. } = Start::check(&policy, &data, &*method, &config, &folder)?;
    let steps_taken = if folder.continues(&manifest)? {
        run::saved_state(out, options)?.map_or(0, |(_, state)| state.step)
    } else {
        folder.check_room(&manifest).map(|()| 0)?
    };

    let scaled = |count: usize| (count as f64 * scale).round() as usize;
    let (mut records, mut validation_records) =
        (scaled(supply.source().len()), held_out.as_ref().map_or(0, Dataset::len));
    if scale > 1.0 && options.validation.is_none() {
        validation_records = (scaled(data.len()) as f64 * validation::share_of(scaled(data.len()))) as usize;
        records = scaled(data.len()) - validation_records;
    }
    let longest_prompt = longest_prompt(supply.source(), &policy, options)?;
    // A tree may always be twice as long as one of its sequences.
    let tokens =
        memory.tree_tokens.max(2 * (longest_prompt.unwrap_or(0) + options.sampling().max_new_tokens));
    let trained: usize = policy.model.slots().iter().map(Slot::elements).sum();
    let weight_bytes = if options.tuning.full { model_bytes } else { trained * size_of::<f32>() };
    let mut forecast = Forecast {
        model: checkpoint
            .revision
            .map_or(checkpoint.base.clone(), |commit| format!("{} at {commit}", checkpoint.base)),
        records,
        validation_records,
        longest_prompt,
        steps_taken,
        steps: options.steps,
        batch: options.batch,
        ranks,
        memory,
        peak_bytes: memory.peak_bytes(tokens),
        disk_bytes: trained * CHECKPOINT_BYTES + weight_bytes,
        trial: None,
    };

    // A GPU's plan is made to fit it. A CPU's is not, and a login node must not be driven out of memory.
    let room = host::room().filter(|_| policy.model.device().is_cpu()).unwrap_or(usize::MAX);
    if make_trainable(&mut policy, options, ranks::size()).is_ok_and(|plan| plan.peak_bytes(tokens) <= room) {
        let (method, scratch, tower) = (&*method, scratch.path(), TowerClock::default());
        let rehearsal = Rehearsal { options, method, forecast: &forecast, supply, scale, tower, stages };
        forecast.trial = Some(rehearsal.run(&mut policy, held_out, scratch)?);
    }
    Ok(forecast)
}

/// `data`, or pairs about a few of its images where it has no questions; and how many times as many
/// records the run will have.
fn with_some_pairs(
    data: Dataset,
    policy: &LocalModel,
    config: &TrainConfig,
    (folder, scratch): (&mut RunFolder, &Path),
    stages: &mut Vec<Stage>,
) -> Result<(Dataset, f64)> {
    if !bare::needs_pairs(&data, &config.options)? || bare::are_kept(folder)? {
        return Ok((bare::with_pairs(data, policy, config, folder)?, 1.0));
    }
    let data = data.checked(|_| Ok(()))?;
    let (few, mut pairs) = (trial::shuffled(&data, BARE_IMAGES, config.options.seed), data.clone());
    let lap = Lap::time(&few, || {
        let mut folder = RunFolder::check(&scratch.join("pairs"), Existing::Replace)?;
        bare::with_pairs(few.clone(), policy, config, &mut folder).map(|written| pairs = written)
    })?;
    stages.push(Stage {
        name: "writing pairs",
        seconds: lap.seconds_for(data.len()),
        timed_records: lap.records,
    });
    Ok((pairs, data.len() as f64 / few.len() as f64))
}

fn longest_prompt(data: &Dataset, policy: &LocalModel, options: &TrainOptions) -> Result<Option<usize>> {
    let (style, decoding) = (&options.style, options.style.decoding(0.0));
    let of_record = |index| {
        let (record, mut longest) = (data.get(index)?, None);
        for view in record.views().into_iter().filter(|&view| options.trains_on(view)) {
            for question in &record.questions {
                longest = longest.max(policy.measure(&style.prompt(&record, view, question)?, &decoding)?);
            }
        }
        Ok(longest)
    };
    (0..data.len()).into_par_iter().map(of_record).try_reduce(|| None, |a, b| Ok(a.max(b)))
}
