//! A method is a reward over a tree: it turns a record into prompts, and all the parsed replies of
//! that record into rewards. [`Method`] shows how to write one.

mod command;
mod controls;
mod cycle;
mod pair;
mod vote;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::command::{CommandOptions, Unrewarded};
pub use self::controls::{Accuracy, Format, Random};
pub use self::cycle::{Cycle, Paths};
pub use self::pair::{Pair, Pairing, Rule};
pub use self::vote::{Vote, Voters};
use crate::answer;
use crate::data::{Question, Record, View};

/// One of a record's questions, about one of its views.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub view: View,
    /// An index into the record's `questions`.
    pub question: usize,
}

/// One sampled reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    pub text: String,
    /// The ids of the sampled tokens.
    pub tokens: Vec<u32>,
    /// `None` where the reply gives no answer.
    pub answer: Option<String>,
    /// Keys this rollout's random numbers.
    pub seed: u64,
}

impl Rollout {
    /// Whether its answer is one of the question's labels.
    pub fn is_correct(&self, question: &Question) -> bool {
        self.answer.as_ref().is_some_and(|given| answer::is_correct(given, &question.answer))
    }

    /// Whether its answer means the same as `target`.
    pub fn says(&self, target: &str) -> bool {
        self.answer.as_ref().is_some_and(|given| answer::same(given, target))
    }
}

/// The rollouts of one prompt. All groups have equally many.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub ask: Ask,
    pub rollouts: Vec<Rollout>,
}

/// A record's rewards, by group and then by rollout.
pub type Rewards = Vec<Vec<f32>>;

/// What is rewarded. Only [`rewards`](Self::rewards) is required; pass the method to
/// [`train_model`](super::train_model).
///
/// ```
/// use samesight::data::Record;
/// use samesight::train::methods::{Group, Method, Rollout};
///
/// /// 1 for the right answer, less a hundredth for each word.
/// struct Brief;
///
/// impl Method for Brief {
///     fn reads_labels(&self) -> bool {
///         true
///     }
///
///     fn rewards(&self, record: &Record, group: &Group, _all: &[Group]) -> Vec<f32> {
///         let question = &record.questions[group.ask.question];
///         let reward = |rollout: &Rollout| {
///             let words = rollout.text.split_whitespace().count();
///             f32::from(rollout.is_correct(question)) - 0.01 * words as f32
///         };
///         group.rollouts.iter().map(reward).collect()
///     }
/// }
/// ```
pub trait Method: Sync {
    /// A method that says no is only ever shown records whose labels were removed.
    fn reads_labels(&self) -> bool {
        false
    }

    /// Fails, saying what is missing, for a record that cannot be trained on.
    fn check(&self, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// Whether to sample rollouts for this question and view.
    fn wants(&self, _record: &Record, _ask: Ask) -> bool {
        true
    }

    /// The reward of each rollout of `group`. `groups` holds all of the record's prompts, so a reward
    /// may depend on the other questions and views. One that is not finite is left out of the step.
    fn rewards(&self, record: &Record, group: &Group, groups: &[Group]) -> Vec<f32>;

    /// What training calls. Replace it for rewards that come for a whole record at once, or can fail;
    /// an error ends the run.
    fn record_rewards(&self, record: &Record, groups: &[Group]) -> Result<Rewards> {
        Ok(groups.iter().map(|group| self.rewards(record, group, groups)).collect())
    }

    /// The name under which this prompt's rewards are logged.
    fn path(&self, _record: &Record, ask: Ask) -> String {
        view_name(ask.view).to_owned()
    }
}

/// The method's rewards, which must be one per rollout.
pub(super) fn rewards_of(method: &dyn Method, record: &Record, groups: &[Group]) -> Result<Rewards> {
    let attempt = || {
        let rewards = method.record_rewards(record, groups)?;
        let given: Vec<_> = rewards.iter().map(Vec::len).collect();
        let needed: Vec<_> = groups.iter().map(|group| group.rollouts.len()).collect();
        ensure!(
            given == needed,
            "there are {given:?} rewards for groups of {needed:?} replies; give one for each reply"
        );
        Ok(rewards)
    };
    attempt().with_context(|| format!("cannot reward {}", record.origin))
}

fn view_name(view: View) -> &'static str {
    match view {
        View::Image => "image",
        View::Text => "text",
    }
}

fn require_labels(record: &Record, cure: &str) -> Result<()> {
    ensure!(
        record.questions.iter().all(|question| !question.answer.is_empty()),
        "a question has no `answer`; {cure}"
    );
    Ok(())
}

#[cfg(test)]
pub(super) mod testing {
    use super::*;

    /// One rollout per word of `answers`; `?` is an unparsed reply.
    pub fn group(view: View, question: usize, answers: &str) -> Group {
        let rollout = |word: &str| Rollout {
            text: word.into(),
            tokens: Vec::new(),
            answer: (word != "?").then(|| word.into()),
            seed: 0,
        };
        Group { ask: Ask { view, question }, rollouts: answers.split(' ').map(rollout).collect() }
    }

    pub fn all_rewards(method: &dyn Method, record: &Record, groups: &[Group]) -> Vec<Vec<f32>> {
        rewards_of(method, record, groups).unwrap()
    }
}
