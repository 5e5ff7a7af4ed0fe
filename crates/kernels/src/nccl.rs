//! Collectives between the GPUs of several processes.
//!
//! They are queued on the device's own stream, so they are ordered with the ops around them and
//! the host does not wait.

use std::ffi::c_char;

use candle_core::cuda::CudaDType;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{CudaSlice, CudaView, DeviceRepr, ValidAsZeroBits};
use candle_core::cuda::cudarc::nccl::result::{NcclError, NcclStatus};
use candle_core::cuda::cudarc::nccl::{Comm, Id, NcclType, ReduceOp};
use candle_core::{CudaDevice, CudaStorage, DType, Device, Error, Result, Storage, Tensor, bail};
use half::bf16;

pub struct Nccl {
    comm: Comm,
    device: CudaDevice,
}

impl Nccl {
    /// What one rank makes, and all pass to [`Self::connect`].
    pub fn new_id() -> Result<Vec<u8>> {
        Ok(Id::new().map_err(failure)?.internal().iter().map(|&byte| byte as u8).collect())
    }

    /// Returns once all `size` ranks have called it, each with a GPU of its own.
    pub fn connect(device: &Device, id: &[u8], rank: usize, size: usize) -> Result<Self> {
        let device = device.as_cuda_device()?.clone();
        let id = Id::uninit(<[u8; 128]>::try_from(id).map_err(Error::wrap)?.map(|byte| byte as c_char));
        let stream = device.cuda_stream();
        // NCCL takes the GPU that is current on this thread.
        stream.context().bind_to_thread().w()?;
        Ok(Self { comm: Comm::from_rank(stream, rank, size, id).map_err(failure)?, device })
    }

    /// The sum of every rank's f32 `[n]`.
    pub fn all_reduce(&self, flat: &Tensor) -> Result<Tensor> {
        self.run::<f32>(flat, flat.dims1()?, |sent, received| {
            self.comm.all_reduce(sent, received, &ReduceOp::Sum)
        })
    }

    /// This rank's part `[n]` of the sum of every rank's f32 `[size * n]`.
    pub fn reduce_scatter(&self, flat: &Tensor) -> Result<Tensor> {
        self.run::<f32>(flat, flat.dims1()? / self.comm.world_size(), |sent, received| {
            self.comm.reduce_scatter(sent, received, &ReduceOp::Sum)
        })
    }

    /// Every rank's `[n]`, one after another.
    pub fn all_gather(&self, part: &Tensor) -> Result<Tensor> {
        let length = part.dims1()? * self.comm.world_size();
        match part.dtype() {
            DType::BF16 => {
                self.run::<bf16>(part, length, |sent, received| self.comm.all_gather(sent, received))
            }
            _ => self.run::<f32>(part, length, |sent, received| self.comm.all_gather(sent, received)),
        }
    }

    /// Runs `collective` from `flat` into a new `[length]`.
    fn run<T: CudaDType + NcclType + DeviceRepr + ValidAsZeroBits>(
        &self,
        flat: &Tensor,
        length: usize,
        collective: impl FnOnce(&CudaView<T>, &mut CudaSlice<T>) -> std::result::Result<NcclStatus, NcclError>,
    ) -> Result<Tensor> {
        let flat = flat.contiguous()?;
        let (storage, layout) = flat.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { bail!("NCCL needs a tensor on a GPU") };
        let start = layout.start_offset();
        let sent = storage.as_cuda_slice::<T>()?.slice(start..start + flat.elem_count());
        let mut received = self.device.alloc_zeros::<T>(length)?;
        collective(&sent, &mut received).map_err(failure)?;
        Ok((Storage::Cuda(CudaStorage::wrap_cuda_slice(received, self.device.clone())), length).into())
    }
}

fn failure(error: NcclError) -> Error {
    Error::Msg(format!("NCCL failed with {:?}; NCCL_DEBUG=WARN shows why", error.0))
}
