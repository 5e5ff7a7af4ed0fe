//! A step's figures: its line of `log.jsonl`, and the watch for a collapse.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::TrainOptions;
use super::methods::Method;
use super::step::Step;
use crate::ranks;
use crate::report::{SampleGroup, SampleReply};

/// Steps that a warning is based on, so that one odd batch raises none.
const WINDOW: usize = 10;

/// 0 where there are no values.
pub fn mean(values: impl IntoIterator<Item = impl Into<f64>>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0u64), |(sum, count), value| (sum + value.into(), count + 1));
    sum / count.max(1) as f64
}

/// Of those that the step learns from.
fn mean_reward(rewards: &[f32]) -> f64 {
    mean(rewards.iter().copied().filter(|reward| reward.is_finite()))
}

/// Sums over the updates of a step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Of each update, before clipping.
    pub grad_norms: Vec<f64>,
    pub kl: f64,
    pub clipped_tokens: usize,
    /// The distance between tokens' log-probabilities in the sampler and in the trainer, and those tokens.
    gap: (f64, usize),
}

impl Tally {
    pub fn compare(&mut self, drawn: &[&[f32]], scored: &[Vec<f32>]) {
        for (drawn, scored) in drawn.iter().copied().flatten().zip(scored.iter().flatten()) {
            self.gap = (self.gap.0 + f64::from((drawn - scored).abs()), self.gap.1 + 1);
        }
    }

