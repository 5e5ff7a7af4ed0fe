//! The shape of a vision transformer, and the names of its modules.

use anyhow::{Result, ensure};
use samesight_kernels::Heads;

use crate::checkpoint::Weights;
use crate::decoder::DecoderConfig;
use crate::nn::{Norm, Part};

#[derive(Clone)]
pub(crate) struct TowerConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub depth: usize,
    pub num_heads: usize,
    pub patch_size: usize,
    /// Where the patch embedding spans video frames, how many. An image fills them all.
    pub frames: Option<usize>,
    /// Patches per decoder token along each edge.
    pub fold: usize,
    pub out_hidden_size: usize,
    /// [`Norm::rms`] or [`Norm::layer`].
    pub norm: fn(&Weights, &str, usize, f32) -> Result<Norm>,
    pub eps: f32,
    pub patch_embedding: &'static str,
    pub position_table: Option<PositionTable>,
    /// Where heads are turned by their patch's row and column, the base of the frequencies.
    pub rope_theta: Option<f32>,
    pub windows: Option<Windows>,
    pub blocks: BlockNames,
    /// One for each level of an image's features.
    pub projectors: Vec<ProjectorConfig>,
}

/// Learnt embeddings on a square grid, which is stretched over the image's patches.
#[derive(Clone, Copy)]
pub(crate) struct PositionTable {
    pub module: &'static str,
    pub side: usize,
}

/// Patches see only their own square of the image, except in some blocks.
#[derive(Clone)]
pub(crate) struct Windows {
    /// In decoder tokens.
    pub side: usize,
    pub except_in: Vec<usize>,
}

/// A block's modules are `{prefix}.{index}.{name}`.
#[derive(Clone, Copy)]
pub(crate) struct BlockNames {
    pub prefix: &'static str,
    pub norms: [&'static str; 2],
    /// One module for all three, or one each.
    pub qkv: &'static [&'static str],
    pub out: &'static str,
    pub up: Activated,
    pub down: &'static str,
}

/// The first half of an MLP.
#[derive(Clone, Copy)]
pub(crate) enum Activated {
    Gelu(&'static str),
    /// The gate, and what it multiplies.
    Swiglu([&'static str; 2]),
}

/// What turns each square of patches into a decoder token.
#[derive(Clone)]
pub(crate) struct ProjectorConfig {
    /// The number of blocks that come before it.
    pub depth: usize,
    pub norm: String,
    /// The part that the norm is trained with.
    pub norm_part: Part,
    /// Whether the norm is over a whole square, rather than over each patch.
    pub norms_squares: bool,
    /// A layer with GELU before the output, where there is one.
    pub hidden: Option<String>,
    pub output: String,
}

impl TowerConfig {
    pub fn check(&self, decoder: &DecoderConfig) -> Result<()> {
        let sizes = [
            self.hidden_size,
            self.intermediate_size,
            self.num_heads,
            self.patch_size,
            self.fold,
            self.frames.unwrap_or(1),
            self.position_table.map_or(1, |table| table.side),
            self.windows.as_ref().map_or(1, |windows| windows.side),
        ];
        ensure!(!sizes.contains(&0), "the vision tower has a size of 0");
        // A rotary head turns pairs of features, half of them by row and half by column.
        let step = if self.rope_theta.is_some() { 4 } else { 2 };
        ensure!(
            self.hidden_size.is_multiple_of(step * self.num_heads),
            "the vision tower's heads do not divide evenly"
        );
        ensure!(
            self.out_hidden_size == decoder.hidden_size,
            "the vision tower gives {} features, but the decoder takes {}",
            self.out_hidden_size,
            decoder.hidden_size
        );
        ensure!(
            self.projectors.iter().all(|projector| (1..=self.depth).contains(&projector.depth)),
            "features are taken from a block that the vision tower does not have"
        );
        Ok(())
    }

    pub(super) fn heads(&self) -> Heads {
        Heads { queries: self.num_heads, keys: self.num_heads, dim: self.hidden_size / self.num_heads }
    }

    /// The edge, in pixels, of the square that becomes one decoder token.
    pub fn token_edge(&self) -> usize {
        self.patch_size * self.fold
    }
}
