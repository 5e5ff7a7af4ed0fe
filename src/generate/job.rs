//! A long job that turns records into records, saving as it goes and continuing where it stopped.
//!
//! Output is appended to the final file. A second file beside it, `NAME.progress`, says how much of
//! that is whole; it is removed at the end, so its presence marks the output as unfinished.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::{Dataset, Record, RecordWriter};
use crate::output;
use crate::progress::Progress;
use crate::respond::{Decoding, Prompt, Reply, Responder};

#[derive(Serialize, Deserialize)]
struct State<C> {
    settings: Value,
    /// Of the records done so far, so that changed data is noticed.
    data_digest: String,
    records_done: usize,
    output_bytes: u64,
    counts: C,
}

pub struct Job<'a> {
    pub label: &'a str,
    pub out: &'a Path,
    pub overwrite: bool,
    /// All that decides the output besides the data. A job continues only under equal settings.
    pub settings: Value,
    /// Records per saved batch.
    pub batch: usize,
}

fn state_file(out: &Path) -> PathBuf {
    out.with_added_extension("progress")
}

/// Whether a job wrote all of `out`.
pub fn is_finished(out: &Path) -> bool {
    out.exists() && !state_file(out).exists()
}

/// The error of a job that cannot go on from what its output holds.
#[derive(Debug)]
pub struct CannotContinue(String);

impl std::fmt::Display for CannotContinue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}; choose another --out or pass --overwrite", self.0)
    }
}

/// Fails if `out` is a finished file that the user did not ask to replace.
pub fn check_output(out: &Path, overwrite: bool) -> Result<()> {
    output::refuse_existing(out, overwrite || state_file(out).exists())
}

/// Records are read as they are needed, so writing over their file would lose them.
fn refuse_input(out: &Path, data: &Dataset) -> Result<()> {
    let Ok(target) = fs::canonicalize(out) else { return Ok(()) };
    let files = data.iter().map(|record| Ok(record?.origin.file)).collect::<Result<HashSet<_>>>()?;
    let is_input = files.iter().any(|file| fs::canonicalize(file).is_ok_and(|file| file == target));
    ensure!(!is_input, "{} is the input; choose another --out", out.display());
    Ok(())
}

impl Job<'_> {
    /// Writes what `work` makes of each batch, and returns the counts that it kept.
    pub fn run<C: Default + Serialize + DeserializeOwned>(
        &self,
        data: &Dataset,
        mut work: impl FnMut(Vec<Record>, &mut C) -> Result<Vec<Record>>,
    ) -> Result<C> {
        refuse_input(self.out, data)?;
        let (state_file, mut digest) = (state_file(self.out), blake3::Hasher::new());
        let mut state = if state_file.exists() && !self.overwrite {
            self.resume(data, &mut digest)?
        } else {
            let data_digest = digest.finalize().to_string();
            State {
                settings: self.settings.clone(),
                data_digest,
                records_done: 0,
                output_bytes: 0,
                counts: C::default(),
            }
        };
        output::write_json(&state_file, &state)?;
        let file = OpenOptions::new().append(true).create(true).open(self.out);
        file.and_then(|file| file.set_len(state.output_bytes))
            .with_context(|| format!("cannot write {}", self.out.display()))?;

        let mut writer = RecordWriter::append(self.out)?;
        let mut progress = Progress::new(self.label, data.len() - state.records_done);
        while state.records_done < data.len() {
            let batch = state.records_done..data.len().min(state.records_done + self.batch);
            let records = batch.clone().map(|index| data.get(index)).collect::<Result<Vec<_>>>()?;
            records.iter().try_for_each(|record| add_to_digest(&mut digest, record))?;
            let made = work(records, &mut state.counts)
                .context("stopped; the same command continues from here, without --overwrite")?;
            made.iter().try_for_each(|record| writer.write(record))?;
            (state.records_done, state.output_bytes) = (batch.end, writer.flush()?);
            state.data_digest = digest.finalize().to_string();
            output::write_json(&state_file, &state)?;
            progress.advance(batch.len());
        }
        writer.finish()?;
        fs::remove_file(state_file)?;
        Ok(state.counts)
    }

    fn resume<C: DeserializeOwned>(&self, data: &Dataset, digest: &mut blake3::Hasher) -> Result<State<C>> {
        let state: State<C> = output::read_json(&state_file(self.out))?;
        let refusal = |cause: &str| CannotContinue(format!("{} was begun {cause}", self.out.display()));
        ensure!(state.settings == self.settings, refusal("with another model or other options"));
        data.iter().take(state.records_done).try_for_each(|record| add_to_digest(digest, &record?))?;
        ensure!(digest.finalize().to_string() == state.data_digest, refusal("on other data"));
        let length = fs::metadata(self.out).map_or(0, |metadata| metadata.len());
        ensure!(length >= state.output_bytes, refusal("earlier and has since been cut short"));
        eprintln!("Continuing {} after {} records", self.out.display(), state.records_done);
        Ok(state)
    }
}

fn add_to_digest(digest: &mut blake3::Hasher, record: &Record) -> Result<()> {
    let questions: Vec<_> =
        record.questions.iter().map(|asked| (&asked.question, &asked.choices, &asked.answer)).collect();
    Ok(serde_json::to_writer(digest, &(&record.id, record.cluster()?, record.text_view()?, questions))?)
}

/// A reply to every prompt. One failed call fails them all, as a batch is saved whole or not at all.
pub fn replies(model: &dyn Responder, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Reply>> {
    let outcomes = model.respond(prompts, decoding)?.into_iter();
    outcomes
        .map(|outcome| outcome.map_err(|failure| anyhow!("a call to the model failed: {failure}")))
        .collect()
}
