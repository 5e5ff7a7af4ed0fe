//! Collectives on tensors that stay on their GPUs.

use std::cell::Cell;

use anyhow::Result;
use samesight_kernels::Nccl;
use samesight_model::{Device, Tensor};

use super::{Collective, LEADER};

thread_local! {
    /// Never dropped: at exit, CUDA may be gone before this thread's values are.
    static COMMUNICATOR: Cell<Option<&'static Nccl>> = const { Cell::new(None) };
}

pub fn exchange(collective: Collective, flat: &Tensor) -> Result<Tensor> {
    let nccl = COMMUNICATOR.get().map_or_else(|| connect(flat.device()), Ok)?;
    Ok(match collective {
        Collective::AllReduce => nccl.all_reduce(flat),
        Collective::ReduceScatter => nccl.reduce_scatter(flat),
        Collective::AllGather => nccl.all_gather(flat),
    }?)
}

/// MPI carries the leader's id to the others, and NCCL takes it from there.
fn connect(device: &Device) -> Result<&'static Nccl> {
    let own = if super::is_leader() { Nccl::new_id()? } else { Vec::new() };
    let id = super::all_gather(own)?.swap_remove(LEADER);
    let nccl = &*Box::leak(Box::new(Nccl::connect(device, &id, super::rank(), super::size())?));
    COMMUNICATOR.set(Some(nccl));
    Ok(nccl)
}
