//! How much is computed at a time, worked out from a memory budget.
//!
//! Nothing here looks at the memory that happens to be free: the size of a tree decides the order
//! of sums, and a resumed run has to add in the same order.

use std::fmt;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

pub const GB: usize = 1_000_000_000;
/// A master weight, its gradient and AdamW's two moments, all f32.
const STATE_BYTES: usize = 16;
/// A logit, its probability, and its gradient in the operand dtype.
const LOGIT_BYTES: usize = 10;
/// What a layer's backward pass has alive at once, in units of what the layer saves.
const LAYERS_IN_FLIGHT: usize = 3;
const SMALLEST_TREE: usize = 64;

/// What suits a kind of device.
struct Appetite {
    /// Below the least, activations are recomputed rather than the tree made smaller.
    tree_tokens: RangeInclusive<usize>,
    logits: usize,
}

/// Small trees stay in the caches.
const CPU: Appetite = Appetite { tree_tokens: 640..=640, logits: 6 << 20 };
const ACCELERATOR: Appetite = Appetite { tree_tokens: 4096..=16_384, logits: 300 << 20 };
/// What a CPU gets besides weights and optimizer, where no budget is given.
const CPU_WORKING_BYTES: usize = 3 * GB;
/// The rest is for the driver, the collectives, the step's image features and fragmentation.
const ACCELERATOR_PERCENT: usize = 90;

/// What a run asks for.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Bytes for each process. By default most of an accelerator's.
    pub budget: Option<usize>,
    /// The processes that share the optimizer's state.
    pub ranks: usize,
    /// Whether the model as it was at the start is kept for a KL term.
    pub has_reference: bool,
}

impl Default for Demand {
    fn default() -> Self {
        Self { budget: None, ranks: 1, has_reference: false }
    }
}

/// What of a model and its device decides its memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// All of an accelerator's bytes; `None` for the CPU.
    pub device_bytes: Option<usize>,
    pub weight_bytes: usize,
    /// Of the copy that serves as the reference.
    pub reference_bytes: usize,
    /// Of the copies that a backward pass multiplies by, where the device needs any.
    pub transpose_bytes: usize,
    /// Of the largest of those copies, the head's, which exists for a while even where none is kept.
    pub head_transpose_bytes: usize,
    /// Of a tied head, where the device needs it in another layout than the embeddings.
    pub tied_head_bytes: usize,
    pub trained_elements: usize,
    /// The most elements whose gradient a process holds whole, beside its shard of them all.
    pub unsharded_elements: usize,
    pub layers: usize,
    /// For one token in one layer: all that the backward pass needs, and only the input.
    pub saved_bytes: usize,
    pub input_bytes: usize,
    pub vocabulary: usize,
}

impl Footprint {
    /// What the weights take in other layouts.
    fn copy_bytes(&self, keeps_transposes: bool) -> usize {
        self.tied_head_bytes + if keeps_transposes { self.transpose_bytes } else { self.head_transpose_bytes }
    }
}

#[derive(Clone, Copy, Default)]
pub struct MemoryPlan {
    /// With the reference's.
    pub weight_bytes: usize,
    /// This process's master weights, gradients and moments.
    pub state_bytes: usize,
    /// What is left for activations, logits and the sampler's cache.
    pub working_bytes: usize,
    /// Tokens whose activations are held at one time.
    pub tree_tokens: usize,
    /// Rows of logits that exist at one time, however long the replies.
    pub logit_rows: usize,
    pub(crate) keeps_transposes: bool,
    activation_bytes: usize,
    footprint: Footprint,
}

