//! Random access to the rows of a file, in flat memory.
//!
//! A table is an index of offsets into JSON lines. Files of other kinds are read once, front to
//! back, into a temporary file of such lines; their images stay where they are.

mod base64_cells;
pub mod csv;
mod json;
mod jsonl;
mod parquet;
mod spool;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::paths::extension;
use super::row::Row;
use super::text::NOT_UTF8;
use super::{DataOptions, Format, ImageSource};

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

/// The kinds of file by extension. Where a folder has the same data twice, the earlier kind wins.
pub const KINDS: [(&str, Format); 6] = [
    ("parquet", Format::Parquet),
    ("jsonl", Format::Jsonl),
    ("ndjson", Format::Jsonl),
    ("json", Format::Json),
    ("tsv", Format::Tsv),
    ("csv", Format::Csv),
];

pub fn kind(path: &Path) -> Option<Format> {
    let extension = extension(path);
    KINDS.iter().find(|(name, _)| *name == extension).map(|&(_, kind)| kind)
}

/// A text file, read past its byte order mark.
fn open_text(path: &Path) -> Result<BufReader<File>> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    let start = reader.fill_buf()?;
    // UTF-16 and binary files would otherwise fail once per row, or with a puzzling message.
    ensure!(!start.iter().take(64).any(|&byte| byte == 0), NOT_UTF8);
    if start.starts_with(jsonl::BYTE_ORDER_MARK) {
        reader.consume(jsonl::BYTE_ORDER_MARK.len());
    }
    Ok(reader)
}

struct Line {
    start: u64,
    length: u32,
    /// The row's number in the user's file.
    number: u32,
}

trait Storage: Read + Seek + Send {}

impl<T: Read + Seek + Send> Storage for T {}

pub struct Table {
    file: Mutex<Box<dyn Storage>>,
    lines: Vec<Line>,
    /// What is wrong with the rows that could not be read, by index.
    broken: HashMap<usize, String>,
    pub store: Option<ImageStore>,
}

impl Table {
    pub fn open(path: &Path, options: &DataOptions) -> Result<Self> {
        let named = options.format.filter(|format| KINDS.iter().any(|(_, kind)| kind == format));
        let fallback = (options.format == Some(Format::Vlmevalkit)).then_some(Format::Tsv);
        let table = match named.or(kind(path)).or(fallback) {
            Some(Format::Parquet) => parquet::open(path, options),
            Some(Format::Csv | Format::Tsv) => csv::open(path, options),
            Some(kind) => json::open(path, kind, options),
            None if ["xlsx", "xls", "ods", "numbers"].contains(&extension(path).as_str()) => {
                Err(anyhow!("it is a spreadsheet; save it as CSV (UTF-8)"))
            }
            None => Err(anyhow!("its extension names no layout; unpack it, or pass --format")),
        };
        table.with_context(|| format!("cannot read {}", path.display()))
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
    let read = || serde_json::from_reader(open_text(path)?).map_err(json::explain);
    read().with_context(|| format!("cannot read {}", path.display()))
}
