//! Distributions over each row of `x: [rows, width]`, f32. `scale` is positive.

use candle_core::{Result, Tensor};

use crate::cpu;
use crate::dispatch::{is_tuned, on_cuda};

/// `softmax(scale · x)`, with each row summing to its entry of `totals: [rows, 1]` or else to 1.
pub fn softmax(x: &Tensor, scale: f32, totals: Option<&Tensor>) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::softmax(x, scale, totals));
    if is_tuned(x.device()) {
        return cpu::rows::softmax(x, scale, totals);
    }
    let weights = (x.broadcast_sub(&x.max_keepdim(1)?)? * f64::from(scale))?.exp()?;
    let probabilities = weights.broadcast_div(&weights.sum_keepdim(1)?)?;
    totals.map_or(Ok(probabilities.clone()), |totals| probabilities.broadcast_mul(totals))
}

/// `ln Σ exp(scale · x)`: `[rows, 1]`.
pub fn log_sum_exp(x: &Tensor, scale: f32) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::log_sum_exp(x, scale));
    if is_tuned(x.device()) {
        return cpu::rows::log_sum_exp(x, scale);
    }
    (x * f64::from(scale))?.log_sum_exp(1)?.unsqueeze(1)
}

/// The index of each row's first greatest entry: `[rows, 1]`, u32.
pub fn argmax(x: &Tensor) -> Result<Tensor> {
    if is_tuned(x.device()) { cpu::rows::argmax(x) } else { x.argmax_keepdim(1) }
}
