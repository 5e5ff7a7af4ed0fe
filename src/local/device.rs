//! Where a local model runs.

use anyhow::{Context, Result, ensure};
use samesight_model::{self as model, accelerator};
use serde::{Deserialize, Serialize};

use crate::ranks;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// A GPU where there is one and this build can use it, otherwise the CPU
    #[default]
    Auto,
    Cpu,
    /// An NVIDIA GPU; CUDA_VISIBLE_DEVICES chooses among several
    Cuda,
    /// An Apple GPU
    Metal,
}

impl Device {
    pub fn open(self) -> Result<model::Device> {
        let (feature, is_built) = match self {
            Self::Cpu => return Ok(model::Device::Cpu),
            Self::Auto => return Ok(gpu()?.unwrap_or(model::Device::Cpu)),
            Self::Cuda => ("cuda", cfg!(feature = "cuda")),
            Self::Metal => ("metal", cfg!(feature = "metal")),
        };
        ensure!(is_built, "--device {feature} needs a samesight that was built with `--features {feature}`");
        gpu()?.with_context(|| format!("--device {feature} found no GPU"))
    }
}

/// Opened once, so that every model in the process shares one stream of work.
fn gpu() -> Result<Option<model::Device>> {
    static GPU: std::sync::Mutex<Option<model::Device>> = std::sync::Mutex::new(None);
    let mut gpu = GPU.lock().expect("no holder panics");
    if gpu.is_none() {
        *gpu =
            accelerator(ranks::local_rank()).context("cannot use the GPU; --device cpu runs without it")?;
    }
    Ok(gpu.clone())
}
