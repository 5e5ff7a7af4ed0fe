//! The embeddings and the output head, which may be one matrix.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, cast, matmul};

use super::DecoderConfig;
use crate::checkpoint::Weights;
use crate::nn::{Gradients, Parameter, Slot, Weight};

pub(crate) const HEAD: &str = "lm_head.weight";

pub(super) struct Embeddings {
    /// `[vocabulary, hidden]`
    pub table: Tensor,
    slot: Slot,
    pub tied_head: Option<Weight>,
}

impl Parameter for Embeddings {
    fn slot(&mut self) -> &mut Slot {
        &mut self.slot
    }

    fn set(&mut self, flat: &Tensor) -> Result<()> {
        self.table = flat.reshape(self.table.shape())?;
        self.tied_head.iter_mut().try_for_each(|head| head.set(flat))
    }
}

pub(super) struct Vocabulary {
    pub embeddings: Embeddings,
    own_head: Option<Weight>,
}

impl Vocabulary {
    pub fn load(weights: &Weights, config: &DecoderConfig) -> Result<Self> {
        let (dims, hidden) = (vec![config.vocab_size, config.hidden_size], config.hidden_size);
        let name = format!("{}.embed_tokens.weight", config.prefix);
        let table = weights.tensor(&name, &dims)?;
        let slot = Slot::new(vec![(name, dims.clone())], weights.dtype);
        let (own_head, tied_head) = if weights.has(HEAD) || !config.may_be_tied {
            (Some(Weight::load(weights, vec![(HEAD.to_owned(), dims)], hidden)?), None)
        } else {
            (None, Some(Weight::new(slot.clone(), &table, hidden)?))
        };
        Ok(Self { embeddings: Embeddings { table, slot, tied_head }, own_head })
    }

    pub fn parameters(&mut self) -> Vec<&mut dyn Parameter> {
        let own_head = self.own_head.iter_mut().map(|head| head as _);
        [&mut self.embeddings as &mut dyn Parameter].into_iter().chain(own_head).collect()
    }

    fn head(&self) -> &Weight {
        self.own_head.as_ref().or(self.embeddings.tied_head.as_ref()).expect("a head is its own or tied")
    }

    /// `[rows, vocabulary]`, f32.
    pub fn logits(&self, normed: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        Ok(matmul(&[(normed, &self.head().factor.forward)], Epilogue { bias, ..Epilogue::F32 })?)
    }

    /// Adds to `gradients`, and returns that of `normed()`, given that of its logits.
    pub fn logits_backward(
        &self,
        normed: impl FnOnce() -> Result<Tensor>,
        grad: &Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        let Weight { factor, slot, .. } = self.head();
        let grad = cast(grad, slot.dtype)?;
        if self.embeddings.slot.is_trained {
            gradients.add_product(slot.name(), &grad, &normed()?, slot.dtype)?;
        }
        factor.multiply_back(&grad, None, gradients.keeps_transposes, DType::F32)
    }

    /// Adds each row of `grad` to the gradient of the embedding of its entry of `ids`.
    pub fn embeddings_backward(&self, ids: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<()> {
        gradients.add_at(&self.embeddings.slot, ids, grad)
    }
}
