//! Products through cuBLAS, which unlike candle's can give f32 from bf16 and add into its result.

use std::ffi::c_void;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::cublas::result::gemm_ex;
use candle_core::cuda::cudarc::cublas::sys::{
    cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t as Operation, cudaDataType,
};
use candle_core::{DType, Result, Tensor, bail};

use super::launch::address;
use super::rows;
use crate::cast;
use crate::matmul::Epilogue;

/// A matrix as cuBLAS, which reads columns first, has to be told to read it.
struct Operand {
    tensor: Tensor,
    operation: Operation,
    stride: i32,
}

impl Operand {
    fn new(matrix: &Tensor) -> Result<Self> {
        let ((rows, columns), transposed) = (matrix.dims2()?, matrix.t()?);
        Ok(if !matrix.is_contiguous() && transposed.is_contiguous() {
            Self { tensor: transposed, operation: Operation::CUBLAS_OP_T, stride: rows.try_into()? }
        } else {
            Self {
                tensor: matrix.contiguous()?,
                operation: Operation::CUBLAS_OP_N,
                stride: columns.try_into()?,
            }
        })
    }
}

fn data_type(tensor: &Tensor) -> Result<cudaDataType> {
    match tensor.dtype() {
        DType::F32 => Ok(cudaDataType::CUDA_R_32F),
        DType::BF16 => Ok(cudaDataType::CUDA_R_16BF),
        other => bail!("operands are f32 or bf16, not {other:?}"),
    }
}

/// The sum of `x · matrix` over `terms`, of which there is at least one.
pub fn multiply(terms: &[(&Tensor, &Tensor)], epilogue: Epilogue) -> Result<Tensor> {
    let (x, matrix) = terms[0];
    let dtype = if matrix.dtype() == DType::BF16 { epilogue.dtype } else { DType::F32 };
    // SAFETY: the first product overwrites it without reading it.
    let sum = unsafe { Tensor::empty((x.dim(0)?, matrix.dim(1)?), dtype, x.device())? };
    for (index, (x, matrix)) in terms.iter().enumerate() {
        add_product(&sum, f32::from(index > 0), &cast(x, matrix.dtype())?, matrix)?;
    }
    if epilogue.is_idle() && dtype == epilogue.dtype { Ok(sum) } else { rows::finish(&sum, epilogue) }
}

/// `sum = kept · sum + x · matrix`, in place.
fn add_product(sum: &Tensor, kept: f32, x: &Tensor, matrix: &Tensor) -> Result<()> {
    let ((rows, outputs), inputs) = (sum.dims2()?, matrix.dim(0)?);
    if x.dims() != [rows, inputs] || matrix.dim(1)? != outputs {
        bail!("cannot multiply {x:?} by {matrix:?} into {sum:?}");
    }
    let device = sum.device().as_cuda_device()?;
    device.cuda_stream().context().bind_to_thread().w()?;
    // Read columns first, each matrix is its transpose: sumᵀ = matrixᵀ · xᵀ.
    let (left, right, one) = (Operand::new(matrix)?, Operand::new(x)?, 1.0f32);
    // SAFETY: the sizes were checked above, and nothing else holds `sum` yet.
    unsafe {
        gemm_ex(
            *device.cublas_handle().handle(),
            left.operation,
            right.operation,
            outputs.try_into()?,
            rows.try_into()?,
            inputs.try_into()?,
            (&raw const one).cast(),
            address(&left.tensor)? as *const c_void,
            data_type(matrix)?,
            left.stride,
            address(&right.tensor)? as *const c_void,
            data_type(x)?,
            right.stride,
            (&raw const kept).cast(),
            address(sum)? as *mut c_void,
            data_type(sum)?,
            outputs.try_into()?,
            cublasComputeType_t::CUBLAS_COMPUTE_32F,
            cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        )
    }
    .w()
}
