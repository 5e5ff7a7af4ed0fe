//! 95% intervals for observations that come in clusters, from running sums alone.
//!
//! A mean is the ratio Σy / Σn of each cluster's sum y and count n. Its variance is that of the
//! clusters' residuals y − mean·n, which holds however alike a cluster's observations are.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// A value with its 95% interval, from `n` observations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub n: usize,
}

/// Sums of per-cluster totals and of their products.
#[derive(Clone, Debug)]
struct Moments<const D: usize> {
    clusters: usize,
    sums: [f64; D],
    products: [[f64; D]; D],
    /// The cluster that is being added to, and its totals so far.
    open: Option<(usize, [f64; D])>,
}

impl<const D: usize> Default for Moments<D> {
    fn default() -> Self {
        Self { clusters: 0, sums: [0.0; D], products: [[0.0; D]; D], open: None }
    }
}

impl<const D: usize> Moments<D> {
    fn add(&mut self, cluster: usize, values: [f64; D]) {
        if self.open.is_some_and(|(open, _)| open != cluster) {
            self.close();
        }
        let (_, totals) = self.open.get_or_insert((cluster, [0.0; D]));
        totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
    }

    fn close(&mut self) {
        let Some((_, totals)) = self.open.take() else { return };
        self.clusters += 1;
        for ((sum, row), total) in self.sums.iter_mut().zip(&mut self.products).zip(totals) {
            *sum += total;
            row.iter_mut().zip(totals).for_each(|(product, other)| *product += total * other);
        }
    }

    fn closed(&self) -> Self {
        let mut closed = self.clone();
        closed.close();
        closed
    }

    /// The variance of a statistic with this `gradient` in the sums. Needs two clusters.
    fn variance(&self, gradient: [f64; D]) -> f64 {
        let dot = |row: &[f64; D]| row.iter().zip(gradient).map(|(a, b)| a * b).sum::<f64>();
        let squares = dot(&self.products.each_ref().map(dot));
        squares.max(0.0) * self.clusters as f64 / (self.clusters - 1) as f64
    }

    /// How many equal clusters would weigh as evenly as these, whose sizes are at `index` (Kish).
    fn even_clusters(&self, index: usize) -> f64 {
        self.sums[index].powi(2) / self.products[index][index]
    }

    /// Student's t, since the variance is itself estimated from the clusters. `None` for only one.
    fn critical_value(&self) -> Option<f64> {
        // Beyond this, t equals the normal quantile to three decimals.
        const MANY: usize = 10_000;
        Some(StudentsT::new(0.0, 1.0, (self.clusters.min(MANY) - 1) as f64).ok()?.inverse_cdf(0.975))
    }
}

/// The mean of observations in 0..=1. Those of one cluster must be added together.
#[derive(Clone, Debug, Default)]
pub(super) struct Mean {
    moments: Moments<2>,
    squares: f64,
}

impl Mean {
    pub fn add(&mut self, cluster: usize, value: f64) {
        self.moments.add(cluster, [value, 1.0]);
        self.squares += value * value;
    }

    /// Wilson's interval, on as many independent observations as would give the clustered variance.
    pub fn estimate(&self) -> Estimate {
        let moments = self.moments.closed();
        let [sum, count] = moments.sums;
        let (value, n) = (sum / count, count as usize);
        let Some(t) = moments.critical_value() else { return Estimate { value, low: 0.0, high: 1.0, n } };
        let spread = self.squares / count - value * value;
        // Clustering is never allowed to narrow the interval.
        let variance = moments.variance([1.0 / count, -value / count]).max(spread / count);
        let rarer = if spread > 1e-12 { value.min(1.0 - value) } else { 0.0 };
        let rare_events = if rarer > 0.0 { rarer * value * (1.0 - value) / variance } else { 0.0 };
        // A few rare events tend to hide how alike a cluster's observations are, which would cut
        // coverage to 88%. So add one event's worth of the belief that they are fully alike.
        let effective = (rare_events + 1.0) / (rarer + 1.0 / moments.even_clusters(1));
        let shrink = t * t / effective;
        let centre = (value + shrink / 2.0) / (1.0 + shrink);
        let margin = (shrink * value * (1.0 - value) + shrink * shrink / 4.0).sqrt() / (1.0 + shrink);
        Estimate {
            value,
            low: (centre - margin).clamp(0.0, value),
            high: (centre + margin).clamp(value, 1.0),
            n,
        }
    }
}

/// The change in a mean between two sets of observations of the same clusters.
#[derive(Clone, Debug, Default)]
pub(super) struct Difference(Moments<4>);

impl Difference {
    pub fn add_before(&mut self, cluster: usize, value: f64) {
        self.0.add(cluster, [value, 1.0, 0.0, 0.0]);
    }

    pub fn add_after(&mut self, cluster: usize, value: f64) {
        self.0.add(cluster, [0.0, 0.0, value, 1.0]);
    }

