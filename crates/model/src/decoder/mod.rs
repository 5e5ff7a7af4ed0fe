//! The one decoder, for every family and device. Biases, per-head norms and a tied head are used
//! where the checkpoint has them.

mod backward;
mod config;
mod layer;
mod vocabulary;

use std::collections::HashMap;

use anyhow::{Context, Result};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{KeyValues, Rotation, Visibility};

pub(crate) use self::config::{DecoderConfig, frequencies, rope_settings};
use self::layer::Layer;
pub(crate) use self::vocabulary::HEAD;
use self::vocabulary::Vocabulary;
use crate::adapter::Adapter;
use crate::checkpoint::Weights;
use crate::nn::{Linear, Norm, Parameter};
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

pub(crate) struct Decoder {
    pub config: DecoderConfig,
    vocabulary: Vocabulary,
    layers: Vec<Layer>,
    norm: Norm,
    pub dtype: DType,
    pub device: Device,
}

impl Decoder {
    pub fn load(weights: &Weights, config: DecoderConfig) -> Result<Self> {
        Ok(Self {
            vocabulary: Vocabulary::load(weights, &config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, &config, index))
                .collect::<Result<_>>()?,
            norm: Norm::rms(
                weights,
                &format!("{}.norm", config.prefix),
                config.hidden_size,
                config.rms_norm_eps,
            )?,
            dtype: weights.dtype,
            device: weights.device.clone(),
            config,
        })
    }

    pub fn parameters(&mut self) -> Vec<&mut dyn Parameter> {
        let layers = self.layers.iter_mut().flat_map(Layer::parameters);
        self.vocabulary.parameters().into_iter().chain(layers).chain(self.norm.parameters()).collect()
    }

    /// The weight of each layer's first norm, and of the last norm.
    pub fn norm_weights(&self) -> impl Iterator<Item = &Tensor> {
        let norms = self.layers.iter().map(|layer| &layer.input_layernorm).chain([&self.norm]);
        norms.map(|norm| &norm.weight.values)
    }

    pub fn has_tied_head(&self) -> bool {
        self.vocabulary.embeddings.tied_head.is_some()
    }

    /// The bytes that one layer keeps of each token for its backward pass.
    pub fn saved_bytes(&self) -> usize {
        self.layers.first().map_or(0, Layer::saved_bytes)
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

    pub fn set_adapter(&mut self, adapter: Option<&Adapter>) -> Result<()> {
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
                    self.vocabulary.embeddings.table.index_select(&ids, 0)?.unsqueeze(0)?.pad_with_zeros(
                        0,
                        0,
                        levels - 1,
                    )?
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

    /// `[rows, vocabulary]`, f32, from some rows of the last layer's output.
    pub fn logits(&self, hidden: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        self.vocabulary.logits(&self.norm.forward(hidden, self.dtype)?, bias)
    }
}
