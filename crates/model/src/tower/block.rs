//! One block of the tower.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Heads, KeyValues, swiglu};

use super::layers::{Linear, Norm};
use super::{Activated, Pass, TowerConfig};
use crate::checkpoint::Weights;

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

impl Block {
    pub fn load(weights: &Weights, config: &TowerConfig, index: usize) -> Result<Self> {
        let (names, hidden, inner) = (config.blocks, config.hidden_size, config.intermediate_size);
        let name = |module: &str| format!("{}.{index}.{module}", names.prefix);
        let norm = |module| Norm::load(weights, &name(module), hidden, config);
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

    /// `x: [patches, hidden]`, f32.
    pub fn forward(&self, x: &Tensor, pass: &Pass, scratch: &mut KeyValues) -> Result<Tensor> {
        let mut qkv = self.qkv.forward(&self.norm1.forward(x, self.dtype)?, Epilogue::F32)?;
        if let Some(rotation) = &pass.rotation {
            qkv = rotation.apply(&qkv, self.heads)?;
        }
        let mixed = scratch.attend(&qkv, &pass.slots, pass.visibility(self.is_windowed))?;
        let x = self.out.forward(&mixed, Epilogue::added_to(x))?;

        let (normed, plain) = (self.norm2.forward(&x, self.dtype)?, Epilogue::to(self.dtype));
        let activated = match self.activation {
            Activated::Gelu(_) => self.up.forward(&normed, Epilogue { gelu: true, ..plain })?,
            Activated::Swiglu(_) => swiglu(&self.up.forward(&normed, plain)?)?,
        };
        self.down.forward(&activated, Epilogue::added_to(&x))
    }
}