    /// After minus before; `None` unless both were observed.
    pub fn estimate(&self) -> Option<Estimate> {
        let moments = self.0.closed();
        let [before_sum, before_count, after_sum, after_count] = moments.sums;
        if before_count == 0.0 || after_count == 0.0 {
            return None;
        }
        let (before, after) = (before_sum / before_count, after_sum / after_count);
        let (value, n) = (after - before, after_count as usize);
        let Some(t) = moments.critical_value() else {
            return Some(Estimate { value, low: -1.0, high: 1.0, n });
        };
        let gradient = [-1.0 / before_count, before / before_count, 1.0 / after_count, -after / after_count];
        // As if half a cluster had changed wholly in each direction (after Agresti and Min), so that
        // two runs that agree on a few images are not declared equal.
        let unseen = moments.even_clusters(1).min(moments.even_clusters(3)).powi(-2);
        let margin = t * (moments.variance(gradient) + unseen).sqrt();
        Some(Estimate { value, low: (value - margin).max(-1.0), high: (value + margin).min(1.0), n })
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const TRIALS: u64 = 1000;

    fn mean_of(clusters: impl IntoIterator<Item = Vec<f64>>) -> Estimate {
        let mut mean = Mean::default();
        for (cluster, values) in clusters.into_iter().enumerate() {
            values.into_iter().for_each(|value| mean.add(cluster, value));
        }
        mean.estimate()
    }

    /// One to eight uniform draws, each of which is the cluster's own with probability `alike`.
    fn draws(rng: &mut ChaCha8Rng, alike: f64) -> Vec<f64> {
        let shared = rng.random();
        (0..rng.random_range(1..=8))
            .map(|_| if rng.random_bool(alike) { shared } else { rng.random() })
            .collect()
    }

    fn coverage(truth: f64, trial: impl Fn(&mut ChaCha8Rng) -> Estimate) -> f64 {
        let estimates = (0..TRIALS).map(|index| trial(&mut crate::seed::rng(0, "coverage", &[index])));
        estimates.filter(|estimate| (estimate.low..=estimate.high).contains(&truth)).count() as f64
            / TRIALS as f64
    }

    #[test]
    fn independent_observations_give_wilsons_interval() {
        // With z = 1.96, Wilson's formula gives 0.7845 to 0.8331 for 810 of 1000.
        let estimate = mean_of((0..1000).map(|index| vec![f64::from(index < 810)]));
        assert!(
            (estimate.low - 0.7845).abs() < 2e-4 && (estimate.high - 0.8331).abs() < 2e-4,
            "{estimate:?}"
        );
    }

    #[test]
    fn repeating_an_image_adds_no_certainty() {
        for right in [0, 7, 20] {
            let with = |copies| mean_of((0..20).map(|index| vec![f64::from(index < right); copies]));
            let (once, often) = (with(1), with(10));
            assert!((once.low - often.low).abs() < 1e-9 && (once.high - often.high).abs() < 1e-9);
            assert!(0.0 <= once.low && once.low + 0.1 < once.high && once.high <= 1.0, "{once:?}");
        }
    }

    #[test]
    fn one_image_says_nothing() {
        assert_eq!(mean_of([vec![1.0, 0.0]]), Estimate { value: 0.5, low: 0.0, high: 1.0, n: 2 });
    }

    #[test]
    fn means_cover_the_truth() {
        for (clusters, truth, alike) in [
            (15, 0.5, 0.8),
            (30, 0.9, 0.8),
            (30, 0.97, 1.0),
            (100, 0.3, 0.0),
            (100, 0.05, 0.6),
            (100, 0.97, 0.8),
        ] {
            let covered = coverage(truth, |rng| {
                mean_of(
                    (0..clusters).map(|_| draws(rng, alike).iter().map(|&u| f64::from(u < truth)).collect()),
                )
            });
            assert!((0.92..0.99).contains(&covered), "{covered} for {clusters} clusters at {truth}");
        }
    }

    #[test]
    fn differences_cover_the_truth() {
        for (clusters, before, after, alike) in [
            (20, 0.5, 0.7, 0.8),
            (60, 0.8, 0.85, 0.8),
            (100, 0.3, 0.6, 0.0),
            (30, 0.85, 0.97, 0.8),
            (100, 0.94, 0.99, 0.8),
        ] {
            let covered = coverage(after - before, |rng| {
                let mut difference = Difference::default();
                for cluster in 0..clusters {
                    for u in draws(rng, alike) {
                        difference.add_before(cluster, f64::from(u < before));
                        difference.add_after(cluster, f64::from(u < after));
                    }
                }
                difference.estimate().unwrap()
            });
            assert!((0.92..0.995).contains(&covered), "{covered} for {clusters} clusters");
        }
    }

    #[test]
    fn pairing_removes_the_noise_that_runs_share() {
        let mut difference = Difference::default();
        for cluster in 0..200 {
            difference.add_before(cluster, f64::from(cluster < 100));
            difference.add_after(cluster, f64::from(cluster < 100));
        }
        let estimate = difference.estimate().unwrap();
        assert!(estimate.value == 0.0 && estimate.low < 0.0 && (0.005..0.02).contains(&estimate.high));
    }
}
