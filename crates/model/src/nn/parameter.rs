//! Values that training may replace.

use std::sync::OnceLock;

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Matrix, matmul};

use crate::checkpoint::Weights;

/// What can be unfrozen on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// With its embeddings and its head.
    Decoder,
    /// What turns the tower's output into the decoder's tokens.
    Projector,
    Tower,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Decoder, Self::Projector, Self::Tower];
}

/// Named tensors that are trained as one flat run of values, one tensor after the other.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Never empty.
    pub tensors: Vec<(String, Vec<usize>)>,
    /// What the model computes with, so values may travel to it in this dtype.
    pub dtype: DType,
    pub(crate) is_trained: bool,
}

impl Slot {
    pub fn new(tensors: Vec<(String, Vec<usize>)>, dtype: DType) -> Self {
        Self { tensors, dtype, is_trained: false }
    }

    pub fn name(&self) -> &str {
        &self.tensors[0].0
    }

    pub fn elements(&self) -> usize {
        self.tensors.iter().map(|(_, dims)| dims.iter().product::<usize>()).sum()
    }

    /// Whether it is a bias or a norm's weight.
    pub fn is_vector(&self) -> bool {
        self.tensors[0].1.len() == 1
    }

    /// The flat values in `dtype`, from a function of each tensor's name and shape.
    pub fn join(&self, dtype: DType, tensor: impl Fn(&str, &[usize]) -> Result<Tensor>) -> Result<Tensor> {
        let flat =
            |(name, dims): &(String, Vec<usize>)| Ok(tensor(name, dims)?.to_dtype(dtype)?.flatten_all()?);
        Ok(Tensor::cat(&self.tensors.iter().map(flat).collect::<Result<Vec<_>>>()?, 0)?)
    }

    /// Undoes [`Self::join`]. The tensors share `flat`'s memory.
    pub fn split(&self, flat: &Tensor) -> Result<Vec<(String, Tensor)>> {
        let mut end = 0;
        let next = |(name, dims): &(String, Vec<usize>)| {
            let length = dims.iter().product();
            end += length;
            Ok((name.clone(), flat.narrow(0, end - length, length)?.reshape(dims.as_slice())?))
        };
        self.tensors.iter().map(next).collect()
    }

    pub(crate) fn read(&self, weights: &Weights, dtype: DType) -> Result<Tensor> {
        self.join(dtype, |name, dims| weights.tensor(name, dims))
    }
}

pub(crate) trait Parameter {
    fn slot(&mut self) -> &mut Slot;

    /// `flat` is in the slot's dtype.
    fn set(&mut self, flat: &Tensor) -> Result<()>;
}

/// Values that are used as they are: a bias, a norm's weight, a table of embeddings.
pub(crate) struct Table {
    pub values: Tensor,
    pub(super) slot: Slot,
}

impl Table {
    /// In f32.
    pub fn load(weights: &Weights, name: &str, dims: &[usize]) -> Result<Self> {
        Self::read(weights, Slot::new(vec![(name.to_owned(), dims.to_vec())], DType::F32), dims)
    }

    pub fn read(weights: &Weights, slot: Slot, dims: &[usize]) -> Result<Self> {
        Ok(Self { values: slot.read(weights, slot.dtype)?.reshape(dims)?, slot })
    }
}

impl Parameter for Table {
    fn slot(&mut self) -> &mut Slot {
        &mut self.slot
    }

    fn set(&mut self, flat: &Tensor) -> Result<()> {
        self.values = flat.reshape(self.values.shape())?;
        Ok(())
    }
}

/// The right-hand side of a product, whose transpose is made when a backward pass needs it.
pub(crate) struct Factor {
    pub forward: Matrix,
    backward: OnceLock<Matrix>,
}

impl Factor {
    /// `matrix: [inputs, outputs]`
    pub fn new(matrix: &Tensor, dtype: DType) -> Result<Self> {
        Ok(Self { forward: Matrix::new(matrix, dtype)?, backward: OnceLock::new() })
    }

    /// The transpose, which is kept from now on.
    pub fn backward(&self) -> Result<&Matrix> {
        if let Some(transposed) = self.backward.get() {
            return Ok(transposed);
        }
        let transposed = self.forward.transposed()?;
        Ok(self.backward.get_or_init(|| transposed))
    }

    /// `grad` times the transpose, plus the product `also`.
    pub fn multiply_back(
        &self,
        grad: &Tensor,
        also: Option<(&Tensor, &Matrix)>,
        keeps_transpose: bool,
        dtype: DType,
    ) -> Result<Tensor> {
        let transposed = if keeps_transpose { self.backward()? } else { &self.forward.transposed()? };
        let terms: Vec<_> = [(grad, transposed)].into_iter().chain(also).collect();
        Ok(matmul(&terms, Epilogue::to(dtype))?)
    }
}

/// A matrix that is stored as `[outputs, inputs]`.
pub(crate) struct Weight {
    pub factor: Factor,
    pub slot: Slot,
    inputs: usize,
}

impl Weight {
    pub fn new(slot: Slot, values: &Tensor, inputs: usize) -> Result<Self> {
        Ok(Self { factor: Factor::new(&values.reshape(((), inputs))?.t()?, slot.dtype)?, slot, inputs })
    }

    /// `tensors` one below the other, each with `inputs` values for every output.
    pub fn load(weights: &Weights, tensors: Vec<(String, Vec<usize>)>, inputs: usize) -> Result<Self> {
        let slot = Slot::new(tensors, weights.dtype);
        let values = slot.read(weights, weights.dtype)?;
        Self::new(slot, &values, inputs)
    }
}

impl Parameter for Weight {
    fn slot(&mut self) -> &mut Slot {
        &mut self.slot
    }

    fn set(&mut self, flat: &Tensor) -> Result<()> {
        *self = Self::new(self.slot.clone(), flat, self.inputs)?;
        Ok(())
    }
}
