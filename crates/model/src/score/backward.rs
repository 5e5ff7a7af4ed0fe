//! The gradient of a loss over given replies, tree by tree.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::{Completion, Scoring};
use crate::adapter::Parameters;
use crate::model::Model;
use crate::nn::{Gradients, Part, Sink};
use crate::prompt::{Prompt, Token};
use crate::sample::Sampling;
use crate::tree::Tree;

/// From a completion's number and its tokens' log-probabilities to `-∂loss/∂log p` for each token.
pub type Weigh<'a> = &'a dyn Fn(usize, &[f32]) -> Vec<f32>;

impl Sink for Parameters {
    fn add(&mut self, slot: &str, gradient: Tensor) -> Result<()> {
        self.insert(slot.to_owned(), gradient);
        Ok(())
    }
}

impl Model {
    /// [`Self::log_probs`], and the loss's gradient for each tensor that is trained, by name.
    /// Without completions there are no entries.
    pub fn gradients(
        &self,
        completions: &[Completion],
        sampling: &Sampling,
    ) -> Result<(Vec<Vec<f32>>, Parameters)> {
        let (mut flat, mut named) = (Parameters::new(), Parameters::new());
        let log_probs = self.backward(completions, sampling, None, &mut flat)?;
        for slot in self.slots().iter().filter(|_| !completions.is_empty()) {
            named.extend(slot.split(&flat[slot.name()])?);
        }
        Ok((log_probs, named))
    }

    /// [`Self::log_probs`], with the loss's gradient going to `sink`. `weigh` takes the place of the
    /// completions' own weights, at the cost of computing the logits twice.
    pub fn backward(
        &self,
        completions: &[Completion],
        sampling: &Sampling,
        weigh: Option<Weigh>,
        sink: &mut dyn Sink,
    ) -> Result<Vec<Vec<f32>>> {
        let mut scoring = Scoring::new(self, self.network(), completions, sampling)?;
        let batches = scoring.batches();
        let passes = if self.adapter.is_some() { None } else { sink.stream(batches.len())? };
        let stream = passes.map(|_| &mut *sink as _);
        let mut backward = Backward {
            gradients: Gradients::new(&self.unfrozen.parts, stream, self.memory.keeps_transposes),
            features: BTreeMap::new(),
        };
        for batch in &batches {
            backward.through_tree(&mut scoring, batch, weigh)?;
        }

        // One token without weight makes the same calls of the sink as any tree.
        let prompt = Prompt { tokens: vec![Token::text(0, 0)], images: Vec::new() };
        let idle = [Completion { prompt: &prompt, tokens: &[0], weight: 0.0 }];
        for _ in batches.len()..passes.unwrap_or_default() {
            backward.through_tree(&mut Scoring::new(self, self.network(), &idle, sampling)?, &[0], None)?;
        }

        let Backward { mut gradients, features } = backward;
        for (key, grad) in features {
            if let Some(source) = &scoring.images[&key].source {
                self.vision.backward(&source.pixels, &grad, &mut gradients)?;
            }
        }
        self.hand_over(gradients.into_sums(), passes.is_some(), sink)?;
        Ok(scoring.log_probs)
    }

    /// Gives `sink` the sum, or else zeros, for each slot that was not streamed.
    fn hand_over(&self, mut sums: Parameters, streamed: bool, sink: &mut dyn Sink) -> Result<()> {
        let or_zeros = |sum: Option<Tensor>, dims: &[usize]| {
            sum.map_or_else(|| Tensor::zeros(dims, DType::F32, &self.decoder.device), Ok)
        };
        if self.adapter.is_some() {
            let named = self.decoder.adapter_gradients(&sums)?;
            for slot in self.slots() {
                let flat =
                    slot.join(DType::F32, |name, dims| Ok(or_zeros(named.get(name).cloned(), dims)?))?;
                sink.add(slot.name(), flat)?;
            }
        }
        for (_, slot) in self.unfrozen.slots.iter().filter(|(part, _)| !streamed || *part != Part::Decoder) {
            sink.add(slot.name(), or_zeros(sums.remove(slot.name()), &[slot.elements()])?.flatten_all()?)?;
        }
        Ok(())
    }
}

struct Backward<'a> {
    gradients: Gradients<'a>,
    /// The gradient of each image's features, by its key, where the tower or the projector is trained.
    features: BTreeMap<u128, Tensor>,
}

impl Backward<'_> {
    fn through_tree(&mut self, scoring: &mut Scoring, batch: &[usize], weigh: Option<Weigh>) -> Result<()> {
        let (decoder, (tree, pass)) = (scoring.decoder, scoring.tree(batch)?);
        let recomputed = scoring.model.memory.recomputed_layers(tree.tokens.len());
        let (hidden, traces) = decoder.forward_tracing(&pass, recomputed)?;
        let chunks = scoring.chunks(&tree, batch)?;
        if weigh.is_some() {
            scoring.score(&hidden, &chunks)?;
        }
        let mut weights = vec![Vec::new(); scoring.completions.len()];
        for &index in batch {
            let Completion { tokens, weight, .. } = scoring.completions[index];
            weights[index] = weigh
                .map_or_else(|| vec![weight; tokens.len()], |weigh| weigh(index, &scoring.log_probs[index]));
        }

        let (mut grad, mut log_probs) = (hidden.zeros_like()?, Vec::new());
        for chunk in &chunks {
            let logits = scoring.logits(&hidden, chunk)?;
            log_probs.push(scoring.chunk_log_probs(&logits, chunk)?);
            grad = scoring.chunk_backward((logits, chunk), &weights, grad, &mut self.gradients)?;
        }
        let levels = decoder.backward((&pass, &tree.tokens), traces, grad, &mut self.gradients)?;
        if scoring.model.unfrozen.has_vision() {
            self.add_to_features(scoring, &tree, &Tensor::stack(&levels, 0)?)?;
        }
        scoring.record(&chunks, &log_probs)
    }

    /// `grad: [levels, rows, hidden]`, of the tree's input.
    fn add_to_features(&mut self, scoring: &Scoring, tree: &Tree, grad: &Tensor) -> Result<()> {
        let mut by_image = BTreeMap::<u128, (Vec<u32>, Vec<u32>)>::new();
        for (row, token) in (0..).zip(&tree.tokens) {
            if let Some((key, feature)) = token.feature {
                by_image.entry(key).or_default().extend([(row, feature)]);
            }
        }
        for (key, (rows, features)) in by_image {
            let zeros = || Tensor::zeros(scoring.images[&key].features.shape(), DType::F32, grad.device());
            let sum = self.features.remove(&key).map_or_else(zeros, Ok)?;
            let terms = grad.index_select(&Tensor::new(rows, grad.device())?, 1)?;
            self.features.insert(key, sum.index_add(&Tensor::new(features, grad.device())?, &terms, 1)?);
        }
        Ok(())
    }
}
