//! bf16 attention that holds the scores of only a few rows at a time, and skips unseen pages.

mod pages;

use std::ops::Range;

use candle_core::{Result, Tensor};
use half::bf16;

use self::pages::{Columns, PageGradients, Rows};
use super::lanes::{self, Float};
use super::memory::{Host, Output};
use super::parallel::{for_each, for_runs, map_rows, threads};
use crate::{Heads, MASKED, PAGE, Visibility};

/// Query vectors that meet the keys together.
const TILE_VECTORS: usize = 48;
/// The backward pass keeps a sum of key gradients per share of the queries.
const MAX_SHARES: usize = 8;

/// The queries of some rows that share one key head, and their scores.
#[derive(Default)]
struct Tile {
    rows: Range<usize>,
    /// The columns of those queries within a row.
    columns: Range<usize>,
    pages: Vec<usize>,
    /// `[rows · group, dim]`
    queries: Vec<bf16>,
    /// `[rows · group, pages · PAGE]`
    scores: Vec<f32>,
}

fn rows_per_tile(heads: Heads) -> usize {
    (TILE_VECTORS / heads.group()).max(1)
}

impl Tile {
    /// Moves to tile `index` of key head `head`, and leaves its masked scores.
    #[inline(always)]
    fn score(
        &mut self,
        (head, index): (usize, usize),
        qkv: &[f32],
        keys: &Columns,
        heads: Heads,
        visibility: &Visibility,
    ) {
        let (step, width) = (rows_per_tile(heads), heads.group() * heads.dim);
        self.rows = index * step..visibility.queries().min((index + 1) * step);
        self.columns = head * width..(head + 1) * width;
        self.pages.clear();
        self.pages.extend(visibility.pages_for(&self.rows));
        self.queries = self.gather(qkv, heads.width());
        keys.dot(&self.queries, &self.pages, &mut self.scores);

        for (vector, scores) in self.scores.chunks_exact_mut(self.pages.len() * PAGE).enumerate() {
            let row = (self.rows.start + vector / heads.group()) as u32;
            for (scores, &page) in scores.as_chunks_mut::<PAGE>().0.iter_mut().zip(&self.pages) {
                let page = &visibility.pages[page];
                if !page.seen_whole_by.contains(&row) {
                    for ((score, &first), &end) in scores.iter_mut().zip(&page.first).zip(&page.end) {
                        *score = if (first <= row) & (row < end) { *score } else { MASKED };
                    }
                }
            }
        }
    }

    /// This tile's rows and columns of `x`.
    #[inline(always)]
    fn gather<T: Float>(&self, x: &[T], stride: usize) -> Vec<bf16> {
        let mut vectors = vec![bf16::ZERO; self.rows.len() * self.columns.len()];
        for (row, out) in self.rows.clone().zip(vectors.chunks_exact_mut(self.columns.len())) {
            lanes::convert(&x[row * stride + self.columns.start..], out);
        }
        vectors
    }

    /// Undoes [`Self::gather`] for `vectors` that are `stride` apart.
    ///
    /// # Safety
    /// No other thread may write this tile of `output`.
    #[inline(always)]
    unsafe fn scatter<T: Float>(&self, vectors: &[f32], stride: usize, heads: Heads, output: &Output<T>) {
        for (row, vectors) in self.rows.clone().zip(vectors.chunks_exact(stride * heads.group())) {
            // SAFETY: the part lies within the tile.
            let out = unsafe { output.part(row, self.columns.clone()) };
            for (vector, out) in vectors.chunks_exact(stride).zip(out.chunks_exact_mut(heads.dim)) {
                lanes::convert(vector, out);
            }
        }
    }

    fn slots(&self) -> usize {
        self.pages.len() * PAGE
    }
}

/// Calls `store` with each row's index, and its key and value under key head `head`.
#[inline(always)]
fn for_keys_and_values(
    qkv: &[f32],
    heads: Heads,
    head: usize,
    mut store: impl FnMut(usize, &[bf16], &[bf16]),
) {
    let (mut key, mut value) = (vec![bf16::ZERO; heads.dim], vec![bf16::ZERO; heads.dim]);
    for (index, row) in qkv.chunks_exact(heads.width()).enumerate() {
        lanes::convert(&row[(heads.queries + head) * heads.dim..], &mut key);
        lanes::convert(&row[(heads.queries + heads.keys + head) * heads.dim..], &mut value);
        store(index, &key, &value);
    }
}

pub struct Cache {
    heads: Heads,
    by_head: Vec<(Columns, Rows)>,
}

impl Cache {
    pub fn new(heads: Heads) -> Self {
        Self {
            heads,
            by_head: (0..heads.keys).map(|_| (Columns::new(heads.dim), Rows::new(heads.dim))).collect(),
        }
    }

