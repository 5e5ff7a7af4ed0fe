//! Sampling and rewarding a step's records, each on one rank.

use std::sync::Arc;

use anyhow::Result;
use samesight_model::{self as model, Request, Sample, Sampling};
use serde::{Deserialize, Serialize};

use super::TrainOptions;
use super::methods::{Ask, Group, Method, Rewards, Rollout, rewards_of};
use super::trainer::Trainer;
use crate::data::{Record, View};
use crate::local::LocalModel;
use crate::respond::Prompt;
use crate::{answer, ranks, seed};

/// A step's rollouts, the same on every rank but for `own`.
#[derive(Default)]
pub struct Rollouts {
    /// By record.
    pub groups: Vec<Vec<Group>>,
    pub rewards: Vec<Rewards>,
    /// One per rollout, in the order of `groups`.
    pub samples: Vec<Sample>,
    /// The rollouts that this rank sampled: each one's place in `samples`, and its prompt.
    pub own: Vec<(usize, Arc<model::Prompt>)>,
}

/// One record's part of [`Rollouts`].
#[derive(Serialize, Deserialize)]
struct Drawn {
    place: usize,
    groups: Vec<Group>,
    rewards: Rewards,
    samples: Vec<Sample>,
}

/// The questions and views of `record` that are trained on.
pub fn asks(record: &Record, method: &dyn Method, options: &TrainOptions) -> Vec<Ask> {
    let views = record.views().into_iter().filter(|&view| options.trains_on(view));
    let all = views.flat_map(|view| (0..record.questions.len()).map(move |question| Ask { view, question }));
    all.filter(|&ask| method.wants(record, ask)).collect()
}

impl Trainer<'_> {
    pub fn roll_out(
        &self,
        policy: &LocalModel,
        step: usize,
        records: &[Record],
        sampling: &Sampling,
    ) -> Result<Rollouts> {
        let asks: Vec<_> = records.iter().map(|record| asks(record, self.method, self.options)).collect();
        let own = own_places(records, &asks);
        let prompts = own.iter().map(|&place| self.prompts([step, place], &records[place], &asks[place]));
        let prompts = prompts.collect::<Result<Vec<_>>>()?.concat();
        let prepared = policy.prepare(&prompts)?;
        let requests: Vec<_> = prompts
            .iter()
            .zip(&prepared)
            .map(|(Prompt { seed, .. }, prompt)| Request { prompt, seed: *seed })
            .collect();

        let mut replies = prompts.iter().zip(policy.model.sample(&requests, sampling)?);
        let mut draw = |place: usize| {
            let (record, count) = (&records[place], asks[place].len() * self.options.group());
            let replies: Vec<_> = replies.by_ref().take(count).collect();
            let groups = self.read(policy, record, &asks[place], &replies)?;
            let rewards = rewards_of(self.method, record, &groups)?;
            Ok(Drawn {
                place,
                groups,
                rewards,
                samples: replies.into_iter().map(|(_, sample)| sample).collect(),
            })
        };
        let drawn = own.iter().map(|&place| draw(place)).collect::<Result<Vec<_>>>()?;
        let mut all: Vec<Drawn> = ranks::all_gather(drawn)?.into_iter().flatten().collect();
        all.sort_by_key(|drawn| drawn.place);

        let (mut rollouts, mut prepared) = (Rollouts::default(), prepared.into_iter());
        for Drawn { place, groups, rewards, samples } in all {
            if own.binary_search(&place).is_ok() {
                let first = rollouts.samples.len();
                rollouts.own.extend((first..first + samples.len()).zip(&mut prepared));
            }
            rollouts.groups.push(groups);
            rollouts.rewards.push(rewards);
            rollouts.samples.extend(samples);
        }
        Ok(rollouts)
    }

    /// One per rollout, with random numbers that do not depend on who samples it.
    fn prompts(&self, [step, place]: [usize; 2], record: &Record, asks: &[Ask]) -> Result<Vec<Prompt>> {
        let mut prompts = Vec::new();
        for &Ask { view, question } in asks {
            let prompt = self.options.style.prompt(record, view, &record.questions[question])?;
            for rollout in 0..self.options.group() {
                let key = [step, place, view as usize, question, rollout].map(|index| index as u64);
                prompts.push(Prompt {
                    seed: seed::derive(self.options.seed, "rollout", &key),
                    ..prompt.clone()
                });
            }
        }
        Ok(prompts)
    }

    /// Parses a record's replies, and sorts them by prompt.
    fn read(
        &self,
        policy: &LocalModel,
        record: &Record,
        asks: &[Ask],
        replies: &[(&Prompt, Sample)],
    ) -> Result<Vec<Group>> {
        let group = |(&ask, replies): (&Ask, &[(&Prompt, Sample)])| {
            let rollout = |(prompt, sample): &(&Prompt, Sample)| {
                let text = policy.reply_text(prompt, sample)?;
                Ok(Rollout {
                    answer: answer::parse(&text, &record.questions[ask.question]),
                    text,
                    tokens: sample.tokens.clone(),
                    seed: prompt.seed,
                })
            };
            Ok(Group { ask, rollouts: replies.iter().map(rollout).collect::<Result<_>>()? })
        };
        asks.iter().zip(replies.chunks(self.options.group())).map(group).collect()
    }
}

/// The places of the records that this rank takes. Those about one image stay together and share a tree.
fn own_places(records: &[Record], asks: &[Vec<Ask>]) -> Vec<usize> {
    /// An image costs about as much as this many prompts' replies.
    const IMAGE_COST: usize = 4;
    let item = |place: usize| {
        let images = &records[place].images;
        let seen = if asks[place].iter().any(|ask| ask.view == View::Image) { images.len() } else { 0 };
        ((images, images.is_empty().then_some(place)), asks[place].len() + IMAGE_COST * seen)
    };
    let owners = ranks::assign(&(0..records.len()).map(item).collect::<Vec<_>>());
    (0..records.len()).filter(|&place| owners[place] == ranks::rank()).collect()
}
