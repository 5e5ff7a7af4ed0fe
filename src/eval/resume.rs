//! Taking up a folder that may hold the replies of an earlier run.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, BufWriter};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::evaluation::remove_files;
use super::file::{PredictionFile, Store};
use super::settings::difference;
use super::{METRICS_FILE, PREDICTIONS_FILE, REPORT_FILE, Run, SETTINGS_FILE, Settings, score};
use crate::output;

/// Keeps other runs out of `dir` while the result lives, where the system can lock a folder.
pub(super) fn lock(dir: &Path) -> Result<Option<File>> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let folder = File::open(dir).ok();
    let taken = matches!(folder.as_ref().map(File::try_lock), Some(Err(TryLockError::WouldBlock)));
    ensure!(!taken, "another run is writing to {}; wait for it or choose another --out", dir.display());
    Ok(folder)
}

/// Makes `dir` this run's folder, keeping the replies in it only if this run would give the same.
/// Returns those, and the file to add further ones to.
pub(super) fn claim(dir: &Path, run: &Run, overwrite: bool) -> Result<(PredictionFile, BufWriter<File>)> {
    let path = dir.join(PREDICTIONS_FILE);
    let open = || {
        let log = open_log(&path).with_context(|| format!("cannot write {}", path.display()))?;
        anyhow::Ok((PredictionFile::index(Store::File(path.clone()))?, log))
    };
    if !overwrite && dir.join(SETTINGS_FILE).exists() {
        let mismatches = mismatches(&Settings::read(dir)?, run);
        let (saved, log) = open()?;
        if mismatches.is_empty() {
            remove_files(dir, &[METRICS_FILE, REPORT_FILE])?;
            return Ok((saved, log));
        }
        // A run that got no reply, as with a mistyped model name, leaves nothing to protect.
        if has_replies(&saved)? {
            bail!(
                "the replies in {} cannot be reused ({}); choose another --out or pass --overwrite",
                dir.display(),
                mismatches.join("; ")
            );
        }
    } else if !overwrite {
        score::refuse_results(dir)?;
    }
    remove_files(dir, &[METRICS_FILE, REPORT_FILE, PREDICTIONS_FILE])?;
    output::write_json(&dir.join(SETTINGS_FILE), &Settings::new(Some(run.clone())))?;
    open()
}

fn mismatches(saved: &Settings, run: &Run) -> Vec<String> {
    let Settings { run: Some(saved), scored_from: None, .. } = saved else {
        return vec!["they were copied there by `samesight score`".to_owned()];
    };
    let weights = || difference("weights or endpoint", &saved.model.fingerprint, &run.model.fingerprint);
    let model = difference("model", &saved.model.name, &run.model.name).or_else(weights);
    model.into_iter().chain(saved.differences(run)).collect()
}

fn has_replies(file: &PredictionFile) -> Result<bool> {
    let mut reader = file.reader()?;
    for position in 0..file.len() {
        if reader.read(position)?.replies().next().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Opens the predictions for adding to, without a last line that an interruption cut off.
fn open_log(path: &Path) -> Result<BufWriter<File>> {
    let file = fs::OpenOptions::new().read(true).append(true).create(true).open(path)?;
    let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        whole += line.len() as u64;
        line.clear();
    }
    File::options().write(true).open(path)?.set_len(whole)?;
    Ok(BufWriter::new(file))
}
