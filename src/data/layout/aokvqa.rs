//! A-OKVQA: `aokvqa_v1p0_SPLIT.json` near COCO 2017's images, or the Parquet copy.

use anyhow::{Context, Result};

use super::Layout;
use crate::data::Format;
use crate::data::row::Row;

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Aokvqa,
    benchmark: Some("aokvqa"),
    recognises: |row| row.has(&["question", "choices", "difficult_direct_answer"]),
    image_folders: &["coco", "coco/images", "images", "."],
    adapter: |_| Ok(Box::new(adapt)),
};

fn adapt(row: &mut Row) -> Result<()> {
    if !row.has(&["image"]) {
        let number = row.whole_number("image_id")?.context("there is neither `image` nor `image_id`")?;
        let split = row.required_text("split")?.to_lowercase();
        row.set("image", format!("{split}2017/{number:012}.jpg"));
        row.set("split", split);
    }
    row.rename("question_id", "id");
    row.rename("correct_choice_idx", "answer_index");
    row.discard(&["rationales"]);
    let direct_answers = row.list("direct_answers")?;
    row.set("direct_answers", Some(direct_answers).filter(|answers| !answers.is_empty()));
    row.nest_question(&["direct_answers", "difficult_direct_answer"]);
    Ok(())
}
