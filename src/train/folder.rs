//! A run's folder: who may write to it, and what becomes of a run that is already there.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::checkpoint;
use super::manifest::Manifest;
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
const RESULTS: [&str; 7] = [ADAPTER_FOLDER, BEFORE, AFTER, CYCLES, LOG, CONFIG, REPORT_FILE];

/// What to do where `--out` already holds a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
    /// Go on from its checkpoint, or start afresh where it has none.
    Resume,
}

/// What earlier runs wrote to `out`. The commoner names are ours only where `run.json` says so.
fn own_entries(out: &Path) -> Result<Vec<PathBuf>> {
    let manifest = Manifest::read(out)?;
    let checkpoints = manifest.is_some().then_some(checkpoint::FOLDER);
    let model = manifest.is_some_and(|manifest| manifest.is_full()).then_some(MODEL_FOLDER);
    let names = checkpoints.into_iter().chain(model).chain(RESULTS);
    Ok(names.map(|name| out.join(name)).filter(|entry| entry.exists()).collect())
}

/// Fails unless a run may be written to `out` without losing results or its own `inputs`.
pub fn check(out: &Path, existing: Existing, inputs: &[&Path]) -> Result<()> {
    if out.join(LOCK).exists() {
        lock(out)?;
    }
    check_results(out, existing)?;
    let own: Vec<_> = own_entries(out)?.iter().filter_map(|entry| fs::canonicalize(entry).ok()).collect();
    for input in inputs.iter().filter_map(|input| fs::canonicalize(input).ok()) {
        let is_lost = |entry: &PathBuf| {
            let holds_weights = entry.ends_with(ADAPTER_FOLDER) || entry.ends_with(MODEL_FOLDER);
            input.starts_with(entry) || (holds_weights && entry.parent() == Some(&input))
        };
        ensure!(
            !own.iter().any(is_lost),
            "this run would remove {}, which it reads; choose another --out or, to resume, name what the run was \
             started with",
            input.display()
        );
    }
    Ok(())
}

fn check_results(out: &Path, existing: Existing) -> Result<()> {
    let name = out.display();
    match existing {
        Existing::Replace => {}
        Existing::Refuse => ensure!(
            output::entries(out)?.iter().all(|entry| [LOCK, STAGE]
                .iter()
                .chain(&BareImages::FILES)
                .any(|name| entry.ends_with(name))),
            "{name} already exists; choose another --out, or pass --resume or --overwrite"
        ),
        Existing::Resume => {
            let (own, is_ours) = (own_entries(out)?, Manifest::read(out)?.is_some());
            let is_result = |entry: &PathBuf| {
                !is_ours || entry.ends_with(ADAPTER_FOLDER) || entry.ends_with(MODEL_FOLDER)
            };
            ensure!(
                (is_ours && checkpoint::latest(out)?.is_some()) || !own.iter().any(is_result),
                "{name} holds results, but no checkpoint to resume from; train on with --model {name} and another \
                 --out, or pass --overwrite instead"
            );
        }
    }
    Ok(())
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

/// A folder that only this process writes to.
pub struct RunFolder {
    pub path: PathBuf,
    _lock: File,
}

impl RunFolder {
    pub fn claim(path: &Path, existing: Existing) -> Result<Self> {
        let folder = Self { path: path.to_owned(), _lock: lock(path)? };
        // Another run may have come and gone since the first check.
        check_results(path, existing).map(|()| folder)
    }

    /// Whether the folder holds the start of the run that `manifest` describes. Fails where it has
    /// a checkpoint of another.
    pub fn holds(&self, manifest: &Manifest) -> Result<bool> {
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
        let own = own_entries(&self.path)?;
        for name in [checkpoint::FOLDER].into_iter().chain(manifest.is_full().then_some(MODEL_FOLDER)) {
            let entry = self.path.join(name);
            ensure!(
                !entry.exists() || own.contains(&entry),
                "{} is in the way, and no run wrote it; move it or choose another --out",
                entry.display()
            );
        }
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
            own_entries(path)?.iter().try_for_each(|entry| output::remove(entry))?;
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
