//! The optimizer's ops, on flat f32 tensors.

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Tensor};

use crate::cpu::{lanes, memory::Host, parallel};
use crate::dispatch::{is_tuned, on_cuda};

/// The elements that a core takes at a time.
const CHUNK: usize = 16_384;

/// The constants of one AdamW update:
///
/// ```text
/// mean   = mean_gain · g + mean_decay · mean
/// square = square_gain · g² + square_decay · square
/// weight = weight_decay · weight - rate · mean / (root_scale · √square + floor)
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    pub mean_gain: f32,
    pub mean_decay: f32,
    pub square_gain: f32,
    pub square_decay: f32,
    pub weight_decay: f32,
    pub rate: f32,
    pub root_scale: f32,
    pub floor: f32,
}

/// Updates `state: [3, n]` (the weights, the mean and the square) in place from `gradient: [n]`.
pub fn adam(state: &Tensor, gradient: &Tensor, step: &AdamStep) -> Result<()> {
    if state.dims() != [3, gradient.dims1()?] {
        candle_core::bail!(
            "a gradient of {:?} does not fit a state of {:?}",
            gradient.shape(),
            state.shape()
        );
    }
    on_cuda!(state, crate::cuda::adam::update(state, gradient, step));
    if is_tuned(state.device()) {
        return state.inplace_op2(gradient, step);
    }
    let times = |x: &Tensor, factor: f32| x * f64::from(factor);
    let mean = (times(gradient, step.mean_gain)? + times(&state.get(1)?, step.mean_decay)?)?;
    let square = (times(&gradient.sqr()?, step.square_gain)? + times(&state.get(2)?, step.square_decay)?)?;
    let divisor = square.sqrt()?.affine(step.root_scale.into(), step.floor.into())?;
    let weights = (times(&state.get(0)?, step.weight_decay)? - times(&(&mean / divisor)?, step.rate)?)?;
    [weights, mean, square]
        .iter()
        .enumerate()
        .try_for_each(|(row, new)| state.slice_set(&new.unsqueeze(0)?, 0, row))
}

impl InplaceOp2 for AdamStep {
    fn name(&self) -> &'static str {
        "adam"
    }

    fn cpu_fwd(
        &self,
        state: &mut CpuStorage,
        whole: &Layout,
        gradient: &CpuStorage,
        flat: &Layout,
    ) -> Result<()> {
        let (CpuStorage::F32(state), Some(whole), Some(flat)) =
            (state, whole.contiguous_offsets(), flat.contiguous_offsets())
        else {
            candle_core::bail!("AdamW needs contiguous f32 tensors");
        };
        let gradient = &gradient.as_slice::<f32>()?[flat.0..flat.1];
        let (weights, moments) = state[whole.0..whole.1].split_at_mut(gradient.len());
        let (means, squares) = moments.split_at_mut(gradient.len());
        let moments = means.chunks_mut(CHUNK).zip(squares.chunks_mut(CHUNK));
        let step = *self;
        parallel::for_each(
            weights.chunks_mut(CHUNK).zip(gradient.chunks(CHUNK)).zip(moments),
            #[inline(always)]
            move |_, ((weights, gradient), (means, squares))| {
                for ((weight, g), (mean, square)) in
                    weights.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
                {
                    *mean = g * step.mean_gain + *mean * step.mean_decay;
                    *square = g * g * step.square_gain + *square * step.square_decay;
                    let divisor = square.sqrt() * step.root_scale + step.floor;
                    *weight = *weight * step.weight_decay - *mean / divisor * step.rate;
                }
            },
        );
        Ok(())
    }
}

/// `Σ x²` as a scalar, which stays on the device.
pub fn squared_norm(x: &Tensor) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::adam::squared_norm(x));
    if !is_tuned(x.device()) {
        return x.sqr()?.sum_all();
    }
    let values = Host::<f32>::of(x)?;
    let mut sums = vec![0.0; values.len().div_ceil(CHUNK)];
    parallel::for_each(
        sums.iter_mut().zip(values.chunks(CHUNK)),
        #[inline(always)]
        |_, (sum, chunk)| *sum = f64::from(lanes::dot(chunk, chunk)),
    );
    Tensor::new(sums.iter().sum::<f64>() as f32, x.device())
}
