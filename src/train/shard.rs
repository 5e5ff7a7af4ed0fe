//! One rank's part of a slot: its master weights, its moments and its gradient, all f32.

use anyhow::Result;
use samesight_kernels::cast;
use samesight_model::{DType, Device, Slot, Tensor};

use crate::ranks;

/// The rows of a shard's state, in the order that the update expects.
#[derive(Clone, Copy)]
pub enum Row {
    Weights,
    Mean,
    Square,
}

impl Row {
    pub const ALL: [Self; 3] = [Self::Weights, Self::Mean, Self::Square];

    pub fn name(self) -> &'static str {
        match self {
            Self::Weights => "weights",
            Self::Mean => "mean",
            Self::Square => "square",
        }
    }
}

pub struct Shard {
    pub slot: Slot,
    /// `[3, length]`. The last ranks' shards end in padding, which stays 0.
    pub state: Tensor,
    /// `[length]`, summed over all ranks.
    pub gradient: Option<Tensor>,
}

impl Shard {
    /// `weights` are those of the whole slot.
    pub fn new(slot: &Slot, weights: &Tensor, device: &Device) -> Result<Self> {
        let state =
            Tensor::zeros((Row::ALL.len(), slot.elements().div_ceil(ranks::size())), DType::F32, device)?;
        let shard = Self { slot: slot.clone(), state, gradient: None };
        shard.set(Row::Weights, weights).map(|()| shard)
    }

    fn padded(&self, whole: &Tensor) -> Result<Tensor> {
        Ok(whole.pad_with_zeros(0, 0, self.state.dim(1)? * ranks::size() - self.slot.elements())?)
    }

    /// Takes this rank's part of `whole`, which may be on any device.
    pub fn set(&self, row: Row, whole: &Tensor) -> Result<()> {
        let length = self.state.dim(1)?;
        // A view would take all of `whole` along to another device.
        let own = self.padded(whole)?.narrow(0, ranks::rank() * length, length)?.force_contiguous()?;
        Ok(self.state.slice_set(&own.to_device(self.state.device())?.unsqueeze(0)?, 0, row as usize)?)
    }

    /// The whole slot's values in `dtype`, on every rank. They may share the state's memory.
    pub fn gather(&self, row: Row, dtype: DType) -> Result<Tensor> {
        let own = cast(&self.state.narrow(0, row as usize, 1)?, dtype)?.flatten_all()?;
        Ok(ranks::all_gather_tensor(&own)?.narrow(0, 0, self.slot.elements())?)
    }

    /// Gathers the slot's tensors by name. Only the leader keeps them, on the host.
    pub fn gather_on_leader(&self, row: Row) -> Result<Vec<(String, Tensor)>> {
        let mut whole = self.gather(row, DType::F32)?;
        if !ranks::is_leader() {
            return Ok(Vec::new());
        }
        if !whole.device().is_cpu() {
            whole = whole.force_contiguous()?.to_device(&Device::Cpu)?;
        }
        self.slot.split(&whole)
    }

    /// Adds this rank's part of the sum of every rank's `whole`.
    pub fn add_gradient(&mut self, whole: &Tensor) -> Result<()> {
        let term = ranks::reduce_scatter(&self.padded(whole)?)?;
        self.gradient = Some(match self.gradient.take() {
            Some(sum) => (sum + term)?,
            None => term,
        });
        Ok(())
    }
}
