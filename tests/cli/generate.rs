//! `data synth` and `data pairs`.

use std::fs;
use std::path::Path;

use assert_cmd::assert::Assert;
use serde_json::Value;

fn data(folder: &Path, arguments: &str) -> Assert {
    assert_cmd::cargo::cargo_bin_cmd!("samesight")
        .current_dir(folder)
        .arg("data")
        .args(arguments.split(' '))
        .assert()
}

fn assert_refused(folder: &Path, arguments: &str, message: &str) {
    let stderr = data(folder, arguments).failure().get_output().stderr.clone();
    assert!(String::from_utf8_lossy(&stderr).contains(message), "{}", String::from_utf8_lossy(&stderr));
}

fn records(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn synth_gives_the_same_bytes_for_the_same_seed() {
    let folder = tempfile::tempdir().unwrap();
    for (out, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        data(folder.path(), &format!("synth --count 11 --seed {seed} --out {out}")).success();
    }
    for file in (0..11).map(|index| format!("images/{index:05}.png")).chain(["data.jsonl".to_owned()]) {
        let [a, b, c] = ["a", "b", "c"].map(|out| fs::read(folder.path().join(out).join(&file)).unwrap());
        assert!(a == b && a != c, "{file}");
    }
    assert_eq!(image::image_dimensions(folder.path().join("a/images/00001.png")).unwrap(), (512, 512));
}

#[test]
fn synth_follows_its_options_and_keeps_earlier_results() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("d/data.jsonl"));
    data(folder, "synth --count 2 --kind pie --difficulty hard --pairs-per-image 4 --out d").success();
    assert_refused(folder, "synth --count 1 --out d", "--overwrite");
    assert_refused(folder, "synth --pairs-per-image 5 --out d --overwrite", "choose 1 to 4");
    let written = records(&file);
    assert_eq!(written.len(), 8);
    assert!(written.iter().all(|record| record["kind"] == "pie" && record["source"]["questions"] == "rules"));
    data(folder, "synth --count 1 --out d --overwrite").success();
    assert_eq!(records(&file).len(), 2);
}

#[test]
fn synth_draws_every_kind_unless_told_which() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let found = |arguments: &str, field: &str| {
        data(folder, &format!("synth {arguments} --pairs-per-image 1 --out d --overwrite")).success();
        data(folder, "check d").success();
        let records = records(&folder.join("d/data.jsonl"));
        Vec::from_iter(records.iter().map(|record| record[field].as_str().unwrap())).join(" ")
    };
    assert_eq!(found("--count 6", "kind"), "bar line pie table shop scene");
    assert_eq!(
        found("--count 6 --kind scene", "category"),
        "action counting spatial causal commonsense temporal"
    );
    assert_eq!(found("--count 3 --category temporal,action", "category"), "action temporal action");
    assert!(found("--count 1 --kind shop", "text").starts_with("<!DOCTYPE html>"));
    assert_refused(folder, "synth --kind bar --category causal --out e", "add --kind scene");
}

#[test]
fn the_benchmark_takes_no_options_that_would_change_it() {
    let folder = tempfile::tempdir().unwrap();
    for option in ["--seed 1", "--count 5", "--kind bar", "--difficulty hard", "--pairs-per-image 1"] {
        assert_refused(folder.path(), &format!("synth --benchmark {option} --out b"), "cannot be used with");
    }
}

#[test]
fn pairs_keep_both_views_in_another_folder() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    data(folder, "synth --count 2 --kind bar,table --out charts").success();
    let stdout = data(folder, "pairs charts --per-image 3 --out new/pairs.jsonl")
        .success()
        .get_output()
        .stdout
        .clone();
    assert!(String::from_utf8_lossy(&stdout).contains("Wrote 6 pairs about 2 of 2"));
    for pair in records(&folder.join("new/pairs.jsonl")) {
        assert!(folder.join("new").join(pair["image"].as_str().unwrap()).is_file());
        assert!(pair["text"].as_str().unwrap().contains(" | "));
    }
    assert_refused(folder, "pairs charts --out new/pairs.jsonl", "--overwrite");
}

#[test]
fn pairs_name_the_row_of_a_bad_box_and_write_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    image::RgbImage::new(100, 100).save(folder.join("a.png")).unwrap();
    let rows = r#"{"text": "Ada | 1\nBo | 2"}
{"image": "a.png", "objects": [{"label": "dog", "bbox": [60, 60, 95, 95]}]}"#;
    fs::write(folder.join("in.jsonl"), rows).unwrap();
    assert_refused(folder, "pairs in.jsonl --out out.jsonl", "in.jsonl, row 2");
    assert!(!folder.join("out.jsonl").exists());
    data(folder, "pairs in.jsonl --skip-bad --out out.jsonl").success();
}
