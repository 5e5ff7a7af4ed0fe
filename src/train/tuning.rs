//! Which weights are trained, in how much memory, and at what rate.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use samesight_model::{GB, Part};
use serde::Serialize;

use super::options::count;

/// More than any one machine has; a larger number was meant in another unit.
const MAX_MEMORY_GB: f64 = 20_000.0;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum VisionPart {
    /// The layers between the tower and the decoder
    Projector,
    /// The vision encoder
    Tower,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    #[default]
    Constant,
    /// A straight line towards 0 after --steps
    Linear,
    /// Half a cosine towards 0 after --steps
    Cosine,
}

#[derive(Clone, Debug, Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct TuningOptions {
    /// Train all of the decoder's weights instead of a LoRA adapter
    #[arg(long)]
    pub full: bool,
    /// With --full, train these too
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfreeze: Vec<VisionPart>,
    /// The memory of each process, which decides micro-batches and recomputation [default: 90% of a GPU's; on a CPU, 3 GB besides weights and optimizer]
    #[arg(long, value_name = "GB")]
    pub memory: Option<f64>,
    /// The steps over which the learning rate rises from 0
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = count(0..=100_000_000))]
    pub warmup: usize,
    /// The learning rate's course after the warm-up
    #[arg(long, value_enum, default_value_t)]
    pub schedule: Schedule,
}

impl TuningOptions {
    /// What `--full` trains.
    pub fn parts(&self) -> Vec<Part> {
        let part = |part: &VisionPart| match part {
            VisionPart::Projector => Part::Projector,
            VisionPart::Tower => Part::Tower,
        };
        [Part::Decoder].into_iter().chain(self.unfreeze.iter().map(part)).collect()
    }

    pub fn memory_bytes(&self) -> Option<usize> {
        self.memory.map(|gigabytes| (gigabytes * GB as f64) as usize)
    }

    /// The share of `--lr` that step `number` (from 1) of `steps` uses. It is never 0.
    pub fn rate_share(&self, number: usize, steps: usize) -> f64 {
        if number <= self.warmup {
            return number as f64 / self.warmup as f64;
        }
        let progress = (number - 1 - self.warmup) as f64 / (steps - self.warmup) as f64;
        match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - progress,
            Schedule::Cosine => (1.0 + (PI * progress).cos()) / 2.0,
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.full || self.unfreeze.is_empty(), "--unfreeze needs --full");
        if let Some(memory) = self.memory {
            ensure!(
                memory > 0.0 && memory <= MAX_MEMORY_GB,
                "--memory is in GB, above 0 and up to {MAX_MEMORY_GB}, not {memory}"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(warmup: usize, schedule: Schedule) -> [f32; 6] {
        let options = TuningOptions { full: false, unfreeze: Vec::new(), memory: None, warmup, schedule };
        [1, 2, 3, 4, 5, 6].map(|number| options.rate_share(number, 6) as f32)
    }

    #[test]
    fn the_rate_rises_and_then_follows_its_schedule() {
        assert_eq!(shares(0, Schedule::Constant), [1.0; 6]);
        assert_eq!(shares(2, Schedule::Linear), [0.5, 1.0, 1.0, 0.75, 0.5, 0.25]);
        assert_eq!(shares(3, Schedule::Cosine)[2..], [1.0, 1.0, 0.75, 0.25]);
        assert_eq!(shares(12, Schedule::Cosine)[5], 0.5);
    }
}
