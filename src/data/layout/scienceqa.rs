//! ScienceQA: `problems.json` beside `images/SPLIT/ID/image.png`, or the Parquet copy.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Layout, show_hint};
use crate::data::paths::folder_of;
use crate::data::row::Row;
use crate::data::table::read_json;
use crate::data::{Format, list_literal};

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Scienceqa,
    benchmark: Some("scienceqa"),
    recognises: |row| {
        row.has(&["question", "choices", "hint", "subject"])
            && (row.get("answer").is_number() || row.has(&["lecture"]))
    },
    image_folders: &["images"],
    adapter: |file| {
        let (captions, ocr) = (Readings::near(file, "captions.json")?, Readings::near(file, "ocrs.json")?);
        Ok(Box::new(move |row| adapt(row, &captions, &ocr)))
    },
};

/// What a model made of each problem's image.
#[derive(Default, Deserialize)]
struct Readings {
    #[serde(default)]
    model: String,
    #[serde(default, alias = "captions")]
    texts: HashMap<String, String>,
}

impl Readings {
    fn near(file: &Path, name: &str) -> Result<Self> {
        let found =
            ["", ".."].map(|up| folder_of(file).join(up).join(name)).into_iter().find(|path| path.exists());
        found.map_or(Ok(Self::default()), |path| read_json(&path))
    }
}

fn adapt(row: &mut Row, captions: &Readings, ocr: &Readings) -> Result<()> {
    // These give the answer away.
    row.discard(&["lecture", "solution"]);
    row.rename("answer", "answer_index");
    row.rename("category", "subcategory");
    row.rename("subject", "category");
    if row.get("image").is_null() {
        let hint = row.text("hint")?.unwrap_or_default();
        row.set("text", hint);
        return Ok(());
    }
    if let [Some(image), Some(id), Some(split)] = ["image", "id", "split"].map(|name| row.get(name).as_str())
    {
        let caption = captions.texts.get(id).map(|caption| (caption.clone(), &*captions.model));
        let words = ocr.texts.get(id).and_then(|boxes| words(boxes)).map(|words| (words, &*ocr.model));
        let (lines, models): (Vec<_>, Vec<_>) = caption.into_iter().chain(words).unzip();
        row.set("image", format!("{split}/{id}/{image}"));
        if !lines.is_empty() {
            row.set("text", lines.join("\n"));
            row.set("source", json!({ "text": models.join(", ") }));
        }
    }
    show_hint(row)
}

/// The words in EasyOCR's output, a Python list of `(corners, 'words', confidence)`.
fn words(boxes: &str) -> Option<String> {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\]\], (['"].*?['"]), [-\d.e]+\)"#).expect("the pattern is valid"));
    let literals =
        WORDS.captures_iter(boxes).filter_map(|found| list_literal::parse(&format!("[{}]", &found[1])));
    let literals: Vec<_> = literals.flatten().collect();
    let words: Vec<_> = literals.iter().filter_map(Value::as_str).collect();
    (!words.is_empty()).then(|| format!("Text in the image: {}", words.join("; ")))
}
