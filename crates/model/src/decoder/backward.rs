//! The decoder's backward pass, and the forward pass that prepares it.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::Tensor;

use super::layer::Saved;
use super::{Decoder, Pass};
use crate::adapter::Parameters;
use crate::nn::{Gradients, Part};
use crate::prompt::Token;

/// What is left of one layer's forward pass.
pub(crate) enum Trace {
    Saved(Box<Saved>),
    /// Only its input, from which the layer is run again.
    Input(Tensor),
}

impl Decoder {
    /// As [`Self::forward`] for a [`Self::tree_pass`], with a trace of each layer. The first
    /// `recomputed` layers keep only their input.
    pub fn forward_tracing(&self, pass: &Pass, recomputed: usize) -> Result<(Tensor, Vec<Trace>)> {
        let (mut scratch, mut traces) = (self.new_key_values()?, Vec::new());
        let hidden = self.through_layers(pass, |index, layer, x| {
            let (y, saved) = layer.forward(x.clone(), pass, &mut scratch)?;
            traces.push(if index < recomputed { Trace::Input(x) } else { Trace::Saved(Box::new(saved)) });
            Ok(y)
        })?;
        Ok((hidden, traces))
    }

    /// Adds to `gradients`, and returns that of `hidden`, given that of its logits.
    pub fn logits_backward(
        &self,
        hidden: &Tensor,
        grad: &Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        let normed = || self.norm.forward(hidden, self.dtype);
        let grad = self.vocabulary.logits_backward(normed, grad, gradients)?;
        self.norm.backward(hidden, &grad, gradients)
    }

    /// Carries `grad`, of the last layer's output, down the layers and into `gradients`, which are
    /// released layer by layer. Returns the gradient of each level of the input, `[rows, hidden]`.
    pub fn backward(
        &self,
        (pass, tokens): (&Pass, &[Token]),
        traces: Vec<Trace>,
        mut grad: Tensor,
        gradients: &mut Gradients,
    ) -> Result<Vec<Tensor>> {
        let (unturn, mut scratch, mut levels) =
            (pass.rotation.inverse()?, self.new_key_values()?, Vec::new());
        for (index, (layer, trace)) in self.layers.iter().zip(traces).enumerate().rev() {
            gradients.release()?;
            if index + 1 < pass.levels.len() {
                levels.push(grad.clone());
            }
            let saved = match trace {
                Trace::Saved(saved) => *saved,
                Trace::Input(x) => layer.forward(x, pass, &mut scratch)?.1,
            };
            grad = layer.backward(saved, grad, pass, &unturn, gradients)?;
        }
        gradients.release()?;
        if gradients.trains(Part::Decoder) {
            self.embeddings_backward(tokens, &grad, gradients)?;
            gradients.release()?;
        }
        levels.push(grad);
        levels.reverse();
        Ok(levels)
    }

    fn embeddings_backward(&self, tokens: &[Token], grad: &Tensor, gradients: &mut Gradients) -> Result<()> {
        let text = (0u32..).zip(tokens).filter(|(_, token)| token.feature.is_none());
        let rows = Tensor::from_iter(text.clone().map(|(row, _)| row), &self.device)?;
        let ids = Tensor::from_iter(text.map(|(_, token)| token.id), &self.device)?;
        self.vocabulary.embeddings_backward(&ids, &grad.index_select(&rows, 0)?, gradients)
    }

    /// The adapter's gradients under its own names, from the sums of a backward pass.
    pub fn adapter_gradients(&self, sums: &BTreeMap<String, Tensor>) -> Result<Parameters> {
        let mut named = Parameters::new();
        self.projections().try_for_each(|linear| linear.name_gradients(sums, &mut named))?;
        Ok(named)
    }
}
