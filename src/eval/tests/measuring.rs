use serde_json::json;

use super::*;
use crate::data::TextView;

/// Pairs whose labels are yes and no, with these replies.
fn pairs(replies: &[(&str, &str)], labelled: bool) -> Evaluation {
    let line = |id: usize, question: &str, gold: &str, response: &str| {
        json!({
            "id": id, "question": question, "gold": labelled.then_some(gold), "response": response,
            "answer_map": [["yes", "no"], ["no", "yes"]],
        })
    };
    let lines = replies.iter().enumerate().flat_map(|(id, (first, second))| {
        [line(id, "Is it bright?", "yes", first), line(id, "Is it dark?", "no", second)]
    });
    Workspace::new().score("out", &lines.collect::<Vec<_>>()).unwrap()
}

#[test]
fn the_cells_of_a_pair_and_kappa() {
    // The two-by-two table 20, 5, 10, 15 has 70% agreement, 50% by chance, and a kappa of 0.4.
    let cells = [(("yes", "no"), 20), (("yes", "yes"), 5), (("no", "no"), 10), (("no", "yes"), 15)];
    let replies: Vec<_> = cells.into_iter().flat_map(|(pair, count)| vec![pair; count]).collect();
    let evaluation = pairs(&replies, true);
    for (name, expected) in [
        ("robust_accuracy", 0.4),
        ("only_first_right", 0.1),
        ("only_second_right", 0.2),
        ("consistently_wrong", 0.3),
        ("logical_consistency", 0.7),
        ("contradiction_rate", 0.3),
        ("accuracy", 0.55),
        ("kappa", 0.4),
    ] {
        assert!((value(&evaluation, name) - expected).abs() < 1e-12, "{name}");
    }
    assert_eq!(pairs(&[("yes", "no"); 3], true).metrics.get("kappa"), None);
}

#[test]
fn garbling_a_reply_never_raises_consistency() {
    let evaluation = pairs(&[("", ""), ("", "yes"), ("no", ""), ("yes", "")], true);
    assert_eq!(value(&evaluation, "logical_consistency"), 0.0);
    assert_eq!(value(&evaluation, "consistently_wrong"), 0.0);
    assert_eq!((value(&evaluation, "unparsed_pairs"), value(&evaluation, "judged_pairs")), (1.0, 0.0));
    assert_eq!((value(&evaluation, "unparsed"), value(&evaluation, "accuracy")), (5.0 / 8.0, 1.0 / 8.0));
}

#[test]
fn an_answer_map_finds_contradictions_without_labels() {
    let evaluation = pairs(&[("yes", "no"), ("no", "yes"), ("yes", "yes"), ("yes", "")], false);
    let rate = evaluation.metrics.get("contradiction_rate").unwrap();
    assert_eq!((rate.value, rate.n, value(&evaluation, "judged_pairs")), (1.0 / 3.0, 3, 0.75));
    assert_eq!(
        (evaluation.metrics.get("accuracy"), evaluation.metrics.get("logical_consistency")),
        (None, None)
    );
}

#[test]
fn pairs_are_formed_within_one_view() {
    let line = |view, question, response| json!({"id": 1, "view": view, "question": question, "gold": "yes", "response": response});
    let lines = [
        line("image", "Is it a?", "yes"),
        line("text", "Is it a?", "yes"),
        line("image", "Is it b?", "yes"),
        line("text", "Is it b?", "no"),
        line("image", "Is it c?", ""),
        line("text", "Is it c?", ""),
    ];
    let evaluation = Workspace::new().score("out", &lines).unwrap();
    assert_eq!(
        evaluation.metrics.get("robust_accuracy").map(|pairs| (pairs.value, pairs.n)),
        Some((1.0 / 6.0, 6))
    );
    let values = ["consistency_ratio", "image_accuracy", "text_accuracy", "accuracy"]
        .map(|name| value(&evaluation, name));
    assert_eq!(values, [1.0 / 3.0, 2.0 / 3.0, 1.0 / 3.0, 0.5]);
}

#[test]
fn metrics_json_has_the_names_at_its_top_and_under_categories() {
    let workspace = Workspace::new();
    workspace.evaluate(&workspace.records(4), &Scripted::agreeable(), &EvalOptions::default()).unwrap();
    let metrics: Value = serde_json::from_str(&read(&workspace.path("out/metrics.json"))).unwrap();
    assert_eq!(
        metrics["accuracy"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["value", "low", "high", "n"]
    );
    assert_eq!(
        (&metrics["accuracy"]["value"], &metrics["contradiction_rate"]["value"]),
        (&json!(0.5), &json!(1.0))
    );
    assert_eq!(metrics["categories"]["day"]["only_first_right"]["value"], 1.0);
    assert_eq!(metrics["categories"]["night"]["only_first_right"]["value"], 0.0);
}

#[test]
fn official_metrics_keep_their_quirks_and_count_the_image_view() {
    let workspace = Workspace::new();
    let mut records = workspace.records(2);
    for (record, year) in records.iter_mut().zip(["2020", "1500"]) {
        (record.questions, record.answer_map) = (vec![question("In which year?", year)], Vec::new());
        (record.benchmark, record.text) = (Some("chartqa".into()), Some(TextView::Inline("A table".into())));
    }
    let model = Scripted::new(|prompt| says(if prompt.images.is_empty() { "7" } else { "2019" }));
    workspace.evaluate(&records, &model, &EvalOptions::default()).unwrap();
    let loaded = Evaluation::load(&workspace.path("out")).unwrap();
    let relaxed = loaded.metrics.get("relaxed_accuracy").unwrap();
    assert_eq!((relaxed.value, relaxed.n, value(&loaded, "accuracy")), (0.5, 2, 0.0));
}