    pub fn attend(&mut self, qkv: &Tensor, slots: &[u32], visibility: &Visibility) -> Result<Tensor> {
        let (heads, qkv) = (self.heads, Host::<f32>::of(qkv)?);
        for_each(
            &mut self.by_head,
            #[inline(always)]
            |head, (keys, values)| {
                keys.reserve(visibility.slots());
                values.reserve(visibility.slots());
                for_keys_and_values(
                    &qkv,
                    heads,
                    head,
                    #[inline(always)]
                    |row, key, value| {
                        keys.set(slots[row] as usize, key);
                        values.set(slots[row] as usize, value);
                    },
                );
            },
        );

        let output = Output::<bf16>::new(slots.len(), heads.queries * heads.dim);
        let tiles = slots.len().div_ceil(rows_per_tile(heads));
        for_runs(
            heads.keys * tiles,
            #[inline(always)]
            |run| {
                let (mut tile, mut weights, mut totals, mut mixed) =
                    (Tile::default(), vec![], vec![], vec![]);
                for task in run {
                    let (keys, values) = &self.by_head[task / tiles];
                    tile.score((task / tiles, task % tiles), &qkv, keys, heads, visibility);
                    let width = tile.slots();
                    weights.resize(tile.scores.len(), bf16::ZERO);
                    totals.clear();
                    for (scores, weights) in
                        tile.scores.chunks_exact_mut(width).zip(weights.chunks_exact_mut(width))
                    {
                        totals.push(lanes::exponentiate(scores, heads.scale()).0);
                        lanes::convert(scores, weights);
                    }
                    values.mix(&weights, &tile.pages, &mut mixed);
                    for (vector, total) in mixed.chunks_exact_mut(values.width()).zip(&totals) {
                        lanes::scale(vector, total.recip());
                    }
                    // SAFETY: each task has a tile of its own.
                    unsafe { tile.scatter(&mixed, values.width(), heads, &output) };
                }
            },
        );
        // SAFETY: the tiles covered every row under every head.
        unsafe { output.finish() }
    }
}

pub fn backward(qkv: &Tensor, heads: Heads, visibility: &Visibility, grad: &Tensor) -> Result<Tensor> {
    let (qkv, grad) = (Host::<f32>::of(qkv)?, Host::<bf16>::of(grad)?);
    let (rows, slots, dim) = (visibility.queries(), visibility.slots(), heads.dim);
    let mut packed: Vec<_> =
        (0..heads.keys).map(|_| (Columns::new(dim), Rows::new(dim), Columns::new(dim))).collect();
    for_each(
        &mut packed,
        #[inline(always)]
        |head, (keys, key_rows, values)| {
            keys.reserve(slots);
            key_rows.reserve(slots);
            values.reserve(slots);
            for_keys_and_values(
                &qkv,
                heads,
                head,
                #[inline(always)]
                |row, key, value| {
                    keys.set(row, key);
                    key_rows.set(row, key);
                    values.set(row, value);
                },
            );
        },
    );

    let grad_queries = Output::<f32>::new(rows, heads.queries * dim);
    let shares = threads().min(MAX_SHARES);
    let mut sums: Vec<_> =
        (0..heads.keys * shares).map(|_| [(); 2].map(|()| PageGradients::new(dim, slots))).collect();
    for_each(
        &mut sums,
        #[inline(always)]
        |task, [grad_keys, grad_values]| {
            let (head, share) = (task / shares, task % shares);
            let (keys, key_rows, values) = &packed[head];
            let (mut tile, mut grad_scores, mut rounded, mut mixed) =
                (Tile::default(), vec![], vec![], vec![]);
            for index in (share..rows.div_ceil(rows_per_tile(heads))).step_by(shares) {
                tile.score((head, index), &qkv, keys, heads, visibility);
                let grad = tile.gather(&grad, heads.queries * dim);
                values.dot(&grad, &tile.pages, &mut grad_scores);
                let width = tile.slots();
                for (scores, grad) in
                    tile.scores.chunks_exact_mut(width).zip(grad_scores.chunks_exact_mut(width))
                {
                    softmax_and_backward(scores, grad, heads.scale());
                }
                rounded.resize(tile.scores.len(), bf16::ZERO);
                lanes::convert(&tile.scores, &mut rounded);
                grad_values.add(&rounded, &grad, &tile.pages);
                lanes::convert(&grad_scores, &mut rounded);
                grad_keys.add(&rounded, &tile.queries, &tile.pages);
                key_rows.mix(&rounded, &tile.pages, &mut mixed);
                // SAFETY: each tile of a head belongs to one share.
                unsafe { tile.scatter(&mixed, key_rows.width(), heads, &grad_queries) };
            }
        },
    );
    // SAFETY: the shares covered every row under every head.
    let grad_queries = unsafe { grad_queries.finish()? };

    let grad_queries = Host::<f32>::of(&grad_queries)?;
    map_rows::<f32>(
        (rows, heads.width()),
        heads.width(),
        #[inline(always)]
        |row, out| {
            let (queries, keys_and_values) = out.split_at_mut(heads.queries * dim);
            queries.copy_from_slice(&grad_queries[row * queries.len()..][..queries.len()]);
            for (index, out) in keys_and_values.chunks_exact_mut(dim).enumerate() {
                for share in &sums[index % heads.keys * shares..][..shares] {
                    share[index / heads.keys].add_slot_to(row, out);
                }
            }
        },
    )
}

/// Turns `scores` into probabilities, and `grad` from their gradient into that of the scores.
#[inline(always)]
fn softmax_and_backward(scores: &mut [f32], grad: &mut [f32], scale: f32) {
    let (total, _) = lanes::exponentiate(scores, scale);
    lanes::scale(scores, total.recip());
    let mean = lanes::dot(scores, grad);
    for (grad, probability) in grad.iter_mut().zip(&*scores) {
        *grad = (*grad - mean) * probability * scale;
    }
}
