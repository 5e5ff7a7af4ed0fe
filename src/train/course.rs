//! The loop of a run: step, validate, log, save.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;

use super::TrainOptions;
use super::checkpoint::{self, State};
use super::crew::{Crew, Transfer};
use super::journal::Journal;
use super::log::{self, LogLine};
use super::methods::Method;
use super::stop::{self, Stopped};
use super::supply::Supply;
use super::transcript::Transcript;
use super::validation::Validation;
use crate::data::{ImageSource, Record};
use crate::local::{LocalModel, Provenance};
use crate::progress::Progress;

const SAMPLE_GROUPS: usize = 60;

pub struct Course<'a> {
    pub options: &'a TrainOptions,
    pub method: &'a dyn Method,
    pub out: &'a Path,
    pub crew: Crew<'a>,
    pub supply: Supply<'a>,
    pub validation: Option<Validation>,
    pub journal: Journal,
    pub state: State,
    /// The best validation's replies, where this process has heard them.
    pub best_replies: Transcript,
}

impl Course<'_> {
    pub fn is_over(&self) -> bool {
        self.state.step >= self.options.steps || self.state.best.has_lost(self.options.patience())
    }

    /// Takes the steps that are left, and saves the last.
    pub fn take_steps(&mut self, policy: &mut LocalModel) -> Result<()> {
        let mut progress = Progress::resumed("Training", self.state.step, self.options.steps);
        let mut digested = HashSet::new();
        while !self.is_over() {
            let taken = self.state.step;
            if self.supply.is_refreshed_after(taken)
                && progress.paused(|| self.supply.start_round(taken, policy))?
            {
                self.state.round_start = taken;
            }
            stop::defer(true);
            let records = self.supply.batch()?;
            self.remember_images(&records, &mut digested)?;
            let line = self.step(policy, records, &progress)?;
            progress.status(format!("reward {:.2}", line.reward));
            progress.advance(1);

            let (step, signal) = (self.state.step, stop::signal());
            // Making cycles can take hours, and goes on by itself from a saved step.
            let is_due =
                step.is_multiple_of(self.options.save_every()) || self.supply.is_refreshed_after(step);
            if is_due || self.state.best.step == step || self.is_over() || signal.is_some() {
                self.save(policy)?;
                stop::defer(false);
                if let Some(signal) = stop::signal() {
                    return Err(Stopped { signal, step }.into());
                }
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        policy: &mut LocalModel,
        records: Vec<Record>,
        progress: &Progress,
    ) -> Result<LogLine> {
        let (options, number, started) = (self.options, self.state.step + 1, Instant::now());
        let step = self.crew.step(policy, number, records)?;
        let mut line = LogLine::new(&step, self.method, options, started.elapsed().as_secs_f64());
        let state = &mut self.state;
        state.step = number;

        let is_due = number.is_multiple_of(options.validate_every) || number == options.steps;
        if let Some(validation) = self.validation.as_ref().filter(|_| is_due) {
            let replies = Transcript::default();
            let (name, score) = progress.paused(|| validation.score(policy, &replies))?;
            line.validation = Some(score);
            if state.best.offer(number, score) {
                self.best_replies = replies;
            }
            let (percent, best) = (100.0 * score, state.best.step);
            progress.note(&format!("Step {number}: validation {percent:.1} ({name}); best at step {best}"));
        }
        self.journal.add(&line)?;
        state.warnings.extend(state.watch.observe(&line).inspect(|warning| progress.note(warning)));
        if (number - 1).is_multiple_of(options.steps.div_ceil(SAMPLE_GROUPS)) {
            state.samples.extend(log::sample_group(&step));
        }
        Ok(line)
    }

    fn remember_images(&mut self, records: &[Record], digested: &mut HashSet<ImageSource>) -> Result<()> {
        let images = records.iter().flat_map(|record| &record.images);
        let new: Vec<_> = images.filter(|&image| digested.insert(image.clone())).collect();
        let digests = new.into_par_iter().map(ImageSource::digest).collect::<Result<Vec<_>>>()?;
        self.state.training_images.extend(digests);
        Ok(())
    }

    /// The weights to use are the best step's, or the latest while none has been validated.
    fn save(&mut self, policy: &mut LocalModel) -> Result<()> {
        self.journal.sync()?;
        let Self { options, state, crew, .. } = self;
        checkpoint::save(self.out, state, |folder| {
            crew.transfer(policy, Transfer::SaveState, folder)?;
            if state.best.has_score() && state.best.step != state.step {
                return Ok(());
            }
            let (weights, images) = (folder.join(options.weights_folder()), state.training_images.clone());
            crew.transfer(policy, Transfer::SaveWeights, &weights)?;
            Provenance::new(policy.model.image_size(), options.style.clone(), images).save(&weights)
        })
    }
}
