//! bf16 matrix products on all cores, with the epilogue applied while a block is still in cache.

use candle_core::{Result, Tensor};
use half::bf16;

use super::lanes::{self, Float};
use super::memory::{Host, Output};
use super::parallel::{for_each, for_runs};
use super::tile::{self, Mode, PANEL, RowPair, Strided, TILE_ROWS};
use crate::Epilogue;

/// Rows that meet one panel before the next is loaded.
const BLOCK_ROWS: usize = 32 * TILE_ROWS;
/// Row pairs of a panel that are used at a time: 96 KB, well inside a core's L2 cache.
const BLOCK_DEPTH: usize = 384;

/// An `[inputs, outputs]` matrix as panels of 64 columns, padded with zeros.
pub struct Packed {
    pairs: Vec<RowPair>,
    inputs: usize,
    outputs: usize,
}

impl Packed {
    /// `pair(panel, depth)` gives that panel's rows `2 · depth` and `2 · depth + 1`.
    fn build(inputs: usize, outputs: usize, pair: impl Fn(usize, usize) -> RowPair + Sync) -> Self {
        let depth = inputs.div_ceil(2);
        let length = outputs.div_ceil(PANEL) * depth;
        let mut pairs = Vec::with_capacity(length);
        for_each(
            pairs.spare_capacity_mut()[..length].chunks_mut(depth),
            #[inline(always)]
            |panel, pairs| {
                for (depth, slot) in pairs.iter_mut().enumerate() {
                    slot.write(pair(panel, depth));
                }
            },
        );
        // SAFETY: all `length` pairs were just written.
        unsafe { pairs.set_len(length) };
        Self { pairs, inputs, outputs }
    }

    /// From `[inputs, outputs]`.
    pub fn from_rows(matrix: &Tensor) -> Result<Self> {
        let (inputs, outputs) = matrix.dims2()?;
        let matrix = Host::<bf16>::of(matrix)?;
        Ok(Self::build(
            inputs,
            outputs,
            #[inline(always)]
            |panel, depth| {
                let row = |row: usize| {
                    matrix.get(row * outputs + panel * PANEL..(row + 1) * outputs).unwrap_or(&[])
                };
                RowPair::interleave(row(2 * depth), row(2 * depth + 1))
            },
        ))
    }

    /// From `[outputs, inputs]`.
    pub fn from_columns(matrix: &Tensor) -> Result<Self> {
        let (outputs, inputs) = matrix.dims2()?;
        let matrix = with_even_width(matrix)?;
        let (matrix, stride) = (Host::<bf16>::of(&matrix)?, inputs.div_ceil(2));
        let (twos, _) = matrix.as_chunks::<2>();
        Ok(Self::build(
            inputs,
            outputs,
            #[inline(always)]
            |panel, depth| {
                let mut pair = RowPair::ZERO;
                for (slot, column) in
                    pair.0.iter_mut().zip(twos[panel * PANEL * stride..].chunks_exact(stride))
                {
                    *slot = column[depth];
                }
                pair
            },
        ))
    }

    pub fn transposed(&self) -> Self {
        Self::build(
            self.outputs,
            self.inputs,
            #[inline(always)]
            |panel, depth| {
                let (rows, column) = (&self.panel(2 * depth / PANEL)[panel * PANEL / 2..], 2 * depth % PANEL);
                let mut pair = RowPair::ZERO;
                // Two rows by two columns at a time.
                for (out, rows) in pair.0.as_chunks_mut::<2>().0.iter_mut().zip(rows) {
                    let (left, right) = (rows.0[column], rows.0[column + 1]);
                    *out = [[left[0], right[0]], [left[1], right[1]]];
                }
                pair
            },
        )
    }

    #[inline(always)]
    fn panel(&self, index: usize) -> &[RowPair] {
        let depth = self.inputs.div_ceil(2);
        &self.pairs[index * depth..][..depth]
    }
}

/// The kernel reads elements two at a time.
fn with_even_width(x: &Tensor) -> Result<Tensor> {
    x.pad_with_zeros(1, 0, x.dim(1)? % 2)?.contiguous()
}

/// An [`Epilogue`] with its tensors at hand.
struct Finisher<'a> {
    bias: Option<Host<'a, f32>>,
    gelu: bool,
    residual: Option<Host<'a, f32>>,
    outputs: usize,
}

impl<'a> Finisher<'a> {
    fn new(epilogue: Epilogue<'a>, rows: usize, outputs: usize) -> Result<Self> {
        let Epilogue { bias, gelu, residual, .. } = epilogue;
        if bias.is_some_and(|bias| bias.dims() != [outputs])
            || residual.is_some_and(|x| x.dims() != [rows, outputs])
        {
            candle_core::bail!("a bias or residual does not fit a product of {rows} by {outputs}");
        }
        Ok(Self {
            bias: bias.map(Host::of).transpose()?,
            gelu,
            residual: residual.map(Host::of).transpose()?,
            outputs,
        })
    }

