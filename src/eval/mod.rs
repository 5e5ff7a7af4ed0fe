//! Asking a model every question, and what its answers add up to.
//!
//! [`evaluate`] plans the questions, asks those that have no saved reply, and hands the replies to
//! the same scoring that [`score`] runs on a file. Replies stay in that file and are read a record
//! at a time, so memory holds only an index.

mod ask;
mod audit;
mod case;
mod compare;
mod evaluation;
mod file;
mod grade;
mod interval;
mod metrics;
mod observe;
mod plan;
mod prediction;
mod resume;
mod sample;
mod score;
mod settings;
mod swap;
mod tally;
#[cfg(test)]
mod tests;

pub use self::ask::{EvalOptions, check_prompts, evaluate, evaluate_into};
pub use self::audit::audit_pairs;
pub use self::case::{Answered, Case, CaseKind, Pair, Verdict};
pub use self::compare::{
    Change, Changes, Compared, Comparison, Condition, ConditionResult, Scores, Spread, compare,
    compare_conditions,
};
pub use self::evaluation::{Evaluation, METRICS_FILE, PREDICTIONS_FILE, REPORT_FILE, SETTINGS_FILE};
pub use self::interval::Estimate;
pub use self::metrics::{Counts, Estimates, Metric, Metrics};
pub use self::prediction::Prediction;
pub use self::sample::Sample;
pub use self::score::score;
pub use self::settings::{DataIdentity, Run, Settings};
