//! What a chart is about.

use std::iter::once;
use std::sync::LazyLock;

use rand::prelude::*;
use serde::Deserialize;

use crate::generate::pairs::series::{Entry, Series};

static SUBJECTS: LazyLock<Subjects> =
    LazyLock::new(|| toml::from_str(include_str!("topics.toml")).expect("the topics file is valid"));

#[derive(Deserialize)]
struct Subjects {
    groups: Vec<Subject>,
    periods: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    item: String,
    items: String,
    names: Vec<String>,
    /// A column's heading, and the same as a singular noun for questions.
    measures: Vec<(String, String)>,
}

pub struct Topic {
    pub title: String,
    pub item: &'static str,
    pub items: &'static str,
    pub measure: &'static str,
    pub names: Vec<&'static str>,
    pub heading: &'static str,
    /// Every heading and measure that suits the names.
    pub measures: &'static [(String, String)],
}

impl Topic {
    /// A topic with `count` names, which may follow each other in time.
    pub fn choose(over_time: bool, count: usize, rng: &mut impl Rng) -> Self {
        let subjects = if over_time { &SUBJECTS.periods } else { &SUBJECTS.groups };
        let subject = subjects.choose(rng).expect("there are subjects");
        let mut names: Vec<&str> = subject.names.iter().map(String::as_str).collect();
        if over_time {
            names.drain(..rng.random_range(0..=names.len() - count));
        } else {
            names.shuffle(rng);
        }
        names.truncate(count);
        let (heading, measure) = subject.measures.choose(rng).expect("every subject has a measure");
        let link = if rng.random() { "by" } else { "per" };
        let title = format!("{heading} {link} {}", subject.item);
        Self {
            title,
            item: &subject.item,
            items: &subject.items,
            measure,
            names,
            heading,
            measures: &subject.measures,
        }
    }

    /// The heading over the names.
    fn names_heading(&self) -> String {
        let (initial, rest) = self.item.split_at(1);
        format!("{}{rest}", initial.to_uppercase())
    }

    /// A header, and a row for each name with its value in each of `columns`.
    pub fn cells(&self, columns: &[(&str, Series)]) -> Vec<Vec<String>> {
        let headings = columns.iter().map(|(heading, _)| (*heading).to_owned());
        let row = |(index, name): (usize, &&str)| {
            let values = columns.iter().map(|(_, series)| series.entries[index].shown.clone());
            once((*name).to_owned()).chain(values).collect()
        };
        let header = once(self.names_heading()).chain(headings).collect();
        once(header).chain(self.names.iter().enumerate().map(row)).collect()
    }

    pub fn series(&self, measure: &str, values: Vec<u32>) -> Series {
        let entries = self.names.iter().zip(values).map(|(name, value)| Entry::whole(*name, value)).collect();
        Series { item: self.item.to_owned(), measure: measure.to_owned(), entries }
    }
}

/// The text view: a title, then a line for each row.
pub fn as_text(title: &str, cells: &[Vec<String>]) -> String {
    cells.iter().fold(title.to_owned(), |text, row| format!("{text}\n{}", row.join(" | ")))
}
