//! A record's table, and the columns of numbers in it that can be read without doubt.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use rand::prelude::*;
use regex::Regex;
use serde_json::Value;

use super::nouns::inflect;
use super::series::{Entry, Series};
use crate::answer;
use crate::data::Record;

const MAX_NAME_CHARS: usize = 60;
/// Headings that read well as "the ... for Anna", besides "number of ...".
const MEASURES: &[&str] = &[
    "age",
    "cost",
    "distance",
    "frequency",
    "height",
    "length",
    "population",
    "price",
    "score",
    "temperature",
    "weight",
];
/// A small table has few different claims; this many draws per wanted pair find nearly all.
const DRAWS_PER_PAIR: usize = 4;

static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    // An image would show a number with more decimals rounded.
    let digits = r"(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4}|[1-9][0-9]{0,14})(?:\.[0-9]{1,3})?";
    Regex::new(&format!(r"^(([-−]?)([$€£¥]?)({digits})(%?))((?: per | ?/ ?)\p{{L}}+)?$"))
        .expect("the pattern is valid")
});

/// A cell such as "-6", "45%", "$1,200" or "$2 per kg".
struct Amount<'a> {
    value: f64,
    /// The cell without its "per kg".
    shown: &'a str,
    currency: &'a str,
    /// The percent sign and the "per kg", which like the currency must agree within a column.
    suffixes: [&'a str; 2],
    decimals: usize,
}

impl<'a> Amount<'a> {
    fn read(cell: &'a str) -> Option<Self> {
        let found = AMOUNT.captures(cell)?;
        let [shown, minus, currency, digits, percent, rate] =
            [1, 2, 3, 4, 5, 6].map(|group| found.get(group).map_or("", |part| part.as_str()));
        let size: f64 = digits.replace(',', "").parse().ok()?;
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        // Adding zero turns -0 into 0.
        let value = if minus.is_empty() { size } else { -size + 0.0 };
        Some(Self { value, shown, currency, suffixes: [percent, rate], decimals })
    }
}

type Row = Vec<String>;

#[derive(Hash)]
pub struct Table {
    rows: Vec<Row>,
    has_title: bool,
}

impl Table {
    /// The record's `table` field or else the one table in its text view.
    pub fn of(record: &Record) -> Result<Option<Self>> {
        if let Some(rows) = record.extra.get("table").and_then(cells) {
            let title = record.extra.get("table_title").and_then(Value::as_str);
            return Ok(Some(Self { rows, has_title: title.is_some_and(|title| !title.is_empty()) }));
        }
        Ok(record.text_view()?.and_then(|text| Self::in_text(&text)))
    }

    /// Reads lines such as `a | b`, also in Markdown's form. With two tables, a question would not
    /// say which it means.
    fn in_text(text: &str) -> Option<Self> {
        let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
        let is_row = |line: &&str| line.contains('|');
        let block = &lines[lines.iter().position(is_row)?..=lines.iter().rposition(is_row)?];
        let is_rule = |line: &str| line.contains('-') && line.chars().all(|c| "|-: ".contains(c));
        let split = |line: &&str| {
            let inner = line.strip_prefix('|').and_then(|rest| rest.strip_suffix('|')).unwrap_or(line);
            inner.split('|').map(|cell| cell.trim().to_owned()).collect()
        };
        let rows = block.iter().filter(|line| !is_rule(line)).map(split).collect();
        (block.len() > 1 && block.iter().all(is_row))
            .then_some(Self { rows, has_title: block.len() < lines.len() })
    }

    /// Up to `most` lookups and comparisons, no two about the same cells.
    pub fn pairs(&self, most: usize, rng: &mut impl Rng) -> Vec<Record> {
        let all_series = self.series();
        let mut asked = HashSet::new();
        let start_with_lookup: bool = rng.random();
        let pair = |draw: usize| {
            let series = all_series.choose(rng)?;
            let claim = if draw.is_multiple_of(2) == start_with_lookup {
                series.lookup(rng)
            } else {
                series.comparison(rng)
            }?;
            asked.insert(claim.gist()).then(|| claim.pair(rng)).filter(can_be_scored)
        };
        (0..most * DRAWS_PER_PAIR).filter_map(pair).take(most).collect()
    }

