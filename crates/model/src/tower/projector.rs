//! From the tower's patches to the decoder's tokens.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Gelu};

use super::{ProjectorConfig, TowerConfig};
use crate::checkpoint::Weights;
use crate::nn::{Gradients, Linear, Norm, Parameter, Part, Saved};

pub(super) struct Projector {
    /// The number of blocks that come before it.
    pub depth: usize,
    norm: Norm,
    norm_part: Part,
    /// Of what the norm is over: a patch, or a token's square of them.
    norm_width: usize,
    hidden: Option<Linear>,
    output: Linear,
    dtype: DType,
}

impl Projector {
    pub fn load(weights: &Weights, tower: &TowerConfig, config: &ProjectorConfig) -> Result<Self> {
        let square = tower.hidden_size * tower.fold.pow(2);
        let norm_width = if config.norms_squares { square } else { tower.hidden_size };
        let linear =
            |module: &String, outputs| Linear::load(weights, vec![(module.clone(), outputs)], square);
        Ok(Self {
            depth: config.depth,
            norm: (tower.norm)(weights, &config.norm, norm_width, tower.eps)?,
            norm_part: config.norm_part,
            norm_width,
            hidden: config.hidden.as_ref().map(|module| linear(module, square)).transpose()?,
            output: linear(&config.output, tower.out_hidden_size)?,
            dtype: weights.dtype,
        })
    }

    pub fn parameters(&mut self, part: Part) -> Vec<&mut dyn Parameter> {
        let mut parameters = if part == self.norm_part { self.norm.parameters() } else { Vec::new() };
        if part == Part::Projector {
            parameters.extend(self.hidden.iter_mut().chain([&mut self.output]).flat_map(Linear::parameters));
        }
        parameters
    }

    /// `[patches, hidden]` to `[tokens, decoder hidden]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(self.output.forward(self.before_output(x)?.0, Epilogue::to(self.dtype))?.0)
    }

    /// The output layer's input, and the hidden layer's result before its activation.
    fn before_output(&self, x: &Tensor) -> Result<(Tensor, Option<(Tensor, Saved)>)> {
        let normed = self.norm.forward(&x.reshape(((), self.norm_width))?, self.dtype)?;
        let squares = normed.reshape(((), self.output.inputs))?;
        let Some(hidden) = &self.hidden else { return Ok((squares, None)) };
        let (y, saved) = hidden.forward(squares, Epilogue::F32)?;
        Ok((Gelu::Exact.forward(&y, self.dtype)?, Some((y, saved))))
    }

    /// Runs on `x` again, adds to `gradients`, and returns that of `x`.
    pub fn backward(&self, x: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<Tensor> {
        let (input, traced) = self.before_output(x)?;
        let mut grad = self.output.backward(Saved::input(input), grad, gradients, DType::F32)?;
        if let Some((hidden, (y, saved))) = self.hidden.as_ref().zip(traced) {
            grad = hidden.backward(saved, &Gelu::Exact.backward(&y, &grad)?, gradients, DType::F32)?;
        }
        let rows = ((), self.norm_width);
        Ok(self.norm.backward(&x.reshape(rows)?, &grad.reshape(rows)?, gradients)?.reshape(x.shape())?)
    }
}
