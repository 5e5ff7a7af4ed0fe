//! One GRPO step: sample, reward, advantage, backward, update.
//!
//! Every rank is given the whole batch, works on its own records, and returns the whole step.

use std::time::Instant;

use anyhow::Result;
use samesight_model::{Completion, Model, Sample, Sampling};

use super::advantage::advantages;
use super::log::Tally;
use super::methods::Group;
use super::objective::{Objective, Reply};
use super::rollouts::Rollouts;
use super::trainer::Trainer;
use crate::data::Record;
use crate::local::LocalModel;

/// What a step did. The flat lists have an entry per rollout, in the order of `groups`.
pub struct Step {
    pub number: usize,
    pub records: Vec<Record>,
    /// By record.
    pub groups: Vec<Vec<Group>>,
    pub samples: Vec<Sample>,
    pub rewards: Vec<f32>,
    pub advantages: Vec<f32>,
    pub sample_seconds: f64,
    pub rate: f64,
    pub tally: Tally,
}

/// This rank's replies that add to the gradient.
struct Lesson<'a> {
    objective: Objective,
    sampling: Sampling,
    completions: Vec<Completion<'a>>,
    advantages: Vec<f32>,
    /// By the sampler.
    drawn: Vec<&'a [f32]>,
}

impl Trainer<'_> {
    pub fn step(&mut self, policy: &mut LocalModel, number: usize, mut records: Vec<Record>) -> Result<Step> {
        if !self.method.reads_labels() {
            records = records.into_iter().map(Record::without_labels).collect();
        }
        let (options, started) = (self.options, Instant::now());
        let rollouts = self.roll_out(policy, number, &records, &options.sampling())?;
        let sample_seconds = started.elapsed().as_secs_f64();
        let advantages = advantages(&rollouts.rewards, options.scope(), options.divisor());

        let rate = options.lr() * options.tuning.rate_share(number, options.steps);
        let mut tally = Tally::default();
        if advantages.iter().any(|&advantage| self.is_useful(advantage)) {
            tally =
                self.learn(&mut policy.model, &self.lesson(&rollouts, &advantages), rate)?.over_ranks()?;
        }
        let Rollouts { groups, rewards, samples, .. } = rollouts;
        let rewards = rewards.concat().concat();
        Ok(Step { number, records, groups, samples, rewards, advantages, sample_seconds, rate, tally })
    }

    /// Without a KL term, a rollout without advantage adds nothing, and skips the backward pass.
    fn is_useful(&self, advantage: f32) -> bool {
        advantage != 0.0 || self.reference.is_some()
    }

    fn lesson<'a>(&self, rollouts: &'a Rollouts, advantages: &[f32]) -> Lesson<'a> {
        let lengths: Vec<usize> = rollouts.samples.iter().map(|sample| sample.tokens.len()).collect();
        let sampling = self.options.sampling();
        let objective = Objective::new(&self.options.objective, &lengths, sampling.max_new_tokens);
        let useful = || rollouts.own.iter().filter(|(index, _)| self.is_useful(advantages[*index]));
        let completions = useful().map(|(index, prompt)| Completion {
            prompt,
            tokens: &rollouts.samples[*index].tokens,
            weight: advantages[*index] / objective.divisor(lengths[*index]),
        });
        Lesson {
            completions: completions.collect(),
            advantages: useful().map(|(index, _)| advantages[*index]).collect(),
            drawn: useful().map(|(index, _)| rollouts.samples[*index].log_probs.as_slice()).collect(),
            objective,
            sampling,
        }
    }

    fn learn(&mut self, model: &mut Model, lesson: &Lesson, rate: f64) -> Result<Tally> {
        let Lesson { objective, sampling, completions, advantages, drawn } = lesson;
        let reference = self
            .reference
            .as_ref()
            .map(|reference| model.reference_log_probs(reference, completions, sampling));
        let (reference, mut old, mut tally) =
            (reference.transpose()?, None::<Vec<Vec<f32>>>, Tally::default());
        for _ in 0..self.options.objective.updates {
            let reply = |index: usize| Reply {
                advantage: advantages[index],
                old: old.as_ref().map(|old| old[index].as_slice()),
                reference: reference.as_ref().map(|reference| reference[index].as_slice()),
            };
            let weigh = |index: usize, log_probs: &[f32]| objective.weights(reply(index), log_probs);
            // At a ratio of 1 and without a KL term, the completions' own weights are the loss's.
            let weigh = (old.is_some() || reference.is_some()).then_some(&weigh as _);
            let log_probs = model.backward(completions, sampling, weigh, &mut self.optimizer)?;
            tally.grad_norms.push(self.optimizer.update(rate)?);
            self.publish(model)?;

            for (index, log_probs) in log_probs.iter().enumerate() {
                tally.kl += f64::from(reply(index).kl(log_probs));
                tally.clipped_tokens += objective.clipped_tokens(reply(index), log_probs);
            }
            if old.is_none() {
                tally.compare(drawn, &log_probs);
                old = Some(log_probs);
            }
        }
        Ok(tally)
    }
}
