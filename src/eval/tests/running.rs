use std::fs;

use super::*;
use crate::data::{Relation, Source, TextView, View};

#[test]
fn scores_do_not_depend_on_batch_size_or_order() {
    let workspace = Workspace::new();
    let mut records = workspace.records(12);
    records[9].images = records[1].images.clone();
    let model = |batch_size| Scripted {
        batch_size,
        ..Scripted::new(|prompt| {
            yes_or_no(
                prompt.images[0].load().unwrap()[(0, 0)][1] % 3 == u8::from(prompt.text.contains("dark")),
            )
        })
    };
    let expected = in_memory(&records, &model(1), &EvalOptions::default()).metrics;
    assert_eq!(expected.counts.clusters, 11);
    for batch_size in [3, 8] {
        records.rotate_left(5);
        records.reverse();
        assert_eq!(in_memory(&records, &model(batch_size), &EvalOptions::default()).metrics, expected);
    }
}

#[test]
fn records_that_share_an_image_share_a_call() {
    let workspace = Workspace::new();
    let mut records = workspace.records(5);
    for index in [2, 3] {
        records[index].images = records[1].images.clone();
    }
    let model = Scripted { batch_size: 1, ..Scripted::sighted() };
    in_memory(&records, &model, &EvalOptions::default());
    assert_eq!(model.calls.borrow().iter().map(Vec::len).collect::<Vec<_>>(), [2, 6, 2]);
}

#[test]
fn failed_calls_are_never_scored_and_a_rerun_sends_only_those() {
    let workspace = Workspace::new();
    let (records, options) = (workspace.records(4), EvalOptions::default());
    let flaky =
        Scripted::new(|prompt| match (is_bright(&prompt.images[0]), prompt.text.contains("bright")) {
            (true, true) => yes_or_no(true),
            _ => Err("500 Internal Server Error".into()),
        });
    let first = workspace.evaluate(&records, &flaky, &options).unwrap();
    assert_eq!((first.metrics.counts.failed, first.metrics.counts.replies), (6, 2));
    assert_eq!((value(&first, "accuracy"), value(&first, "unparsed")), (1.0, 0.0));
    assert_eq!(first.metrics.get("logical_consistency"), None);
    assert!(error(first.ensure_complete()).contains("500 Internal"));

    let model = Scripted::sighted();
    let second = workspace.evaluate(&records, &model, &options).unwrap();
    assert_eq!(model.asked(), 6);
    second.ensure_complete().unwrap();
    assert_eq!(second.metrics, in_memory(&records, &model, &options).metrics);
    assert_eq!(read(&workspace.path("out/predictions.jsonl")).lines().count(), 8);
}

#[test]
fn an_interrupted_run_continues_to_the_same_files() {
    let workspace = Workspace::new();
    let (records, options) = (workspace.records(6), EvalOptions::default());
    assert!(
        workspace
            .evaluate(&records, &Scripted { dies_at_call: Some(2), ..Scripted::sighted() }, &options)
            .is_err()
    );
    assert!(error(Evaluation::load(&workspace.path("out"))).contains("did not finish"));
    let path = workspace.path("out/predictions.jsonl");
    let saved = read(&path);
    fs::write(&path, &saved[..saved.len() - 20]).unwrap();

    let model = Scripted::sighted();
    let continued = workspace.evaluate(&records, &model, &options).unwrap();
    assert_eq!(model.asked(), 5);
    assert_eq!(Evaluation::load(&workspace.path("out")).unwrap().metrics.counts, continued.metrics.counts);
    let continued = read(&path);
    workspace.evaluate(&records, &model, &EvalOptions { overwrite: true, ..options }).unwrap();
    assert_eq!((model.asked(), read(&path)), (5 + 12, continued));
}

#[test]
fn replies_are_reused_only_when_every_setting_matches() {
    let workspace = Workspace::new();
    let (records, options, model) = (workspace.records(2), EvalOptions::default(), Scripted::sighted());
    workspace.evaluate(&records, &model, &options).unwrap();
    workspace.evaluate(&records, &model, &options).unwrap();
    assert_eq!(model.asked(), 4);

    type Edit = fn(&mut Vec<Record>, &mut ModelIdentity, &mut EvalOptions);
    let edits: [(&str, Edit); 9] = [
        ("model: scripted → other", |_, model, _| model.name = "other".into()),
        ("weights", |_, model, _| model.fingerprint = "retrained".into()),
        ("image size: default → 512", |_, model, _| model.image_size = Some(512)),
        ("instruction", |_, _, options| options.style.instruction = Some(String::new())),
        ("max new tokens: 32 → 8", |_, _, options| options.style.max_new_tokens = Some(8)),
        ("swapped", |_, _, options| options.swap_images = true),
        ("data:", |records, _, _| records[0].questions[0].question += "?"),
        ("data:", |records, _, _| records[0].questions[0].answer.clear()),
        // Last, since it changes the file.
        ("data:", |records, _, _| RgbImage::new(4, 4).save(records[0].images[0].to_string()).unwrap()),
    ];
    for (named, edit) in edits {
        let (mut records, mut model, mut options) = (records.clone(), Scripted::sighted(), options.clone());
        edit(&mut records, &mut model.identity, &mut options);
        let message = error(workspace.evaluate(&records, &model, &options));
        assert!(message.contains(named) && message.contains("--overwrite"), "{message}");
    }
    Evaluation::load(&workspace.path("out")).unwrap();
}

