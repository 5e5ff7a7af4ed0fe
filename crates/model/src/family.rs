//! What differs between model families: the shapes of the decoder and the tower, and a processor.

use anyhow::{Context, Result, bail, ensure};
use image::RgbImage;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::checkpoint::{Folder, Weights};
use crate::decoder::DecoderConfig;
use crate::pixels::Pixels;
use crate::prompt::Position;
use crate::tower::{Tower, TowerConfig};
use crate::vision::Vision;
use crate::{idefics3, qwen};

/// Images follow their processor's own size only up to this many tokens.
pub(crate) const IMAGE_TOKEN_BUDGET: usize = 1300;

/// A part of a prompt before it is tokenised.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    /// Never read as a control token, whatever it spells.
    Text(String),
    Control(String),
    /// The next rows of an image's features, each with its position relative to where they start.
    Features(Vec<Position>),
}

/// How a family resizes an image and places it in a prompt.
pub(crate) trait Processor: Send + Sync {
    /// This processor at the user's longest edge, or else at its own size within the token budget.
    fn sized(&self, image_size: Option<u32>) -> Result<Box<dyn Processor>>;

    /// Sets the fields of a saved image processor to this size.
    fn write_size(&self, config: &mut Value);

    /// The longest edge of a resized image; `None` where only its area is bounded.
    fn image_size(&self) -> Option<u32>;

    /// A width and height that take as many tokens as any.
    fn largest_image(&self) -> (u32, u32);

    /// The control token that marks an image in the chat template.
    fn image_token(&self) -> &str;

    /// The control tokens that only frame images, which a reply must not contain.
    fn framing_tokens(&self) -> Vec<String>;

    /// What stands in a prompt for an image of this width and height.
    fn placeholder(&self, size: (u32, u32)) -> Vec<Piece>;

    /// The resized parts of `image`, which go through the tower one by one.
    fn tiles(&self, image: &RgbImage) -> Result<Vec<RgbImage>>;

    fn pixels(&self) -> &Pixels;
}

#[derive(Clone, Copy)]
enum Kind {
    /// SmolVLM2 differs from it only in name, and for video.
    Idefics3,
    Qwen(qwen::Generation),
}

/// All that `config.json` says of a model.
pub(crate) struct Shape {
    kind: Kind,
    decoder: DecoderConfig,
    tower: TowerConfig,
}

impl Shape {
    /// Needs no other file, so that an unsupported model is refused before its weights are fetched.
    pub fn read(folder: &Folder) -> Result<Self> {
        let config: Value = folder.json("config.json")?;
        let has = |key: &str| !config[key].is_null() || !config["text_config"][key].is_null();
        ensure!(!has("quantization_config"), "it is quantised; use the model's unquantised weights");
        ensure!(
            !has("num_experts") && !has("num_local_experts"),
            "it is a mixture of experts; use a dense model"
        );
        let kind = match config["model_type"].as_str() {
            Some("idefics3" | "smolvlm") => Kind::Idefics3,
            Some("qwen2_5_vl") => Kind::Qwen(qwen::Generation::TwoAndAHalf),
            Some("qwen3_vl") => Kind::Qwen(qwen::Generation::Three),
            _ => bail!(
                "its model_type is {}, and the supported ones are qwen2_5_vl, qwen3_vl, idefics3 (SmolVLM) and \
                 smolvlm (SmolVLM2); any served model can be evaluated with --endpoint",
                config["model_type"]
            ),
        };
        let read = || {
            let (mut decoder, tower) = match kind {
                Kind::Idefics3 => idefics3::shapes(&config)?,
                Kind::Qwen(generation) => qwen::shapes(&config, generation)?,
            };
            // Older versions of transformers leave out a setting that has its default, which was true.
            let tied = |section: &Value| section["tie_word_embeddings"].as_bool();
            decoder.may_be_tied = tied(&config) != Some(false) || tied(&config["text_config"]) == Some(true);
            tower.check(&decoder)?;
            anyhow::Ok(Self { kind, decoder, tower })
        };
        read().context("in config.json")
    }
}

pub(crate) struct Family {
    shape: Shape,
    processor: Box<dyn Processor>,
}

impl Family {
    pub fn read(folder: &Folder) -> Result<Self> {
        let shape = Shape::read(folder)?;
        let processor = match shape.kind {
            Kind::Idefics3 => idefics3::processor(read_processor(folder)?, &shape.tower)?,
            Kind::Qwen(_) => qwen::processor(read_processor(folder)?, &shape.tower)?,
        };
        ensure!(
            processor.pixels().do_resize,
            "processors with do_resize off are not supported, as their prompts have no bound"
        );
        Ok(Self { shape, processor })
    }

    pub fn decoder(&self) -> &DecoderConfig {
        &self.shape.decoder
    }

    pub fn bounds_only_area(&self) -> bool {
        self.processor.image_size().is_none()
    }

    /// Changes the image size in a processor's config, if that is where it is kept.
    pub fn set_image_size(&self, config: &mut Value, image_size: Option<u32>) -> Result<()> {
        let sized = self.processor.sized(image_size)?;
        if let Some(nested) = config.get_mut("image_processor") {
            sized.write_size(nested);
        } else if config.get("image_mean").is_some() {
            sized.write_size(config);
        }
        Ok(())
    }

    pub fn vision(&self, weights: &Weights, image_size: Option<u32>) -> Result<Vision> {
        let processor = self.processor.sized(image_size)?;
        let tower = Tower::load(weights, self.shape.tower.clone(), processor.pixels())?;
        Ok(Vision { processor, tower })
    }
}

fn read_processor<T: DeserializeOwned>(folder: &Folder) -> Result<T> {
    // transformers 5 saves the image processor inside the processor's file.
    match folder.optional_json("processor_config.json")?.get("image_processor") {
        Some(nested) => T::deserialize(nested).context("in processor_config.json"),
        None => folder.json("preprocessor_config.json"),
    }
}
