//! Starting a trainer, and saving and restoring what it holds. All ranks call each of these together.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use samesight_kernels::map_safetensors;
use samesight_model::{DType, Demand, Device, GB, MemoryPlan, Model, Parameters, Reference};

use super::TrainOptions;
use super::methods::Method;
use super::optimizer::AdamW;
use super::shard::{Row, Shard};
use crate::local::LocalModel;
use crate::{output, progress, ranks, seed};

const DEFAULT_RANK: usize = 16;
const UPDATES: &str = "updates.json";
/// A file of state is closed once it has this many values, which bounds the leader's memory.
const FILE_ELEMENTS: usize = GB / 2;

pub struct Trainer<'a> {
    pub options: &'a TrainOptions,
    pub method: &'a dyn Method,
    pub optimizer: AdamW,
    /// Only with a KL term.
    pub reference: Option<Reference>,
}

/// Makes `policy` trainable as `options` say, and fits it to the memory of each of `ranks` processes.
/// Nothing large is allocated yet.
pub fn make_trainable(policy: &mut LocalModel, options: &TrainOptions, ranks: usize) -> Result<MemoryPlan> {
    if options.tuning.full {
        policy.model.unfreeze(&options.tuning.parts())?;
    } else {
        attach_adapter(policy, options)?;
    }
    let (budget, has_reference) = (options.tuning.memory_bytes(), options.objective.kl > 0.0);
    policy.model.plan_memory(Demand { budget, ranks, has_reference })
}

/// Starts a new adapter, unless the model comes with one to go on training.
fn attach_adapter(policy: &mut LocalModel, options: &TrainOptions) -> Result<()> {
    if let Some(adapter) = policy.model.adapter() {
        let (rank, alpha) = (adapter.rank(), adapter.alpha());
        ensure!(
            options.lora_rank.is_none_or(|given| given == rank)
                && options.lora_alpha.is_none_or(|given| given == alpha),
            "{} has an adapter of rank {rank} and alpha {alpha}, which this run would continue; for another, export it first",
            policy.name
        );
        return Ok(());
    }
    let rank = options.lora_rank.unwrap_or(DEFAULT_RANK);
    let alpha = options.lora_alpha.unwrap_or(2.0 * rank as f64);
    let adapter = policy.model.new_adapter(rank, alpha, seed::derive(options.seed, "adapter", &[]))?;
    policy.model.set_adapter(adapter)
}

impl<'a> Trainer<'a> {
    /// The KL term's reference is `policy` as it is now, so restore any state afterwards.
    pub fn new(policy: &mut LocalModel, method: &'a dyn Method, options: &'a TrainOptions) -> Result<Self> {
        progress::note(&format!("Memory: {}", make_trainable(policy, options, ranks::size())?));
        let model = &mut policy.model;
        let shards = model.initial_values(|slot, values| Shard::new(slot, &values, model.device()))?;
        ensure!(
            !shards.is_empty(),
            "the adapter of {} is on none of the decoder's layers; export it first, or use --full",
            policy.name
        );
        let optimizer = AdamW::new(shards, options.weight_decay, options.max_grad_norm);
        let reference = (options.objective.kl > 0.0).then(|| model.reference()).transpose()?;
        let trainer = Self { options, method, optimizer, reference };
        // From the start the model is what the master weights make it, as it is after a resumption.
        trainer.publish(model).map(|()| trainer)
    }

    /// Gives every rank's `model` the master weights of all.
    pub fn publish(&self, model: &mut Model) -> Result<()> {
        let mut shards = self.optimizer.shards.iter();
        model.set_trained(|slot| {
            shards.next().context("a slot has no shard")?.gather(Row::Weights, slot.dtype)
        })
    }

    /// Writes whole tensors under their own names, so that any number of ranks can read them.
    pub fn save_state(&self, folder: &Path) -> Result<()> {
        let shards = &self.optimizer.shards;
        for row in Row::ALL {
            let (mut tensors, mut elements, mut files) = (HashMap::new(), 0, 0);
            for (index, shard) in shards.iter().enumerate() {
                tensors.extend(shard.gather_on_leader(row)?);
                elements += shard.slot.elements();
                if ranks::is_leader() && (elements >= FILE_ELEMENTS || index + 1 == shards.len()) {
                    (elements, files) = (0, files + 1);
                    let path = folder.join(format!("{}-{files}.safetensors", row.name()));
                    candle_core::safetensors::save(&std::mem::take(&mut tensors), &path)
                        .with_context(|| format!("cannot write {}", path.display()))?;
                }
            }
        }
        if ranks::is_leader() {
            output::write_json(&folder.join(UPDATES), &self.optimizer.updates)
        } else {
            Ok(())
        }
    }

    pub fn restore_state(&mut self, policy: &mut LocalModel, folder: &Path) -> Result<()> {
        let restore = |row: Row| {
            let mut files = output::entries(folder)?;
            files.retain(|file| {
                file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(row.name()))
            });
            self.optimizer.shards.iter().try_for_each(|shard| {
                // Mapped for each, as mapped pages count as this process's memory until they are let go.
                let saved = map_safetensors(&files)?;
                let load = |name: &str, dims: &[usize]| Ok(saved.load(name, &Device::Cpu)?.reshape(dims)?);
                shard.set(row, &shard.slot.join(DType::F32, load)?)
            })
        };
        for row in Row::ALL {
            restore(row)
                .with_context(|| format!("cannot read {}/{}-*.safetensors", folder.display(), row.name()))?;
        }
        self.optimizer.updates = output::read_json(&folder.join(UPDATES))?;
        self.publish(&mut policy.model)
    }

    /// Writes the master weights as a PEFT adapter or as a model folder.
    pub fn save_weights(&self, policy: &LocalModel, folder: &Path) -> Result<()> {
        let mut trained = Parameters::new();
        for shard in &self.optimizer.shards {
            trained.extend(shard.gather_on_leader(Row::Weights)?);
        }
        if ranks::is_leader() { policy.model.save_trained(trained, folder) } else { Ok(()) }
    }
}
