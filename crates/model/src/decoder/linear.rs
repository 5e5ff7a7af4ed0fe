//! A frozen projection with an optional low-rank update. Projections that share their input
//! (query, key and value; gate and up) are one matrix here, and keep an adapter each.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{Epilogue, Matrix, cast, matmul};

use crate::adapter::{Adapter, Parameters};
use crate::checkpoint::Weights;

/// A matrix whose transpose is made when a backward pass first needs it.
pub(super) struct Weight {
    pub forward: Matrix,
    backward: OnceLock<Matrix>,
}

impl Weight {
    pub fn new(forward: Matrix) -> Self {
        Self { forward, backward: OnceLock::new() }
    }

    pub fn backward(&self) -> Result<&Matrix> {
        if let Some(transposed) = self.backward.get() {
            return Ok(transposed);
        }
        let transposed = self.forward.transposed()?;
        Ok(self.backward.get_or_init(|| transposed))
    }
}

/// The adapters of a projection's modules, as one: `x · down · up`.
struct Update {
    /// `[inputs, ranks]`
    down: Weight,
    /// `[ranks, outputs]`, block-diagonal and already scaled.
    up: Weight,
    blocks: Vec<Block>,
}

/// Where one module's adapter lies in an [`Update`].
struct Block {
    module: String,
    ranks: Range<usize>,
    outputs: Range<usize>,
    scale: f64,
}

/// What the backward pass needs of the forward one.
pub(super) struct Saved {
    x: Tensor,
    low_rank: Option<Tensor>,
}

/// The sums `[ranks, inputs]` and `[ranks, outputs]` for an update's two matrices.
#[derive(Default)]
pub(super) struct Gradient(Option<[Tensor; 2]>);

pub(super) struct Linear {
    /// Each with its number of outputs.
    pub modules: Vec<(String, usize)>,
    pub inputs: usize,
    weight: Weight,
    bias: Option<Tensor>,
    update: Option<Update>,
    dtype: DType,
    device: Device,
}

impl Linear {
    pub fn load(weights: &Weights, modules: Vec<(String, usize)>, inputs: usize) -> Result<Self> {
        let (weight, bias) = weights.linear(&modules, inputs)?;
        let (dtype, device) = (weights.dtype, weights.device.clone());
        Ok(Self { modules, inputs, weight: Weight::new(weight), bias, update: None, dtype, device })
    }

    pub fn set_adapter(&mut self, adapter: &Adapter) -> Result<()> {
        let (mut downs, mut ups, mut blocks) = (Vec::new(), Vec::new(), Vec::<Block>::new());
        let (total, mut first_output) = (self.modules.iter().map(|(_, outputs)| outputs).sum::<usize>(), 0);
        for (module, outputs) in &self.modules {
            if let Some((a, b, scale)) = adapter.factors(module) {
                let (first_rank, rank) = (blocks.last().map_or(0, |block| block.ranks.end), a.dim(0)?);
                let fits = a.dims() == [rank, self.inputs] && b.dims() == [*outputs, rank];
                ensure!(fits, "the adapter's {module} does not fit this model; it was trained on another");
                downs.push(a.to_device(&self.device)?);
                let up = (b.to_device(&self.device)?.t()?.contiguous()? * scale)?;
                ups.push(up.pad_with_zeros(1, first_output, total - first_output - outputs)?);
                let (ranks, outputs) = (first_rank..first_rank + rank, first_output..first_output + outputs);
                blocks.push(Block { module: module.clone(), ranks, outputs, scale });
            }
            first_output += outputs;
        }
        self.update = None;
        if !blocks.is_empty() {
            let down = Weight::new(Matrix::new(&Tensor::cat(&downs, 0)?.t()?, self.dtype)?);
            self.update = Some(Update {
                down,
                up: Weight::new(Matrix::new(&Tensor::cat(&ups, 0)?, self.dtype)?),
                blocks,
            });
        }
        Ok(())
    }

    /// `x: [rows, inputs]` in the operand dtype.
    pub fn forward(&self, x: Tensor, epilogue: Epilogue) -> Result<(Tensor, Saved)> {
        let project = |update: &Update| matmul(&[(&x, &update.down.forward)], Epilogue::to(self.dtype));
        let low_rank = self.update.as_ref().map(project).transpose()?;
        let mut terms = vec![(&x, &self.weight.forward)];
        terms.extend(low_rank.as_ref().zip(self.update.as_ref().map(|update| &update.up.forward)));
        let y = matmul(&terms, Epilogue { bias: self.bias.as_ref(), ..epilogue })?;
        Ok((y, Saved { x, low_rank }))
    }

    /// Adds to the update's `gradient`, and returns that of `x` in `dtype`.
    pub fn backward(
        &self,
        saved: Saved,
        grad: &Tensor,
        gradient: &mut Gradient,
        dtype: DType,
    ) -> Result<Tensor> {
        let grad = cast(grad, self.dtype)?;
        let base = (&grad, self.weight.backward()?);
        let (Some(update), Some(low_rank)) = (&self.update, &saved.low_rank) else {
            return Ok(matmul(&[base], Epilogue::to(dtype))?);
        };
        let grad_low_rank = matmul(&[(&grad, update.up.backward()?)], Epilogue::to(self.dtype))?;
        let add_outer = |side: usize, narrow: &Tensor, wide: &Tensor| {
            let epilogue =
                Epilogue { residual: gradient.0.as_ref().map(|sums| &sums[side]), ..Epilogue::F32 };
            matmul(&[(&narrow.t()?, &Matrix::new(wide, self.dtype)?)], epilogue)
        };
        gradient.0 = Some([add_outer(0, &grad_low_rank, &saved.x)?, add_outer(1, low_rank, &grad)?]);
        Ok(matmul(&[base, (&grad_low_rank, update.down.backward()?)], Epilogue::to(dtype))?)
    }

    /// Hands each module its part of `gradient`, under the adapter's names.
    pub fn name_gradient(&self, gradient: &Gradient, named: &mut Parameters) -> Result<()> {
        let (Some(update), Some([down, up])) = (&self.update, &gradient.0) else { return Ok(()) };
        for Block { module, ranks, outputs, scale } in &update.blocks {
            let [a, b] = Adapter::parameter_names(module);
            let up = up.narrow(0, ranks.start, ranks.len())?.narrow(1, outputs.start, outputs.len())?;
            named.insert(a, down.narrow(0, ranks.start, ranks.len())?);
            named.insert(b, (up.t()?.contiguous()? * *scale)?);
        }
        Ok(())
    }
}
