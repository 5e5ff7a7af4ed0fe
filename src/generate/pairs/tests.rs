use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use serde_json::json;

use super::oracle::{Sheet, assert_fits_map};
use super::*;
use crate::data::{ImageSource, Object, Question, TextView};

fn pairs(records: Vec<Record>) -> Result<Vec<Record>> {
    let mut pairs = Vec::new();
    derive(&Dataset::from_records(records), &PairOptions::default(), |pair| {
        pairs.push(pair.clone());
        Ok(())
    })?;
    Ok(pairs)
}

/// A photo of 100 by 100 pixels.
fn photo(id: usize, objects: &[(&str, [f64; 4])]) -> Record {
    Record {
        id: id.to_string(),
        images: vec![ImageSource::File(format!("{id}.jpg").into())],
        objects: objects
            .iter()
            .map(|&(label, bbox)| Object { label: label.into(), bbox, crowd: false })
            .collect(),
        extra: [("width".into(), 100.into()), ("height".into(), 100.into())].into_iter().collect(),
        ..Record::default()
    }
}

fn text(text: &str) -> Record {
    Record { text: Some(TextView::Inline(text.into())), ..Record::default() }
}

/// The facts about a photo, as text.
fn facts(record: &Record) -> BTreeSet<String> {
    let photo = Photo::of(record).unwrap().unwrap();
    let nouns = photo.labels().map(|label| (label, nouns::Noun::new(label))).collect();
    photo
        .facts(&nouns)
        .iter()
        .map(|(topic, outcome)| format!("{topic:?} {outcome}").replace('"', ""))
        .collect()
}

/// The measure and the values of each column that is read.
fn columns(table: &str) -> Vec<(String, Vec<f64>)> {
    let all = Table::of(&text(table)).unwrap().map_or(Vec::new(), |table| table.series());
    all.into_iter().map(|series| (series.measure, series.entries.iter().map(|e| e.value).collect())).collect()
}

#[test]
fn clear_boxes_give_their_facts() {
    let record = photo(0, &[("Dog", [5.0, 20.0, 25.0, 75.0]), ("cat", [70.0, 2.0, 15.0, 15.0])]);
    let expected = [
        "Count(cat) 1",
        "Count(dog) 1",
        "One(AtTheTop, cat) 1",
        "One(OnTheLeft, cat) 0",
        "One(OnTheLeft, dog) 1",
        "One(Present, cat) 1",
        "One(Present, dog) 1",
        "One(Tall, cat) 0",
        "One(Tall, dog) 1",
        "One(Wide, cat) 0",
        "One(Wide, dog) 0",
        "Two(Above, cat, dog) 1",
        "Two(Larger, cat, dog) 0",
        "Two(LeftOf, cat, dog) 0",
    ];
    assert_eq!(Vec::from_iter(facts(&record)), expected);
}

#[test]
fn doubtful_boxes_give_at_most_presence() {
    let (clear, apart) = ([5.0, 5.0, 20.0, 20.0], [60.0, 60.0, 20.0, 20.0]);
    let mut crowded = photo(0, &[("dog", clear), ("dog", apart)]);
    crowded.objects[1].crowd = true;
    for record in [
        crowded,
        photo(0, &[("dog", clear), ("dog", [60.0, 60.0, 3.0, 3.0])]),
        photo(0, &[("dog", clear), ("dog", [7.0, 7.0, 20.0, 20.0])]),
        photo(0, &[("dog", clear), ("dog", [0.0, 60.0, 5.0, 30.0])]),
        photo(0, &[("car", clear), ("truck", apart)]),
        photo(0, &[("book", clear), ("book", apart)]),
    ] {
        let facts = facts(&record);
        assert!(!facts.is_empty() && facts.iter().all(|fact| fact.contains("Present")), "{facts:?}");
    }
    assert!(
        facts(&photo(0, &[("dog", [5.0, 5.0, 4.0, 4.0]), ("7", clear), ("dining table", apart)])).is_empty()
    );
    let overlapping =
        facts(&photo(0, &[("dog", [10.0, 10.0, 40.0, 40.0]), ("cat", [40.0, 40.0, 45.0, 45.0])]));
    assert!(!overlapping.iter().any(|fact| fact.starts_with("Two")), "{overlapping:?}");
}

