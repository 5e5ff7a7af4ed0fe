use super::*;

const SHORT_RUN: &str =
    "train data.jsonl --model TINY --method random --steps 2 --batch 2 --group 2 --max-new-tokens 2";

#[test]
fn training_learns_from_the_image_and_the_export_keeps_it() {
    let project = Project::new();
    let printed = project.run(
        "train data.jsonl --model TINY --method pair --views image --steps 100 --batch 6 --group 128 --lr 3e-3 \
         --max-new-tokens 1 --image-size 32 --instruction Briefly. --validation data.jsonl --out run",
    );
    assert!(printed.contains("Robust accuracy") && printed.contains("Kept step"), "{printed}");
    assert_eq!(metric(&project, "run/before", "robust_accuracy"), 0.0);
    assert_eq!(metric(&project, "run/after", "robust_accuracy"), 1.0);
    let log = project.lines("run/log.jsonl");
    assert!(log.iter().all(|line| line["log_prob_gap"].as_f64().unwrap() < 1e-4));
    assert!(log[19]["validation"].is_number() && log[18]["validation"].is_null());
    assert!(project.text("run/report.html").contains("Is it red?"));

    // Each form of the model remembers its image size, its instruction and its training images.
    assert!(project.run("export run --out merged").contains("QUESTION\n  Briefly."));
    for (index, model) in ["run", "run/adapter", "merged"].iter().enumerate() {
        let printed = project.run(&format!("eval data.jsonl --model {model} --views image --out e{index}"));
        assert!(printed.contains("at 32 pixels") && printed.contains("training"), "{printed}");
        assert_eq!(metric(&project, &format!("e{index}"), "robust_accuracy"), 1.0);
    }
    project.run("eval data.jsonl --model run --swap-images --out swapped");
    assert!(metric(&project, "swapped", "robust_accuracy") < 1.0);
    let reply = project.run("ask --model run --max-new-tokens 1 --image images/1.png Is\u{a0}it\u{a0}red?");
    assert!(reply.contains("cut off"), "{reply}");
}

#[test]
fn the_saved_config_repeats_the_run_and_a_flag_wins_over_it() {
    let project = Project::new();
    project.run(&format!("{SHORT_RUN} --views image,text --lora-rank 3 --seed 5 --out first"));
    project.run("train --config first/config.toml --out again");
    project.run("train data.jsonl --config first/config.toml --seed 6 --out other");
    assert_eq!(project.weights("again"), project.weights("first"));
    assert_ne!(project.weights("other"), project.weights("first"));
}

#[test]
fn defaults_that_were_derived_follow_a_flag_beside_the_saved_config() {
    let project = Project::new();
    project.run("train data.jsonl --model TINY --method pair --steps 1 --batch 1 --max-new-tokens 1 --instruction Briefly. --out first");
    project.run("train --config first/config.toml --pairing group --reasoning --lora-rank 2 --out other");
    let config = project.text("other/config.toml");
    for derived in ["# advantage = \"record\"", "# group = 8", "# lora-alpha = 4"] {
        assert!(config.contains(derived), "{config}");
    }
}

#[test]
fn held_out_images_are_never_trained_on() {
    let project = Project::new();
    project.run(
        "train data.jsonl --model TINY --method random --steps 3 --group 2 --max-new-tokens 1 --out run",
    );
    let provenance: Value = serde_json::from_str(&project.text("run/adapter/samesight.json")).unwrap();
    let (trained, held_out) =
        (provenance["training_images"].as_array().unwrap(), project.lines("run/after/predictions.jsonl"));
    assert_eq!(trained.len(), 11);
    assert!(
        !held_out.is_empty() && held_out.iter().all(|prediction| !trained.contains(&prediction["cluster"]))
    );
}

#[test]
fn a_run_is_replaced_only_on_request_and_can_be_continued() {
    let project = Project::new();
    project.run(&format!("{SHORT_RUN} --out run"));
    fs::write(project.path("run/notes.txt"), "mine").unwrap();
    project.assert_refused(&format!("{SHORT_RUN} --out run"), &["--overwrite"]);
    project.run(&format!("{SHORT_RUN} --out run --overwrite --validation none"));
    assert!(project.text("run/notes.txt") == "mine" && !project.path("run/before").exists());

    let continued = SHORT_RUN.replace("TINY", "run");
    project.assert_refused(&format!("{continued} --out run --overwrite"), &["would remove"]);
    project.assert_refused(&format!("{continued} --lora-rank 2 --out next"), &["rank 16"]);
    project.run(&format!("{continued} --out next"));
    assert_ne!(project.weights("next"), project.weights("run"));
}

#[test]
fn the_demo_runs_into_a_new_folder() {
    let project = Project::new();
    fs::create_dir(project.path("samesight-demo")).unwrap();
    let printed = project.run("demo --quick --model TINY --image-size 32");
    assert!(printed.contains("This will take") && printed.contains("Robust accuracy"), "{printed}");
    for file in ["before/metrics.json", "run/log.jsonl", "after/metrics.json", "report.html"] {
        assert!(project.path("samesight-demo-2").join(file).is_file(), "{file}");
    }
}
