//! Matrix products against a right-hand side that is prepared once.

use candle_core::{DType, Result, Tensor};

use crate::cast;
use crate::cpu::by_dtype;
use crate::cpu::gemm::{self, Packed};
use crate::dispatch::{is_packed, is_tuned, on_cuda};

/// The `[inputs, outputs]` side of a product, in the layout that is fastest on its device.
pub struct Matrix(Layout);

enum Layout {
    Plain(Tensor),
    Packed(Packed),
}

impl Matrix {
    /// `matrix: [inputs, outputs]`, which may be the `.t()` of a checkpoint's weight.
    pub fn new(matrix: &Tensor, dtype: DType) -> Result<Self> {
        let is_transposed = !matrix.is_contiguous() && matrix.t()?.is_contiguous();
        let stored = cast(&if is_transposed { matrix.t()? } else { matrix.contiguous()? }, dtype)?;
        Ok(Self(match (is_packed(matrix.device(), dtype), is_transposed) {
            (true, true) => Layout::Packed(Packed::from_columns(&stored)?),
            (true, false) => Layout::Packed(Packed::from_rows(&stored)?),
            (false, true) => Layout::Plain(stored.t()?),
            (false, false) => Layout::Plain(stored),
        }))
    }

    /// The matrix that a backward pass multiplies by. A packed one is copied.
    pub fn transposed(&self) -> Result<Self> {
        Ok(Self(match &self.0 {
            Layout::Plain(matrix) => Layout::Plain(matrix.t()?),
            Layout::Packed(matrix) => Layout::Packed(matrix.transposed()),
        }))
    }
}

/// What happens to a product before it is stored: `gelu(product + bias) + residual`, in `dtype`.
#[derive(Clone, Copy)]
pub struct Epilogue<'a> {
    /// `[outputs]`, f32.
    pub bias: Option<&'a Tensor>,
    /// Whether to apply GELU, in its tanh form.
    pub gelu: bool,
    /// `[rows, outputs]`, f32.
    pub residual: Option<&'a Tensor>,
    pub dtype: DType,
}

impl<'a> Epilogue<'a> {
    pub const F32: Self = Self::to(DType::F32);

    pub const fn to(dtype: DType) -> Self {
        Self { bias: None, gelu: false, residual: None, dtype }
    }

    pub const fn added_to(residual: &'a Tensor) -> Self {
        Self { residual: Some(residual), ..Self::F32 }
    }

    /// Whether it only rounds.
    pub(crate) fn is_idle(self) -> bool {
        self.bias.is_none() && !self.gelu && self.residual.is_none()
    }
}

/// The sum of `x · matrix` over `terms`, each `x: [rows, inputs]`. Several terms let a low-rank
/// update join its base product before anything is rounded.
pub fn matmul(terms: &[(&Tensor, &Matrix)], epilogue: Epilogue) -> Result<Tensor> {
    let (mut packed, mut plain) = (Vec::new(), Vec::new());
    for &(x, Matrix(layout)) in terms {
        match layout {
            Layout::Packed(matrix) => packed.push((cast(x, DType::BF16)?.contiguous()?, matrix)),
            Layout::Plain(matrix) => plain.push((x, matrix)),
        }
    }
    match (packed.is_empty(), plain.is_empty()) {
        (false, true) => by_dtype!(epilogue.dtype, gemm::multiply(&packed, epilogue)),
        (true, false) => multiply_plain(&plain, epilogue),
        _ => candle_core::bail!("a product needs matrices of one dtype, and at least one"),
    }
}

fn multiply_plain(terms: &[(&Tensor, &Tensor)], epilogue: Epilogue) -> Result<Tensor> {
    on_cuda!(terms[0].0, crate::cuda::gemm::multiply(terms, epilogue));
    let product = |(x, matrix): &(&Tensor, &Tensor)| {
        cast(x, matrix.dtype())?.contiguous()?.matmul(matrix)?.to_dtype(DType::F32)
    };
    let mut y = terms[1..].iter().try_fold(product(&terms[0])?, |sum, term| sum + product(term)?)?;
    if is_tuned(y.device()) && !epilogue.is_idle() {
        return by_dtype!(epilogue.dtype, gemm::finish(&y, epilogue));
    }
    if let Some(bias) = epilogue.bias {
        y = y.broadcast_add(bias)?;
    }
    if epilogue.gelu {
        y = y.gelu()?;
    }
    if let Some(residual) = epilogue.residual {
        y = (y + residual)?;
    }
    cast(&y, epilogue.dtype)
}
