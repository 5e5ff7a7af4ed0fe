//! GELU in its tanh form.

use candle_core::{Result, Tensor};

use super::lanes::{self, Float, sigmoid};
use super::memory::Host;
use super::rows::map;
use crate::gelu::{CUBIC, LINEAR};

pub fn forward<T: Float>(x: &Tensor) -> Result<Tensor> {
    map::<f32, T>(
        x,
        x.dim(1)?,
        #[inline(always)]
        |_, x, out| {
            for (out, &x) in out.iter_mut().zip(x) {
                *out = T::narrow(lanes::gelu(x));
            }
        },
    )
}

pub fn backward(x: &Tensor, grad: &Tensor) -> Result<Tensor> {
    let grad = Host::<f32>::of(grad)?;
    map::<f32, f32>(
        x,
        x.dim(1)?,
        #[inline(always)]
        |row, x, out| {
            for ((out, &x), grad) in out.iter_mut().zip(x).zip(&grad[row * x.len()..]) {
                let gate = sigmoid(x * (x * x).mul_add(CUBIC, LINEAR));
                let slope = gate * (1.0 - gate) * (x * x).mul_add(3.0 * CUBIC, LINEAR);
                *out = slope.mul_add(x, gate) * grad;
            }
        },
    )
}
