//! Dynamic resolution: an image keeps its shape, rounded to whole tokens and bounded in area.

use anyhow::{Result, ensure};
use image::RgbImage;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::family::{IMAGE_TOKEN_BUDGET, Piece, Processor};
use crate::pixels::Pixels;
use crate::tower::TowerConfig;

const IMAGE: &str = "<|image_pad|>";
const FRAMING: [&str; 5] = [IMAGE, "<|vision_start|>", "<|vision_end|>", "<|vision_pad|>", "<|video_pad|>"];
/// The most that the published processors give an image, and so that `--image-size` does.
const MAX_TOKENS: u32 = 16_384;

/// Despite their names, these edges are areas.
#[derive(Default, Deserialize)]
struct Size {
    shortest_edge: Option<u32>,
    longest_edge: Option<u32>,
    min_pixels: Option<u32>,
    max_pixels: Option<u32>,
}

/// The fields of `preprocessor_config.json`, where the bounds on the area have had three homes.
#[derive(Deserialize)]
pub(crate) struct Config {
    min_pixels: Option<u32>,
    max_pixels: Option<u32>,
    size: Option<Size>,
    patch_size: usize,
    merge_size: usize,
    #[serde(flatten)]
    pixels: Pixels,
}

#[derive(Clone)]
struct Resizing {
    /// The edge of one token's square of pixels.
    unit: u32,
    min_pixels: u32,
    max_pixels: u32,
    longest_edge: Option<u32>,
    pixels: Pixels,
}

pub(crate) fn processor(config: Config, tower: &TowerConfig) -> Result<Box<dyn Processor>> {
    ensure!(
        (config.patch_size, config.merge_size) == (tower.patch_size, tower.fold),
        "its processor's patches do not fit its vision tower"
    );
    let size = config.size.unwrap_or_default();
    Ok(Box::new(Resizing {
        unit: tower.token_edge() as u32,
        min_pixels: config.min_pixels.or(size.shortest_edge).or(size.min_pixels).unwrap_or(56 * 56),
        max_pixels: config.max_pixels.or(size.longest_edge).or(size.max_pixels).unwrap_or(28 * 28 * 1280),
        longest_edge: None,
        pixels: config.pixels,
    }))
}

impl Resizing {
    fn area_of(&self, tokens: u32) -> u32 {
        tokens.saturating_mul(self.unit * self.unit)
    }

    /// The most tokens along an edge.
    fn longest_side(&self) -> u32 {
        let by_area = self.max_pixels / self.area_of(1);
        self.longest_edge.map_or(by_area, |edge| by_area.min(edge / self.unit)).max(1)
    }

    /// The columns and rows of tokens: `smart_resize` of `transformers`, with the same roundings.
    /// That refuses an image over 200 times as long as wide; here it is one token wide.
    fn grid(&self, (width, height): (u32, u32)) -> [u32; 2] {
        let (edges, unit) = ([width, height].map(f64::from), f64::from(self.unit));
        let (least, most, area) =
            (f64::from(self.min_pixels), f64::from(self.max_pixels), edges[0] * edges[1]);
        let mut sides = edges.map(|edge| (edge / unit).round_ties_even());
        let rounded_area = sides[0] * sides[1] * unit * unit;
        if rounded_area > most {
            sides = edges.map(|edge| (edge / (area / most).sqrt() / unit).floor());
        } else if rounded_area < least {
            sides = edges.map(|edge| (edge * (least / area).sqrt() / unit).ceil());
        }
        let longest = f64::from(self.longest_side());
        if sides[0].max(sides[1]) > longest {
            sides = edges.map(|edge| (edge * longest / edges[0].max(edges[1])).round_ties_even());
        }
        sides.map(|side| (side as u32).max(1))
    }
}

