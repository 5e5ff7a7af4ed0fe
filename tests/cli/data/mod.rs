//! `data convert`, `data check` and `data split`, and through them every reader.

mod benchmarks;
mod commands;
mod folders;
mod records;
mod tables;

use std::fs;
use std::io::Cursor;
use std::path::PathBuf;
use std::process::Output;

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run the binary in.
struct Desk(TempDir);

/// A one-pixel PNG that differs for each `shade`.
fn png(shade: u8) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::GrayImage::from_pixel(1, 1, [shade].into()).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn json(&self, name: &str, content: Value) -> &Self {
        self.write(name, content.to_string())
    }

    fn images(&self, names: &[&str]) -> &Self {
        names.iter().zip(0..).fold(self, |desk, (name, shade)| desk.write(name, png(shade)))
    }

    /// Runs `samesight data ARGUMENTS`.
    fn run(&self, arguments: &str) -> Output {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_samesight"));
        command.current_dir(&self.0).arg("data").args(arguments.split(' ')).output().unwrap()
    }

    /// What a run that must succeed wrote to stdout and stderr.
    fn succeed(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text
    }

    /// Asserts that a run fails, and says each of `words`.
    fn fail(&self, arguments: &str, words: &[&str]) {
        let output = self.run(arguments);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(1), "{text}");
        assert!(words.iter().all(|word| text.contains(word)), "expected {words:?} in {text}");
    }

    fn read(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The records in `data`, which must come through a second conversion unchanged.
    fn convert(&self, data: &str) -> Vec<Value> {
        self.succeed(&format!("convert {data} --out out.jsonl --overwrite"));
        self.succeed("convert out.jsonl --out again.jsonl --overwrite");
        assert_eq!(self.read("out.jsonl"), self.read("again.jsonl"));
        self.read("out.jsonl")
    }

    fn image_bytes(&self, path: &Value) -> Vec<u8> {
        fs::read(self.path(path.as_str().unwrap())).unwrap()
    }
}

/// One field of every record.
fn column(records: &[Value], pointer: &str) -> Value {
    records.iter().map(|record| record.pointer(pointer).cloned().unwrap_or_default()).collect()
}
