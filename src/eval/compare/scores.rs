//! One condition's metrics, and their paired differences from the baseline's.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::statistics::Statistics;

use crate::eval::interval::Difference;
use crate::eval::observe::Observations;
use crate::eval::tally::Tally;
use crate::eval::{Estimate, Metric};

pub type Scores = BTreeMap<Metric, Compared>;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Compared {
    /// Over all of the condition's runs; `n` is per run.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// Minus the baseline. Kappa has none, as it is not a mean over questions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Estimate>,
    /// Where the condition has several runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
}

/// How a metric varies between runs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    /// The sample standard deviation.
    pub sd: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(Clone, Default)]
pub(super) struct Totals {
    /// An image's replies from all runs are one cluster, so more seeds do not pass for more images.
    pooled: Tally,
    runs: Vec<Tally>,
    differences: BTreeMap<Metric, Difference>,
}

impl Totals {
    /// Adds one record, as each run of the baseline and of this condition answered it.
    pub fn add(&mut self, cluster: usize, baseline: &[Observations], runs: &[Observations]) {
        self.runs.resize_with(runs.len(), Tally::default);
        for (tally, observed) in self.runs.iter_mut().zip(runs) {
            tally.add(cluster, observed);
            self.pooled.add(cluster, observed);
        }
        for (metric, value) in baseline.iter().flat_map(|observed| &observed.values) {
            self.differences.entry(metric.clone()).or_default().add_before(cluster, *value);
        }
        for (metric, value) in runs.iter().flat_map(|observed| &observed.values) {
            self.differences.entry(metric.clone()).or_default().add_after(cluster, *value);
        }
    }

    pub fn scores(&self) -> Scores {
        let by_run: Vec<_> = self.runs.iter().map(Tally::estimates).collect();
        let per_run = |estimate: Estimate| Estimate { n: estimate.n.div_ceil(by_run.len()), ..estimate };
        let compared = |(metric, estimate): (Metric, Estimate)| {
            let values: Vec<f64> = by_run.iter().filter_map(|run| Some(run.get(&metric)?.value)).collect();
            let spread = (values.len() > 1).then(|| Spread {
                sd: Statistics::std_dev(&values),
                min: Statistics::min(&values),
                max: Statistics::max(&values),
            });
            let difference = self.differences.get(&metric).and_then(Difference::estimate).map(per_run);
            (metric, Compared { estimate: per_run(estimate), difference, spread })
        };
        self.pooled.estimates().into_iter().map(compared).collect()
    }
}
