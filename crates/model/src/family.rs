//! What differs between model families: a tower, a processor and a position rule.

use anyhow::{Result, bail, ensure};
use candle_core::Tensor;
use image::RgbImage;
use serde_json::Value;

use crate::checkpoint::{Folder, Weights};
use crate::decoder::DecoderConfig;
use crate::idefics3::Idefics3;
use crate::prompt::Position;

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

/// A family's way of seeing, at one image size.
pub(crate) trait Vision: Send + Sync {
    /// The longest edge that images are resized to.
    fn image_size(&self) -> u32;

    /// The control token that marks an image in the chat template.
    fn image_token(&self) -> &str;

    /// The control tokens that only frame images, which a reply must not contain.
    fn framing_tokens(&self) -> Vec<String>;

    /// What stands in a prompt for an image of this width and height.
    fn placeholder(&self, size: (u32, u32)) -> Vec<Piece>;

    /// `[levels, tokens, hidden]`. Level `n` joins the residual stream before decoder layer `n`.
    fn encode(&self, image: &RgbImage) -> Result<Tensor>;
}

pub(crate) enum Kind {
    Idefics3,
}

pub(crate) enum Family {
    Idefics3(Idefics3),
}

impl Family {
    /// Needs only `config.json`, so that an unsupported model is refused before its weights are fetched.
    pub fn kind(folder: &Folder) -> Result<Kind> {
        let config: Value = folder.json("config.json")?;
        let has = |key: &str| !config[key].is_null() || !config["text_config"][key].is_null();
        ensure!(!has("quantization_config"), "it is quantised; use the model's unquantised weights");
        ensure!(
            !has("num_experts") && !has("num_local_experts"),
            "it is a mixture of experts; use a dense model"
        );
        match config["model_type"].as_str() {
            Some("idefics3") => Idefics3::decoder_config(&config).map(|_| Kind::Idefics3),
            _ => bail!(
                "its model_type is {}, and the supported family is \"idefics3\" (SmolVLM-256M and -500M); \
                 any served model can be evaluated with --endpoint",
                config["model_type"]
            ),
        }
    }

    pub fn read(folder: &Folder) -> Result<Self> {
        match Self::kind(folder)? {
            Kind::Idefics3 => Ok(Self::Idefics3(Idefics3::read(folder)?)),
        }
    }

    pub fn decoder(&self) -> &DecoderConfig {
        match self {
            Self::Idefics3(family) => &family.decoder,
        }
    }

    /// Changes the image size in a processor's config, if that is where it is kept.
    pub fn set_image_size(&self, config: &mut Value, edge: u32) {
        let pointers = match self {
            Self::Idefics3(_) => ["/size/longest_edge", "/image_processor/size/longest_edge"],
        };
        for pointer in pointers {
            if let Some(size) = config.pointer_mut(pointer) {
                *size = edge.into();
            }
        }
    }

    pub fn vision(&self, weights: &Weights, image_size: Option<u32>) -> Result<Box<dyn Vision>> {
        match self {
            Self::Idefics3(family) => Ok(Box::new(family.vision(weights, image_size)?)),
        }
    }
}
