use serde_json::json;

use super::*;
use crate::data::TextView;
use crate::report::{self, SampleGroup, SampleReply, TrainingReport};

const MARKUP: &str = "\"></script><b id=injected>\u{1b}[2J";

#[test]
fn markup_stays_text_on_every_page_and_in_the_terminal() {
    let workspace = Workspace::new();
    let mut records = workspace.records(2);
    for record in &mut records {
        record.id += MARKUP;
        record.questions[0].question += MARKUP;
        (record.category, record.text) = (Some(MARKUP.into()), Some(TextView::Inline(MARKUP.into())));
    }
    let options = EvalOptions { data_name: MARKUP.into(), ..EvalOptions::default() };
    let before = workspace.evaluate(&records, &Scripted::new(|_| says(MARKUP)), &options).unwrap();
    let after =
        in_memory(&records, &Scripted::new(|prompt| yes_or_no(prompt.text.contains("bright"))), &options);
    let comparison = compare(&[(MARKUP, &before), (MARKUP, &after)]).unwrap();
    report::comparison_page(&workspace.path("compared.html"), &comparison).unwrap();
    std::fs::write(workspace.path("log.jsonl"), json!({"step": 1, MARKUP: 1}).to_string()).unwrap();
    let replies =
        vec![SampleReply { text: MARKUP.into(), answer: Some(MARKUP.into()), ..SampleReply::default() }];
    let training = TrainingReport {
        title: MARKUP.into(),
        notes: vec![MARKUP.into()],
        settings: json!({MARKUP: MARKUP}),
        samples: vec![SampleGroup { question: MARKUP.into(), replies, ..SampleGroup::default() }],
        comparison: Some(&comparison),
    };
    report::training_page(workspace.0.path(), &training).unwrap();

    for page in ["out/report.html", "compared.html", "report.html"].map(|name| read(&workspace.path(name))) {
        assert!(page.contains("&lt;b id=injected&gt;") && !page.contains("<b id=injected"));
        assert!(page.contains("data:image/jpeg;base64,"));
    }
    let change = comparison.conditions[1].changes.as_ref().unwrap().fixed.iter().next().unwrap();
    for text in
        [report::evaluation_text(&before), report::comparison_text(&comparison), report::change_text(change)]
    {
        assert!(text.contains("injected") && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn the_training_page_draws_every_numeric_field() {
    let workspace = Workspace::new();
    let line = |step: u32| {
        let x = f64::from(step) / 2000.0;
        let mut line = json!({"step": step, "seconds": 1.5, "reward": x + (x * 900.0).sin() / 9.0, "grad_norm": null, "note": "text"});
        if step.is_multiple_of(500) {
            line["validation"] =
                json!({"accuracy": {"value": x, "low": 0, "high": 1, "n": 9}, "unparsed": 0.1});
        }
        format!("{line}\n")
    };
    std::fs::write(workspace.path("log.jsonl"), (1..=2000).map(line).collect::<String>()).unwrap();
    let reply = |text: &str, reward, advantage| SampleReply {
        text: text.into(),
        answer: Some(text.into()),
        reward,
        advantage,
    };
    let replies = vec![reply("no", 0.0, -1.41), reply("yes", 1.5, 0.71), reply("yes", 1.5, 0.71)];
    let images = workspace.records(1).remove(0).images;
    let samples = vec![SampleGroup { step: 7, images, question: "Is it bright?".into(), replies }];
    report::training_page(workspace.0.path(), &TrainingReport { samples, ..TrainingReport::default() })
        .unwrap();

    let page = read(&workspace.path("report.html"));
    let curves: Vec<_> =
        page.split("<figcaption><h3>").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect();
    assert_eq!(curves, ["reward", "validation: accuracy", "validation: unparsed", "seconds"]);
    assert!(page.contains("×2") && page.contains("+0.71") && !page.contains("NaN") && page.len() < 100_000);
}

#[test]
fn the_gallery_is_bounded_and_says_so() {
    let workspace = Workspace::new();
    let line = |index: usize| json!({"id": index / 2, "question": format!("Is it {index}?"), "gold": index.is_multiple_of(2), "response": "yes"});
    workspace.score("out", &(0..1000).map(line).collect::<Vec<_>>()).unwrap();
    let page = read(&workspace.path("out/report.html"));
    assert_eq!(page.matches("<article").count(), 300);
    assert!(page.contains("a random 300 of the 500 cases"));
}
