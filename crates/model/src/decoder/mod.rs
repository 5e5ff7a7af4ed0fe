//! The one decoder, for every family and device. Biases, per-head norms and a tied head are used
//! where the checkpoint has them.

mod config;
mod layer;
mod linear;

use std::collections::HashMap;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{Epilogue, KeyValues, Matrix, Rotation, Visibility, matmul};

pub(crate) use self::config::{DecoderConfig, frequencies, rope_settings};
use self::layer::{Layer, Norm, Saved};
use self::linear::{Gradient, Linear, Weight};
use crate::adapter::{Adapter, Parameters};
use crate::checkpoint::Weights;
use crate::prompt::{EncodedImage, Token};
use crate::tree::Tree;

/// Some tokens on their way through the layers, with where they go and what they see.
pub(crate) struct Pass {
    /// `[rows, hidden]` each: the embeddings, then what the images add before each later layer.
    levels: Vec<Tensor>,
    rotation: Rotation,
    slots: Vec<u32>,
    visibility: Visibility,
}

/// The keys and values of every layer.
pub(crate) struct Cache(Vec<KeyValues>);

/// The adapter's gradient so far, by layer and projection.
pub(crate) struct Gradients(Vec<[Gradient; 4]>);

pub(crate) struct Decoder {
    pub config: DecoderConfig,
    embed_tokens: Tensor,
    layers: Vec<Layer>,
    norm: Norm,
    lm_head: Weight,
    pub dtype: DType,
    pub device: Device,
}

