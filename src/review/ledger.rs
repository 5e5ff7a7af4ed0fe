//! The records of one file, and what has been decided about each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::decision::{Counts, Decision, Status};
use super::journal::Entry;
use super::subject::{self, Subject};
use crate::data::{DataOptions, Dataset, Record, RecordWriter};

struct Row {
    key: String,
    category: Option<String>,
    /// The last one stands; the others come back with undo.
    decisions: Vec<Decision>,
}

pub struct Ledger {
    pub file: PathBuf,
    data: Dataset,
    rows: Vec<Row>,
    indices: HashMap<String, usize>,
    /// The record of each decision, the oldest first.
    history: Vec<(usize, Subject)>,
    /// Records with a decision that have since changed or left the file.
    pub stale: usize,
}

impl Ledger {
    /// The records, with nothing decided.
    pub fn open(options: &DataOptions) -> Result<Self> {
        let data = Dataset::open(options, &[])?;
        let (file, name) = (data.get(0)?.origin.file, options.data.display());
        let describe = |index| {
            let record = data.get(index)?;
            ensure!(
                record.origin.file == file,
                "{name} is not one file of records; name one, or write one with `samesight data convert`"
            );
            Ok((subject::fingerprint(&record), (!record.questions.is_empty(), record.category)))
        };
        let (fingerprints, contents): (Vec<_>, Vec<_>) =
            (0..data.len()).into_par_iter().map(describe).collect::<Result<_>>()?;
        ensure!(
            contents.iter().any(|(has_questions, _)| *has_questions),
            "{name} has no questions to review; make some with `samesight data pairs`"
        );
        let keys = subject::keys(fingerprints);
        let indices = keys.iter().cloned().zip(0..).collect();
        let row = |(key, (_, category))| Row { key, category, decisions: Vec::new() };
        let rows = keys.into_iter().zip(contents).map(row).collect();
        Ok(Self { file, data, rows, indices, history: Vec::new(), stale: 0 })
    }

    /// Takes on the earlier decisions whose record is still as it was seen.
    pub fn restore(&mut self, entries: Vec<Entry>) {
        let found: Vec<_> = entries.par_iter().map(|entry| self.find(&entry.subject).ok()).collect();
        let mut stale = HashSet::new();
        for (entry, index) in entries.into_iter().zip(found) {
            match index {
                Some(index) => self.push(index, entry),
                None => drop(stale.insert(entry.subject)),
            }
        }
        self.stale = stale.len();
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The index of the record that is `subject`.
    pub fn find(&self, subject: &Subject) -> Result<usize> {
        let changed = "this record or its image has changed since it was shown; reload the page";
        let index = self.index_of(&subject.record).context(changed)?;
        ensure!(self.subject(index, &self.original(index)?) == *subject, changed);
        Ok(index)
    }

    pub fn index_of(&self, key: &str) -> Option<usize> {
        self.indices.get(key).copied()
    }

    pub fn subject(&self, index: usize, original: &Record) -> Subject {
        Subject::new(&self.rows[index].key, original)
    }

    /// The record as the file has it.
    pub fn original(&self, index: usize) -> Result<Record> {
        let is_unchanged = |record: &Record| self.rows[index].key.starts_with(&subject::fingerprint(record));
        self.data.get(index).ok().filter(is_unchanged).with_context(|| {
            format!("{} was rewritten during the review; start `samesight review` again", self.file.display())
        })
    }

    /// The record with its edit, if it has one.
    pub fn current(&self, index: usize) -> Result<Record> {
        let record = self.original(index)?;
        match self.decision(index) {
            Some(Decision::Edit(wording)) => wording.apply(record),
            _ => Ok(record),
        }
    }

    pub fn decision(&self, index: usize) -> Option<&Decision> {
        self.rows[index].decisions.last()
    }

    pub fn status(&self, index: usize) -> Status {
        Status::after(self.decision(index))
    }

    /// Empty for a record without one.
    pub fn category(&self, index: usize) -> &str {
        let category = match self.decision(index) {
            Some(Decision::Edit(wording)) => &wording.category,
            _ => &self.rows[index].category,
        };
        category.as_deref().unwrap_or_default()
    }

    pub fn push(&mut self, index: usize, entry: Entry) {
        self.rows[index].decisions.push(entry.decision);
        self.history.push((index, entry.subject));
    }

    /// What the latest decision was about.
    pub fn latest(&self) -> Option<&Subject> {
        self.history.last().map(|(_, subject)| subject)
    }

    /// Takes the latest decision back, and returns its record's index.
    pub fn pop(&mut self) -> Option<usize> {
        let (index, _) = self.history.pop()?;
        self.rows[index].decisions.pop();
        Some(index)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        (0..self.len()).for_each(|index| counts.add(self.status(index)));
        counts
    }

    pub fn counts_by_category(&self) -> BTreeMap<&str, Counts> {
        let mut counts = BTreeMap::<_, Counts>::new();
        for index in 0..self.len() {
            counts.entry(self.category(index)).or_default().add(self.status(index));
        }
        counts
    }

    /// Writes the accepted and the edited records, marked as reviewed.
    pub fn export(&self, path: &Path) -> Result<()> {
        ensure!(self.counts().kept() > 0, "no record of {} has been accepted yet", self.file.display());
        let mut writer = RecordWriter::create(path)?;
        for index in 0..self.len() {
            let status = self.status(index);
            if matches!(status, Status::Accepted | Status::Edited) {
                writer.write(&marked(self.current(index)?, status))?;
            }
        }
        writer.finish()
    }
}

fn marked(mut record: Record, status: Status) -> Record {
    record.source.get_or_insert_default().reviewed = true;
    // Other data sets use `source` for where a row came from, which ours would replace.
    if let Some(foreign) = record.extra.shift_remove("source") {
        record.extra.insert("original_source".into(), foreign);
    }
    if status == Status::Edited {
        record.extra.insert("edited".into(), true.into());
    }
    record
}
