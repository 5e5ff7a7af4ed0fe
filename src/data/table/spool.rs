//! The temporary file that holds a table's rows.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::SpooledTempFile;

use super::jsonl::MAX_ROW_BYTES;
use super::{ImageStore, Line, Table};
use crate::data::DataOptions;

/// Smaller tables stay in memory.
const IN_MEMORY_BYTES: usize = 1 << 20;
const NO_ROOM: &str = "cannot write a temporary file; set TMPDIR to a folder with room";

pub struct Spool {
    out: BufWriter<SpooledTempFile>,
    lines: Vec<Line>,
    broken: HashMap<usize, String>,
    limit: Option<usize>,
    split_column: String,
}

impl Spool {
    pub fn new(options: &DataOptions) -> Self {
        let out = BufWriter::new(SpooledTempFile::new(IN_MEMORY_BYTES));
        let mapped = options.map.iter().find(|entry| entry.field == "split");
        let split_column = mapped.map_or("split", |entry| &entry.column).to_owned();
        Self { out, lines: Vec::new(), broken: HashMap::new(), limit: options.limit, split_column }
    }

    /// Whether the rows so far are all that `--limit` can need.
    pub fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.lines.len() >= limit)
    }

    /// Adds a row, or why it could not be read.
    pub fn push(&mut self, number: usize, row: Result<Value>) -> Result<()> {
        let mut bytes = Vec::new();
        match row {
            Ok(row) => {
                // The rows of the wanted split may come last.
                let mut names = row.as_object().into_iter().flat_map(|fields| fields.keys());
                self.limit =
                    self.limit.filter(|_| !names.any(|name| name.eq_ignore_ascii_case(&self.split_column)));
                serde_json::to_writer(&mut bytes, &row)?;
            }
            Err(error) => drop(self.broken.insert(self.lines.len(), format!("{error:#}"))),
        }
        ensure!((bytes.len() as u64) < MAX_ROW_BYTES, "row {number} is over the limit of 64 MiB");
        self.out.write_all(&bytes).context(NO_ROOM)?;
        let start = self.lines.last().map_or(0, |last| last.start + u64::from(last.length));
        self.lines.push(Line { start, length: bytes.len() as u32, number: number.try_into()? });
        Ok(())
    }

    pub fn finish(self, store: Option<ImageStore>) -> Result<Table> {
        let file = self.out.into_inner().map_err(|error| error.into_error()).context(NO_ROOM)?;
        Ok(Table { file: Mutex::new(Box::new(file)), lines: self.lines, broken: self.broken, store })
    }
}
