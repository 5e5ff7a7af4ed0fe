//! The one AVX-512 BF16 kernel: up to 6 rows times a panel of 64 columns, summed in f32.

use half::bf16;

/// Columns in a panel: four registers.
pub const PANEL: usize = 64;
/// With four registers each, six rows take 24 of the 32 and leave room for the operands.
pub const TILE_ROWS: usize = 6;

/// Two consecutive rows of a panel, interleaved as the dot-product instruction reads them.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct RowPair(pub [[bf16; 2]; PANEL]);

impl RowPair {
    pub const ZERO: Self = Self([[bf16::ZERO; 2]; PANEL]);

    /// Takes up to a panel's width of each row; `second` is empty after an odd last row.
    #[inline(always)]
    pub fn interleave(first: &[bf16], second: &[bf16]) -> Self {
        let mut pair = Self::ZERO;
        if let (Some(first), Some(second)) = (first.first_chunk::<PANEL>(), second.first_chunk::<PANEL>()) {
            for column in 0..PANEL {
                pair.0[column] = [first[column], second[column]];
            }
        } else {
            for (column, (pair, &first)) in pair.0.iter_mut().zip(first).enumerate() {
                *pair = [first, second.get(column).copied().unwrap_or(bf16::ZERO)];
            }
        }
        pair
    }
}

/// Rows that start `stride` elements apart.
pub struct Strided<S> {
    pub elements: S,
    pub stride: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Set,
    Add,
}

impl Mode {
    pub fn set_if(is_first: bool) -> Self {
        if is_first { Self::Set } else { Self::Add }
    }
}

pub fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Sets, or adds to, the first 64 columns of `rows` rows of `out` the product `left · panel`.
pub fn multiply(
    rows: usize,
    left: Strided<&[bf16]>,
    panel: &[RowPair],
    out: Strided<&mut [f32]>,
    mode: Mode,
) {
    assert!(is_supported() && rows > 0);
    assert!((rows - 1) * left.stride + 2 * panel.len() <= left.elements.len());
    assert!((rows - 1) * out.stride + PANEL <= out.elements.len());
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instructions exist and every row is in bounds, as just asserted.
    unsafe {
        avx512::multiply(rows, left, panel, out, mode);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = mode;
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Mode, RowPair, Strided, TILE_ROWS, bf16};

    const REGISTERS: usize = 4;

    /// # Safety
    /// `left` must hold `rows` rows of the panel's depth, and `out` as many of its width.
    #[target_feature(enable = "avx512f,avx512bf16")]
    pub unsafe fn multiply(
        rows: usize,
        left: Strided<&[bf16]>,
        panel: &[RowPair],
        out: Strided<&mut [f32]>,
        mode: Mode,
    ) {
        for (index, start) in (0..rows).step_by(TILE_ROWS).enumerate() {
            let tile = match rows - start {
                1 => tile::<1>,
                2 => tile::<2>,
                3 => tile::<3>,
                4 => tile::<4>,
                5 => tile::<5>,
                _ => tile::<TILE_ROWS>,
            };
            // The next panel follows this one in memory. Each of the first four tiles fetches a
            // quarter of it, so that weights arrive from DRAM while the arithmetic goes on.
            let ahead =
                panel.as_ptr_range().end.cast::<__m512i>().wrapping_add(index % REGISTERS * panel.len());
            let left =
                Strided { elements: left.elements[start * left.stride..].as_ptr(), stride: left.stride };
            let out =
                Strided { elements: out.elements[start * out.stride..].as_mut_ptr(), stride: out.stride };
            // SAFETY: the tile's rows are among the caller's.
            unsafe { tile(left, panel, out, mode, ahead) };
        }
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    unsafe fn tile<const ROWS: usize>(
        left: Strided<*const bf16>,
        panel: &[RowPair],
        out: Strided<*mut f32>,
        mode: Mode,
        ahead: *const __m512i,
    ) {
        // SAFETY: `left` and `out` hold `ROWS` rows; a `RowPair` is four aligned registers; a
        // prefetch may name any address.
        unsafe {
            let mut sums = [[_mm512_setzero_ps(); REGISTERS]; ROWS];
            for (depth, pair) in panel.iter().enumerate() {
                _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(depth).cast());
                let columns = transmute::<RowPair, [__m512bh; REGISTERS]>(*pair);
                for (row, sums) in sums.iter_mut().enumerate() {
                    let two = left.elements.add(row * left.stride + 2 * depth).cast::<i32>().read_unaligned();
                    let two = transmute::<__m512i, __m512bh>(_mm512_set1_epi32(two));
                    for (sum, columns) in sums.iter_mut().zip(columns) {
                        *sum = _mm512_dpbf16_ps(*sum, two, columns);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (register, sum) in sums.into_iter().enumerate() {
                    let at = out.elements.add(row * out.stride + 16 * register);
                    _mm512_storeu_ps(
                        at,
                        if mode == Mode::Add { _mm512_add_ps(sum, _mm512_loadu_ps(at)) } else { sum },
                    );
                }
            }
        }
    }
}
