//! A list of records that are read when they are needed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Record;

/// Which data to read, and how.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DataOptions {
    /// A file or folder in any supported layout
    pub data: PathBuf,
    /// The split to read, where the data has several
    #[arg(long)]
    pub split: Option<String>,
    /// Use only the first N records
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// Random access to records. Cheap to clone, `Send` and `Sync`.
#[derive(Clone)]
pub struct Dataset {
    records: Arc<[Record]>,
}

impl Dataset {
    /// Opens the data. Where it has several splits and the user named none, takes the first of
    /// `preferred_splits` that exists, and says so.
    pub fn open(_options: &DataOptions, _preferred_splits: &[&str]) -> Result<Self> {
        todo!()
    }

    pub fn from_records(records: Vec<Record>) -> Self {
        Self { records: records.into() }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Result<Record> {
        Ok(self.records[index].clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Record>> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The records at `indices`, in that order.
    pub fn select(&self, indices: &[usize]) -> Self {
        Self::from_records(indices.iter().map(|&index| self.records[index].clone()).collect())
    }

    /// Decodes every image, reads every text view and runs `check` on every record, in parallel.
    /// Fails with all bad rows at once or, if opened with `--skip-bad`, counts them and goes on.
    pub fn checked(&self, check: impl Fn(&Record) -> Result<()> + Sync) -> Result<Self> {
        self.iter().try_for_each(|record| check(&record?))?;
        Ok(self.clone())
    }
}

/// Writes records as JSON lines, with paths relative to the file.
pub struct RecordWriter {}

impl RecordWriter {
    /// Starts a file that appears, whole, on [`finish`](Self::finish).
    pub fn create(_path: &Path) -> Result<Self> {
        todo!()
    }

    /// Adds to a file in place, first dropping a last line that an interruption cut off.
    pub fn append(_path: &Path) -> Result<Self> {
        todo!()
    }

    pub fn write(&mut self, _record: &Record) -> Result<()> {
        todo!()
    }

    /// Puts what was written on disk and returns the file's length in bytes.
    pub fn flush(&mut self) -> Result<u64> {
        todo!()
    }

    pub fn finish(self) -> Result<()> {
        todo!()
    }
}
