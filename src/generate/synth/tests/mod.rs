mod benchmark;
mod blind;
mod oracle;
mod pictures;

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use clap::ValueEnum;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::{Regex, RegexSet};

use super::*;
use crate::generate::pairs::oracle::assert_fits_map;
use crate::generate::pairs::wording::templates;

const PHRASINGS: [Phrasing; 2] = [Phrasing::Usual, Phrasing::HeldOut];

/// The record's `scene`, or else its `kind`.
fn sort(record: &Record) -> &str {
    record.extra.get("scene").unwrap_or(&record.extra["kind"]).as_str().unwrap()
}

fn view(record: &Record) -> String {
    record.text_view().unwrap().unwrap()
}

/// Finds the template that a question was made from: of those that fit, the one with the most text.
#[derive(Default)]
struct Templates(HashMap<String, (Phrasing, &'static str)>);

impl Templates {
    fn of(&mut self, question: &str) -> (Phrasing, &'static str) {
        type Known = Vec<(usize, Phrasing, &'static str)>;
        static ALL: LazyLock<(RegexSet, Known)> = LazyLock::new(|| {
            let slot = Regex::new(r"\{\w+\}").unwrap();
            let all =
                PHRASINGS.into_iter().flat_map(|set| templates(set).into_iter().map(move |text| (set, text)));
            let (patterns, known): (Vec<_>, _) = all
                .map(|(set, template)| {
                    let parts: Vec<_> = slot.split(template).map(regex::escape).collect();
                    (format!("^{}$", parts.join("[ -~]+")), (parts.concat().len(), set, template.as_str()))
                })
                .unzip();
            (RegexSet::new(patterns).unwrap(), known)
        });
        *self.0.entry(question.to_owned()).or_insert_with(|| {
            let fitting = ALL.0.matches(question).into_iter().map(|index| ALL.1[index]);
            fitting.max_by_key(|(length, ..)| *length).map(|(_, set, template)| (set, template)).unwrap()
        })
    }
}

fn assert_follows_from_text(record: &Record) {
    for question in &record.questions {
        assert_eq!(question.answer, [oracle::answer(sort(record), &view(record), question)], "{record:#?}");
        let options = oracle::options(question);
        let is_offered = options.is_empty() || options.contains(&question.answer[0]);
        assert!(is_offered && options.len() <= 6, "{record:#?}");
        assert_eq!(BTreeSet::from_iter(&options).len(), options.len(), "{record:#?}");
    }
    assert_fits_map(record);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_answer_follows_from_the_text_view(seed: u64, pairs_per_image in 1..=4usize) {
        for (&difficulty, phrasing) in Difficulty::value_variants().iter().flat_map(|level| PHRASINGS.map(|set| (level, set))) {
            let options = SynthOptions { seed, difficulty, pairs_per_image, ..SynthOptions::default() };
            for index in 0..options.subjects().len() {
                let (_, records) = Plan { phrasing, ..plan(&options, index) }.compose();
                prop_assert_eq!(records.len(), pairs_per_image);
                records.iter().for_each(assert_follows_from_text);
            }
        }
    }
}

#[test]
fn scenes_are_in_the_category_that_was_asked_for() {
    let mut settings = BTreeSet::new();
    for &category in Category::value_variants() {
        let options =
            SynthOptions { categories: vec![category], pairs_per_image: 4, ..SynthOptions::default() };
        for record in (0..30).flat_map(|index| plan(&options, index).compose().1) {
            assert_eq!(record.category.as_deref().unwrap(), category.to_possible_value().unwrap().get_name());
            settings.insert(sort(&record).to_owned());
        }
    }
    assert_eq!(settings.len(), 13);
}

#[test]
fn other_kinds_ask_about_another_category_each_time() {
    let kinds = vec![Kind::Bar, Kind::Line, Kind::Pie, Kind::Table, Kind::Shop];
    let options = SynthOptions { kinds, pairs_per_image: 4, ..SynthOptions::default() };
    for (_, records) in (0..100).map(|index| plan(&options, index).compose()) {
        assert_eq!(BTreeSet::from_iter(records.iter().map(|record| &record.category)).len(), 4);
    }
}
