//! A Hugging Face folder with an adapter merged into the weights, or with weights that were trained.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use half::bf16;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::adapter::{Adapter, Parameters};
use crate::checkpoint::{Checkpoint, Weights, current_name};
use crate::decoder::HEAD;

/// Writes `checkpoint` into the existing folder `out`, under the base model's own tensor names,
/// shards and side files. Its processor is set to `image_size`, so that servers use that size.
pub fn export(checkpoint: &Checkpoint, out: &Path, dtype: DType, image_size: Option<u32>) -> Result<()> {
    write(checkpoint, &Parameters::new(), out, dtype, image_size)
}

/// As [`export`] in f32, with `trained` in place of the tensors of those names.
pub(crate) fn write_weights(
    checkpoint: &Checkpoint,
    trained: &Parameters,
    out: &Path,
    image_size: Option<u32>,
) -> Result<()> {
    fs::create_dir_all(out)?;
    write(checkpoint, trained, out, DType::F32, image_size)
}

fn write(
    checkpoint: &Checkpoint,
    trained: &Parameters,
    out: &Path,
    dtype: DType,
    image_size: Option<u32>,
) -> Result<()> {
    let adapter = checkpoint.adapter.as_ref();
    let (mut rng, mut merged_count, mut total_bytes) = (ChaCha8Rng::seed_from_u64(0), 0, 0);
    for shard in &checkpoint.shards {
        let mut tensors: BTreeMap<_, _> =
            candle_core::safetensors::load(shard, &Device::Cpu)?.into_iter().collect();
        for (name, tensor) in &mut tensors {
            let name = current_name(name);
            let changed = match adapter {
                Some(adapter) => adapter.merged(&name, tensor)?.inspect(|_| merged_count += 1),
                // Without an adapter, what was learnt is in the f32 weights themselves.
                None => (tensor.dtype() == DType::F32).then(|| tensor.clone()),
            };
            *tensor = match trained.get(&name).or(changed.as_ref()) {
                Some(changed) if dtype == DType::BF16 => round_stochastically(changed, &mut rng)?,
                changed => changed.unwrap_or(tensor).to_dtype(dtype)?,
            };
            total_bytes += tensor.elem_count() * dtype.size_in_bytes();
        }
        let metadata = Some([("format".into(), "pt".into())].into());
        safetensors::serialize_to_file(
            &tensors,
            metadata,
            &out.join(shard.file_name().context("a shard has no name")?),
        )?;
    }
    ensure!(
        merged_count == adapter.into_iter().flat_map(Adapter::modules).count(),
        "the adapter changes modules that {} lacks",
        checkpoint.base
    );

    for file in checkpoint.folder.side_files()? {
        // Not `fs::copy`, which would carry over the read-only mode of a cached file.
        fs::write(out.join(file.file_name().context("a file has no name")?), fs::read(&file)?)?;
    }
    let edit = |name: &str, change: &dyn Fn(&mut Value) -> Result<()>| {
        let mut value = checkpoint.folder.optional_json(name)?;
        if !value.is_null() {
            change(&mut value)?;
            fs::write(out.join(name), serde_json::to_vec_pretty(&value)?)?;
        }
        anyhow::Ok(())
    };
    edit("config.json", &|config| {
        let name = json!(if dtype == DType::BF16 { "bfloat16" } else { "float32" });
        ["dtype", "torch_dtype"].iter().for_each(|key| set_everywhere(config, key, &name));
        // A head that is stored is trained on its own, whatever the config said.
        if trained.contains_key(HEAD) {
            set_everywhere(config, "tie_word_embeddings", &json!(false));
        }
        Ok(())
    })?;
    edit(Weights::INDEX, &|index| {
        index["metadata"]["total_size"] = json!(total_bytes);
        Ok(())
    })?;
    for name in ["preprocessor_config.json", "processor_config.json"] {
        edit(name, &|config| checkpoint.family.set_image_size(config, image_size))?;
    }
    Ok(())
}

/// Changes `key` in each section of `config` that has it.
fn set_everywhere(config: &mut Value, key: &str, new: &Value) {
    for section in ["", "/text_config", "/vision_config"] {
        if let Some(value) = config.pointer_mut(&format!("{section}/{key}")) {
            *value = new.clone();
        }
    }
}

/// Rounds up with the probability that keeps each value's expectation. The base weights lie on
/// bf16's grid, so rounding to nearest would erase every update smaller than half a step of it.
fn round_stochastically(weight: &Tensor, rng: &mut ChaCha8Rng) -> Result<Tensor> {
    let round = |value: f32| {
        bf16::from_bits((value.to_bits().saturating_add(rng.random::<u16>().into()) >> 16) as u16)
    };
    let rounded = weight.flatten_all()?.to_vec1::<f32>()?.into_iter().map(round).collect();
    Ok(Tensor::from_vec(rounded, weight.shape(), weight.device())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_far_below_one_bf16_step_survives_on_average() -> Result<()> {
        let (base, update) = (bf16::from_f32(0.02).to_f32(), 1e-5);
        let merged = Tensor::full(base + update, 100_000, &Device::Cpu)?;
        let mean_change = |rounded: Tensor| {
            (rounded.to_dtype(DType::F64)? - f64::from(base))?.mean_all()?.to_scalar::<f64>()
        };
        assert_eq!(mean_change(merged.to_dtype(DType::BF16)?)?, 0.0);
        let kept = mean_change(round_stochastically(&merged, &mut ChaCha8Rng::seed_from_u64(0))?)?;
        assert!((kept / f64::from(update) - 1.0).abs() < 0.05, "{kept}");
        Ok(())
    }
}
