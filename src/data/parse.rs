//! From a row with the record's own field names to a record.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::image::digest;
use super::row::{self, Row, excerpt, one_or_many};
use super::table::{self, ImageStore};
use super::{ImageSource, Origin, Question, Record, Relation, Source, TextView, paths};

const MAX_CHOICES: usize = 26;
/// Every two equivalent questions form a pair, so their number is squared.
const MAX_EQUIVALENT_QUESTIONS: usize = 1000;

/// The fields that may stand beside `image` in place of a list of `questions`.
pub const QUESTION_FIELDS: [&str; 6] =
    ["question", "choices", "answer", "answer_index", "candidate", "source_view"];

/// What a row needs of the file around it.
pub struct Surroundings {
    pub image_bases: Vec<PathBuf>,
    pub text_bases: Vec<PathBuf>,
    pub store: Option<ImageStore>,
    /// What stands before the row's number in a default id, where the data has several files.
    pub id_prefix: String,
}

pub fn record(mut row: Row, origin: Origin, around: &Surroundings) -> Result<Record> {
    let mut images = Vec::new();
    for image in one_or_many(row.take("image")) {
        images.extend(image_sources(image, around)?);
    }
    let text = text_view(&mut row, around, images.is_empty())?;
    ensure!(
        !images.is_empty() || text.is_some(),
        "there is no view: give `image`, `text` or `text_file`, or name your column with --map image=COLUMN"
    );
    let questions = questions(&mut row)?;
    let relation = row.keyword("relation")?.unwrap_or_default();
    check_relation(relation, &questions)?;
    let objects = serde_json::from_value(row.list("objects")?.into()).context("`objects`")?;
    row.0.retain(|_, value| !table::holds_embedded(value));
    Ok(Record {
        id: row.text("id")?.unwrap_or_else(|| format!("{}{}", around.id_prefix, origin.row)),
        category: row.text("category")?,
        answer_map: answer_map(row.list("answer_map")?, &questions).context("`answer_map`")?,
        caption: texts(one_or_many(row.take("caption"))).context("`caption`")?.reduce(|a, b| a + "\n" + &b),
        source: source(&mut row),
        benchmark: row.text("benchmark")?.map(|name| name.to_lowercase()),
        extra: row.0,
        images,
        text,
        questions,
        relation,
        objects,
        origin,
    })
}

/// The `questions` and the `answer_map` of an object, read as they would be from a file.
pub fn read_questions(fields: Value) -> Result<(Vec<Question>, Vec<Vec<String>>)> {
    let mut row = Row::try_from(fields)?;
    let questions = questions(&mut row)?;
    let answer_map = answer_map(row.list("answer_map")?, &questions).context("`answer_map`")?;
    Ok((questions, answer_map))
}

fn texts(values: Vec<Value>) -> Result<impl Iterator<Item = String>> {
    Ok(values.into_iter().map(row::text).collect::<Result<Vec<_>>>()?.into_iter().flatten())
}

fn image_sources(value: Value, around: &Surroundings) -> Result<Vec<ImageSource>> {
    // Hugging Face's image column is a struct of `bytes` and `path`.
    let value = match value {
        Value::Object(mut image) if image.contains_key("bytes") || image.contains_key("path") => {
            let bytes = image.remove("bytes").filter(|bytes| !bytes.is_null());
            bytes.or(image.remove("path")).unwrap_or_default()
        }
        other => other,
    };
    if let (Some(key), Some(store)) = (value.get(table::EMBEDDED), &around.store) {
        return store(key);
    }
    let Some(written) = row::text(value).context("`image`")? else { return Ok(Vec::new()) };
    Ok(vec![match written.strip_prefix("data:").and_then(|address| address.split_once(";base64,")) {
        Some((_, encoded)) => {
            let bytes = BASE64_STANDARD.decode(encoded).context("`image` is not valid base64")?;
            ImageSource::embedded(format!("data:{}", digest(&bytes)), move || Ok(bytes.clone()))
        }
        None => ImageSource::File(paths::resolve(&written, &around.image_bases)?),
    }])
}

/// An empty text counts only as the sole view, of a question that needs none.
fn text_view(row: &mut Row, around: &Surroundings, is_sole_view: bool) -> Result<Option<TextView>> {
    let inline = match row.take("text") {
        Value::String(text) => Some(text),
        other => row::text(other).context("`text`")?,
    };
    let is_blank = inline.as_ref().is_none_or(|text| text.trim().is_empty());
    Ok(match row.text("text_file")? {
        Some(file) if is_blank => Some(TextView::File(paths::resolve(&file, &around.text_bases)?)),
        Some(_) => bail!("there is both `text` and `text_file`; keep one"),
        None => inline.filter(|_| is_sole_view || !is_blank).map(TextView::Inline),
    })
}

