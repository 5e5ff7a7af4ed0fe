use std::collections::{BTreeMap, BTreeSet};

use resvg::usvg::Node;

use super::canvas::SIZE;
use super::*;
use crate::generate::pairs::oracle::{BlindGuesser, Sheet, assert_fits_map};

fn scenes(seed: u64, difficulty: Difficulty, count: usize) -> impl Iterator<Item = (Canvas, Vec<Record>)> {
    let options = SynthOptions { seed, difficulty, ..SynthOptions::default() };
    (0..count).map(move |index| compose(&options, index, Path::new("chart.png")))
}

fn records(seed: u64, difficulty: Difficulty, count: usize) -> Vec<Record> {
    scenes(seed, difficulty, count / 2).flat_map(|(_, records)| records).collect()
}

fn sheet(record: &Record) -> Sheet {
    Sheet::read(record.text_view().unwrap().unwrap().lines().skip(2))
}

fn texts(picture: &Canvas) -> Vec<resvg::usvg::Text> {
    let text = |node: &Node| if let Node::Text(text) = node { Some((**text).clone()) } else { None };
    picture.tree().unwrap().root().children().iter().filter_map(text).collect()
}

#[test]
fn every_answer_follows_from_the_text_view() {
    for &difficulty in Difficulty::value_variants() {
        let records = records(7, difficulty, 1500);
        for record in &records {
            for question in &record.questions {
                assert_eq!(question.answer, [sheet(record).answer(&question.question)], "{record:#?}");
            }
            assert_fits_map(record);
        }
        assert!(records.chunks(2).all(|chart| chart[0].category != chart[1].category));
        let differing = records.iter().filter(|pair| pair.questions[0].answer != pair.questions[1].answer);
        assert!(differing.count() > records.len() / 2);
        assert_eq!(records.iter().map(|record| &record.category).collect::<BTreeSet<_>>().len(), 5);
    }
}

/// A question as a strategy that sees no view meets it.
struct BlindItem {
    /// In three degrees of detail: its template, that with its number, and its text.
    keys: [String; 3],
    number: Option<u32>,
    /// For an either/or question, "first" or "second".
    answer: String,
    sort: &'static str,
    chance: f64,
}

fn blind_items(seed: u64, difficulty: Difficulty, possible_counts: usize) -> Vec<BlindItem> {
    let mut items = Vec::new();
    for record in records(seed, difficulty, 10_000) {
        let sheet = sheet(&record);
        for question in record.questions {
            let (asked, label) = (sheet.parse(&question.question), question.answer[0].as_str());
            let (sort, answer, options) = match asked.alternatives() {
                Some([first, _]) => ("either/or", if first == label { "first" } else { "second" }, 2),
                None if ["yes", "no"].contains(&label) => ("yes/no", label, 2),
                None if record.category.as_deref() == Some("count") => ("count", label, possible_counts),
                None => ("open", label, sheet.len()),
            };
            let (template, number, answer) = (asked.template(), asked.number, answer.to_owned());
            let keys = [template.clone(), format!("{template} {number:?}"), question.question];
            items.push(BlindItem { keys, number, answer, sort, chance: 1.0 / options as f64 });
        }
    }
    items
}

#[test]
fn no_blind_strategy_beats_chance_by_three_points() {
    for (difficulty, possible_counts) in
        [(Difficulty::Easy, 3), (Difficulty::Medium, 3), (Difficulty::Hard, 4)]
    {
        let [fitted, tested] = [1, 2].map(|seed| blind_items(seed, difficulty, possible_counts));
        let guessers =
            [0, 1, 2].map(|key| BlindGuesser::fit(fitted.iter().map(|item| (&item.keys[key], &item.answer))));
        // Each sort of question is scored apart, so that losing on one cannot hide winning on another.
        let mut edges: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for item in &tested {
            let fixed = ["yes", "no", "first", "second"].map(|guess| (guess, Some(guess.to_owned())));
            let informed = [
                ("template", guessers[0].guess(&item.keys[0])),
                ("template and number", guessers[1].guess(&item.keys[1])),
                ("whole question", guessers[2].guess(&item.keys[2])),
                ("named number", item.number.map(|number| number.to_string())),
            ];
            for (strategy, guess) in fixed.into_iter().chain(informed) {
                let edge = guess.map_or(0.0, |guess| f64::from(guess == item.answer) - item.chance);
                edges.entry((item.sort, strategy)).or_default().push(edge);
            }
        }
        assert_eq!(edges.len(), 4 * 8);
        for (strategy, edges) in edges {
            let edge = edges.iter().sum::<f64>() / edges.len() as f64;
            assert!(edge < 0.03, "{difficulty:?}: {strategy:?} beats chance by {edge}");
        }
    }
}

#[test]
fn pictures_show_what_is_asked_and_no_texts_touch() {
    for &difficulty in Difficulty::value_variants() {
        for (picture, records) in scenes(3, difficulty, 60) {
            let (view, texts) = (records[0].text_view().unwrap().unwrap(), texts(&picture));
            let shows = |wanted: &str| texts.iter().any(|text| text.chunks()[0].text() == wanted);
            let has_lookup = records.iter().any(|record| record.category.as_deref() == Some("lookup"));
            assert!(shows(view.lines().next().unwrap()));
            for (name, value) in view.lines().skip(2).filter_map(|row| row.split_once(" | ")) {
                assert!(shows(name) && (shows(value) || !has_lookup), "{view}");
            }
            let inked: Vec<_> = texts.iter().map(|text| text.flattened().bounding_box().unwrap()).collect();
            for (index, ink) in inked.iter().enumerate() {
                let is_inside =
                    ink.left().min(ink.top()) >= 0.0 && f64::from(ink.right().max(ink.bottom())) <= SIZE;
                let is_apart = inked[..index].iter().all(|other| other.intersect(ink).is_none());
                assert!(
                    is_inside && is_apart,
                    "{:?} in {}\n{view}",
                    texts[index].chunks()[0].text(),
                    records[0].id
                );
            }
        }
    }
}
