//! Generated images, each with a text view and pairs that are right by construction.

mod area;
pub mod benchmark;
mod canvas;
mod chart;
mod claims;
mod colour;
mod icons;
mod options;
mod scene;
mod shop;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde_json::{Map, json};

use self::canvas::Canvas;
use self::options::Subject;
pub use self::options::{Difficulty, Kind, SynthOptions};
pub use self::scene::Category;
use super::pairs::claim::{Claim, Phrasing, RULES};
use crate::data::{ImageSource, Record, RecordWriter, TextView};
use crate::progress::Progress;
use crate::seed;

/// Images drawn in parallel before their records are written.
const BATCH: usize = 128;

/// What every kind makes: two views of one thing, and claims that either view settles.
struct Scene {
    picture: Canvas,
    text: String,
    claims: Vec<Claim>,
}

/// All that decides one image and its records.
struct Plan {
    /// What its records' ids start with.
    name: String,
    subject: Subject,
    difficulty: Difficulty,
    pairs: usize,
    phrasing: Phrasing,
    /// The benchmark's split that it is in.
    split: Option<&'static str>,
    rng: ChaCha8Rng,
}

/// Writes `data.jsonl` and `images/` into `folder`, replacing earlier ones, and returns the path
/// of the first.
pub fn generate(options: &SynthOptions, folder: &Path) -> Result<PathBuf> {
    options.check()?;
    write(options.count, |index| plan(options, index), folder)
}

fn plan(options: &SynthOptions, index: usize) -> Plan {
    let subjects = options.subjects();
    Plan {
        name: format!("synth-{}-{index}", options.seed),
        subject: subjects[index % subjects.len()],
        difficulty: options.difficulty,
        pairs: options.pairs_per_image,
        phrasing: Phrasing::Usual,
        split: None,
        rng: seed::rng(options.seed, "synth", &[index as u64]),
    }
}

fn write(count: usize, plan: impl Fn(usize) -> Plan + Sync, folder: &Path) -> Result<PathBuf> {
    let (path, images) = (folder.join("data.jsonl"), folder.join("images"));
    fs::create_dir_all(&images).with_context(|| format!("cannot create {}", images.display()))?;
    // An interruption must not leave old labels beside new images.
    if path.exists() {
        fs::remove_file(&path).with_context(|| format!("cannot replace {}", path.display()))?;
    }

    let draw = |index: usize| {
        let image = images.join(format!("{index:05}.png"));
        let (picture, mut records) = plan(index).compose();
        fs::write(&image, picture.png()?).with_context(|| format!("cannot write {}", image.display()))?;
        records.iter_mut().for_each(|record| record.images = vec![ImageSource::File(image.clone())]);
        Ok(records)
    };
    let mut writer = RecordWriter::create(&path)?;
    let mut progress = Progress::new("drawing", count);
    for start in (0..count).step_by(BATCH) {
        let batch = start..count.min(start + BATCH);
        let drawn: Vec<Vec<Record>> = batch.into_par_iter().map(draw).collect::<Result<_>>()?;
        drawn.iter().flatten().try_for_each(|record| writer.write(record))?;
        progress.advance(drawn.len());
    }
    writer.finish()?;
    Ok(path)
}

impl Plan {
    /// The picture, and its records, which do not yet say where it is.
    fn compose(self) -> (Canvas, Vec<Record>) {
        let Self { name, subject, difficulty, pairs, phrasing, split, mut rng } = self;
        let rng = &mut rng;
        let setting = subject.category.map(|category| category.setting(rng));
        let scene = match subject.kind {
            Kind::Bar => chart::scene(chart::Shape::Bar, difficulty, pairs, rng),
            Kind::Line => chart::scene(chart::Shape::Line, difficulty, pairs, rng),
            Kind::Pie => chart::scene(chart::Shape::Pie, difficulty, pairs, rng),
            Kind::Table => chart::table::scene(difficulty, pairs, rng),
            Kind::Shop => shop::scene(difficulty, pairs, rng),
            Kind::Scene => scene::scene(setting.expect("a scene has a category"), difficulty, pairs, rng),
        };
        let fields = [
            ("kind", json!(subject.kind)),
            ("scene", json!(setting)),
            ("difficulty", json!(difficulty)),
            ("split", json!(split)),
        ];
        let filled = fields.into_iter().filter(|(_, value)| !value.is_null());
        let extra: Map<_, _> = filled.map(|(field, value)| (field.to_owned(), value)).collect();

        let record = |(number, claim): (usize, &Claim)| {
            let mut record = claim.pair_in(phrasing, rng);
            record.id = format!("{name}-{number}");
            record.text = Some(TextView::Inline(scene.text.clone()));
            record.source.get_or_insert_default().text = Some(RULES.to_owned());
            record.extra.clone_from(&extra);
            record
        };
        let records = scene.claims.iter().enumerate().map(record).collect();
        (scene.picture, records)
    }
}
