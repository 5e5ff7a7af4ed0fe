//! What a chart is about.

use std::sync::LazyLock;

use rand::prelude::*;
use serde::Deserialize;

use super::Shape;
use crate::generate::pairs::series::Entry;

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
    heading: &'static str,
}

impl Topic {
    /// A topic with `count` names, which for a line follow each other in time.
    pub fn choose(shape: Shape, count: usize, rng: &mut impl Rng) -> Self {
        let subjects = if shape == Shape::Line { &SUBJECTS.periods } else { &SUBJECTS.groups };
        let subject = subjects.choose(rng).expect("there are subjects");
        let mut names: Vec<&str> = subject.names.iter().map(String::as_str).collect();
        if shape == Shape::Line {
            names.drain(..rng.random_range(0..=names.len() - count));
        } else {
            names.shuffle(rng);
        }
        names.truncate(count);
        let (heading, measure) = subject.measures.choose(rng).expect("every subject has a measure");
        let link = if rng.random() { "by" } else { "per" };
        let title = format!("{heading} {link} {}", subject.item);
        Self { title, item: &subject.item, items: &subject.items, measure, names, heading }
    }

    /// The text view: the title, a header and a row for each entry.
    pub fn table(&self, entries: &[Entry]) -> String {
        let (initial, rest) = self.item.split_at(1);
        let header = format!("{}\n{}{rest} | {}", self.title, initial.to_uppercase(), self.heading);
        entries.iter().fold(header, |table, entry| format!("{table}\n{} | {}", entry.name, entry.shown))
    }
}
