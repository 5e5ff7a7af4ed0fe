use std::collections::{BTreeMap, BTreeSet};

use resvg::usvg::Node;

use super::canvas::SIZE;
use super::*;
use crate::generate::pairs::oracle::{Asked, BlindGuesser, Sheet, assert_fits_map};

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

#[test]
fn no_blind_strategy_beats_chance_by_three_points() {
    for (difficulty, possible_counts) in [(Difficulty::Easy, 3.0), (Difficulty::Hard, 4.0)] {
        // Each question in three degrees of detail: its template, that with its numbers, its text.
        let keyed = |seed| {
            let mut items = Vec::new();
            for record in records(seed, difficulty, 5000) {
                let sheet = sheet(&record);
                for question in record.questions {
                    let asked = sheet.parse(&question.question);
                    let chance = match question.answer[0].as_str() {
                        _ if asked.alternatives().is_some() => 0.5,
                        "yes" | "no" => 0.5,
                        _ if record.category.as_deref() == Some("count") => 1.0 / possible_counts,
                        _ => 1.0 / sheet.len() as f64,
                    };
                    let keys = [
                        asked.template(),
                        format!("{} {:?}", asked.template(), asked.number),
                        question.question,
                    ];
                    items.push((keys, asked, question.answer[0].clone(), chance));
                }
            }
            items
        };
        let (fitted, tested) = (keyed(1), keyed(2));
        let guessers =
            [0, 1, 2].map(|key| BlindGuesser::fit(fitted.iter().map(|item| (&item.0[key], &item.2))));

        // A strategy is scored on the questions where it has a guess.
        let mut edges: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for (keys, asked, answer, chance) in &tested {
            let Asked { number, .. } = asked;
            let is_closed = answer == "yes" || answer == "no";
            let guesses = [
                ("template", guessers[0].guess(&keys[0])),
                ("template and number", guessers[1].guess(&keys[1])),
                ("whole question", guessers[2].guess(&keys[2])),
                ("first option", asked.alternatives().map(|both| both[0].clone())),
                ("last option", asked.alternatives().map(|both| both[1].clone())),
                ("named number", number.map(|number| number.to_string())),
                ("yes", is_closed.then(|| "yes".to_owned())),
                ("no", is_closed.then(|| "no".to_owned())),
            ];
            for (strategy, guess) in guesses {
                let edge = guess.map(|guess| f64::from(&guess == answer) - chance);
                edges.entry(strategy).or_default().extend(edge);
            }
        }
        for (strategy, edges) in edges {
            let edge = edges.iter().sum::<f64>() / edges.len() as f64;
            println!("{difficulty:?} {strategy}: {edge:.4} over {}", edges.len());
            assert!(edges.len() > 1000 && edge < 0.03, "{difficulty:?}: {strategy} beats chance by {edge}");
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
