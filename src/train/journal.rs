//! Writing `log.jsonl`, and the same for TensorBoard.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder::LOG;
use super::log::LogLine;
use super::tensorboard::Events;

pub struct Journal {
    path: PathBuf,
    file: File,
    events: Events,
}

impl Journal {
    /// Keeps the lines of the first `steps`. Any later ones are of steps that will be taken again.
    pub fn open(run: &Path, steps: usize) -> Result<Self> {
        let path = run.join(LOG);
        let open = || {
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            let lines = BufReader::new(&file).split(b'\n').take(steps);
            let kept = lines.map(|line| anyhow::Ok(line?.len() as u64 + 1)).sum::<Result<u64>>()?;
            File::options().write(true).open(&path)?.set_len(kept.min(file.metadata()?.len()))?;
            anyhow::Ok(file)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { events: Events::open(run, &path)?, path, file })
    }

    pub fn add(&mut self, line: &LogLine) -> Result<()> {
        self.events.add(&serde_json::to_value(line)?)?;
        let line = serde_json::to_string(line)? + "\n";
        self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Puts the lines on disk.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
