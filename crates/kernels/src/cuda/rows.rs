//! The kernels of `rows.cu`.

use candle_core::{DType, Result, Tensor};

use super::launch::{Argument, Module, check_array, module};
use crate::draw::{Cutoff, Picked};
use crate::matmul::Epilogue;

const ROWS: Module = module!("rows");
/// From this width on, a row keeps the largest block busy.
const WIDE: usize = 32_768;

/// A kernel's parameter after its first input.
enum Extra<'a> {
    /// With the number of elements that the kernel reads.
    Array(Option<&'a Tensor>, usize),
    Count(usize),
    Float(f32),
}

use Extra::{Array, Count, Float};

impl Argument for Extra<'_> {
    fn word(&self) -> Result<u64> {
        match self {
            Array(tensor, count) => {
                tensor.iter().try_for_each(|tensor| check_array(tensor, *count))?;
                tensor.word()
            }
            Count(count) => count.word(),
            Float(value) => value.word(),
        }
    }
}

/// Maps each row of `x` to one of `width` elements in `dtype`.
fn map(kernel: &str, x: &Tensor, (width, dtype): (usize, DType), extras: &[Extra]) -> Result<Tensor> {
    let (x, (rows, x_width)) = (x.contiguous()?, x.dims2()?);
    check_array(&x, rows * x_width)?;
    // SAFETY: every kernel in this file writes the whole of its result, whose width each caller
    // below states beside the sizes of all that the kernel reads.
    unsafe {
        let out = Tensor::empty((rows, width), dtype, x.device())?;
        check_array(&out, rows * width)?;
        let mut arguments: Vec<&dyn Argument> = vec![&out, &x, &x_width];
        arguments.extend(extras.iter().map(|extra| extra as &dyn Argument));
        let threads =
            if x_width < WIDE { x_width.div_ceil(4).next_multiple_of(32).clamp(32, 256) } else { 1024 };
        ROWS.launch(x.device(), kernel, ([rows, 1, 1], threads as u32), &arguments)?;
        Ok(out)
    }
}

/// A layer norm where there is a `bias`, and otherwise an RMS norm.
pub fn norm(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, eps: f32, dtype: DType) -> Result<Tensor> {
    let width = x.dim(1)?;
    map("normalise", x, (width, dtype), &[Array(Some(weight), width), Array(bias, width), Float(eps)])
}

pub fn rms_norm_backward(x: &Tensor, weight: &Tensor, eps: f32, grad: &Tensor) -> Result<Tensor> {
    let width = x.dim(1)?;
    let extras = [Array(Some(weight), width), Array(Some(grad), x.elem_count()), Float(eps)];
    map("rms_norm_backward", x, (width, DType::F32), &extras)
}

pub fn swiglu(gate_up: &Tensor) -> Result<Tensor> {
    map("swiglu", gate_up, (gate_up.dim(1)? / 2, gate_up.dtype()), &[])
}

pub fn swiglu_backward(gate_up: &Tensor, grad: &Tensor) -> Result<Tensor> {
    let (rows, width) = gate_up.dims2()?;
    map("swiglu_backward", gate_up, (width, gate_up.dtype()), &[Array(Some(grad), rows * (width / 2))])
}

/// Turns the first `turned` heads of each row.
pub fn rotate(qkv: &Tensor, cos: &Tensor, sin: &Tensor, turned: usize) -> Result<Tensor> {
    let ((rows, width), half) = (qkv.dims2()?, cos.dim(1)?);
    if turned * 2 * half > width {
        candle_core::bail!("{qkv:?} has no {turned} heads of {} features", 2 * half);
    }
    let angles = |part| Array(Some(part), rows * half);
    map(
        "rotate",
        qkv,
        (width, DType::F32),
        &[angles(cos), angles(sin), Count(half), Count(turned * 2 * half)],
    )
}

pub fn finish(product: &Tensor, epilogue: Epilogue) -> Result<Tensor> {
    let Epilogue { bias, gelu, residual, dtype } = epilogue;
    let (width, residual) = (product.dim(1)?, residual.map(Tensor::contiguous).transpose()?);
    let extras = [Array(bias, width), Count(gelu.into()), Array(residual.as_ref(), product.elem_count())];
    map("finish_product", product, (width, dtype), &extras)
}

pub fn softmax(x: &Tensor, scale: f32, totals: Option<&Tensor>) -> Result<Tensor> {
    map("softmax", x, (x.dim(1)?, DType::F32), &[Float(scale), Array(totals, x.dim(0)?)])
}

pub fn log_sum_exp(x: &Tensor, scale: f32) -> Result<Tensor> {
    map("log_sum_exp", x, (1, DType::F32), &[Float(scale)])
}

pub fn keep_likeliest(probabilities: &Tensor, cutoff: Cutoff) -> Result<Tensor> {
    let extras = [Float(cutoff.mass()), Float(cutoff.count() as f32)];
    map("keep_likeliest", probabilities, (probabilities.dim(1)?, DType::F32), &extras)
}

pub fn sum_runs(x: &Tensor, run: usize) -> Result<Tensor> {
    map("sum_runs", x, (x.dim(1)? / run, DType::F32), &[Count(run)])
}

pub fn pick(weights: &Tensor, draws: &[(u32, f64)]) -> Result<Vec<Picked>> {
    const THREADS: u32 = 32;
    let ((height, width), device, count) = (weights.dims2()?, weights.device(), draws.len());
    check_array(weights, height * width)?;
    if width == 0 || draws.iter().any(|&(row, _)| row as usize >= height) {
        candle_core::bail!("a draw is outside {weights:?}");
    }
    let rows = Tensor::from_iter(draws.iter().map(|draw| draw.0), device)?;
    let uniforms = Tensor::from_iter(draws.iter().map(|draw| draw.1), device)?;
    // SAFETY: each draw has a row of `weights`, a uniform number and two results, which it writes.
    let found = unsafe {
        let found = Tensor::empty(2 * count, DType::F32, device)?;
        let shape = ([count.div_ceil(THREADS as usize), 1, 1], THREADS);
        ROWS.launch(device, "pick", shape, &[&found, weights, &width, &rows, &uniforms, &count])?;
        found.to_vec1::<f32>()?
    };
    Ok(found.chunks(2).map(|pair| Picked { index: pair[0] as usize, weight: pair[1] }).collect())
}
