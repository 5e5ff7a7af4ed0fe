//! Tensors by name, from one safetensors file or from shards.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use samesight_kernels::Matrix;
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

/// Tensors go by their [`current_name`].
pub(crate) struct Weights {
    files: MmapedSafetensors,
    stored_names: HashMap<String, String>,
    /// Added to the weights that it has an update for, as they are read.
    merged: Option<Adapter>,
    pub dtype: DType,
    pub device: Device,
}

impl Weights {
    pub const INDEX: &str = "model.safetensors.index.json";

    pub fn open(shards: &[PathBuf], merged: Option<Adapter>, dtype: DType, device: &Device) -> Result<Self> {
        let files =
            samesight_kernels::map_safetensors(shards).context("a weight file is damaged or incomplete")?;
        let stored_names = files.tensors().into_iter().map(|(name, _)| (current_name(&name), name)).collect();
        let weights = Self { files, stored_names, merged, dtype, device: device.clone() };
        if let Some(module) =
            weights.merged.iter().flat_map(Adapter::modules).find(|m| !weights.has(&format!("{m}.weight")))
        {
            anyhow::bail!("the adapter changes {module}, which its base model does not have");
        }
        Ok(weights)
    }

    /// The same weights with none of their pages in memory.
    pub fn remapped(self, shards: &[PathBuf]) -> Result<Self> {
        Self::open(shards, self.merged, self.dtype, &self.device)
    }

    pub fn has(&self, name: &str) -> bool {
        self.stored_names.contains_key(name)
    }

    /// In its stored dtype, or in f32 where an update was merged into it.
    pub fn tensor(&self, name: &str, dims: &[usize]) -> Result<Tensor> {
        let stored = self.stored_names.get(name).with_context(|| format!("the weights lack {name}"))?;
        let tensor = self.files.load(stored, &self.device)?;
        ensure!(tensor.dims() == dims, "{name} is {:?}, but config.json implies {dims:?}", tensor.dims());
        match &self.merged {
            Some(adapter) => Ok(adapter.merged(name, &tensor)?.unwrap_or(tensor)),
            None => Ok(tensor),
        }
    }

    /// `[length]`, f32.
    pub fn vector(&self, name: &str, length: usize) -> Result<Tensor> {
        Ok(self.tensor(name, &[length])?.to_dtype(DType::F32)?)
    }

    /// The weights of linear `modules` that share their input, side by side, and their biases.
    /// Each is given with its number of outputs.
    pub fn linear(&self, modules: &[(String, usize)], inputs: usize) -> Result<(Matrix, Option<Tensor>)> {
        let (mut weights, mut biases) = (Vec::new(), Vec::new());
        for (module, outputs) in modules {
            weights
                .push(self.tensor(&format!("{module}.weight"), &[*outputs, inputs])?.to_dtype(self.dtype)?);
            let bias = format!("{module}.bias");
            biases.extend(self.has(&bias).then(|| self.vector(&bias, *outputs)).transpose()?);
        }
        let bias = (!biases.is_empty()).then(|| Tensor::cat(&biases, 0)).transpose()?;
        Ok((Matrix::new(&Tensor::cat(&weights, 0)?.t()?, self.dtype)?, bias))
    }
}
