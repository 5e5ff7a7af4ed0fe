//! A model's way of seeing, at one image size.

use anyhow::Result;
use candle_core::Tensor;
use image::RgbImage;

use crate::family::Processor;
use crate::nn::{Gradients, Parameter, Part};
use crate::tower::Tower;

pub(crate) struct Vision {
    pub processor: Box<dyn Processor>,
    pub tower: Tower,
}

impl Vision {
    pub fn parameters(&mut self, part: Part) -> Vec<&mut dyn Parameter> {
        self.tower.parameters(part)
    }

    /// `[levels, tokens, hidden]`. Level `n` joins the residual stream before decoder layer `n`.
    pub fn encode(&self, image: &RgbImage) -> Result<Tensor> {
        let tiles = self.processor.tiles(image)?;
        Ok(Tensor::cat(&tiles.iter().map(|tile| self.tower.encode(tile)).collect::<Result<Vec<_>>>()?, 1)?)
    }

    /// Adds to `gradients`, given that of [`Self::encode`]'s result in f32.
    pub fn backward(&self, image: &RgbImage, grad: &Tensor, gradients: &mut Gradients) -> Result<()> {
        let tiles = self.processor.tiles(image)?;
        let mut parts = tiles.iter().zip(grad.chunk(tiles.len(), 1)?);
        parts.try_for_each(|(tile, grad)| self.tower.backward(tile, &grad, gradients))
    }
}
