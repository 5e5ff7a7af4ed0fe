//! A model's way of seeing, at one image size.

use anyhow::Result;
use candle_core::Tensor;
use image::RgbImage;

use crate::family::Processor;
use crate::tower::Tower;

pub(crate) struct Vision {
    pub processor: Box<dyn Processor>,
    pub tower: Tower,
}

impl Vision {
    pub fn parameters(&mut self, _: crate::nn::Part) -> Vec<&mut dyn crate::nn::Parameter> {
        Vec::new()
    }

    /// Adds to `gradients`, given that of [`Self::encode`]'s result in f32.
    pub fn backward(&self, _: &RgbImage, _: &Tensor, _: &mut crate::nn::Gradients) -> Result<()> {
        anyhow::bail!("this tower cannot be trained")
    }

    /// `[levels, tokens, hidden]`. Level `n` joins the residual stream before decoder layer `n`.
    pub fn encode(&self, image: &RgbImage) -> Result<Tensor> {
        let tiles = self.processor.tiles(image)?;
        Ok(Tensor::cat(&tiles.iter().map(|tile| self.tower.encode(tile)).collect::<Result<Vec<_>>>()?, 1)?)
    }
}
