//! Tensors by name, from one safetensors file or from shards.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;

use super::Folder;
use crate::adapter::Adapter;

pub(super) fn shards(folder: &Folder) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let names: BTreeSet<String> = if folder.has(Weights::INDEX) {
        folder.json::<Index>(Weights::INDEX)?.weight_map.into_values().collect()
    } else {
        ["model.safetensors".to_owned()].into()
    };
    let path = |name: &String| {
        ensure!(
            folder.has(name),
            "{} is missing; weights must be in safetensors",
            folder.0.join(name).display()
        );
        Ok(folder.0.join(name))
    };
    names.iter().map(path).collect()
}

/// The name that `transformers` now gives to what a file calls `stored`. Qwen2.5-VL was published,
/// and is still saved, with the tower beside the decoder's `model` rather than inside it.
pub(crate) fn current_name(stored: &str) -> String {
    match stored.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["visual", ..] => format!("model.{stored}"),
        ["model", module @ ("embed_tokens" | "layers" | "norm"), rest] => {
            format!("model.language_model.{module}.{rest}")
        }
        _ => stored.to_owned(),
    }
}

/// Pages that were read count as this process's memory until their file is mapped anew.
struct Mapped {
    shards: Vec<PathBuf>,
    files: MmapedSafetensors,
    bytes_read: usize,
}

impl Mapped {
    const MOST_BYTES: usize = 256 << 20;

    fn new(shards: Vec<PathBuf>) -> Result<Self> {
        let files =
            samesight_kernels::map_safetensors(&shards).context("a weight file is damaged or incomplete")?;
        Ok(Self { shards, files, bytes_read: 0 })
    }

    fn load(&mut self, name: &str, device: &Device) -> Result<Tensor> {
        let tensor = self.files.load(name, device)?;
        self.bytes_read += tensor.elem_count() * tensor.dtype().size_in_bytes();
        if self.bytes_read > Self::MOST_BYTES {
            *self = Self::new(self.shards.clone())?;
        }
        Ok(tensor)
    }
}

/// Tensors go by their [`current_name`].
pub(crate) struct Weights {
    mapped: RefCell<Mapped>,
    stored_names: HashMap<String, String>,
    /// Added to the weights that it has an update for, as they are read.
    merged: Option<Adapter>,
    pub dtype: DType,
    pub device: Device,
}

impl Weights {
    pub const INDEX: &str = "model.safetensors.index.json";

    pub fn open(shards: &[PathBuf], merged: Option<Adapter>, dtype: DType, device: &Device) -> Result<Self> {
        let mapped = Mapped::new(shards.to_owned())?;
        let stored_names =
            mapped.files.tensors().into_iter().map(|(name, _)| (current_name(&name), name)).collect();
        let weights =
            Self { mapped: RefCell::new(mapped), stored_names, merged, dtype, device: device.clone() };
        if let Some(module) =
            weights.merged.iter().flat_map(Adapter::modules).find(|m| !weights.has(&format!("{m}.weight")))
        {
            anyhow::bail!("the adapter changes {module}, which its base model does not have");
        }
        Ok(weights)
    }

    pub fn has(&self, name: &str) -> bool {
        self.stored_names.contains_key(name)
    }

    /// In its stored dtype, or in f32 where an update was merged into it.
    pub fn tensor(&self, name: &str, dims: &[usize]) -> Result<Tensor> {
        let stored = self.stored_names.get(name).with_context(|| format!("the weights lack {name}"))?;
        let tensor = self.mapped.borrow_mut().load(stored, &self.device)?;
        ensure!(tensor.dims() == dims, "{name} is {:?}, but config.json implies {dims:?}", tensor.dims());
        match &self.merged {
            Some(adapter) => Ok(adapter.merged(name, &tensor)?.unwrap_or(tensor)),
            None => Ok(tensor),
        }
    }
}
