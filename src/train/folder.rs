//! A run's folder: who may write to it, and what becomes of a run that is already there.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::inputs::{ensure_apart, files_of, holds_weights, in_the_way};
use super::manifest::Manifest;
use super::{checkpoint, shelf};
use crate::data::Dataset;
use crate::eval::REPORT_FILE;
use crate::generate::propose::BareImages;
use crate::local::{ADAPTER_FOLDER, MODEL_FOLDER};
use crate::output;

pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";
pub const CYCLES: &str = "cycles";
pub const LOG: &str = "log.jsonl";
pub const CONFIG: &str = "config.toml";
const LOCK: &str = ".lock";
/// Where a new run makes its first cycles, while the one that it will replace is still whole.
const STAGE: &str = "cycles.new";
/// Names that users give folders of their own too.
const COMMON_NAMES: [&str; 3] = [BEFORE, AFTER, CYCLES];
const RESULTS: [&str; 4] = [ADAPTER_FOLDER, REPORT_FILE, LOG, CONFIG];

/// What to do where `--out` already holds a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
    /// Go on from its checkpoint, or start afresh where it has none.
    Resume,
}

impl From<bool> for Existing {
    fn from(overwrite: bool) -> Self {
        if overwrite { Self::Replace } else { Self::Refuse }
    }
}

/// Nothing is written to it before [`Self::claim`], and from then on only by this process.
pub struct RunFolder {
    pub path: PathBuf,
    pub existing: Existing,
    lock: Option<File>,
}

impl RunFolder {
    /// Fails unless a run may be written to `path` without losing results.
    pub fn check(path: &Path, existing: Existing) -> Result<Self> {
        if path.join(LOCK).exists() {
            lock(path)?;
        }
        let folder = Self { path: path.to_owned(), existing, lock: None };
        folder.check_results().map(|()| folder)
    }

    pub fn claim(&mut self) -> Result<()> {
        if self.lock.is_none() {
            self.lock = Some(lock(&self.path)?);
            shelf::put_back(&self.path)?;
            // Another run may have come and gone since the first check.
            self.check_results()?;
        }
        Ok(())
    }

    /// What earlier runs wrote here. The commoner names are ours only where a run has left its mark.
    fn own_entries(&self) -> Result<Vec<PathBuf>> {
        let (manifest, has) = (Manifest::read(&self.path)?, |name| self.path.join(name).exists());
        // Version 0.1 wrote no manifest.
        let holds_run = manifest.is_some() || (has(CONFIG) && has(LOG));
        let checkpoints = manifest.is_some().then_some(checkpoint::FOLDER);
        let model = manifest.is_some_and(|manifest| manifest.is_full()).then_some(MODEL_FOLDER);
        let common = COMMON_NAMES.into_iter().filter(|_| holds_run);
        let names = checkpoints.into_iter().chain(model).chain(common).chain(RESULTS);
        Ok(names.filter(|name| has(name)).map(|name| self.path.join(name)).collect())
    }

    fn check_results(&self) -> Result<()> {
        let (out, name) = (&self.path, self.path.display());
        match self.existing {
            Existing::Replace => {}
            Existing::Refuse => {
                let is_preparation = |entry: &PathBuf| {
                    [LOCK, STAGE].iter().chain(&BareImages::FILES).any(|name| entry.ends_with(name))
                };
                ensure!(
                    output::entries(out)?.iter().all(is_preparation),
                    "{name} already exists; choose another --out, or pass --resume or --overwrite"
                );
            }
            Existing::Resume => {
                let (own, is_ours) = (self.own_entries()?, Manifest::read(out)?.is_some());
                ensure!(
                    (is_ours && checkpoint::latest(out)?.is_some())
                        || !own.iter().any(|entry| !is_ours || holds_weights(entry)),
                    "{name} holds results, but no checkpoint to resume from; train on with --model {name} and \
                     another --out, or pass --overwrite instead"
                );
            }
        }
        Ok(())
    }

