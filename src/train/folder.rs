//! A run's folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::log::LogLine;
use crate::local::{ADAPTER_FOLDER, LocalModel};
use crate::output;

pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";
pub const CYCLES: &str = "cycles";
const LOG: &str = "log.jsonl";
const CONFIG: &str = "config.toml";
const OWN_ENTRIES: [&str; 7] = [ADAPTER_FOLDER, BEFORE, AFTER, CYCLES, LOG, CONFIG, crate::eval::REPORT_FILE];

/// Fails unless a run may be written to `out` without losing results or its own `inputs`.
pub fn check(out: &Path, overwrite: bool, inputs: &[&Path]) -> Result<()> {
    output::refuse_existing(out, overwrite)?;
    for input in inputs.iter().filter_map(|input| fs::canonicalize(input).ok()) {
        let is_within = |entry: &Path| fs::canonicalize(entry).is_ok_and(|entry| input.starts_with(entry));
        let is_lost = OWN_ENTRIES.iter().any(|entry| is_within(&out.join(entry)))
            || fs::canonicalize(out.join(ADAPTER_FOLDER))
                .is_ok_and(|adapter| adapter.parent() == Some(&input));
        ensure!(
            !is_lost,
            "--overwrite would remove {}, which this run reads; choose another --out",
            input.display()
        );
    }
    Ok(())
}

pub struct RunFolder {
    pub path: PathBuf,
    log: File,
}

impl RunFolder {
    /// Removes what an earlier run wrote, and nothing else.
    pub fn create(path: &Path, config: &toml::Table) -> Result<Self> {
        let create = || {
            for entry in OWN_ENTRIES.map(|entry| path.join(entry)).iter().filter(|entry| entry.exists()) {
                if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) }?;
            }
            output::write_atomically(&path.join(CONFIG), |out| Ok(write!(out, "{config}")?))?;
            anyhow::Ok(Self { path: path.to_owned(), log: File::create(path.join(LOG))? })
        };
        create().with_context(|| format!("cannot write to {}", path.display()))
    }

    pub fn log(&mut self, line: &LogLine) -> Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.log
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.join(LOG).display()))
    }

    pub fn save_adapter(&self, policy: &LocalModel) -> Result<()> {
        let folder = self.path.join(ADAPTER_FOLDER);
        policy.provenance.iter().try_for_each(|provenance| provenance.save(&folder))?;
        policy.model.adapter().context("the model has no adapter")?.save(&folder)
    }
}
