//! Pairs of equivalent questions, derived by rules from boxes and tables.
//!
//! `photo` finds what the boxes make sure, and `twins` picks a balanced part of that. `table` reads
//! columns of numbers as a `series`. Both end in a `claim`, which words the two questions.

pub(super) mod claim;
pub(super) mod nouns;
#[cfg(test)]
pub(super) mod oracle;
pub(super) mod photo;
pub(super) mod refute;
pub(super) mod series;
mod summary;
pub(super) mod table;
#[cfg(test)]
mod tests;
mod twins;
pub(super) mod wording;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use rayon::prelude::*;

use self::photo::Photo;
pub use self::summary::Summary;
use self::table::Table;
use crate::data::{Dataset, Record, RecordWriter};
use crate::progress::Progress;
use crate::seed;

/// Records in memory at once. Answers about photos are balanced within each such window.
const WINDOW: usize = 4096;
const PER_IMAGE: usize = 8;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PairOptions {
    /// The same seed gives the same pairs
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// The most pairs about one image or table [default: 8, or 6 with --model]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    pub per_image: Option<usize>,
}

/// What the rules can use of a record. A table comes first, as both views answer its pairs.
enum Material {
    Table(Table),
    Boxes(Photo),
}

impl Material {
    fn of(record: &Record) -> Result<Option<Self>> {
        Ok(match Table::of(record)? {
            Some(table) if record.objects.is_empty() || !table.series().is_empty() => {
                Some(Self::Table(table))
            }
            _ => Photo::of(record)?.map(Self::Boxes),
        })
    }
}

/// Fails where [`generate`] would fail on this record.
pub fn check(record: &Record) -> Result<()> {
    Material::of(record).map(drop)
}

/// Writes the pairs that the boxes and tables of `dataset` make sure to the JSONL file `path`.
pub fn generate(dataset: &Dataset, options: &PairOptions, path: &Path) -> Result<Summary> {
    let mut writer = RecordWriter::create(path)?;
    let summary = derive(dataset, options, |pair| writer.write(pair))?;
    writer.finish()?;
    Ok(summary)
}

fn derive(
    dataset: &Dataset,
    options: &PairOptions,
    mut write: impl FnMut(&Record) -> Result<()>,
) -> Result<Summary> {
    let read = |index| {
        let record = dataset.get(index)?;
        let material = Material::of(&record).with_context(|| record.origin.to_string())?;
        Ok(material.map(|material| (record, material)))
    };
    let mut summary = Summary::default();
    // Data sets often have several questions about one image, each in a record of its own.
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let mut progress = Progress::new("deriving pairs", dataset.len());
    for start in (0..dataset.len()).step_by(WINDOW) {
        let indices = start..dataset.len().min(start + WINDOW);
        let sources: Vec<_> = indices.clone().into_par_iter().map(read).collect::<Result<_>>()?;
        let is_new = |(record, material): &(Record, Material)| {
            let table = if let Material::Table(table) = material { Some(table) } else { None };
            seen.insert(hasher.hash_one((&record.images, table)))
        };
        let sources: Vec<_> = sources.into_iter().flatten().filter(is_new).collect();
        for ((record, material), pairs) in sources.iter().zip(pairs_of(&sources, options, start as u64)) {
            summary.sources += 1;
            summary.used += usize::from(!pairs.is_empty());
            for mut pair in pairs {
                pair.id = format!("{}-{}", record.id, summary.pairs());
                pair.images.clone_from(&record.images);
                // Without it, pairs from all splits would put the test images into training.
                pair.copy_field(record, "split");
                match material {
                    // A text view need not say what the boxes do.
                    Material::Boxes(_) => pair.copy_boxes(record),
                    Material::Table(_) => {
                        pair.text.clone_from(&record.text);
                        pair.source.get_or_insert_default().text =
                            record.source.clone().and_then(|source| source.text);
                    }
                }
                summary.add(&pair);
                write(&pair)?;
            }
        }
        progress.advance(indices.len());
    }
    ensure!(
        summary.sources > 0,
        "the data has neither boxes nor tables to derive pairs from; pass --model to have them written, or give \
         each record `objects` (a `label` and a `bbox` each), a `table`, or a text view with rows such as `a | b`"
    );
    ensure!(
        summary.pairs() > 0,
        "none of the {} images or tables gives a sure pair. A table needs a column of names and one of numbers. \
         Boxes must be in pixels and not tiny, and most questions need two photos that answer them differently",
        summary.sources
    );
    Ok(summary)
}

/// The pairs about each of `sources`.
fn pairs_of(sources: &[(Record, Material)], options: &PairOptions, window: u64) -> Vec<Vec<Record>> {
    let photos: Vec<&Photo> = sources
        .iter()
        .filter_map(|(_, material)| if let Material::Boxes(photo) = material { Some(photo) } else { None })
        .collect();
    let per_image = options.per_image.unwrap_or(PER_IMAGE);
    let seed = seed::derive(options.seed, "photo pairs", &[window]);
    let mut about_photos = twins::pairs(&photos, per_image, seed).into_iter();
    let about = |((_, material), index): (&(Record, Material), u64)| match material {
        Material::Boxes(_) => about_photos.next().expect("every photo has its list"),
        Material::Table(table) => {
            table.pairs(per_image, &mut seed::rng(options.seed, "table pairs", &[window, index]))
        }
    };
    sources.iter().zip(0..).map(about).collect()
}
