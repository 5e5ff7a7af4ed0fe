//! One reader per layout.

mod aokvqa;
mod chartqa;
pub mod coco;
mod docvqa;
pub mod images;
mod mathvista;
mod pdf;
pub mod plain;
mod scienceqa;
pub mod sugarcrepe;
mod tabmwp;
mod vlmevalkit;
pub mod vstar;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rand_chacha::ChaCha8Rng;

use super::dataset::Records;
use super::parse::{self, Surroundings};
use super::row::Row;
use super::table::{self, Table};
use super::{ColumnMap, DataOptions, Dataset, Format, Origin, Record, paths};
use crate::seed;

/// Gives a row the record's own fields.
type Adapter = Box<dyn Fn(&mut Row) -> Result<()> + Send + Sync>;

/// A known set of columns, in whatever kind of file.
struct Layout {
    format: Format,
    benchmark: Option<&'static str>,
    recognises: fn(&Row) -> bool,
    /// Where its downloads put the images, near the data file.
    image_folders: &'static [&'static str],
    /// Makes the adapter for a data file.
    adapter: fn(&Path) -> Result<Adapter>,
}

const LAYOUTS: [Layout; 10] = [
    vlmevalkit::LAYOUT,
    chartqa::LAYOUT,
    tabmwp::LAYOUT,
    scienceqa::LAYOUT,
    docvqa::INFOVQA,
    docvqa::DOCVQA,
    mathvista::LAYOUT,
    vstar::LAYOUT,
    aokvqa::LAYOUT,
    sugarcrepe::LAYOUT,
];

/// How many rows are looked at to recognise the columns.
pub const SAMPLE_ROWS: usize = 100;

/// The records of one or more files of rows.
pub fn open_tables(files: &[PathBuf], options: &DataOptions) -> Result<Dataset> {
    if let [file] = files {
        return open_table(file, String::new(), options);
    }
    let parts = files.iter().map(|file| Ok((None, open_table(file, paths::stem(file) + "-", options)?)));
    Ok(Dataset::chain(parts.collect::<Result<_>>()?))
}

fn open_table(file: &Path, id_prefix: String, options: &DataOptions) -> Result<Dataset> {
    let table = Table::open(file, options)?;
    let sample: Vec<_> =
        (0..table.len().min(SAMPLE_ROWS)).filter_map(|index| table.row(index).ok()).collect();
    let layout = match options.format {
        Some(format) if table::KINDS.iter().all(|&(_, kind)| kind != format) => {
            LAYOUTS.iter().find(|layout| layout.format == format)
        }
        // A kind of file as --format also says that the columns are the user's own.
        Some(_) => None,
        None if options.map.is_empty() => sample.iter().find_map(recognise),
        None => None,
    };
    check_map(&sample, &options.map).with_context(|| file.display().to_string())?;

    let text_bases = paths::bases(file);
    let mut image_bases = options.image_dir.clone().map_or(text_bases.clone(), |folder| vec![folder]);
    if let Some(layout) = layout {
        image_bases = near(&image_bases, layout.image_folders);
    }
    Ok(Dataset::new(TableRecords {
        file: file.to_owned(),
        map: options.map.clone(),
        benchmark: layout.and_then(|layout| layout.benchmark),
        adapt: layout.map_or(Ok(Box::new(plain::adapt) as Adapter), |layout| (layout.adapter)(file))?,
        around: Surroundings { image_bases, text_bases, store: table.store.clone(), id_prefix },
        table,
    }))
}

fn recognise(row: &Row) -> Option<&'static Layout> {
    let is_converted = row.has(&["questions"]) || row.has(&["benchmark"]);
    LAYOUTS.iter().find(|layout| !is_converted && (layout.recognises)(row))
}

fn check_map(sample: &[Row], map: &[ColumnMap]) -> Result<()> {
    let is_missing =
        |entry: &&ColumnMap| sample.iter().all(|row| plain::find_column(row, &entry.column).is_none());
    if let (Some(entry), Some(row)) = (map.iter().find(is_missing), sample.first()) {
        let columns: Vec<_> = row.0.keys().map(String::as_str).collect();
        bail!("--map names the column `{}`, but the columns are {}", entry.column, columns.join(", "));
    }
    Ok(())
}

/// Those of `folders` that exist in a base or up to two levels above it, and the bases themselves.
fn near(bases: &[PathBuf], folders: &[&str]) -> Vec<PathBuf> {
    let roots = ["", "..", "../.."].iter().flat_map(|up| bases.iter().map(move |base| base.join(up)));
    let below = roots.flat_map(|root| folders.iter().map(move |folder| root.join(folder)));
    below.filter(|folder| folder.is_dir()).chain(bases.iter().cloned()).collect()
}

/// Orders a benchmark's options by a fixed seed, so that every run and model sees the same order.
fn option_order(key: &str) -> ChaCha8Rng {
    seed::rng(0, key, &[])
}

/// Puts the row's `hint` before its question, where every view sees it.
fn show_hint(row: &mut Row) -> Result<()> {
    row.text("hint")?.map_or(Ok(()), |hint| row.frame_question(&format!("Context: {hint}\n"), ""))
}

/// Says in which unit the answer is wanted, as the benchmarks' own prompts do.
fn show_unit(row: &mut Row) -> Result<()> {
    let unit = super::row::text(row.get("unit").clone())?;
    unit.map_or(Ok(()), |unit| row.frame_question("", &format!(" (Unit: {unit})")))
}

struct TableRecords {
    file: PathBuf,
    table: Table,
    map: Vec<ColumnMap>,
    benchmark: Option<&'static str>,
    adapt: Adapter,
    around: Surroundings,
}

impl Records for TableRecords {
    fn len(&self) -> usize {
        self.table.len()
    }

    fn get(&self, index: usize) -> Result<Record> {
        let origin = Origin { file: self.file.clone(), row: self.table.number(index) };
        let read = || {
            let mut row = self.table.row(index)?;
            plain::apply_map(&mut row, &self.map);
            (self.adapt)(&mut row)?;
            if let Some(benchmark) = self.benchmark {
                row.set("benchmark", benchmark);
            }
            parse::record(row, origin.clone(), &self.around)
        };
        read().with_context(|| origin.to_string())
    }
}
