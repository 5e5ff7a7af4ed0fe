//! Element-wise ops.

use candle_core::{DType, Result, Tensor};

use crate::cpu::{self, by_dtype};
use crate::dispatch::{is_tuned, on_cuda};

/// Rounds `x: [rows, width]` to the operand dtype.
pub fn cast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    if is_tuned(x.device()) && (x.dtype(), dtype) == (DType::F32, DType::BF16) {
        return cpu::rows::round_to_bf16(&x.contiguous()?);
    }
    x.to_dtype(dtype)
}

/// `silu(gate) · up` for `gate_up: [rows, 2 · width]`, in its dtype.
pub fn swiglu(gate_up: &Tensor) -> Result<Tensor> {
    on_cuda!(gate_up, crate::cuda::rows::swiglu(gate_up));
    if is_tuned(gate_up.device()) {
        return by_dtype!(gate_up.dtype(), cpu::rows::swiglu(gate_up));
    }
    let (gate, up) = halves(gate_up)?;
    (gate.silu()? * up)?.to_dtype(gate_up.dtype())
}

/// The gradient of `gate_up`, given `grad: [rows, width]` of the same dtype.
pub fn swiglu_backward(gate_up: &Tensor, grad: &Tensor) -> Result<Tensor> {
    on_cuda!(gate_up, crate::cuda::rows::swiglu_backward(gate_up, grad));
    if is_tuned(gate_up.device()) {
        return by_dtype!(gate_up.dtype(), cpu::rows::swiglu_backward(gate_up, grad));
    }
    let (gate, up) = halves(gate_up)?;
    let grad = grad.to_dtype(DType::F32)?;
    let sigmoid = (gate.neg()?.exp()? + 1.0)?.recip()?;
    let silu = (&gate * &sigmoid)?;
    let slope = (&sigmoid + (&silu * (1.0 - &sigmoid)?)?)?;
    Tensor::cat(&[((&grad * up)? * slope)?, (grad * silu)?], 1)?.to_dtype(gate_up.dtype())
}

fn halves(gate_up: &Tensor) -> Result<(Tensor, Tensor)> {
    let (both, width) = (gate_up.to_dtype(DType::F32)?, gate_up.dim(1)? / 2);
    Ok((both.narrow(1, 0, width)?, both.narrow(1, width, width)?))
}
