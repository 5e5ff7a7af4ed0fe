//! Text views that lie in files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::paths::extension;
use super::{html, table};

const MAX_FILE_BYTES: u64 = 64 << 20;

pub const NOT_UTF8: &str = "it is not UTF-8 text; save it as UTF-8";

/// The file as a model sees it: a web page's visible text, or any other file as it is.
pub fn read_view(path: &Path) -> Result<String> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over the limit of 64 MiB");
        let text = String::from_utf8(fs::read(path)?).ok().context(NOT_UTF8)?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(match extension(path).as_str() {
            "html" | "htm" => html::visible_text(&text),
            _ => text.trim_start_matches('\n').trim_end().to_owned(),
        })
    };
    read().with_context(|| format!("cannot read the text view {}", path.display()))
}

/// A CSV file's rows of cells.
pub fn read_table(path: &Path) -> Result<Value> {
    let text = read_view(path)?;
    let parse = |delimiter| -> Vec<Vec<String>> {
        let rows = table::csv::reader(text.as_bytes(), delimiter).into_records().flatten();
        let rows = rows.map(|row| row.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>());
        rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).collect()
    };
    // The right delimiter is the one that splits the most rows into as many cells as the first.
    let regularity = |rows: &Vec<Vec<String>>| {
        let width = rows.first().map_or(0, Vec::len);
        (rows.iter().filter(|row| width > 1 && row.len() == width).count(), width)
    };
    Ok(table::csv::DELIMITERS.into_iter().rev().map(parse).max_by_key(regularity).into())
}
