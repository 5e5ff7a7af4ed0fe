//! The tuned CUDA paths: cuBLAS for products, and a fused kernel for each other op.

pub mod adam;
pub mod attention;
pub mod gemm;
mod launch;
pub mod rows;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{CudaContext, DriverError, result, sys};
use candle_core::{Device, Result};

/// The GPUs that this process may use.
pub fn count() -> Result<usize> {
    match CudaContext::device_count() {
        Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => Ok(0),
        count => Ok(count.w()? as usize),
    }
}

pub fn open(ordinal: usize) -> Result<Device> {
    // candle's default is a stream per thread, on which one thread could read what another has not
    // yet written.
    let device = Device::new_cuda_with_stream(ordinal)?;
    let cuda = device.as_cuda_device()?;
    // SAFETY: the device has no tensor yet, and all of its work runs in order on that one stream.
    unsafe { cuda.disable_event_tracking() };
    // The pool otherwise hands its free memory back to the driver whenever the host waits.
    let mut keep_all = u64::MAX;
    // SAFETY: the pool is the open device's, and this attribute is a u64.
    unsafe {
        let pool = result::device::get_default_mem_pool(cuda.cuda_stream().context().cu_device()).w()?;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, attribute, (&raw mut keep_all).cast()).w()?;
    }
    Ok(device)
}

/// The GPU's name and its memory in bytes.
pub fn describe(device: &Device) -> Result<(String, usize)> {
    let stream = device.as_cuda_device()?.cuda_stream();
    Ok((stream.context().name().w()?, stream.context().total_mem().w()?))
}
