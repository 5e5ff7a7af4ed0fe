//! CSV and TSV as spreadsheets save them, with images as paths or, as in VLMEvalKit, in base64.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use csv::ByteRecord;
use serde_json::{Map, Value};

use super::base64_cells::Base64Cells;
use super::spool::Spool;
use super::{Table, open_text};
use crate::data::layout::plain;
use crate::data::text::NOT_UTF8;
use crate::data::{ColumnMap, DataOptions, list_literal};

pub const DELIMITERS: [u8; 4] = *b",\t;|";
/// How many rows of titles and notes may stand above the header.
const HEADER_ROWS: usize = 20;
const HEADER_BYTES: u64 = 1 << 16;
/// In lower case however they were typed, so that the layout is recognised.
const VLMEVALKIT_COLUMNS: [&str; 7] =
    ["index", "image", "image_path", "question", "answer", "hint", "category"];

pub fn reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(input)
}

pub fn open(path: &Path, options: &DataOptions) -> Result<Table> {
    let header = Header::find(path, options)?;
    let mut rows = reader(File::open(path)?, header.delimiter);
    let mut images = Base64Cells::new(path, &header, options);
    let mut spool = Spool::new(options);
    let mut cells = ByteRecord::new();
    for _ in 0..=header.position {
        rows.read_byte_record(&mut cells)?;
    }
    let header_cells = cells.clone();
    let (mut file, mut raw) = (BufReader::new(File::open(path)?), Vec::new());
    file.seek(SeekFrom::Start(rows.position().byte()))?;
    while rows.read_byte_record(&mut cells)? {
        // The parser tells neither of the blank lines before a row nor of a quote that is left open
        // and swallows the rows after it. The row's bytes show both.
        let start = cells.position().context("a row has no position")?;
        raw.resize(usize::try_from(rows.position().byte() - start.byte())?, 0);
        file.read_exact(&mut raw)?;
        let blank =
            raw.iter().take_while(|byte| b"\r\n".contains(byte)).filter(|&&byte| byte == b'\n').count();
        let number = (start.line() as usize + blank).max(start.record() as usize + 1);
        if cells == header_cells || cells.as_slice().trim_ascii().is_empty() {
            continue;
        }
        let row = header.row(&cells, &options.map).and_then(|mut row| {
            let quotes = || raw.iter().filter(|&&byte| byte == b'"').count();
            ensure!(!cells.as_slice().contains(&b'\n') || quotes() % 2 == 0, "a quote (\") is never closed");
            images.set_aside(&mut row, start.byte(), number);
            Ok(row.into())
        });
        spool.push(number, row)?;
        // Rows with an `index` may refer to the image of a later one.
        if spool.is_full() && header.column("index").is_none() {
            break;
        }
    }
    let images = Arc::new(images);
    spool.finish(Some(Arc::new(move |key| images.sources(key))))
}

pub struct Header {
    pub delimiter: u8,
    /// How many rows stand above it.
    position: usize,
    pub names: Vec<String>,
}

impl Header {
    /// The row near the top, and the delimiter, that give the most names of known columns.
    fn find(path: &Path, options: &DataOptions) -> Result<Self> {
        let mut start = Vec::new();
        open_text(path)?.take(HEADER_BYTES).read_to_end(&mut start)?;
        let is_known = |name: &&String| {
            let name = plain::snake_case(name);
            plain::field_name(&name).is_some()
                || plain::IMAGE_ALIASES.contains(&name.as_str())
                || options.map.iter().any(|entry| plain::snake_case(&entry.column) == name)
        };
        let (mut best, mut most) = (None, (0, 0));
        for delimiter in DELIMITERS {
            for (position, cells) in
                reader(&start[..], delimiter).byte_records().take(HEADER_ROWS).enumerate()
            {
                let names: Vec<_> =
                    cells?.iter().map(|name| String::from_utf8_lossy(name).trim().into()).collect();
                let known = names.iter().filter(is_known).collect::<HashSet<_>>().len();
                // A one-word title such as "Questions" loses to the wider header below it.
                let score = (known, names.iter().filter(|name| !name.is_empty()).count());
                if known > most.0 || (known == 1 && most.1 == 1 && score > most) {
                    (best, most) = (Some(Self { delimiter, position, names }), score);
                }
            }
        }
        let mut header = best.context(
            "no header names a known column; add one such as image,question,answer \
             or name your columns with --map image=COLUMN,question=COLUMN",
        )?;
        for name in &mut header.names {
            if VLMEVALKIT_COLUMNS.contains(&name.to_lowercase().as_str()) {
                name.make_ascii_lowercase();
            }
        }
        let mut seen = HashSet::new();
        if let Some(name) = header.names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            bail!("the header has two columns named `{name}`; rename one");
        }
        Ok(header)
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| plain::snake_case(own) == plain::snake_case(name))
    }

    /// The cells under their names; an empty or missing one is null.
    fn row(&self, cells: &ByteRecord, map: &[ColumnMap]) -> Result<Map<String, Value>> {
        ensure!(
            cells.iter().skip(self.names.len()).all(|cell| cell.trim_ascii().is_empty()),
            "there are {} cells under a header of {}; put quotes around a cell that holds {:?}",
            cells.len(),
            self.names.len(),
            char::from(self.delimiter)
        );
        let mut row = Map::new();
        for (column, name) in self.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let cell = str::from_utf8(cells.get(column).unwrap_or_default()).ok().context(NOT_UTF8)?;
            ensure!(
                self.delimiter != b';' || !has_decimal_comma(cell) || !is_answer(name, map),
                r#"the answer {cell} may have a decimal comma; use a point, or keep it as ["{cell}"]"#
            );
            row.insert(name.clone(), cell_value(cell));
        }
        Ok(row)
    }
}

/// Spreadsheets that separate by semicolons save 3.5 as `3,5`, which no model's answer would match.
fn has_decimal_comma(cell: &str) -> bool {
    let number = cell.trim().trim_end_matches(['%', ' ']).replace('.', "");
    number
        .split_once(',')
        .is_some_and(|(whole, part)| whole.parse::<i64>().is_ok() && part.parse::<u64>().is_ok())
}

fn is_answer(column: &str, map: &[ColumnMap]) -> bool {
    let mapped = map.iter().find(|entry| entry.column.eq_ignore_ascii_case(column));
    plain::snake_case(mapped.map_or(column, |entry| &entry.field)).starts_with("answer")
}

/// Only a list of quoted strings is a list here, as `[2014, 2016]` may well be one answer.
fn cell_value(cell: &str) -> Value {
    match list_literal::parse(cell) {
        _ if cell.trim().is_empty() => Value::Null,
        Some(items) if items.iter().all(Value::is_string) => items.into(),
        _ => cell.trim().replace("\r\n", "\n").into(),
    }
}
