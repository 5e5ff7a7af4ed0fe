//! SugarCrepe++: two wordings of a true caption and a false one, on COCO's val2017 images.

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::json;

use super::{Layout, option_order};
use crate::data::Format;
use crate::data::paths::stem;
use crate::data::row::Row;

/// The names of its files, which are its categories.
pub const SUBSETS: [&str; 5] = ["replace_att", "replace_obj", "replace_rel", "swap_att", "swap_obj"];

const QUESTION: &str = "Which caption describes the image?";

pub(super) const LAYOUT: Layout = Layout {
    format: Format::SugarcrepePp,
    benchmark: Some("sugarcrepe_pp"),
    recognises: |row| row.has(&["filename", "caption", "caption2", "negative_caption"]),
    image_folders: &["val2017", "coco/val2017", "coco/images/val2017", "images"],
    adapter: |file| {
        let subset = stem(file);
        Ok(Box::new(move |row| adapt(row, &subset)))
    },
};

/// A pair of equivalent questions, each of which sets one wording against the false caption.
fn adapt(row: &mut Row, subset: &str) -> Result<()> {
    let id = format!("{subset}-{}", row.required_text("id")?);
    let wordings = [row.required_text("caption")?, row.required_text("caption2")?];
    let negative = row.required_text("negative_caption")?;
    // Each question has its own order, so that always picking one letter is not consistent.
    let mut order = option_order(&id);
    let questions = wordings.each_ref().map(|wording| {
        let mut choices = [wording, &negative];
        choices.shuffle(&mut order);
        json!({ "question": QUESTION, "choices": choices, "answer": wording })
    });
    row.set("questions", questions);
    row.set("answer_map", json!([wordings, [&negative, &negative]]));
    row.set("category", subset);
    row.set("id", id);
    row.rename("filename", "image");
    Ok(())
}
