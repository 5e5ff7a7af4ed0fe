//! JSON documents: a list of rows, rows under their ids, or a list under `data`.

use std::fmt;
use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::spool::Spool;
use super::{Table, jsonl, open_text};
use crate::data::text::NOT_UTF8;
use crate::data::{DataOptions, Format};

const LIST_KEYS: [&str; 5] = ["data", "records", "items", "examples", "rows"];

/// Opens a `.json` or `.jsonl` file by what it holds, since tools use either name for both.
pub fn open(path: &Path, kind: Format, options: &DataOptions) -> Result<Table> {
    if holds_lines(path, kind)? {
        return jsonl::open(path);
    }
    let mut rows = Rows { spool: Spool::new(options), count: 0, options };
    let mut document = serde_json::Deserializer::from_reader(open_text(path)?);
    (&mut rows).deserialize(&mut document).and_then(|()| document.end()).map_err(explain)?;
    rows.spool.finish(None)
}

/// Adds the likely cause to the parser's terser messages.
pub fn explain(error: serde_json::Error) -> anyhow::Error {
    match error.to_string() {
        message if message.starts_with("invalid unicode") => anyhow!("{message}: {NOT_UTF8}"),
        message if message.starts_with("expected value") => {
            anyhow!("{message}: JSON has no NaN, None, comments or code fences")
        }
        _ => error.into(),
    }
}

fn holds_lines(path: &Path, kind: Format) -> Result<bool> {
    let lines = open_text(path)?.take(jsonl::MAX_ROW_BYTES).split(b'\n').map_while(Result::ok);
    let mut lines = lines.filter(|line| !line.trim_ascii().is_empty());
    let Some(first) = lines.next() else { return Ok(true) };
    let is_whole = serde_json::from_slice::<IgnoredAny>(&first).is_ok();
    let is_one_of_many = is_whole && lines.next().is_some();
    Ok(is_one_of_many || (kind == Format::Jsonl && !first.trim_ascii().starts_with(b"[")))
}

/// Takes the rows one by one as the document is parsed.
struct Rows<'a> {
    spool: Spool,
    count: usize,
    options: &'a DataOptions,
}

impl Rows<'_> {
    fn push<E: Error>(&mut self, row: Value) -> Result<(), E> {
        self.count += 1;
        if self.spool.is_full() { Ok(()) } else { self.spool.push(self.count, Ok(row)).map_err(E::custom) }
    }

    /// Forgets the objects that were taken for rows, but turn out to describe the file.
    fn start_again(&mut self) {
        (self.spool, self.count) = (Spool::new(self.options), 0);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Rows<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Rows<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(row) = list.next_element()? {
            self.push(row)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut single = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if LIST_KEYS.contains(&key.as_str()) {
                self.start_again();
                entries.next_value_seed(&mut *self)?;
                while entries.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                return Ok(());
            }
            match entries.next_value()? {
                Value::Object(mut row) if single.is_empty() => {
                    row.entry("id").or_insert(key.into());
                    self.push(row.into())?;
                }
                value if self.count > 1 => self.push(value)?,
                value => drop(single.insert(key, value)),
            }
        }
        if single.is_empty() { Ok(()) } else { self.push(single.into()) }
    }
}