    /// Finishes `sums`, which start at `column` of `row`, into `out`.
    #[inline(always)]
    fn apply<T: Float>(&self, row: usize, column: usize, sums: &mut [f32], out: &mut [T]) {
        if let Some(bias) = &self.bias {
            lanes::add(sums, &bias[column..]);
        }
        if self.gelu {
            for sum in sums.iter_mut() {
                *sum = lanes::gelu(*sum);
            }
        }
        if let Some(residual) = &self.residual {
            lanes::add(sums, &residual[row * self.outputs + column..]);
        }
        lanes::convert(sums, out);
    }
}

/// Applies an epilogue to a product that was computed elsewhere.
pub fn finish<T: Float>(product: &Tensor, epilogue: Epilogue) -> Result<Tensor> {
    let (rows, outputs) = product.dims2()?;
    let finisher = Finisher::new(epilogue, rows, outputs)?;
    super::rows::map::<f32, T>(
        product,
        outputs,
        #[inline(always)]
        |row, sums, out| finisher.apply(row, 0, &mut sums.to_vec(), out),
    )
}

#[repr(align(64))]
struct Sums([[f32; PANEL]; BLOCK_ROWS]);

thread_local! {
    static SUMS: std::cell::Cell<Option<Box<Sums>>> = const { std::cell::Cell::new(None) };
}

pub fn multiply<T: Float>(terms: &[(Tensor, &Packed)], epilogue: Epilogue) -> Result<Tensor> {
    let (rows, outputs) = (terms[0].0.dim(0)?, terms[0].1.outputs);
    if let Some((x, matrix)) =
        terms.iter().find(|(x, m)| x.dims() != [rows, m.inputs] || m.outputs != outputs)
    {
        candle_core::bail!("cannot multiply {:?} by [{}, {}]", x.shape(), matrix.inputs, matrix.outputs);
    }
    let lefts = terms.iter().map(|(x, _)| with_even_width(x)).collect::<Result<Vec<_>>>()?;
    let lefts = lefts.iter().map(Host::<bf16>::of).collect::<Result<Vec<_>>>()?;
    let finisher = Finisher::new(epilogue, rows, outputs)?;
    let output = Output::<T>::new(rows, outputs);

    let panels = outputs.div_ceil(PANEL);
    // A narrow product has too few panels to keep the cores busy, so its rows are cut finer.
    let blocks = rows.div_ceil(BLOCK_ROWS).max((4 * super::parallel::threads()).div_ceil(panels));
    let block_rows = rows.div_ceil(blocks).next_multiple_of(TILE_ROWS).max(TILE_ROWS);
    for_runs(
        rows.div_ceil(block_rows) * panels,
        #[inline(always)]
        |run| {
            let mut sums = SUMS.take().unwrap_or_else(|| Box::new(Sums([[0.0; PANEL]; BLOCK_ROWS])));
            for task in run {
                let (first_row, panel) = (task / panels * block_rows, task % panels);
                let sums = &mut sums.0[..block_rows.min(rows - first_row)];
                let mut mode = Mode::Set;
                for (left, (_, matrix)) in lefts.iter().zip(terms) {
                    let stride = matrix.inputs.next_multiple_of(2);
                    for (index, pairs) in matrix.panel(panel).chunks(BLOCK_DEPTH).enumerate() {
                        let left = Strided {
                            elements: &left[first_row * stride + 2 * index * BLOCK_DEPTH..],
                            stride,
                        };
                        tile::multiply(
                            sums.len(),
                            left,
                            pairs,
                            Strided { elements: sums.as_flattened_mut(), stride: PANEL },
                            mode,
                        );
                        mode = Mode::Add;
                    }
                }
                let column = panel * PANEL;
                for (row, sums) in (first_row..).zip(sums) {
                    // SAFETY: no two tasks have the same rows and panel. The usual width is spelled
                    // out so that its loops have a known length.
                    if column + PANEL <= outputs {
                        finisher
                            .apply(row, column, sums, unsafe { output.part(row, column..column + PANEL) });
                    } else {
                        finisher.apply(row, column, &mut sums[..outputs - column], unsafe {
                            output.part(row, column..outputs)
                        });
                    }
                }
            }
            SUMS.set(Some(sums));
        },
    );
    // SAFETY: the tasks covered every row of every panel.
    unsafe { output.finish() }
}
