//! Pairs that `eval` and `train` make for themselves, where the data is images without questions.
//!
//! They are kept in the command's folder, beside a file that says what they were made from, so that
//! a second run of the command asks the same questions and pays for none of them again.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BareImageOptions, Effort, Proposer};
use crate::data::{DataOptions, Dataset};
use crate::generate::job;
use crate::open::Access;
use crate::output;
use crate::respond::Responder;

const PAIRS_FILE: &str = "pairs.jsonl";
const SETTINGS_FILE: &str = "proposal.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Proposal {
    format_version: u32,
    settings: Value,
}

/// Whether `data` has images and no question at all. If not, options for proposing are refused.
pub fn is_bare(data: &Dataset, options: &BareImageOptions) -> Result<bool> {
    let is_bare = data.iter().all(|record| record.is_ok_and(|record| record.questions.is_empty()))
        && data.iter().any(|record| record.is_ok_and(|record| !record.images.is_empty()));
    ensure!(
        is_bare || *options == BareImageOptions::default(),
        "the data has questions of its own, so options for writing pairs would do nothing; \
         for new pairs about its images, use `samesight data pairs --model`"
    );
    Ok(is_bare)
}

pub struct BareImages<'a> {
    pub data: &'a Dataset,
    pub options: &'a BareImageOptions,
    /// It writes the pairs, unless the options name another.
    pub model: &'a (dyn Responder + Sync),
    pub access: Access<'a>,
    pub seed: u64,
    pub max_new_tokens: Option<usize>,
}

impl BareImages<'_> {
    /// All that proposing can leave in a folder.
    pub const FILES: [&'static str; 4] = [PAIRS_FILE, SETTINGS_FILE, "pairs.jsonl.progress", "pairs_images"];

    /// Whether an earlier run began to propose pairs in `folder`.
    pub fn were_begun_in(folder: &Path) -> bool {
        folder.join(SETTINGS_FILE).exists()
    }

    /// The pairs in `folder`, written now as far as they are not there yet. `requests_per_pair` is
    /// what the caller will ask in turn, for the forecast.
    pub fn pairs_in(&self, folder: &Path, overwrite: bool, requests_per_pair: usize) -> Result<Dataset> {
        let (path, settings_path) = (folder.join(PAIRS_FILE), folder.join(SETTINGS_FILE));
        let other = self.options.open_proposer(self.access)?;
        let effort = Effort {
            per_image: self.options.per_image,
            seed: self.seed,
            max_new_tokens: self.max_new_tokens,
        };
        let proposer = Proposer::new(other.as_deref().unwrap_or(self.model), &self.options.propose, effort)?;
        let sources = proposer.sources(self.data)?;
        let settings = proposer.settings(&sources)?;

        // A run that got no pair, as with a mistyped model name, leaves nothing to protect.
        let continues = !overwrite && path.metadata().is_ok_and(|pairs| pairs.len() > 0);
        if continues {
            output::refuse_existing(&path, Self::were_begun_in(folder))?;
            ensure_same(&settings_path, &settings)?;
        }
        if continues && job::is_finished(&path) {
            eprintln!("Using the pairs in {}", path.display());
        } else {
            let then = match sources.len() * proposer.per_image * requests_per_pair {
                0 => String::new(),
                more => format!("; asking them takes up to {more} more"),
            };
            let forecast = proposer.forecast(sources.len());
            eprintln!("The data has no questions, so {forecast}{then}. --limit and --per-image lower that.");
            if !continues {
                // First, so that no interruption leaves old pairs under the new settings.
                output::write_atomically(&path, |_| Ok(()))?;
                output::write_json(&settings_path, &Proposal { format_version: FORMAT_VERSION, settings })?;
            }
            let counts = proposer.make(&sources, &path, !continues)?;
            eprintln!("{counts}\nWrote {} pairs to {}\n", counts.kept(), path.display());
        }
        Self::kept_in(folder)
    }

    pub fn kept_in(folder: &Path) -> Result<Dataset> {
        Dataset::open(&DataOptions::new(folder.join(PAIRS_FILE)), &[])
    }
}

fn ensure_same(path: &Path, settings: &Value) -> Result<()> {
    let saved: Proposal = output::read_json(path)?;
    ensure!(saved.format_version <= FORMAT_VERSION, "{} is from a newer samesight; upgrade", path.display());
    let fields = settings.as_object().into_iter().flatten();
    let changed: Vec<_> =
        fields.filter(|&(name, value)| saved.settings[name] != *value).map(|(name, _)| &**name).collect();
    ensure!(
        changed.is_empty(),
        "the pairs in {} were written with other settings ({}); choose another --out or pass --overwrite",
        path.with_file_name(PAIRS_FILE).display(),
        changed.join(", ")
    );
    Ok(())
}
