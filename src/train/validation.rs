//! Held-out records: the score that picks the best step, and the verdict before and after.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::transcript::{Transcribed, Transcript};
use super::{MethodName, TrainOptions};
use crate::data::{DataOptions, Dataset};
use crate::eval::{self, EvalOptions, Evaluation};
use crate::local::{LocalModel, Spread};

/// The value of `--validation` that turns it off.
pub const NONE: &str = "none";
const HELD_OUT_SHARE: f64 = 0.1;
/// Beyond about this many, more held-out records cost more time than they add in precision.
const HELD_OUT_RECORDS: f64 = 500.0;

/// The share that is held out of so many records.
pub fn share_of(records: usize) -> f64 {
    HELD_OUT_SHARE.min(HELD_OUT_RECORDS / records as f64)
}

/// The records to train on and, unless the user wants none, those to validate on.
pub fn split(
    data: &Dataset,
    reading: &DataOptions,
    options: &TrainOptions,
) -> Result<(Dataset, Option<Dataset>)> {
    match options.validation.as_deref() {
        Some(NONE) => Ok((data.clone(), None)),
        Some(path) => {
            // Columns and image folders are those of the training data; the split and the limit are not.
            let reading = DataOptions { data: path.into(), split: None, limit: None, ..reading.clone() };
            Ok((data.clone(), Some(Dataset::open(&reading, &["validation", "val", "dev"])?)))
        }
        None => {
            let split = data
                .split_by_image(share_of(data.len()), options.seed)
                .context("pass --validation none, or name data to validate on")?;
            Ok((split.0, Some(split.1)))
        }
    }
}

pub fn asking(train: &TrainOptions) -> EvalOptions {
    EvalOptions {
        style: train.style.clone(),
        views: train.views.clone(),
        overwrite: true,
        label: "Validating".to_owned(),
        data_name: "the validation data".to_owned(),
        ..EvalOptions::default()
    }
}

pub struct Validation {
    /// What is reported before and after.
    reported: Dataset,
    /// What picks the best step, where that is other data.
    selecting: Option<Dataset>,
    options: EvalOptions,
    /// The first of these that applies is the score, times its sign.
    criteria: &'static [(&'static str, f64)],
}

impl Validation {
    /// A method without labels also picks its step without them: by the share of `cycles` that
    /// close, or else by the agreement of the views.
    pub fn new(reported: Dataset, cycles: Option<Dataset>, train: &TrainOptions) -> Result<Self> {
        let criteria: &[_] = match train.method {
            MethodName::Cycle if cycles.is_some() => &[("accuracy", 1.0)],
            MethodName::Cycle | MethodName::Vote => {
                &[("consistency_ratio", 1.0), ("contradiction_rate", -1.0), ("unparsed", -1.0)]
            }
            _ => &[
                ("robust_accuracy", 1.0),
                ("accuracy", 1.0),
                ("consistency_ratio", 1.0),
                ("contradiction_rate", -1.0),
                ("unparsed", -1.0),
            ],
        };
        let options = asking(train);
        Ok(Self {
            reported,
            selecting: cycles.as_ref().map(candidates_as_labels).transpose()?,
            options,
            criteria,
        })
    }

    /// The evaluation in `out`, which is made unless an earlier part of the run finished it.
    pub fn report(&self, policy: &LocalModel, transcript: &Transcript, out: &Path) -> Result<Evaluation> {
        if out.join(eval::REPORT_FILE).exists() {
            return Evaluation::load(out);
        }
        let model = Transcribed { model: &Spread::policy(policy), transcript };
        eval::evaluate(&self.reported, &model, &self.options, Some(out))
    }

    /// The score's name, and its value; higher is better. The replies go into `transcript`.
    pub fn score(&self, policy: &LocalModel, transcript: &Transcript) -> Result<(&'static str, f64)> {
        let model = Transcribed { model: &Spread::policy(policy), transcript };
        let data = self.selecting.as_ref().unwrap_or(&self.reported);
        let metrics = eval::evaluate(data, &model, &self.options, None)?.metrics;
        let score = |&(name, sign): &(&'static str, f64)| {
            Some((name, metrics.get(name)?.value * sign + f64::from(sign < 0.0)))
        };
        let (name, value) =
            self.criteria.iter().find_map(score).context("no metric applies to the validation data")?;
        Ok((if self.selecting.is_some() { "closed cycles" } else { name }, value))
    }
}

fn candidates_as_labels(cycles: &Dataset) -> Result<Dataset> {
    let mut records = cycles.iter().collect::<Result<Vec<_>>>()?;
    for question in records.iter_mut().flat_map(|record| &mut record.questions) {
        question.answer = question.candidate.iter().cloned().collect();
    }
    Ok(Dataset::from_records(records))
}

/// The best validation so far, and how many have come since.
#[derive(Default, Serialize, Deserialize)]
pub struct Best {
    pub step: usize,
    score: Option<f64>,
    since: usize,
}

impl Best {
    /// Whether this step is the new best. Of equal ones the later wins, having seen more data.
    pub fn offer(&mut self, step: usize, score: f64) -> bool {
        let is_best = self.score.is_none_or(|best| score >= best);
        if is_best {
            *self = Self { step, score: Some(score), since: 0 };
        } else {
            self.since += 1;
        }
        is_best
    }

    pub fn has_score(&self) -> bool {
        self.score.is_some()
    }

    pub fn has_lost(&self, patience: usize) -> bool {
        patience > 0 && self.since >= patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_counts_from_the_latest_best() {
        let mut best = Best::default();
        let offered = [0.5, 0.4, 0.5, 0.3, 0.2]
            .into_iter()
            .zip(1..)
            .map(|(score, step)| (best.offer(step, score), best.has_lost(2)));
        assert!(offered.eq([(true, false), (false, false), (true, false), (false, false), (false, true)]));
        assert_eq!(best.step, 3);
        assert!(!best.has_lost(0));
    }
}