#[test]
fn only_an_evaluations_own_files_are_replaced() {
    let workspace = Workspace::new();
    let (records, model) = (workspace.records(2), Scripted::sighted());
    fs::create_dir(workspace.path("out")).unwrap();
    fs::write(workspace.path("out/notes.txt"), "mine").unwrap();
    fs::write(workspace.path("out/report.html"), "a training run's").unwrap();
    assert!(error(workspace.evaluate(&records, &model, &EvalOptions::default())).contains("already exists"));
    workspace.evaluate(&records, &model, &EvalOptions { overwrite: true, ..EvalOptions::default() }).unwrap();
    assert_eq!(read(&workspace.path("out/notes.txt")), "mine");
}

#[test]
fn the_control_swaps_every_image_and_pairs_with_the_normal_run() {
    let workspace = Workspace::new();
    let mut records = workspace.records(40);
    let normal = in_memory(&records, &Scripted::sighted(), &EvalOptions::default());
    records[0].text = Some(TextView::Inline("not asked about".into()));
    let control = in_memory(
        &records,
        &Scripted::sighted(),
        &EvalOptions { swap_images: true, ..EvalOptions::default() },
    );
    for (record, shown) in records.iter().zip(control.records().unwrap()) {
        assert_ne!(record.images, shown.unwrap().images);
    }
    assert_eq!((value(&control, "logical_consistency"), control.metrics.counts.replies), (1.0, 80));
    let comparison = compare(&[("swapped", &control), ("normal", &normal)]).unwrap();
    assert!(comparison.conditions[1].difference("robust_accuracy").unwrap().low > 0.0);
    assert!(comparison.caveats.join("\n").contains("images: swapped (seed 0) → own"));
}

#[test]
fn cycle_records_give_a_consistency_ratio_without_labels() {
    let workspace = Workspace::new();
    let mut records = workspace.records(4);
    for record in &mut records {
        (record.relation, record.text) = (Relation::Cycle, Some(TextView::Inline("A lamp.".into())));
        record.questions.iter_mut().for_each(|question| question.candidate = question.answer.pop());
    }
    let model = Scripted::new(|prompt| yes_or_no(prompt.images.iter().all(is_bright)));
    let both = in_memory(&records, &model, &EvalOptions::default());
    let names: Vec<_> = both.metrics.overall.keys().map(Metric::to_string).collect();
    assert_eq!(names, ["consistency_ratio", "unparsed", "truncated"]);
    assert_eq!(value(&both, "consistency_ratio"), 0.5);

    records[0].text = None;
    let text =
        in_memory(&records, &model, &EvalOptions { views: vec![View::Text], ..EvalOptions::default() });
    assert_eq!((text.metrics.counts.replies, text.metrics.get("consistency_ratio")), (6, None));
    assert!(text.caveats().join("\n").contains("1 of 4 records lack the views"));
}

#[test]
fn data_that_cannot_be_evaluated_is_refused_before_any_call() {
    let workspace = Workspace::new();
    let (mut records, model) = (workspace.records(2), Scripted::sighted());
    let text = EvalOptions { views: vec![View::Image, View::Text], ..EvalOptions::default() };
    assert!(error(workspace.evaluate(&records, &model, &text)).contains("the text view"));
    records[1].id = "r0".into();
    assert!(error(workspace.evaluate(&records, &model, &EvalOptions::default())).contains("the id \"r0\""));
    assert!(model.asked() == 0 && !workspace.path("out").exists());
}

#[test]
fn caveats_name_truncation_model_labels_and_training_images() {
    let workspace = Workspace::new();
    let mut records = workspace.records(3);
    for (record, (writer, reviewed)) in
        records.iter_mut().zip([("big-model", false), ("big-model", true), ("rules", false)])
    {
        record.source = Some(Source { questions: Some(writer.into()), text: None, reviewed });
    }
    let model = Scripted {
        training_images: [records[2].images[0].digest().unwrap()].into(),
        ..Scripted::new(|prompt| Ok(Reply { truncated: prompt.text.contains("dark"), ..says("Yes")? }))
    };
    let evaluation = in_memory(&records, &model, &EvalOptions::default());
    let text = crate::report::evaluation_text(&evaluation);
    for expected in [
        "3 of 6 replies were cut off",
        "2 of 6 replies are scored against labels that a model wrote",
        "Robust accuracy*",
        "1 of 3 records have an image that was in the model's training run",
        "60 prompt and 12 reply tokens",
    ] {
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
}

#[test]
fn a_run_that_got_no_reply_does_not_block_its_folder() {
    let workspace = Workspace::new();
    let (records, options) = (workspace.records(2), EvalOptions::default());
    let mistyped = Scripted { identity: ModelIdentity::default(), ..Scripted::new(|_| Err("404".into())) };
    assert!(workspace.evaluate(&records, &mistyped, &options).unwrap().metrics.overall.is_empty());
    assert_eq!(
        value(&workspace.evaluate(&records, &Scripted::sighted(), &options).unwrap(), "accuracy"),
        1.0
    );
}

#[test]
#[cfg(unix)]
fn two_runs_cannot_write_to_one_folder() {
    let workspace = Workspace::new();
    let _other = resume::lock(&workspace.path("out")).unwrap();
    let refused = workspace.evaluate(&workspace.records(2), &Scripted::sighted(), &EvalOptions::default());
    assert!(error(refused).contains("another run"));
}