#[test]
fn a_missing_box_alone_does_not_make_a_thing_absent() {
    let mut record = photo(0, &[("truck", [5.0, 5.0, 20.0, 20.0]), ("pizza", [50.0, 5.0, 1.0, 1.0])]);
    record.caption = Some("Two puppies, asleep.".into());
    let photo = Photo::of(&record).unwrap().unwrap();
    let labels = ["truck", "pizza", "bus", "fork", "dog", "zebra"];
    let nouns = labels.into_iter().map(|label| (label, nouns::Noun::new(label))).collect::<BTreeMap<_, _>>();
    assert_eq!(
        Vec::from_iter(labels.into_iter().filter(|label| photo.lacks(&nouns[label], &nouns))),
        ["zebra"]
    );
}

#[test]
fn priors_do_not_help_with_photos() {
    // A world full of regularities: people are everywhere, kites mostly high, elephants mostly large.
    let rng = &mut seed::rng(0, "test", &[]);
    let world = [
        ("person", 0.7, 70.0, 30.0),
        ("person", 0.4, 70.0, 30.0),
        ("kite", 0.3, 25.0, 20.0),
        ("elephant", 0.2, 20.0, 79.0),
    ];
    let scene = |id| {
        let mut objects = vec![("clock", [45.0, 45.0, 12.0, 12.0])];
        for (label, share, lowest, largest) in world {
            let (top, side): (f64, f64) = (rng.random_range(1.0..lowest), rng.random_range(11.0..largest));
            let bbox = [rng.random_range(0.0..100.0 - side), top, side, side];
            objects.extend(rng.random_bool(share).then_some((label, bbox)));
        }
        photo(id, &objects)
    };
    let pairs = pairs((0..400).map(scene).collect()).unwrap();

    let mut answers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Question { question, answer, .. } in pairs.iter().flat_map(|pair| &pair.questions) {
        answers.entry(question).or_default().push(&answer[0]);
    }
    for (question, answers) in
        answers.iter().filter(|(text, _)| !text.contains("left") && !text.contains("right"))
    {
        let is_majority =
            |answer| 2 * answers.iter().filter(|other| *other == answer).count() > answers.len();
        assert!(!answers.iter().any(is_majority), "{question} {answers:?}");
    }
    pairs.iter().for_each(assert_fits_map);
    let categories: BTreeSet<_> = pairs.iter().filter_map(|pair| pair.category.as_deref()).collect();
    assert_eq!(Vec::from_iter(categories), ["count", "position", "presence", "size"]);
    assert!(pairs.len() > 800 && pairs.chunk_by(|a, b| a.images == b.images).all(|photo| photo.len() <= 8));
}

#[test]
fn photos_of_single_objects_still_give_presence_pairs() {
    let alone = |(id, label)| photo(id, &[(label, [30.0, 30.0, 40.0, 40.0])]);
    assert_eq!(pairs(["wrench", "hammer"].into_iter().enumerate().map(alone).collect()).unwrap().len(), 4);
}

#[test]
fn every_answer_follows_from_a_table_with_ties() {
    let rng = &mut seed::rng(0, "test", &[]);
    let table = |_| {
        let rows = ["Ada", "Bo", "Cy", "Di", "Ed"].map(|name| format!("{name} | {}", rng.random_range(1..7)));
        text(&format!("Name | Score\n{}", rows.join("\n")))
    };
    let pairs = pairs((0..200).map(table).collect()).unwrap();
    assert!(pairs.len() > 1400);
    for pair in &pairs {
        let text = pair.text_view().unwrap().unwrap();
        for Question { question, answer, .. } in &pair.questions {
            assert_eq!(*answer, [Sheet::read(text.lines(), question).answer(question)]);
        }
        assert_fits_map(pair);
    }
    assert_eq!(pairs.iter().map(|pair| &pair.id).collect::<BTreeSet<_>>().len(), pairs.len());
}

