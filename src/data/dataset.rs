//! A list of records that are read when they are needed.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{DataOptions, Record, discover};

/// Where records come from. An error names the file and row.
pub(super) trait Records: Send + Sync {
    fn len(&self) -> usize;
    fn get(&self, index: usize) -> Result<Record>;
}

impl Records for Vec<Record> {
    fn len(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Result<Record> {
        Ok(self[index].clone())
    }
}

/// Random access to records. Cheap to clone, `Send` and `Sync`.
#[derive(Clone)]
pub struct Dataset {
    records: Arc<dyn Records>,
    indices: Arc<[usize]>,
    pub(super) skip_bad: bool,
}

impl Dataset {
    /// Opens the data and makes sure that every row is a record with an id of its own.
    ///
    /// Where it has several splits and the user named none, takes the first of `preferred_splits`
    /// (prefixes, such as `val`) that exists, and says so. With no preference it takes them all.
    pub fn open(options: &DataOptions, preferred_splits: &[&str]) -> Result<Self> {
        let dataset = Self::open_unchecked(options, preferred_splits)?;
        dataset.without(&dataset.bad_rows(None, |_| Ok(())))
    }

    /// Like [`open`](Self::open), but a bad row fails only when it is read.
    pub fn open_unchecked(options: &DataOptions, preferred_splits: &[&str]) -> Result<Self> {
        ensure!(options.limit != Some(0), "--limit must be at least 1");
        let all = discover::open(options, preferred_splits)?;
        ensure!(!all.is_empty(), "{} holds no records", options.data.display());
        let indices = all.indices.iter().copied().take(options.limit.unwrap_or(usize::MAX)).collect();
        Ok(Self { indices, skip_bad: options.skip_bad, ..all })
    }

    pub fn from_records(records: Vec<Record>) -> Self {
        Self::new(records)
    }

    pub(super) fn new(records: impl Records + 'static) -> Self {
        Self { indices: (0..records.len()).collect(), records: Arc::new(records), skip_bad: false }
    }

    /// The parts one after another. Records of a part that names its split are marked with it.
    pub(super) fn chain(parts: Vec<(Option<String>, Self)>) -> Self {
        let ends = parts.iter().scan(0, |end, (_, part)| {
            *end += part.len();
            Some(*end)
        });
        Self::new(Chain { ends: ends.collect(), parts })
    }

    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Result<Record> {
        self.records.get(*self.indices.get(index).with_context(|| format!("there is no record {index}"))?)
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Record>> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The records at `indices`, in that order. Nothing is read or copied.
    pub fn select(&self, indices: &[usize]) -> Self {
        Self { indices: indices.iter().map(|&index| self.indices[index]).collect(), ..self.clone() }
    }
}

struct Chain {
    parts: Vec<(Option<String>, Dataset)>,
    ends: Vec<usize>,
}

impl Records for Chain {
    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn get(&self, index: usize) -> Result<Record> {
        let position = self.ends.partition_point(|&end| end <= index);
        let (split, part) = &self.parts[position];
        let mut record = part.get(index + part.len() - self.ends[position])?;
        if let Some(split) = split {
            // Each split may count its ids from 1.
            record.id = format!("{split}/{}", record.id);
            record.extra.insert("split".into(), split.as_str().into());
        }
        Ok(record)
    }
}
