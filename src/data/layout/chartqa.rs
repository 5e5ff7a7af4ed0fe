//! ChartQA: `SPLIT/SPLIT_{human,augmented}.json` beside `png/` and `tables/`, or either Parquet copy.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::Layout;
use crate::data::Format;
use crate::data::paths::{folder_of, stem};
use crate::data::row::Row;
use crate::data::text::read_table;

/// Who wrote a question, in the order of HuggingFaceM4's `human_or_machine`.
const AUTHORS: [&str; 2] = ["human", "augmented"];

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Chartqa,
    benchmark: Some("chartqa"),
    recognises: |row| {
        row.has(&["imgname", "query"])
            || row.has(&["query", "label", "human_or_machine"])
            || matches!(row.get("type").as_str(), Some("human_test" | "augmented_test"))
    },
    image_folders: &["png"],
    adapter: |file| {
        let file = file.to_owned();
        Ok(Box::new(move |row| adapt(row, &file)))
    },
};

fn adapt(row: &mut Row, file: &Path) -> Result<()> {
    row.rename("query", "question");
    row.rename("label", "answer");
    let author = match (row.text("type")?, row.take("human_or_machine")) {
        (Some(kind), _) => kind,
        (_, Value::Number(class)) => AUTHORS[usize::from(class.as_u64() != Some(0))].to_owned(),
        _ => stem(file),
    };
    row.set("category", AUTHORS.into_iter().find(|name| author.contains(name)));
    if let Some(image) = row.text("imgname")? {
        let table = Path::new("tables").join(&image).with_extension("csv");
        let found = folder_of(file).join(&table);
        if found.exists() {
            row.set("text_file", table.to_str());
            row.set("table", read_table(&found)?);
        }
        row.set("image", image);
    }
    Ok(())
}
