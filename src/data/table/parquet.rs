//! Parquet, with images as Hugging Face's `{bytes, path}` or as plain binary columns.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parquet::basic::{Compression, ConvertedType, Type as PhysicalType};
use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{SchemaDescriptor, Type};
use serde_json::{Map, Value, json};

use super::spool::Spool;
use super::{EMBEDDED, Table};
use crate::data::{DataOptions, ImageSource};

/// How many rows' images are fetched at once. A page is decompressed whole, and may hold hundreds.
const WINDOW_ROWS: usize = 32;

/// A row group, a column of bytes in it, and the first of [`WINDOW_ROWS`] rows.
type Window = (usize, usize, usize);

pub fn open(path: &Path, options: &DataOptions) -> Result<Table> {
    let reader = SerializedFileReader::new(File::open(path)?)
        .context("it is not a whole Parquet file; download it again (with `git lfs pull` in a clone)")?;
    let schema = reader.metadata().file_metadata().schema_descr();
    let columns = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    if columns
        .into_iter()
        .any(|column| matches!(column.compression(), Compression::BROTLI(_) | Compression::LZO))
    {
        bail!("its compression is not supported; write it with snappy, zstd, gzip or lz4");
    }
    let projection = readable_columns(schema)?;
    let mut spool = Spool::new(options);
    let mut number = 0;
    'groups: for group in 0..reader.num_row_groups() {
        let group_reader = reader.get_row_group(group)?;
        let rows = parquet::record::reader::TreeBuilder::new()
            .with_batch_size(WINDOW_ROWS)
            .as_iter(Arc::clone(&projection), &*group_reader)?;
        let mut cells = Cells { schema, group, first_row: 0, number, counts: vec![0; schema.num_columns()] };
        for (index, row) in rows.enumerate() {
            if spool.is_full() {
                break 'groups;
            }
            number += 1;
            if index % WINDOW_ROWS == 0 {
                cells.first_row = index;
                cells.counts.fill(0);
            }
            cells.number = number;
            spool.push(number, Ok(cells.convert(&Field::Group(row?), &mut Vec::new())))?;
        }
    }
    let path: Arc<Path> = path.into();
    spool.finish(Some(Arc::new(move |key| {
        let (number, window, nth): (usize, Window, usize) = serde_json::from_value(key.clone())?;
        let (path, place) = (Arc::clone(&path), format!("{}#{number}.{}.{nth}", path.display(), window.1));
        Ok(vec![ImageSource::embedded(place, move || read_image(&path, window, nth))])
    })))
}

/// Without the columns of intervals, on which the row reader panics.
fn readable_columns(schema: &SchemaDescriptor) -> Result<Arc<SchemaDescriptor>> {
    let is_readable = |root: usize| {
        let mut leaves = (0..schema.num_columns()).filter(|&leaf| schema.get_column_root_idx(leaf) == root);
        leaves.all(|leaf| schema.column(leaf).converted_type() != ConvertedType::INTERVAL)
    };
    let fields = schema.root_schema().get_fields().iter().enumerate();
    let fields = fields.filter(|&(root, _)| is_readable(root)).map(|(_, field)| Arc::clone(field)).collect();
    let root = Type::group_type_builder(schema.name()).with_fields(fields).build()?;
    Ok(Arc::new(SchemaDescriptor::new(Arc::new(root))))
}

/// Turns a row group's values into JSON, with a key in place of each run of bytes.
struct Cells<'a> {
    schema: &'a SchemaDescriptor,
    group: usize,
    first_row: usize,
    number: usize,
    /// How many values each column has had in the current window.
    counts: Vec<usize>,
}

impl Cells<'_> {
    /// `names` leads from the row to `field`.
    fn convert<'f>(&mut self, field: &'f Field, names: &mut Vec<&'f str>) -> Value {
        match field {
            Field::Null => Value::Null,
            Field::Bool(truth) => json!(truth),
            Field::Str(text) => json!(text),
            Field::Byte(_) | Field::Short(_) | Field::Int(_) | Field::Long(_) => number(field),
            Field::UByte(_) | Field::UShort(_) | Field::UInt(_) | Field::ULong(_) => number(field),
            // By way of text, so that 0.1 does not widen to 0.10000000149. NaN becomes null.
            Field::Float(number) => json!(number.to_string().parse::<f64>().ok()),
            Field::Double(number) => json!(number),
            Field::Bytes(_) => self.key(names),
            Field::ListInternal(list) => {
                list.elements().iter().map(|item| self.convert(item, names)).collect()
            }
            Field::Group(group) => {
                let mut fields = Map::new();
                for (name, field) in group.get_column_iter() {
                    names.push(name);
                    fields.insert(name.clone(), self.convert(field, names));
                    names.pop();
                }
                fields.into()
            }
            other => json!(other.to_string()),
        }
    }

    fn key(&mut self, names: &[&str]) -> Value {
        // A column's path also has the levels of the lists that it is in.
        let leaf = self.schema.columns().iter().position(|column| {
            let mut path = column.path().parts().iter();
            column.physical_type() == PhysicalType::BYTE_ARRAY
                && names.first().copied() == column.path().parts().first().map(String::as_str)
                && names.iter().all(|name| path.any(|part| part == name))
        });
        leaf.map_or(Value::Null, |leaf| {
            self.counts[leaf] += 1;
            json!({ EMBEDDED: (self.number, (self.group, leaf, self.first_row), self.counts[leaf] - 1) })
        })
    }
}

fn number(integer: &Field) -> Value {
    integer.to_string().parse().unwrap_or_default()
}

/// The window that a thread read last, in which its next image most likely is.
struct Fetched {
    path: Arc<Path>,
    window: Window,
    images: Vec<Vec<u8>>,
}

fn read_image(path: &Arc<Path>, window: Window, nth: usize) -> Result<Vec<u8>> {
    thread_local!(static LAST: RefCell<Option<Fetched>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        let fetched = match last.take().filter(|last| Arc::ptr_eq(&last.path, path) && last.window == window)
        {
            Some(fetched) => fetched,
            None => Fetched { path: Arc::clone(path), window, images: read_window(path, window)? },
        };
        last.insert(fetched).images.get(nth).cloned().context("the file has changed since it was opened")
    })
}

fn read_window(path: &Path, (group, leaf, first_row): Window) -> Result<Vec<Vec<u8>>> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let ColumnReader::ByteArrayColumnReader(mut column) =
        reader.get_row_group(group)?.get_column_reader(leaf)?
    else {
        bail!("the file has changed since it was opened");
    };
    let mut values = Vec::new();
    column.skip_records(first_row)?;
    column.read_records(WINDOW_ROWS, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?;
    // Copies, because each value would keep its whole page alive.
    Ok(values.iter().map(|value| value.data().to_vec()).collect())
}
