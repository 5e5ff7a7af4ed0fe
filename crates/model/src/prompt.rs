//! A prompt as the decoder sees it.

use std::sync::Arc;

use candle_core::Tensor;
use image::RgbImage;

/// A token's place along time, height and width. For text the three are equal.
pub(crate) type Position = [u32; 3];

/// Two tokens are equal only if the decoder gets the same input from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Token {
    pub id: u32,
    /// The image's key and a row of its features, which take the place of `id`'s embedding.
    pub feature: Option<(u128, u32)>,
    pub position: Position,
}

impl Token {
    pub fn text(id: u32, position: u32) -> Self {
        Self { id, feature: None, position: [position; 3] }
    }
}

/// An image that has been through the vision tower. Cheap to clone.
#[derive(Clone)]
pub struct EncodedImage {
    /// A hash of its pixels and of all that decides its features.
    pub(crate) key: u128,
    pub(crate) size: (u32, u32),
    /// `[levels, tokens, hidden]`
    pub(crate) features: Tensor,
    /// Only where the tower or the projector is trained.
    pub(crate) source: Option<Source>,
}

/// What features were made from, so that they can be made again after an update.
#[derive(Clone)]
pub(crate) struct Source {
    pub pixels: Arc<RgbImage>,
    /// Of the weights that made the features.
    pub version: u64,
}

/// One user turn in the model's chat template, up to where the reply goes on.
pub struct Prompt {
    pub(crate) tokens: Vec<Token>,
    pub(crate) images: Vec<EncodedImage>,
}

impl Prompt {
    pub fn ids(&self) -> Vec<u32> {
        self.tokens.iter().map(|token| token.id).collect()
    }

    /// Each token's place along time, height and width.
    pub fn positions(&self) -> Vec<[u32; 3]> {
        self.tokens.iter().map(|token| token.position).collect()
    }

    pub fn token_count(&self) -> usize {
        self.tokens.len()
    }

    /// The position of the reply's first token. A prompt always ends in text.
    pub(crate) fn next_position(&self) -> u32 {
        self.tokens.last().map_or(0, |token| token.position[0] + 1)
    }
}
