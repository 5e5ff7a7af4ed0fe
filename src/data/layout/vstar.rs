//! V*Bench: `test_questions.jsonl` or its Parquet copy, or the original JSON file beside each image.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rand::seq::SliceRandom;
use serde::Deserialize;

use super::{Layout, option_order};
use crate::data::paths::{folder_of, stem};
use crate::data::row::Row;
use crate::data::table::read_json;
use crate::data::{Dataset, Format, ImageSource, Origin, Question, Record};

/// The benchmark's categories, each a folder. The download has others that are no part of it.
const CATEGORIES: [&str; 2] = ["direct_attributes", "relative_position"];

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Vstar,
    benchmark: Some("vstar"),
    recognises: |row| {
        row.has(&["image", "question_id", "label"])
            && row.get("text").as_str().is_some_and(|t| t.contains("(A)"))
    },
    image_folders: &[],
    adapter: |_| Ok(Box::new(adapt)),
};

/// Takes the options out of `text`, and drops the instruction after them.
fn adapt(row: &mut Row) -> Result<()> {
    let text = row.required_text("text")?;
    let text = text.split("Answer with the option's letter").next().unwrap_or_default();
    let mut parts = Vec::new();
    let mut rest = text;
    for letter in 'A'..='Z' {
        let Some((before, after)) = rest.split_once(&format!("({letter})")) else { break };
        parts.push(before);
        rest = after;
    }
    parts.push(rest);
    ensure!(parts.len() > 2, "`text` has no options (A) and (B)");
    row.set("question", parts[0]);
    row.set("choices", &parts[1..]);
    let letter = row.text("label")?.and_then(|label| label.bytes().next());
    row.set("answer_index", letter.map(|letter| i32::from(letter) - i32::from(b'A')));
    row.rename("question_id", "id");
    Ok(())
}

#[derive(Deserialize)]
struct Annotation {
    question: String,
    /// The first is the right one.
    options: Vec<String>,
}

/// Whether `image` lies in one of the benchmark's folders with its question beside it.
pub fn is_annotated(image: &Path) -> bool {
    CATEGORIES.iter().any(|name| folder_of(image).ends_with(name)) && image.with_extension("json").exists()
}

pub fn open_annotated(images: &[&PathBuf]) -> Result<Dataset> {
    let record = |image: &&PathBuf| {
        let file = image.with_extension("json");
        let Annotation { question, mut options } = read_json(&file)?;
        let answer =
            options.first().cloned().with_context(|| format!("{} has no options", file.display()))?;
        let category = stem(folder_of(image));
        let id = format!("{category}/{}", stem(image));
        options.shuffle(&mut option_order(&id));
        Ok(Record {
            id,
            images: vec![ImageSource::File(image.to_path_buf())],
            category: Some(category),
            questions: vec![Question {
                question,
                choices: options,
                answer: vec![answer],
                ..Question::default()
            }],
            benchmark: LAYOUT.benchmark.map(Into::into),
            origin: Origin { file, row: 1 },
            ..Record::default()
        })
    };
    Ok(Dataset::from_records(images.iter().map(record).collect::<Result<_>>()?))
}
