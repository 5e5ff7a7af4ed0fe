//! The record: some views of one thing, and questions about it.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::image::digest;
use super::{ImageSource, text};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, clap::ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum View {
    Image,
    Text,
}

/// How a record's questions belong together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// Every two questions form a pair whose answers follow from each other.
    #[default]
    Equivalent,
    Independent,
    /// Each question was written to have its `candidate` as the answer.
    Cycle,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    /// At most 26.
    pub choices: Vec<String>,
    /// The accepted answers (for a choice, its text); empty where there is no label.
    pub answer: Vec<String>,
    /// A cycle question's target, which is not a label.
    pub candidate: Option<String>,
    /// The view that a cycle question was written from.
    pub source_view: Option<View>,
    /// Other fields, carried along unchanged.
    pub extra: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TextView {
    Inline(String),
    File(PathBuf),
}

/// A labelled box in the image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub label: String,
    /// Left, top, width and height in pixels, as in COCO.
    pub bbox: [f64; 4],
    /// The box covers many objects that were not counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crowd: bool,
}

/// Who made a record's parts: `rules`, or a model's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Whether a person reviewed them.
    #[serde(default)]
    pub reviewed: bool,
}

/// Where a record was read from, for messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub file: PathBuf,
    /// Counted from 1; 0 where the file is the record.
    pub row: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.row {
            0 => self.file.display().fmt(f),
            row => write!(f, "{}, row {row}", self.file.display()),
        }
    }
}

/// Its serde form is what ranks exchange. Files are written by [`RecordWriter`](super::RecordWriter).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub images: Vec<ImageSource>,
    pub text: Option<TextView>,
    pub category: Option<String>,
    pub questions: Vec<Question>,
    pub relation: Relation,
    /// Rows of answers that go together, with one answer per question.
    pub answer_map: Vec<Vec<String>>,
    /// Several captions stand one a line.
    pub caption: Option<String>,
    pub objects: Vec<Object>,
    pub source: Option<Source>,
    /// The public benchmark whose official metric applies, in lower case: `chartqa`, `docvqa`, ...
    pub benchmark: Option<String>,
    /// Other fields, carried along unchanged.
    pub extra: Map<String, Value>,
    pub origin: Origin,
}

impl Record {
    /// The views that the record has, the image first.
    pub fn views(&self) -> Vec<View> {
        let image = (!self.images.is_empty()).then_some(View::Image);
        image.into_iter().chain(self.text.as_ref().map(|_| View::Text)).collect()
    }

    /// What a method without labels may see.
    pub fn without_labels(mut self) -> Self {
        for question in &mut self.questions {
            question.answer.clear();
            question.extra.clear();
        }
        Self { caption: None, objects: Vec::new(), benchmark: None, extra: Map::new(), ..self }
    }

    /// The width and height that the boxes refer to, where the record states them. Its image may have
    /// been resized since.
    pub fn stated_size(&self) -> Option<(f64, f64)> {
        let stated = |field: &str| self.extra.get(field)?.as_f64().filter(|&length| length > 0.0);
        stated("width").zip(stated("height"))
    }

    /// Takes over the boxes of `source`, with the size that they refer to.
    pub fn copy_boxes(&mut self, source: &Self) {
        self.objects.clone_from(&source.objects);
        ["width", "height"].into_iter().for_each(|field| self.copy_field(source, field));
    }

    /// Takes over one of the other fields, if `source` has it.
    pub fn copy_field(&mut self, source: &Self, field: &str) {
        self.extra.extend(source.extra.get(field).map(|value| (field.to_owned(), value.clone())));
    }

    /// The text view as the model sees it.
    pub fn text_view(&self) -> Result<Option<String>> {
        Ok(match &self.text {
            None => None,
            Some(TextView::Inline(text)) => Some(text.clone()),
            Some(TextView::File(path)) => Some(text::read_view(path)?),
        })
    }

    /// Equal for records about the same thing: the digest of their images' bytes or, without
    /// images, of their text. Splits and intervals treat such records as one.
    pub fn cluster(&self) -> Result<String> {
        if self.images.is_empty() {
            let text = self.text_view()?.filter(|text| !text.is_empty());
            return Ok(digest(text.as_ref().unwrap_or(&self.id).as_bytes()));
        }
        Ok(self.images.iter().map(ImageSource::digest).collect::<Result<Vec<_>>>()?.join("+"))
    }
}
