//! The ops that work on one row at a time.

use candle_core::{Result, Tensor, WithDType};
use half::bf16;

use super::lanes::{self, Float, dot, sigmoid};
use super::memory::Host;
use super::parallel::map_rows;

/// Maps each row of `x`, given with its index, to one of `width` elements.
pub fn map<A: WithDType, B: WithDType>(
    x: &Tensor,
    width: usize,
    fill: impl Fn(usize, &[A], &mut [B]) + Sync,
) -> Result<Tensor> {
    let (rows, x_width) = x.dims2()?;
    let x = Host::<A>::of(x)?;
    map_rows(
        (rows, width),
        x_width,
        #[inline(always)]
        |row, out| fill(row, &x[row * x_width..][..x_width], out),
    )
}

pub fn round_to_bf16(x: &Tensor) -> Result<Tensor> {
    map::<f32, bf16>(
        x,
        x.dim(1)?,
        #[inline(always)]
        |_, x, out| lanes::convert(x, out),
    )
}

#[inline(always)]
fn inverse_rms(x: &[f32], eps: f32) -> f32 {
    (dot(x, x) / x.len() as f32 + eps).sqrt().recip()
}

pub fn rms_norm<T: Float>(x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
    let weight = Host::<f32>::of(weight)?;
    map::<f32, T>(
        x,
        weight.len(),
        #[inline(always)]
        |_, x, out| {
            let inverse = inverse_rms(x, eps);
            for ((out, x), weight) in out.iter_mut().zip(x).zip(&*weight) {
                *out = T::narrow(x * inverse * weight);
            }
        },
    )
}

pub fn rms_norm_backward(x: &Tensor, weight: &Tensor, eps: f32, grad: &Tensor) -> Result<Tensor> {
    let (weight, grad) = (Host::<f32>::of(weight)?, Host::<f32>::of(grad)?);
    map::<f32, f32>(
        x,
        weight.len(),
        #[inline(always)]
        |row, x, out| {
            for ((out, grad), weight) in out.iter_mut().zip(&grad[row * x.len()..]).zip(&*weight) {
                *out = grad * weight;
            }
            let inverse = inverse_rms(x, eps);
            let along_x = dot(out, x) * inverse * inverse / x.len() as f32;
            for (out, x) in out.iter_mut().zip(x) {
                *out = (*out - x * along_x) * inverse;
            }
        },
    )
}

pub fn layer_norm<T: Float>(x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor> {
    let (weight, bias) = (Host::<f32>::of(weight)?, Host::<f32>::of(bias)?);
    map::<f32, T>(
        x,
        weight.len(),
        #[inline(always)]
        |_, x, out| {
            let mean = lanes::sum(x) / x.len() as f32;
            let inverse = (lanes::squared_distance(x, mean) / x.len() as f32 + eps).sqrt().recip();
            for (((out, x), weight), bias) in out.iter_mut().zip(x).zip(&*weight).zip(&*bias) {
                *out = T::narrow(((x - mean) * inverse).mul_add(*weight, *bias));
            }
        },
    )
}

pub fn swiglu<T: Float>(gate_up: &Tensor) -> Result<Tensor> {
    map::<T, T>(
        gate_up,
        gate_up.dim(1)? / 2,
        #[inline(always)]
        |_, gate_up, out| {
            let (gate, up) = gate_up.split_at(out.len());
            for ((out, gate), up) in out.iter_mut().zip(gate).zip(up) {
                *out = T::narrow(gate.widen() * sigmoid(gate.widen()) * up.widen());
            }
        },
    )
}

pub fn swiglu_backward<T: Float>(gate_up: &Tensor, grad: &Tensor) -> Result<Tensor> {
    let width = grad.dim(1)?;
    let grad = Host::<T>::of(grad)?;
    map::<T, T>(
        gate_up,
        2 * width,
        #[inline(always)]
        |row, gate_up, out| {
            let (gate, up) = gate_up.split_at(width);
            let (grad_gate, grad_up) = out.split_at_mut(width);
            let inputs = gate.iter().zip(up).zip(&grad[row * width..]);
            for ((grad_gate, grad_up), ((gate, up), grad)) in grad_gate.iter_mut().zip(grad_up).zip(inputs) {
                let sigmoid = sigmoid(gate.widen());
                let silu = gate.widen() * sigmoid;
                *grad_gate = T::narrow(grad.widen() * up.widen() * silu.mul_add(1.0 - sigmoid, sigmoid));
                *grad_up = T::narrow(grad.widen() * silu);
            }
        },
    )
}

/// Turns the first `turned` heads of each row.
pub fn rotate(qkv: &Tensor, cos: &Tensor, sin: &Tensor, turned: usize) -> Result<Tensor> {
    let half = cos.dim(1)?;
    let (cos, sin) = (Host::<f32>::of(cos)?, Host::<f32>::of(sin)?);
    map::<f32, f32>(
        qkv,
        qkv.dim(1)?,
        #[inline(always)]
        |row, qkv, out| {
            out.copy_from_slice(qkv);
            let (cos, sin) = (&cos[row * half..][..half], &sin[row * half..][..half]);
            for head in out.chunks_exact_mut(2 * half).take(turned) {
                let (x, y) = head.split_at_mut(half);
                for ((x, y), (cos, sin)) in x.iter_mut().zip(y).zip(cos.iter().zip(sin)) {
                    (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
                }
            }
        },
    )
}

pub fn softmax(x: &Tensor, scale: f32, totals: Option<&Tensor>) -> Result<Tensor> {
    let totals = totals.map(Host::<f32>::of).transpose()?;
    map::<f32, f32>(
        x,
        x.dim(1)?,
        #[inline(always)]
        |row, x, out| {
            out.copy_from_slice(x);
            let (sum, _) = lanes::exponentiate(out, scale);
            lanes::scale(out, totals.as_ref().map_or(1.0, |totals| totals[row]) / sum);
        },
    )
}

pub fn log_sum_exp(x: &Tensor, scale: f32) -> Result<Tensor> {
    map::<f32, f32>(
        x,
        1,
        #[inline(always)]
        |_, x, out| {
            let (sum, top) = lanes::exponentiate(&mut x.to_vec(), scale);
            out[0] = top * scale + sum.ln();
        },
    )
}

pub fn argmax(x: &Tensor) -> Result<Tensor> {
    map::<f32, u32>(
        x,
        1,
        #[inline(always)]
        |_, x, out| {
            let top = lanes::max(x);
            out[0] = x.iter().position(|&value| value == top).unwrap_or(0) as u32;
        },
    )
}
