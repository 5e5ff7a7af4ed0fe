//! One head's keys or values, packed for either side of attention's two products.

use half::bf16;

use crate::PAGE;
use crate::cpu::tile::{self, Mode, PANEL, RowPair, Strided};

const _: () = assert!(PAGE == PANEL, "a page of keys is one panel");
/// Pages that are mixed in one call: 32 KB, inside the L1 cache.
const PAGES_AT_ONCE: usize = 4;

/// Vectors as the columns of one panel per page, to take dot products with.
pub struct Columns {
    pairs: Vec<RowPair>,
    depth: usize,
}

impl Columns {
    pub fn new(dim: usize) -> Self {
        Self { pairs: Vec::new(), depth: dim / 2 }
    }

    pub fn reserve(&mut self, slots: usize) {
        self.pairs.resize(self.pairs.len().max(slots / PAGE * self.depth), RowPair::ZERO);
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, vector: &[bf16]) {
        for (pair, two) in self.pairs[slot / PAGE * self.depth..].iter_mut().zip(vector.as_chunks::<2>().0) {
            pair.0[slot % PAGE] = *two;
        }
    }

    /// `out: [rows, pages · PAGE]` gets the dot products with `vectors: [rows, dim]`.
    pub fn dot(&self, vectors: &[bf16], pages: &[usize], out: &mut Vec<f32>) {
        let (dim, stride) = (2 * self.depth, pages.len() * PAGE);
        let rows = vectors.len() / dim;
        out.resize(rows * stride, 0.0);
        for (index, page) in pages.iter().enumerate() {
            let (left, panel) =
                (Strided { elements: vectors, stride: dim }, &self.pairs[page * self.depth..][..self.depth]);
            tile::multiply(
                rows,
                left,
                panel,
                Strided { elements: &mut out[index * PAGE..], stride },
                Mode::Set,
            );
        }
    }
}

/// Vectors as rows, to take weighted sums of. One list of row pairs per 64 features.
pub struct Rows(Vec<Vec<RowPair>>);

impl Rows {
    pub fn new(dim: usize) -> Self {
        Self(vec![Vec::new(); dim.div_ceil(PANEL)])
    }

    pub fn reserve(&mut self, slots: usize) {
        for pairs in &mut self.0 {
            pairs.resize(pairs.len().max(slots / 2), RowPair::ZERO);
        }
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, vector: &[bf16]) {
        for (pairs, features) in self.0.iter_mut().zip(vector.chunks(PANEL)) {
            for (two, &feature) in pairs[slot / 2].0.iter_mut().zip(features) {
                *two = if slot.is_multiple_of(2) { [feature, two[1]] } else { [two[0], feature] };
            }
        }
    }

    /// The width of a row of [`Self::mix`]'s result: `dim`, padded to whole panels.
    pub fn width(&self) -> usize {
        self.0.len() * PANEL
    }

    /// `out: [rows, width]` gets the sums weighted by `weights: [rows, pages · PAGE]`.
    pub fn mix(&self, weights: &[bf16], pages: &[usize], out: &mut Vec<f32>) {
        let stride = pages.len() * PAGE;
        let rows = weights.len() / stride;
        out.resize(rows * self.width(), 0.0);
        for (panel, pairs) in self.0.iter().enumerate() {
            let mut column = 0;
            for run in pages.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(PAGES_AT_ONCE)) {
                let left = Strided { elements: &weights[column..], stride };
                let out = Strided { elements: &mut out[panel * PANEL..], stride: self.width() };
                tile::multiply(
                    rows,
                    left,
                    &pairs[run[0] * PAGE / 2..][..run.len() * PAGE / 2],
                    out,
                    Mode::set_if(column == 0),
                );
                column += run.len() * PAGE;
            }
        }
    }
}

/// The gradient of one head's keys or values: per page, `[dim, PAGE]`.
pub struct PageGradients {
    sums: Vec<f32>,
    dim: usize,
}

impl PageGradients {
    pub fn new(dim: usize, slots: usize) -> Self {
        Self { sums: vec![0.0; dim * slots], dim }
    }

    /// Adds `weightsᵀ · vectors`, for `weights: [rows, pages · PAGE]` and `vectors: [rows, dim]`.
    #[inline(always)]
    pub fn add(&mut self, weights: &[bf16], vectors: &[bf16], pages: &[usize]) {
        let (width, stride) = (pages.len() * PAGE, (vectors.len() / self.dim).next_multiple_of(2));
        let mut transposed = vec![bf16::ZERO; self.dim * stride];
        for (row, vector) in vectors.chunks_exact(self.dim).enumerate() {
            for (line, &feature) in transposed.chunks_exact_mut(stride).zip(vector) {
                line[row] = feature;
            }
        }
        let mut panel = Vec::with_capacity(stride / 2);
        for (index, page) in pages.iter().enumerate() {
            panel.clear();
            for two_rows in weights.chunks(2 * width) {
                let second = two_rows.get(width + index * PAGE..).unwrap_or(&[]);
                panel.push(RowPair::interleave(&two_rows[index * PAGE..], second));
            }
            let out = Strided { elements: &mut self.sums[page * PAGE * self.dim..], stride: PAGE };
            tile::multiply(self.dim, Strided { elements: &transposed, stride }, &panel, out, Mode::Add);
        }
    }

    #[inline(always)]
    pub fn add_slot_to(&self, slot: usize, out: &mut [f32]) {
        for (out, line) in out.iter_mut().zip(self.sums[slot / PAGE * PAGE * self.dim..].chunks_exact(PAGE)) {
            *out += line[slot % PAGE];
        }
    }
}
