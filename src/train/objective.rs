//! The loss: `-min(ρA, clip(ρ, 1 - ε, 1 + ε) · A) + β · KL`, and its variants.
//!
//! The backward pass needs only each token's *weight*, `-∂loss/∂log p`, so each term stands here as
//! its slope.

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::options::count;

/// A log-ratio counts only up to this, so that its exponential and its gradient stay finite.
const MAX_LOG_RATIO: f32 = 20.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// The mean over each reply's tokens, then over the replies
    #[default]
    Grpo,
    /// The mean over all tokens of the step, with a higher upper clip
    Dapo,
    /// Divides by --max-new-tokens instead of the reply's length, and not by the rewards' spread
    DrGrpo,
    /// One ratio for each reply instead of each token; needs --updates above 1
    Gspo,
}

impl Loss {
    /// Its paper's ε below and above 1.
    fn clips(self) -> (f64, f64) {
        match self {
            Self::Grpo | Self::DrGrpo => (0.2, 0.2),
            Self::Dapo => (0.2, 0.28),
            Self::Gspo => (3e-4, 4e-4),
        }
    }
}

#[derive(Clone, Debug, Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct ObjectiveOptions {
    /// How tokens are weighted and clipped
    #[arg(long, value_enum, default_value_t)]
    pub loss: Loss,
    /// Updates on each step's rollouts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=1024))]
    pub updates: usize,
    /// Later updates stop pushing a token whose probability has changed by this share [default: 0.2; gspo 3e-4]
    #[arg(long, value_name = "EPSILON")]
    pub clip: Option<f64>,
    /// The same for a rise [default: as --clip; without it, dapo 0.28 and gspo 4e-4]
    #[arg(long, value_name = "EPSILON")]
    pub clip_high: Option<f64>,
    /// The weight of the KL divergence from the model that the run started with
    #[arg(long, value_name = "BETA", default_value_t = 0.0)]
    pub kl: f64,
}

impl ObjectiveOptions {
    pub fn clips(&self) -> (f64, f64) {
        let (low, high) = self.loss.clips();
        (self.clip.unwrap_or(low), self.clip_high.or(self.clip).unwrap_or(high))
    }

    pub fn check(&self) -> Result<()> {
        let (low, high) = self.clips();
        ensure!(low > 0.0 && low < 1.0, "--clip must be between 0 and 1, not {low}");
        ensure!(high > 0.0 && high.is_finite(), "--clip-high must be above 0, not {high}");
        ensure!(self.kl >= 0.0 && self.kl.is_finite(), "--kl must be 0 or more, not {}", self.kl);
        ensure!(
            self.updates > 1 || (self.clip.or(self.clip_high).is_none() && self.loss != Loss::Gspo),
            "with one update per step the ratio is 1, so --clip, --clip-high and --loss gspo would do nothing; \
             raise --updates"
        );
        Ok(())
    }
}

/// `π / π_other`, from the difference of their logarithms.
fn ratio(log_ratio: f32) -> f32 {
    log_ratio.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()
}

/// GSPO's one ratio for a reply: the geometric mean of its tokens' ratios.
fn sequence_ratio(log_ratios: &[f32]) -> f32 {
    ratio(log_ratios.iter().sum::<f32>() / log_ratios.len() as f32)
}

/// Whether `min(ρA, clip(ρ) · A)` takes its clipped side, which has no slope. The other has `ρA`.
fn is_clipped(ratio: f32, advantage: f32, (low, high): (f32, f32)) -> bool {
    (advantage > 0.0 && ratio > 1.0 + high) || (advantage < 0.0 && ratio < 1.0 - low)
}

/// GRPO's estimate of `KL(π‖π_ref)` from one sampled token: `π_ref/π - ln(π_ref/π) - 1`.
fn kl(log_prob: f32, reference: f32) -> f32 {
    ratio(reference - log_prob) - (reference - log_prob) - 1.0
}

/// `∂kl/∂log p`
fn kl_slope(log_prob: f32, reference: f32) -> f32 {
    1.0 - ratio(reference - log_prob)
}

/// What the loss knows of one reply besides its log-probabilities now.
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    pub advantage: f32,
    /// The log-probabilities before the step's first update; `None` during that update.
    pub old: Option<&'a [f32]>,
    /// `None` without a KL term.
    pub reference: Option<&'a [f32]>,
}

impl Reply<'_> {
    /// The sum over its tokens.
    pub fn kl(&self, log_probs: &[f32]) -> f32 {
        log_probs
            .iter()
            .zip(self.reference.unwrap_or_default())
            .map(|(&now, &reference)| kl(now, reference))
            .sum()
    }
}

/// The loss of one step, over the replies of all ranks.
pub struct Objective {
    loss: Loss,
    clips: (f32, f32),
    beta: f32,
    replies: usize,
    tokens: usize,
    max_new_tokens: usize,
}

impl Objective {
    /// `lengths` has an entry for every reply of the step.
    pub fn new(options: &ObjectiveOptions, lengths: &[usize], max_new_tokens: usize) -> Self {
        let (low, high) = options.clips();
        let (replies, tokens) = (lengths.len(), lengths.iter().sum());
        Self {
            loss: options.loss,
            clips: (low as f32, high as f32),
            beta: options.kl as f32,
            replies,
            tokens,
            max_new_tokens,
        }
    }