    /// With the sums of all ranks. Their norms are the same already.
    pub fn over_ranks(self) -> Result<Self> {
        let start = Self { grad_norms: self.grad_norms.clone(), ..Self::default() };
        Ok(ranks::all_gather(self)?.into_iter().fold(start, |sum, rank| Self {
            kl: sum.kl + rank.kl,
            clipped_tokens: sum.clipped_tokens + rank.clipped_tokens,
            gap: (sum.gap.0 + rank.gap.0, sum.gap.1 + rank.gap.1),
            ..sum
        }))
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct LogLine {
    pub step: usize,
    pub seconds: f64,
    /// Those spent on the images, the rollouts and their rewards.
    pub sample_seconds: f64,
    pub reward: f64,
    /// `reward_image`, `reward_text_to_image`, ...
    #[serde(flatten)]
    pub reward_by_path: BTreeMap<String, f64>,
    /// In nats per token: the mean surprise of the sampled tokens.
    pub entropy: f64,
    pub top_answer_share: f64,
    #[serde(skip)]
    pub top_answer: String,
    pub no_advantage_share: f64,
    pub unparsed: f64,
    pub truncated: f64,
    pub reply_tokens: f64,
    pub grad_norm: f64,
    pub log_prob_gap: f64,
    pub lr: f64,
    /// Per token, with a KL term.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kl: Option<f64>,
    /// Of the tokens, with several updates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clipped_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<f64>,
}

impl LogLine {
    pub fn new(step: &Step, method: &dyn Method, options: &TrainOptions, seconds: f64) -> Self {
        let groups: Vec<_> = step
            .records
            .iter()
            .zip(&step.groups)
            .flat_map(|(record, groups)| groups.iter().map(move |group| (record, group)))
            .collect();
        let size = groups.first().map_or(1, |(_, group)| group.rollouts.len());
        let mut by_path = BTreeMap::<String, Vec<f32>>::new();
        for ((record, group), rewards) in groups.iter().zip(step.rewards.chunks(size)) {
            by_path.entry(format!("reward_{}", method.path(record, group.ask))).or_default().extend(rewards);
        }
        let answers =
            || groups.iter().flat_map(|(_, group)| &group.rollouts).map(|rollout| rollout.answer.as_deref());
        let mut counts = BTreeMap::<&str, usize>::new();
        answers().flatten().for_each(|answer| *counts.entry(answer).or_default() += 1);
        let (top_answer, top_count) = counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();
        let (tally, objective) = (&step.tally, &options.objective);
        let tokens: usize = step.samples.iter().map(|sample| sample.tokens.len()).sum();
        let per_token = |sum: f64| sum / (objective.updates * tokens) as f64;
        Self {
            step: step.number,
            seconds,
            sample_seconds: step.sample_seconds,
            reward: mean_reward(&step.rewards),
            reward_by_path: by_path
                .into_iter()
                .map(|(path, rewards)| (path, mean_reward(&rewards)))
                .collect(),
            entropy: mean(step.samples.iter().flat_map(|sample| &sample.log_probs).map(|log_prob| -log_prob)),
            top_answer_share: top_count as f64 / step.samples.len().max(1) as f64,
            top_answer: top_answer.to_owned(),
            no_advantage_share: mean(
                step.advantages.chunks(size).map(|group| group.iter().all(|&advantage| advantage == 0.0)),
            ),
            unparsed: mean(answers().map(|answer| answer.is_none())),
            truncated: mean(step.samples.iter().map(|sample| sample.truncated)),
            reply_tokens: mean(step.samples.iter().map(|sample| sample.tokens.len() as f64)),
            grad_norm: mean(tally.grad_norms.iter().copied()),
            log_prob_gap: tally.gap.0 / tally.gap.1.max(1) as f64,
            lr: step.rate,
            kl: (objective.kl > 0.0).then(|| per_token(tally.kl)),
            clipped_share: (objective.updates > 1).then(|| per_token(tally.clipped_tokens as f64)),
            validation: None,
        }
    }
}

/// The step's first group, for the report.
pub fn sample_group(step: &Step) -> Option<SampleGroup> {
    let (record, group) = (step.records.first()?, step.groups.first()?.first()?);
    let scores = step.rewards.iter().zip(&step.advantages);
    let replies = group.rollouts.iter().zip(scores).map(|(rollout, (&reward, &advantage))| SampleReply {
        text: rollout.text.clone(),
        answer: rollout.answer.clone(),
        reward,
        advantage,
    });
    Some(SampleGroup {
        step: step.number,
        images: if group.ask.view == crate::data::View::Image { record.images.clone() } else { Vec::new() },
        question: record.questions[group.ask.question].question.clone(),
        replies: replies.collect(),
    })
}

/// What the watch keeps of a step.
#[derive(Serialize, Deserialize)]
struct Signs {
    top_answer: String,
    top_answer_share: f64,
    unparsed: f64,
    no_advantage_share: f64,
}

/// Notices a run that is collapsing or has stopped learning, once each.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    recent: VecDeque<Signs>,
    first_unparsed: Option<f64>,
    warned: [bool; 3],
}

impl Watch {
    pub fn observe(&mut self, line: &LogLine) -> Option<String> {
        let LogLine { top_answer, top_answer_share, unparsed, no_advantage_share, .. } = line.clone();
        self.recent.push_back(Signs { top_answer, top_answer_share, unparsed, no_advantage_share });
        if self.recent.len() > WINDOW {
            self.recent.pop_front();
        }
        let recently = |figure: &dyn Fn(&Signs) -> f64| mean(self.recent.iter().map(figure));
        let top_share =
            recently(&|past| if past.top_answer == line.top_answer { past.top_answer_share } else { 0.0 });
        let (unparsed, idle) = (recently(&|past| past.unparsed), recently(&|past| past.no_advantage_share));
        let first_unparsed = *self.first_unparsed.get_or_insert(unparsed);
        if self.recent.len() < WINDOW {
            return None;
        }

        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let signs = [
            (
                top_share > 0.85,
                format!(
                    "is collapsing: {} of its replies say {:?}; lower --lr, or balance the data",
                    percent(top_share),
                    line.top_answer
                ),
            ),
            (
                unparsed > first_unparsed + 0.4,
                format!("is collapsing: {} of its replies give no answer; lower --lr", percent(unparsed)),
            ),
            (
                idle > 0.97,
                format!(
                    "has little left to learn from: in {} of its groups all rewards are equal",
                    percent(idle)
                ),
            ),
        ];
        let (warned, (_, sign)) =
            self.warned.iter_mut().zip(signs).find(|(warned, (is_seen, _))| *is_seen && !**warned)?;
        *warned = true;
        Some(format!("By step {} the run {sign}.", line.step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings(line: impl Fn(usize) -> LogLine) -> Vec<String> {
        let mut watch = Watch::default();
        (1..=40).filter_map(|step| watch.observe(&LogLine { step, ..line(step) })).collect()
    }

    fn saying(answer: &str, share: f64) -> LogLine {
        LogLine { top_answer: answer.into(), top_answer_share: share, ..LogLine::default() }
    }

    #[test]
    fn one_answer_to_everything_is_reported_once() {
        let found = warnings(|step| saying("yes", if step > 15 { 1.0 } else { 0.4 }));
        assert!(
            matches!(&found[..], [only] if only.contains("collapsing") && only.contains("\"yes\"")),
            "{found:?}"
        );
    }

    #[test]
    fn small_batches_that_each_agree_are_no_collapse() {
        assert!(warnings(|step| saying(&(step % 3).to_string(), 1.0)).is_empty());
    }

    #[test]
    fn only_a_rise_in_unparsed_replies_is_a_collapse() {
        assert!(warnings(|_| LogLine { unparsed: 0.9, ..LogLine::default() }).is_empty());
        assert_eq!(warnings(|step| LogLine { unparsed: step as f64 / 40.0, ..LogLine::default() }).len(), 1);
    }
}
