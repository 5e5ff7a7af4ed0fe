//! The page of a training run.

use std::path::Path;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use serde::{Deserialize, Serialize};

use super::gallery::TEXT_CHARS;
use super::thumbnails::Thumbnails;
use super::{curves, page, tables, wording};
use crate::data::ImageSource;
use crate::eval::{Comparison, REPORT_FILE};

const MAX_SAMPLE_GROUPS: usize = 60;

#[derive(Default)]
pub struct TrainingReport<'a> {
    /// Such as the model, the method and the data.
    pub title: String,
    /// Shown at the top: that the run collapsed, or stopped early.
    pub notes: Vec<String>,
    /// The resolved config, as an object; nested objects are listed by their fields.
    pub settings: serde_json::Value,
    /// In the order of their steps. Where there are many, the page shows an even selection.
    pub samples: Vec<SampleGroup>,
    /// Before and after, on the held-out images.
    pub comparison: Option<&'a Comparison>,
}

/// One prompt's rollouts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SampleGroup {
    pub step: usize,
    /// Empty for a text view.
    pub images: Vec<ImageSource>,
    pub question: String,
    pub replies: Vec<SampleReply>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleReply {
    pub text: String,
    pub answer: Option<String>,
    pub reward: f32,
    pub advantage: f32,
}

/// Writes `report.html` in `run_dir`, with curves from the `log.jsonl` there.
pub fn training_page(run_dir: &Path, report: &TrainingReport) -> Result<()> {
    let mut thumbnails = Thumbnails::default();
    let stride = report.samples.len().div_ceil(MAX_SAMPLE_GROUPS).max(1);
    let samples = report.samples.iter().step_by(stride).map(|group| {
        context! {
            step => group.step,
            images => thumbnails.add(&group.images),
            question => wording::abridge(&group.question, TEXT_CHARS),
            replies => Serde(distinct(&group.replies)),
        }
    });
    let samples: Vec<_> = samples.collect();
    let caveats = report.comparison.into_iter().flat_map(|comparison| &comparison.caveats);
    let values = context! {
        title => report.title.as_str(),
        subtitle => report.comparison.map(tables::comparison_size).unwrap_or_default(),
        caveats => report.notes.iter().chain(caveats).cloned().collect::<Vec<_>>(),
        curves => Serde(curves::read(&run_dir.join("log.jsonl"))?),
        samples,
        settings => Serde(leaves("", &report.settings)),
        comparison => report.comparison.map(|comparison| page::comparison_values(comparison, &mut thumbnails)),
    };
    page::write(&run_dir.join(REPORT_FILE), "training.html", values, &thumbnails)
}

/// Each different rollout with how often it came, the best first.
fn distinct(replies: &[SampleReply]) -> Vec<(SampleReply, usize)> {
    let mut sorted = replies.to_vec();
    sorted.sort_by(|a, b| b.reward.total_cmp(&a.reward).then_with(|| a.text.cmp(&b.text)));
    let counted = |equal: &[SampleReply]| {
        (SampleReply { text: wording::abridge(&equal[0].text, TEXT_CHARS), ..equal[0].clone() }, equal.len())
    };
    sorted.chunk_by(PartialEq::eq).map(counted).collect()
}

fn leaves(name: &str, value: &serde_json::Value) -> Vec<(String, String)> {
    use serde_json::Value::{Null, Object, String};
    match value {
        Null => Vec::new(),
        Object(fields) => fields.iter().flat_map(|(name, value)| leaves(name, value)).collect(),
        String(text) => vec![(name.to_owned(), text.clone())],
        _ => vec![(name.to_owned(), value.to_string())],
    }
}
