//! Rotary position embedding.

use candle_core::{Result, Tensor};

use crate::dispatch::{is_tuned, on_cuda};
use crate::{Heads, cpu};

/// Turns features `i` and `i + dim / 2` of every query and key head by an angle of its row.
pub struct Rotation {
    cos: Tensor,
    sin: Tensor,
}

impl Rotation {
    /// `angles: [rows, dim / 2]`, f32.
    pub fn new(angles: &Tensor) -> Result<Self> {
        Ok(Self { cos: angles.cos()?, sin: angles.sin()? })
    }

    /// The opposite turn, which is also this one's backward pass.
    pub fn inverse(&self) -> Result<Self> {
        Ok(Self { cos: self.cos.clone(), sin: self.sin.neg()? })
    }

    /// `qkv: [rows, heads.width()]`, f32. Values pass through.
    pub fn apply(&self, qkv: &Tensor, heads: Heads) -> Result<Tensor> {
        let turned = heads.queries + heads.keys;
        on_cuda!(qkv, crate::cuda::rows::rotate(qkv, &self.cos, &self.sin, turned));
        if is_tuned(qkv.device()) {
            return cpu::rows::rotate(qkv, &self.cos, &self.sin, turned);
        }
        let (rows, half) = self.cos.dims2()?;
        let qkv = qkv.reshape((rows, (), heads.dim))?;
        let (qk, values) = (qkv.narrow(1, 0, turned)?, qkv.narrow(1, turned, heads.keys)?);
        let (x, y) = (qk.narrow(2, 0, half)?, qk.narrow(2, half, half)?);
        let (cos, sin) = (self.cos.unsqueeze(1)?, self.sin.unsqueeze(1)?);
        let new_x = (x.broadcast_mul(&cos)? - y.broadcast_mul(&sin)?)?;
        let new_y = (y.broadcast_mul(&cos)? + x.broadcast_mul(&sin)?)?;
        Tensor::cat(&[Tensor::cat(&[new_x, new_y], 2)?, values], 1)?.flatten_from(1)
    }
}
