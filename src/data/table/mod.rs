//! Random access to the rows of a file, in flat memory.
//!
//! A table is an index of offsets into JSON lines. Files of other kinds are read once, front to
//! back, into a temporary file of such lines; their images stay where they are.

pub mod csv;
mod jsonl;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::row::Row;
use super::{DataOptions, ImageSource};

/// The one key of an object that stands in a row for images that were left in the file.
pub const EMBEDDED: &str = "$embedded";

/// Finds the images that the value under [`EMBEDDED`] stands for.
pub type ImageStore = Arc<dyn Fn(&Value) -> Result<Vec<ImageSource>> + Send + Sync>;

/// Whether there are images anywhere in `value`.
pub fn holds_embedded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_embedded),
        Value::Object(fields) => fields.contains_key(EMBEDDED) || fields.values().any(holds_embedded),
        _ => false,
    }
}

struct Line {
    start: u64,
    length: u32,
    /// The row's number in the user's file.
    number: u32,
}

pub struct Table {
    file: Mutex<File>,
    lines: Vec<Line>,
    /// What is wrong with the rows that could not be read, by index.
    broken: HashMap<usize, String>,
    pub store: Option<ImageStore>,
}

impl Table {
    pub fn open(path: &Path, _options: &DataOptions) -> Result<Self> {
        jsonl::open(path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// The row's number in its file, counted from 1.
    pub fn number(&self, index: usize) -> usize {
        self.lines[index].number as usize
    }

    pub fn row(&self, index: usize) -> Result<Row> {
        if let Some(problem) = self.broken.get(&index) {
            bail!("{problem}");
        }
        let line = &self.lines[index];
        let mut bytes = vec![0; line.length as usize];
        {
            let mut file = self.file.lock().expect("no holder panics");
            file.seek(SeekFrom::Start(line.start))?;
            file.read_exact(&mut bytes).context("the file has changed since it was opened")?;
        }
        jsonl::parse(&bytes)
    }
}

/// A whole JSON file, which may start with a byte order mark.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || {
        let bytes = std::fs::read(path)?;
        anyhow::Ok(serde_json::from_slice(bytes.strip_prefix(jsonl::BYTE_ORDER_MARK).unwrap_or(&bytes))?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
