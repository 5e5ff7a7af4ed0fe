//! The choice between an op's tuned path and its portable definition.

use std::cell::Cell;

use candle_core::Device;

use crate::cpu;

thread_local! {
    static PORTABLE: Cell<bool> = Cell::new(std::env::var_os("SAMESIGHT_PORTABLE").is_some());
}

/// Runs `work` with the tuned paths off on this thread, as a device without any would.
pub fn portably<T>(work: impl FnOnce() -> T) -> T {
    let before = PORTABLE.replace(true);
    let result = work();
    PORTABLE.set(before);
    result
}

pub(crate) fn is_tuned(device: &Device) -> bool {
    device.is_cpu() && !PORTABLE.get()
}

#[cfg(feature = "cuda")]
pub(crate) fn is_fused(device: &Device) -> bool {
    device.is_cuda() && !PORTABLE.get()
}

/// Returns `$fused` from the calling op where `$tensor` is on a CUDA device.
macro_rules! on_cuda {
    ($tensor:expr, $fused:expr) => {
        #[cfg(feature = "cuda")]
        if crate::dispatch::is_fused($tensor.device()) {
            return $fused;
        }
    };
}
pub(crate) use on_cuda;

pub(crate) fn is_packed(device: &Device, dtype: candle_core::DType) -> bool {
    is_tuned(device) && dtype == candle_core::DType::BF16 && cpu::tile::is_supported()
}

/// Whether bf16 products are faster than f32 ones on `device`.
pub fn has_fast_bf16(device: &Device) -> bool {
    !device.is_cpu() || is_packed(device, candle_core::DType::BF16)
}
