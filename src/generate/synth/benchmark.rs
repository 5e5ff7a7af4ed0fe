//! The project's own benchmark: every subject at every difficulty, from a fixed seed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::{Difficulty, Phrasing, Plan, SynthOptions};
use crate::seed;

/// Any change to an image, a text view or a question makes a new version. A test pins this one.
pub const VERSION: u64 = 1;
/// Whole rounds of the 11 subjects at 3 difficulties.
pub const TEST_IMAGES: usize = 10 * 33;
pub const TRAINING_IMAGES: usize = 50 * 33;
pub const PAIRS_PER_IMAGE: usize = 3;

/// Writes both splits as [`generate`](super::generate) does.
pub fn generate(folder: &Path) -> Result<PathBuf> {
    super::write(TEST_IMAGES + TRAINING_IMAGES, plan, folder)
}

/// The test split comes first. Subjects and difficulties take turns, so a split's start is a fair sample.
pub(super) fn plan(index: usize) -> Plan {
    let (split, phrasing, place) = match index.checked_sub(TEST_IMAGES) {
        None => ("test", Phrasing::HeldOut, index),
        Some(place) => ("train", Phrasing::Usual, place),
    };
    let (subjects, difficulties) = (SynthOptions::default().subjects(), Difficulty::value_variants());
    Plan {
        name: format!("bench-v{VERSION}-{split}-{place}"),
        subject: subjects[place % subjects.len()],
        difficulty: difficulties[place % difficulties.len()],
        pairs: PAIRS_PER_IMAGE,
        phrasing,
        split: Some(split),
        // Under a purpose of its own, so that no `--seed` draws these images.
        rng: seed::rng(VERSION, &format!("benchmark {split}"), &[place as u64]),
    }
}