    /// What the sum over a reply's `length` tokens is divided by.
    pub fn divisor(&self, length: usize) -> f32 {
        (match self.loss {
            Loss::Grpo | Loss::Gspo => length * self.replies,
            Loss::Dapo => self.tokens,
            Loss::DrGrpo => self.max_new_tokens * self.replies,
        }) as f32
    }

    /// Each token's ρ.
    fn ratios(&self, reply: Reply, log_probs: &[f32]) -> Vec<f32> {
        let old = reply.old.unwrap_or(log_probs);
        let log_ratios: Vec<f32> = log_probs.iter().zip(old).map(|(now, old)| now - old).collect();
        match self.loss {
            Loss::Gspo => vec![sequence_ratio(&log_ratios); log_ratios.len()],
            Loss::Grpo | Loss::Dapo | Loss::DrGrpo => log_ratios.into_iter().map(ratio).collect(),
        }
    }

    /// `-∂loss/∂log p` for each of a reply's tokens.
    pub fn weights(&self, reply: Reply, log_probs: &[f32]) -> Vec<f32> {
        let Reply { advantage, reference, .. } = reply;
        let weight = |(token, ratio): (usize, f32)| {
            let gain = if is_clipped(ratio, advantage, self.clips) { 0.0 } else { ratio * advantage };
            let drift = reference.map_or(0.0, |reference| kl_slope(log_probs[token], reference[token]));
            (gain - self.beta * drift) / self.divisor(log_probs.len())
        };
        self.ratios(reply, log_probs).into_iter().enumerate().map(weight).collect()
    }

    pub fn clipped_tokens(&self, reply: Reply, log_probs: &[f32]) -> usize {
        let ratios = self.ratios(reply, log_probs).into_iter();
        ratios.filter(|&ratio| is_clipped(ratio, reply.advantage, self.clips)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BETA: f64 = 0.3;
    const MAX_NEW_TOKENS: usize = 5;
    /// Each reply's advantage, and its log-probabilities now, before and under the reference.
    const REPLIES: [(f32, [&[f32]; 3]); 4] = [
        (1.5, [&[-0.5, -1.0, -0.2], &[-0.9, -1.22, -0.1], &[-0.7, -0.4, -0.2]]),
        (-0.5, [&[-2.0, -0.3], &[-1.5, -0.85], &[-1.0, -0.9]]),
        (2.0, [&[-1.0, -0.7], &[-0.6, -0.8], &[-1.1, -0.1]]),
        (0.0, [&[-0.4], &[-0.1], &[-1.4]]),
    ];

    fn objective(loss: Loss) -> Objective {
        let options = ObjectiveOptions { loss, updates: 2, clip: None, clip_high: None, kl: BETA };
        Objective::new(&options, &REPLIES.map(|(_, [now, ..])| now.len()), MAX_NEW_TOKENS)
    }

    /// One reply's part of the loss as the papers write it, with `nudge` added at one token.
    fn written_out(loss: Loss, reply: usize, (nudged, nudge): (usize, f64)) -> f64 {
        let (advantage, [now, old, reference]) = REPLIES[reply];
        let (advantage, length, (low, high)) = (f64::from(advantage), now.len(), loss.clips());
        let now = |token: usize| f64::from(now[token]) + if token == nudged { nudge } else { 0.0 };
        let token_ratio = |token: usize| (now(token) - f64::from(old[token])).exp();
        let reply_ratio = (0..length).map(token_ratio).product::<f64>().powf(1.0 / length as f64);
        let term = |token: usize| {
            let ratio = if loss == Loss::Gspo { reply_ratio } else { token_ratio(token) };
            let back = (f64::from(reference[token]) - now(token)).exp();
            BETA * (back - back.ln() - 1.0)
                - (ratio * advantage).min(ratio.clamp(1.0 - low, 1.0 + high) * advantage)
        };
        let divisor = match loss {
            Loss::Grpo | Loss::Gspo => 4 * length,
            Loss::Dapo => 8,
            Loss::DrGrpo => 4 * MAX_NEW_TOKENS,
        };
        (0..length).map(term).sum::<f64>() / divisor as f64
    }

    #[test]
    fn each_weight_is_the_slope_of_the_written_loss() {
        for &loss in Loss::value_variants() {
            let mut clipped = 0;
            for (index, (advantage, [now, old, reference])) in REPLIES.into_iter().enumerate() {
                let reply = Reply { advantage, old: Some(old), reference: Some(reference) };
                clipped += objective(loss).clipped_tokens(reply, now);
                for (token, weight) in objective(loss).weights(reply, now).into_iter().enumerate() {
                    let [up, down] = [1e-6, -1e-6].map(|nudge| written_out(loss, index, (token, nudge)));
                    assert!(
                        (f64::from(weight) + (up - down) / 2e-6).abs() < 1e-5,
                        "{loss:?} {index} {token}"
                    );
                }
            }
            assert_eq!(clipped, if loss == Loss::Dapo { 2 } else { 3 }, "{loss:?}");
        }
    }

    #[test]
    fn a_huge_log_ratio_gives_a_finite_weight() {
        for &loss in Loss::value_variants() {
            for (now, other) in [(-1e-3, -1e4), (-1e4, -1e-3), (-1e30, -1.0)] {
                let reply = Reply { advantage: -1.0, old: Some(&[other]), reference: Some(&[other]) };
                assert!(objective(loss).weights(reply, &[now])[0].powi(2).is_finite());
            }
        }
    }
}
