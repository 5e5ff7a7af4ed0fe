//! The kernels of `adam.cu`.

use candle_core::{DType, Result, Tensor, bail};

use super::launch::{Argument, Module, module};
use crate::AdamStep;

const ADAM: Module = module!("adam");
const THREADS: u32 = 512;
/// Enough to fill any GPU.
const BLOCKS: usize = 1024;

fn blocks_for(x: &Tensor) -> Result<usize> {
    if x.dtype() != DType::F32 {
        bail!("the optimizer works in f32, not on {x:?}");
    }
    Ok(x.elem_count().div_ceil(THREADS as usize).clamp(1, BLOCKS))
}

pub fn update(state: &Tensor, gradient: &Tensor, step: &AdamStep) -> Result<()> {
    let (count, blocks) = (gradient.elem_count(), blocks_for(gradient)?);
    if (state.dtype(), state.elem_count()) != (DType::F32, 3 * count) {
        bail!("{state:?} is not the state for {gradient:?}");
    }
    let AdamStep { mean_gain, mean_decay, square_gain, square_decay, weight_decay, rate, root_scale, floor } =
        step;
    let constants = [mean_gain, mean_decay, square_gain, square_decay, weight_decay, rate, root_scale, floor];
    let mut arguments: Vec<&dyn Argument> = vec![state, gradient, &count];
    arguments.extend(constants.map(|constant| constant as &dyn Argument));
    // SAFETY: both tensors were checked above.
    unsafe { ADAM.launch(state.device(), "adam", ([blocks, 1, 1], THREADS), &arguments) }
}

pub fn squared_norm(x: &Tensor) -> Result<Tensor> {
    let blocks = blocks_for(x)?;
    // SAFETY: `x` is f32, and each block writes its one sum.
    unsafe {
        let sums = Tensor::empty(blocks, DType::F32, x.device())?;
        ADAM.launch(x.device(), "sum_squares", ([blocks, 1, 1], THREADS), &[&sums, x, &x.elem_count()])?;
        sums.sum_all()
    }
}