impl Processor for Resizing {
    fn sized(&self, image_size: Option<u32>) -> Result<Box<dyn Processor>> {
        let max_pixels = match image_size {
            Some(edge) => {
                ensure!(edge >= self.unit, "--image-size {edge} is below this model's least, {}", self.unit);
                self.area_of(MAX_TOKENS)
            }
            None => self.max_pixels.min(self.area_of(IMAGE_TOKEN_BUDGET as u32)),
        };
        let min_pixels = self.min_pixels.min(max_pixels);
        Ok(Box::new(Self { min_pixels, max_pixels, longest_edge: image_size, ..self.clone() }))
    }

    /// The processor has no setting for an edge, so it gets the area of the largest square.
    fn write_size(&self, config: &mut Value) {
        let max_pixels = self.max_pixels.min(self.area_of(self.longest_side().saturating_pow(2)));
        let min_pixels = self.min_pixels.min(max_pixels);
        config["size"] = json!({ "shortest_edge": min_pixels, "longest_edge": max_pixels });
        (config["min_pixels"], config["max_pixels"]) = (min_pixels.into(), max_pixels.into());
    }

    fn image_size(&self) -> Option<u32> {
        self.longest_edge
    }

    fn largest_image(&self) -> (u32, u32) {
        let columns = self.longest_side();
        let rows = (self.max_pixels / self.area_of(columns)).clamp(1, columns);
        (columns * self.unit, rows * self.unit)
    }

    fn image_token(&self) -> &str {
        IMAGE
    }

    fn framing_tokens(&self) -> Vec<String> {
        FRAMING.map(str::to_owned).into()
    }

    fn placeholder(&self, size: (u32, u32)) -> Vec<Piece> {
        let [columns, rows] = self.grid(size);
        vec![Piece::Features(
            (0..rows * columns).map(|token| [0, token / columns, token % columns]).collect(),
        )]
    }

    fn tiles(&self, image: &RgbImage) -> Result<Vec<RgbImage>> {
        let size = self.grid(image.dimensions()).map(|side| side * self.unit);
        Ok(vec![self.pixels.resize(image, size.into())?])
    }

    fn pixels(&self) -> &Pixels {
        &self.pixels
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The columns and rows that Qwen2.5-VL's published processor gives at `image_size`.
    fn grid(image_size: Option<u32>, size: (u32, u32)) -> Result<[u32; 2]> {
        let pixels = Pixels::default();
        let published =
            Resizing { unit: 28, min_pixels: 3136, max_pixels: 12_845_056, longest_edge: None, pixels };
        let [Piece::Features(positions)] = &published.sized(image_size)?.placeholder(size)[..] else {
            anyhow::bail!("an image is one run of features");
        };
        let [_, row, column] = positions[positions.len() - 1];
        Ok([column + 1, row + 1])
    }

    #[test]
    fn images_keep_their_size_up_to_the_budget() -> Result<()> {
        assert_eq!(grid(None, (1120, 700))?, [40, 25]);
        assert_eq!(grid(None, (4032, 3024))?, [41, 31]);
        assert_eq!(grid(None, (70, 98))?, [2, 4], "halves round to even");
        assert_eq!(grid(None, (1, 1))?, [2, 2]);
        assert_eq!(grid(None, (1, 5000))?, [1, 142]);
        assert_eq!(grid(None, (60_000, 15))?, [1300, 1]);
        Ok(())
    }

    #[test]
    fn a_longest_edge_replaces_the_budget_and_never_enlarges() -> Result<()> {
        assert_eq!(grid(Some(512), (1120, 700))?, [18, 11]);
        assert_eq!(grid(Some(512), (280, 140))?, [10, 5]);
        assert_eq!(grid(Some(2240), (4032, 3024))?, [80, 60]);
        assert_eq!(grid(Some(28), (1, 1))?, [1, 1]);
        assert_eq!(grid(Some(u32::MAX), (8000, 8000))?, [128, 128]);
        assert!(grid(Some(27), (1, 1)).is_err());
        Ok(())
    }
}
