//! Advantages: GRPO's `(r - mean) / std`, and a variant that keeps a model exploring.

use serde::Serialize;

/// Rewards closer than this share of their size differ only by rounding.
const RESIDUE: f64 = 1e-6;

/// The rollouts that a reward is compared with.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// Those of the same question and view
    Question,
    /// All those of the record
    Record,
    /// All those of the step
    Batch,
}

/// What `r - mean` is divided by.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Divisor {
    /// The standard deviation, as in GRPO
    Std,
    /// The mean's lead over the worst reward: rare successes count most, and the model keeps exploring
    Lead,
    /// Nothing, as in Dr. GRPO
    None,
}

/// Exactly 0 where the rewards are all equal. A reward that is not finite gets 0 and is left out.
///
/// For a success rate `p`, [`Divisor::Std`] pushes an answer's logit by `√(p(1-p))`, equally for
/// a question that is nearly always right and one that is nearly always wrong. Nothing then stops a
/// model from growing sure of one answer to a kind of question that it has not yet understood, after
/// which no rollout differs. [`Divisor::Lead`] pushes by `1 - p`, the gradient of `ln p`.
pub fn normalise(rewards: &[f32], divisor: Divisor) -> Vec<f32> {
    let finite: Vec<f64> =
        rewards.iter().filter(|reward| reward.is_finite()).map(|&reward| reward.into()).collect();
    let count = finite.len() as f64;
    let mean = finite.iter().sum::<f64>() / count;
    let std = (finite.iter().map(|reward| (reward - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
    let has_spread = std > RESIDUE * mean.abs();
    let divisor = match divisor {
        Divisor::Std => std,
        Divisor::Lead => mean - finite.iter().copied().fold(mean, f64::min),
        Divisor::None => 1.0,
    };
    let score = |&reward: &f32| {
        if has_spread && reward.is_finite() { ((f64::from(reward) - mean) / divisor) as f32 } else { 0.0 }
    };
    rewards.iter().map(score).collect()
}

/// The advantages of a step's rollouts in order, from their rewards by record and then by question.
pub fn advantages(rewards: &[Vec<Vec<f32>>], scope: Scope, divisor: Divisor) -> Vec<f32> {
    match scope {
        Scope::Question => {
            rewards.iter().flatten().flat_map(|question| normalise(question, divisor)).collect()
        }
        Scope::Record => rewards.iter().flat_map(|record| normalise(&record.concat(), divisor)).collect(),
        Scope::Batch => normalise(&rewards.concat().concat(), divisor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_residue_is_no_advantage() {
        for rewards in [vec![0.1; 8], vec![0.35; 7], vec![1.0], vec![0.0; 3], vec![0.3, 0.3f32.next_up()]] {
            for divisor in [Divisor::Std, Divisor::Lead, Divisor::None] {
                assert_eq!(normalise(&rewards, divisor), vec![0.0; rewards.len()]);
            }
        }
    }

    #[test]
    fn a_nan_reward_leaves_the_others_as_they_were() {
        assert_eq!(normalise(&[0.0, f32::NAN, 1.0, 2.0], Divisor::Std), [-1.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn the_lead_makes_a_rare_success_count_most() {
        assert_eq!(normalise(&[1.0, 0.5, 0.5, 0.5], Divisor::Lead), [3.0, -1.0, -1.0, -1.0]);
        assert_eq!(normalise(&[1.0, 1.0, 0.0, 0.0], Divisor::Lead), [1.0, 1.0, -1.0, -1.0]);
    }

    #[test]
    fn without_a_divisor_the_rewards_keep_their_scale() {
        assert_eq!(normalise(&[4.0, 0.0], Divisor::None), [2.0, -2.0]);
    }

    #[test]
    fn the_scope_decides_what_is_compared() {
        let rewards = [vec![vec![1.0, 1.0], vec![0.0, 0.0]], vec![vec![1.0, 1.0]]];
        let signs = |scope| {
            advantages(&rewards, scope, Divisor::Std)
                .iter()
                .map(|a| a.total_cmp(&0.0) as i8)
                .collect::<Vec<_>>()
        };
        assert_eq!(signs(Scope::Question), [0, 0, 0, 0, 0, 0]);
        assert_eq!(signs(Scope::Record), [1, 1, -1, -1, 0, 0]);
        assert_eq!(signs(Scope::Batch), [1, 1, -1, -1, 1, 1]);
    }
}
