//! From a tree's last hidden states to the log-probabilities of its replies and back, a bounded
//! number of rows at a time.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::Tensor;
use samesight_kernels::{log_sum_exp, softmax};

use super::Scoring;
use crate::nn::Gradients;
use crate::tree::Tree;

/// The token at `step` of completion number `completion`, predicted by `row` of its chunk.
struct Target {
    completion: usize,
    step: usize,
    row: usize,
}

/// Rows of a tree whose logits exist together.
pub(super) struct Chunk {
    rows: Tensor,
    may_stop: bool,
    targets: Vec<Target>,
    /// Each target's place in the flattened logits.
    cells: Tensor,
}

/// `[rows, hidden]` and `[rows, vocabulary]`
pub(super) struct Logits {
    hidden: Tensor,
    logits: Tensor,
}

impl Scoring<'_> {
    /// The rows that predict a token: first those before a reply may stop, then the others.
    pub(super) fn chunks(&self, tree: &Tree, batch: &[usize]) -> Result<Vec<Chunk>> {
        let mut by_row: [BTreeMap<u32, Vec<(usize, usize)>>; 2] = Default::default();
        for (&completion, path) in batch.iter().zip(&tree.paths) {
            let super::Completion { prompt, tokens, .. } = self.completions[completion];
            for (step, &row) in path[prompt.token_count() - 1..].iter().take(tokens.len()).enumerate() {
                let by_row = &mut by_row[usize::from(step >= self.sampling.min_new_tokens)];
                by_row.entry(row).or_default().push((completion, step));
            }
        }
        let mut chunks = Vec::new();
        for (may_stop, by_row) in [false, true].into_iter().zip(by_row) {
            for rows in Vec::from_iter(by_row).chunks(self.model.memory.logit_rows) {
                chunks.push(self.chunk(rows, may_stop)?);
            }
        }
        Ok(chunks)
    }

    fn chunk(&self, rows: &[(u32, Vec<(usize, usize)>)], may_stop: bool) -> Result<Chunk> {
        let (device, vocabulary) = (&self.decoder.device, self.decoder.config.vocab_size);
        let mut targets = Vec::new();
        for (row, (_, predicted)) in rows.iter().enumerate() {
            targets.extend(predicted.iter().map(|&(completion, step)| Target { completion, step, row }));
        }
        let cell = |target: &Target| {
            (target.row * vocabulary) as u32 + self.completions[target.completion].tokens[target.step]
        };
        let cells = Tensor::from_iter(targets.iter().map(cell), device)?;
        Ok(Chunk {
            rows: Tensor::from_iter(rows.iter().map(|(row, _)| *row), device)?,
            may_stop,
            targets,
            cells,
        })
    }

    pub(super) fn logits(&self, hidden: &Tensor, chunk: &Chunk) -> Result<Logits> {
        let hidden = hidden.index_select(&chunk.rows, 0)?;
        Ok(Logits { logits: self.decoder.logits(&hidden, Some(self.model.ban(chunk.may_stop)))?, hidden })
    }

    /// `[targets]`, left on the device.
    pub(super) fn chunk_log_probs(&self, Logits { logits, .. }: &Logits, chunk: &Chunk) -> Result<Tensor> {
        let scale = self.sampling.scale();
        let rows = Tensor::from_iter(chunk.targets.iter().map(|target| target.row as u32), logits.device())?;
        let normalisers = log_sum_exp(logits, scale)?.flatten_all()?.index_select(&rows, 0)?;
        Ok(((logits.flatten_all()?.index_select(&chunk.cells, 0)? * f64::from(scale))? - normalisers)?)
    }

    /// Fetches the log-probabilities of all of a tree's `chunks` in one transfer.
    pub(super) fn record(&mut self, chunks: &[Chunk], log_probs: &[Tensor]) -> Result<()> {
        if !chunks.is_empty() {
            let targets = chunks.iter().flat_map(|chunk| &chunk.targets);
            for (target, log_prob) in targets.zip(Tensor::cat(log_probs, 0)?.to_vec1()?) {
                self.log_probs[target.completion][target.step] = log_prob;
            }
        }
        Ok(())
    }

    /// Adds the chunk's part to `grad`, that of the tree's hidden states. `weights` are by completion
    /// and step.
    pub(super) fn chunk_backward(
        &self,
        (Logits { hidden, logits }, chunk): (Logits, &Chunk),
        weights: &[Vec<f32>],
        grad: Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        // Each target adds `weight · scale · (softmax - one-hot)` to its row's gradient.
        let (scale, device) = (self.sampling.scale(), &self.decoder.device);
        let pull = |target: &Target| scale * weights[target.completion][target.step];
        let by_row = chunk.targets.chunk_by(|a, b| a.row == b.row);
        let totals = Tensor::from_iter(by_row.map(|row| row.iter().map(pull).sum::<f32>()), device)?;
        let pulls = Tensor::from_iter(chunk.targets.iter().map(|target| -pull(target)), device)?;
        let grad_logits = softmax(&logits, scale, Some(&totals.unsqueeze(1)?))?;
        drop(logits);
        grad_logits.flatten_all()?.scatter_add_set(&chunk.cells, &pulls, 0)?;
        let part = self.decoder.logits_backward(&hidden, &grad_logits, gradients)?;
        Ok(grad.index_add(&chunk.rows, &part, 0)?)
    }
}
