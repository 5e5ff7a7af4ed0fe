//! Idefics3, the family of SmolVLM: square tiles through a SigLIP tower, and plain positions.

mod processor;
mod tower;

use anyhow::{Context, Result, ensure};
use candle_core::Tensor;
use image::RgbImage;
use serde::Deserialize;
use serde_json::Value;

use self::processor::{MAX_GRID, Processor};
use self::tower::{Tower, TowerConfig};
use crate::checkpoint::{Folder, Weights};
use crate::decoder::DecoderConfig;
use crate::family::{Piece, Vision};

const IMAGE: &str = "<image>";
const BORDER: &str = "<fake_token_around_image>";
const OVERVIEW: &str = "<global-img>";

pub(crate) struct Idefics3 {
    pub decoder: DecoderConfig,
    tower: TowerConfig,
    processor: Processor,
}

impl Idefics3 {
    pub fn decoder_config(config: &Value) -> Result<DecoderConfig> {
        DecoderConfig::read(&config["text_config"], "model.text_model").context("in config.json")
    }

    pub fn read(folder: &Folder) -> Result<Self> {
        let config: Value = folder.json("config.json")?;
        let tower = TowerConfig::read(&config).context("in config.json")?;
        // transformers 5 saves the image processor inside the processor's file.
        let processor = match folder.optional_json("processor_config.json")?.get("image_processor") {
            Some(nested) => Processor::deserialize(nested).context("in processor_config.json")?,
            None => folder.json("preprocessor_config.json")?,
        };
        ensure!(
            processor.tile() as usize == tower.image_size,
            "its processor's tiles do not fit its vision tower"
        );
        Ok(Self { decoder: Self::decoder_config(&config)?, tower, processor })
    }

    pub fn vision(&self, weights: &Weights, image_size: Option<u32>) -> Result<impl Vision + use<>> {
        let processor = self.processor.sized(image_size, self.tower.tokens())?;
        Ok(TiledVision {
            processor,
            tower: Tower::load(weights, self.tower.clone(), self.decoder.hidden_size)?,
        })
    }
}

struct TiledVision {
    processor: Processor,
    tower: Tower,
}

fn tile_tag(row: u32, column: u32) -> String {
    format!("<row_{}_col_{}>", row + 1, column + 1)
}

impl Vision for TiledVision {
    fn image_size(&self) -> u32 {
        self.processor.longest_edge()
    }

    fn image_token(&self) -> &str {
        IMAGE
    }

    fn framing_tokens(&self) -> Vec<String> {
        let tags = (0..MAX_GRID).flat_map(|row| (0..MAX_GRID).map(move |column| tile_tag(row, column)));
        tags.chain([IMAGE, BORDER, OVERVIEW].map(str::to_owned)).collect()
    }

    fn placeholder(&self, size: (u32, u32)) -> Vec<Piece> {
        let features =
            Piece::Features((0..self.tower.config.tokens() as u32).map(|offset| [offset; 3]).collect());
        let tile = |tag: String| [Piece::Control(BORDER.into()), Piece::Control(tag), features.clone()];
        let mut pieces = Vec::new();
        if let Some((columns, rows)) = self.processor.grid(size) {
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

    fn encode(&self, image: &RgbImage) -> Result<Tensor> {
        let encode =
            |tile: &RgbImage| self.tower.encode(self.processor.patches(tile, self.tower.config.patch_size));
        let tiles = self.processor.tiles(image)?.iter().map(encode).collect::<Result<Vec<_>>>()?;
        Ok(Tensor::cat(&tiles, 0)?.unsqueeze(0)?)
    }
}
