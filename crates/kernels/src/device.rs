//! The accelerators that this build can use.

use candle_core::{Device, Result};

/// A machine's GPUs are dealt out in turn to its processes, of which this is number `turn`.
/// `None` where there is no GPU, or the build has no support for one.
pub fn accelerator(turn: usize) -> Result<Option<Device>> {
    #[cfg(feature = "cuda")]
    if let Some(ordinal) = turn.checked_rem(crate::cuda::count()?) {
        return crate::cuda::open(ordinal).map(Some);
    }
    let _ = turn;
    cfg!(feature = "metal").then(|| Device::new_metal(0)).transpose()
}

/// Its name, and an accelerator's memory in bytes.
fn describe(device: &Device) -> Result<(String, Option<usize>)> {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => crate::cuda::describe(device).map(|(name, bytes)| (name, Some(bytes))),
        #[cfg(feature = "metal")]
        Device::Metal(metal) => {
            Ok(("GPU (Metal)".into(), Some(metal.device().recommended_max_working_set_size())))
        }
        _ => Ok(("CPU".into(), None)),
    }
}

pub fn device_name(device: &Device) -> Result<String> {
    Ok(describe(device)?.0)
}

/// All of an accelerator's memory, in bytes; `None` for the CPU.
pub fn device_memory(device: &Device) -> Result<Option<usize>> {
    Ok(describe(device)?.1)
}
