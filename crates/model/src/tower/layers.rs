//! The tower's projections and norms.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Matrix, layer_norm, matmul, rms_norm};

use super::{NormKind, TowerConfig};
use crate::checkpoint::Weights;

pub(super) struct Linear {
    weight: Matrix,
    bias: Option<Tensor>,
}

impl Linear {
    pub fn load(weights: &Weights, modules: Vec<(String, usize)>, inputs: usize) -> Result<Self> {
        let (weight, bias) = weights.linear(&modules, inputs)?;
        Ok(Self { weight, bias })
    }

    pub fn convolution(weights: &Weights, module: &str, outputs: usize, kernel: &[usize]) -> Result<Self> {
        let weight = weights.tensor(&format!("{module}.weight"), &[&[outputs], kernel].concat())?;
        let bias = format!("{module}.bias");
        Ok(Self {
            weight: Matrix::new(&weight.flatten_from(1)?.t()?, weights.dtype)?,
            bias: weights.has(&bias).then(|| weights.vector(&bias, outputs)).transpose()?,
        })
    }

    pub fn forward(&self, x: &Tensor, epilogue: Epilogue) -> Result<Tensor> {
        Ok(matmul(&[(x, &self.weight)], Epilogue { bias: self.bias.as_ref(), ..epilogue })?)
    }
}

pub(super) struct Norm {
    weight: Tensor,
    bias: Option<Tensor>,
    eps: f32,
}

impl Norm {
    pub fn load(weights: &Weights, module: &str, width: usize, config: &TowerConfig) -> Result<Self> {
        let vector = |part: &str| weights.vector(&format!("{module}.{part}"), width);
        let bias = matches!(config.norm, NormKind::Layer).then(|| vector("bias")).transpose()?;
        Ok(Self { weight: vector("weight")?, bias, eps: config.eps })
    }

    pub fn forward(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        Ok(match &self.bias {
            Some(bias) => layer_norm(x, &self.weight, bias, self.eps, dtype)?,
            None => rms_norm(x, &self.weight, self.eps, dtype)?,
        })
    }
}
