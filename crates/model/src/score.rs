//! Log-probabilities of given replies on the prompt tree, and their gradient.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::Tensor;
use samesight_kernels::{log_sum_exp, softmax};

use crate::adapter::Parameters;
use crate::decoder::Gradients;
use crate::model::Model;
use crate::prompt::{Prompt, Token};
use crate::sample::Sampling;
use crate::tree::{Tree, batches};

/// Tokens whose activations are held at one time.
const TREE_TOKENS: usize = 640;
/// Logits that exist at one time, however long the replies and large the vocabulary.
const LOGIT_WORKSPACE: usize = 6 << 20;

/// A reply to score. It adds `-weight · Σ log p(token)` to the loss.
#[derive(Clone, Copy)]
pub struct Completion<'a> {
    pub prompt: &'a Prompt,
    pub tokens: &'a [u32],
    pub weight: f32,
}

impl Completion<'_> {
    /// The decoder's input: the last token is only predicted.
    fn sequence(&self) -> Vec<Token> {
        let fed =
            self.tokens[..self.tokens.len().saturating_sub(1)].iter().zip(self.prompt.next_position()..);
        self.prompt
            .tokens
            .iter()
            .copied()
            .chain(fed.map(|(&id, position)| Token::text(id, position)))
            .collect()
    }
}

/// The token at `step` of completion number `completion`.
struct Target {
    completion: usize,
    step: usize,
}

/// One call's inputs and results.
struct Scoring<'a> {
    model: &'a Model,
    completions: &'a [Completion<'a>],
    sampling: &'a Sampling,
    log_probs: Vec<Vec<f32>>,
    gradients: Option<Gradients>,
}

impl Model {
    /// Each token's log-probability under the distribution that `sampling` draws from.
    pub fn log_probs(&self, completions: &[Completion], sampling: &Sampling) -> Result<Vec<Vec<f32>>> {
        Ok(Scoring::run(self, completions, sampling, None)?.log_probs)
    }

    /// [`Self::log_probs`], and the loss's gradient for the adapter's parameters in the decoder.
    /// Without completions there are no entries.
    pub fn gradients(
        &self,
        completions: &[Completion],
        sampling: &Sampling,
    ) -> Result<(Vec<Vec<f32>>, Parameters)> {
        let scoring = Scoring::run(self, completions, sampling, Some(self.decoder.new_gradients()))?;
        let named = scoring.gradients.map(|gradients| self.decoder.name_gradients(&gradients)).transpose()?;
        Ok((scoring.log_probs, named.unwrap_or_default()))
    }

    /// The raw logits from which each token of one reply would be drawn: `[tokens, vocabulary]`.
    pub fn logits(&self, prompt: &Prompt, tokens: &[u32]) -> Result<Tensor> {
        let tree = Tree::new([Completion { prompt, tokens, weight: 0.0 }.sequence().as_slice()]);
        let pass = self.decoder.tree_pass(&tree, prompt.images.iter())?;
        let hidden = self.decoder.forward(&pass, &mut self.decoder.new_cache()?)?;
        self.decoder.logits(&hidden.narrow(0, prompt.token_count() - 1, tokens.len())?, None)
    }
}

impl<'a> Scoring<'a> {
    fn run(
        model: &'a Model,
        completions: &'a [Completion],
        sampling: &'a Sampling,
        gradients: Option<Gradients>,
    ) -> Result<Self> {
        let log_probs = completions.iter().map(|completion| vec![0.0; completion.tokens.len()]).collect();
        let mut scoring = Self { model, completions, sampling, log_probs, gradients };
        let sequences: Vec<Vec<Token>> = completions.iter().map(Completion::sequence).collect();
        let sequences: Vec<&[Token]> = sequences.iter().map(Vec::as_slice).collect();
        for batch in batches(&sequences, TREE_TOKENS, usize::MAX) {
            scoring.score_tree(&Tree::new(batch.iter().map(|&index| sequences[index])), &batch)?;
        }
        Ok(scoring)
    }

