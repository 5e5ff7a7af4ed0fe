//! What `--overwrite` may not remove, and what an earlier release wrote.

use super::*;

const RUN: &str = "--model TINY --steps 1 --batch 1 --group 2 --max-new-tokens 1 --image-size 32";
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-0.1.0");

#[test]
fn a_run_never_removes_what_it_reads() {
    let project = Project::new();
    let cycles = format!("{RUN} --method cycle --no-filter --out run --overwrite");
    project.run(&format!("train data.jsonl {cycles} --full"));
    project.run(&format!("train data.jsonl {} --method random --out adapted", RUN.replace("TINY", "run")));
    fs::copy(project.path("images/0.png"), project.path("run/before/mine.png")).unwrap();
    fs::write(project.path("run/after/mine.txt"), "red").unwrap();
    for (name, field, file) in
        [("image", "image", "run/before/mine.png"), ("text", "text_file", "run/after/mine.txt")]
    {
        project.write(&format!("{name}.jsonl"), [json!({field: file, "question": "Which colour?"})]);
    }
    fs::create_dir(project.path("run/cycles.new")).unwrap();
    fs::copy(project.path("run/cycles/step-0.jsonl"), project.path("run/cycles.new/step-0.jsonl")).unwrap();

    let before = project.files("run");
    let finished = cycles.replace("--no-filter", "--validation none");
    for arguments in [
        format!("run/cycles/step-0.jsonl {finished}"),
        format!("run/cycles.new/step-0.jsonl {finished}"),
        format!("image.jsonl {cycles} --validation none"),
        format!("data.jsonl {cycles} --validation text.jsonl"),
        format!("data.jsonl {cycles} --writer run"),
        format!("data.jsonl {}", cycles.replace("TINY", "adapted")),
    ] {
        project.assert_refused(&format!("train {arguments}"), &["would remove"]);
        assert!(project.files("run") == before, "{arguments}");
    }
}

#[test]
fn folders_that_no_run_wrote_are_not_removed() {
    for name in ["cycles", "before", "after", "checkpoints", "model"] {
        let project = Project::new();
        fs::create_dir(project.path(name)).unwrap();
        fs::write(project.path(name).join("mine"), "mine").unwrap();
        for flag in ["--overwrite", "--resume"] {
            let train = format!("train data.jsonl {RUN} --method random --full --out . {flag}");
            project.assert_refused(&train, &[name, "in the way"]);
        }
        assert_eq!(project.text(&format!("{name}/mine")), "mine");
    }
}

#[test]
fn proposed_pairs_stay_until_the_run_that_replaces_them_can_start() {
    let project = Project::new();
    let train = format!("train images {RUN} --method pair --out run --overwrite");
    fs::create_dir(project.path("run")).unwrap();
    fs::write(project.path("run/pairs.jsonl"), "mine").unwrap();
    project.assert_refused(&train, &["pairs.jsonl is in the way"]);

    fs::write(project.path("run/proposal.json"), "{}").unwrap();
    let before = project.files("run");
    project.assert_refused(&format!("{train} --validation run/pairs.jsonl"), &["would remove"]);
    let server = crate::api::mock::Server::start(|_, _| crate::api::mock::error(401, "wrong key"));
    let failing = format!("{train} --proposer m --proposer-endpoint {}", server.url);
    project.assert_refused(&failing, &["401"]);
    assert!(project.files("run") == before);

    // As a kill leaves it while new pairs are being written.
    fs::create_dir(project.path("run/pairs.old")).unwrap();
    for name in ["pairs.jsonl", "proposal.json"] {
        fs::rename(project.path("run").join(name), project.path("run/pairs.old").join(name)).unwrap();
        fs::write(project.path("run").join(name), "new").unwrap();
    }
    project.assert_refused(&failing, &["401"]);
    assert!(project.files("run") == before);
}

#[test]
fn a_run_of_version_0_1_opens_repeats_and_can_be_replaced() {
    let project = Project::new();
    // Its files name the model and the data by their paths.
    let data = project.path("data.jsonl").display().to_string();
    fs::create_dir_all(project.path("old/adapter")).unwrap();
    for (file, bytes) in files_in(Path::new(RELEASED)) {
        let located = |text: String| text.replace("MODEL", TINY_MODEL).replace("DATA", &data).into_bytes();
        let bytes = String::from_utf8(bytes).map_or_else(|binary| binary.into_bytes(), located);
        fs::write(project.path("old").join(file), bytes).unwrap();
    }

    assert!(project.run("export old --out merged").contains("QUESTION\n  Briefly."));
    let replies = |model: &str| {
        let printed = project.run(&format!("eval data.jsonl --model {model} --out e --overwrite"));
        assert!(printed.contains("at 32 pixels"), "{printed}");
        project.lines("e/predictions.jsonl").iter().map(|line| line["response"].clone()).collect::<Vec<_>>()
    };
    let trained = replies("old");
    assert!(replies("old/adapter") == trained && replies("merged") == trained);
    assert_ne!(replies("TINY --image-size 32 --instruction Briefly. --max-new-tokens 2"), trained);

    project.run("train --config old/config.toml --out again");
    project.run("train --config old/config.toml --model old --out further");
    project.assert_refused("train --resume --out old", &["no checkpoint", "--model old"]);
    fs::create_dir(project.path("old/before")).unwrap();
    project.run("train --config old/config.toml --out old --overwrite");
    assert!(project.weights("old") == project.weights("again"));
}