    /// Fails where the run would remove one of the files or folders that it reads.
    pub fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let removed = self.own_entries()?.into_iter().chain([self.path.join(STAGE)]);
        ensure_apart(removed, inputs)
    }

    /// As [`Self::spare`], for the rows, images and text views of `data`.
    pub fn spare_records(&self, data: &Dataset) -> Result<()> {
        self.spare(files_of(data))
    }

    /// Fails where something that no run wrote has a name that this run needs.
    pub fn check_room(&self, manifest: &Manifest) -> Result<()> {
        let (own, model) = (self.own_entries()?, manifest.is_full().then_some(MODEL_FOLDER));
        for name in [checkpoint::FOLDER].into_iter().chain(COMMON_NAMES).chain(model) {
            let entry = self.path.join(name);
            ensure!(!entry.exists() || own.contains(&entry), in_the_way(&entry));
        }
        Ok(())
    }

    /// Whether the run that `manifest` describes goes on from what is here. Fails where it was to
    /// be resumed, and the checkpoint is another run's.
    pub fn continues(&self, manifest: &Manifest) -> Result<bool> {
        if self.existing != Existing::Resume {
            return Ok(false);
        }
        let Some(saved) = Manifest::read(&self.path)? else { return Ok(false) };
        if checkpoint::latest(&self.path)?.is_none() {
            return Ok(saved.starts_like(manifest));
        }
        let differences = saved.differences(manifest);
        ensure!(
            differences.is_empty(),
            "cannot resume {}: {}; undo that, choose another --out, or pass --overwrite instead",
            self.path.display(),
            differences.join("; ")
        );
        Ok(true)
    }

    /// The folder for a new run's first cycles, with any that the same command had begun.
    pub fn stage(&self, manifest: &Manifest) -> Result<PathBuf> {
        self.check_room(manifest)?;
        let stage = self.path.join(STAGE);
        if !Manifest::read(&stage)?.is_some_and(|staged| staged.starts_like(manifest)) {
            output::remove(&stage)?;
            manifest.save(&stage)?;
        }
        Ok(stage)
    }

    /// Removes what an earlier run wrote, and nothing else, and puts the staged cycles in place.
    pub fn replace(&self) -> Result<()> {
        let (path, stage) = (&self.path, self.path.join(STAGE));
        let attempt = || {
            checkpoint::discard(path)?;
            shelf::clear(path)?;
            self.own_entries()?.iter().try_for_each(|entry| output::remove(entry))?;
            fs::rename(stage.join(Manifest::FILE), path.join(Manifest::FILE))?;
            if output::entries(&stage)?.is_empty() {
                fs::remove_dir(&stage)
            } else {
                fs::rename(&stage, path.join(CYCLES))
            }?;
            anyhow::Ok(())
        };
        attempt().with_context(|| format!("cannot write to {}", path.display()))
    }

    pub fn describe(&self, manifest: &Manifest, config: &str) -> Result<()> {
        manifest.save(&self.path)?;
        output::write_atomically(&self.path.join(CONFIG), |out| Ok(out.write_all(config.as_bytes())?))
    }

    /// Removes what speaks of the run's end, as it is going on.
    pub fn reopen(&self) -> Result<()> {
        [AFTER, REPORT_FILE].iter().try_for_each(|name| output::remove(&self.path.join(name)))
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        // Where this fails, the next claim tries again.
        drop(self.lock.as_ref().map(|_| shelf::put_back(&self.path)));
    }
}

/// The system holds the lock for as long as the file is open, so a killed run leaves none.
fn lock(out: &Path) -> Result<File> {
    let open = || {
        fs::create_dir_all(out)?;
        File::options().append(true).create(true).open(out.join(LOCK))
    };
    let file = open().with_context(|| format!("cannot write to {}", out.display()))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            bail!("another run is writing to {}; stop it or choose another --out", out.display())
        }
        // Some cluster file systems are mounted without locks.
        Err(TryLockError::Error(error)) => {
            eprintln!("warning: cannot lock {} ({error}), so nothing keeps a second run out", out.display());
        }
    }
    Ok(file)
}
