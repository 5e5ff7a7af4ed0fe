//! Log-probabilities of given replies on the prompt tree, and their gradient.

mod backward;
mod head;

use std::collections::HashMap;

use anyhow::Result;
use candle_core::Tensor;

pub use self::backward::Weigh;
use self::head::Chunk;
use crate::decoder::{Decoder, Pass};
use crate::model::Model;
use crate::prompt::{EncodedImage, Prompt, Token};
use crate::sample::Sampling;
use crate::tree::{Tree, batches};
use crate::vision::Vision;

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

/// The weights that score: the model's own, or a reference's.
#[derive(Clone, Copy)]
pub(crate) struct Network<'a> {
    pub decoder: &'a Decoder,
    pub vision: &'a Vision,
    /// How often unfrozen weights had been replaced when these were the model's.
    pub version: u64,
}

impl Network<'_> {
    /// The images of `prompts` by key, with the features that these weights give them.
    pub fn see_all<'p>(
        &self,
        prompts: impl IntoIterator<Item = &'p Prompt>,
    ) -> Result<HashMap<u128, EncodedImage>> {
        let all = prompts.into_iter().flat_map(|prompt| &prompt.images);
        let mut images: HashMap<_, _> = all.map(|image| (image.key, image.clone())).collect();
        for image in images.values_mut() {
            if let Some(source) = image.source.as_ref().filter(|source| source.version != self.version) {
                image.features = self.vision.encode(&source.pixels)?;
            }
        }
        Ok(images)
    }
}

/// One call's inputs and results.
struct Scoring<'a> {
    model: &'a Model,
    decoder: &'a Decoder,
    completions: &'a [Completion<'a>],
    sequences: Vec<Vec<Token>>,
    images: HashMap<u128, EncodedImage>,
    sampling: &'a Sampling,
    log_probs: Vec<Vec<f32>>,
}

impl Model {
    pub(crate) fn network(&self) -> Network<'_> {
        Network { decoder: &self.decoder, vision: &self.vision, version: self.unfrozen.version }
    }

    /// Each token's log-probability under the distribution that `sampling` draws from.
    pub fn log_probs(&self, completions: &[Completion], sampling: &Sampling) -> Result<Vec<Vec<f32>>> {
        self.log_probs_of(self.network(), completions, sampling)
    }

    pub(crate) fn log_probs_of(
        &self,
        network: Network,
        completions: &[Completion],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<f32>>> {
        let mut scoring = Scoring::new(self, network, completions, sampling)?;
        for batch in scoring.batches() {
            let (tree, pass) = scoring.tree(&batch)?;
            let hidden = network.decoder.forward(&pass, &mut network.decoder.new_cache()?)?;
            scoring.score(&hidden, &scoring.chunks(&tree, &batch)?)?;
        }
        Ok(scoring.log_probs)
    }

    /// The raw logits from which each token of one reply would be drawn: `[tokens, vocabulary]`.
    pub fn logits(&self, prompt: &Prompt, tokens: &[u32]) -> Result<Tensor> {
        let tree = Tree::new([Completion { prompt, tokens, weight: 0.0 }.sequence().as_slice()]);
        let images = self.network().see_all([prompt])?;
        let pass = self.decoder.tree_pass(&tree, images.values())?;
        let hidden = self.decoder.forward(&pass, &mut self.decoder.new_cache()?)?;
        self.decoder.logits(&hidden.narrow(0, prompt.token_count() - 1, tokens.len())?, None)
    }
}

impl<'a> Scoring<'a> {
    fn new(
        model: &'a Model,
        network: Network<'a>,
        completions: &'a [Completion],
        sampling: &'a Sampling,
    ) -> Result<Self> {
        Ok(Self {
            model,
            decoder: network.decoder,
            completions,
            sequences: completions.iter().map(Completion::sequence).collect(),
            images: network.see_all(completions.iter().map(|completion| completion.prompt))?,
            sampling,
            log_probs: completions.iter().map(|completion| vec![0.0; completion.tokens.len()]).collect(),
        })
    }

    /// The completions of each tree.
    fn batches(&self) -> Vec<Vec<usize>> {
        let sequences: Vec<&[Token]> = self.sequences.iter().map(Vec::as_slice).collect();
        batches(&sequences, self.model.memory.tree_tokens, usize::MAX)
    }

    fn tree(&self, batch: &[usize]) -> Result<(Tree, Pass)> {
        let tree = Tree::new(batch.iter().map(|&index| self.sequences[index].as_slice()));
        let pass = self.decoder.tree_pass(&tree, self.images.values())?;
        Ok((tree, pass))
    }

    /// Records the log-probabilities of a tree, given its last `hidden` states.
    fn score(&mut self, hidden: &Tensor, chunks: &[Chunk]) -> Result<()> {
        let log_probs = chunks.iter().map(|chunk| self.chunk_log_probs(&self.logits(hidden, chunk)?, chunk));
        let log_probs = log_probs.collect::<Result<Vec<_>>>()?;
        self.record(chunks, &log_probs)
    }
}
