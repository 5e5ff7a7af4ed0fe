//! LoRA adapters: a module's weight `W` acts as `W + scale · B · A`.

mod peft;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::peft::Config;

/// f32 tensors under names such as `model.text_model.layers.0.mlp.up_proj.lora_A.weight`.
pub type Parameters = BTreeMap<String, Tensor>;

const A_SUFFIX: &str = ".lora_A.weight";
const B_SUFFIX: &str = ".lora_B.weight";

#[derive(Clone)]
pub struct Adapter {
    /// Per module, `A: [rank, inputs]` and `B: [outputs, rank]`.
    pub parameters: Parameters,
    config: Config,
}

impl Adapter {
    /// An adapter that changes nothing yet, initialised as PEFT does: `A` uniform, `B` zero.
    pub(crate) fn new<'a>(
        (base, revision): (&str, Option<&str>),
        modules: impl Iterator<Item = (&'a str, usize, usize)>,
        (rank, alpha): (usize, f64),
        seed: u64,
        device: &Device,
    ) -> Result<Self> {
        let (mut rng, mut parameters) = (ChaCha8Rng::seed_from_u64(seed), Parameters::new());
        for (module, inputs, outputs) in modules {
            let ([a, b], bound) = (Self::parameter_names(module), (inputs as f32).sqrt().recip());
            let values = (0..rank * inputs).map(|_| rng.random_range(-bound..bound)).collect();
            parameters.insert(a, Tensor::from_vec(values, (rank, inputs), device)?);
            parameters.insert(b, Tensor::zeros((outputs, rank), DType::F32, device)?);
        }
        Ok(Self { parameters, config: Config::new(base, revision, rank, alpha) })
    }

    pub fn rank(&self) -> usize {
        self.config.r
    }

    pub fn alpha(&self) -> f64 {
        self.config.lora_alpha
    }

    /// The model that it goes on, and that model's revision.
    pub(crate) fn base(&self) -> (&str, Option<&str>) {
        (&self.config.base_model_name_or_path, self.config.revision.as_deref())
    }

    pub(crate) fn parameter_names(module: &str) -> [String; 2] {
        [A_SUFFIX, B_SUFFIX].map(|suffix| format!("{module}{suffix}"))
    }

    pub(crate) fn modules(&self) -> impl Iterator<Item = &str> {
        self.parameters.keys().filter_map(|name| name.strip_suffix(A_SUFFIX))
    }

    /// `A`, `B` and the scale.
    pub(crate) fn factors(&self, module: &str) -> Option<(&Tensor, &Tensor, f64)> {
        let [a, b] = Self::parameter_names(module).map(|name| self.parameters.get(&name));
        let (a, b) = a.zip(b)?;
        let rank = *a.dims().first()? as f64;
        Some((a, b, self.config.lora_alpha / if self.config.use_rslora { rank.sqrt() } else { rank }))
    }

    /// The checkpoint's tensor `name` with its update, in f32, where it has one.
    pub(crate) fn merged(&self, name: &str, weight: &Tensor) -> Result<Option<Tensor>> {
        let Some((a, b, scale)) = name.strip_suffix(".weight").and_then(|module| self.factors(module)) else {
            return Ok(None);
        };
        let merge = || weight.to_dtype(DType::F32)? + (b.matmul(a)? * scale)?.to_device(weight.device())?;
        merge()
            .map(Some)
            .with_context(|| format!("the adapter does not fit {name}; it was trained on another model"))
    }

    /// The part of this adapter whose names do not start with `prefix`.
    pub(crate) fn without(&self, prefix: &str) -> Self {
        let mut rest = self.clone();
        rest.parameters.retain(|name, _| !name.starts_with(prefix));
        rest
    }

    pub(crate) fn hash_into(&self, hasher: &mut blake3::Hasher) {
        for (a, b, scale) in self.modules().filter_map(|module| self.factors(module)) {
            hasher.update(&scale.to_le_bytes());
            for factor in [a, b] {
                hasher.update(&safetensors::View::data(factor));
            }
        }
    }
}
