//! A run from start to end: check, take up the folder, step, keep the best, report.

use std::path::Path;

use anyhow::{Result, ensure};

use super::TrainConfig;
use super::checkpoint::{self, State};
use super::course::Course;
use super::crew::{Crew, Transfer};
use super::folder::{self, Existing, RunFolder};
use super::journal::Journal;
use super::manifest::Manifest;
use super::methods::Method;
use super::settings::Settings;
use super::supply::Supply;
use super::transcript::Transcript;
use crate::data::Dataset;
use crate::eval::{self, Comparison, Evaluation};
use crate::local::{LocalModel, Provenance};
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
    run(policy, data, method, config, (out, Existing::Replace))
}

pub(super) fn run(
    policy: &mut LocalModel,
    data: &Dataset,
    method: &dyn Method,
    config: &TrainConfig,
    (out, existing): (&Path, Existing),
) -> Result<Outcome> {
    let options = &config.options;
    let mut supply = Supply::new(data, method, policy, (options, &config.local))?;
    let held_out = supply.hold_out(&config.data, policy)?;
    let mut crew = Crew::new(policy, method, options)?;
    let settings = Settings::new(config, policy)?;
    let manifest = Manifest::new(&config.model, &settings.resolved, supply.source(), held_out.as_ref())?;

    let folder = RunFolder::claim(out, existing)?;
    if existing != Existing::Resume || !folder.holds(&manifest)? {
        // An earlier run goes only once this one is known to have something to train on.
        supply.keep_cycles_in(folder.stage(&manifest)?);
        supply.start_round(0, policy)?;
        folder.replace()?;
    }
    let saved = checkpoint::latest(out)?;
    let state = saved.as_deref().map_or_else(|| Ok(first_state(policy)), checkpoint::read)?;
    ensure!(
        state.step <= options.steps,
        "{} has taken {} steps, so --steps {} is too few",
        out.display(),
        state.step,
        options.steps
    );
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
