//! Adding observations up, overall and by category.

use std::collections::BTreeMap;

use anyhow::Result;

use super::file::PredictionFile;
use super::interval::Mean;
use super::observe::{Margins, Observations};
use super::settings::FORMAT_VERSION;
use super::{Answered, Counts, Estimates, Metric, Metrics};

/// Beyond this, the category is more likely an id than something to read a table by.
const MAX_CATEGORIES: usize = 1000;
const FURTHER_CATEGORIES: &str = "(other)";

/// One `T` for all records, and one for each category.
#[derive(Clone, Default)]
pub(super) struct ByCategory<T> {
    pub overall: T,
    pub categories: BTreeMap<String, T>,
}

impl<T: Default> ByCategory<T> {
    /// The totals that `record` counts towards.
    pub fn of(&mut self, record: &Answered) -> impl Iterator<Item = &mut T> + use<'_, T> {
        let category = record.predictions.iter().find_map(|reply| reply.category.as_deref()).map(|name| {
            let fits = self.categories.len() < MAX_CATEGORIES || self.categories.contains_key(name);
            self.categories.entry(if fits { name } else { FURTHER_CATEGORIES }.to_owned()).or_default()
        });
        [&mut self.overall].into_iter().chain(category)
    }
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    means: BTreeMap<Metric, Mean>,
    margins: Margins,
}

impl Tally {
    pub fn add(&mut self, cluster: usize, observed: &Observations) {
        for (metric, value) in &observed.values {
            self.means.entry(metric.clone()).or_default().add(cluster, *value);
        }
        self.margins.add(&observed.margins);
    }

    pub fn estimates(&self) -> Estimates {
        let mut estimates: Estimates =
            self.means.iter().map(|(metric, mean)| (metric.clone(), mean.estimate())).collect();
        let kappa = estimates.get(&Metric::LogicalConsistency).and_then(|&share| self.margins.kappa(share));
        estimates.extend(kappa.map(|kappa| (Metric::Kappa, kappa)));
        estimates
    }
}

pub(super) fn measure(file: &PredictionFile) -> Result<Metrics> {
    let mut reader = file.reader()?;
    let mut tallies = ByCategory::<Tally>::default();
    let mut counts = Counts::default();
    for (cluster, records) in file.clusters().enumerate() {
        counts.clusters += 1;
        for record in records {
            let record = reader.read(record)?;
            let observed = Observations::of(&record);
            tallies.of(&record).for_each(|tally| tally.add(cluster, &observed));
            count(&mut counts, &record);
        }
    }
    Ok(Metrics {
        overall: tallies.overall.estimates(),
        categories: tallies.categories.into_iter().map(|(name, tally)| (name, tally.estimates())).collect(),
        counts,
        format_version: FORMAT_VERSION,
    })
}

fn count(counts: &mut Counts, record: &Answered) {
    counts.records += 1;
    counts.failed += record.predictions.len() - record.replies().count();
    for reply in record.replies() {
        counts.replies += 1;
        counts.truncated += usize::from(reply.truncated);
        counts.model_labelled += usize::from(reply.model_labelled);
        counts.judged += usize::from(reply.judged);
        counts.judge_failed += usize::from(reply.judge_failed);
        counts.prompt_tokens += reply.prompt_tokens;
        counts.reply_tokens += reply.reply_tokens;
    }
}
