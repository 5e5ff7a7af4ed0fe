//! VLMEvalKit's TSV: `index`, `image` in base64, `question`, `answer`, and options under `A`, `B`, ...

use anyhow::Result;

use super::{Layout, plain, show_hint};
use crate::data::Format;
use crate::data::paths::stem;
use crate::data::row::Row;
use crate::data::table::EMBEDDED;

/// How its files' names start, where they hold all that a benchmark's official metric needs.
const BENCHMARKS: [&str; 5] = ["chartqa", "docvqa", "infovqa", "scienceqa", "vstar"];

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Vlmevalkit,
    benchmark: None,
    recognises: |row| {
        row.has(&["index", "question"])
            && (row.get("image").get(EMBEDDED).is_some() || row.has(&["image_path"]))
    },
    image_folders: &[],
    adapter: |file| {
        let name = stem(file).to_lowercase();
        let benchmark = BENCHMARKS.into_iter().find(|benchmark| name.starts_with(benchmark));
        Ok(Box::new(move |row| adapt(row, benchmark)))
    },
};

fn adapt(row: &mut Row, benchmark: Option<&str>) -> Result<()> {
    row.rename("index", "id");
    if row.get("image").is_null() {
        row.rename("image_path", "image");
    }
    // A file is one data set, whose parts this column names.
    row.rename("split", if row.has(&["category"]) { "subset" } else { "category" });
    row.set("benchmark", benchmark);
    show_hint(row)?;
    plain::lettered_choices(row)
}
