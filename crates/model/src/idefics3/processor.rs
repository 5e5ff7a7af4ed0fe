//! Resizing and tiling, step for step as `transformers` does it: every rounding changes the pixels.

use anyhow::{Result, ensure};
use image::{RgbImage, imageops};
use serde::Deserialize;
use serde_json::Value;

use crate::family::{IMAGE_TOKEN_BUDGET, Piece, Processor};
use crate::pixels::Pixels;
use crate::tower::TowerConfig;

const IMAGE: &str = "<image>";
const BORDER: &str = "<fake_token_around_image>";
const OVERVIEW: &str = "<global-img>";
/// The vocabulary has tags for this many rows and columns of tiles.
const MAX_GRID: u32 = 6;

#[derive(Clone, Deserialize)]
struct Edge {
    longest_edge: u32,
}

/// The fields of `preprocessor_config.json`.
#[derive(Clone, Deserialize)]
pub(crate) struct Tiling {
    size: Edge,
    max_image_size: Edge,
    do_image_splitting: bool,
    #[serde(flatten)]
    pixels: Pixels,
    #[serde(skip)]
    tokens_per_tile: usize,
}

pub(crate) fn processor(tiling: Tiling, tower: &TowerConfig) -> Result<Box<dyn Processor>> {
    let side = tiling.tile() as usize / tower.token_edge();
    ensure!(
        tower.position_table.is_some_and(|table| table.side == side * tower.fold),
        "its processor's tiles do not fit its vision tower"
    );
    Ok(Box::new(Tiling { tokens_per_tile: side * side, ..tiling }))
}

fn tile_tag(row: u32, column: u32) -> String {
    format!("<row_{}_col_{}>", row + 1, column + 1)
}

impl Tiling {
    fn tile(&self) -> u32 {
        self.max_image_size.longest_edge
    }

    /// The first resize: the longer edge to its length, the shorter one to an even number.
    fn scaled(&self, size: (u32, u32)) -> (u32, u32) {
        with_longer_edge(size, self.size.longest_edge, |shorter| shorter.next_multiple_of(2).max(1))
    }

    /// The second resize: both edges up to whole tiles.
    fn stretched(&self, (width, height): (u32, u32)) -> (u32, u32) {
        let whole = |edge: u32| edge.max(1).next_multiple_of(self.tile());
        with_longer_edge((width, height), whole(width.max(height)), whole)
    }

    /// The columns and rows of tiles, where there are more than the overview.
    fn grid(&self, size: (u32, u32)) -> Option<(u32, u32)> {
        let (width, height) = self.stretched(self.scaled(size));
        (self.do_image_splitting && width.max(height) > self.tile())
            .then(|| (width / self.tile(), height / self.tile()))
    }
}

impl Processor for Tiling {
    fn sized(&self, image_size: Option<u32>) -> Result<Box<dyn Processor>> {
        let tiles = IMAGE_TOKEN_BUDGET / self.tokens_per_tile;
        let affordable = (tiles.saturating_sub(1).isqrt() as u32).clamp(1, MAX_GRID);
        let longest_edge = image_size.unwrap_or(self.size.longest_edge.min(affordable * self.tile()));
        let limit = MAX_GRID * self.tile();
        ensure!(
            (1..=limit).contains(&longest_edge),
            "--image-size {longest_edge} is outside this model's 1 to {limit}"
        );
        Ok(Box::new(Self { size: Edge { longest_edge }, ..self.clone() }))
    }

    fn write_size(&self, config: &mut Value) {
        config["size"]["longest_edge"] = self.size.longest_edge.into();
    }

    fn image_size(&self) -> Option<u32> {
        Some(self.size.longest_edge)
    }

    fn largest_image(&self) -> (u32, u32) {
        (self.size.longest_edge, self.size.longest_edge)
    }

    fn image_token(&self) -> &str {
        IMAGE
    }

    fn framing_tokens(&self) -> Vec<String> {
        let tags = (0..MAX_GRID).flat_map(|row| (0..MAX_GRID).map(move |column| tile_tag(row, column)));
        tags.chain([IMAGE, BORDER, OVERVIEW].map(str::to_owned)).collect()
    }

    fn placeholder(&self, size: (u32, u32)) -> Vec<Piece> {
        let features = Piece::Features((0..self.tokens_per_tile as u32).map(|offset| [offset; 3]).collect());
        let tile = |tag: String| [Piece::Control(BORDER.into()), Piece::Control(tag), features.clone()];
        let mut pieces = Vec::new();
        if let Some((columns, rows)) = self.grid(size) {
            for row in 0..rows {
                pieces.extend((0..columns).flat_map(|column| tile(tile_tag(row, column))));
                pieces.push(Piece::Text("\n".into()));
            }
            pieces.push(Piece::Text("\n".into()));
        }
        pieces.extend(tile(OVERVIEW.into()));
        pieces.push(Piece::Control(BORDER.into()));
        pieces
    }

    /// The tiles row by row, then the overview.
    fn tiles(&self, image: &RgbImage) -> Result<Vec<RgbImage>> {
        let (tile, scaled) = (self.tile(), self.pixels.resize(image, self.scaled(image.dimensions()))?);
        let Some((columns, rows)) = self.grid(image.dimensions()) else {
            return Ok(vec![self.pixels.resize(&scaled, (tile, tile))?]);
        };
        let whole = self.pixels.resize(&scaled, (columns * tile, rows * tile))?;
        let crop = |index: u32| {
            imageops::crop_imm(&whole, index % columns * tile, index / columns * tile, tile, tile)
        };
        let mut tiles: Vec<_> = (0..rows * columns).map(|index| crop(index).to_image()).collect();
        tiles.push(self.pixels.resize(&whole, (tile, tile))?);
        Ok(tiles)
    }

    fn pixels(&self) -> &Pixels {
        &self.pixels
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
