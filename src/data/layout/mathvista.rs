//! MathVista: `testmini.json`, keyed by id, beside `images/`, or the Parquet copy.

use anyhow::Result;

use super::{Layout, show_unit};
use crate::data::Format;
use crate::data::row::Row;

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Mathvista,
    benchmark: Some("mathvista"),
    recognises: |row| row.has(&["pid", "question", "answer_type"]),
    image_folders: &[],
    adapter: |_| Ok(Box::new(adapt)),
};

fn adapt(row: &mut Row) -> Result<()> {
    row.rename("pid", "id");
    row.rename("decoded_image", "image");
    row.discard(&["query"]);
    row.set("category", row.get("metadata").get("task").cloned());
    let precision = row.whole_number("precision")?;
    row.set("precision", precision);
    show_unit(row)?;
    row.nest_question(&["precision", "answer_type", "question_type", "unit"]);
    Ok(())
}
