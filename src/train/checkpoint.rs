//! Checkpoints, of which a run always has a whole one.
//!
//! One is written under another name, put on disk and then renamed, which is the moment that it
//! counts. New weights to use are part of it, and only then move up into the run's folder, so that
//! they and the record of the best step cannot come apart.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::log::Watch;
use super::validation::Best;
use crate::local::WEIGHT_FOLDERS;
use crate::output;
use crate::report::SampleGroup;

pub const FOLDER: &str = "checkpoints";
const PREFIX: &str = "step-";
const PARTIAL: &str = "partial";
const REPLACED: &str = "replaced";
/// MessagePack, from which floats come back exactly.
const STATE: &str = "run.msgpack";

/// Where a run stands, besides what its trainer holds.
#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The steps that were taken.
    pub step: usize,
    /// The steps that were taken when the current round of records began.
    pub round_start: usize,
    pub best: Best,
    pub watch: Watch,
    pub warnings: Vec<String>,
    pub samples: Vec<SampleGroup>,
    pub training_images: BTreeSet<String>,
}

/// The folder of the latest checkpoint in `run`.
pub fn latest(run: &Path) -> Result<Option<PathBuf>> {
    let step = |path: &Path| path.file_name()?.to_str()?.strip_prefix(PREFIX)?.parse::<usize>().ok();
    let saved = output::entries(&run.join(FOLDER))?.into_iter().filter_map(|path| Some((step(&path)?, path)));
    Ok(saved.max().map(|(_, path)| path))
}

pub fn read(checkpoint: &Path) -> Result<State> {
    let path = checkpoint.join(STATE);
    let read = || anyhow::Ok(rmp_serde::from_slice(&fs::read(&path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Saves `state` and whatever `write` puts into the folder that it is given.
pub fn save(run: &Path, state: &State, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let (folder, step) = (run.join(FOLDER), state.step);
    let (partial, whole) = (folder.join(PARTIAL), folder.join(format!("{PREFIX}{step}")));
    let attempt = || {
        output::remove(&partial)?;
        fs::create_dir_all(&partial)?;
        fs::write(partial.join(STATE), rmp_serde::to_vec_named(state)?)?;
        write(&partial)?;
        output::sync_tree(&partial)?;
        fs::rename(&partial, &whole)?;
        output::sync_folder(&folder)
    };
    attempt()
        // On a full disk, this gives the space back.
        .inspect_err(|_| drop(output::remove(&partial)))
        .with_context(|| {
            format!("cannot save step {step} in {}; --resume goes on from the save before", run.display())
        })?;
    settle(run, &whole)
}

/// Moves new weights from `checkpoint` up into `run`, and removes all that is older. It can be
/// repeated wherever it was cut off.
pub fn settle(run: &Path, checkpoint: &Path) -> Result<()> {
    let attempt = || {
        let folder = run.join(FOLDER);
        for name in WEIGHT_FOLDERS.into_iter().filter(|name| checkpoint.join(name).exists()) {
            // Whole folders, so that nobody can load the shards of two steps as one model.
            if run.join(name).exists() {
                output::remove(&folder.join(REPLACED))?;
                fs::rename(run.join(name), folder.join(REPLACED))?;
            }
            fs::rename(checkpoint.join(name), run.join(name))?;
        }
        output::sync_folder(run)?;
        let is_stale = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path != checkpoint && (name.starts_with(PREFIX) || name == PARTIAL || name == REPLACED)
        };
        output::entries(&folder)?.into_iter().filter(is_stale).try_for_each(|path| output::remove(&path))
    };
    attempt().with_context(|| format!("cannot write to {}", run.display()))
}

/// Makes the checkpoints of `run` count no more, in one move.
pub fn discard(run: &Path) -> Result<()> {
    let Some(latest) = latest(run)? else { return Ok(()) };
    settle(run, &latest)?;
    Ok(fs::rename(latest, run.join(FOLDER).join(PARTIAL))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save_weights(run: &Path, step: usize, then: Result<()>) -> Result<()> {
        save(run, &State { step, ..State::default() }, |folder| {
            fs::create_dir(folder.join("adapter"))?;
            fs::write(folder.join("adapter/weights"), step.to_string())?;
            then
        })
    }

    /// The latest checkpoint's step, the weights in use, and how many folders are kept.
    fn found(run: &Path) -> (usize, String, usize) {
        let step = read(&latest(run).unwrap().unwrap()).unwrap().step;
        let weights = fs::read_to_string(run.join("adapter/weights")).unwrap();
        (step, weights, output::entries(&run.join(FOLDER)).unwrap().len())
    }

    #[test]
    fn only_the_last_checkpoint_and_the_last_saved_weights_are_kept() {
        let run = tempfile::tempdir().unwrap();
        save_weights(run.path(), 8, Ok(())).unwrap();
        save_weights(run.path(), 9, Ok(())).unwrap();
        save(run.path(), &State { step: 10, ..State::default() }, |_| Ok(())).unwrap();
        assert_eq!(found(run.path()), (10, "9".into(), 1));
        save_weights(run.path(), 11, Err(anyhow::anyhow!("no space left"))).unwrap_err();
        assert_eq!(found(run.path()), (10, "9".into(), 1));
    }

    #[test]
    fn a_save_that_was_cut_off_between_its_renames_is_completed() {
        let folder = tempfile::tempdir().unwrap();
        let (run, checkpoint) = (folder.path(), folder.path().join("checkpoints/step-10"));
        save_weights(run, 10, Ok(())).unwrap();
        fs::rename(run.join("adapter"), checkpoint.join("adapter")).unwrap();
        for left in ["step-9", REPLACED] {
            fs::create_dir(run.join(FOLDER).join(left)).unwrap();
        }
        settle(run, &latest(run).unwrap().unwrap()).unwrap();
        assert_eq!(found(run), (10, "10".into(), 1));
    }
}
