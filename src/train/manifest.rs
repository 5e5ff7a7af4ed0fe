//! `run.json`: what a run was started with, and so what a resumed one has to match.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::data::{Dataset, Question, Record};
use crate::{local, output};

const FORMAT_VERSION: u32 = 1;
/// Options that name what the digests stand for, so that files may move between the parts of a run.
const DIGESTED: [&str; 4] = ["data", "image-dir", "validation", "model"];
/// Options that say when to stop or save, or what to run on, and not what a step does.
const ADJUSTABLE: [&str; 8] =
    ["steps", "patience", "save-every", "device", "memory", "cache-dir", "reward-timeout", "writer-endpoint"];

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    samesight_version: String,
    model: ModelRecord,
    data: DataRecord,
    validation: Option<DataRecord>,
    /// Every option as resolved, in words.
    settings: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct ModelRecord {
    base: String,
    /// The commit, for a model from the Hub.
    revision: Option<String>,
    digest: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct DataRecord {
    records: usize,
    digest: String,
}

impl Manifest {
    pub const FILE: &str = "run.json";

    pub fn new(
        model: &str,
        settings: &toml::Table,
        data: &Dataset,
        validation: Option<&Dataset>,
    ) -> Result<Self> {
        let checkpoint = local::locate(model)?;
        let in_words = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(Self {
            format_version: FORMAT_VERSION,
            samesight_version: env!("CARGO_PKG_VERSION").to_owned(),
            model: ModelRecord {
                digest: checkpoint.digest()?,
                base: checkpoint.base,
                revision: checkpoint.revision,
            },
            data: DataRecord::of(data)?,
            validation: validation.map(DataRecord::of).transpose()?,
            settings: settings.iter().map(|(key, value)| (key.clone(), in_words(value))).collect(),
        })
    }

    /// `None` where `folder` has none, as a run from before there were checkpoints.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE);
        if !path.exists() {
            return Ok(None);
        }
        let value: serde_json::Value = output::read_json(&path)?;
        ensure!(
            value["format_version"].as_u64().is_none_or(|version| version <= FORMAT_VERSION.into()),
            "{} is from a newer samesight; upgrade, or choose another --out",
            path.display()
        );
        serde_json::from_value(value).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        output::write_json(&folder.join(Self::FILE), self)
    }

    pub fn is_full(&self) -> bool {
        self.setting("full") == "true"
    }

    /// Whether both would make the same first steps. How many cycles are made follows `--steps`.
    pub fn starts_like(&self, other: &Self) -> bool {
        self.differences(other).is_empty() && self.setting("steps") == other.setting("steps")
    }

    /// What keeps `now` from continuing this run, each in words.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let keys: BTreeSet<&str> =
            self.settings.keys().chain(now.settings.keys()).map(String::as_str).collect();
        let changed = keys.into_iter().filter(|key| {
            !DIGESTED.contains(key) && !ADJUSTABLE.contains(key) && self.setting(key) != now.setting(key)
        });
        let mut found: Vec<_> = changed
            .map(|key| format!("--{key} was {} and is {}", self.setting(key), now.setting(key)))
            .collect();
        // Options such as the seed decide which records are held out, so they come first.
        let content = [
            (self.model.digest != now.model.digest, "model", "the model"),
            (found.is_empty() && self.data != now.data, "data", "the training data"),
            (found.is_empty() && self.validation != now.validation, "validation", "the validation data"),
        ];
        for (_, key, name) in content.into_iter().filter(|(differs, ..)| *differs) {
            let was = self.settings.get(key).map_or("held out from the data", String::as_str);
            found.push(format!("{name} ({was}) has changed"));
        }
        found
    }

    fn setting(&self, key: &str) -> &str {
        self.settings.get(key).map_or("not set", String::as_str)
    }
}

impl DataRecord {
    /// Of all that a method can read, in order, with images and text files by their content.
    fn of(data: &Dataset) -> Result<Self> {
        let digest = |index| {
            let record = data.get(index)?;
            let Record { id, questions, relation, answer_map, extra, .. } = &record;
            let question = |asked: &Question| {
                json!([
                    asked.question,
                    asked.choices,
                    asked.answer,
                    asked.candidate,
                    asked.source_view,
                    asked.extra
                ])
            };
            let questions: Vec<_> = questions.iter().map(question).collect();
            let content =
                (id, record.cluster()?, record.text_view()?, questions, relation, answer_map, extra);
            Ok(*blake3::hash(&serde_json::to_vec(&content)?).as_bytes())
        };
        let digests = (0..data.len()).into_par_iter().map(digest).collect::<Result<Vec<_>>>()?;
        Ok(Self { records: data.len(), digest: blake3::hash(digests.as_flattened()).to_string() })
    }
}
