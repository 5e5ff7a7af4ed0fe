//! A model that settles whether two open answers mean the same.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use minijinja::{Environment, context};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::kind::{Asked, Kind};
use super::matching::{only_number, truth};
use super::token::{tokenize, trim};
use super::{parse, same};
use crate::data::Question;
use crate::progress::Progress;
use crate::respond::{Decoding, Prompt, Reply, Responder};

const TEMPLATE: &str = include_str!("judge.jinja");
const CACHE_VERSION: u32 = 1;
/// A verdict takes one token; the rest is room for a judge that thinks first.
const DECODING: Decoding = Decoding { temperature: 0.0, min_new_tokens: 0, max_new_tokens: 512 };

/// Two answers to a question: parsed ones, or a parsed one and a label.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub question: &'a Question,
    pub first: &'a str,
    pub second: &'a str,
}

impl Case<'_> {
    /// The verdict where rules give it: equal answers, choices, yes and no, and numbers.
    fn by_rule(&self) -> Option<bool> {
        if same(self.first, self.second) {
            return Some(true);
        }
        let is_exact = |answer: &str| {
            let tokens = tokenize(answer);
            truth(trim(&tokens)).is_some() || only_number(trim(&tokens)).is_some()
        };
        let tokens = tokenize(&self.question.question);
        let is_open = matches!(Asked::new(&tokens, &self.question.choices).kind, Kind::Open);
        (!is_open || is_exact(self.first) || is_exact(self.second)).then_some(false)
    }

    /// The same whichever answer comes first.
    fn prompt_text(&self, templates: &Environment) -> Result<String> {
        let quoted = |text: &str| json!(text).to_string();
        Ok(templates.get_template("judge")?.render(context! {
            question => quoted(&self.question.question),
            first => quoted(self.first.min(self.second)),
            second => quoted(self.first.max(self.second)),
        })?)
    }
}

/// A line of the cache file.
#[derive(Serialize, Deserialize)]
struct Verdict {
    version: u32,
    /// A hash of the judge's identity and its whole prompt.
    key: String,
    same: bool,
}

pub struct Judge<'a> {
    model: &'a dyn Responder,
    cache: PathBuf,
    verdicts: HashMap<String, bool>,
}

impl<'a> Judge<'a> {
    /// Reads the verdicts in `cache`, a JSON lines file that is created with the first verdict.
    pub fn open(model: &'a dyn Responder, cache: &Path) -> Result<Self> {
        let saved = match fs::read(cache) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", cache.display()))?,
        };
        let mut verdicts = HashMap::new();
        // A line that an interruption cut off is only a verdict to ask for again.
        for verdict in
            saved.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Verdict>(line).ok())
        {
            ensure!(
                verdict.version == CACHE_VERSION,
                "{} has format {}, and this samesight reads format {CACHE_VERSION}; delete it to judge afresh",
                cache.display(),
                verdict.version
            );
            verdicts.insert(verdict.key, verdict.same);
        }
        Ok(Self { model, cache: cache.to_owned(), verdicts })
    }

    /// For each case, whether its answers mean the same. Any case may be passed: the model is asked
    /// only about open answers that [`same`] tells apart, and once for each. `None` means that it
    /// was asked and failed or was unclear; a later call asks again.
    pub fn settle(&mut self, cases: &[Case]) -> Result<Vec<Option<bool>>> {
        let mut templates = Environment::new();
        templates.add_template("judge", TEMPLATE)?;
        let identity = self.model.identity();
        let mut unsettled = BTreeMap::new();
        let mut keys = Vec::new();
        let mut verdicts: Vec<_> = cases.iter().map(Case::by_rule).collect();
        for (case, _) in cases.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_none()) {
            let text = case.prompt_text(&templates)?;
            let keyed = json!([identity.name, identity.fingerprint, identity.dtype, text]);
            let key = blake3::hash(keyed.to_string().as_bytes()).to_hex()[..32].to_owned();
            if !self.verdicts.contains_key(&key) {
                unsettled.insert(key.clone(), Prompt { text, ..Prompt::default() });
            }
            keys.push(key);
        }
        self.ask(unsettled)?;
        for (verdict, key) in verdicts.iter_mut().filter(|verdict| verdict.is_none()).zip(keys) {
            *verdict = self.verdicts.get(&key).copied();
        }
        Ok(verdicts)
    }

    fn ask(&mut self, unsettled: BTreeMap<String, Prompt>) -> Result<()> {
        let (keys, prompts): (Vec<_>, Vec<_>) = unsettled.into_iter().unzip();
        let mut progress = Progress::new("judging", prompts.len());
        let batch = self.model.batch_size().max(1);
        for (keys, prompts) in keys.chunks(batch).zip(prompts.chunks(batch)) {
            let outcomes = self.model.respond(prompts, &DECODING).context("the judge failed")?;
            let verdict = |(key, outcome): (&String, Result<Reply, String>)| {
                Some(Verdict {
                    version: CACHE_VERSION,
                    key: key.clone(),
                    same: read_verdict(&outcome.ok()?)?,
                })
            };
            let verdicts: Vec<_> = keys.iter().zip(outcomes).filter_map(verdict).collect();
            self.save(&verdicts).with_context(|| format!("cannot write {}", self.cache.display()))?;
            self.verdicts.extend(verdicts.into_iter().map(|verdict| (verdict.key, verdict.same)));
            progress.advance(keys.len());
        }
        Ok(())
    }

    fn save(&self, verdicts: &[Verdict]) -> Result<()> {
        if verdicts.is_empty() {
            return Ok(());
        }
        // Starting on a new line keeps these apart from a line that an interruption cut off.
        let mut lines = String::new();
        for verdict in verdicts {
            lines += &format!("\n{}", serde_json::to_string(verdict)?);
        }
        self.cache.parent().map(fs::create_dir_all).transpose()?;
        Ok(File::options().create(true).append(true).open(&self.cache)?.write_all(lines.as_bytes())?)
    }
}

fn read_verdict(reply: &Reply) -> Option<bool> {
    let question =
        Question { question: "Do the two answers mean the same?".to_owned(), ..Question::default() };
    parse(&reply.text, &question).filter(|_| !reply.truncated).map(|answer| answer == "yes")
}