impl MemoryPlan {
    pub(crate) fn new(footprint: Footprint, demand: Demand) -> Result<Self> {
        let Footprint { device_bytes, layers, saved_bytes, input_bytes, vocabulary, .. } = footprint;
        let weight_bytes =
            footprint.weight_bytes + usize::from(demand.has_reference) * footprint.reference_bytes;
        let unsharded = if demand.ranks > 1 { footprint.unsharded_elements * size_of::<f32>() } else { 0 };
        let state_bytes = footprint.trained_elements.div_ceil(demand.ranks) * STATE_BYTES + unsharded;
        let resident = weight_bytes + state_bytes;
        if let Some((budget, total)) = demand.budget.zip(device_bytes) {
            ensure!(budget <= total, "--memory is more than the device's {}", Size(total));
        }
        let most_of_device = device_bytes.map(|total| total / 100 * ACCELERATOR_PERCENT);
        let budget = demand.budget.or(most_of_device).unwrap_or(resident + CPU_WORKING_BYTES);
        let working_bytes = budget.saturating_sub(resident);

        let appetite = if device_bytes.is_some() { ACCELERATOR } else { CPU };
        let keeps_transposes = footprint.transpose_bytes <= working_bytes / 2;
        let row_bytes = vocabulary * LOGIT_BYTES;
        let logit_rows = appetite.logits.div_ceil(vocabulary).min(working_bytes / 6 / row_bytes).max(1);
        let set_aside = logit_rows * row_bytes + footprint.copy_bytes(keeps_transposes);
        let activation_bytes = working_bytes.saturating_sub(set_aside);

        let tokens_at =
            |layer_bytes| activation_bytes / (layers * layer_bytes + LAYERS_IN_FLIGHT * saved_bytes);
        let (least, most) = appetite.tree_tokens.into_inner();
        let tree_tokens = tokens_at(saved_bytes).clamp(least, most).min(tokens_at(input_bytes));
        ensure!(
            tree_tokens >= SMALLEST_TREE,
            "the weights ({}) and the optimizer ({}) leave too little of the {} for each process; raise --memory, \
             use more ranks, or train less (LoRA, no --kl, --dtype bf16)",
            Size(weight_bytes),
            Size(state_bytes),
            Size(budget)
        );
        Ok(Self {
            weight_bytes,
            state_bytes,
            working_bytes,
            tree_tokens,
            logit_rows,
            keeps_transposes,
            activation_bytes,
            footprint,
        })
    }

    /// How many layers have to be run again in the backward pass of a tree of `tokens`. A long
    /// prompt makes a tree larger than [`Self::tree_tokens`].
    pub fn recomputed_layers(&self, tokens: usize) -> usize {
        let Footprint { layers, saved_bytes, input_bytes, .. } = self.footprint;
        let needed = (layers + LAYERS_IN_FLIGHT) * saved_bytes;
        needed.saturating_sub(self.activation_bytes / tokens).div_ceil(saved_bytes - input_bytes).min(layers)
    }

    /// An estimate for one process with a tree of `tokens`, without the program and the images.
    pub fn peak_bytes(&self, tokens: usize) -> usize {
        let Footprint { layers, saved_bytes, input_bytes, vocabulary, .. } = self.footprint;
        let recomputed = self.recomputed_layers(tokens);
        let token_bytes = (layers - recomputed + LAYERS_IN_FLIGHT) * saved_bytes + recomputed * input_bytes;
        let working = tokens * token_bytes
            + self.logit_rows * vocabulary * LOGIT_BYTES
            + self.footprint.copy_bytes(self.keeps_transposes);
        self.weight_bytes + self.state_bytes + working
    }
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { tree_tokens, .. } = *self;
        let [peak, weights, state] =
            [self.peak_bytes(tree_tokens), self.weight_bytes, self.state_bytes].map(Size);
        write!(f, "about {peak} (weights {weights}, optimizer {state}); trees of {tree_tokens} tokens")?;
        match self.recomputed_layers(tree_tokens) {
            0 => {}
            count => write!(f, ", {count} of {} layers recomputed", self.footprint.layers)?,
        }
        if !self.keeps_transposes {
            write!(f, "; weights are transposed anew for each tree, which a larger --memory avoids")?;
        }
        Ok(())
    }
}

