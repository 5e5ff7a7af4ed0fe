//! A method is a reward over a tree: it turns a record into prompts, and all the parsed replies of
//! that record into rewards.

mod controls;
mod cycle;
mod pair;
mod vote;

use anyhow::{Result, ensure};

pub use self::controls::{Accuracy, Format, Random};
pub use self::cycle::{Cycle, Paths};
pub use self::pair::{Pair, Pairing, Rule};
pub use self::vote::{Vote, Voters};
use crate::answer;
use crate::data::{Question, Record, View};

/// One of a record's questions, about one of its views.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ask {
    pub view: View,
    pub question: usize,
}

#[derive(Clone, Debug)]
pub struct Rollout {
    pub text: String,
    /// `None` where the reply gives no answer.
    pub answer: Option<String>,
    /// Keys this rollout's random numbers.
    pub seed: u64,
}

impl Rollout {
    pub fn is_correct(&self, question: &Question) -> bool {
        self.answer.as_ref().is_some_and(|given| answer::is_correct(given, &question.answer))
    }

    pub fn says(&self, target: &str) -> bool {
        self.answer.as_ref().is_some_and(|given| answer::same(given, target))
    }
}

/// The rollouts of one prompt. All groups have equally many.
#[derive(Clone, Debug)]
pub struct Group {
    pub ask: Ask,
    pub rollouts: Vec<Rollout>,
}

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

    /// The reward of each rollout of `group`, which is one of all the record's `groups`.
    fn rewards(&self, record: &Record, group: &Group, groups: &[Group]) -> Vec<f32>;

    /// The name under which this prompt's rewards are logged.
    fn path(&self, _record: &Record, ask: Ask) -> String {
        view_name(ask.view).to_owned()
    }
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
        let rollout =
            |word: &str| Rollout { text: word.into(), answer: (word != "?").then(|| word.into()), seed: 0 };
        Group { ask: Ask { view, question }, rollouts: answers.split(' ').map(rollout).collect() }
    }

    pub fn all_rewards(method: &dyn Method, record: &Record, groups: &[Group]) -> Vec<Vec<f32>> {
        groups.iter().map(|group| method.rewards(record, group, groups)).collect()
    }
}
