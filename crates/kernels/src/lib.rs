//! Tensor ops with explicit backward passes.
//!
//! Each op has one portable definition in candle ops, which runs on every device and is the
//! reference, and where it pays a tuned path in `cpu` or `cuda`, chosen at run time.
//!
//! Sums (the residual stream, scores, gradients) are f32. What only feeds a matrix product is
//! rounded to the *operand* dtype, f32 or bf16, which the ops that make it take as an argument.

mod activation;
mod adam;
mod attention;
pub mod conformance;
mod cores;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod dispatch;
mod draw;
mod gelu;
mod matmul;
#[cfg(feature = "nccl")]
mod nccl;
mod norm;
mod rope;
mod softmax;

use candle_core::safetensors::MmapedSafetensors;

pub use activation::{cast, swiglu, swiglu_backward};
pub use adam::{AdamStep, adam, squared_norm};
pub use attention::{Heads, KeyValues, PAGE, Visibility, attention_backward};
pub use cores::share_cores;
pub use device::{accelerator, device_memory, device_name};
pub use dispatch::{has_fast_bf16, portably};
pub use draw::{Cutoff, Picked, draw, keep_likeliest};
pub use gelu::Gelu;
pub use matmul::{Epilogue, Matrix, matmul};
#[cfg(feature = "nccl")]
pub use nccl::Nccl;
pub use norm::{layer_norm, rms_norm, rms_norm_backward};
pub use rope::Rotation;
pub use softmax::{argmax, log_sum_exp, softmax};

/// Added to a score to rule it out. Finite, so that no `inf - inf` can arise.
pub const MASKED: f32 = -1e30;

/// Maps weight files into memory. It is here because this crate holds all of the `unsafe`.
pub fn map_safetensors(files: &[std::path::PathBuf]) -> candle_core::Result<MmapedSafetensors> {
    // SAFETY: the files must not be changed in place while they are mapped. Weights are read once,
    // at load time, and this project and the Hub's clients only ever replace whole files.
    unsafe { MmapedSafetensors::multi(files) }
}
