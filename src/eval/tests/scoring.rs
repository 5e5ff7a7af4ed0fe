use serde_json::json;

use super::*;

#[test]
fn rescoring_gives_the_same_metrics_and_finds_the_images() {
    let workspace = Workspace::new();
    let (records, model) = (workspace.records(4), Scripted::agreeable());
    let first = workspace.evaluate(&records, &model, &EvalOptions::default()).unwrap();
    let again = score(&workspace.path("out/predictions.jsonl"), &workspace.path("a/b"), false, None).unwrap();
    assert_eq!((&again.metrics, &again.settings.run), (&first.metrics, &first.settings.run));
    assert!(read(&workspace.path("a/b/predictions.jsonl")).contains(r#""image":"../../0.png""#));

    let out = workspace.path("out");
    assert!(error(score(&out, &out, false, None)).contains("--overwrite"));
    assert_eq!(score(&out, &out, true, None).unwrap().metrics, first.metrics);
    workspace.evaluate(&records, &model, &EvalOptions::default()).unwrap();
    assert_eq!(model.asked(), 8);
}

#[test]
fn a_file_as_people_save_it_scores_like_a_clean_one() {
    let workspace = Workspace::new();
    let clean = [
        json!({"id": "1", "question": "How many?", "gold": ["3"], "response": "3"}),
        json!({"id": "2", "question": "Is it red?", "gold": ["yes"], "response": "no"}),
        json!({"id": "3", "question": "Which?", "choices": ["cat", "dog"], "gold": ["dog"], "response": "dog"}),
    ];
    let saved = "\u{feff}{\"id\": 1, \"question\": \"How many?\", \"gold\": 3, \"response\": 3, \"mine\": 7}\r\n\r\n\
        {\"question\": \"Is it red?\", \"gold\": true, \"response\": \"no\", \"choices\": null, \"error\": null, \
          \"view\": null, \"truncated\": null, \"question_index\": 0.0, \"correct\": 1}\r\n\
        {\"id\": 4, \"question\": \"Which?\", \"choices\": [\"cat\", \"dog\"], \"gold\": \"B\", \"response\": \"dog\"}";
    let metrics = workspace.score_text("saved", saved).unwrap().metrics;
    assert_eq!(metrics, workspace.score("clean", &clean).unwrap().metrics);
    assert_eq!(metrics.get("accuracy").unwrap().value, 2.0 / 3.0);
    assert!(read(&workspace.path("saved/predictions.jsonl")).contains(r#""mine":7"#));
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let good = r#"{"id": 1, "question": "Q?", "gold": "a", "response": "a"}"#;
    for (bad, cause) in [
        (r#"{"id": 2, "question": "Q?", "gold": "a"}"#, "no `response`"),
        (r#"{"id": 2, "gold": "a", "response": "a"}"#, "missing field `question`"),
        (r#"{"id": 2, "question": "Q?", "answer": "a", "response": "b"}"#, "call the label `gold`"),
        (r#"{"id": 2, "question": "Q?", "response": "a", "view": "audio"}"#, "`image` or `text`"),
        (r#"{"id": 2, "question": "Q?", "choices": ["x", "y"], "gold": "z", "response": "x"}"#, "choices"),
        (
            r#"{"id": 2, "question": "Q?", "response": "a", "question_index": 2, "answer_map": [["a"]]}"#,
            "`answer_map`",
        ),
        (r#"{"id": 2, "question": "Q?", "resp"#, "one JSON object"),
        ("id,question,gold,response", "one JSON object"),
        (good, "already has a reply"),
    ] {
        let workspace = Workspace::new();
        let message = error(workspace.score_text("out", &format!("{good}\n\n{bad}\n")));
        assert!(message.contains("out.jsonl, row 3") && message.contains(cause), "{message}");
        assert!(!workspace.path("out/predictions.jsonl").exists());
    }
    assert!(error(Workspace::new().score_text("out", "\n")).contains("holds no predictions"));
}

#[test]
fn a_later_format_is_refused() {
    let workspace = Workspace::new();
    workspace.score("out", &[json!({"question": "Q?", "response": "a"})]).unwrap();
    std::fs::write(workspace.path("out/evaluation.json"), r#"{"format_version": 2}"#).unwrap();
    assert!(error(Evaluation::load(&workspace.path("out"))).contains("format version 2"));
}

#[test]
fn a_judge_settles_open_answers_once() {
    let workspace = Workspace::new();
    let line = |id, view, response| json!({"id": id, "view": view, "question": "What is in the room?", "gold": "sofa", "response": response});
    let lines =
        [line(1, "image", "sofa"), line(1, "text", "couch"), line(2, "image", "lamp"), line(2, "text", "")];
    assert_eq!(value(&workspace.score("out", &lines).unwrap(), "accuracy"), 0.25);

    let out = workspace.path("out");
    let broken = Scripted::new(|_| Err("429".into()));
    let unsettled = score(&out, &out, true, Some(&broken)).unwrap();
    assert!(error(unsettled.ensure_complete()).contains("the judge"));

    let judge = Scripted::new(|prompt| yes_or_no(prompt.text.contains("\"couch\"")));
    for _ in 0..2 {
        let judged = score(&out, &out, true, Some(&judge)).unwrap();
        assert_eq!((value(&judged, "accuracy"), value(&judged, "consistency_ratio")), (0.5, 0.5));
        assert_eq!((judged.metrics.counts.judged, judge.asked()), (1, 2));
        judged.ensure_complete().unwrap();
    }
    assert_eq!(value(&score(&out, &out, true, None).unwrap(), "accuracy"), 0.25);
}
