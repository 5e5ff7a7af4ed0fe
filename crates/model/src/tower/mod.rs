//! The one vision transformer, which each family configures.

mod block;
mod config;
mod grid;
mod layers;
mod projector;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use image::RgbImage;
use samesight_kernels::{Epilogue, KeyValues, Rotation, Visibility};

use self::block::Block;
pub(crate) use self::config::{
    Activated, BlockNames, NormKind, PositionTable, ProjectorConfig, TowerConfig, Windows,
};
use self::grid::Grid;
use self::layers::Linear;
use self::projector::Projector;
use crate::checkpoint::Weights;
use crate::pixels::Pixels;

/// One tile's patches on their way through the blocks, with where they are and what they see.
struct Pass {
    grid: Grid,
    rotation: Option<Rotation>,
    slots: Vec<u32>,
    whole: Visibility,
    windowed: Visibility,
}

impl Pass {
    fn visibility(&self, is_windowed: bool) -> &Visibility {
        if is_windowed { &self.windowed } else { &self.whole }
    }
}

pub(crate) struct Tower {
    config: TowerConfig,
    /// The factor and the offset for each byte of a patch.
    normalisation: [Tensor; 2],
    patch_embedding: Linear,
    position_table: Option<(Tensor, usize)>,
    blocks: Vec<Block>,
    projectors: Vec<Projector>,
    dtype: DType,
    device: Device,
}

impl Tower {
    pub fn load(weights: &Weights, config: TowerConfig, pixels: &Pixels) -> Result<Self> {
        let (hidden, kernel) = (config.hidden_size, config.kernel());
        let per_channel = |values| std::iter::repeat_n(values, kernel[1..].iter().product());
        let (factors, offsets): (Vec<f32>, Vec<f32>) =
            pixels.normalisation().into_iter().flat_map(per_channel).unzip();
        let table = |PositionTable { module, side }| {
            let entries = weights.tensor(&format!("{module}.weight"), &[side * side, hidden])?;
            anyhow::Ok((entries.to_dtype(DType::F32)?, side))
        };
        Ok(Self {
            normalisation: [Tensor::new(factors, &weights.device)?, Tensor::new(offsets, &weights.device)?],
            patch_embedding: Linear::convolution(weights, config.patch_embedding, hidden, &kernel)?,
            position_table: config.position_table.map(table).transpose()?,
            blocks: (0..config.depth)
                .map(|index| Block::load(weights, &config, index))
                .collect::<Result<_>>()?,
            projectors: (config.projectors.iter())
                .map(|projector| Projector::load(weights, &config, projector))
                .collect::<Result<_>>()?,
            dtype: weights.dtype,
            device: weights.device.clone(),
            config,
        })
    }

    /// `[levels, tokens, decoder hidden]`, with the tokens in reading order.
    pub fn encode(&self, tile: &RgbImage) -> Result<Tensor> {
        let pass = self.pass(tile)?;
        let mut scratch = KeyValues::new(self.config.heads(), self.dtype, &self.device)?;
        let mut x = self.embed(tile, &pass.grid)?;
        let mut levels = vec![None; self.projectors.len()];
        for (block, depth) in self.blocks.iter().zip(1..) {
            x = block.forward(&x, &pass, &mut scratch)?;
            for (level, projector) in levels.iter_mut().zip(&self.projectors) {
                if projector.depth == depth {
                    *level = Some(projector.forward(&x)?);
                }
            }
        }
        let levels = Tensor::stack(&levels.into_iter().flatten().collect::<Vec<_>>(), 0)?;
        Ok(levels.index_select(&Tensor::new(pass.grid.reading_order, &self.device)?, 1)?)
    }

    fn pass(&self, tile: &RgbImage) -> Result<Pass> {
        let config = &self.config;
        let tokens = [tile.height(), tile.width()].map(|pixels| pixels as usize / config.token_edge());
        let window = config.windows.as_ref().map_or(tokens[0].max(tokens[1]), |windows| windows.side);
        let grid = Grid::new(tokens, config.fold, window);
        let rows = grid.patches.len();
        let rotation = |theta| {
            Rotation::new(&Tensor::from_vec(
                grid.angles(theta, config.heads().dim),
                (rows, ()),
                &self.device,
            )?)
        };
        Ok(Pass {
            rotation: config.rope_theta.map(rotation).transpose()?,
            slots: (0..rows as u32).collect(),
            whole: Visibility::full(rows),
            windowed: Visibility::new(rows, &grid.windows),
            grid,
        })
    }

    /// The first block's input: `[patches, hidden]`, f32.
    fn embed(&self, tile: &RgbImage, grid: &Grid) -> Result<Tensor> {
        let (rows, [factors, offsets]) = (grid.patches.len(), &self.normalisation);
        let bytes = Tensor::from_vec(grid.bytes(tile, &self.config), (rows, ()), &self.device)?;
        let patches = bytes.to_dtype(DType::F32)?.broadcast_mul(factors)?.broadcast_add(offsets)?;
        let mut x = self.patch_embedding.forward(&patches, Epilogue::F32)?;
        if let Some((table, side)) = &self.position_table {
            for (entries, weights) in grid.neighbours(*side) {
                let entries = table.index_select(&Tensor::new(entries, &self.device)?, 0)?;
                x = (x + entries.broadcast_mul(&Tensor::from_vec(weights, (rows, 1), &self.device)?)?)?;
            }
        }
        Ok(x)
    }
}
