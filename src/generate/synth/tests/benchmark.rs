//! What must stay as it is: the benchmark, and the charts that published results rest on.

use super::*;
use crate::generate::synth::benchmark::{self, TEST_IMAGES, TRAINING_IMAGES};

/// Covers the drawings and not their pixels, whose rounding may depend on the CPU.
fn fingerprint(plans: impl Iterator<Item = Plan>) -> String {
    let mut hasher = blake3::Hasher::new();
    for (picture, records) in plans.map(Plan::compose) {
        hasher.update(picture.svg().as_bytes());
        for record in &records {
            let questions: Vec<_> = record
                .questions
                .iter()
                .map(|asked| (&asked.question, &asked.choices, &asked.answer))
                .collect();
            let fields =
                (&record.id, view(record), &record.category, questions, &record.answer_map, &record.extra);
            serde_json::to_writer(&mut hasher, &fields).unwrap();
        }
    }
    hasher.finalize().to_hex()[..16].to_owned()
}

#[test]
fn the_benchmark_is_that_of_its_version() {
    let found = fingerprint((0..TEST_IMAGES + TRAINING_IMAGES).map(benchmark::plan));
    assert_eq!(
        (benchmark::VERSION, found.as_str()),
        (1, "1714e4a7fa5450d6"),
        "raise the version, and measure again"
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_renderer_still_gives_the_benchmark_its_pixels() {
    let mut hasher = blake3::Hasher::new();
    for (picture, _) in (0..33).map(|index| benchmark::plan(index).compose()) {
        hasher.update(image::load_from_memory(&picture.png().unwrap()).unwrap().as_bytes());
    }
    assert_eq!(&hasher.finalize().to_hex()[..16], "a6a4211ece20d5f0");
}

#[test]
fn charts_are_those_that_the_results_were_measured_on() {
    let options = SynthOptions { kinds: vec![Kind::Bar, Kind::Line, Kind::Pie], ..SynthOptions::default() };
    assert_eq!(fingerprint((0..60).map(|index| plan(&options, index))), "84393f064c68a9e5");
}

#[test]
fn only_the_test_split_has_held_out_wording_and_it_has_no_other() {
    assert!(templates(Phrasing::Usual).is_disjoint(&templates(Phrasing::HeldOut)));
    let ordinary = (0..550).map(|index| plan(&SynthOptions::default(), index));
    let (mut templates, mut drawings) = (Templates::default(), BTreeSet::new());
    for plan in (0..TEST_IMAGES + TRAINING_IMAGES).map(benchmark::plan).chain(ordinary) {
        let expected = if plan.split == Some("test") { Phrasing::HeldOut } else { Phrasing::Usual };
        let (picture, records) = plan.compose();
        assert!(drawings.insert(*blake3::hash(picture.svg().as_bytes()).as_bytes()), "{}", records[0].id);
        for asked in records.iter().flat_map(|record| &record.questions) {
            assert_eq!(templates.of(&asked.question).0, expected, "{}", asked.question);
        }
    }
}

#[test]
fn every_answer_of_the_test_split_follows_from_its_text_view() {
    (0..TEST_IMAGES)
        .flat_map(|index| benchmark::plan(index).compose().1)
        .for_each(|record| assert_follows_from_text(&record));
}
