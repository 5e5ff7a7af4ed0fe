//! The one vision transformer, which each family configures.

mod block;
mod config;
mod embedding;
mod grid;
mod projector;

use std::collections::BTreeMap;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};
use image::RgbImage;
use samesight_kernels::{KeyValues, Rotation, Visibility};

use self::block::Block;
pub(crate) use self::config::{Activated, BlockNames, PositionTable, ProjectorConfig, TowerConfig, Windows};
use self::embedding::Embedding;
use self::grid::Grid;
use self::projector::Projector;
use crate::checkpoint::Weights;
use crate::nn::{Gradients, Parameter, Part};
use crate::pixels::Pixels;

/// Where one tile's patches are, and what they see.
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
    embedding: Embedding,
    blocks: Vec<Block>,
    /// One for each level of features.
    projectors: Vec<Projector>,
    dtype: DType,
    device: Device,
}

impl Tower {
    pub fn load(weights: &Weights, config: TowerConfig, pixels: &Pixels) -> Result<Self> {
        let projector = |projector| Projector::load(weights, &config, projector);
        Ok(Self {
            embedding: Embedding::load(weights, &config, pixels)?,
            blocks: (0..config.depth)
                .map(|index| Block::load(weights, &config, index))
                .collect::<Result<_>>()?,
            projectors: config.projectors.iter().map(projector).collect::<Result<_>>()?,
            dtype: weights.dtype,
            device: weights.device.clone(),
            config,
        })
    }

    pub fn parameters(&mut self, part: Part) -> Vec<&mut dyn Parameter> {
        let mut parameters = Vec::new();
        if part == Part::Tower {
            parameters.extend(self.embedding.parameters());
            parameters.extend(self.blocks.iter_mut().flat_map(Block::parameters));
        }
        parameters.extend(self.projectors.iter_mut().flat_map(|projector| projector.parameters(part)));
        parameters
    }

    /// `[levels, tokens, decoder hidden]`, with the tokens in reading order.
    pub fn encode(&self, tile: &RgbImage) -> Result<Tensor> {
        let pass = self.pass(tile)?;
        let (x, _) = self.embedding.forward(tile, &pass.grid, &self.config)?;
        let states = self.states(x, &pass, false)?;
        let project = |projector: &Projector| projector.forward(&states[&projector.depth]);
        let levels = Tensor::stack(&self.projectors.iter().map(project).collect::<Result<Vec<_>>>()?, 0)?;
        Ok(levels.index_select(&Tensor::new(pass.grid.places(), &self.device)?, 1)?)
    }

    /// Adds to `gradients`, given that of [`Self::encode`]'s result in f32. Only the blocks' inputs are
    /// held, and each block runs again just before its own backward pass.
    pub fn backward(&self, tile: &RgbImage, grad: &Tensor, gradients: &mut Gradients) -> Result<()> {
        let (pass, trains_blocks) = (self.pass(tile)?, gradients.trains(Part::Tower));
        let (x, embedded) = self.embedding.forward(tile, &pass.grid, &self.config)?;
        let (mut states, mut scratch) = (self.states(x.clone(), &pass, trains_blocks)?, self.scratch()?);
        let tokens = Tensor::new(pass.grid.tokens.as_slice(), &self.device)?;
        let levels = grad.contiguous()?.index_select(&tokens, 1)?;

        let mut grad = x.zeros_like()?;
        while let Some((depth, state)) = states.pop_last() {
            if trains_blocks && let Some(block) = self.blocks.get(depth) {
                grad = block.backward((&state, &pass, &mut scratch), grad, gradients)?;
            }
            for (level, projector) in self.projectors.iter().enumerate() {
                if projector.depth == depth {
                    grad = (grad + projector.backward(&state, &levels.get(level)?, gradients)?)?;
                }
            }
        }
        if trains_blocks { self.embedding.backward(&embedded, &grad, gradients) } else { Ok(()) }
    }

    /// The residual stream by the number of blocks behind it: where a projector reads it, or everywhere.
    fn states(&self, mut x: Tensor, pass: &Pass, everywhere: bool) -> Result<BTreeMap<usize, Tensor>> {
        let (mut states, mut scratch) = (BTreeMap::new(), self.scratch()?);
        for (depth, block) in self.blocks.iter().enumerate() {
            if everywhere || self.projectors.iter().any(|projector| projector.depth == depth) {
                states.insert(depth, x.clone());
            }
            x = block.forward(&x, pass, &mut scratch)?;
        }
        states.insert(self.blocks.len(), x);
        Ok(states)
    }

    fn scratch(&self) -> Result<KeyValues> {
        Ok(KeyValues::new(self.config.heads(), self.dtype, &self.device)?)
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
}
