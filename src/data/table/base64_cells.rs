//! Images that a CSV or TSV file holds in base64.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::EMBEDDED;
use super::csv::{Header, reader};
use crate::data::{DataOptions, ImageSource, list_literal};

/// In VLMEvalKit, an `image` cell up to this long is another row's `index`.
const MAX_REFERENCE_LENGTH: usize = 64;

/// The images in a file's cells, which are read again when they are needed.
pub struct Base64Cells {
    path: PathBuf,
    delimiter: u8,
    /// The position and name of the column of images.
    column: Option<(usize, String)>,
    /// For each `index`, the key of that row's images.
    by_index: HashMap<String, Value>,
}

impl Base64Cells {
    pub fn new(path: &Path, header: &Header, options: &DataOptions) -> Self {
        let mapped = options.map.iter().find(|entry| entry.field == "image");
        let column = header.column(mapped.map_or("image", |entry| &entry.column));
        let column = column.map(|column| (column, header.names[column].clone()));
        Self { path: path.to_owned(), delimiter: header.delimiter, column, by_index: HashMap::new() }
    }

    /// Replaces the row's images, or its reference to another row's, by a key.
    pub fn set_aside(&mut self, row: &mut Map<String, Value>, offset: u64, number: usize) {
        let index =
            row.get("index").and_then(Value::as_str).map(|index| index.trim_end_matches(".0").to_owned());
        let Some(cell) = self.column.as_ref().and_then(|(_, name)| row.get_mut(name)) else { return };
        let (first, count) = cell.as_array().map_or((&*cell, 1), |list| (&cell[0], list.len()));
        // pandas writes the index 7 as 7.0 in a column that has gaps.
        let Some(first) = first.as_str().map(|first| first.trim_end_matches(".0")) else { return };
        let start = first.get(..MAX_REFERENCE_LENGTH).and_then(|start| BASE64_STANDARD.decode(start).ok());
        if start.is_some_and(|start| image::guess_format(&start).is_ok()) {
            let key = json!([offset, number, count]);
            self.by_index.extend(index.map(|index| (index, key.clone())));
            *cell = json!({ EMBEDDED: key });
        } else if index.is_some() && first.len() <= MAX_REFERENCE_LENGTH && !first.contains(['.', '/']) {
            *cell = json!({ EMBEDDED: first });
        } else if first.len() > 4096 && !first.starts_with("data:") {
            // No path is this long. It fails as an image, without being quoted in the message.
            *cell = json!({ EMBEDDED: [offset, number, count] });
        }
    }

    pub fn sources(self: &Arc<Self>, key: &Value) -> Result<Vec<ImageSource>> {
        let key = match key.as_str() {
            Some(index) => {
                let missing = || format!("`image` refers to the index {index}, but no such row has an image");
                self.by_index.get(index).with_context(missing)?
            }
            None => key,
        };
        let (offset, number, count): (u64, usize, usize) = serde_json::from_value(key.clone())?;
        let source = |nth: usize| {
            let cells = Arc::clone(self);
            let place = format!("{}#{number}.{}", self.path.display(), nth + 1);
            ImageSource::embedded(place, move || cells.read(offset, nth))
        };
        Ok((0..count).map(source).collect())
    }

    fn read(&self, offset: u64, nth: usize) -> Result<Vec<u8>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        let cells = reader(file, self.delimiter).into_records().next().transpose()?.unwrap_or_default();
        let cell = self.column.as_ref().and_then(|(column, _)| cells.get(*column)).unwrap_or_default();
        let list = list_literal::parse(cell);
        let encoded = list.as_ref().and_then(|list| list.get(nth)?.as_str()).unwrap_or(cell);
        BASE64_STANDARD
            .decode(encoded.trim())
            .context("it is not valid base64; a spreadsheet may have cut it off")
    }
}
