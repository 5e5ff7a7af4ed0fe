//! The f32 sums that a backward pass adds to, and where they go.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Matrix, matmul};

use super::{Part, Slot, Table};

/// A larger gradient is added to a block at a time, so that there is never a second copy of it.
const BLOCK_ELEMENTS: usize = 32 << 20;

/// Where gradients go. Every slot that is trained gets at least one, in an order that is the same
/// in all processes, whatever they had to score.
pub trait Sink {
    /// `None` has the gradients summed over this process's `trees` and handed over at the end.
    /// `Some(passes)`, at least `trees`, has an unfrozen decoder's handed over as each backward pass
    /// leaves a layer, so that they never exist all at once. The passes left over give zeros.
    fn stream(&mut self, _trees: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    /// A term of the gradient of the slot of this name: flat, f32.
    fn add(&mut self, slot: &str, gradient: Tensor) -> Result<()>;
}

pub(crate) struct Gradients<'a> {
    sums: BTreeMap<String, Tensor>,
    parts: &'a [Part],
    stream: Option<&'a mut dyn Sink>,
    /// Whether blocks may keep the transposes of their weights, which on a CPU are copies.
    pub keeps_transposes: bool,
}

impl<'a> Gradients<'a> {
    pub fn new(parts: &'a [Part], stream: Option<&'a mut dyn Sink>, keeps_transposes: bool) -> Self {
        Self { sums: BTreeMap::new(), parts, stream, keeps_transposes }
    }

    pub fn trains(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }

    /// Adds `gradient()`, of the table's shape, if the table is trained.
    pub fn add(&mut self, table: &Table, gradient: impl FnOnce() -> Result<Tensor>) -> Result<()> {
        if table.slot.is_trained {
            let term = gradient()?;
            let sum = match self.sums.remove(table.slot.name()) {
                Some(sum) => (sum + term)?,
                None => term,
            };
            self.sums.insert(table.slot.name().to_owned(), sum);
        }
        Ok(())
    }

    /// Adds the sum of the rows of `terms()`, if the vector is trained.
    pub(super) fn add_rows(&mut self, vector: &Table, terms: impl FnOnce() -> Result<Tensor>) -> Result<()> {
        self.add(vector, || {
            let terms = terms()?.to_dtype(DType::F32)?;
            // As a product, which is several times as fast as candle's sum over the first axis.
            Ok(Tensor::ones((1, terms.dim(0)?), DType::F32, terms.device())?.matmul(&terms)?.squeeze(0)?)
        })
    }

    /// Adds `leftᵀ · right` under `name`. Both have a row per token, and are rounded to `dtype`.
    pub fn add_product(&mut self, name: &str, left: &Tensor, right: &Tensor, dtype: DType) -> Result<()> {
        let (height, width) = (left.dim(1)?, right.dim(1)?);
        let right = Matrix::new(right, dtype)?;
        let product = |left: &Tensor, residual: Option<&Tensor>| {
            matmul(&[(&left.t()?, &right)], Epilogue { residual, ..Epilogue::F32 })
        };
        let block = BLOCK_ELEMENTS.div_ceil(width);
        if height <= block {
            let sum = product(left, self.sums.get(name))?;
            self.sums.insert(name.to_owned(), sum);
            return Ok(());
        }
        let sum = self.sum_in_place(name, (height, width), left)?;
        for start in (0..height).step_by(block) {
            let length = block.min(height - start);
            let left = left.narrow(1, start, length)?.contiguous()?;
            sum.slice_set(&product(&left, Some(&sum.narrow(0, start, length)?))?, 0, start)?;
        }
        Ok(())
    }

    /// Adds each row of `grad` (f32) to the row of an embedding table that its entry of `ids` names.
    pub fn add_at(&mut self, table: &Slot, ids: &Tensor, grad: &Tensor) -> Result<()> {
        let width = grad.dim(1)?;
        let sum = self.sum_in_place(table.name(), (table.elements() / width, width), grad)?;
        Ok(sum.scatter_add_set(&ids.unsqueeze(1)?.broadcast_as(grad.shape())?.contiguous()?, grad, 0)?)
    }

    /// The sum under `name`, to be changed in place. A new one is made on the device of `beside`.
    fn sum_in_place(&mut self, name: &str, shape: (usize, usize), beside: &Tensor) -> Result<Tensor> {
        if !self.sums.contains_key(name) {
            self.sums.insert(name.to_owned(), Tensor::zeros(shape, DType::F32, beside.device())?);
        }
        Ok(self.sums[name].clone())
    }

    /// Hands over all that was added so far, if the sink wants a stream.
    pub fn release(&mut self) -> Result<()> {
        if let Some(sink) = &mut self.stream {
            for (name, sum) in std::mem::take(&mut self.sums) {
                sink.add(&name, sum.flatten_all()?)?;
            }
        }
        Ok(())
    }

    pub fn into_sums(self) -> BTreeMap<String, Tensor> {
        self.sums
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    #[test]
    fn a_product_of_several_blocks_adds_up() -> Result<()> {
        let (height, width) = (BLOCK_ELEMENTS / 4096 + 3, 4096);
        let ramp = |length: usize| Tensor::arange(0f32, length as f32, &Device::Cpu)?.unsqueeze(0);
        let mut gradients = Gradients::new(&[], None, true);
        for _ in 0..2 {
            gradients.add_product("w", &ramp(height)?, &ramp(width)?, DType::F32)?;
        }
        let column = gradients.into_sums()["w"].get_on_dim(1, 3)?.to_vec1::<f32>()?;
        assert!(column.into_iter().eq((0..height).map(|row| 6.0 * row as f32)));
        Ok(())
    }
}
