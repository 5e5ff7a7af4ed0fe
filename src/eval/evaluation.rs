//! A finished evaluation.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::file::{PredictionFile, Store};
use super::{Answered, Case, CaseKind, Metrics, Sample, Settings, Verdict, tally};
use crate::output;

pub const PREDICTIONS_FILE: &str = "predictions.jsonl";
pub const METRICS_FILE: &str = "metrics.json";
pub const SETTINGS_FILE: &str = "evaluation.json";
pub const REPORT_FILE: &str = "report.html";

const KEPT_CONTRADICTIONS: usize = 300;
const KEPT_OTHER_FAULTS: usize = 80;

/// Cheap to clone: the replies stay in their file.
#[derive(Clone)]
pub struct Evaluation {
    /// What reports call it: its folder, or else its progress label.
    pub name: String,
    pub settings: Settings,
    pub metrics: Metrics,
    pub(super) file: Arc<PredictionFile>,
}

impl Evaluation {
    /// Opens the folder that `eval` or `score` wrote.
    pub fn load(dir: &Path) -> Result<Self> {
        let name = dir.display().to_string();
        ensure!(
            dir.join(SETTINGS_FILE).exists(),
            "{name} is not an evaluation; give the --out folder of `samesight eval` or `samesight score`"
        );
        let settings = Settings::read(dir)?;
        ensure!(
            dir.join(METRICS_FILE).exists(),
            "the evaluation in {name} did not finish; run its command again"
        );
        let metrics = output::read_json(&dir.join(METRICS_FILE))?;
        let file = PredictionFile::index(Store::File(dir.join(PREDICTIONS_FILE)))?;
        Ok(Self { name, settings, metrics, file: Arc::new(file) })
    }

    pub(super) fn measure(name: String, settings: Settings, store: Store) -> Result<Self> {
        let file = PredictionFile::index(store)?;
        Ok(Self { name, settings, metrics: tally::measure(&file)?, file: Arc::new(file) })
    }

    /// The records in the order of the data; see [`Answered::pairs`] and [`Answered::view_pairs`].
    pub fn records(&self) -> Result<impl Iterator<Item = Result<Answered>>> {
        let mut reader = self.file.reader()?;
        Ok((0..self.file.len()).map(move |position| reader.read(position)))
    }

    /// A bounded sample of each kind of fault, contradictions first.
    pub fn faults(&self) -> Result<BTreeMap<(Verdict, CaseKind), Sample<Case>>> {
        let mut samples = BTreeMap::new();
        for record in self.records()? {
            for finding in record?.findings().into_iter().filter(|finding| finding.verdict.is_bad()) {
                let contradiction = finding.verdict == Verdict::Contradiction;
                let capacity = if contradiction { KEPT_CONTRADICTIONS } else { KEPT_OTHER_FAULTS };
                let sample =
                    samples.entry((finding.verdict, finding.kind)).or_insert_with(|| Sample::new(capacity));
                sample.offer(finding.rank(), || finding.to_case());
            }
        }
        Ok(samples)
    }

    /// Fails, quoting the first error, if any call did.
    pub fn ensure_complete(&self) -> Result<()> {
        let counts = &self.metrics.counts;
        if counts.failed == 0 {
            let open = counts.judge_failed;
            ensure!(
                open == 0,
                "the judge failed or was unclear on {open} replies; run the command again to ask about only those"
            );
            return Ok(());
        }
        for record in self.records()? {
            if let Some(first) = record?.predictions.into_iter().find(|prediction| prediction.failed()) {
                bail!(
                    "{} of {} calls failed and were not scored; run `samesight eval` again to send only those. \
                     The first, for id {:?}: {}",
                    counts.failed,
                    counts.failed + counts.replies,
                    first.id,
                    first.error.unwrap_or_default()
                );
            }
        }
        Ok(())
    }

    /// What a reader of the scores should know.
    pub fn caveats(&self) -> Vec<String> {
        let counts = &self.metrics.counts;
        let mut caveats = Vec::new();
        let mut add = |count: usize, total: usize, what: &str| {
            caveats.extend((count > 0).then(|| format!("{count} of {total} {what}")));
        };
        add(counts.failed, counts.failed + counts.replies, "calls failed, and are in no score.");
        add(
            counts.truncated,
            counts.replies,
            "replies were cut off by the token limit; raise --max-new-tokens.",
        );
        add(
            counts.model_labelled,
            counts.replies,
            "replies are scored against labels that a model wrote and no person reviewed (marked *).",
        );
        add(counts.judged, counts.replies, "replies were accepted by the judge model, not by the matcher.");
        add(
            counts.judge_failed,
            counts.replies,
            "replies got no verdict from the judge, and keep the matcher's.",
        );
        if let Some(run) = &self.settings.run {
            let data = &run.data;
            add(
                data.seen_in_training,
                data.records,
                "records have an image that was in the model's training run.",
            );
            add(
                data.model_mapped,
                data.records,
                "pairs were written by a model and not reviewed, so some contradictions may be a pair's own fault.",
            );
            add(data.skipped, data.records, "records lack the views asked for, and were left out.");
            if run.swap_seed.is_some() {
                caveats.push(
                    "This is the control: each question was asked about another record's image.".to_owned(),
                );
            }
        }
        if counts.replies > 0 && self.metrics.get("accuracy").is_none() {
            caveats.push("No question has a label, so there is no accuracy.".to_owned());
        }
        caveats
    }
}

pub(super) fn remove_files(dir: &Path, names: &[&str]) -> Result<()> {
    for path in names.iter().map(|name| dir.join(name)) {
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    Ok(())
}
