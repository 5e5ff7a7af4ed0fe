//! What an evaluation was run with: `evaluation.json`.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::SETTINGS_FILE;
use crate::data::View;
use crate::output;
use crate::prompt::PromptStyle;
use crate::respond::{Decoding, ModelIdentity};

pub(super) const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    format_version: u32,
    /// `None` for replies that were made elsewhere.
    pub run: Option<Run>,
    /// The file that `score` read, unless it scored this folder's own.
    pub scored_from: Option<String>,
    pub judge: Option<String>,
}

/// Everything that decided the replies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub model: ModelIdentity,
    pub data: DataIdentity,
    pub views: Vec<View>,
    /// The seed that the images were swapped with, in a control run.
    pub swap_seed: Option<u64>,
    pub style: PromptStyle,
    /// Of every prompt's text, so that a changed template is noticed.
    pub prompts_digest: String,
    pub decoding: Decoding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataIdentity {
    pub name: String,
    /// Of the records' content, their images and text views included.
    pub digest: String,
    pub records: usize,
    /// Records that have none of the views asked for.
    pub skipped: usize,
    /// Records with an image that the model's training run saw.
    pub seen_in_training: usize,
    /// Records whose answer map a model wrote, and no person reviewed.
    #[serde(default)]
    pub model_mapped: usize,
}

impl Settings {
    pub(super) fn new(run: Option<Run>) -> Self {
        Self { format_version: FORMAT_VERSION, run, scored_from: None, judge: None }
    }

    pub(super) fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(SETTINGS_FILE);
        let value: serde_json::Value = output::read_json(&path)?;
        ensure!(
            value["format_version"] == FORMAT_VERSION,
            "{} has format version {}, and this samesight reads {FORMAT_VERSION}; use the version that wrote it",
            path.display(),
            value["format_version"]
        );
        serde_json::from_value(value).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The settings besides the model that differ, each as "name: ours → theirs".
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut found = match (&self.run, &other.run) {
            (Some(ours), Some(theirs)) => ours.differences(theirs),
            (None, None) => Vec::new(),
            _ => vec!["prompt and decoding: not recorded for replies made elsewhere".to_owned()],
        };
        found.extend(difference("judge", or_none(&self.judge), or_none(&other.judge)));
        found
    }
}

impl Run {
    /// The settings besides the model that differ, each as "name: ours → theirs".
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let pairs = self.described().into_iter().zip(other.described());
        let mut found: Vec<_> =
            pairs.filter_map(|((name, ours), (_, theirs))| difference(name, ours, theirs)).collect();
        if self.data.digest != other.data.digest {
            found.insert(0, format!("data: {} → {}", self.data, other.data));
        }
        if found.is_empty() && self.prompts_digest != other.prompts_digest {
            found.push("prompt: the template changed between versions of samesight".to_owned());
        }
        found
    }

    /// The settings besides the model and the data, in words.
    pub fn described(&self) -> Vec<(&'static str, String)> {
        let views: Vec<_> = self.views.iter().map(|&view| view_name(view)).collect();
        let instruction =
            self.style.instruction.as_ref().map_or("default".to_owned(), |text| format!("{text:?}"));
        vec![
            ("views", views.join(",")),
            ("images", self.swap_seed.map_or("own".to_owned(), |seed| format!("swapped (seed {seed})"))),
            ("image size", self.model.image_size.map_or("default".to_owned(), |size| size.to_string())),
            ("dtype", or_none(&self.model.dtype)),
            ("instruction", instruction),
            ("reasoning", if self.style.reasoning { "on" } else { "off" }.to_owned()),
            ("temperature", self.decoding.temperature.to_string()),
            ("min new tokens", self.decoding.min_new_tokens.to_string()),
            ("max new tokens", self.decoding.max_new_tokens.to_string()),
        ]
    }
}

impl Display for DataIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} records, digest {:.8})", self.name, self.records, self.digest)
    }
}

pub(super) fn view_name(view: View) -> &'static str {
    match view {
        View::Image => "image",
        View::Text => "text",
    }
}

fn or_none(value: &Option<String>) -> String {
    value.as_deref().unwrap_or("none").to_owned()
}

pub(super) fn difference(name: &str, ours: impl Display, theirs: impl Display) -> Option<String> {
    let (ours, theirs) = (ours.to_string(), theirs.to_string());
    (ours != theirs).then(|| format!("{name}: {ours} → {theirs}"))
}
