//! `--reward-command`, with shell scripts as the user's program.

use std::fs;

use serde_json::json;

use super::{Project, assert_mentions};

/// Each step has one record, with four replies.
const TRAIN: &str = "train data.jsonl --model TINY --views image --batch 1 --group 2 --max-new-tokens 2 --validation none --out run";

fn training(project: &Project, options: &str, script: &str) -> assert_cmd::Command {
    fs::write(project.path("my reward.sh"), script).unwrap();
    let mut command = project.command(&format!("{TRAIN} {options}"));
    command.args(["--reward-command", "sh 'my reward.sh'"]);
    command
}

/// Keeps what it is asked, and rewards by position.
const RECORDING: &str =
    r#"while IFS= read -r line; do printf '%s\n' "$line" >> asked.jsonl; echo '[1, 0, true, 0.5]'; done"#;

#[test]
fn one_process_rewards_every_record() {
    let project = Project::new();
    training(&project, "--steps 3", &format!("echo >> starts; {RECORDING}")).assert().success();
    assert_eq!(project.text("starts"), "\n");
    assert!(project.lines("run/log.jsonl").iter().all(|line| line["reward"] == 0.625));

    let asked = project.lines("asked.jsonl");
    let (record, replies) = (&asked[2]["record"], asked[2]["replies"].as_array().unwrap());
    let image = std::path::Path::new(record["image"].as_str().unwrap());
    assert!(image.is_absolute() && image.exists() && record["questions"][0]["answer"].is_string());
    assert!(replies.iter().map(|reply| reply["question_index"].as_u64().unwrap()).eq([0, 0, 1, 1]));
    assert!(replies.iter().all(|reply| reply["response"].is_string() && reply["correct"].is_boolean()));
}

#[test]
fn with_a_method_it_gets_that_methods_rewards_and_no_more_labels_than_it() {
    let project = Project::new();
    training(&project, "--steps 1 --method random", RECORDING).assert().success();
    let asked = &project.lines("asked.jsonl")[0];
    assert_eq!(asked["record"]["questions"][0], json!({"question": "Is it red?"}));
    assert!(
        asked["replies"][0]["correct"].is_null() && asked["replies"][0]["reward"].as_f64().unwrap() > 0.0
    );
}

#[test]
fn each_way_of_failing_is_named_with_its_row() {
    let project = Project::new();
    // Larger than a pipe, so that a program which does not read it blocks the writer.
    let record = json!({"image": "images/0.png", "question": "Is it red?", "note": "$(touch run.txt) ".repeat(30_000)});
    project.write("data.jsonl", [record]);
    for (script, cause) in [
        ("exit 3", "ended (exit status: 3)"),
        ("exec sleep 60", "no answer in 1 s"),
        ("head -c 9 > /dev/null; sleep 0.1; echo loading", "\"loading\""),
        ("head -n 1 > /dev/null; echo '[NaN, 1]'", "finite numbers"),
        ("head -n 1 > /dev/null; echo '[1, 2, 3]'", "3 rewards for 2 replies"),
        // Answers while it still reads.
        ("exec cat", "not a JSON list"),
    ] {
        let timeout = if script.contains("sleep 60") { 1 } else { 60 };
        let command = training(&project, &format!("--overwrite --reward-timeout {timeout}"), script);
        assert_mentions(command, &["data.jsonl, row 1", cause]);
    }
    assert!(!project.path("run.txt").exists());
}

#[test]
fn a_command_that_cannot_start_is_refused() {
    let project = Project::new();
    project.assert_refused(&format!("{TRAIN} --reward-command ./missing"), &["cannot start `./missing`"]);
    project.assert_refused(&format!("{TRAIN} --method command"), &["--reward-command"]);
    assert!(!project.path("run").exists());
}
