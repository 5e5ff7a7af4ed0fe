//! ConVLM's dual reward: `r = r_acc + γ · r_con`, over the equivalent questions about one view.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Group, Method, Rollout, require_labels};
use crate::answer;
use crate::data::{Record, Relation};

/// When two replies count as consistent: the paper's `c`.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// Both right or both wrong
    #[default]
    Parity,
    /// The answers go together under the record's answer_map; needs no label
    Mapped,
    /// Both right
    BothRight,
}

/// Which of the other question's rollouts a reply is held against.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pairing {
    /// The one with the same number
    #[default]
    Sample,
    /// All of them, averaged
    Group,
}

pub struct Pair {
    pub gamma: f32,
    pub rule: Rule,
    pub pairing: Pairing,
}

impl Pair {
    /// `c(o¹, o²)` for replies to the questions with these indices. An unparsed one earns nothing.
    fn consistent(
        &self,
        record: &Record,
        (i, first): (usize, &Rollout),
        (j, second): (usize, &Rollout),
    ) -> bool {
        let (Some(a), Some(b)) = (&first.answer, &second.answer) else { return false };
        let right = || (first.is_correct(&record.questions[i]), second.is_correct(&record.questions[j]));
        match self.rule {
            Rule::Parity => matches!(right(), (true, true) | (false, false)),
            Rule::BothRight => right() == (true, true),
            Rule::Mapped => answer::corresponds(&record.answer_map, (i, a), (j, b)) == Some(true),
        }
    }

    /// `r_con` of rollout `index`, averaged over the other questions.
    fn consistency(&self, record: &Record, group: &Group, index: usize, groups: &[Group]) -> f32 {
        let own = (group.ask.question, &group.rollouts[index]);
        let (mut agreed, mut compared) = (0.0, 0.0f32);
        for other in groups.iter().filter(|other| other.ask.view == group.ask.view && other.ask != group.ask)
        {
            let partners = match self.pairing {
                Pairing::Sample => &other.rollouts[index..=index],
                Pairing::Group => &other.rollouts[..],
            };
            for partner in partners {
                agreed += f32::from(self.consistent(record, own, (other.ask.question, partner)));
                compared += 1.0;
            }
        }
        agreed / compared.max(1.0)
    }

    /// Group-wise, a rule that reads only correctness scales a question's accuracy reward by one
    /// factor, which that question's advantage removes again.
    pub fn vanishes_within_a_question(&self) -> bool {
        self.pairing == Pairing::Group && self.rule != Rule::Mapped
    }
}

impl Method for Pair {
    fn reads_labels(&self) -> bool {
        true
    }

    fn check(&self, record: &Record) -> Result<()> {
        ensure!(
            record.questions.len() >= 2 && record.relation == Relation::Equivalent,
            "it has no pair of equivalent questions; make some with `samesight data pairs`, or use --method accuracy"
        );
        if self.rule == Rule::Mapped {
            ensure!(
                !record.answer_map.is_empty(),
                "it has no `answer_map`, which --consistency mapped needs"
            );
            return Ok(());
        }
        require_labels(record, "without labels, pass --consistency mapped")
    }

    fn rewards(&self, record: &Record, group: &Group, groups: &[Group]) -> Vec<f32> {
        let accuracy =
            |rollout: &Rollout| f32::from(rollout.is_correct(&record.questions[group.ask.question]));
        let reward = |(index, rollout)| {
            accuracy(rollout) + self.gamma * self.consistency(record, group, index, groups)
        };
        group.rollouts.iter().enumerate().map(reward).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{all_rewards, group};
    use super::*;
    use crate::data::{Question, View};
    use crate::train::advantage::{Divisor, normalise};

    fn rewards(rule: Rule, pairing: Pairing, first: &str, second: &str) -> Vec<Vec<f32>> {
        let question = |answer: &str| Question { answer: vec![answer.into()], ..Question::default() };
        let record = Record {
            questions: vec![question("yes"), question("away")],
            answer_map: vec![vec!["yes".into(), "away".into()], vec!["no".into(), "towards".into()]],
            ..Record::default()
        };
        // The text view's replies must have no say in the image view's rewards.
        let groups =
            [group(View::Image, 0, first), group(View::Image, 1, second), group(View::Text, 1, first)];
        all_rewards(&Pair { gamma: 0.5, rule, pairing }, &record, &groups)[..2].to_vec()
    }

    #[test]
    fn each_rule_ranks_the_outcomes() {
        let first = |rule| {
            rewards(rule, Pairing::Sample, "yes yes no no no", "away towards towards away up").remove(0)
        };
        assert_eq!(first(Rule::Parity), [1.5, 1.0, 0.5, 0.0, 0.5]);
        assert_eq!(first(Rule::Mapped), [1.5, 1.0, 0.5, 0.0, 0.0]);
        assert_eq!(first(Rule::BothRight), [1.5, 1.0, 0.0, 0.0, 0.0]);
    }

    #[test]
    fn an_unparsed_reply_is_never_consistent() {
        assert_eq!(rewards(Rule::Parity, Pairing::Sample, "? no", "? ?"), [[0.0; 2]; 2]);
    }

    #[test]
    fn group_wise_parity_is_accuracy_within_a_question() {
        let first = rewards(Rule::Parity, Pairing::Group, "yes no no no", "away away away towards").remove(0);
        assert_eq!(first, [1.375, 0.125, 0.125, 0.125]);
        for divisor in [Divisor::Std, Divisor::Lead] {
            assert_eq!(normalise(&first, divisor), normalise(&[1.0, 0.0, 0.0, 0.0], divisor));
        }
    }
}
