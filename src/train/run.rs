//! A run from start to end: check, take up the folder, step, keep the best, report.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::checkpoint::{self, State};
use super::course::Course;
use super::crew::{Crew, Transfer};
use super::folder::{self, Existing, RunFolder};
use super::journal::Journal;
use super::manifest::Manifest;
use super::methods::Method;
use super::settings::Settings;
use super::supply::Supply;
use super::trainer::make_trainable;
use super::transcript::Transcript;
use super::{TrainConfig, TrainOptions};
use crate::data::Dataset;
use crate::eval::{self, Comparison, Evaluation};
use crate::local::{self, LocalModel, Provenance};
use crate::ranks;
use crate::report::{self, TrainingReport};

pub struct Outcome {
    /// The steps that were taken, those before a resumption included.
    pub steps: usize,
    /// That the run collapsed or stopped early, and which step was kept.
    pub notes: Vec<String>,
    /// Before and after, on the validation data.
    pub comparison: Option<Comparison>,
}

/// Trains `policy` with `method`, replacing any run in `out`, and leaves it with the kept weights.
pub fn train_model(
    policy: &mut LocalModel,
    data: &Dataset,
    method: &dyn Method,
    config: &TrainConfig,
    out: &Path,
) -> Result<Outcome> {
    run(policy, data, method, config, RunFolder::check(out, Existing::Replace)?)
}

/// What a run has once it has passed its checks.
pub(super) struct Start<'a> {
    pub supply: Supply<'a>,
    pub held_out: Option<Dataset>,
    pub settings: Settings,
    pub manifest: Manifest,
}

impl<'a> Start<'a> {
    /// Writes nothing. `policy` has been made trainable.
    pub fn check(
        policy: &LocalModel,
        data: &Dataset,
        method: &'a dyn Method,
        config: &'a TrainConfig,
        folder: &RunFolder,
    ) -> Result<Self> {
        let mut supply = Supply::new(data, method, policy, (&config.options, &config.local))?;
        let held_out = supply.hold_out(&config.data, policy)?;
        // An adapter may rest on the model that an earlier run trained in full.
        folder.spare([local::locate(&config.model)?.base])?;
        held_out.iter().chain([data]).try_for_each(|records| folder.spare_records(records))?;
        let settings = Settings::new(config, policy)?;
        let manifest = Manifest::new(&config.model, &settings.resolved, supply.source(), held_out.as_ref())?;
        Ok(Self { supply, held_out, settings, manifest })
    }
}

/// The folder and the state of the latest checkpoint in `out`.
pub(super) fn saved_state(out: &Path, options: &TrainOptions) -> Result<Option<(PathBuf, State)>> {
    let Some(saved) = checkpoint::latest(out)? else { return Ok(None) };
    let state = checkpoint::read(&saved)?;
    ensure!(
        state.step <= options.steps,
        "{} has taken {} steps, so --steps {} is too few",
        out.display(),
        state.step,
        options.steps
    );
    Ok(Some((saved, state)))
}

pub(super) fn run(
    policy: &mut LocalModel,
    data: &Dataset,
    method: &dyn Method,
    config: &TrainConfig,
    mut folder: RunFolder,
) -> Result<Outcome> {
    let (options, out) = (&config.options, &folder.path.clone());
    make_trainable(policy, options, ranks::size())?;
    let Start { mut supply, held_out, settings, manifest } =
        Start::check(policy, data, method, config, &folder)?;
    let mut crew = Crew::new(policy, method, options)?;

    folder.claim()?;
    if !folder.continues(&manifest)? {
        // An earlier run goes only once this one is known to have something to train and validate on.
        supply.keep_cycles_in(folder.stage(&manifest)?);
        supply.start_round(0, policy)?;
        held_out.clone().map(|held_out| supply.with_cycles(held_out, policy)).transpose()?;
        folder.replace()?;
    }
    let (saved, state) = saved_state(out, options)?.unzip();
    let state = state.unwrap_or_else(|| first_state(policy));
    folder.describe(&manifest, &settings.config_file()?)?;
    supply.keep_cycles_in(out.join(folder::CYCLES));
    supply.take_up(state.round_start, state.step, policy)?;

    // Until the checkpoint is restored, the policy is still the model that the run began with.
    let validation = held_out.map(|held_out| supply.validation(held_out, policy)).transpose()?.flatten();
    let before =
        validation.as_ref().map(|on| on.report(policy, &Transcript::default(), &out.join(folder::BEFORE)));
    let before = before.transpose()?;
    if let Some(saved) = &saved {
        eprintln!("Resuming {} after step {}", out.display(), state.step);
        checkpoint::settle(out, saved)?;
        crew.transfer(policy, Transfer::RestoreState, saved)?;
    }
    policy.name = out.display().to_string();

    let (journal, best_replies) = (Journal::open(out, state.step)?, Transcript::default());
    let mut course = Course { options, method, out, crew, supply, validation, journal, state, best_replies };
    if !course.is_over() {
        folder.reopen()?;
        course.take_steps(policy)?;
    }
    conclude(course, policy, before, (&config.model, &settings))
}

/// A model that samesight trained before has seen that run's images too.
fn first_state(policy: &LocalModel) -> State {
    let seen = policy.provenance.iter().flat_map(|earlier| earlier.training_images.iter().cloned());
    State { training_images: seen.collect(), ..State::default() }
}

/// Gives `policy` the kept weights, and writes `after/` and the report.
fn conclude(
    course: Course,
    policy: &mut LocalModel,
    before: Option<Evaluation>,
    (model, settings): (&str, &Settings),
) -> Result<Outcome> {
    let Course { options, out, mut crew, validation, state, best_replies, .. } = course;
    let State { step: steps, best, warnings: mut notes, samples, .. } = state;
    let weights = out.join(options.weights_folder());
    policy.provenance = Provenance::of(&weights.to_string_lossy())?;
    if best.has_score() {
        if best.step != steps {
            crew.transfer(policy, Transfer::RestoreWeights, &weights)?;
        }
        let stopped =
            if steps < options.steps { format!("Stopped early, at step {steps}. ") } else { String::new() };
        notes.push(format!(
            "{stopped}Kept step {}, the best in validation. That choice flatters the validation scores; report those of a separate test set.",
            best.step
        ));
    }

    let after =
        validation.map(|on| on.report(policy, &best_replies, &out.join(folder::AFTER))).transpose()?;
    let comparison = before
        .zip(after)
        .map(|(before, after)| eval::compare(&[("before", &before), ("after", &after)]))
        .transpose()?;
    let method = settings.resolved["method"].as_str().unwrap_or_default();
    let page = TrainingReport {
        title: format!("{model} trained with --method {method}"),
        notes,
        settings: serde_json::to_value(&settings.resolved)?,
        samples,
        comparison: comparison.as_ref(),
    };
    report::training_page(out, &page)?;
    Ok(Outcome { steps, notes: page.notes, comparison })
}
