//! From a file of replies to a folder of results.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::evaluation::remove_files;
use super::file::{LineWriter, PredictionFile, Store};
use super::{
    Evaluation, METRICS_FILE, PREDICTIONS_FILE, REPORT_FILE, SETTINGS_FILE, Settings, grade, resume,
};
use crate::answer::judge::Judge;
use crate::respond::Responder;
use crate::{output, report};

const VERDICTS_FILE: &str = "verdicts.jsonl";
/// Records that are parsed in parallel, and put to the judge, at a time.
const CHUNK: usize = 1024;

/// Parses and scores the replies in `predictions` afresh, and writes the results to `out`.
/// `predictions` may also be an evaluation's folder, and `out` that same folder. A `judge` settles
/// open answers that the matcher tells apart.
pub fn score(
    predictions: &Path,
    out: &Path,
    overwrite: bool,
    judge: Option<&dyn Responder>,
) -> Result<Evaluation> {
    let path = if predictions.is_dir() { predictions.join(PREDICTIONS_FILE) } else { predictions.to_owned() };
    if !overwrite {
        refuse_results(out)?;
    }
    let file = PredictionFile::index(Store::File(path.clone()))?;
    ensure!(file.len() > 0, "{} holds no predictions", path.display());

    let source = path.canonicalize()?;
    let folder = source.parent().context("a file is in a folder")?;
    let has_settings = source.ends_with(PREDICTIONS_FILE) && folder.join(SETTINGS_FILE).exists();
    let mut settings = if has_settings { Settings::read(folder)? } else { Settings::new(None) };
    if !(has_settings && out.canonicalize().is_ok_and(|out| out == folder)) {
        settings.scored_from = Some(path.display().to_string());
    }
    let _lock = resume::lock(out)?;
    score_into(file, settings, out, judge)
}

/// Fails if `dir` holds a file that an evaluation would replace. Other files are left alone.
pub(super) fn refuse_results(dir: &Path) -> Result<()> {
    let names = [PREDICTIONS_FILE, METRICS_FILE, REPORT_FILE, SETTINGS_FILE];
    names.into_iter().try_for_each(|name| output::refuse_existing(&dir.join(name), false))
}

pub(super) fn score_into(
    source: PredictionFile,
    mut settings: Settings,
    dir: &Path,
    judge: Option<&dyn Responder>,
) -> Result<Evaluation> {
    settings.judge = judge.map(|judge| judge.identity().name);
    let mut judge = judge.map(|judge| Judge::open(judge, &dir.join(VERDICTS_FILE))).transpose()?;
    let path = dir.join(PREDICTIONS_FILE);
    output::write_atomically(&path, |out| {
        let (mut writer, mut reader) = (LineWriter::new(out, Some(dir))?, source.reader()?);
        for start in (0..source.len()).step_by(CHUNK) {
            let positions = start..source.len().min(start + CHUNK);
            let mut records = positions.map(|position| reader.read(position)).collect::<Result<Vec<_>>>()?;
            records.par_iter_mut().for_each(grade::grade);
            if let Some(judge) = &mut judge {
                grade::appeal(&mut records, judge)?;
            }
            records.into_iter().try_for_each(|record| writer.write(record))?;
        }
        // Only now that the replies are known to be sound: old metrics must not outlive old replies.
        remove_files(dir, &[METRICS_FILE, REPORT_FILE])
    })?;
    drop(source);
    output::write_json(&dir.join(SETTINGS_FILE), &settings)?;
    let evaluation = Evaluation::measure(dir.display().to_string(), settings, Store::File(path))?;
    output::write_json(&dir.join(METRICS_FILE), &evaluation.metrics)?;
    report::evaluation_page(&dir.join(REPORT_FILE), &evaluation)?;
    Ok(evaluation)
}
