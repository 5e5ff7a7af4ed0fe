//! The controls that a method has to beat.

use anyhow::Result;
use rand::RngExt;

use super::{Group, Method, require_labels};
use crate::data::Record;
use crate::{answer, seed};

/// 1 for the right answer.
pub struct Accuracy;

impl Method for Accuracy {
    fn reads_labels(&self) -> bool {
        true
    }

    fn check(&self, record: &Record) -> Result<()> {
        require_labels(record, "without labels, use --method cycle or --method vote")
    }

    fn rewards(&self, record: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        let question = &record.questions[group.ask.question];
        group.rollouts.iter().map(|rollout| rollout.is_correct(question).into()).collect()
    }
}

/// 1 for a reply in the form asked for, right or wrong: the gain that is only a change of manner.
pub struct Format {
    pub reasoning: bool,
}

impl Method for Format {
    fn rewards(&self, record: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        let question = &record.questions[group.ask.question];
        group
            .rollouts
            .iter()
            .map(|rollout| answer::is_well_formed(&rollout.text, question, self.reasoning).into())
            .collect()
    }
}

/// Uniform in 0..1: the gain that any reward would bring.
pub struct Random;

impl Method for Random {
    fn rewards(&self, _: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        group.rollouts.iter().map(|rollout| seed::rng(rollout.seed, "random reward", &[]).random()).collect()
    }
}
