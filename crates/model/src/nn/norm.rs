//! RMS norm and layer norm, over each row of `x: [rows, width]`, f32.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{layer_norm, rms_norm, rms_norm_backward};

use super::{Gradients, Parameter, Table};
use crate::checkpoint::Weights;

pub(crate) struct Norm {
    pub weight: Table,
    /// Only a layer norm has one.
    bias: Option<Table>,
    eps: f32,
}

impl Norm {
    pub fn rms(weights: &Weights, module: &str, width: usize, eps: f32) -> Result<Self> {
        Ok(Self { weight: Table::load(weights, &format!("{module}.weight"), &[width])?, bias: None, eps })
    }

    pub fn layer(weights: &Weights, module: &str, width: usize, eps: f32) -> Result<Self> {
        let bias = Some(Table::load(weights, &format!("{module}.bias"), &[width])?);
        Ok(Self { bias, ..Self::rms(weights, module, width, eps)? })
    }

    pub fn parameters(&mut self) -> Vec<&mut dyn Parameter> {
        [&mut self.weight].into_iter().chain(&mut self.bias).map(|table| table as _).collect()
    }

    pub fn forward(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        Ok(match &self.bias {
            Some(bias) => layer_norm(x, &self.weight.values, &bias.values, self.eps, dtype)?,
            None => rms_norm(x, &self.weight.values, self.eps, dtype)?,
        })
    }

    /// Adds to `gradients`, and returns that of `x`. `grad` is f32.
    pub fn backward(&self, x: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<Tensor> {
        let Some(bias) = &self.bias else { return self.rms_backward(x, grad, gradients) };
        // A layer norm is an RMS norm of the centred rows, and centring is its own backward pass.
        let centred = |x: &Tensor| x.broadcast_sub(&x.mean_keepdim(1)?);
        gradients.add_rows(bias, || Ok(grad.clone()))?;
        Ok(centred(&self.rms_backward(&centred(x)?, grad, gradients)?)?)
    }

    fn rms_backward(&self, x: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<Tensor> {
        let weight = &self.weight.values;
        let unweighted = || rms_norm(x, &weight.ones_like()?, self.eps, DType::F32);
        gradients.add_rows(&self.weight, || Ok((unweighted()? * grad)?))?;
        Ok(rms_norm_backward(x, weight, self.eps, grad)?)
    }
}