impl Decoder {
    pub fn load(weights: &Weights, config: DecoderConfig) -> Result<Self> {
        let dims = [config.vocab_size, config.hidden_size];
        let embed_tokens = weights.tensor(&format!("{}.embed_tokens.weight", config.prefix), &dims)?;
        let head = if weights.has("lm_head.weight") {
            weights.tensor("lm_head.weight", &dims)?
        } else {
            embed_tokens.clone()
        };
        Ok(Self {
            embed_tokens,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, &config, index))
                .collect::<Result<_>>()?,
            norm: Norm::load(weights, &format!("{}.norm", config.prefix), config.hidden_size, &config)?,
            lm_head: Weight::new(Matrix::new(&head.t()?, weights.dtype)?),
            dtype: weights.dtype,
            device: weights.device.clone(),
            config,
        })
    }

    fn projections(&self) -> impl Iterator<Item = &Linear> {
        self.layers.iter().flat_map(|layer| &layer.projections)
    }

    /// Each module that an adapter can train: its name, inputs and outputs.
    pub fn adaptable_modules(&self) -> impl Iterator<Item = (&str, usize, usize)> {
        self.projections().flat_map(|linear| {
            linear.modules.iter().map(|(name, outputs)| (&**name, linear.inputs, *outputs))
        })
    }

    pub fn set_adapter(&mut self, adapter: &Adapter) -> Result<()> {
        self.layers
            .iter_mut()
            .flat_map(|layer| &mut layer.projections)
            .try_for_each(|linear| linear.set_adapter(adapter))
    }

    pub fn new_cache(&self) -> Result<Cache> {
        Ok(Cache(self.layers.iter().map(|_| self.new_key_values()).collect::<Result<_>>()?))
    }

    fn new_key_values(&self) -> Result<KeyValues> {
        Ok(KeyValues::new(self.config.heads(), self.dtype, &self.device)?)
    }

    pub fn new_gradients(&self) -> Gradients {
        Gradients(self.layers.iter().map(|_| Default::default()).collect())
    }

    /// A pass over a whole tree, whose rows are their own slots.
    pub fn tree_pass<'a>(&self, tree: &Tree, images: impl Iterator<Item = &'a EncodedImage>) -> Result<Pass> {
        let rows = tree.tokens.len();
        let features = images.map(|image| (image.key, &image.features)).collect();
        self.pass(&tree.tokens, &features, (0..rows as u32).collect(), Visibility::new(rows, &tree.seen_by))
    }

    pub fn pass(
        &self,
        tokens: &[Token],
        features: &HashMap<u128, &Tensor>,
        slots: Vec<u32>,
        visibility: Visibility,
    ) -> Result<Pass> {
        let angles = Tensor::from_iter(
            tokens.iter().flat_map(|token| self.config.angles(token.position)),
            &self.device,
        )?;
        let rotation = Rotation::new(&angles.reshape((tokens.len(), ()))?)?;
        Ok(Pass { levels: self.embed(tokens, features)?, rotation, slots, visibility })
    }

    fn embed(&self, tokens: &[Token], features: &HashMap<u128, &Tensor>) -> Result<Vec<Tensor>> {
        let levels = features.values().map(|features| features.dims()[0]).max().unwrap_or(1);
        let continues = |a: &Token, b: &Token| b.feature == a.feature.map(|(key, row)| (key, row + 1));
        let embed_run = |run: &[Token]| {
            let embedded = match run[0].feature {
                Some((key, row)) => {
                    features.get(&key).context("an image is missing")?.narrow(1, row as usize, run.len())?
                }
                None => {
                    let ids = Tensor::from_iter(run.iter().map(|token| token.id), &self.device)?;
                    self.embed_tokens.index_select(&ids, 0)?.unsqueeze(0)?.pad_with_zeros(0, 0, levels - 1)?
                }
            };
            Ok(embedded.to_dtype(DType::F32)?)
        };
        let all = Tensor::cat(&tokens.chunk_by(continues).map(embed_run).collect::<Result<Vec<_>>>()?, 1)?;
        (0..levels).map(|level| Ok(all.get(level)?.contiguous()?)).collect()
    }

    /// The last layer's output, `[rows, hidden]`, with keys and values left in `cache`.
    pub fn forward(&self, pass: &Pass, cache: &mut Cache) -> Result<Tensor> {
        self.through_layers(pass, |index, layer, x| Ok(layer.forward(x, pass, &mut cache.0[index])?.0))
    }

    /// As [`Self::forward`] for a [`Self::tree_pass`], keeping what the backward pass needs.
    pub fn forward_saving(&self, pass: &Pass) -> Result<(Tensor, Vec<Saved>)> {
        let (mut scratch, mut all_saved) = (self.new_key_values()?, Vec::new());
        let hidden = self.through_layers(pass, |_, layer, x| {
            let (y, saved) = layer.forward(x, pass, &mut scratch)?;
            all_saved.push(saved);
            Ok(y)
        })?;
        Ok((hidden, all_saved))
    }

    fn through_layers(
        &self,
        pass: &Pass,
        mut step: impl FnMut(usize, &Layer, Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let mut x = pass.levels[0].clone();
        for (index, layer) in self.layers.iter().enumerate() {
            x = step(index, layer, x)?;
            if let Some(level) = pass.levels.get(index + 1) {
                x = (x + level)?;
            }
        }
        Ok(x)
    }

    /// Carries `grad`, of the last layer's output, down the layers and into `gradients`.
    pub fn backward(
        &self,
        pass: &Pass,
        saved: Vec<Saved>,
        mut grad: Tensor,
        gradients: &mut Gradients,
    ) -> Result<()> {
        let unturn = pass.rotation.inverse()?;
        for ((layer, saved), sums) in self.layers.iter().zip(saved).zip(&mut gradients.0).rev() {
            grad = layer.backward(saved, grad, pass, &unturn, sums)?;
        }
        Ok(())
    }

    pub fn name_gradients(&self, gradients: &Gradients) -> Result<Parameters> {
        let mut named = Parameters::new();
        for (linear, gradient) in self.projections().zip(gradients.0.iter().flatten()) {
            linear.name_gradient(gradient, &mut named)?;
        }
        Ok(named)
    }

    /// `[rows, vocabulary]`, f32, from some rows of the last layer's output.
    pub fn logits(&self, hidden: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let normed = self.norm.forward(hidden, self.dtype)?;
        Ok(matmul(&[(&normed, &self.lm_head.forward)], Epilogue { bias, ..Epilogue::F32 })?)
    }

    /// The gradient of `hidden`, given that of its logits.
    pub fn logits_backward(&self, hidden: &Tensor, grad: &Tensor) -> Result<Tensor> {
        self.norm.backward(hidden, &matmul(&[(grad, self.lm_head.backward()?)], Epilogue::F32)?)
    }
}
