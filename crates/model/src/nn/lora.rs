//! The low-rank update of a projection.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{Epilogue, matmul};

use super::Gradients;
use super::parameter::Factor;
use crate::adapter::{Adapter, Parameters};

/// The adapters of a projection's modules, as one: `x · down · up`.
pub(super) struct Update {
    /// `[inputs, ranks]`
    pub down: Factor,
    /// `[ranks, outputs]`, block-diagonal and already scaled.
    pub up: Factor,
    /// Never empty.
    blocks: Vec<Block>,
    dtype: DType,
}

/// Where one module's adapter lies in an [`Update`].
struct Block {
    /// Of its `A` and its `B`.
    names: [String; 2],
    ranks: Range<usize>,
    outputs: Range<usize>,
    scale: f64,
}

impl Update {
    /// `None` where `adapter` changes none of `modules`, each given with its number of outputs.
    pub fn new(
        adapter: &Adapter,
        (modules, inputs): (&[(String, usize)], usize),
        dtype: DType,
        device: &Device,
    ) -> Result<Option<Self>> {
        let (mut downs, mut ups, mut blocks) = (Vec::new(), Vec::new(), Vec::<Block>::new());
        let (total, mut first_output) = (modules.iter().map(|(_, outputs)| outputs).sum::<usize>(), 0);
        for (module, outputs) in modules {
            if let Some((a, b, scale)) = adapter.factors(module) {
                let (first_rank, rank) = (blocks.last().map_or(0, |block| block.ranks.end), a.dim(0)?);
                let fits = a.dims() == [rank, inputs] && b.dims() == [*outputs, rank];
                ensure!(fits, "the adapter's {module} does not fit this model; it was trained on another");
                downs.push(a.to_device(device)?);
                let up = (b.to_device(device)?.t()? * scale)?;
                ups.push(up.pad_with_zeros(1, first_output, total - first_output - outputs)?);
                let (ranks, outputs) = (first_rank..first_rank + rank, first_output..first_output + outputs);
                blocks.push(Block { names: Adapter::parameter_names(module), ranks, outputs, scale });
            }
            first_output += outputs;
        }
        if blocks.is_empty() {
            return Ok(None);
        }
        let down = Factor::new(&Tensor::cat(&downs, 0)?.t()?, dtype)?;
        Ok(Some(Self { down, up: Factor::new(&Tensor::cat(&ups, 0)?, dtype)?, blocks, dtype }))
    }

    /// Adds to `gradients`, and returns that of `low_rank`, which is `x · down`.
    pub fn backward(
        &self,
        (x, low_rank): (&Tensor, &Tensor),
        grad: &Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        let [down, up] = &self.blocks[0].names;
        let grad_low_rank = matmul(&[(grad, self.up.backward()?)], Epilogue::to(self.dtype))?;
        gradients.add_product(down, &grad_low_rank, x, self.dtype)?;
        gradients.add_product(up, low_rank, grad, self.dtype)?;
        Ok(grad_low_rank)
    }

    /// Hands each module its part of what [`Self::backward`] added to `sums`, under the adapter's names.
    pub fn name_gradients(&self, sums: &BTreeMap<String, Tensor>, named: &mut Parameters) -> Result<()> {
        let [Some(down), Some(up)] = self.blocks[0].names.each_ref().map(|name| sums.get(name)) else {
            return Ok(());
        };
        for Block { names: [a, b], ranks, outputs, scale } in &self.blocks {
            let up = up.narrow(0, ranks.start, ranks.len())?.narrow(1, outputs.start, outputs.len())?;
            named.insert(a.clone(), down.narrow(0, ranks.start, ranks.len())?);
            named.insert(b.clone(), (up.t()? * *scale)?);
        }
        Ok(())
    }
}
