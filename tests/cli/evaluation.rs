//! `eval`, `score` and `compare`.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The exit status, stdout and stderr of a command line without quoted arguments.
fn run(dir: &Path, line: &str) -> (bool, String, String) {
    let done = cargo_bin_cmd!("samesight").current_dir(dir).args(line.split(' ')).output().unwrap();
    (done.status.success(), String::from_utf8(done.stdout).unwrap(), String::from_utf8(done.stderr).unwrap())
}

fn succeeds(dir: &Path, line: &str) -> String {
    let (success, stdout, stderr) = run(dir, line);
    assert!(success, "{line}: {stderr}");
    stdout
}

fn fails(dir: &Path, line: &str) -> String {
    let (success, _, stderr) = run(dir, line);
    assert!(!success, "{line}");
    stderr
}

/// Scores 20 replies, of which `right` are, into the folder `name`.
fn score(dir: &Path, name: &str, right: usize) {
    let line = |id| json!({"id": id, "question": "Is it?", "gold": id < right, "response": "Yes.", "category": "=1+1"});
    fs::write(dir.join("replies.jsonl"), (0..20).map(|id| format!("{}\n", line(id))).collect::<String>())
        .unwrap();
    succeeds(dir, &format!("score replies.jsonl --out {name}"));
}

#[test]
fn compare_groups_seeds_and_writes_csv_and_json() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    for (name, right) in [("lr=0,base", 5), ("s1", 14), ("s2", 16)] {
        score(dir, name, right);
    }
    let table = succeeds(dir, "compare lr=0,base tuned=s1,s2 --out diff");
    assert!(
        table.contains("tuned (2 runs)") && table.contains("75.0 ± 7.1") && table.contains("+50.0"),
        "{table}"
    );
    let saved: Value = serde_json::from_slice(&fs::read(dir.join("diff/comparison.json")).unwrap()).unwrap();
    assert_eq!(saved["conditions"][1]["metrics"]["accuracy"]["difference"]["value"], 0.5);
    assert_eq!(saved["conditions"][1]["fixed"], 9);

    let csv = succeeds(dir, "compare lr=0,base tuned=s1,s2 --csv");
    assert!(
        csv.starts_with("condition,runs,category,metric,value,")
            && csv.contains("tuned,2,'=1+1,accuracy,0.75,")
    );
    succeeds(dir, "compare lr=0,base tuned=s1,s2 --csv table.csv");
    assert_eq!(fs::read_to_string(dir.join("table.csv")).unwrap(), csv);
}

#[test]
fn compare_and_score_replace_nothing_unasked() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    score(dir, "a", 5);
    score(dir, "b", 6);
    succeeds(dir, "compare a b --out diff");
    for (line, expected) in [
        ("score replies.jsonl --out a", "--overwrite"),
        ("compare a b --out diff", "--overwrite"),
        ("compare a b --csv replies.jsonl", "--overwrite"),
        ("compare a b --out a --overwrite", "holds an evaluation"),
        ("compare --csv a b", "put --csv last"),
        ("compare a", "at least two"),
        ("compare a diff", "diff is not an evaluation"),
    ] {
        assert!(fails(dir, line).contains(expected), "{line}");
    }
}

#[test]
fn failed_calls_give_results_and_a_failing_status() {
    let dir = TempDir::new().unwrap();
    let lines = [
        json!({"question": "Is it?", "gold": "yes", "response": "yes"}),
        json!({"question": "Is it?", "gold": "yes", "error": "timed out"}),
    ];
    fs::write(dir.path().join("replies.jsonl"), format!("{}\n{}", lines[0], lines[1])).unwrap();
    let (success, stdout, stderr) = run(dir.path(), "score replies.jsonl --out out");
    assert!(
        !success && stdout.contains("1 of 2 calls failed") && stderr.contains("timed out"),
        "{stdout}{stderr}"
    );
    assert!(dir.path().join("out/report.html").exists());
}

#[test]
fn eval_reports_bad_data_before_it_opens_the_model() {
    let dir = TempDir::new().unwrap();
    let message = fails(dir.path(), "eval missing.jsonl --model no/such-model --out out");
    assert!(message.contains("missing.jsonl") && !dir.path().join("out").exists(), "{message}");
}
