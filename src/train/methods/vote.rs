//! The baseline without labels: the commonest answer among a question's rollouts is its label.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Group, Method};
use crate::answer::Votes;
use crate::data::{Record, View};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Voters {
    /// The rollouts of both views
    #[default]
    Pooled,
    /// Only those of the text view
    Text,
}

pub struct Vote(pub Voters);

impl Method for Vote {
    fn check(&self, record: &Record) -> Result<()> {
        let has_voters = self.0 == Voters::Pooled || record.text.is_some();
        ensure!(has_voters, "it has no text view to vote; write one with `samesight data describe`");
        Ok(())
    }

    fn rewards(&self, _: &Record, group: &Group, groups: &[Group]) -> Vec<f32> {
        let votes = |other: &&Group| {
            other.ask.question == group.ask.question
                && (self.0 == Voters::Pooled || other.ask.view == View::Text)
        };
        let votes: Votes = groups
            .iter()
            .filter(votes)
            .flat_map(|group| &group.rollouts)
            .filter_map(|rollout| rollout.answer.as_deref())
            .collect();
        group
            .rollouts
            .iter()
            .map(|rollout| votes.winner().is_some_and(|label| rollout.says(label)).into())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{all_rewards, group};
    use super::*;

    fn rewards(voters: Voters, image: &str, text: &str) -> Vec<f32> {
        let groups =
            [group(View::Image, 0, image), group(View::Text, 0, text), group(View::Text, 1, "x x x x")];
        all_rewards(&Vote(voters), &Record::default(), &groups)[..2].concat()
    }

    #[test]
    fn the_majority_does_not_depend_on_how_votes_are_split() {
        assert_eq!(rewards(Voters::Pooled, "x x", "y y y"), [0.0, 0.0, 1.0, 1.0, 1.0]);
        assert_eq!(rewards(Voters::Pooled, "x x y", "y y"), [0.0, 0.0, 1.0, 1.0, 1.0]);
        assert_eq!(rewards(Voters::Text, "x x x", "x y y"), [0.0, 0.0, 0.0, 0.0, 1.0, 1.0]);
    }

    #[test]
    fn unparsed_replies_and_ties_elect_nothing() {
        assert_eq!(rewards(Voters::Pooled, "? ?", "? x"), [0.0, 0.0, 0.0, 1.0]);
        assert_eq!(rewards(Voters::Pooled, "? ?", "? ?"), [0.0; 4]);
        assert_eq!(rewards(Voters::Pooled, "x x", "y y"), [0.0; 4]);
    }
}
