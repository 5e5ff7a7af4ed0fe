//! What a decision is about. Ids default to line numbers and so move when a file is edited; content does not.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::decision::Wording;
use crate::data::{ImageSource, Record};

/// A record as the person saw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    /// The record's [`fingerprint`], with a number where earlier records have the same.
    pub record: String,
    /// The digest of its images and text view; `None` where they cannot be read.
    pub views: Option<String>,
}

impl Subject {
    pub fn new(key: &str, record: &Record) -> Self {
        Self { record: key.to_owned(), views: views_digest(record).ok() }
    }
}

/// A digest of the questions and the images' names. It opens no file, so that a large data set starts at once.
pub fn fingerprint(record: &Record) -> String {
    let name = |image: &ImageSource| match image {
        ImageSource::File(path) => path.file_name().map(|name| name.to_string_lossy().into_owned()),
        ImageSource::Embedded(_) => None,
    };
    let images: Vec<_> = record.images.iter().map(name).collect();
    let candidates: Vec<_> = record.questions.iter().map(|question| &question.candidate).collect();
    digest(&json!([images, Wording::of(record), candidates, record.relation]))
}

/// Tells records with one fingerprint apart, so that the first can be accepted and its copy discarded.
pub fn keys(fingerprints: Vec<String>) -> Vec<String> {
    let mut seen = HashMap::<String, usize>::new();
    let number = |fingerprint: String| {
        let count = seen.entry(fingerprint.clone()).or_default();
        *count += 1;
        if *count == 1 { fingerprint } else { format!("{fingerprint}-{count}") }
    };
    fingerprints.into_iter().map(number).collect()
}

fn views_digest(record: &Record) -> Result<String> {
    let images = record.images.iter().map(ImageSource::digest).collect::<Result<Vec<_>>>()?;
    Ok(digest(&json!([images, record.text_view()?])))
}

fn digest(content: &Value) -> String {
    blake3::hash(content.to_string().as_bytes()).to_hex()[..20].to_owned()
}
