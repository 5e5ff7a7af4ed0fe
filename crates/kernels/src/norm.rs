//! Normalisation over each row of `x: [rows, width]`. Inputs, weights and gradients are f32.

use candle_core::{DType, Result, Tensor};

use crate::cpu::{self, by_dtype};
use crate::dispatch::{is_tuned, on_cuda};

pub fn rms_norm(x: &Tensor, weight: &Tensor, eps: f32, dtype: DType) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::norm(x, weight, None, eps, dtype));
    if is_tuned(x.device()) {
        return by_dtype!(dtype, cpu::rows::rms_norm(x, weight, eps));
    }
    x.broadcast_div(&root_mean_square(x, eps)?)?.broadcast_mul(weight)?.to_dtype(dtype)
}

/// The gradient of `x`, given that of the result.
pub fn rms_norm_backward(x: &Tensor, weight: &Tensor, eps: f32, grad: &Tensor) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::rms_norm_backward(x, weight, eps, grad));
    if is_tuned(x.device()) {
        return cpu::rows::rms_norm_backward(x, weight, eps, grad);
    }
    let rms = root_mean_square(x, eps)?;
    let (unit, grad) = (x.broadcast_div(&rms)?, grad.broadcast_mul(weight)?);
    let along_x = unit.broadcast_mul(&(&grad * &unit)?.mean_keepdim(1)?)?;
    (grad - along_x)?.broadcast_div(&rms)
}

pub fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32, dtype: DType) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::norm(x, weight, Some(bias), eps, dtype));
    if is_tuned(x.device()) {
        return by_dtype!(dtype, cpu::rows::layer_norm(x, weight, bias, eps));
    }
    let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
    rms_norm(&centred, weight, eps, DType::F32)?.broadcast_add(bias)?.to_dtype(dtype)
}

fn root_mean_square(x: &Tensor, eps: f32) -> Result<Tensor> {
    (x.sqr()?.mean_keepdim(1)? + f64::from(eps))?.sqrt()
}
