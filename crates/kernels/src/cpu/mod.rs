//! The tuned CPU paths.
//!
//! Row-wise ops are plain loops that the compiler vectorises for the CPU found at run time.
//! Products and attention in bf16 are built on one AVX-512 tile.

pub mod attention;
pub mod gelu;
pub mod gemm;
pub mod lanes;
pub mod memory;
pub mod parallel;
pub mod rows;
pub mod tile;

/// Calls a function that is generic over [`lanes::Float`] with the type that a dtype names.
macro_rules! by_dtype {
    ($dtype:expr, $($function:ident)::+($($argument:expr),*)) => {
        match $dtype {
            candle_core::DType::F32 => $($function)::+::<f32>($($argument),*),
            candle_core::DType::BF16 => $($function)::+::<half::bf16>($($argument),*),
            other => candle_core::bail!("operands are f32 or bf16, not {other:?}"),
        }
    };
}
pub(crate) use by_dtype;