    fn score_tree(&mut self, tree: &Tree, batch: &[usize]) -> Result<()> {
        let decoder = &self.model.decoder;
        let pass = decoder
            .tree_pass(tree, batch.iter().flat_map(|&index| &self.completions[index].prompt.images))?;
        let (hidden, saved) = match self.gradients {
            Some(_) => decoder.forward_saving(&pass)?,
            None => (decoder.forward(&pass, &mut decoder.new_cache()?)?, Vec::new()),
        };

        let mut grad = hidden.zeros_like()?;
        for (may_stop, by_row) in [false, true].into_iter().zip(self.targets(tree, batch)) {
            let by_row: Vec<(u32, Vec<Target>)> = by_row.into_iter().collect();
            for chunk in by_row.chunks(LOGIT_WORKSPACE.div_ceil(decoder.config.vocab_size)) {
                let rows = Tensor::from_iter(chunk.iter().map(|(row, _)| *row), &decoder.device)?;
                if let Some(part) = self.score_rows(&hidden.index_select(&rows, 0)?, chunk, may_stop)? {
                    grad = grad.index_add(&rows, &part, 0)?;
                }
            }
        }
        self.gradients.as_mut().map_or(Ok(()), |gradients| decoder.backward(&pass, saved, grad, gradients))
    }

    /// The tokens that each row predicts: before a reply may stop, and from then on.
    fn targets(&self, tree: &Tree, batch: &[usize]) -> [BTreeMap<u32, Vec<Target>>; 2] {
        let mut targets: [BTreeMap<u32, Vec<Target>>; 2] = Default::default();
        for (&completion, path) in batch.iter().zip(&tree.paths) {
            let Completion { prompt, tokens, .. } = self.completions[completion];
            for (step, &row) in path[prompt.token_count() - 1..].iter().take(tokens.len()).enumerate() {
                let by_row = &mut targets[usize::from(step >= self.sampling.min_new_tokens)];
                by_row.entry(row).or_default().push(Target { completion, step });
            }
        }
        targets
    }

    /// Records the targets' log-probabilities, and returns the gradient of `hidden` if one is wanted.
    fn score_rows(
        &mut self,
        hidden: &Tensor,
        rows: &[(u32, Vec<Target>)],
        may_stop: bool,
    ) -> Result<Option<Tensor>> {
        let (decoder, completions, scale) = (&self.model.decoder, self.completions, self.sampling.scale());
        let logits = decoder.logits(hidden, Some(self.model.ban(may_stop)))?;
        let targets = || {
            rows.iter()
                .enumerate()
                .flat_map(|(row, (_, targets))| targets.iter().map(move |target| (row, target)))
        };
        let cell = |(row, target): (usize, &Target)| {
            (row * decoder.config.vocab_size) as u32 + completions[target.completion].tokens[target.step]
        };
        let cells = Tensor::from_iter(targets().map(cell), &decoder.device)?;

        let normalisers = log_sum_exp(&logits, scale)?.flatten_all()?.to_vec1::<f32>()?;
        for ((row, target), logit) in
            targets().zip(logits.flatten_all()?.index_select(&cells, 0)?.to_vec1::<f32>()?)
        {
            self.log_probs[target.completion][target.step] = scale * logit - normalisers[row];
        }
        if self.gradients.is_none() {
            return Ok(None);
        }

        // Each target adds `weight · scale · (softmax - one-hot)` to its row's gradient.
        let pull = |target: &Target| scale * completions[target.completion].weight;
        let totals = Tensor::from_iter(
            rows.iter().map(|(_, targets)| targets.iter().map(pull).sum::<f32>()),
            &decoder.device,
        )?;
        let grad = softmax(&logits, scale, Some(&totals.unsqueeze(1)?))?.flatten_all()?;
        grad.scatter_add_set(
            &cells,
            &Tensor::from_iter(targets().map(|(_, target)| -pull(target)), &decoder.device)?,
            0,
        )?;
        decoder.logits_backward(hidden, &grad.reshape(logits.shape())?).map(Some)
    }
}
