//! Adapters in PEFT's folder layout.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{A_SUFFIX, Adapter, B_SUFFIX, Parameters};
use crate::checkpoint::{Folder, current_name};

const CONFIG: &str = "adapter_config.json";
const WEIGHTS: &str = "adapter_model.safetensors";
/// What PEFT's wrappers put before a module's name.
const WRAPPER: &str = "base_model.model.";
/// Settings under which an adapter is more than `W + scale · B · A` on the published weights.
const UNSUPPORTED: [&str; 9] = [
    "use_dora",
    "use_qalora",
    "lora_bias",
    "fan_in_fan_out",
    "rank_pattern",
    "alpha_pattern",
    "modules_to_save",
    "layer_replication",
    "alora_invocation_tokens",
];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Config {
    pub base_model_name_or_path: String,
    pub revision: Option<String>,
    pub r: usize,
    pub lora_alpha: f64,
    #[serde(default)]
    pub use_rslora: bool,
}

impl Config {
    pub fn new(base: &str, revision: Option<&str>, r: usize, lora_alpha: f64) -> Self {
        let revision = revision.map(str::to_owned);
        Self { base_model_name_or_path: base.to_owned(), revision, r, lora_alpha, use_rslora: false }
    }
}

impl Adapter {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(CONFIG).is_file()
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let config: Value = Folder(folder.to_owned()).json(CONFIG)?;
        ensure!(
            config["peft_type"] == "LORA",
            "its peft_type is {}, and only LORA is supported",
            config["peft_type"]
        );
        for setting in UNSUPPORTED {
            let is_off = [json!(null), json!(false), json!({}), json!([])].contains(&config[setting]);
            ensure!(is_off, "{setting} is not supported; merge the adapter with PEFT first");
        }
        // PiSSA, OLoRA and the like also change the base weights.
        let start = &config["init_lora_weights"];
        let keeps_base =
            start.as_str().is_none_or(|start| ["gaussian", "eva", "orthogonal"].contains(&start));
        ensure!(keeps_base, "init_lora_weights {start} is not supported; merge the adapter with PEFT first");

        let mut parameters = Parameters::new();
        for (name, tensor) in
            candle_core::safetensors::load(folder.join(WEIGHTS), &Device::Cpu).context(WEIGHTS)?
        {
            let name = name.strip_prefix(WRAPPER).unwrap_or(&name);
            let is_factor = tensor.rank() == 2 && (name.ends_with(A_SUFFIX) || name.ends_with(B_SUFFIX));
            ensure!(
                is_factor,
                "{name} is not a linear layer's LoRA matrix; merge the adapter with PEFT first"
            );
            parameters.insert(current_name(name), tensor.to_dtype(DType::F32)?);
        }
        let adapter = Self { parameters, config: Config::deserialize(config).context(CONFIG)? };
        let whole = adapter.modules().filter(|module| adapter.factors(module).is_some()).count();
        ensure!(2 * whole == adapter.parameters.len(), "{WEIGHTS} has a LoRA matrix without its partner");
        Ok(adapter)
    }

    /// Writes the weights, each file whole or not at all, and last the config that marks the folder.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let mut config = serde_json::to_value(&self.config)?;
        config["peft_type"] = json!("LORA");
        config["target_modules"] = self.modules().collect();
        if self.alpha().fract() == 0.0 {
            // PEFT declares it an integer, and vLLM holds it to that.
            config["lora_alpha"] = json!(self.alpha() as i64);
        }
        let tensors = self.parameters.iter().map(|(name, tensor)| (format!("{WRAPPER}{name}"), tensor));
        let weights = safetensors::serialize(tensors, Some([("format".into(), "pt".into())].into()))?;
        let write = || {
            fs::create_dir_all(folder)?;
            for (name, bytes) in [(WEIGHTS, weights), (CONFIG, serde_json::to_vec_pretty(&config)?)] {
                let partial = folder.join(format!(".{name}.partial"));
                fs::write(&partial, bytes)?;
                fs::rename(partial, folder.join(name))?;
            }
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write the adapter to {}", folder.display()))
    }
}
