//! Models from the Hugging Face Hub, in the cache that Python's libraries use too.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::SIDE_FILES;

pub struct Repository {
    name: String,
    revision: Option<String>,
    remote: HFRepositorySync<RepoTypeModel>,
}

impl Repository {
    /// `None` where `name` does not have the form `owner/model`.
    pub fn new(name: &str, revision: Option<&str>) -> Result<Option<Self>> {
        let is_part = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let Some((owner, model)) =
            name.split_once('/').filter(|(owner, model)| is_part(owner) && is_part(model))
        else {
            return Ok(None);
        };
        let remote = HFClientSync::new()?.model(owner, model);
        Ok(Some(Self { name: name.to_owned(), revision: revision.map(str::to_owned), remote }))
    }

    /// The cached snapshot, which may lack files.
    pub fn cached(&self) -> Option<PathBuf> {
        self.config_folder(true).ok()
    }

    /// A snapshot that has at least `config.json`.
    pub fn download_config(&self) -> Result<PathBuf> {
        let is_set = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        let offline = std::env::var("HF_HUB_OFFLINE").is_ok_and(is_set);
        ensure!(
            !offline,
            "{} is neither a folder nor whole in the cache, and HF_HUB_OFFLINE is set",
            self.name
        );
        self.config_folder(false)
    }

    fn config_folder(&self, cached: bool) -> Result<PathBuf> {
        let request =
            self.remote.download_file().filename("config.json").maybe_revision(self.revision.clone());
        let config = request.local_files_only(cached).send().map_err(|error| self.explain(error))?;
        config.parent().map(Path::to_owned).context("the cache has no snapshot folder")
    }

    pub fn download(&self) -> Result<PathBuf> {
        eprintln!("Downloading {}", self.name);
        let wanted = SIDE_FILES.iter().map(|end| format!("*.{end}")).chain(["model*.safetensors".to_owned()]);
        let style = ProgressStyle::with_template("{bar:24} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        self.remote
            .snapshot_download()
            .maybe_revision(self.revision.clone())
            .allow_patterns(wanted.collect())
            .ignore_patterns(vec!["*/*".to_owned()])
            .progress(DownloadBar(bar))
            .send()
            .map_err(|error| self.explain(error))
    }

    fn explain(&self, error: HFError) -> anyhow::Error {
        let cure = match error {
            HFError::RepoNotFound { .. }
            | HFError::EntryNotFound { .. }
            | HFError::AuthRequired { .. }
            | HFError::Forbidden { .. } => {
                "check the name, and set HF_TOKEN if the model is private or gated"
            }
            _ => "check the connection, or pass a local folder as --model",
        };
        anyhow!("cannot download {} from the Hugging Face Hub: {error}; {cure}", self.name)
    }
}

/// Follows the largest file, which takes nearly all of the time.
struct DownloadBar(ProgressBar);

impl ProgressHandler for DownloadBar {
    fn on_progress(&self, event: &ProgressEvent) {
        let (done, total) = match event {
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => (*bytes_completed, *total_bytes),
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                let sizes = files.iter().map(|file| (file.bytes_completed, file.total_bytes));
                sizes.max_by_key(|&(_, total)| total).unwrap_or_default()
            }
            _ => return,
        };
        if total >= self.0.length().unwrap_or(1) {
            self.0.set_length(total);
            self.0.set_position(done);
        }
    }
}
