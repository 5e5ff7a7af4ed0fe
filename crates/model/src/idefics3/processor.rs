//! Resizing and tiling, step for step as `transformers` does it: every rounding changes the pixels.

use anyhow::{Result, bail, ensure};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::{RgbImage, imageops};
use serde::Deserialize;

use crate::family::IMAGE_TOKEN_BUDGET;

/// The vocabulary has tags for this many rows and columns of tiles.
pub const MAX_GRID: u32 = 6;

#[derive(Clone, Deserialize)]
struct Edge {
    longest_edge: u32,
}

/// The fields of `preprocessor_config.json`.
#[derive(Clone, Deserialize)]
pub struct Processor {
    size: Edge,
    max_image_size: Edge,
    do_resize: bool,
    do_image_splitting: bool,
    do_rescale: bool,
    do_normalize: bool,
    rescale_factor: f32,
    image_mean: [f32; 3],
    image_std: [f32; 3],
    /// One of Pillow's numbers for its filters.
    resample: u8,
}

impl Processor {
    pub fn tile(&self) -> u32 {
        self.max_image_size.longest_edge
    }

    pub fn longest_edge(&self) -> u32 {
        self.size.longest_edge
    }

    /// This processor at the user's size, or else at its own within the token budget.
    pub fn sized(&self, image_size: Option<u32>, tokens_per_tile: usize) -> Result<Self> {
        ensure!(
            self.do_resize,
            "processors with do_resize off are not supported, as their prompts have no bound"
        );
        let affordable =
            ((IMAGE_TOKEN_BUDGET / tokens_per_tile).saturating_sub(1).isqrt() as u32).clamp(1, MAX_GRID);
        let longest_edge = image_size.unwrap_or(self.longest_edge().min(affordable * self.tile()));
        let limit = MAX_GRID * self.tile();
        ensure!(
            (1..=limit).contains(&longest_edge),
            "--image-size {longest_edge} is outside this model's 1 to {limit}"
        );
        Ok(Self { size: Edge { longest_edge }, ..self.clone() })
    }

    /// The first resize: the longer edge to its length, the shorter one to an even number.
    fn scaled(&self, size: (u32, u32)) -> (u32, u32) {
        let edge = self.longest_edge();
        with_longer_edge(size, edge, |shorter| shorter.next_multiple_of(2).max(1))
    }

    /// The second resize: both edges up to whole tiles.
    fn stretched(&self, (width, height): (u32, u32)) -> (u32, u32) {
        let whole = |edge: u32| edge.max(1).next_multiple_of(self.tile());
        with_longer_edge((width, height), whole(width.max(height)), whole)
    }

    /// The columns and rows of tiles, where there are more than the overview.
    pub fn grid(&self, size: (u32, u32)) -> Option<(u32, u32)> {
        let (width, height) = self.stretched(self.scaled(size));
        (self.do_image_splitting && width.max(height) > self.tile())
            .then(|| (width / self.tile(), height / self.tile()))
    }

    /// The tiles row by row, then the overview.
    pub fn tiles(&self, image: &RgbImage) -> Result<Vec<RgbImage>> {
        let (tile, scaled) = (self.tile(), self.resize(image, self.scaled(image.dimensions()))?);
        let Some((columns, rows)) = self.grid(image.dimensions()) else {
            return Ok(vec![self.resize(&scaled, (tile, tile))?]);
        };
        let whole = self.resize(&scaled, (columns * tile, rows * tile))?;
        let crop = |index: u32| {
            imageops::crop_imm(&whole, index % columns * tile, index / columns * tile, tile, tile)
        };
        let mut tiles: Vec<_> = (0..rows * columns).map(|index| crop(index).to_image()).collect();
        tiles.push(self.resize(&whole, (tile, tile))?);
        Ok(tiles)
    }

    fn resize(&self, image: &RgbImage, (width, height): (u32, u32)) -> Result<RgbImage> {
        let filter = match self.resample {
            1 => FilterType::Lanczos3,
            2 => FilterType::Bilinear,
            3 => FilterType::CatmullRom,
            other => bail!("the processor's resample filter {other} is not supported"),
        };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        // Across and then down, as in Pillow and torchvision; the library's own order is the other.
        let (mut across, mut down) = (RgbImage::new(width, image.height()), RgbImage::new(width, height));
        let mut resizer = Resizer::new();
        resizer.resize(image, &mut across, &options)?;
        resizer.resize(&across, &mut down, &options)?;
        Ok(down)
    }

    /// A tile's normalised pixels as `[patches, 3, patch, patch]`, flat.
    pub fn patches(&self, tile: &RgbImage, patch: usize) -> Vec<f32> {
        let (edge, pixels) = (self.tile() as usize, tile.as_raw());
        let rescale = if self.do_rescale { self.rescale_factor } else { 1.0 };
        let (mean, std) =
            if self.do_normalize { (self.image_mean, self.image_std) } else { ([0.0; 3], [1.0; 3]) };
        let side = edge / patch;
        let mut values = Vec::with_capacity(pixels.len());
        for index in 0..side * side {
            for channel in 0..3 {
                for y in index / side * patch..(index / side + 1) * patch {
                    let line = pixels[3 * (y * edge + index % side * patch)..].chunks_exact(3).take(patch);
                    values.extend(
                        line.map(|pixel| {
                            (f32::from(pixel[channel]) * rescale - mean[channel]) / std[channel]
                        }),
                    );
                }
            }
        }
        values
    }
}

/// Scales to `edge`, truncating the shorter edge as Python's `int` does and then adjusting it.
fn with_longer_edge((width, height): (u32, u32), edge: u32, adjust: impl Fn(u32) -> u32) -> (u32, u32) {
    let aspect = f64::from(width) / f64::from(height);
    if width >= height {
        (edge, adjust((f64::from(edge) / aspect) as u32))
    } else {
        (adjust((f64::from(edge) * aspect) as u32), edge)
    }
}
