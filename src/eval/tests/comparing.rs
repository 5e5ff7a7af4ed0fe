use serde_json::json;

use super::*;
use crate::report;

/// A run on the questions `ids`, right on those below `right_below`.
fn run(workspace: &Workspace, name: &str, ids: std::ops::Range<usize>, right_below: usize) -> Evaluation {
    let line = |id| json!({"id": id, "question": "Is it?", "gold": id < right_below, "response": "yes"});
    workspace.score(name, &ids.map(line).collect::<Vec<_>>()).unwrap()
}

#[test]
fn a_contradiction_that_went_away_is_shown() {
    let workspace = Workspace::new();
    let records = workspace.records(10);
    let [before, after] = [Scripted::agreeable(), Scripted::sighted()]
        .map(|model| in_memory(&records, &model, &EvalOptions::default()));
    let comparison = compare(&[("before", &before), ("after", &after)]).unwrap();
    assert_eq!(comparison.caveats, [""; 0]);
    let changes = comparison.conditions[1].changes.as_ref().unwrap();
    assert_eq!((changes.fixed.total(), changes.broke.total()), (10, 0));
    let text = report::change_text(changes.resolved_contradiction().unwrap());
    assert!(
        text.starts_with("Contradiction → Both right") && text.contains("before: ✗ Yes.\n    after:  ✓ No."),
        "{text}"
    );

    let reversed = compare(&[("after", &after), ("before", &before)]).unwrap();
    assert_eq!(reversed.conditions[1].changes.as_ref().unwrap().broke.total(), 10);
    assert_eq!(reversed.conditions[1].difference("robust_accuracy").unwrap().value, -1.0);
}

#[test]
fn pairing_shows_a_gain_that_separate_intervals_hide() {
    let workspace = Workspace::new();
    let (before, after) = (run(&workspace, "a", 0..100, 50), run(&workspace, "b", 0..100, 60));
    assert!(after.metrics.get("accuracy").unwrap().low < before.metrics.get("accuracy").unwrap().high);
    let gain =
        compare(&[("a", &before), ("b", &after)]).unwrap().conditions[1].difference("accuracy").unwrap();
    assert!((gain.value - 0.1).abs() < 1e-12 && gain.low > 0.03, "{gain:?}");
}

#[test]
fn only_shared_questions_count() {
    let workspace = Workspace::new();
    let (first, second) = (run(&workspace, "a", 0..20, 10), run(&workspace, "b", 10..40, 15));
    let comparison = compare(&[("a", &first), ("b", &second)]).unwrap();
    assert_eq!(
        comparison.conditions[1].difference("accuracy").map(|gain| (gain.value, gain.n)),
        Some((0.5, 10))
    );
    assert!(comparison.caveats[0].starts_with("Only the 10 replies"));
}

#[test]
fn equal_ids_and_wording_about_other_images_are_not_shared() {
    let workspace = Workspace::new();
    let mut records = workspace.records(2);
    let first = in_memory(&records, &Scripted::sighted(), &EvalOptions::default());
    (records[0].id, records[1].id) = ("r1".into(), "r0".into());
    let second = in_memory(&records, &Scripted::sighted(), &EvalOptions::default());
    assert!(error(compare(&[("a", &first), ("b", &second)])).contains("no question in common"));
}

#[test]
fn settings_besides_the_model_are_named() {
    let workspace = Workspace::new();
    let records = workspace.records(2);
    let first = in_memory(&records, &Scripted::sighted(), &EvalOptions::default());
    let identity =
        ModelIdentity { name: "another".into(), image_size: Some(512), ..ModelIdentity::default() };
    let second = in_memory(&records, &Scripted { identity, ..Scripted::sighted() }, &EvalOptions::default());
    let caveats = compare(&[("a", &first), ("b", &second)]).unwrap().caveats.join("\n");
    assert!(caveats.contains("image size: default → 512") && !caveats.contains("another"), "{caveats}");
}

#[test]
fn seeds_give_a_mean_and_a_spread_but_no_false_certainty() {
    let workspace = Workspace::new();
    let [base, low, middle, high] =
        [20, 40, 50, 60].map(|right| run(&workspace, &right.to_string(), 0..100, right));
    let against_base = |runs| {
        let conditions =
            [Condition { name: "base".into(), runs: vec![&base] }, Condition { name: "x".into(), runs }];
        compare_conditions(&conditions).unwrap().conditions[1].metrics[&Metric::Accuracy]
    };
    let seeds = against_base(vec![&low, &middle, &high]);
    let spread = seeds.spread.unwrap();
    assert_eq!((seeds.estimate.value, seeds.estimate.n, spread.min, spread.max), (0.5, 100, 0.4, 0.6));
    assert!((spread.sd - 0.1).abs() < 1e-12 && (seeds.difference.unwrap().value - 0.3).abs() < 1e-12);

    let [once, thrice] = [1, 3].map(|copies| against_base(vec![&middle; copies]).difference.unwrap());
    assert!((once.low - thrice.low).abs() < 1e-12);
}
