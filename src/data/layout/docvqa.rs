//! DocVQA and InfographicVQA: questions under `data` in a JSON file, or the Parquet copies.

use anyhow::Result;

use super::Layout;
use crate::data::Format;
use crate::data::row::Row;

pub(super) const DOCVQA: Layout = Layout {
    format: Format::Docvqa,
    benchmark: Some("docvqa"),
    recognises: |row| row.has(&["questionId", "question", "image"]),
    image_folders: &["documents", "spdocvqa_images", "images"],
    adapter: |_| Ok(Box::new(adapt)),
};

pub(super) const INFOVQA: Layout = Layout {
    format: Format::Infovqa,
    benchmark: Some("infovqa"),
    recognises: |row| {
        row.has(&["questionId", "question"]) && (row.has(&["image_local_name"]) || row.has(&["ocr"]))
    },
    image_folders: &["infographicsvqa_images", "infographicVQA_images", "images"],
    ..DOCVQA
};

fn adapt(row: &mut Row) -> Result<()> {
    row.rename("questionId", "id");
    row.rename("image_local_name", "image");
    // The questions say `documents/NAME`, but the newer download has no such folder.
    if let Some(name) = row.get("image").as_str().and_then(|path| path.strip_prefix("documents/")) {
        row.set("image", name.to_owned());
    }
    let answers = row.list("answers")?;
    row.set("answer", answers);
    let kind = ["question_types", "answer_type"].iter().find_map(|name| row.get(name).get(0)).cloned();
    row.set("category", kind);
    // Hundreds of kilobytes of word boxes a row.
    row.discard(&["ocr"]);
    Ok(())
}
