//! One reader per layout.

pub mod coco;
pub mod plain;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::dataset::Records;
use super::parse::{self, Places};
use super::table::Table;
use super::{ColumnMap, DataOptions, Dataset, Origin, Record, paths};

struct TableRecords {
    file: PathBuf,
    table: Table,
    map: Vec<ColumnMap>,
    places: Places,
}

pub fn open_table(file: &Path, options: &DataOptions) -> Result<Dataset> {
    let table = Table::open(file, options)?;
    let text_bases = paths::bases(file);
    let image_bases = options.image_dir.clone().map_or(text_bases.clone(), |folder| vec![folder]);
    let places = Places { image_bases, text_bases, store: table.store.clone() };
    Ok(Dataset::new(TableRecords { file: file.to_owned(), table, map: options.map.clone(), places }))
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
            plain::adapt(&mut row)?;
            parse::record(row, origin.clone(), &self.places)
        };
        read().with_context(|| origin.to_string())
    }
}
