//! The user's own rows: the record's fields, however they are capitalised, and `--map`.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use crate::data::ColumnMap;
use crate::data::parse::QUESTION_FIELDS;
use crate::data::row::Row;

pub const FIELDS: [&str; 19] = [
    "id",
    "image",
    "text",
    "text_file",
    "category",
    "question",
    "choices",
    "answer",
    "answer_index",
    "candidate",
    "source_view",
    "questions",
    "relation",
    "answer_map",
    "caption",
    "objects",
    "source",
    "benchmark",
    "split",
];

/// What other tools call the image; `file_name` is Hugging Face's `metadata.jsonl`.
pub const IMAGE_ALIASES: [&str; 5] = ["images", "image_path", "image_file", "file_name", "filename"];

/// The field that a column's name spells: `text_file` for `Text File`, `answer_2` for `Answer2`.
pub fn field_name(column: &str) -> Option<String> {
    let name = snake_case(column);
    if FIELDS.contains(&name.as_str()) {
        return Some(name);
    }
    numbered(&name).map(|(field, number)| format!("{field}_{number}"))
}

pub fn snake_case(column: &str) -> String {
    column.trim().to_lowercase().replace([' ', '-'], "_")
}

fn numbered(name: &str) -> Option<(&str, u32)> {
    let (field, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let field = field.trim_end_matches('_');
    Some((field, number.parse().ok()?)).filter(|_| QUESTION_FIELDS.contains(&field))
}

/// The column that `name` means: itself, or failing that, one that differs only in case.
pub fn find_column(row: &Row, name: &str) -> Option<String> {
    let exact = row.0.keys().find(|column| *column == name);
    exact.or_else(|| row.0.keys().find(|column| snake_case(column) == snake_case(name))).cloned()
}

/// Moves each mapped column to its field. Several columns for `image` or `choices` make a list.
pub fn apply_map(row: &mut Row, map: &[ColumnMap]) {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    let columns: Vec<_> = map.iter().map(|entry| find_column(row, &entry.column)).collect();
    for (entry, column) in map.iter().zip(&columns) {
        fields
            .entry(&entry.field)
            .or_default()
            .push(column.as_ref().map_or(Value::Null, |c| row.get(c).clone()));
    }
    row.0.retain(|name, _| !columns.iter().flatten().any(|column| column == name));
    for (field, mut values) in fields {
        // A column that has the field's name was not meant as that field.
        let displaced = field.trim_end_matches("_index");
        if let Some(column) = find_column(row, displaced) {
            row.rename(&column, &format!("original_{displaced}"));
        }
        if values.len() == 1 {
            row.set(field, values.remove(0));
        } else {
            row.set(field, values.into_iter().filter(|value| !value.is_null()).collect::<Value>());
        }
    }
}

pub fn adapt(row: &mut Row) -> Result<()> {
    respell(&mut row.0)?;
    if ["image", "text", "text_file"].iter().all(|view| row.get(view).is_null())
        && let Some(column) = IMAGE_ALIASES.iter().find_map(|alias| find_column(row, alias))
    {
        row.rename(&column, "image");
    }
    if let Some(Value::Array(questions)) = row.0.get_mut("questions") {
        return questions.iter_mut().filter_map(Value::as_object_mut).try_for_each(respell);
    }
    // In lower case, `a` and `b` may be anything, unless the answer is a letter.
    let has_options = row.has(&["A", "B"])
        || (row
            .get("answer")
            .as_str()
            .is_some_and(|answer| matches!(answer.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z']))
            && find_column(row, "b").is_some())
        || row.0.keys().any(|name| ["option_b", "choice_b"].contains(&snake_case(name).as_str()));
    if row.has(&["question"]) && !row.has(&["choices"]) && has_options {
        lettered_choices(row)?;
    }
    gather_numbered(row);
    Ok(())
}

/// Gives fields their own spelling, so that `Answer` is not carried along as an unknown field.
fn respell(fields: &mut Map<String, Value>) -> Result<()> {
    let is_question = fields.keys().any(|name| name.trim().eq_ignore_ascii_case("question"));
    let is_paired =
        fields.keys().any(|name| name.ends_with('2') && field_name(name).is_some_and(|f| f == "question_2"));
    let spelling = |name: &String| match snake_case(name).as_str() {
        "answers" if is_question && !fields.contains_key("answer") => Some("answer".to_owned()),
        "options" if is_question && !fields.contains_key("choices") => Some("choices".to_owned()),
        _ => field_name(name).filter(|field| field != name && (is_paired || numbered(field).is_none())),
    };
    let unknown = fields.keys().filter(|name| !FIELDS.contains(&name.as_str()));
    let changes: Vec<_> = unknown.filter_map(|name| Some((name.clone(), spelling(name)?))).collect();
    for (name, field) in changes {
        ensure!(!fields.contains_key(&field), "`{name}` and `{field}` are the same field; keep one");
        let value = fields.shift_remove(&name).unwrap_or_default();
        fields.insert(field, value);
    }
    Ok(())
}

/// Makes `choices` of the columns `A`, `B`, ... or `Option A`, ..., and gives the answer as its text.
pub fn lettered_choices(row: &mut Row) -> Result<()> {
    let answer = row.get("answer").as_str().map(|answer| answer.trim().to_uppercase());
    let mut choices = Vec::new();
    for letter in ('A'..='Z').map(String::from) {
        let names = ["", "option_", "choice_"].map(|prefix| format!("{prefix}{letter}"));
        let Some(column) = names.iter().find_map(|name| find_column(row, name)) else { break };
        if let Some(choice) = row.text(&column)? {
            if answer.as_ref() == Some(&letter) {
                row.set("answer", choice.as_str());
            }
            choices.push(choice);
        } else if answer.as_ref() == Some(&letter) && !choices.is_empty() {
            bail!("the answer is {letter}, but that option is empty");
        }
    }
    if !choices.is_empty() {
        row.set("choices", choices);
    }
    Ok(())
}

/// Makes `questions` of `question_1`, `answer_1`, `question_2`, ...: how a flat table holds pairs.
fn gather_numbered(row: &mut Row) {
    if !row.has(&["question_1"]) && !row.has(&["question_2"]) {
        return;
    }
    let mut questions = BTreeMap::<_, Map<_, _>>::new();
    row.0.retain(|name, value| {
        let unnumbered = QUESTION_FIELDS.contains(&name.as_str()).then_some((name.as_str(), 0));
        let Some((field, number)) = numbered(name).or(unnumbered) else { return true };
        if !value.is_null() {
            questions.entry(number).or_default().insert(field.to_owned(), value.take());
        }
        false
    });
    // An `answer` or `choices` with no `question` beside it is for all of them.
    if questions.get(&0).is_some_and(|shared| !shared.contains_key("question")) {
        for (field, value) in questions.remove(&0).unwrap_or_default() {
            for question in questions.values_mut() {
                question.entry(&field).or_insert_with(|| value.clone());
            }
        }
    }
    row.set("questions", questions.into_values().map(Value::from).collect::<Value>());
}
