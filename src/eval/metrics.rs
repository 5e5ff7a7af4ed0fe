//! The names of the metrics, and `metrics.json`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Estimate;

/// In the order in which reports list them. [`observe`](super::observe) defines them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    RobustAccuracy,
    LogicalConsistency,
    ConsistentlyWrong,
    OnlyFirstRight,
    OnlySecondRight,
    UnparsedPairs,
    Kappa,
    ContradictionRate,
    JudgedPairs,
    ConsistencyRatio,
    Accuracy,
    ImageAccuracy,
    TextAccuracy,
    Unparsed,
    Truncated,
    /// A benchmark's own metric, under its own name.
    #[serde(untagged)]
    Official(String),
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Metric {
    pub fn uses_labels(&self) -> bool {
        use Metric::*;
        !matches!(
            self,
            UnparsedPairs | ContradictionRate | JudgedPairs | ConsistencyRatio | Unparsed | Truncated
        )
    }

    pub fn lower_is_better(&self) -> bool {
        use Metric::*;
        matches!(
            self,
            ConsistentlyWrong
                | OnlyFirstRight
                | OnlySecondRight
                | UnparsedPairs
                | ContradictionRate
                | Unparsed
                | Truncated
        )
    }
}

/// The metrics that apply to some records.
pub type Estimates = BTreeMap<Metric, Estimate>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub records: usize,
    /// Distinct images, or texts where a record has no image.
    pub clusters: usize,
    /// Calls that gave a reply.
    pub replies: usize,
    /// Calls that gave none, and are in no metric.
    pub failed: usize,
    pub truncated: usize,
    /// Replies scored against a label that a model wrote and no person reviewed.
    pub model_labelled: usize,
    /// Replies that the judge model decided.
    pub judged: usize,
    /// Replies on which the judge model gave no verdict.
    pub judge_failed: usize,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    #[serde(flatten)]
    pub overall: Estimates,
    pub categories: BTreeMap<String, Estimates>,
    pub counts: Counts,
    pub(super) format_version: u32,
}

impl Metrics {
    /// The overall metric with this name in `metrics.json`, if it applies.
    pub fn get(&self, name: &str) -> Option<Estimate> {
        by_name(&self.overall, name).copied()
    }
}

pub(super) fn by_name<'a, T>(values: &'a BTreeMap<Metric, T>, name: &str) -> Option<&'a T> {
    values.iter().find_map(|(metric, value)| (metric.to_string() == name).then_some(value))
}
