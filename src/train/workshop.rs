//! Making the cycles of a run that was given plain records.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TrainOptions;
use crate::data::{DataOptions, Dataset, Record};
use crate::generate::cycles::Maker;
use crate::generate::describe::{DescribeOptions, describe};
use crate::generate::job::{self, CannotContinue};
use crate::local::{LocalModel, Spread};
use crate::respond::Responder;
use crate::seed;

pub struct Workshop<'a> {
    pub options: &'a TrainOptions,
    pub writer: Option<Box<dyn Responder + Sync>>,
    /// Where its files are kept.
    pub folder: PathBuf,
}

impl Workshop<'_> {
    fn maker<'a>(&'a self, model: &'a (dyn Responder + Sync), round: usize) -> Maker<'a> {
        let (options, writer) = (self.options, self.writer.as_deref());
        let seed = seed::derive(options.seed, "cycles", &[round as u64]);
        Maker { model, writer, options: &options.cycles, style: &options.style, seed }
    }

    /// Fails for a record that no cycle can be made from.
    pub fn check(&self, record: &Record, policy: &LocalModel) -> Result<()> {
        self.maker(policy, 0).check(record)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.jsonl"))
    }

    /// `data` with a text view for every image, written by the writer or else by the policy.
    pub fn described(&self, data: Dataset, policy: &LocalModel, name: &str) -> Result<Dataset> {
        let options = DescribeOptions::default();
        if !data.iter().any(|record| record.is_ok_and(|record| options.applies_to(&record))) {
            return Ok(data);
        }
        let (path, policy) = (self.file(&format!("{name}-described")), Spread::policy(policy));
        let author = self.writer.as_deref().unwrap_or(&policy);
        finish(&path, |overwrite| describe(&data, author, &options, &path, overwrite))?;
        Dataset::open(&DataOptions::new(path), &[])
    }

    /// `None` where no question passed the filters.
    pub fn cycles(
        &self,
        data: &Dataset,
        policy: &LocalModel,
        name: &str,
        round: usize,
    ) -> Result<Option<Dataset>> {
        let (path, policy) = (self.file(name), Spread::policy(policy));
        finish(&path, |overwrite| self.maker(&policy, round).make(data, &path, overwrite))?;
        (path.metadata()?.len() > 0).then(|| Dataset::open(&DataOptions::new(path), &[])).transpose()
    }
}

/// Has `job` write what is missing of `path`.
fn finish<T: Display>(path: &Path, job: impl Fn(bool) -> Result<T>) -> Result<()> {
    if !job::is_finished(path) {
        // A job also tells apart what a resumed run does not, such as two paths to one model.
        let counts =
            job(false).or_else(|error| if error.is::<CannotContinue>() { job(true) } else { Err(error) })?;
        eprintln!("{counts}");
    }
    Ok(())
}
