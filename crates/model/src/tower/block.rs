//! One block of the tower, forward and backward.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Gelu, Heads, KeyValues, attention_backward, swiglu, swiglu_backward};

use super::{Activated, Pass, TowerConfig};
use crate::checkpoint::Weights;
use crate::nn::{Gradients, Linear, Norm, Parameter, Saved};

pub(super) struct Block {
    norm1: Norm,
    qkv: Linear,
    out: Linear,
    norm2: Norm,
    up: Linear,
    down: Linear,
    activation: Activated,
    is_windowed: bool,
    heads: Heads,
    dtype: DType,
}

/// What attention's backward pass needs of its forward pass.
struct Attended {
    qkv: Saved,
    rotated: Tensor,
    out: Saved,
}

impl Block {
    pub fn load(weights: &Weights, config: &TowerConfig, index: usize) -> Result<Self> {
        let (names, hidden, inner) = (config.blocks, config.hidden_size, config.intermediate_size);
        let name = |module: &str| format!("{}.{index}.{module}", names.prefix);
        let norm = |module| (config.norm)(weights, &name(module), hidden, config.eps);
        let linear = |modules: &[&str], inputs, outputs| {
            Linear::load(weights, modules.iter().map(|module| (name(module), outputs)).collect(), inputs)
        };
        Ok(Self {
            norm1: norm(names.norms[0])?,
            qkv: linear(names.qkv, hidden, 3 * hidden / names.qkv.len())?,
            out: linear(&[names.out], hidden, hidden)?,
            norm2: norm(names.norms[1])?,
            up: match names.up {
                Activated::Gelu(module) => linear(&[module], hidden, inner)?,
                Activated::Swiglu(modules) => linear(&modules, hidden, inner)?,
            },
            down: linear(&[names.down], inner, hidden)?,
            activation: names.up,
            is_windowed: config.windows.as_ref().is_some_and(|windows| !windows.except_in.contains(&index)),
            heads: config.heads(),
            dtype: weights.dtype,
        })
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut dyn Parameter> {
        let norms = [&mut self.norm1, &mut self.norm2].into_iter().flat_map(Norm::parameters);
        let linears = [&mut self.qkv, &mut self.out, &mut self.up, &mut self.down];
        norms.chain(linears.into_iter().flat_map(Linear::parameters))
    }

    /// `x: [patches, hidden]`, f32.
    pub fn forward(&self, x: &Tensor, pass: &Pass, scratch: &mut KeyValues) -> Result<Tensor> {
        let (x, _) = self.attend(x, pass, scratch)?;
        let (normed, plain) = (self.norm2.forward(&x, self.dtype)?, Epilogue::to(self.dtype));
        let activated = match self.activation {
            Activated::Gelu(_) => self.up.forward(normed, Epilogue { gelu: true, ..plain })?.0,
            Activated::Swiglu(_) => swiglu(&self.up.forward(normed, plain)?.0)?,
        };
        Ok(self.down.forward(activated, Epilogue::added_to(&x))?.0)
    }

    fn attend(&self, x: &Tensor, pass: &Pass, scratch: &mut KeyValues) -> Result<(Tensor, Attended)> {
        let (mut rotated, qkv) = self.qkv.forward(self.norm1.forward(x, self.dtype)?, Epilogue::F32)?;
        if let Some(rotation) = &pass.rotation {
            rotated = rotation.apply(&rotated, self.heads)?;
        }
        let mixed = scratch.attend(&rotated, &pass.slots, pass.visibility(self.is_windowed))?;
        let (y, out) = self.out.forward(mixed, Epilogue::added_to(x))?;
        Ok((y, Attended { qkv, rotated, out }))
    }

    /// Runs the block on `x` again, adds to `gradients`, and returns that of `x`.
    pub fn backward(
        &self,
        (x, pass, scratch): (&Tensor, &Pass, &mut KeyValues),
        grad: Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        let (attended, saved) = self.attend(x, pass, scratch)?;
        let grad = (self.mlp_backward(&attended, &grad, gradients)? + grad)?;

        let mixed = self.out.backward(saved.out, &grad, gradients, self.dtype)?;
        let visibility = pass.visibility(self.is_windowed);
        let mut qkv = attention_backward(&saved.rotated, self.heads, visibility, &mixed)?;
        if let Some(rotation) = &pass.rotation {
            qkv = rotation.inverse()?.apply(&qkv, self.heads)?;
        }
        let normed = self.qkv.backward(saved.qkv, &qkv, gradients, DType::F32)?;
        Ok((grad + self.norm1.backward(x, &normed, gradients)?)?)
    }

    fn mlp_backward(&self, x: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<Tensor> {
        let is_gated = matches!(self.activation, Activated::Swiglu(_));
        let inner = if is_gated { self.dtype } else { DType::F32 };
        let (up, saved) = self.up.forward(self.norm2.forward(x, self.dtype)?, Epilogue::to(inner))?;
        let activated = if is_gated { swiglu(&up)? } else { Gelu::Tanh.forward(&up, self.dtype)? };

        let grad = self.down.backward(Saved::input(activated), grad, gradients, inner)?;
        let grad = if is_gated { swiglu_backward(&up, &grad)? } else { Gelu::Tanh.backward(&up, &grad)? };
        self.norm2.backward(x, &self.up.backward(saved, &grad, gradients, DType::F32)?, gradients)
    }
}
