use std::fs;
use std::path::Path;

use anyhow::Result;
use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::mock::{FAULTS, Server, error, fault, says};

const KEY: &str = "sk-very-secret";

fn data(questions: &[&str], label: &str) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    image::RgbImage::new(4, 4).save(folder.path().join("image.png"))?;
    let line =
        |question| json!({"image": "image.png", "question": question, "answer": label}).to_string() + "\n";
    fs::write(folder.path().join("data.jsonl"), questions.iter().map(line).collect::<String>())?;
    Ok(folder)
}

fn eval(folder: &Path, server: &Server) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_samesight"));
    command.current_dir(folder).env("OPENAI_API_KEY", KEY);
    command.args([
        "eval",
        "data.jsonl",
        "--out",
        "out",
        "--model",
        "tiny",
        "--retries",
        "0",
        "--endpoint",
        &server.url,
    ]);
    command
}

fn accuracy(folder: &Path) -> Result<(Value, Value)> {
    let metrics: Value = serde_json::from_slice(&fs::read(folder.join("out/metrics.json"))?)?;
    Ok((metrics["accuracy"]["value"].clone(), metrics["accuracy"]["n"].clone()))
}

#[test]
fn failed_calls_are_not_scored_and_a_rerun_sends_only_them() -> Result<()> {
    let questions = [&["Is it black?"], &FAULTS[..]].concat();
    let (folder, total) = (data(&questions, "yes")?, questions.len());
    let server =
        Server::start(move |request, earlier| if earlier < total { fault(request) } else { says("Yes") });

    eval(folder.path(), &server).args(["--timeout", "2"]).assert().failure();
    assert_eq!(accuracy(folder.path())?, (json!(1.0), json!(1)));
    let predictions = fs::read_to_string(folder.path().join("out/predictions.jsonl"))?;
    for line in predictions.lines().skip(1) {
        let line: Value = serde_json::from_str(line)?;
        assert!(
            line["error"].is_string() && line["response"].is_null() && line["correct"].is_null(),
            "{line}"
        );
    }

    eval(folder.path(), &server).assert().success();
    assert_eq!(accuracy(folder.path())?, (json!(1.0), json!(total)));
    let resent = &server.requests()[total..];
    assert!(
        resent.len() == FAULTS.len() && resent.iter().all(|request| FAULTS.contains(&request.question()))
    );
    assert!(server.requests().iter().all(|request| !request.head.contains("authorization")));
    Ok(())
}

#[test]
fn a_named_key_is_sent_and_never_written() -> Result<()> {
    for status in [500, 401] {
        let folder = data(&["Is it black?"], "yes")?;
        let server = Server::start(move |_, _| error(status, &format!("cannot use {KEY}")));
        let output = eval(folder.path(), &server).args(["--api-key-env", "OPENAI_API_KEY"]).output()?;
        assert!(!output.status.success());
        assert!(server.requests()[0].head.contains(&format!("authorization: bearer {KEY}")));
        let mut written = [output.stdout, output.stderr].concat();
        for file in fs::read_dir(folder.path().join("out")).into_iter().flatten() {
            written.extend(fs::read(file?.path())?);
        }
        let written = String::from_utf8_lossy(&written);
        assert!(written.contains("cannot use [key]") && !written.contains(KEY), "{written}");
    }
    Ok(())
}

#[test]
fn a_judge_elsewhere_is_asked_once_and_does_not_get_the_key() -> Result<()> {
    let folder = data(&["What is this?"], "sofa")?;
    let (server, judge) = (Server::start(|_, _| says("A couch.")), Server::start(|_, _| says("Yes")));
    for _ in 0..2 {
        let arguments =
            ["--api-key-env", "OPENAI_API_KEY", "--judge", "wise", "--judge-endpoint", &judge.url];
        eval(folder.path(), &server).args(arguments).assert().success();
        assert_eq!(accuracy(folder.path())?, (json!(1.0), json!(1)));
    }
    assert_eq!(judge.requests().len(), 1);
    assert!(!judge.requests()[0].head.contains(KEY), "the key for --endpoint went to --judge-endpoint");
    Ok(())
}