    /// Each column of numbers, with the names in the first column.
    pub fn series(&self) -> Vec<Series> {
        let Some((header, body)) = self.header_and_body() else { return Vec::new() };
        let mut names = HashSet::new();
        if body.len() < 2 || !body.iter().all(|row| is_name(&row[0]) && names.insert(row[0].to_lowercase())) {
            return Vec::new();
        }
        let series = |column: usize| {
            let amounts = amounts(body.iter().map(|row| row[column].as_str()))?;
            let measure = match header {
                Some(header) => measure(header, column)?,
                None if amounts[0].currency.is_empty() || self.has_title => "value".to_owned(),
                None => "price".to_owned(),
            };
            // "5" and "5.0" must not count as different answers.
            let mut spellings = HashMap::new();
            let entry = |(row, amount): (&Row, Amount)| {
                let shown =
                    spellings.entry(amount.value.to_bits()).or_insert_with(|| amount.shown.to_owned());
                Entry { name: row[0].clone(), value: amount.value, shown: shown.clone() }
            };
            Some(Series {
                item: item(header),
                measure,
                entries: body.iter().zip(amounts).map(entry).collect(),
            })
        };
        (1..body[0].len()).filter_map(series).collect()
    }

    /// `None` where rows are ragged, or where it is unclear what the columns hold.
    pub fn header_and_body(&self) -> Option<(Option<&[String]>, &[Row])> {
        let (first, rest) = self.rows.split_first()?;
        if first.len() < 2 || rest.iter().any(|row| row.len() != first.len()) {
            return None;
        }
        let is_heading = |column: usize| {
            let is_year_over_others =
                is_year(&first[column]) && !rest.iter().all(|row| is_year(&row[column]));
            is_year_over_others || first[column].is_empty() || !is_value(&first[column])
        };
        if (1..first.len()).all(is_heading) {
            Some((Some(first), rest))
        } else {
            (first.len() == 2).then_some((None, &self.rows))
        }
    }
}

/// Whether the label, given as a reply, counts as right, and no other listed answer does. A row
/// named "Not sure" would be read as a refusal.
fn can_be_scored(pair: &Record) -> bool {
    pair.questions.iter().enumerate().all(|(side, question)| {
        let listed: HashSet<&String> = pair.answer_map.iter().map(|row| &row[side]).collect();
        listed.into_iter().all(|reply| {
            let is_right = answer::parse(reply, question)
                .is_some_and(|read| answer::is_correct(&read, &question.answer));
            is_right == question.answer.contains(reply)
        })
    })
}

fn cells(table: &Value) -> Option<Vec<Row>> {
    let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), |text| text.trim().to_owned());
    table.as_array()?.iter().map(|row| Some(row.as_array()?.iter().map(text).collect())).collect()
}

/// A number, or a blank to be filled in.
fn is_value(cell: &str) -> bool {
    AMOUNT.is_match(cell) || cell.parse::<f64>().is_ok() || !cell.contains(char::is_alphanumeric)
}

fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year: u32| (1800..=2100).contains(&year))
}

/// Whether a question can name this row, and an answer that names it be told from other answers.
fn is_name(cell: &str) -> bool {
    let lower = cell.to_lowercase();
    let is_word = cell.contains(char::is_alphabetic) && !AMOUNT.is_match(cell);
    let is_confusing = ["yes", "no"].contains(&lower.as_str())
        || lower.contains(" or ")
        || cell.contains(|c: char| c == '?' || c.is_control());
    (is_word || is_year(cell)) && !is_confusing && cell.chars().count() <= MAX_NAME_CHARS
}

/// A column whose cells are all numbers of one unit.
fn amounts<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Vec<Amount<'a>>> {
    let amounts: Vec<Amount> = cells.map(Amount::read).collect::<Option<_>>()?;
    let unit = |amount: &Amount<'a>| (amount.currency, amount.suffixes);
    // Beside 950, 1.200 may be more than a thousand.
    let may_group_by_points = amounts.iter().any(|amount| amount.decimals == 3)
        && amounts.iter().any(|amount| amount.decimals == 0)
        && amounts.iter().all(|amount| [0, 3].contains(&amount.decimals));
    (amounts.iter().all(|amount| unit(amount) == unit(&amounts[0])) && !may_group_by_points)
        .then_some(amounts)
}

/// What to call the values of a column, or `None` where its heading does not single it out.
fn measure(header: &[String], column: usize) -> Option<String> {
    let heading = &header[column];
    if header.len() > 2 {
        let is_unique = header.iter().filter(|other| other.eq_ignore_ascii_case(heading)).count() == 1;
        let is_name = !heading.is_empty() && heading.chars().count() <= MAX_NAME_CHARS;
        return (is_unique && is_name).then(|| format!("\"{heading}\" value"));
    }
    let noun = heading.split(" (").next().unwrap_or_default().to_lowercase();
    Some(if noun.starts_with("number of ") || MEASURES.contains(&noun.as_str()) {
        noun
    } else {
        "value".to_owned()
    })
}

/// What to call a row: the first heading, where that is a plain noun.
fn item(header: Option<&[String]>) -> String {
    let heading = header.map_or(String::new(), |header| header[0].to_lowercase());
    let is_noun = (1..=2).contains(&heading.split_whitespace().count())
        && heading.chars().all(|c| c.is_ascii_alphabetic() || c == ' ');
    if is_noun { inflect(&heading, 1) } else { "item".to_owned() }
}