/// Other data sets use `source` for where a row came from; that is carried along.
fn source(row: &mut Row) -> Option<Source> {
    let fields = row.get("source").as_object()?;
    fields.keys().all(|name| ["questions", "text", "reviewed"].contains(&name.as_str())).then_some(())?;
    let source = serde_json::from_value(row.get("source").clone()).ok()?;
    row.take("source");
    Some(source)
}

fn questions(row: &mut Row) -> Result<Vec<Question>> {
    let listed = row.list("questions")?;
    let single = QUESTION_FIELDS.map(|name| (name.to_owned(), row.take(name)));
    let single = Row(single.into_iter().filter(|(_, value)| !value.is_null()).collect());
    if let Some(name) = single.0.keys().next() {
        ensure!(listed.is_empty(), "there is both `questions` and `{name}`; move `{name}` into a question");
        ensure!(
            single.has(&["question"]),
            "there is `{name}` but no `question`; fill it in, or name your column with --map question=COLUMN"
        );
        return Ok(vec![question(single)?]);
    }
    let parse = |item| match item {
        Value::String(_) => question(Row([("question".to_owned(), item)].into_iter().collect())),
        other => question(other.try_into()?),
    };
    let numbered = listed.into_iter().zip(1..);
    numbered.map(|(item, number)| parse(item).with_context(|| format!("question {number}"))).collect()
}

fn question(mut row: Row) -> Result<Question> {
    let question = row.required_text("question")?;
    let listed = row.list("choices")?;
    let count = listed.len();
    ensure!(count <= MAX_CHOICES, "there are {count} `choices`, over the limit of {MAX_CHOICES} (A to Z)");
    let choices: Vec<_> = texts(listed).context("`choices`")?.collect();
    ensure!(choices.len() == count, "one of the `choices` is empty");

    let mut answer = Vec::new();
    for value in one_or_many(row.take("answer")) {
        answer.extend(label(value, &choices).context("`answer`")?);
    }
    if let Some(index) = row.whole_number("answer_index")? {
        let missing = || format!("there is no choice {index} among {count}, counting from 0");
        answer = vec![choices.get(index).with_context(missing)?.clone()];
    }
    let (candidate, source_view) = (row.text("candidate")?, row.keyword("source_view")?);
    Ok(Question { question, choices, answer, candidate, source_view, extra: row.0 })
}

/// An answer's text. Among `choices` it is given as a choice's text or, failing that, its letter.
fn label(value: Value, choices: &[String]) -> Result<Option<String>> {
    let truth = value.as_bool().map(|truth| truth.to_string());
    let Some(given) = row::text(value)? else { return Ok(None) };
    if choices.is_empty() || choices.contains(&given) {
        return Ok(Some(given));
    }
    let number = given.parse::<f64>().ok();
    let by_text = || {
        choices.iter().find(|choice| {
            let lower = choice.to_lowercase();
            lower.trim_end_matches('.') == given.to_lowercase().trim_end_matches('.')
                || Some(lower) == truth
                || number.is_some_and(|number| choice.parse() == Ok(number))
        })
    };
    let by_letter = match given.trim_matches(['(', ')', '.']).as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => {
            choices.get(usize::from(letter.to_ascii_lowercase() - b'a'))
        }
        _ => None,
    };
    // A capital letter is an option's letter sooner than the text "a" in another case.
    let found =
        if given.to_uppercase() == given { by_letter.or_else(by_text) } else { by_text().or(by_letter) };
    let found = found.with_context(|| {
        let index =
            if number.is_some() { ", or pass --map answer_index=COLUMN if it counts from 0" } else { "" };
        format!(
            "`{given}` is not one of the choices {}; give its text or letter{index}",
            excerpt(&choices.into())
        )
    })?;
    Ok(Some(found.clone()))
}

fn check_relation(relation: Relation, questions: &[Question]) -> Result<()> {
    match relation {
        Relation::Equivalent => ensure!(
            questions.len() <= MAX_EQUIVALENT_QUESTIONS,
            "over {MAX_EQUIVALENT_QUESTIONS} equivalent questions; is the `relation` `independent`?"
        ),
        Relation::Cycle => ensure!(
            questions.iter().all(|question| question.candidate.is_some()),
            "each question of a `cycle` record needs a `candidate`"
        ),
        Relation::Independent => {}
    }
    Ok(())
}

fn answer_map(rows: Vec<Value>, questions: &[Question]) -> Result<Vec<Vec<String>>> {
    let parse = |row: Value| {
        let answers =
            row.as_array().filter(|answers| answers.len() == questions.len()).with_context(|| {
                format!(
                    "{} must list one answer for each of the {} questions",
                    excerpt(&row),
                    questions.len()
                )
            })?;
        let parse_answer = |(answer, question): (&Value, &Question)| {
            label(answer.clone(), &question.choices)?.with_context(|| format!("{row} has an empty answer"))
        };
        answers.iter().zip(questions).map(parse_answer).collect()
    };
    rows.into_iter().map(parse).collect()
}
