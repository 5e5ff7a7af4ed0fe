//! The commands that run a local model, on a tiny one with random weights.

mod bad_input;
mod dry_run;
mod label_free;
mod objective;
mod own_reward;
mod sparing;
mod surviving;
mod whole_loop;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::{Rgb, RgbImage};
use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_samesight");
const TINY_MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/model/tests/fixtures/llama/model");

/// A folder with `data.jsonl`: twelve red or blue images, each with a text view and a pair.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("images")).unwrap();
        let record = |index: u8| {
            let (is_red, image) = (index.is_multiple_of(2), format!("images/{index}.png"));
            let colour = if is_red { [255 - index, 0, 0] } else { [0, 0, 255 - index] };
            RgbImage::from_pixel(32, 32, Rgb(colour)).save(project.path(&image)).unwrap();
            json!({
                "image": image,
                "text": format!("{} {index}", if is_red { "red" } else { "blue" }),
                "questions": [{"question": "Is it red?", "answer": is_red}, {"question": "Does it look reddish?", "answer": is_red}],
                "answer_map": [["yes", "yes"], ["no", "no"]],
            })
        };
        project.write("data.jsonl", (0..12).map(record));
        project
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, records: impl IntoIterator<Item = Value>) {
        fs::write(
            self.path(name),
            records.into_iter().map(|record| format!("{record}\n")).collect::<String>(),
        )
        .unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        self.text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn weights(&self, run: &str) -> Vec<u8> {
        let read = |file: &str| fs::read(self.path(run).join(file));
        read("adapter/adapter_model.safetensors").or_else(|_| read("model/model.safetensors")).unwrap()
    }

    fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        files_in(&self.path(folder))
    }

    /// `TINY` stands for the tiny model's folder.
    fn command(&self, arguments: &str) -> assert_cmd::Command {
        self.process(Command::new(BINARY), arguments).into()
    }

    /// `command`, which starts the binary, set up to run in this project.
    fn process(&self, mut command: Command, arguments: &str) -> Command {
        // Tests run side by side, and a model this small gains nothing from more threads.
        command.current_dir(self.0.path()).env("RAYON_NUM_THREADS", "1").env("HF_HOME", self.path("hub"));
        command.args(
            arguments.split(' ').map(|argument| if argument == "TINY" { TINY_MODEL } else { argument }),
        );
        command
    }

    /// What it printed, on both streams.
    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).assert().success().get_output().clone();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, arguments: &str, mentions: &[&str]) {
        assert_mentions(self.command(arguments), mentions);
    }
}

fn metric(project: &Project, evaluation: &str, name: &str) -> f64 {
    let metrics: Value = serde_json::from_str(&project.text(&format!("{evaluation}/metrics.json"))).unwrap();
    metrics[name]["value"].as_f64().unwrap()
}

/// Every file's bytes, by its path within `folder`.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: PathBuf| (file.strip_prefix(folder).unwrap().to_owned(), fs::read(file).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

#[track_caller]
fn assert_mentions(mut failing: assert_cmd::Command, mentions: &[&str]) {
    let stderr = String::from_utf8(failing.assert().failure().get_output().stderr.clone()).unwrap();
    assert!(
        mentions.iter().all(|mention| stderr.contains(mention)) && !stderr.contains("panicked"),
        "{stderr}"
    );
}
