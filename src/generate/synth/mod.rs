//! Generated images, each with a text view and pairs that are right by construction.

mod canvas;
mod chart;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use rayon::prelude::*;
use serde::Serialize;

use self::canvas::Canvas;
use super::pairs::claim::{Claim, RULES};
use crate::data::{ImageSource, Record, RecordWriter, TextView};
use crate::progress::Progress;
use crate::seed;

const MAX_COUNT: usize = 10_000_000;
/// Every kind has at least this many categories.
const MAX_PAIRS_PER_IMAGE: usize = 4;
/// Images drawn in parallel before their records are written.
const BATCH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bar,
    Line,
    Pie,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Difficulty {
    /// 3 to 5 items, far apart
    #[default]
    Easy,
    /// 5 to 7 items
    Medium,
    /// 6 to 9 items, closer together, with larger numbers
    Hard,
}

#[derive(Clone, Debug, clap::Args)]
pub struct SynthOptions {
    /// How many images to draw
    #[arg(long, value_name = "N", default_value_t = Self::default().count,
        value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_COUNT as u64))]
    pub count: usize,
    /// The same seed gives the same bytes
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// What to draw; repeat it for several kinds [default: all]
    #[arg(long = "kind", value_name = "K", value_delimiter = ',')]
    pub kinds: Vec<Kind>,
    /// How much each image shows
    #[arg(long, value_enum, default_value_t)]
    pub difficulty: Difficulty,
    /// Records per image, each in another category (1 to 4)
    #[arg(long, value_name = "N", default_value_t = Self::default().pairs_per_image)]
    pub pairs_per_image: usize,
}

impl Default for SynthOptions {
    fn default() -> Self {
        Self { count: 200, seed: 0, kinds: Vec::new(), difficulty: Difficulty::default(), pairs_per_image: 2 }
    }
}

/// What every kind makes: two views of one thing, and claims that either view settles.
struct Scene {
    picture: Canvas,
    text: String,
    claims: Vec<Claim>,
}

/// Writes `data.jsonl` and `images/` into `folder`, replacing earlier ones, and returns the path
/// of the first.
pub fn generate(options: &SynthOptions, folder: &Path) -> Result<PathBuf> {
    ensure!(
        (1..=MAX_PAIRS_PER_IMAGE).contains(&options.pairs_per_image),
        "--pairs-per-image is {}, but each pair needs a category of its own; choose 1 to {MAX_PAIRS_PER_IMAGE}",
        options.pairs_per_image
    );
    let (path, images) = (folder.join("data.jsonl"), folder.join("images"));
    fs::create_dir_all(&images).with_context(|| format!("cannot create {}", images.display()))?;
    // An interruption must not leave old labels beside new images.
    if path.exists() {
        fs::remove_file(&path).with_context(|| format!("cannot replace {}", path.display()))?;
    }

    let draw = |index: usize| {
        let image = images.join(format!("{index:05}.png"));
        let (picture, records) = compose(options, index, &image);
        fs::write(&image, picture.png()?).with_context(|| format!("cannot write {}", image.display()))?;
        Ok(records)
    };
    let mut writer = RecordWriter::create(&path)?;
    let mut progress = Progress::new("drawing", options.count);
    for start in (0..options.count).step_by(BATCH) {
        let batch = start..options.count.min(start + BATCH);
        let drawn: Vec<Vec<Record>> = batch.into_par_iter().map(draw).collect::<Result<_>>()?;
        drawn.iter().flatten().try_for_each(|record| writer.write(record))?;
        progress.advance(drawn.len());
    }
    writer.finish()?;
    Ok(path)
}

/// The picture at `index` and its records, which expect it at `image`.
fn compose(options: &SynthOptions, index: usize, image: &Path) -> (Canvas, Vec<Record>) {
    let is_wanted = |kind: &&Kind| options.kinds.is_empty() || options.kinds.contains(kind);
    let kinds: Vec<_> = Kind::value_variants().iter().filter(is_wanted).collect();
    let kind = *kinds[index % kinds.len()];
    let rng = &mut seed::rng(options.seed, "synth", &[index as u64]);
    let shape = match kind {
        Kind::Bar => chart::Shape::Bar,
        Kind::Line => chart::Shape::Line,
        Kind::Pie => chart::Shape::Pie,
    };
    let scene = chart::scene(shape, options.difficulty, options.pairs_per_image, rng);

    let record = |(number, claim): (usize, &Claim)| {
        let mut record = claim.pair(rng);
        record.id = format!("synth-{}-{index}-{number}", options.seed);
        record.images = vec![ImageSource::File(image.to_owned())];
        record.text = Some(TextView::Inline(scene.text.clone()));
        record.source.get_or_insert_default().text = Some(RULES.to_owned());
        record.extra.insert("kind".to_owned(), serde_json::json!(kind));
        record.extra.insert("difficulty".to_owned(), serde_json::json!(options.difficulty));
        record
    };
    let records = scene.claims.iter().enumerate().map(record).collect();
    (scene.picture, records)
}
