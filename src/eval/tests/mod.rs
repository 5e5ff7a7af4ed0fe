//! Whole evaluations against a scripted model.

mod comparing;
mod measuring;
mod pages;
mod running;
mod scoring;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use image::{Rgb, RgbImage};
use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::data::{Dataset, ImageSource, Question, Record};
use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt, Reply, Responder};

struct Scripted {
    identity: ModelIdentity,
    script: Box<dyn Fn(&Prompt) -> Outcome>,
    batch_size: usize,
    /// The call that fails for good, as when the machine is switched off.
    dies_at_call: Option<usize>,
    training_images: HashSet<String>,
    calls: RefCell<Vec<Vec<Prompt>>>,
}

impl Scripted {
    fn new(script: impl Fn(&Prompt) -> Outcome + 'static) -> Self {
        Self {
            identity: ModelIdentity { name: "scripted".into(), ..ModelIdentity::default() },
            script: Box::new(script),
            batch_size: 4,
            dies_at_call: None,
            training_images: HashSet::new(),
            calls: RefCell::default(),
        }
    }

    /// Sees whether the image is bright.
    fn sighted() -> Self {
        Self::new(|prompt| yes_or_no(is_bright(&prompt.images[0]) == prompt.text.contains("bright")))
    }

    fn agreeable() -> Self {
        Self::new(|_| yes_or_no(true))
    }

    fn asked(&self) -> usize {
        self.calls.borrow().iter().map(Vec::len).sum()
    }
}

impl Responder for Scripted {
    fn identity(&self) -> ModelIdentity {
        self.identity.clone()
    }

    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>> {
        assert_eq!(decoding.temperature, 0.0);
        ensure!(self.dies_at_call != Some(self.calls.borrow().len()), "interrupted");
        self.calls.borrow_mut().push(prompts.to_vec());
        Ok(prompts.iter().map(&self.script).collect())
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn training_images(&self) -> HashSet<String> {
        self.training_images.clone()
    }
}

fn says(text: &str) -> Outcome {
    Ok(Reply { text: text.into(), truncated: false, prompt_tokens: 10, reply_tokens: 2 })
}

fn yes_or_no(yes: bool) -> Outcome {
    says(if yes { "Yes." } else { "No." })
}

fn is_bright(image: &ImageSource) -> bool {
    image.load().unwrap()[(0, 0)][0] > 127
}

fn question(text: &str, answer: &str) -> Question {
    Question { question: text.into(), answer: vec![answer.into()], ..Question::default() }
}

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Records whose images are bright and dark by turns, each with a pair of opposite questions.
    fn records(&self, count: u8) -> Vec<Record> {
        let record = |index: u8| {
            let (bright, path) = (index.is_multiple_of(2), self.path(&format!("{index}.png")));
            RgbImage::from_pixel(4, 4, Rgb([if bright { 255 } else { 0 }, index, 0])).save(&path).unwrap();
            let [first, second] = if bright { ["yes", "no"] } else { ["no", "yes"] };
            Record {
                id: format!("r{index}"),
                images: vec![ImageSource::File(path)],
                category: Some(if bright { "day" } else { "night" }.into()),
                questions: vec![question("Is it bright?", first), question("Is it dark?", second)],
                answer_map: vec![vec!["yes".into(), "no".into()], vec!["no".into(), "yes".into()]],
                ..Record::default()
            }
        };
        (0..count).map(record).collect()
    }

    fn evaluate(&self, records: &[Record], model: &Scripted, options: &EvalOptions) -> Result<Evaluation> {
        evaluate(&Dataset::from_records(records.to_vec()), model, options, Some(&self.path("out")))
    }

    /// Scores these lines into the folder `name`.
    fn score(&self, name: &str, lines: &[Value]) -> Result<Evaluation> {
        self.score_text(name, &lines.iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    fn score_text(&self, name: &str, text: &str) -> Result<Evaluation> {
        let file = self.path(&format!("{name}.jsonl"));
        std::fs::write(&file, text).unwrap();
        score(&file, &self.path(name), false, None)
    }
}

fn in_memory(records: &[Record], model: &Scripted, options: &EvalOptions) -> Evaluation {
    evaluate(&Dataset::from_records(records.to_vec()), model, options, None).unwrap()
}

fn value(evaluation: &Evaluation, name: &str) -> f64 {
    evaluation.metrics.get(name).unwrap_or_else(|| panic!("no {name}")).value
}

fn error<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().expect("it should have failed"))
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}
