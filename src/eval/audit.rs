//! The pairs for an evaluation of images that have no questions.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{EvalOptions, resume, score};
use crate::data::{Dataset, Record, View};
use crate::generate::propose::BareImages;

const QUESTIONS_PER_PAIR: usize = 2;

/// Has pairs written into `dir`, and returns them without their labels. Those are only a model's own
/// answers, so the audit rests on the answer maps alone.
pub fn audit_pairs(images: &BareImages, options: &EvalOptions, dir: &Path) -> Result<Dataset> {
    ensure!(
        !options.views.contains(&View::Text),
        "pairs that a model writes have no text view; leave out --views"
    );
    let _lock = resume::lock(dir)?;
    if !options.overwrite && !BareImages::were_begun_in(dir) {
        score::refuse_results(dir)?;
    }
    let pairs = images.pairs_in(dir, options.overwrite, QUESTIONS_PER_PAIR)?;
    let mut pairs = pairs.iter().map(|pair| pair.map(Record::without_labels)).collect::<Result<Vec<_>>>()?;
    pairs.retain(|pair| !pair.answer_map.is_empty());
    ensure!(!pairs.is_empty(), "no pair has an answer map to be judged by; try --form framed");
    Ok(Dataset::from_records(pairs))
}
