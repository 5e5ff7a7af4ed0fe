//! JSON lines, indexed where they lie.

use std::collections::HashMap;
use std::io::{BufRead, Read, Seek};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::{Line, Table, json, open_text};
use crate::data::row::Row;
use crate::data::text::NOT_UTF8;

pub const MAX_ROW_BYTES: u64 = 64 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn open(path: &Path) -> Result<Table> {
    let mut reader = open_text(path)?;
    let (mut lines, mut buffer, mut end) = (Vec::new(), Vec::new(), reader.stream_position()?);
    for number in 1.. {
        buffer.clear();
        let length = reader.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut buffer)? as u64;
        if length == 0 {
            break;
        }
        ensure!(length < MAX_ROW_BYTES, "row {number} is over the limit of 64 MiB; keep images in files");
        end += length;
        // Files that were joined have a mark at the start of each part.
        let content = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
        if !content.trim_ascii().is_empty() {
            lines.push(Line { start: end - content.len() as u64, length: content.len() as u32, number });
        }
    }
    Ok(Table { file: Mutex::new(Box::new(reader.into_inner())), lines, broken: HashMap::new(), store: None })
}

pub fn parse(line: &[u8]) -> Result<Row> {
    let text = str::from_utf8(line).ok().context(NOT_UTF8)?;
    let value = serde_json::from_str::<Value>(text.trim_end()).map_err(|error| {
        // serde_json's "line 1" would contradict the row's number.
        let cause = json::explain(error).to_string().replace(" at line 1 column", " at column");
        anyhow!("not valid JSON ({cause}); write each record as one object on one line")
    })?;
    value.try_into()
}
