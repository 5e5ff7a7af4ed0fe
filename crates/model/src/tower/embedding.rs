//! From a tile's pixels to the first block's input.

use anyhow::Result;
use candle_core::{DType, Tensor};
use image::RgbImage;
use samesight_kernels::Epilogue;

use super::{Grid, PositionTable, TowerConfig};
use crate::checkpoint::Weights;
use crate::nn::{Gradients, Linear, Parameter, Saved, Table};
use crate::pixels::Pixels;

pub(super) struct Embedding {
    /// For each byte of a patch.
    factors: Tensor,
    offsets: Tensor,
    patches: Linear,
    /// With the entries along each of its edges.
    positions: Option<(Table, usize)>,
}

/// What the backward pass needs of the forward one.
pub(super) struct Embedded {
    patches: Saved,
    /// Each row's entries in the table of positions, `[rows]`, and their weights, `[rows, 1]`.
    neighbours: Vec<(Tensor, Tensor)>,
}

impl Embedding {
    pub fn load(weights: &Weights, config: &TowerConfig, pixels: &Pixels) -> Result<Self> {
        let (hidden, patch) = (config.hidden_size, config.patch_size);
        let kernel: Vec<usize> = [hidden, 3].into_iter().chain(config.frames).chain([patch; 2]).collect();
        let per_channel = |values| std::iter::repeat_n(values, kernel[2..].iter().product());
        let (factors, offsets): (Vec<f32>, Vec<f32>) =
            pixels.normalisation().into_iter().flat_map(per_channel).unzip();
        let table = |PositionTable { module, side }| {
            anyhow::Ok((Table::load(weights, &format!("{module}.weight"), &[side * side, hidden])?, side))
        };
        Ok(Self {
            factors: Tensor::new(factors, &weights.device)?,
            offsets: Tensor::new(offsets, &weights.device)?,
            patches: Linear::load_convolution(weights, config.patch_embedding, &kernel)?,
            positions: config.position_table.map(table).transpose()?,
        })
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut dyn Parameter> {
        self.patches.parameters().into_iter().chain(self.positions.iter_mut().map(|(table, _)| table as _))
    }

    /// `[patches, hidden]`, f32.
    pub fn forward(&self, tile: &RgbImage, grid: &Grid, config: &TowerConfig) -> Result<(Tensor, Embedded)> {
        let (rows, device) = (grid.patches.len(), self.factors.device());
        let bytes = Tensor::from_vec(grid.bytes(tile, config), (rows, ()), device)?;
        let pixels =
            bytes.to_dtype(DType::F32)?.broadcast_mul(&self.factors)?.broadcast_add(&self.offsets)?;
        let (mut x, patches) = self.patches.forward(pixels, Epilogue::F32)?;
        let mut neighbours = Vec::new();
        if let Some((table, side)) = &self.positions {
            for (entries, weights) in grid.neighbours(*side) {
                let (entries, weights) =
                    (Tensor::new(entries, device)?, Tensor::from_vec(weights, (rows, 1), device)?);
                x = (x + table.values.index_select(&entries, 0)?.broadcast_mul(&weights)?)?;
                neighbours.push((entries, weights));
            }
        }
        Ok((x, Embedded { patches, neighbours }))
    }

    pub fn backward(&self, saved: &Embedded, grad: &Tensor, gradients: &mut Gradients) -> Result<()> {
        self.patches.backward_to_weights(&saved.patches, grad, gradients)?;
        let Some((table, _)) = &self.positions else { return Ok(()) };
        let add = |sum: Tensor, (entries, weights): &(Tensor, Tensor)| {
            sum.index_add(entries, &grad.broadcast_mul(weights)?, 0)
        };
        gradients.add(table, || Ok(saved.neighbours.iter().try_fold(table.values.zeros_like()?, add)?))
    }
}