#[test]
fn tables_are_read_as_people_write_them() {
    for (table, measure, values) in [
        ("lamp | $1,200.50\nrug | $64.00", "price", [1200.5, 64.0]),
        ("figs | $2 per kg\nnuts | $3 per kg", "price", [2.0, 3.0]),
        ("Water\nMonth | Change (in.)\nApril | -6\nMay | 4", "value", [-6.0, 4.0]),
        (
            "| Year | Number of wins |\r\n|---|--:|\r\n| 2001 | 3 |\r\n| 2002 | 5 |",
            "number of wins",
            [3.0, 5.0],
        ),
        ("Country | 2002\nPeru | 9%\nChile | 4%", "value", [9.0, 4.0]),
        ("Rome | 1960\nTokyo | 1964", "value", [1960.0, 1964.0]),
        ("Cause | May | June\nParks | $12 | ?\nPets | $7 | $3", "\"May\" value", [12.0, 7.0]),
    ] {
        assert_eq!(columns(table), [(measure.to_owned(), values.to_vec())], "{table}");
    }
}

#[test]
fn doubtful_tables_are_skipped() {
    for table in [
        "Stem | Leaf\n1 | 0\n2 | 5",
        "Salem | 7:00 A.M. | 7:15 A.M.\nYork | 9:00 A.M. | 9:15 A.M.\nBath | 9:45 A.M. | 10:00 A.M.",
        "Name | Score\nAda | 3\nBo | ?",
        "Name | Score\nAda | 3\nada | 4",
        "Name | Score\nAda | 3\nBo | 4 | 5",
        "figs | $2 per kg\nnuts | $3 per lb",
        "figs | $2\nnuts | €3",
        "Town | People\nUlm | 1.200\nHof | 950",
        "Town | Code\nUlm | 0731\nHof | 09281",
        "Ada | 1 | 2\nBo | 3 | 4\nCy | 5 | 6",
        "Name | Score | Score\nAda | 1 | 2\nBo | 3 | 4",
        "Ada | 0.12345\nBo | 0.5\nCy | 0.25",
        "Vote | Count\nYes | 3\nNo | 4",
        "Ada | 1\nBo | 2\nLast year\nCy | 3\nDi | 4",
    ] {
        assert_eq!(columns(table), [], "{table}");
    }
}

#[test]
fn no_label_is_one_that_the_parser_cannot_read() {
    let pairs = pairs(vec![text("Reply | Share\nNot sure | 3%\nOften | 5%\nRarely, if ever | 9%")]).unwrap();
    pairs.iter().for_each(assert_fits_map);
}

#[test]
fn a_table_is_used_once_and_its_labels_stay_behind() {
    let mut record = text("Prices as prose");
    record.images = vec![ImageSource::File("table.png".into())];
    record.questions = vec![Question { question: "Old?".into(), ..Question::default() }];
    record.benchmark = Some("tabmwp".into());
    record.extra.insert("table".into(), json!([["Name", "Age"], ["Ada", 3], ["Bo", "4"]]));
    let pairs = pairs(vec![record.clone(), record.clone()]).unwrap();
    assert_eq!(pairs.len(), 3, "two lookups and one comparison");
    for pair in pairs {
        assert_eq!((&pair.images, &pair.text), (&record.images, &record.text));
        assert!(pair.benchmark.is_none() && pair.extra.is_empty());
        assert!(pair.questions.iter().all(|asked| asked.question.contains("age")));
    }
}

#[test]
fn unusable_data_is_explained() {
    let error = |record| format!("{:#}", pairs(vec![record]).unwrap_err());
    assert!(error(text("Just prose.")).contains("neither boxes nor tables"));
    assert!(error(photo(0, &[("dog", [0.1, 0.1, 0.5, 0.5])])).contains("in pixels"));
    assert!(error(photo(0, &[("dog", [60.0, 60.0, 95.0, 95.0])])).contains("[left, top, width, height]"));
}
