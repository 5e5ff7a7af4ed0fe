//! One GRPO step: sample, reward, advantage, backward, update.
//!
//! There is one update per batch and no KL term, as in ConVLM. The importance ratio is then 1, so
//! clipping has nothing to do and the loss is `-A · log p`, averaged over each reply's tokens and
//! then over the replies.

use anyhow::{Context, Result};
use samesight_model::{Completion, Sample};

use super::TrainOptions;
use super::advantage::advantages;
use super::methods::{Ask, Group, Method, Rollout, rewards_of};
use super::optimizer::AdamW;
use crate::data::Record;
use crate::local::LocalModel;
use crate::respond::Prompt;
use crate::{answer, seed};

/// What a step did. The flat lists have an entry per rollout, in the order of `groups`.
pub struct Step {
    pub number: usize,
    pub records: Vec<Record>,
    /// By record.
    pub groups: Vec<Vec<Group>>,
    pub samples: Vec<Sample>,
    pub rewards: Vec<f32>,
    pub advantages: Vec<f32>,
    pub grad_norm: f64,
    /// The mean distance between a token's log-probability in the sampler and in the trainer.
    pub log_prob_gap: f64,
}

pub struct Trainer<'a> {
    pub options: &'a TrainOptions,
    pub method: &'a dyn Method,
    pub optimizer: AdamW,
}

/// The questions and views of `record` that are trained on.
pub fn asks(record: &Record, method: &dyn Method, options: &TrainOptions) -> Vec<Ask> {
    let views =
        record.views().into_iter().filter(|view| options.views.is_empty() || options.views.contains(view));
    let all = views.flat_map(|view| (0..record.questions.len()).map(move |question| Ask { view, question }));
    all.filter(|&ask| method.wants(record, ask)).collect()
}

impl Trainer<'_> {
    pub fn step(&mut self, policy: &mut LocalModel, number: usize, mut records: Vec<Record>) -> Result<Step> {
        if !self.method.reads_labels() {
            records = records.into_iter().map(Record::without_labels).collect();
        }
        let decoding = self.options.style.decoding(self.options.temperature as f32);
        let prompts = self.prompts(number, &records)?;
        let prepared = policy.prepare(&prompts)?;
        let samples = policy.sample(&prompts, &prepared, &decoding)?;

        let groups = self.read(policy, &records, &prompts, &samples)?;
        let reward = |(record, groups): (&Record, &Vec<Group>)| rewards_of(self.method, record, groups);
        let rewards = records.iter().zip(&groups).map(reward).collect::<Result<Vec<_>>>()?;
        let advantages = advantages(&rewards, self.options.scope(), self.options.divide_by);

        // Rollouts without advantage add nothing to the gradient, and so skip the backward pass.
        let useful: Vec<usize> = (0..samples.len()).filter(|&index| advantages[index] != 0.0).collect();
        let completion = |&index: &usize| {
            let tokens = samples[index].tokens.as_slice();
            Completion {
                prompt: &prepared[index],
                tokens,
                weight: advantages[index] / (tokens.len() * samples.len()) as f32,
            }
        };
        let completions: Vec<_> = useful.iter().map(completion).collect();
        let (log_probs, gradients) = policy.model.gradients(&completions, &(&decoding).into())?;

        let mut adapter = policy.model.adapter().context("the model has no adapter to train")?.clone();
        let grad_norm = self.optimizer.step(&mut adapter.parameters, &gradients, self.options.lr)?;
        policy.model.set_adapter(adapter)?;

        let drawn = useful.iter().flat_map(|&index| &samples[index].log_probs);
        let log_prob_gap = super::log::mean(
            drawn.zip(log_probs.iter().flatten()).map(|(drawn, scored)| (drawn - scored).abs()),
        );
        Ok(Step {
            number,
            records,
            groups,
            samples,
            rewards: rewards.concat().concat(),
            advantages,
            grad_norm,
            log_prob_gap,
        })
    }

    /// One per rollout, with random numbers of its own.
    fn prompts(&self, step: usize, records: &[Record]) -> Result<Vec<Prompt>> {
        let mut prompts = Vec::new();
        for (place, record) in records.iter().enumerate() {
            for Ask { view, question } in asks(record, self.method, self.options) {
                let prompt = self.options.style.prompt(record, view, &record.questions[question])?;
                for rollout in 0..self.options.group() {
                    let key = [step, place, view as usize, question, rollout].map(|index| index as u64);
                    prompts.push(Prompt {
                        seed: seed::derive(self.options.seed, "rollout", &key),
                        ..prompt.clone()
                    });
                }
            }
        }
        Ok(prompts)
    }

    /// Parses the replies, and sorts them by record and prompt.
    fn read(
        &self,
        policy: &LocalModel,
        records: &[Record],
        prompts: &[Prompt],
        samples: &[Sample],
    ) -> Result<Vec<Vec<Group>>> {
        let mut replies = prompts.iter().zip(samples);
        let mut group = |record: &Record, ask: Ask| {
            let rollout = |(prompt, sample): (&Prompt, &Sample)| {
                let text = policy.reply_text(prompt, sample)?;
                Ok(Rollout {
                    answer: answer::parse(&text, &record.questions[ask.question]),
                    text,
                    seed: prompt.seed,
                })
            };
            Ok(Group {
                ask,
                rollouts: replies.by_ref().take(self.options.group()).map(rollout).collect::<Result<_>>()?,
            })
        };
        records
            .iter()
            .map(|record| {
                asks(record, self.method, self.options).into_iter().map(|ask| group(record, ask)).collect()
            })
            .collect()
    }
}
