//! A model's files, found and checked before any weight is read.

mod digest;
mod hub;
mod weights;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::DType;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::weights::{Weights, current_name};
use crate::adapter::Adapter;
use crate::chat::ChatFiles;
use crate::family::{Family, Shape};

/// A supported model on disk, with the adapter that goes on top of it, if any.
pub struct Checkpoint {
    /// The base model: a Hub id or an absolute path.
    pub base: String,
    /// The base model's commit, where it came from the Hub.
    pub revision: Option<String>,
    pub adapter: Option<Adapter>,
    pub(crate) folder: Folder,
    pub(crate) family: Family,
    pub(crate) chat: ChatFiles,
    pub(crate) shards: Vec<PathBuf>,
}

impl Checkpoint {
    /// `name` is a Hub id, a model folder or a PEFT adapter folder. A Hub model is downloaded
    /// unless the Hugging Face cache already holds it.
    pub fn locate(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if !Adapter::is_in(path) {
            return Self::locate_base(name, None);
        }
        let adapter = Adapter::load(path).with_context(|| format!("cannot read the adapter in {name}"))?;
        let (base, revision) = adapter.base();
        let base = Self::locate_base(base, revision)
            .with_context(|| format!("the adapter in {name} needs its base"))?;
        Ok(Self { adapter: Some(adapter), ..base })
    }

    fn locate_base(name: &str, revision: Option<&str>) -> Result<Self> {
        let path = Path::new(name);
        if path.is_dir() {
            let absolute = fs::canonicalize(path)?;
            return Self::open(&absolute.to_string_lossy(), None, Folder(path.to_owned()));
        }
        ensure!(!path.exists(), "{name} is a file; name the model's folder");
        let Some(repository) = hub::Repository::new(name, revision)? else {
            bail!(
                "there is no folder {name}, and it is not a Hub id such as HuggingFaceTB/SmolVLM-256M-Instruct"
            );
        };
        let open = |folder: PathBuf| {
            let commit = folder.file_name().map(|commit| commit.to_string_lossy().into_owned());
            Self::open(name, commit, Folder(folder))
        };
        if let Some(cached) = repository.cached().and_then(|folder| open(folder).ok()) {
            return Ok(cached);
        }
        Shape::read(&Folder(repository.download_config()?)).with_context(|| format!("cannot use {name}"))?;
        open(repository.download()?)
    }

    fn open(base: &str, revision: Option<String>, folder: Folder) -> Result<Self> {
        let parts =
            || anyhow::Ok((Family::read(&folder)?, ChatFiles::read(&folder)?, weights::shards(&folder)?));
        let (family, chat, shards) = parts().with_context(|| format!("cannot use {base}"))?;
        Ok(Self { base: base.to_owned(), revision, adapter: None, folder, family, chat, shards })
    }

    /// Whether its processor, as a server runs it, has no setting for an image's longest edge.
    pub fn bounds_only_area(&self) -> bool {
        self.family.bounds_only_area()
    }

    /// The dtype that the config says the weights are meant to run in.
    pub(crate) fn stored_dtype(&self) -> Result<DType> {
        let config: Value = self.folder.json("config.json")?;
        let name = config.get("dtype").or(config.get("torch_dtype")).and_then(Value::as_str);
        Ok(if name == Some("bfloat16") { DType::BF16 } else { DType::F32 })
    }

    /// Changes whenever a file of the base model does. Weights count by path, size and time of
    /// change, since hashing gigabytes would delay every start.
    pub(crate) fn base_fingerprint(&self) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        for shard in &self.shards {
            let metadata = fs::metadata(shard)?;
            hasher.update(
                format!("{:?} {} {:?}", fs::canonicalize(shard)?, metadata.len(), metadata.modified()?)
                    .as_bytes(),
            );
        }
        for file in self.folder.side_files()? {
            hasher.update(&fs::read(file)?);
        }
        Ok(hasher.finalize())
    }
}

/// A folder in Hugging Face's layout.
pub(crate) struct Folder(pub PathBuf);

impl Folder {
    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).is_file()
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_str(&self.text(name)?)
            .with_context(|| format!("cannot read {}", self.0.join(name).display()))
    }

    /// `Null` where the file does not exist.
    pub fn optional_json(&self, name: &str) -> Result<Value> {
        if self.has(name) { self.json(name) } else { Ok(Value::Null) }
    }

    /// The configs, tokenizer and templates, in order of name.
    pub fn side_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = fs::read_dir(&self.0)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| {
            file.is_file() && file.extension().is_some_and(|end| SIDE_FILES.iter().any(|side| end == *side))
        });
        files.sort();
        Ok(files)
    }
}

const SIDE_FILES: [&str; 4] = ["json", "jinja", "txt", "model"];
