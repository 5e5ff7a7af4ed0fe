//! A projection with an optional bias and low-rank update. Projections that share their input
//! (query, key and value; gate and up) are one matrix here, and keep an adapter each.

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{Epilogue, cast, matmul};

use super::lora::Update;
use super::{Gradients, Parameter, Slot, Table, Weight};
use crate::adapter::{Adapter, Parameters};
use crate::checkpoint::Weights;

/// What the backward pass needs of the forward one.
pub(crate) struct Saved {
    x: Tensor,
    low_rank: Option<Tensor>,
}

impl Saved {
    /// For a projection without an update, where only its backward pass is wanted.
    pub fn input(x: Tensor) -> Self {
        Self { x, low_rank: None }
    }
}

pub(crate) struct Linear {
    /// Each with its number of outputs.
    pub modules: Vec<(String, usize)>,
    pub inputs: usize,
    weight: Weight,
    bias: Option<Table>,
    update: Option<Update>,
    dtype: DType,
    device: Device,
}

impl Linear {
    /// `modules` side by side, each given with its number of outputs.
    pub fn load(weights: &Weights, modules: Vec<(String, usize)>, inputs: usize) -> Result<Self> {
        Self::load_shaped(weights, modules, &[inputs])
    }

    /// A convolution whose windows do not overlap, with a kernel of `dims: [outputs, ...]`.
    pub fn load_convolution(weights: &Weights, module: &str, dims: &[usize]) -> Result<Self> {
        Self::load_shaped(weights, vec![(module.to_owned(), dims[0])], &dims[1..])
    }

    fn load_shaped(weights: &Weights, modules: Vec<(String, usize)>, input_dims: &[usize]) -> Result<Self> {
        let tensors = |kind: &str, rest: &[usize]| {
            let tensor = |(module, outputs): &(String, usize)| {
                (format!("{module}.{kind}"), [&[*outputs], rest].concat())
            };
            modules.iter().map(tensor).collect()
        };
        let (inputs, bias) = (input_dims.iter().product(), Slot::new(tensors("bias", &[]), DType::F32));
        let outputs = bias.elements();
        Ok(Self {
            weight: Weight::load(weights, tensors("weight", input_dims), inputs)?,
            bias: weights.has(bias.name()).then(|| Table::read(weights, bias, &[outputs])).transpose()?,
            update: None,
            dtype: weights.dtype,
            device: weights.device.clone(),
            modules,
            inputs,
        })
    }

    pub fn parameters(&mut self) -> Vec<&mut dyn Parameter> {
        [&mut self.weight as &mut dyn Parameter]
            .into_iter()
            .chain(self.bias.iter_mut().map(|bias| bias as _))
            .collect()
    }

    pub fn set_adapter(&mut self, adapter: Option<&Adapter>) -> Result<()> {
        let update = |adapter| Update::new(adapter, (&self.modules, self.inputs), self.dtype, &self.device);
        self.update = adapter.map(update).transpose()?.flatten();
        Ok(())
    }

    /// `x: [rows, inputs]`, best in the operand dtype.
    pub fn forward(&self, x: Tensor, epilogue: Epilogue) -> Result<(Tensor, Saved)> {
        let project = |update: &Update| matmul(&[(&x, &update.down.forward)], Epilogue::to(self.dtype));
        let low_rank = self.update.as_ref().map(project).transpose()?;
        let mut terms = vec![(&x, &self.weight.factor.forward)];
        terms.extend(low_rank.as_ref().zip(self.update.as_ref().map(|update| &update.up.forward)));
        let y = matmul(&terms, Epilogue { bias: self.bias.as_ref().map(|bias| &bias.values), ..epilogue })?;
        Ok((y, Saved { x, low_rank }))
    }

    /// Adds to `gradients`, and returns that of `x` in `dtype`. `grad` is that of the product plus
    /// the bias, before any activation.
    pub fn backward(
        &self,
        saved: Saved,
        grad: &Tensor,
        gradients: &mut Gradients,
        dtype: DType,
    ) -> Result<Tensor> {
        let grad = self.backward_to_weights(&saved, grad, gradients)?;
        let mut through_update = None;
        if let Some((update, low_rank)) = self.update.as_ref().zip(saved.low_rank.as_ref()) {
            through_update =
                Some((update.backward((&saved.x, low_rank), &grad, gradients)?, update.down.backward()?));
        }
        let also = through_update.as_ref().map(|(grad, down)| (grad, *down));
        self.weight.factor.multiply_back(&grad, also, gradients.keeps_transposes, dtype)
    }

    /// Only adds to the weight's and the bias's `gradients`. Returns `grad` in the operand dtype.
    pub fn backward_to_weights(
        &self,
        saved: &Saved,
        grad: &Tensor,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        self.bias.iter().try_for_each(|bias| gradients.add_rows(bias, || Ok(grad.clone())))?;
        let grad = cast(grad, self.dtype)?;
        if self.weight.slot.is_trained {
            gradients.add_product(self.weight.slot.name(), &grad, &saved.x, self.dtype)?;
        }
        Ok(grad)
    }

    /// Moves the update's part of `sums` into `named`, under the adapter's names.
    pub fn name_gradients(&self, sums: &BTreeMap<String, Tensor>, named: &mut Parameters) -> Result<()> {
        self.update.iter().try_for_each(|update| update.name_gradients(sums, named))
    }
}