struct Size(usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.2} GB", self.0 as f64 / GB as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION: usize = 1_000_000;
    /// Qwen2.5-VL-3B in bf16 with a rank-16 adapter, on a card of 80 GiB.
    const LORA_3B: Footprint = Footprint {
        device_bytes: Some(85 * GB),
        weight_bytes: 2 * 3755 * MILLION,
        reference_bytes: 0,
        transpose_bytes: 0,
        head_transpose_bytes: 0,
        tied_head_bytes: 0,
        trained_elements: 30 * MILLION,
        unsharded_elements: 30 * MILLION,
        layers: 36,
        saved_bytes: 104_960,
        input_bytes: 4 * 2048,
        vocabulary: 151_936,
    };
    /// Qwen2.5-VL-7B in bf16 with its decoder unfrozen, on a card of 40 GiB.
    const FULL_7B: Footprint = Footprint {
        device_bytes: Some(42_300 * MILLION),
        weight_bytes: 2 * 8292 * MILLION,
        reference_bytes: 2 * 7616 * MILLION,
        transpose_bytes: 0,
        head_transpose_bytes: 0,
        tied_head_bytes: 0,
        trained_elements: 7616 * MILLION,
        unsharded_elements: 152_064 * 3584,
        layers: 28,
        saved_bytes: 182_272,
        input_bytes: 4 * 3584,
        vocabulary: 152_064,
    };

    fn ranks(ranks: usize) -> Demand {
        Demand { ranks, ..Demand::default() }
    }

    #[test]
    fn a_large_card_gets_large_trees_without_recomputation() -> Result<()> {
        let plan = MemoryPlan::new(LORA_3B, ranks(1))?;
        assert!((8000..=16_384).contains(&plan.tree_tokens) && plan.logit_rows > 1000, "{plan}");
        assert_eq!(plan.recomputed_layers(plan.tree_tokens), 0);
        Ok(())
    }

    #[test]
    fn full_tuning_of_7b_fits_eight_cards_of_40_gb_but_not_four() -> Result<()> {
        for trained_elements in [7616 * MILLION, 8292 * MILLION] {
            let plan = MemoryPlan::new(Footprint { trained_elements, ..FULL_7B }, ranks(8))?;
            assert!(
                plan.tree_tokens > 2000 && plan.peak_bytes(plan.tree_tokens) < 38_100 * MILLION,
                "{plan}"
            );
        }
        assert!(
            MemoryPlan::new(FULL_7B, ranks(4)).is_err_and(|error| error.to_string().contains("more ranks"))
        );
        Ok(())
    }

    #[test]
    fn a_cpu_recomputes_and_transposes_only_for_a_large_model() -> Result<()> {
        let on_cpu = Footprint {
            device_bytes: None,
            transpose_bytes: 2 * 3086 * MILLION,
            head_transpose_bytes: 2 * 311 * MILLION,
            tied_head_bytes: 2 * 311 * MILLION,
            ..LORA_3B
        };
        let plan = MemoryPlan::new(on_cpu, ranks(1))?;
        assert!(
            !plan.keeps_transposes && plan.recomputed_layers(1400) > 0 && plan.peak_bytes(1400) < 11 * GB
        );
        let roomy = MemoryPlan::new(on_cpu, Demand { budget: Some(32 * GB), ..ranks(1) })?;
        assert!(roomy.keeps_transposes && roomy.recomputed_layers(1400) == 0 && roomy.tree_tokens == 640);
        Ok(())
    }

    #[test]
    fn the_logits_of_any_number_of_tokens_stay_in_a_small_workspace() -> Result<()> {
        for (device_bytes, limit) in [(None, 100 * MILLION), (LORA_3B.device_bytes, 4 * GB)] {
            let plan = MemoryPlan::new(Footprint { device_bytes, ..LORA_3B }, ranks(1))?;
            assert!(plan.logit_rows * LORA_3B.vocabulary * LOGIT_BYTES < limit);
        }
        Ok(())
    }
}
