//! Where an earlier run's proposed pairs wait, until the run that replaces it is sure to start.
//!
//! New pairs cannot be staged in a folder as cycles are: their paths to images would not hold after
//! the move. The folder is renamed at each stage, so that a kill leaves no doubt about which pairs are whose.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::generate::propose::BareImages;
use crate::output;

/// Some of the earlier files are here, and the rest still in the run's folder.
const MOVING: &str = "pairs.moving";
/// All of them are here, and any in the run's folder are new.
const WHOLE: &str = "pairs.old";
const DISCARDED: &str = "pairs.discarded";

fn move_pairs(from: &Path, to: &Path) -> Result<()> {
    let mut present = BareImages::FILES.iter().filter(|name| from.join(name).exists());
    present
        .try_for_each(|name| fs::rename(from.join(name), to.join(name)))
        .with_context(|| format!("cannot move the pairs in {}", from.display()))
}

pub fn put_aside(run: &Path) -> Result<()> {
    fs::create_dir(run.join(MOVING))?;
    move_pairs(run, &run.join(MOVING))?;
    Ok(fs::rename(run.join(MOVING), run.join(WHOLE))?)
}

pub fn is_in_use(run: &Path) -> bool {
    [MOVING, WHOLE].iter().any(|name| run.join(name).exists())
}

/// Undoes [`put_aside`], wherever either was cut off.
pub fn put_back(run: &Path) -> Result<()> {
    let (moving, whole) = (run.join(MOVING), run.join(WHOLE));
    if whole.exists() {
        BareImages::FILES.iter().try_for_each(|name| output::remove(&run.join(name)))?;
        fs::rename(whole, &moving)?;
    }
    move_pairs(&moving, run)?;
    output::remove(&moving)
}

pub fn clear(run: &Path) -> Result<()> {
    let (whole, discarded) = (run.join(WHOLE), run.join(DISCARDED));
    output::remove(&discarded)?;
    if whole.exists() {
        fs::rename(whole, &discarded)?;
    }
    output::remove(&discarded)
}
