//! One record, as the page shows it.

use anyhow::Result;
use serde::Serialize;

use super::decision::{Status, Wording};
use super::ledger::Ledger;
use super::subject::Subject;
use crate::data::{Object, Record, Relation};
use crate::generate::propose;

/// A browser takes seconds to lay out megabytes of text.
const MAX_TEXT_CHARS: usize = 100_000;

#[derive(Serialize)]
pub struct Card {
    index: usize,
    id: String,
    subject: Subject,
    status: Status,
    images: Vec<Picture>,
    text: Option<String>,
    caption: Option<String>,
    objects: Vec<Object>,
    /// What the boxes are measured in, where that need not be the first image's pixels.
    stated_size: Option<(f64, f64)>,
    /// Who wrote the questions.
    writer: Option<String>,
    relation: Relation,
    wording: Wording,
    /// As the file has it, which differs after an edit.
    original: Wording,
    candidates: Vec<Option<String>>,
    /// What the automatic checks found, or why a view cannot be shown.
    warning: Option<String>,
}

#[derive(Serialize)]
pub struct Picture {
    url: String,
    width: u32,
    height: u32,
}

impl Card {
    pub fn new(ledger: &Ledger, index: usize) -> Result<Self> {
        let (original, record) = (ledger.original(index)?, ledger.current(index)?);
        let subject = ledger.subject(index, &original);
        let inspect =
            || anyhow::Ok((pictures(&subject, &record)?, record.text_view()?, propose::fault(&record)?));
        let (images, text, warning) = match inspect() {
            Ok((images, text, fault)) => (images, text, fault.map(|fault| fault.to_string())),
            Err(error) => (Vec::new(), None, Some(format!("{error:#}"))),
        };
        Ok(Self {
            index,
            status: ledger.status(index),
            wording: Wording::of(&record),
            original: Wording::of(&original),
            stated_size: record.stated_size(),
            candidates: record.questions.into_iter().map(|question| question.candidate).collect(),
            id: record.id,
            text: text.map(shortened),
            caption: record.caption,
            objects: record.objects,
            writer: record.source.and_then(|source| source.questions),
            relation: record.relation,
            subject,
            images,
            warning,
        })
    }
}

/// The digest in an address keeps the browser's cache from showing an image that was replaced.
pub fn pictures(subject: &Subject, record: &Record) -> Result<Vec<Picture>> {
    let (key, digest) = (&subject.record, subject.views.as_deref().unwrap_or_default());
    let mut pictures = Vec::new();
    for (number, image) in record.images.iter().enumerate() {
        let (width, height) = image.dimensions()?;
        pictures.push(Picture { url: format!("/images/{key}/{number}?{digest}"), width, height });
    }
    Ok(pictures)
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}\n\n[{} more bytes are not shown]", &text[..end], text.len() - end),
        None => text,
    }
}
