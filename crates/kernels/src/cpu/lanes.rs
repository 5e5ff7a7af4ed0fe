//! Scalar maths written so that loops over it vectorise: no branches, no library calls.
//!
//! Everything is `inline(always)`, since only inlined code gets the caller's instruction set.

use candle_core::WithDType;
use half::bf16;

use crate::gelu::{CUBIC, LINEAR};

const LANES: usize = 32;

pub trait Float: WithDType {
    fn narrow(value: f32) -> Self;
    fn widen(self) -> f32;
}

impl Float for f32 {
    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }
}

impl Float for bf16 {
    /// Rounds to nearest, ties to even.
    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        Self::from_bits((bits.wrapping_add(0x7fff + ((bits >> 16) & 1)) >> 16) as u16)
    }

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

/// `e^x` within 3e-7 (relative): exactly 0 below -87, and capped at `e^88`.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer, plus the exponent bias, in the low mantissa bits.
    const SHIFTER: f32 = 12_582_912.0 + 127.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let capped = if x > 88.0 { 88.0 } else { x };
    let shifted = capped.mul_add(std::f32::consts::LOG2_E, SHIFTER);
    let n = shifted - SHIFTER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, capped));
    let mut series = 1.0f32 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    if x < -87.0 { 0.0 } else { series * f32::from_bits(shifted.to_bits() << 23) }
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// The tanh form, as `(1 + tanh z) / 2 = sigmoid(2z)`.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    x * sigmoid(x * (x * x).mul_add(CUBIC, LINEAR))
}

/// Reduces in many lanes at once; the compiler may not reorder a float sum by itself.
#[inline(always)]
fn reduce(
    a: &[f32],
    b: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Hidden from the optimiser, which would otherwise shape the loop above to suit this fold.
    let mut lanes = std::hint::black_box(lanes);
    for half in [16, 8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    let mut total = lanes[0];
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total = join(total, term(a, b));
    }
    total
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, values, 0.0, |value, _| value, |a, b| a + b)
}

/// `Σ (value - centre)²`
#[inline(always)]
pub fn squared_distance(values: &[f32], centre: f32) -> f32 {
    reduce(values, values, 0.0, |value, _| (value - centre) * (value - centre), |a, b| a + b)
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    reduce(values, values, f32::MIN, |value, _| value, |a, b| if a > b { a } else { b })
}

#[inline(always)]
pub fn convert<A: Float, B: Float>(from: &[A], to: &mut [B]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = B::narrow(from.widen());
    }
}

/// Replaces `scores` by `exp(scale · (score - max))`, and returns their sum and that `max`.
#[inline(always)]
pub fn exponentiate(scores: &mut [f32], scale: f32) -> (f32, f32) {
    let top = max(scores);
    for score in scores.iter_mut() {
        *score = exp((*score - top) * scale);
    }
    (sum(scores), top)
}

#[inline(always)]
pub fn scale(values: &mut [f32], factor: f32) {
    for value in values {
        *value *= factor;
    }
}

#[inline(always)]
pub fn add(sums: &mut [f32], terms: &[f32]) {
    let terms = &terms[..sums.len()];
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}
