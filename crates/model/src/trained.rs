//! What a model trains, its adapter or its own weights, as flat slots that an optimizer can replace.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::device_memory;

use crate::adapter::{Adapter, Parameters};
use crate::checkpoint::{Checkpoint, Weights};
use crate::decoder::Decoder;
use crate::export::write_weights;
use crate::memory::{Demand, Footprint, MemoryPlan};
use crate::model::Model;
use crate::nn::{Parameter, Part, Slot};
use crate::sample::Sampling;
use crate::score::{Completion, Network};
use crate::vision::Vision;

/// The parts of a model whose own weights are trained.
#[derive(Default)]
pub(crate) struct Unfrozen {
    pub parts: Vec<Part>,
    pub slots: Vec<(Part, Slot)>,
    /// How often their values have been replaced.
    pub version: u64,
}

impl Unfrozen {
    pub fn has_vision(&self) -> bool {
        self.parts.iter().any(|&part| part != Part::Decoder)
    }
}

/// A model as it was when its training began.
pub struct Reference(Frozen);

enum Frozen {
    /// On the model's own weights, which need no copy.
    Adapter(Adapter),
    Copy(Box<(Decoder, Option<Vision>)>),
}

impl Model {
    fn parameters(&mut self, part: Part) -> Vec<&mut dyn Parameter> {
        if part == Part::Decoder { self.decoder.parameters() } else { self.vision.parameters(part) }
    }

    /// From now on the weights of `parts` are trained, in place of an adapter. One that the model
    /// has is merged into them. Images have to be encoded after this.
    pub fn unfreeze(&mut self, parts: &[Part]) -> Result<()> {
        ensure!(
            parts.contains(&Part::Decoder),
            "the projector and the tower are only trained with the decoder"
        );
        ensure!(self.unfrozen.version == 0, "this model has been trained in full; save it and load it again");
        let mut unfrozen = Unfrozen::default();
        for part in Part::ALL {
            let is_trained = parts.contains(&part);
            unfrozen.parts.extend(is_trained.then_some(part));
            for parameter in self.parameters(part) {
                parameter.slot().is_trained = is_trained;
                unfrozen.slots.extend(is_trained.then(|| (part, parameter.slot().clone())));
            }
        }
        self.unfrozen = unfrozen;
        if let Some(adapter) = self.adapter.take() {
            self.checkpoint.adapter = Some(adapter);
            self.decoder.set_adapter(None)?;
            let weights = self.stored_weights(&self.decoder.device)?;
            self.set_trained(|slot| slot.read(&weights, slot.dtype))?;
            self.unfrozen.version = 0;
        }
        Ok(())
    }

    fn stored_weights(&self, device: &Device) -> Result<Weights> {
        Weights::open(&self.checkpoint.shards, self.checkpoint.adapter.clone(), self.dtype(), device)
    }

    /// All that is trained. An adapter is one slot.
    pub fn slots(&self) -> Vec<Slot> {
        let Some(adapter) = &self.adapter else {
            return self.unfrozen.slots.iter().map(|(_, slot)| slot.clone()).collect();
        };
        let names =
            self.decoder.adaptable_modules().flat_map(|(module, ..)| Adapter::parameter_names(module));
        let shaped =
            |name: String| adapter.parameters.get(&name).map(|tensor| (name, tensor.dims().to_vec()));
        let tensors: Vec<_> = names.filter_map(shaped).collect();
        if tensors.is_empty() { Vec::new() } else { vec![Slot::new(tensors, DType::F32)] }
    }

    /// Calls `each` with every slot and the flat f32 values that its training starts from. They come
    /// from the files, which may be more precise than the model, and stay on the host.
    pub fn initial_values<T>(&self, mut each: impl FnMut(&Slot, Tensor) -> Result<T>) -> Result<Vec<T>> {
        let values = |slot: &Slot| match &self.adapter {
            Some(adapter) => slot.join(DType::F32, |name, _| Ok(adapter.parameters[name].clone())),
            // Opened for each, as mapped pages count as this process's memory until they are let go.
            None => slot.read(&self.stored_weights(&Device::Cpu)?, DType::F32),
        };
        self.slots().iter().map(|slot| each(slot, values(slot)?)).collect()
    }

    /// Replaces the values of each of [`Self::slots`], in that order, by the flat `values` of it in
    /// its dtype. The model may go on sharing their memory until the next call.
    pub fn set_trained(&mut self, mut values: impl FnMut(&Slot) -> Result<Tensor>) -> Result<()> {
        if let Some(mut adapter) = self.adapter.clone() {
            for slot in self.slots() {
                for (name, view) in slot.split(&values(&slot)?)? {
                    // Callers keep clones of an adapter, which must not change under them.
                    adapter.parameters.insert(name, view.force_contiguous()?);
                }
            }
            return self.set_adapter(adapter);
        }
        for part in self.unfrozen.parts.clone() {
            for parameter in self.parameters(part) {
                let flat = values(parameter.slot())?;
                parameter.set(&flat)?;
            }
        }
        self.unfrozen.version += 1;
        self.fingerprint.take();
        Ok(())
    }

