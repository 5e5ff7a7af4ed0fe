//! Passing tensors to kernels.

use candle_core::cuda::cudarc::driver::{DevicePtr, LaunchConfig, PushKernelArg};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Result, Storage, Tensor, bail};

/// A compiled `.cu` file: its name and its PTX.
pub struct Module(pub &'static str, pub &'static str);

macro_rules! module {
    ($name:literal) => {
        crate::cuda::launch::Module($name, include_str!(concat!(env!("OUT_DIR"), "/", $name, ".ptx")))
    };
}
pub(super) use module;

/// A kernel reads as many of a word's low bytes as its parameter has.
pub trait Argument {
    fn word(&self) -> Result<u64>;
}

impl Argument for usize {
    fn word(&self) -> Result<u64> {
        Ok(u32::try_from(*self)?.into())
    }
}

impl Argument for f32 {
    fn word(&self) -> Result<u64> {
        Ok(self.to_bits().into())
    }
}

/// An `Array`, or for any dtype but bf16 a plain pointer.
impl Argument for Tensor {
    fn word(&self) -> Result<u64> {
        if !self.is_contiguous() {
            bail!("a fused op needs a contiguous tensor, not {:?}", self.layout());
        }
        Ok(address(self)? | u64::from(self.dtype() == DType::BF16))
    }
}

impl Argument for Option<&Tensor> {
    fn word(&self) -> Result<u64> {
        self.map_or(Ok(0), Tensor::word)
    }
}

/// Of the first element. Memory is freed in stream order, so a kernel may outlive the tensor.
pub fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("a fused op got a tensor that is not on the GPU") };
    let stream = storage.device.cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::BF16(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::F32(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::F64(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(&stream).0,
        _ => bail!("no fused op takes {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// Fails unless a kernel may read `tensor` as an `Array` of `count` elements.
pub fn check_array(tensor: &Tensor, count: usize) -> Result<()> {
    if !matches!(tensor.dtype(), DType::F32 | DType::BF16) || tensor.elem_count() != count {
        bail!("a fused op needs {count} values in f32 or bf16, not {tensor:?}");
    }
    Ok(())
}

impl Module {
    /// # Safety
    /// The arguments must be the kernel's parameters, and each tensor as large as the kernel assumes.
    pub unsafe fn launch(
        &self,
        device: &Device,
        kernel: &str,
        (blocks, threads): ([usize; 3], u32),
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if blocks.contains(&0) {
            return Ok(());
        }
        let words = arguments.iter().map(|argument| argument.word()).collect::<Result<Vec<_>>>()?;
        let function = device.as_cuda_device()?.get_or_load_custom_func(kernel, self.0, self.1)?;
        let mut builder = function.builder();
        for word in &words {
            builder.arg(word);
        }
        let grid_dim = blocks.map(|count| count as u32).into();
        let config = LaunchConfig { grid_dim, block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: by the caller's promise.
        unsafe { builder.launch(config) }.w().map(drop)
    }
}
