//! From the tower's patches to the decoder's tokens.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::Epilogue;

use super::layers::{Linear, Norm};
use super::{ProjectorConfig, TowerConfig};
use crate::checkpoint::Weights;

pub(super) struct Projector {
    /// The number of blocks that come before it.
    pub depth: usize,
    norm: Norm,
    hidden: Option<Linear>,
    output: Linear,
    /// Of what the norm is over, and of a square of patches.
    widths: [usize; 2],
    dtype: DType,
}

impl Projector {
    pub fn load(weights: &Weights, tower: &TowerConfig, config: &ProjectorConfig) -> Result<Self> {
        let square = tower.hidden_size * tower.fold.pow(2);
        let normed = if config.norms_squares { square } else { tower.hidden_size };
        let linear =
            |module: &String, outputs| Linear::load(weights, vec![(module.clone(), outputs)], square);
        Ok(Self {
            depth: config.depth,
            norm: Norm::load(weights, &config.norm, normed, tower)?,
            hidden: config.hidden.as_ref().map(|module| linear(module, square)).transpose()?,
            output: linear(&config.output, tower.out_hidden_size)?,
            widths: [normed, square],
            dtype: weights.dtype,
        })
    }

    /// `[patches, hidden]` to `[tokens, decoder hidden]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [normed, square] = self.widths;
        let mut x = self.norm.forward(&x.reshape(((), normed))?, self.dtype)?.reshape(((), square))?;
        if let Some(hidden) = &self.hidden {
            x = hidden.forward(&x, Epilogue::F32)?.gelu_erf()?;
        }
        self.output.forward(&x, Epilogue::to(self.dtype))
    }
}
