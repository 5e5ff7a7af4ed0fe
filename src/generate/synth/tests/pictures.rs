//! What is written in the pictures can be read.

use resvg::usvg::{Node, Text};

use super::*;
use crate::generate::synth::canvas::SIZE;

fn texts(picture: &Canvas) -> Vec<Text> {
    let text = |node: &Node| if let Node::Text(text) = node { Some((**text).clone()) } else { None };
    picture.tree().unwrap().root().children().iter().filter_map(text).collect()
}

fn drawn(kinds: &[Kind], count: usize) -> impl Iterator<Item = (Vec<Text>, Vec<Record>)> {
    Difficulty::value_variants().iter().flat_map(move |&difficulty| {
        let options = SynthOptions { seed: 3, difficulty, kinds: kinds.to_vec(), ..SynthOptions::default() };
        (0..count)
            .map(move |index| plan(&options, index).compose())
            .map(|(picture, records)| (texts(&picture), records))
    })
}

#[test]
fn charts_and_tables_show_what_is_asked() {
    for (texts, records) in drawn(&[Kind::Bar, Kind::Line, Kind::Pie, Kind::Table], 40) {
        let view = view(&records[0]);
        let shows = |wanted: &str| texts.iter().any(|text| text.chunks()[0].text() == wanted);
        let has_lookup = records.iter().any(|record| record.category.as_deref() == Some("lookup"));
        assert!(shows(view.lines().next().unwrap()));
        for (name, values) in view.lines().skip(2).filter_map(|row| row.split_once(" | ")) {
            assert!(shows(name) && (values.split(" | ").all(shows) || !has_lookup), "{view}");
        }
    }
}

#[test]
fn no_text_touches_another_or_the_edge() {
    for (texts, records) in drawn(&[], 220) {
        let inked: Vec<_> = texts.iter().map(|text| text.flattened().bounding_box().unwrap()).collect();
        for (index, ink) in inked.iter().enumerate() {
            let is_inside =
                ink.left().min(ink.top()) >= 0.0 && f64::from(ink.right().max(ink.bottom())) <= SIZE;
            let is_apart = inked[..index].iter().all(|other| other.intersect(ink).is_none());
            let (text, record) = (texts[index].chunks()[0].text(), &records[0]);
            assert!(is_inside && is_apart, "{text:?} in {}\n{}", record.id, view(record));
        }
    }
}
