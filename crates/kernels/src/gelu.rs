//! GELU apart from a product, for a backward pass and for its exact form.

use candle_core::{DType, Result, Tensor};

use crate::cpu::{self, by_dtype};
use crate::dispatch::is_tuned;

/// The tanh form is `x · sigmoid(x · (LINEAR + CUBIC · x²))`.
pub(crate) const LINEAR: f32 = 1.595_769_2;
pub(crate) const CUBIC: f32 = LINEAR * 0.044_715;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gelu {
    /// The approximation that an [`Epilogue`](crate::Epilogue) applies.
    Tanh,
    Exact,
}

impl Gelu {
    /// `x: [rows, width]`, f32.
    pub fn forward(self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        match self {
            Self::Tanh if is_tuned(x.device()) => by_dtype!(dtype, cpu::gelu::forward(x)),
            Self::Tanh => x.gelu()?.to_dtype(dtype),
            Self::Exact => x.gelu_erf()?.to_dtype(dtype),
        }
    }

    /// The gradient of `x`, given that of the result. All three are f32.
    pub fn backward(self, x: &Tensor, grad: &Tensor) -> Result<Tensor> {
        // Both forms are `x · gate(x)`.
        let (gate, slope) = match self {
            Self::Tanh if is_tuned(x.device()) => return cpu::gelu::backward(x, grad),
            Self::Tanh => {
                let (square, linear, cubic) = (x.sqr()?, f64::from(LINEAR), f64::from(CUBIC));
                let gate = ((square.affine(-cubic, -linear)? * x)?.exp()? + 1.0)?.recip()?;
                let slope = ((1.0 - &gate)? * &gate)?.mul(&square.affine(3.0 * cubic, linear)?)?;
                (gate, slope)
            }
            Self::Exact => {
                let gate = (x * std::f64::consts::FRAC_1_SQRT_2)?.erf()?.affine(0.5, 0.5)?;
                (gate, ((x.sqr()? * -0.5)?.exp()? / std::f64::consts::TAU.sqrt())?)
            }
        };
        (gate + (slope * x)?)? * grad
    }
}