    /// Writes a PEFT adapter or an f32 model into `folder`, with `trained` as the slots' tensors.
    pub fn save_trained(&self, trained: Parameters, folder: &Path) -> Result<()> {
        if let Some(mut adapter) = self.adapter.clone() {
            adapter.parameters.extend(trained);
            return adapter.save(folder);
        }
        write_weights(&self.checkpoint, &trained, folder, self.image_size())
            .with_context(|| format!("cannot write the model to {}", folder.display()))
    }

    /// Takes over what [`Self::save_trained`] wrote.
    pub fn load_trained(&mut self, folder: &Path) -> Result<()> {
        if self.adapter.is_some() {
            return self.set_adapter(Adapter::load(folder)?);
        }
        let saved = Checkpoint::locate(&folder.to_string_lossy())?;
        let weights = Weights::open(&saved.shards, None, self.dtype(), &self.decoder.device)?;
        self.set_trained(|slot| slot.read(&weights, slot.dtype))
    }

    /// The adapter as it is now, or else a copy of the unfrozen parts as they are stored.
    pub fn reference(&self) -> Result<Reference> {
        if let Some(adapter) = &self.adapter {
            return Ok(Reference(Frozen::Adapter(adapter.clone())));
        }
        let weights = self.stored_weights(&self.decoder.device)?;
        let vision =
            self.unfrozen.has_vision().then(|| self.checkpoint.family.vision(&weights, self.image_size()));
        let decoder = Decoder::load(&weights, self.decoder.config.clone())?;
        Ok(Reference(Frozen::Copy(Box::new((decoder, vision.transpose()?)))))
    }

    /// [`Self::log_probs`] as `reference` gives them.
    pub fn reference_log_probs(
        &mut self,
        reference: &Reference,
        completions: &[Completion],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<f32>>> {
        match &reference.0 {
            Frozen::Adapter(initial) => {
                self.decoder.set_adapter(Some(initial))?;
                let log_probs = self.log_probs(completions, sampling);
                self.decoder.set_adapter(self.adapter.as_ref())?;
                log_probs
            }
            Frozen::Copy(copy) => {
                let (decoder, vision) = (&copy.0, copy.1.as_ref().unwrap_or(&self.vision));
                self.log_probs_of(Network { decoder, vision, version: 0 }, completions, sampling)
            }
        }
    }

    /// Fits the trees, the logits and recomputation to `demand`, for what is trained now.
    pub fn plan_memory(&mut self, demand: Demand) -> Result<MemoryPlan> {
        let mut bytes = |part| {
            let bytes = |parameter: &mut dyn Parameter| {
                parameter.slot().elements() * parameter.slot().dtype.size_in_bytes()
            };
            self.parameters(part).into_iter().map(bytes).sum::<usize>()
        };
        let [decoder_bytes, projector_bytes, tower_bytes] = Part::ALL.map(&mut bytes);
        let weight_bytes = decoder_bytes + projector_bytes + tower_bytes;
        let (device_bytes, config) = (device_memory(&self.decoder.device)?, &self.decoder.config);
        let copied_bytes = if self.unfrozen.has_vision() { weight_bytes } else { decoder_bytes };
        let is_packed = device_bytes.is_none() && self.dtype() == DType::BF16;
        let packed_head_bytes =
            usize::from(is_packed) * config.vocab_size * config.hidden_size * self.dtype().size_in_bytes();
        let elements: Vec<usize> = self.slots().iter().map(Slot::elements).collect();
        let footprint = Footprint {
            device_bytes,
            weight_bytes,
            reference_bytes: if self.adapter.is_some() { 0 } else { copied_bytes },
            transpose_bytes: if is_packed { copied_bytes } else { 0 },
            head_transpose_bytes: packed_head_bytes,
            tied_head_bytes: if self.decoder.has_tied_head() { packed_head_bytes } else { 0 },
            trained_elements: elements.iter().sum(),
            unsharded_elements: elements.into_iter().max().unwrap_or_default(),
            layers: config.num_hidden_layers,
            saved_bytes: self.decoder.saved_bytes(),
            input_bytes: config.hidden_size * size_of::<f32>(),
            vocabulary: config.vocab_size,
        };
        self.memory = MemoryPlan::new(footprint, demand)?;
        Ok(self.memory)
    }
}
